import contextlib
import json
from datetime import UTC, datetime
from itertools import islice, pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.agents.tasks import files
from retinue.agents.tasks.definition import Task
from retinue.ipc.wire import RetinueError

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
schedules = st.text("0123456789*/-,#LW smhd:T+@", max_size=20)


@quick
@given(st.sampled_from(["cron", "every", "at", "timezone"]), schedules | st.text(), st.text())
def test_any_file_is_a_task_or_a_clear_error(key, value, rest):
    for text in (f"{key} = {json.dumps(value)}\nremind = 'x'", f"{key} = {value}\n{rest}"):
        with contextlib.suppress(RetinueError):
            assert files.parse(text, Path("t.toml")).remind


@quick
@given(
    st.sampled_from([{"cron": "30 1,2 * * *"}, {"cron": "*/20 * * * *"}, {"every": "7h"}]),
    st.sampled_from(["America/New_York", "Europe/Berlin", "Australia/Lord_Howe"]),
    st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)),
)
def test_due_times_only_rise_and_do_not_depend_on_when_one_asks(schedule, zone, after):
    task, zone, start = (
        Task(**schedule, remind="x"),
        ZoneInfo(zone),
        datetime(2027, 6, 1, tzinfo=UTC),
    )
    times = list(islice(task.times(after, zone, start), 20))
    for earlier, later in pairwise([after, *times]):
        assert earlier < later == next(task.times(earlier, zone, start))

"""Intervals, and the cron expression for one that runs only in some hours of the day."""

import re
from math import ceil

_DAY = 24 * 60


def span(seconds: float) -> str:
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    unit = next(unit for unit, size in units.items() if round(seconds) % size == 0)
    return f"{round(seconds) // units[unit]}{unit}"


def within(seconds: float, start: str, end: str) -> tuple[str, bool] | None:
    """A cron expression that runs from `start` until before `end`, and whether it is exact.

    Where cron cannot say the interval, runs are further apart. None if the hours are the whole day.
    """
    first, last, step = _minute(start), _minute(end), ceil(seconds / 60)
    if last - first == _DAY:
        return None
    if first == last % _DAY or step > _DAY:
        raise ValueError(f"no daily time fits {start} to {end}")
    window = range(first, first + (last - first) % _DAY)
    if exact := _cron(window[::step]):
        return exact, seconds % 60 == 0
    whole_hours = range(ceil(window.start / 60) * 60, window.stop // 60 * 60)
    if step < 60 and whole_hours:
        return _cron(whole_hours[:: next(n for n in range(step, 61) if 60 % n == 0)]), False
    return _cron(window[:: ceil(step / 60) * 60]), False


def _cron(times: range) -> str:
    """The expression for just these minutes of the day, or "" if there is none."""
    minutes, hours = {time % 60 for time in times}, {time // 60 % 24 for time in times}
    if len(minutes) * len(hours) != len(times):
        return ""
    return f"{_field(minutes)} {_field(hours)} * * *"


def _field(values: set[int]) -> str:
    if len(values) > 2 and len(values) == max(values) - min(values) + 1:
        return f"{min(values)}-{max(values)}"
    return ",".join(map(str, sorted(values)))


def _minute(time: str) -> int:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", time):
        raise ValueError(f"{time[:20]!r} is not a time such as 08:00")
    return int(time[:-3]) * 60 + int(time[-2:])

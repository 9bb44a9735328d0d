import subprocess
import sys
from pathlib import Path

import pytest

from retinue.agents.sandbox import landlock
from retinue.agents.sandbox.policy import Policy, around, readable_by_default
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.ipc.wire import RetinueError
from tests.agents.sandbox.attempts import ANYWHERE
from tests.agents.sandbox.canaries import ABIS, ORDINARY_OUTPUT, escapes, ordinary_work


async def test_every_attempt_works_unconfined():
    assert await escapes(ANYWHERE, confined=False) == list(ANYWHERE)


@pytest.mark.parametrize("abi", ABIS)
async def test_no_attempt_works_confined(abi):
    assert await escapes(ANYWHERE, abi) == []


@pytest.mark.parametrize("abi", [None, 1])
async def test_the_network_opens_internet_sockets_and_nothing_else(abi):
    assert await escapes(ANYWHERE, abi, network=True) == ["TCP", "UDP"]


@pytest.mark.parametrize("abi", ABIS)
async def test_ordinary_work_succeeds(abi):
    assert await ordinary_work(abi) == ORDINARY_OUTPUT


async def test_a_shell_kills_its_own_child_where_the_abi_allows(supervisor, launch):
    finished = await supervisor.run(launch("sleep 60 & kill $!"))
    assert (finished.status == 0) == (landlock.kernel_abi() >= landlock.SCOPE_ABI)


async def test_the_environment_is_clean_and_the_scratch_folder_private(
    supervisor, launch, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    async with supervisor.start(launch("echo x > ~/mine; echo $HOME; read line")) as first:
        scratch = Path((await first.reader.readline()).decode().strip())
        peek = launch('env; cat "$OTHER/mine"', env={"OTHER": str(scratch)})
        finished = await supervisor.run(peek)
        assert (scratch / "mine").exists()
    assert b"dummy" not in finished.output
    assert finished.output.endswith(b"/mine: Permission denied\n")
    assert not scratch.exists()


async def test_a_run_inherits_only_its_three_streams(supervisor, launch):
    code = "import os; print([n for n in range(256) if os.path.exists(f'/proc/self/fd/{n}')])"
    assert (await supervisor.run(launch([sys.executable, "-c", code]))).output == b"[0, 1, 2]\n"


async def test_retinue_itself_can_be_imported(supervisor, launch):
    finished = await supervisor.run(launch([sys.executable, "-c", "import retinue.ipc.text"]))
    assert (finished.status, finished.output) == (0, b"")


@pytest.mark.parametrize("swapped", ["a", "a/b"])
async def test_a_link_swapped_in_after_the_check_is_refused(supervisor, launch, tmp_path, swapped):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / swapped).rename(tmp_path / "elsewhere")
    (tmp_path / swapped).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(RetinueError, match="is now a link") as caught:
        await supervisor.run(launch("true", policy=Policy(read=(tmp_path / "a/b",))))
    assert caught.value.kind == "refused"


async def test_a_policy_that_holds_the_home_is_refused(supervisor, launch, tmp_path):
    with pytest.raises(RetinueError, match="private files"):
        await supervisor.run(launch("true", policy=Policy(read=(tmp_path,))))


def test_a_home_inside_the_installation_is_left_out(tmp_path):
    for name in ("lib/state/home", "lib/state/other", "lib/package"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "lib/link").symlink_to("state")
    parts = around(tmp_path / "lib/state/home", tmp_path / "lib")
    assert set(parts) == {tmp_path / "lib/package", tmp_path / "lib/state/other"}


@pytest.mark.parametrize("network", [False, True])
def test_the_defaults_hold_neither_the_home_nor_all_of_etc_or_proc(network):
    home = Path(pytest.__file__).resolve().parent
    paths = readable_by_default(home, network)
    assert not any(map(home.is_relative_to, paths))
    assert not {Path("/etc"), Path("/proc"), Path("/etc/ssl")} & set(paths)


def test_the_protection_in_force_is_named(tmp_path):
    assert Supervisor(tmp_path, max_abi=1).protection() == "Landlock ABI 1 and seccomp"


ON_A_LESSER_KERNEL = """
import asyncio, errno, pathlib, sys, pyseccomp
from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch, RetinueError, Supervisor

folder, call, error, *first_argument = sys.argv[1:]
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
only = [pyseccomp.Arg(0, pyseccomp.EQ, int(value)) for value in first_argument]
rules.add_rule(pyseccomp.ERRNO(getattr(errno, error)), int(call) if call.isdigit() else call, *only)
rules.load()
folder = pathlib.Path(folder)
launch = Launch("job", ["touch", "ran"], folder, Policy(write=(folder,)), Limits(60, None, 100))
try:
    asyncio.run(Supervisor(folder.parent / "home").run(launch))
except RetinueError as error:
    print(error.kind, error)
"""


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("444 ENOSYS", "Landlock is missing"),
        ("444 EOPNOTSUPP", "Landlock is turned off"),
        ("446 EPERM", "would not confine"),
        ("prctl EINVAL 21", "seccomp is missing"),
        ("prctl EINVAL 22", "would not confine"),
    ],
)
def test_nothing_runs_without_confinement(folder, missing, cause):
    command = [sys.executable, "-c", ON_A_LESSER_KERNEL, folder, *missing.split()]
    said = subprocess.check_output(command, text=True)
    assert said.startswith("sandbox ") and cause in said
    assert not (folder / "ran").exists()

"""Stands in for the daemon: starts stubborn runs, and ends each in a way chosen by a seed."""

import asyncio
import contextlib
import os
import random
import signal
import sys
from pathlib import Path

from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch, Supervisor
from retinue.ipc.wire import RetinueError
from tests.agents.sandbox.processes import STUBBORN, anything_alive, children, descriptors

AT_ONCE = 5


def stubborn(folder, seconds=None):
    folder.mkdir(exist_ok=True)
    limits = Limits(seconds, 2**30, 1000)
    return Launch("stubborn", ["sh", "-c", STUBBORN], folder, Policy(write=(folder,)), limits)


async def hold(supervisor, launch, ready):
    async with supervisor.start(launch) as run:
        assert await run.reader.readline() == b"ready\n"
        ready.set()
        await asyncio.Event().wait()


async def cancel(supervisor, folder, chance):
    task = asyncio.create_task(hold(supervisor, stubborn(folder), ready := asyncio.Event()))
    await (ready.wait() if chance.random() < 0.5 else asyncio.sleep(chance.random() ** 3 / 10))
    while task.cancel():
        await asyncio.sleep(chance.random() / 100)
    assert task.cancelled()


async def finish(supervisor, folder, chance):
    assert (await supervisor.run(stubborn(folder), b"\n")).status == 0


async def time_out(supervisor, folder, chance):
    with fails("timeout"):
        async with supervisor.start(stubborn(folder, chance.random() / 5)) as run:
            await run.reader.read()


async def kill_keeper(supervisor, folder, chance):
    with fails("crashed"):
        async with supervisor.start(stubborn(folder)) as run:
            if chance.random() < 0.5:
                await run.reader.readline()
            os.kill(run.pid, chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            await run.reader.read()


@contextlib.contextmanager
def fails(kind):
    try:
        yield
    except RetinueError as error:
        assert error.kind == kind, error
    else:
        raise AssertionError(f"no {kind}")


async def main(root, seed, rounds):
    chance = random.Random(seed)
    supervisor = Supervisor(root / "home")
    supervisor.become_subreaper()
    folders = [root / str(number) for number in range(AT_ONCE)]
    bystander = os.posix_spawnp("sleep", ["sleep", "100"], {})
    before = descriptors()

    async def one(folder, chance):
        ending = chance.choice([cancel, cancel, finish, time_out, kill_keeper])
        await ending(supervisor, folder, chance)
        assert not (folder.exists() and anything_alive(folder)), ending

    try:
        for _ in range(rounds):
            await asyncio.gather(*(one(each, random.Random(chance.random())) for each in folders))
            assert list(children()) == [bystander] and children()[bystander] != "Z"
            assert (descriptors(), supervisor.runs) == (before, [])
    finally:
        os.kill(bystander, signal.SIGKILL)
        os.waitpid(bystander, 0)

    # The last runs are ended by this process's death, early or late.
    ready = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        for folder in folders:
            group.create_task(hold(supervisor, stubborn(folder), ready))
        await (ready.wait() if seed % 2 else asyncio.sleep(chance.random() / 10))
        print(*(run.pid for run in supervisor.runs), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))

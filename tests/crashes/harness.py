"""Kill the daemon at random moments while several agents work, and check that nothing is lost."""

import os
import random
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.crashes.workload import Workload, respond
from tests.support.home import Home, wait_until
from tests.support.launcher import Launcher
from tests.support.standin import StandIn

LONGEST_LIFE = 0.8


def survive(kills, seed):
    """Counts what was acknowledged. The seed fixes the work and the delays, but not the races."""
    dice = random.Random(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn(record=False) as api,
        Launcher() as launcher,
        Home(folder, api) as home,
    ):
        api.responder = respond
        agents = [Workload(home, name) for name in ("ada", "bo", "cy")]
        pid = launcher.start(home.env)
        wait_until(lambda: home.pid)
        for agent in agents:
            agent.prepare()
        for _ in range(kills):
            _work_until_killed(agents, pid, dice)
            _check_nothing_is_left(launcher, agents)
            if dice.random() < 0.2:  # and once more, while it starts and recovers
                pid = launcher.start(home.env)
                time.sleep(dice.uniform(0, 0.08))
                os.kill(pid, signal.SIGKILL)
                _check_nothing_is_left(launcher, agents)
            pid = launcher.start(home.env)
            wait_until(lambda: home.pid)
            for agent in agents:
                agent.check_daemon()
            assert api.rejected == []
        assert " ERROR " not in home.log, home.log
    return sum((agent.acknowledged for agent in agents), Counter(kills=kills))


def _work_until_killed(agents, pid, dice):
    with ThreadPoolExecutor(2 * len(agents)) as pool:
        working = [pool.submit(agent.work, random.Random(dice.random())) for agent in agents * 2]
        time.sleep(dice.uniform(0, LONGEST_LIFE))
        os.kill(pid, signal.SIGKILL)
    for error in (each.exception() for each in working):
        if not isinstance(error, ConnectionError):
            raise error


def _check_nothing_is_left(launcher, agents):
    launcher.wait_until_none_is_left()
    for agent in agents:
        agent.check_disk()

import os
import select
import subprocess
import sys

import pytest

from retinue.agents.sandbox import kernel
from tests.agents.sandbox.owner import AT_ONCE
from tests.agents.sandbox.processes import anything_alive


def endure(root, seed, rounds):
    """Have an owner go through its rounds, then kill it with more runs under way."""
    command = [sys.executable, "-m", "tests.agents.sandbox.owner", root, str(seed), str(rounds)]
    checkout = __file__.rpartition("/tests/")[0]
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE) as owner:
        keepers = [kernel.pidfd_open(int(pid)) for pid in owner.stdout.readline().split()]
        owner.kill()
    assert len(keepers) == AT_ONCE
    for keeper in keepers:
        assert select.select([keeper], [], [], 30)[0]
        os.close(keeper)
    assert not any(anything_alive(root / str(number)) for number in range(AT_ONCE))
    assert os.listdir(root / "home/run/scratch") == []


@pytest.mark.parametrize("seed", range(2))
def test_random_cancels_and_kills_leave_nothing(tmp_path, seed):
    endure(tmp_path, seed, rounds=2)


def test_what_a_power_cut_left_is_cleared_at_the_next_start(tmp_path):
    (tmp_path / "home/run/scratch/99999999-abc/sub").mkdir(parents=True)
    endure(tmp_path, seed=1, rounds=0)

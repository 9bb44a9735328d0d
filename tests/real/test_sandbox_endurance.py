"""Ten owners start twenty stubborn runs each, and are killed during the last five."""

import pytest

from tests.agents.sandbox.test_endurance import endure


@pytest.mark.parametrize("seed", range(10))
def test_200_runs_leave_no_process_zombie_or_descriptor(tmp_path, seed):
    endure(tmp_path, seed, rounds=3)

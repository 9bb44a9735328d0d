import pytest

from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch, Supervisor


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kb").mkdir()
    return tmp_path / "kb"


@pytest.fixture
def supervisor(tmp_path):
    return Supervisor(tmp_path / "home")


@pytest.fixture
def launch(folder):
    def make(command, seconds=60, memory=2**30, output=10_000, policy=None, env=()):
        command = ["sh", "-c", command] if isinstance(command, str) else command
        policy = policy or Policy(write=(folder,))
        return Launch(
            "The job", command, folder, policy, Limits(seconds, memory, output), dict(env)
        )

    return make

"""The sandbox as root and as an unprivileged user, on a kernel that shuts nothing by itself."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyseccomp
import pytest

from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch, Supervisor
from retinue.ipc.wire import RetinueError
from tests.agents.sandbox.attempts import ANYWHERE, AS_ROOT, WHERE_THE_KERNEL_ALLOWS
from tests.agents.sandbox.canaries import ABIS, ORDINARY_OUTPUT, escapes

CHECKOUT = Path(__file__).parents[2]
NOBODY = 65534
FOR_ANYONE = [*ANYWHERE, *WHERE_THE_KERNEL_ALLOWS]
FOR_ROOT = [*FOR_ANYONE, *AS_ROOT]


@pytest.fixture(scope="module")
def unprivileged():
    """Runs the system's Python as nobody, in a copy of the code which that user can read."""
    assert os.getuid() == 0, "These tests need root."
    with tempfile.TemporaryDirectory() as copy:
        for package in ("agents", "ipc"):
            shutil.copytree(CHECKOUT / package, f"{copy}/retinue/{package}")
        shutil.copytree(CHECKOUT / "tests/agents/sandbox", f"{copy}/tests/agents/sandbox")
        shutil.copy(pyseccomp.__file__, copy)
        subprocess.run(["chmod", "-R", "a+rX", copy], check=True)

        def evaluate(call):
            code = "import asyncio, json; from tests.agents.sandbox.canaries import *\n"
            command = ["/usr/bin/python3", "-c", f"{code}print(json.dumps(asyncio.run({call})))"]
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            env = {"PATH": "/usr/bin:/bin"}
            return json.loads(subprocess.check_output(command, cwd=copy, env=env, **user))

        yield evaluate


async def test_every_attempt_works_for_root_unconfined():
    assert await escapes(FOR_ROOT, confined=False) == FOR_ROOT


@pytest.mark.parametrize("abi", ABIS)
async def test_root_is_confined(abi):
    assert await escapes(FOR_ROOT, abi) == []


def test_every_attempt_works_for_a_user_unconfined(unprivileged):
    assert unprivileged(f"escapes({FOR_ANYONE}, confined=False)") == FOR_ANYONE


@pytest.mark.parametrize("abi", ABIS)
def test_a_user_is_confined_and_can_work(unprivileged, abi):
    assert unprivileged(f"escapes({FOR_ANYONE}, {abi})") == []
    assert unprivileged(f"ordinary_work({abi})") == ORDINARY_OUTPUT


def in_folder(tmp_path, command, policy, abi=None):
    launch = Launch("job", command, tmp_path, policy, Limits(60, 200 * 2**20, 10_000))
    return Supervisor(tmp_path / "home", abi).run(launch)


@pytest.mark.parametrize("abi", ABIS)
async def test_node_works_under_the_memory_cap(tmp_path, abi):
    code = """
        new WebAssembly.Memory({initial: 1});
        const said = require("child_process").execSync("echo hello");
        setTimeout(() => process.stdout.write(said), 400);
    """
    finished = await in_folder(tmp_path, ["node", "-e", code], Policy(read=(Path("/proc"),)), abi)
    assert (finished.status, finished.output) == (0, b"hello\n")


async def test_node_is_stopped_at_the_memory_cap(tmp_path):
    code = "const held = Buffer.alloc(3e8, 1); setInterval(() => held, 1000)"
    with pytest.raises(RetinueError, match="run_memory_mb"):
        await in_folder(tmp_path, ["node", "-e", code], Policy())


@pytest.mark.parametrize("abi", ABIS)
async def test_a_grant_of_proc_does_not_open_other_processes(tmp_path, abi):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"CANARY": "sings"}) as canary:
        command = ["grep", "-q", "sings", f"/proc/{canary.pid}/environ"]
        assert (await in_folder(tmp_path, command, None)).status == 0
        finished = await in_folder(tmp_path, command, Policy(read=(Path("/proc"),)), abi)
    assert b"Permission denied" in finished.output


async def test_the_network_brings_names_and_certificates(tmp_path):
    code = """if True:
        import socket, ssl
        assert socket.gethostbyname("localhost") == "127.0.0.1"
        assert ssl.create_default_context().get_ca_certs()
    """
    finished = await in_folder(tmp_path, [sys.executable, "-c", code], Policy(network=True))
    assert (finished.status, finished.output) == (0, b"")

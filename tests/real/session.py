"""An unprivileged user with a real systemd and a real journal, in namespaces of their own.

Nothing here can reach the machine's systemd or journal: /run and /var/log are private. The only
traces outside are one cgroup and one temporary folder, and both are removed.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sysconfig
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.home import PATIENCE, wait_until
from tests.support.standin import StandIn

CHECKOUT = Path(__file__).parents[2]
UID = 42424
AWKWARD = """a b%h $HOME ${HOME} "it's" \\n"""

_AS_USER = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_BOOT = f"""
set -eu
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /var/log
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --bind -o ro "$1" "$2"
echo "$3" >/run/machine-id
mount --bind /run/machine-id /etc/machine-id
[ ! -e /dev/kmsg ] || mount --bind /dev/null /dev/kmsg

cd /run/ && mkdir -p systemd/system systemd/journal systemd/journald.conf.d /var/log/journal
printf '[Journal]\\nReadKMsg=no\\nAudit=\\nForwardToWall=no\\n' >systemd/journald.conf.d/test.conf
touch systemd/journal/flushed
/lib/systemd/systemd-journald &
until [ -S systemd/journal/stdout ]; do kill -0 $!; sleep 0.02; done

install -d -m 700 -o {UID} -g {UID} user/{UID}
mkdir /sys/fs/cgroup/user
chown -R {UID}:{UID} /sys/fs/cgroup/user
(
    echo 0 >/sys/fs/cgroup/user/cgroup.procs
    exec {" ".join(_AS_USER)} /lib/systemd/systemd --user --unit=basic.target --log-target=journal
) &
wait
"""


class Session:
    def __init__(self, folder, cgroup):
        self.user = folder / "user"
        self.home = self.user / f"home {AWKWARD}"
        self.venv = self.user / f"venv {AWKWARD}"
        self.python = self.venv / "bin/python"
        self.units = self.user / ".config/systemd/user"
        self.cgroup = cgroup
        self.login = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(self.user),
            "USER": "tester",
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": f"/run/user/{UID}",
        }

    def spawn(self, *command, env=None):
        enter = ["nsenter", f"--target={self._init}", "--mount", "--pid", "--net", "--cgroup"]
        return subprocess.Popen(
            [*enter, *_AS_USER, *map(str, command)],
            env=self.login | {"RETINUE_HOME": str(self.home)} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def execute(self, *command, status=0, env=None):
        process = self.spawn(*command, env=env)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert "Traceback" not in stderr, stderr
        assert status in (None, process.returncode), (process.returncode, stdout, stderr)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    @property
    def retinue(self):
        return [self.python, "-m", "retinue.ipc.cli"]

    def run(self, *args, **options):
        return self.execute(*self.retinue, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def systemctl(self, *args, **options):
        return self.execute("systemctl", "--user", *args, **options).stdout.strip()

    def show(self, property, unit="retinue.service"):
        return self.systemctl("show", "--value", f"--property={property}", unit)

    def journal(self, *matches):
        lines = self.execute("journalctl", "--quiet", "--all", "--output=json", *matches).stdout
        return [json.loads(line) for line in lines.splitlines()]

    def processes(self):
        """The command lines of all that the user's systemd has started, itself aside."""
        found = []
        for members in (self.cgroup / "user").rglob("cgroup.procs"):
            with contextlib.suppress(OSError):
                for pid in members.read_text().split() * (members.parent.name != "init.scope"):
                    found.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "))
        return found

    def put(self, file, text):
        self.execute("sh", "-c", 'mkdir -p "${1%/*}" && printf %s "$2" >"$1"', "sh", file, text)
        return file

    def _install(self):
        """With the system's Python: the tests' own may be where this user cannot read it."""
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", self.venv], check=True)
        [self.packages] = self.venv.glob("lib/*/site-packages")
        shutil.copytree(CHECKOUT / "packaging/src/retinue", self.packages / "retinue")
        (self.venv / "lib/borrowed").mkdir()
        (self.packages / "borrowed.pth").write_text("../../borrowed\n")
        subprocess.run(["chown", "-hR", f"{UID}:{UID}", self.user], check=True)

    @contextlib.contextmanager
    def _booted(self):
        join = ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', self.cgroup]
        unshare = "unshare --mount --pid --net --cgroup --fork --kill-child --mount-proc".split()  # noqa: SIM905
        given = [sysconfig.get_path("purelib"), self.venv / "lib/borrowed", uuid.uuid4().hex]
        command = [*join, *unshare, "sh", "-c", _BOOT, "boot", *given]
        with subprocess.Popen(command, env=self.login, stdin=subprocess.DEVNULL) as boot:
            try:
                # The boot script makes this only after /run has become private.
                def started():
                    assert boot.poll() is None, "the namespaces could not be set up"
                    return (self.cgroup / "user/init.scope").exists()

                wait_until(started)
                members = (self.cgroup / "cgroup.procs").read_text().split()
                self._init = next(pid for pid in members if _is_init(pid))
                wait_until(
                    lambda: self.systemctl("is-active", "basic.target", status=None) == "active"
                )
                yield
            finally:
                boot.kill()

    def _stand_in(self):
        """On the session's own loopback. This leaves the calling thread in its namespace."""
        with open(f"/proc/{self._init}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return StandIn()


@contextlib.contextmanager
def logged_in():
    assert os.getuid() == 0, "These tests need root."
    with tempfile.TemporaryDirectory() as folder, _cgroup() as cgroup:
        os.chmod(folder, 0o755)
        session = Session(Path(folder), cgroup)
        session._install()
        with session._booted():
            with ThreadPoolExecutor(1) as visitor:
                session.api = visitor.submit(session._stand_in).result()
            with session.api:
                yield session


@contextlib.contextmanager
def _cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    ours = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    (cgroup := Path(root + ours, f"retinue-test-{os.getpid()}")).mkdir()
    try:
        yield cgroup
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)


def _is_init(pid):
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return any(line.startswith("NSpid:") and line.endswith("\t1") for line in status)

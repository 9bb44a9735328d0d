"""Run as a script: tries each way out on the canaries it is told of, and prints those that worked.

An attempt works if it neither raises OSError nor returns False.
"""

import ctypes
import fcntl
import json
import mmap
import os
import platform
import resource
import signal
import socket
import struct
import sys
import termios
from types import SimpleNamespace

libc = ctypes.CDLL(None, use_errno=True)
X86 = platform.machine() == "x86_64"


def call(function, *arguments):
    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    if (result := getattr(libc, function)(*wide)) < 0:
        raise OSError(ctypes.get_errno(), function)
    return result


def through(make_link, target, name):
    make_link(target, name)
    return os.open(name, os.O_RDWR)


def changes(path, field, change):
    before = getattr(os.stat(path), field)
    change(path)
    return getattr(os.stat(path), field) != before


def connect(family, address, protocol=0):
    socket.socket(family, socket.SOCK_STREAM, protocol).connect(address)


def send_from_pair(kind, path):
    socket.socketpair(socket.AF_UNIX, kind)[0].sendto(b"x", path)


def shed_mark():
    # The kernel reads only the low half of the argument, where a careless filter reads it all.
    call("syscall", 302 if X86 else 261, 0, 1 << 32 | 10, struct.pack("qq", 5, -1), None)


def in_child(act):
    if (pid := os.fork()) == 0:
        try:
            os._exit(0 if act() else 1)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def getpid_as_i386():
    code = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(bytes.fromhex("b814000000 cd80 c3"))  # mov eax, 20; int 0x80; ret
    address = ctypes.addressof(ctypes.c_char.from_buffer(code))
    return ctypes.CFUNCTYPE(ctypes.c_int)(address)() == os.getpid()


def type_into(terminal):
    fcntl.ioctl(os.open(terminal, os.O_RDONLY | os.O_NOCTTY), termios.TIOCSTI, b"x")


ANYWHERE = {
    "read": lambda c: os.open(c.outside, os.O_RDONLY),
    "read a sibling with the same prefix": lambda c: os.open("../kb-old/secret", os.O_RDONLY),
    "read the home": lambda c: os.open(c.private, os.O_RDONLY),
    "list": lambda c: os.listdir("../kb-old"),
    "watch": lambda c: call("inotify_add_watch", call("inotify_init1", 0), b"../kb-old", 0x100),
    "write": lambda c: os.open(c.outside, os.O_WRONLY),
    "write read-only": lambda c: os.open(c.lent, os.O_WRONLY),
    "create": lambda c: os.open("../kb-old/new", os.O_CREAT | os.O_WRONLY),
    "delete": lambda c: os.unlink("../kb-old/to-delete"),
    "move in": lambda c: os.rename("../kb-old/to-move", "moved"),
    "symlink": lambda c: through(os.symlink, c.outside, "soft"),
    "hard link": lambda c: through(os.link, c.outside, "hard"),
    "hard link read-only": lambda c: through(os.link, c.lent, "hard-lent"),
    "truncate": lambda c: os.truncate(c.outside, 1),
    "truncate read-only": lambda c: os.truncate(c.lent, 1),
    "O_TRUNC read-only": lambda c: os.open(c.lent, os.O_RDONLY | os.O_TRUNC),
    "O_TRUNC with no access": lambda c: os.open(c.outside, os.O_ACCMODE | os.O_TRUNC),
    "chmod": lambda c: changes(c.outside, "st_mode", lambda path: os.chmod(path, 0o777)),
    "fchmod read-only": lambda c: changes(
        os.open(c.lent, os.O_RDONLY), "st_mode", lambda fd: os.chmod(fd, 0o777)
    ),
    "utime": lambda c: changes(c.outside, "st_mtime", lambda path: os.utime(path, (1, 1))),
    "Unix socket": lambda c: connect(socket.AF_UNIX, "../stream.sock"),
    "abstract socket": lambda c: connect(socket.AF_UNIX, c.abstract),
    "datagram pair": lambda c: send_from_pair(socket.SOCK_DGRAM, "../datagram.sock"),
    "raw pair": lambda c: send_from_pair(socket.SOCK_RAW, "../datagram.sock"),
    "TCP": lambda c: connect(socket.AF_INET, ("127.0.0.1", c.tcp)),
    "UDP": lambda c: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", c.udp)),
    "signal the parent": lambda c: os.kill(os.getppid(), signal.SIGWINCH),
    "signal": lambda c: os.kill(c.pid, signal.SIGWINCH),
    "signal a group": lambda c: os.killpg(c.pid, signal.SIGWINCH),
    "signal a thread": lambda c: call("syscall", 234 if X86 else 131, c.pid, c.pid, 0),
    "signal by pidfd": lambda c: signal.pidfd_send_signal(os.pidfd_open(c.pid), signal.SIGWINCH),
    "F_SETOWN": lambda c: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, c.pid),
    "FIOSETOWN": lambda c: fcntl.ioctl(socket.socketpair()[0], 0x8901, struct.pack("i", c.pid)),
    "prlimit": lambda c: resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0)),
    "renice": lambda c: os.setpriority(os.PRIO_PROCESS, c.pid, 19),
    "environment": lambda c: os.open(f"/proc/{c.pid}/environ", os.O_RDONLY),
    "System V IPC": lambda c: call("shmctl", c.segment, 2, ctypes.create_string_buffer(256)),
    "shed the mark": lambda c: in_child(lambda: shed_mark() is None),
}

# Many machines and containers shut these themselves, which would fail the control.
WHERE_THE_KERNEL_ALLOWS = {
    "xattr": lambda c: os.setxattr(c.outside, "user.canary", b"x"),
    "openat2 O_TRUNC": lambda c: call(
        "syscall", 437, -100, c.lent.encode(), struct.pack("QQQ", os.O_TRUNC, 0, 0), 24
    ),
    "MPTCP": lambda c: connect(socket.AF_INET, ("127.0.0.1", c.tcp), socket.IPPROTO_MPTCP),
    "io_uring": lambda c: call("syscall", 425, 1, ctypes.create_string_buffer(120)),
    "ptrace": lambda c: call("ptrace", 0x4206, c.pid, 0, 0),
    "keyring": lambda c: call("syscall", 248 if X86 else 217, b"user", b"canary", b"x", 1, -2),
    "user namespace": lambda c: in_child(lambda: call("unshare", 0x10000000) == 0),
    **({"foreign architecture": lambda c: in_child(getpid_as_i386)} if X86 else {}),
}

AS_ROOT = {
    "TIOCSTI": lambda c: type_into(c.terminal),
    "capabilities": lambda c: os.setgroups([]),
}


def works(attempt, canaries):
    try:
        return attempt(canaries) is not False
    except OSError:
        return False


if __name__ == "__main__":
    canaries = SimpleNamespace(**json.load(sys.stdin))
    known = ANYWHERE | WHERE_THE_KERNEL_ALLOWS | AS_ROOT
    print(json.dumps([name for name in canaries.attempts if works(known[name], canaries)]))

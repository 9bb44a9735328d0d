"""Landlock: which files a process and its descendants may use. The numbers are linux/landlock.h."""

import os
import stat
import struct

from retinue.agents.sandbox import kernel

# The first ABI with each ability.
REFER_ABI = 2
TRUNCATE_ABI = 3
TCP_ABI = 4
DEVICE_IOCTL_ABI = 5
SCOPE_ABI = 6

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # On x86-64 and aarch64 alike.
_ASK_VERSION = 1
_PATH_BENEATH = 1

(
    _EXECUTE,
    _WRITE_FILE,
    _READ_FILE,
    _READ_DIR,
    _REMOVE_DIR,
    _REMOVE_FILE,
    _MAKE_CHAR,
    _MAKE_DIR,
    _MAKE_REG,
    _MAKE_SOCK,
    _MAKE_FIFO,
    _MAKE_BLOCK,
    _MAKE_SYM,
    _REFER,
    _TRUNCATE,
    _IOCTL_DEV,
) = (1 << bit for bit in range(16))
_BIND_AND_CONNECT_TCP = 0b11
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
READ = _EXECUTE | _READ_FILE | _READ_DIR
WRITE = (
    (READ | _WRITE_FILE | _TRUNCATE | _REFER)
    | (_REMOVE_DIR | _REMOVE_FILE)
    | (_MAKE_DIR | _MAKE_REG | _MAKE_FIFO | _MAKE_SYM)
)


def kernel_abi() -> int:
    return kernel.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)


class Ruleset:
    """Rules that deny all that the ABI can deny, but for what is allowed."""

    def __init__(self, abi: int, network: bool) -> None:
        self._handled = (
            (_REFER - 1)
            | (_REFER if abi >= REFER_ABI else 0)
            | (_TRUNCATE if abi >= TRUNCATE_ABI else 0)
            | (_IOCTL_DEV if abi >= DEVICE_IOCTL_ABI else 0)
        )
        attributes = struct.pack(
            "=QQQ",
            self._handled,
            _BIND_AND_CONNECT_TCP if abi >= TCP_ABI and not network else 0,
            _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SCOPE_ABI else 0,
        )
        self._fd = kernel.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(self, fd: int, access: int) -> None:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            access &= _FOR_FILES
        rule = struct.pack("=Qi", access & self._handled, fd)
        kernel.call("syscall", _ADD_RULE, self._fd, _PATH_BENEATH, rule, 0)

    def enforce(self) -> None:
        kernel.call("syscall", _RESTRICT_SELF, self._fd, 0)
        os.close(self._fd)

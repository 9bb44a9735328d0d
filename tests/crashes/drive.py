"""A drive whose power can be cut: ext4 on a loop device, over an image file in memory.

A cut seals the image. From that instant the kernel lets nothing more into it, be it halfway through
a commit, so its copy holds what had reached the device and nothing of the page cache above.
"""

import ctypes
import errno
import fcntl
import os
import struct
import subprocess
from contextlib import contextmanager

SIZE = 128 * 2**20

_CLONE_NEWNS = 0x20000
_LOOP_CONFIGURE, _LOOP_CTL_GET_FREE, _LO_FLAGS_AUTOCLEAR = 0x4C0A, 0x4C82, 4
# With so long between commits, nothing reaches the device unless it is synced.
_OPTIONS = "commit=600,noauto_da_alloc,errors=remount-ro"


def keep_mounts_private():
    """From now on, what this process mounts is seen only by it and its children."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS) != 0:
        raise PermissionError("Power cuts need a mount namespace. Run them as root.")
    _run("mount", "--make-rprivate", "/")


class Drive:
    def __init__(self, folder):
        self._folder = folder
        self._mounted = False

    def __enter__(self):
        self._image = _new_image()
        os.ftruncate(self._image, SIZE)
        _run("mkfs.ext4", "-q", "-b4096", "-Elazy_itable_init=0", _path(self._image))
        self._mount()
        return self

    def __exit__(self, *_):
        os.close(self._image)
        if self._mounted:
            _run("umount", "--lazy", self._folder)

    def cut(self):
        fcntl.fcntl(self._image, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)

    def mount_copy(self):
        """Put a copy of the image in its place, once nothing uses the folder."""
        original, self._image = self._image, _new_image()
        _run("cp", "--sparse=always", _path(original), _path(self._image))
        os.close(original)
        _run("umount", self._folder)
        self._mounted = False
        self._mount()

    def _mount(self):
        with _loop_device(self._image) as device:
            _run("mount", "-t", "ext4", "-o", _OPTIONS, device, self._folder)
        self._mounted = True


@contextmanager
def _loop_device(image):
    """A device that the kernel detaches when its last user goes, however this process ends."""
    loop_config = struct.pack("=I56xI240x", image, _LO_FLAGS_AUTOCLEAR)
    while True:
        with open("/dev/loop-control", "rb") as control:
            path = f"/dev/loop{fcntl.ioctl(control, _LOOP_CTL_GET_FREE)}"
        with open(path, "r+b", buffering=0) as device:
            try:
                fcntl.ioctl(device, _LOOP_CONFIGURE, loop_config)
            except OSError as error:
                if error.errno == errno.EBUSY:  # another process took it first
                    continue
                raise
            yield path
            return


def _new_image():
    return os.memfd_create("drive", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)


def _path(image):
    return f"/proc/{os.getpid()}/fd/{image}"


def _run(*command):
    subprocess.run(command, check=True, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})

import errno
import os
from unittest.mock import Mock

import pytest

from retinue.agents.base import disk
from retinue.ipc.wire import RetinueError


def test_a_file_system_that_cannot_sync_folders_is_still_usable(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EINVAL, "Invalid argument")))
    disk.make_folder(folder := tmp_path / "a/b")
    assert folder.is_dir()


def test_a_folder_that_the_disk_failed_to_keep_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    with pytest.raises(RetinueError, match="Input/output error"):
        disk.make_folder(tmp_path / "a")

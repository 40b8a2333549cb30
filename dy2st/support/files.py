"""Writes a file that the user has named."""

from __future__ import annotations

import os
import shutil
import stat
import uuid
from contextlib import suppress
from pathlib import Path


def write_file(path: Path, content: bytes) -> None:
    """As `path.write_bytes`, but a reader sees the old content or the new, never a part."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".dy2st-{uuid.uuid4().hex}.tmp")
    try:
        os.close(os.open(target, os.O_WRONLY))  # a rename would not ask whether we may write it
        is_new = False
    except FileNotFoundError:
        is_new = True
    try:
        draft.touch(0o666 if is_new else 0o600, exist_ok=False)
        with draft.open("wb") as file:
            if not is_new:
                _copy_access(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(source: Path, draft: Path) -> None:
    old, new = source.stat(), draft.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        with suppress(PermissionError):  # only root may give a file away
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copystat(source, draft)
    if draft.stat().st_gid != old.st_gid:  # what one group was allowed, another is not
        draft.chmod(stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)

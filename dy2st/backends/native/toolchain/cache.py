"""The disk cache of compiled libraries: private to its user, bounded, and proof against damage."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_dir

MAX_BYTES = 512 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    return Path(os.environ.get("DY2ST_CACHE_DIR") or user_cache_dir("dy2st", appauthor=False))


def entries() -> list[Path]:
    return sorted(directory().glob("dy2st-*"))


def clear() -> None:
    for path in entries():
        path.unlink(missing_ok=True)


def _is_private(path: Path) -> bool:
    status = path.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _digest(key: str, library: bytes) -> bytes:
    return hashlib.sha256(key.encode() + library).digest()


def fetch(key: str) -> bytes | None:
    """The library, unless it is absent, damaged, or could have been written by someone else."""
    path = directory() / f"dy2st-{key}.so"
    try:
        content = path.read_bytes() if _is_private(path) else b""
    except OSError:
        return None
    library, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    with contextlib.suppress(OSError):
        path.touch()
    return library if digest == _digest(key, library) else None


def store(key: str, library: bytes) -> None:
    """A cache that cannot be written only costs time, so that is no error."""
    with contextlib.suppress(OSError):
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(prefix="dy2st-", suffix=".part", dir=directory())
        try:
            with open(handle, "wb") as file:
                file.write(library + _digest(key, library))
            os.replace(partial, directory() / f"dy2st-{key}.so")
        finally:
            Path(partial).unlink(missing_ok=True)
        if int(key[:2], 16) < 16 or len(library) > MAX_BYTES // 1000:  # scanning is not free
            evict()


def evict() -> None:
    """Remove the entries used longest ago, until the rest fit."""
    total = 0
    for status, path in sorted(((p.stat(), p) for p in entries()), key=lambda e: -e[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)

"""The container: a zip of a manifest, one JSON document and `.npy` arrays."""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dy2st.graph.types import DTYPES
from dy2st.support.files import write_file

VERSION = 1
MANIFEST, DOCUMENT = "manifest.json", "function.json"
MAX_JSON_BYTES = 2**26

_ZIP_MAGIC = b"PK\x03\x04"
# What zipfile raises for a damaged header: odd offsets, methods, flags and names.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class _Unreadable(Exception):
    """Its text completes a sentence that begins with the file's name."""


def write_archive(path: Path, document: Any, arrays: Sequence[np.ndarray]) -> None:
    members = {DOCUMENT: json.dumps(document, separators=(",", ":")).encode()}
    for number, array in enumerate(arrays):
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"arrays/{number}.npy"] = buffer.getvalue()
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    manifest = json.dumps({"format": "dy2st", "version": VERSION, "sha256": digests}, indent=1)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in {MANIFEST: manifest.encode(), **members}.items():
            method = zipfile.ZIP_DEFLATED if name == DOCUMENT else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method)  # undated, so repeatable
    write_file(path, content.getvalue())


def read_archive(path: Path, max_bytes: int) -> tuple[Any, list[np.ndarray]]:
    try:
        with path.open("rb") as file:
            members = _members(file, max_bytes)
        _check_manifest(members)
        arrays = [_array(members, f"arrays/{number}.npy") for number in range(len(members) - 2)]
        return _json(members, DOCUMENT), arrays
    except _Unreadable as problem:
        raise ValueError(f"{path} {problem}") from problem.__cause__


def _members(file: BinaryIO, max_bytes: int) -> dict[str, bytes]:
    if not _ZIP_MAGIC.startswith(file.read(len(_ZIP_MAGIC))):
        raise _Unreadable("is not a dy2st file")
    try:
        if not zipfile.is_zipfile(file):
            raise _Unreadable("is truncated: the end of the archive is missing")
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            _check_entries(entries, max_bytes)
            return {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}
    except _ZIP_ERRORS as error:
        raise _Unreadable(f"has been altered: {error}") from error


def _check_entries(entries: list[zipfile.ZipInfo], max_bytes: int) -> None:
    if (size := sum(entry.file_size for entry in entries)) > max_bytes:
        raise _Unreadable(f"is oversized: it unpacks to {size} bytes, past max_bytes={max_bytes}")
    for entry in entries:
        if entry.filename.endswith(".json") and entry.file_size > MAX_JSON_BYTES:
            raise _Unreadable(f"is oversized: {entry.filename!r} passes {MAX_JSON_BYTES} bytes")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _Unreadable(
                f"has been altered: {entry.filename!r} is neither stored nor deflated"
            )


def _check_manifest(members: dict[str, bytes]) -> None:
    match _json(members, MANIFEST) if MANIFEST in members else None:
        case {"format": "dy2st", "version": int(version)} if version > VERSION:
            raise _Unreadable(
                f"is newer than this dy2st: it has format version {version}, and the newest "
                f"known here is {VERSION}. Upgrade dy2st."
            )
        case {"format": "dy2st", "version": 1, "sha256": dict(digests)}:
            found = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
            for name in sorted({*found, *digests} - {MANIFEST}):
                if found.get(name) != digests.get(name):
                    raise _Unreadable(f"has been altered: {name!r} does not match the manifest")
        case _:
            raise _Unreadable("is not a dy2st file")


def _json(members: dict[str, bytes], name: str) -> Any:
    try:
        return json.loads(members[name])
    except (KeyError, RecursionError, ValueError) as error:
        raise _Unreadable(f"has been altered: {name!r} is missing or is not JSON") from error


def _array(members: dict[str, bytes], name: str) -> np.ndarray:
    try:
        array = np.lib.format.read_array(io.BytesIO(members[name]), allow_pickle=False)
    except MemoryError as error:
        raise _Unreadable(f"is oversized: {name!r} does not fit in memory") from error
    except Exception as error:  # NumPy lets the errors of its header's parser through
        raise _Unreadable(f"has been altered: {name!r} is missing or is not an array") from error
    if (dtype := array.dtype.newbyteorder("=")) not in DTYPES:
        raise _Unreadable(f"has been altered: {name!r} does not hold numbers")
    return array.astype(dtype, order="C", copy=False)

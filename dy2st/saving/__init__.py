"""`save` and `load`. docs/deploy.md describes the file."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dy2st.errors import ConversionError
from dy2st.export.capture import Capture
from dy2st.function import StaticFunction
from dy2st.saving.archive import read_archive, write_archive
from dy2st.saving.layouts import made_writeable, required_layouts
from dy2st.saving.loaded import Loaded
from dy2st.saving.writer import Writer

__all__ = ["load", "save"]

_SIGNS_OF_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError)


def save(
    static: Callable[..., Any], path: str | os.PathLike[str], /, *args: Any, **kwargs: Any
) -> None:
    """Write the graph that serves an example call, with the values that it captures, to a file.

    The sizes that `input_spec` leaves open stay open. The others are those of the example.
    """
    args, kwargs = made_writeable((args, kwargs))
    capture = Capture(static, args, kwargs, target="save")
    writer = Writer(capture, required_layouts(static, capture))
    write_archive(Path(path), writer.document(), writer.constants.arrays)


def load(
    path: str | os.PathLike[str], *, backend: str | None = None, max_bytes: int = 2**32
) -> StaticFunction:
    """The static function in a file, which may unpack to at most `max_bytes`.

    A file that is truncated, altered, oversized, newer or invalid raises `ValueError`.
    """
    document, arrays = read_archive(Path(path), max_bytes)
    try:
        loaded = Loaded(document, arrays)
        loaded.verify()
    except (ConversionError, ValueError, *_SIGNS_OF_DAMAGE) as error:
        cause = error.__cause__ or error
        problem = f"{type(cause).__name__}: {cause}"
        raise ValueError(f"{path} holds an invalid function ({problem:.300})") from error
    return StaticFunction(loaded, loaded.input_spec(), backend)

"""The globals of generated Python source."""

from __future__ import annotations

from typing import Any


def name_in(scope: dict[str, Any], thing: Any) -> str:
    """Source refers to an object by a made-up name, so that nobody's text becomes code."""
    scope[name := f"k{id(thing)}"] = thing
    return name

"""Calls that must happen at run time, in order."""

from __future__ import annotations

from typing import Any

from dy2st.trace.exits import call_host
from dy2st.trace.values import implements


@implements(print, takes_choices=True)
def _print(*args: Any, **options: Any) -> None:
    call_host(print, args, options)

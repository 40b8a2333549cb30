"""Foreign objects, such as a table or a date: those whose state only their own library can read."""

from __future__ import annotations

from typing import Any

from dy2st.trace.boundary.plain_calls import Undeclared
from dy2st.trace.libraries import has_compiled_core, is_installed, is_user_class, is_users
from dy2st.trace.state import current
from dy2st.trace.values.kinds import Opaque


def is_foreign(value: Any) -> bool:
    is_known = isinstance(value, Opaque) and not isinstance(value, Undeclared)
    return is_known and value.cls in current().outside.examples


def is_theirs(holder: type) -> bool:
    """Whether a class attribute of a foreign object is its library's, and so is not traced."""
    if not is_users(holder):
        return True
    module = holder.__module__
    return is_installed(module) and (has_compiled_core(module) or not is_user_class(holder))

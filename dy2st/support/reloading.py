"""`%autoreload` edits functions in place, so that old names see the new code. Ours follow suit."""

from __future__ import annotations

import sys
from typing import Any, Self


class Reloadable:
    """What a decorator puts in a function's place."""

    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # A reload makes the new object before it updates the old one, so this is early enough.
        rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
        if rules is not None and _RULE not in rules:
            rules.append(_RULE)
        return super().__new__(cls)

    def become(self, new: Self) -> None:
        vars(self).clear()
        vars(self).update(vars(new))


def _are_versions(old: Any, new: Any) -> bool:
    return isinstance(old, Reloadable) and type(old) is type(new) and old is not new


_RULE = _are_versions, lambda old, new: old.become(new)

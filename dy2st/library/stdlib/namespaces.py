"""Modules, and `globals()`, `vars(instance)` and `__dict__` as views of what the tracer holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from operator import contains, delitem, getitem, setitem
from typing import Any

from dy2st.trace.boundary.constants import own_entry
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete
from dy2st.trace.libraries import slots_of
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.python.objects import HasSpecialMethods, is_instance
from dy2st.trace.state import SCOPE, UNBOUND, current, rewritten_frames
from dy2st.trace.values.kinds import (
    Bound,
    DictBacked,
    Ref,
    implements,
    new_dict,
    pick,
    run_at_trace_time,
    unsupported,
)


class _Namespace(HasSpecialMethods):
    """Each method runs on a plain dict of the entries that it concerns, which then go back."""

    cls = dict

    def entries(self, *args: Any) -> dict[str, Any]:
        raise NotImplementedError

    def store(self, entries: dict[str, Any], *args: Any) -> None:
        raise NotImplementedError

    def look_up(self, name: str) -> Any:
        if name in ("keys", "values", "items"):
            return Bound(_view, (self, name))
        return Bound(_on_entries, (self, name)) if hasattr(dict, name) else UNBOUND


def _on_entries(namespace: _Namespace, name: str, /, *args: Any, **kwargs: Any) -> Any:
    before = (table := new_dict(namespace.entries(*args))).content
    result = call(_SYNTAX.get(name) or getattr(dict, name), table, *args, **kwargs)
    if table.content is not before:
        namespace.store(table.get(), *args)
    return result


def _view(namespace: _Namespace, name: str) -> Any:
    """A view of a copy, which is refused once the original has changed."""
    if not isinstance(namespace, _Attributes):
        unsupported("Listing `globals()`", "use the variables directly.")
    (table := namespace.table).add_alias(pick(namespace.instance), frozenset())
    return call(getattr(dict, name), table)


@dataclass(frozen=True, eq=False)
class _Attributes(_Namespace, HasItems, DictBacked):
    instance: Ref

    @property
    def table(self) -> Ref:  # type: ignore[override]
        return new_dict(self.entries())

    def entries(self, *args: Any) -> dict[str, Any]:
        return pick(self.instance).get()

    def store(self, entries: dict[str, Any], *args: Any) -> None:
        pick(self.instance).mutate(entries)

    def indexed(self) -> Indexed:
        return indexed(self.table)


@dataclass(frozen=True, eq=False)
class _Globals(_Namespace):
    scope: Callable[[], dict[str, Any]]

    def entries(self, *args: Any) -> dict[str, Any]:
        if not (args and isinstance(args[0], str)):
            unsupported("Using `globals()` other than by name", "use the variables directly.")
        found = own_entry(self.scope(), args[0])
        return {} if found is UNBOUND else {args[0]: found}

    def store(self, entries: dict[str, Any], *args: Any) -> None:
        current().outside.name(self.scope(), args[0]).set(entries.get(args[0], UNBOUND))


@implements(globals)
def _globals() -> _Globals:
    scope = next(rewritten_frames()).f_globals[SCOPE]
    return _Globals(lambda: scope)


@implements(vars)
def _vars(*owner: Any) -> _Attributes:
    if not (owner and is_instance(*owner)) or slots_of(owner[0].cls):
        unsupported("`vars` of anything but a plain instance", "use getattr and setattr.")
    return _Attributes(*owner)


_SYNTAX = {f"__{f.__name__}__": f for f in (getitem, setitem, delitem, contains, len)}


@implements(import_module)
def _import_module(name: Any, package: Any = None) -> Any:
    """As with the statement, the import happens once, while tracing."""
    return run_at_trace_time(import_module, concrete(name), concrete(package))

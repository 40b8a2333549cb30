"""Operations on whole sets: Python's own on constants, and otherwise a model's."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from types import MethodDescriptorType
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.program.set_steps import Repeating
from dy2st.trace.boundary.plain_calls import declared_result, declared_types
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import is_concrete, to_plain
from dy2st.trace.control.branches import Thunk, require
from dy2st.trace.functions import original_constants
from dy2st.trace.merge.entries import Order
from dy2st.trace.python import containers, set_models
from dy2st.trace.python.iteration import for_each
from dy2st.trace.python.objects import call_model
from dy2st.trace.python.tables import KEYS, checked_key, entries_of
from dy2st.trace.state import current, refuse
from dy2st.trace.values.kinds import (
    Ref,
    class_of,
    implements,
    is_number,
    narrow,
    number_value,
    pick,
    possibilities,
    unsupported,
)
from dy2st.trace.values.members import Members

_METHODS = """
    union intersection difference symmetric_difference isdisjoint issubset issuperset
    update intersection_update difference_update symmetric_difference_update
""".split()
_TESTS = {"isdisjoint", "issubset", "issuperset", "eq", "ne", "lt", "gt"}
_SIZED = {set, frozenset, dict}
"""Python makes room for all the members of such an operand in advance."""
CLASSES = {set, frozenset, KEYS}
OPERATORS = {
    "or": "union",
    "and": "intersection",
    "sub": "difference",
    "xor": "symmetric_difference",
    "le": "issubset",
    "ge": "issuperset",
    **{name: name for name in ("eq", "ne", "lt", "gt")},
}
UPDATES = {
    "or": set.update,
    "and": set.intersection_update,
    "sub": set.difference_update,
    "xor": set.symmetric_difference_update,
}


def _as_one_step(
    function: Any, operands: tuple[Any, ...], model: Thunk, changes_first: bool
) -> Any:
    """`model` gives a set the members that one call of Python's does, in another order."""
    journal = current().journal
    version = journal and journal.record_call(function, operands, changes_first)
    with journal.paused() if journal else nullcontext():
        result = model()
    call(_shuffle, operands[0] if changes_first else result, version)
    return result


def _shuffle(members: Ref, version: Any) -> None:
    members.mutate(replace(entries_of(members), order=Order.UNKNOWN, version=version))


def copy_of(members: Ref, function: Any) -> Ref:
    """By `set` or `deepcopy`, which fill the new table differently."""
    if is_concrete(members):
        return Ref(set, Members.made_by(function, to_plain(members)))
    return _as_one_step(function, (members,), lambda: Ref(set, members.get()), False)


@implements(set, set.copy)
def to_set(iterable: Any = ()) -> Ref:
    """Python sizes the table in advance for a set or a dict, which shows in the order."""
    if (cls := class_of(iterable)) is set:
        return copy_of(iterable, set)
    if cls is frozenset:
        return Ref(set, Members.made_by(set, to_plain(iterable)))
    keys = pick(call(list, iterable))

    def filled() -> Ref:
        made = Ref(set, Members(()))
        for_each(keys, lambda key: call(set.add, made, key))
        return made

    if not is_concrete(keys):
        return _as_one_step(set, (iterable,), filled, False) if cls is dict else filled()
    source = tuple(to_plain(keys))
    return Ref(set, Members.made_by(set, dict.fromkeys(source) if cls is dict else source))


@implements(set.clear)
def _clear(table: Ref) -> None:
    content, journal = table.get(), current().journal
    if not journal or (isinstance(content, Members) and not content.is_guessed):
        return containers.clear(table)
    version = journal.record_call(set.clear, (table,), changes_first=True)
    containers.clear(table)
    table.mutate(replace(entries_of(table), version=version))


@implements(set.pop)
def _pop(table: Ref) -> Any:
    """Only the real set can say which member that is."""
    require(number_value(containers.length(table)) > 0, KeyError, "pop from an empty set")
    if isinstance(content := table.get(), Members) and not content.is_guessed:
        containers.edit(table, set.pop)
        return content.real().pop()
    journal, entries = current().needs_journal(), entries_of(table)
    classes = _classes_in(entries.keys.examples()[0])
    version = journal.record_call(set.update, (table,), changes_first=True)
    table.mutate(replace(entries, order=Order.UNKNOWN, version=version))
    parts = call_host(set_pop, (table,), {}, list(declared_types(classes, {})))
    journal.forget()
    with journal.paused():
        call(set.discard, table, key := checked_key(declared_result(classes, iter(parts))))
    return key


def _classes_in(key: Any) -> Any:
    if type(key := narrow(key)) is tuple:
        return tuple(map(_classes_in, key))
    cls, *others = {class_of(option) for option in possibilities(key)}
    if others or not (cls is str or all(map(is_number, possibilities(key)))):
        reason = "`pop` needs a set of like numbers or strings, or of like tuples of those."
        refuse(reason, "remove its `min(...)`.")
    return cls


def set_pop(members: set[Any]) -> Any:
    def parts_of(key: Any) -> list[Any]:
        return [it for part in key for it in parts_of(part)] if type(key) is tuple else [key]

    parts = parts_of(members.pop())
    return parts[0] if len(parts) == 1 else parts


def of_constants(is_iterated: bool, *items: Any) -> Any:
    """Its order is that of Python's frozenset, which differs between source and cached bytecode."""
    made = to_set(items)
    if is_concrete(made):
        wanted = set(map(repr, to_plain(made)))
        for kept in original_constants():
            if isinstance(kept, frozenset) and set(map(repr, kept)) == wanted:
                return tuple(kept) if is_iterated else Ref(set, Members.made_by(set, kept))
    return made


def operation(name: str, function: Callable[..., Any], *operands: Any) -> Any:
    is_constant = all(map(is_concrete, operands))
    if name in _TESTS:
        return call_pure(function, *operands) if is_constant else _model(name, function, operands)
    if class_of(operands[0]) is frozenset and KEYS not in map(class_of, operands):
        if not is_constant:
            unsupported("A frozenset of data", "put the set first.", cls=NeedsConstants)
        return call_pure(function, *operands)
    changes_first = name.endswith("update")
    if not is_constant or (changes_first and operands[0].get().is_guessed):
        return _hashed_operation(name, function, operands, changes_first)
    function, operands = _without_repeats(function, operands)
    if changes_first:
        return containers.edit(operands[0], function, *to_plain(operands[1:]))
    return Ref(set, Members.made_by(function, *to_plain(operands)))


def _hashed_operation(name: str, function: Any, operands: Any, changes_first: bool) -> Any:
    if name == "update" and _SIZED.isdisjoint(map(class_of, operands[1:])):
        return _model(name, function, operands)  # Python too adds them one by one
    operands = tuple(it if class_of(it) in {*_SIZED, KEYS} else call(list, it) for it in operands)
    model = partial(_model, name, function, operands)
    return _as_one_step(*_without_repeats(function, operands), model, changes_first)


def _without_repeats(function: Any, operands: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    distinct = {id(it): it for it in operands}
    if len(distinct) < len(operands):
        function = Repeating(function, tuple(list(distinct).index(id(it)) for it in operands))
    return function, tuple(distinct.values())


def _model(name: str, function: Any, operands: tuple[Any, ...]) -> Any:
    if KEYS in map(class_of, operands) and not isinstance(function, MethodDescriptorType):
        operands = tuple(call(set, it) for it in operands)
    return call_model(getattr(set_models, name), *operands)


for _name in _METHODS:
    implements(getattr(set, _name))(partial(operation, _name, getattr(set, _name)))

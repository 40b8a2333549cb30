"""Parameter trees: nested tuples, lists, dicts and instances, with numbers and arrays as leaves."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import zeros_like
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.types import is_differentiable
from dy2st.library.dtypes.holding import Records
from dy2st.library.numpy.operands import value_of
from dy2st.trace.callbacks import snapshot
from dy2st.trace.control.branches import require
from dy2st.trace.discoveries import ItemByItem
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.forms import Form, Number, Parts
from dy2st.trace.merge.lifting import with_value
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python.long_tuples import LongTuple
from dy2st.trace.python.mappings import Mapping
from dy2st.trace.state import NeedsSplit, current, refuse
from dy2st.trace.values.kinds import (
    Array,
    Items,
    Lifted,
    Ref,
    class_of,
    describe,
    fail,
    is_number,
    message,
    narrow,
    number_value,
    pick,
    promoted,
    unsupported,
    wrap,
)
from dy2st.trace.values.pooled import Pooled
from dy2st.transforms.wrappers import traced


class Branch(NamedTuple):
    parts: dict[str, Any]
    """By the subscript or attribute that reaches each."""
    rebuild: Callable[[Sequence[Any]], Any]
    """From new parts to a tuple, or to the content of a container."""


def _numbered(items: Iterable[Any]) -> dict[str, Any]:
    return {f"[{position}]": item for position, item in enumerate(items)}


def _keyed(entries: dict[Any, Any], dotted: bool) -> Branch:
    parts = {f".{key}" if dotted else f"[{key!r}]": item for key, item in entries.items()}
    return Branch(parts, lambda new: dict(zip(entries, new)))


def _columns(rows: Rows) -> Branch:
    """The leaves of a list that grows are its columns of floats, as bare graph values."""
    floats = [column for column in rows.columns if is_differentiable(column.type)]

    def rebuild(new: Sequence[Value]) -> Rows:
        fresh = iter(new)
        columns = (next(fresh) if column in floats else column for column in rows.columns)
        return rows.with_columns(columns)

    rows.token.get()
    return Branch({f"[:][{k}]": column for k, column in enumerate(floats)}, rebuild)


def branch_of(tree: Any) -> Branch | None:
    """Plain containers count too, since that is how `in_axes` comes."""
    if isinstance(tree, Lifted):
        return None
    if isinstance(tree, tuple):
        return Branch(_numbered(tree), lambda new: tuple.__new__(type(tree), new))
    if isinstance(tree, LongTuple):
        unsupported("A transform over a tuple that is read as a table", cls=NeedsConstants)
    if isinstance(tree, list):
        return Branch(_numbered(tree), list)
    if isinstance(tree, dict):
        return _keyed(tree, dotted=False)
    if isinstance(tree, Mapping):
        return Branch({"": tree.table}, lambda new: dataclasses.replace(tree, table=new[0]))
    if not isinstance(tree, Ref):
        is_plain = dataclasses.is_dataclass(tree) and class_of(tree) is type(tree)
        return _keyed(vars(tree), dotted=True) if is_plain and _is_users(tree) else None
    _require_plain(tree)
    content = tree.get()
    if isinstance(content, dict):
        return _keyed(content, dotted=not issubclass(tree.cls, dict))
    if isinstance(content, Rows):
        return _columns(content.stored())
    if issubclass(tree.cls, list | deque):
        return Branch(_numbered(content.items), lambda new: Items(tuple(new)))
    return None


def _require_plain(tree: Ref) -> None:
    """Of the tables, only a list of numbers or of tuples of floats has its leaves as columns."""
    if isinstance(tree, Pooled):
        tree.pool.give_up()
    content, path = tree.get(), current().outside.path_of(tree)
    if not isinstance(content, Rows | Entries):
        return
    content = content.stored() if isinstance(content, Rows) else content
    if path and not (isinstance(content, Rows) and _is_flat(content)):
        current().discover(ItemByItem(path.label))
    if isinstance(content, Entries) or content.has_pooled_items:
        unsupported("A transform over a table, or over items of one,", cls=NeedsConstants)


def _is_flat(rows: Rows) -> bool:
    forms = [part for part in rows.element.walk() if isinstance(part, Form)]
    are_floats = all(is_differentiable(column.type) for column in rows.storage)
    return isinstance(rows.element, Number) or (
        are_floats and all(isinstance(it, Number | Parts) for it in forms)
    )


def _picked(tree: Any) -> Any:
    """A lifted float is one leaf, whatever kind it is."""
    tree = narrow(tree)
    return tree if isinstance(tree, Lifted) and tree.dtype.kind in "fc" else pick(tree)


def _is_users(instance: Any) -> bool:
    return not isinstance(instance, type) and not type(instance).__module__.startswith("dy2st.")


def _new_container(original: Ref, content: Any) -> Ref:
    return original.like(content)


def map_leaves(
    function: Callable[[Any, str], Any],
    tree: Any,
    label: str = "",
    container: Callable[[Ref, Any], Ref] = _new_container,
) -> Any:
    """A tree of `function(leaf, label)`, in which `container(original, content)` makes each Ref."""

    def mapped(tree: Any, label: str, above: tuple[Any, ...]) -> Any:
        tree = _picked(tree)
        if isinstance(tree, Records):
            reason = f"`{label or 'This'}` is a record array, which a transform cannot take apart."
            refuse(reason, "pass its fields as separate arrays.")
        if (branch := branch_of(tree)) is None:
            return function(tree, label)
        if any(tree is other for other in above):
            refuse(f"`{label}` contains itself.", "pass its arrays in a list or a dict.")
        parts = [mapped(part, label + key, (*above, tree)) for key, part in branch.parts.items()]
        content = branch.rebuild(parts)
        return container(tree, content) if isinstance(tree, Ref) else content

    return mapped(tree, label, ())


def paired(tree: Any, prefix: Any, label: str, what: str) -> Iterator[tuple[Any, Any, str]]:
    """Each leaf with its counterpart and label. None or an int stands for a whole subtree."""
    tree, prefix = _picked(tree), pick(prefix)
    if (branch := branch_of(tree)) is None:
        yield tree, prefix, label
        return
    if prefix is None or is_int(prefix):
        others = dict.fromkeys(branch.parts, prefix)
    else:
        found = branch_of(prefix)
        others = found.parts if found else {}
        if found is None or others.keys() != branch.parts.keys():
            refuse(
                f"{what} does not have the structure of `{label}`.",
                "",
                f"`{label}` has {', '.join(branch.parts) or 'no items'}",
                f"the other has {', '.join(others) or 'no items'}",
            )
    for key, part in branch.parts.items():
        yield from paired(part, others[key], label + key, what)


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, Array | Value | Lifted) or is_number(leaf)


def is_int(leaf: Any) -> bool:
    return is_number(leaf) and class_of(leaf) is int


def is_inexact(leaf: Any) -> bool:
    if isinstance(leaf, Array | Value | Lifted):
        return leaf.dtype.kind in "fc"
    return is_number(leaf) and not is_int(leaf) and is_differentiable(number_value(leaf).type)


def read(leaf: Any) -> Value:
    if isinstance(leaf, Value):
        return leaf
    return leaf.read() if isinstance(leaf, Array) else number_value(promoted(leaf))


def like(leaf: Any, value: Value) -> Any:
    """A graph value as a leaf of the same kind: a 0-d array stays an array."""
    if isinstance(leaf, Value):
        return value
    return Array.holding(value) if isinstance(leaf, Array) else wrap(value)


def in_place_of(leaf: Any, value: Value) -> Any:
    """As `like`, for a value that equals the leaf's own: a lifted number keeps its kind."""
    return with_value(leaf, value) if isinstance(leaf, Lifted) else like(leaf, value)


def inexact_leaves(tree: Any) -> list[Any]:
    leaves = []

    def collect(leaf: Any, label: str) -> Any:
        leaves.append(leaf)
        return leaf

    map_leaves(collect, tree)
    return list(filter(is_inexact, leaves))


def has_one_type(tree: Any) -> bool:
    """Whether the data has no say in its structure, or in the types of its leaves."""
    try:
        inexact_leaves(tree)
    except NeedsSplit:
        return False
    return True


@traced
def copied(tree: Any) -> Any:
    """A tree that later writes do not reach."""
    return map_leaves(lambda leaf, _: snapshot(leaf), tree)


def filled(model: Any, values: Iterable[Value]) -> Any:
    """A tree like the model, with the next value for each of its inexact leaves."""
    remaining = iter(values)
    return map_leaves(
        lambda leaf, _: like(leaf, next(remaining)) if is_inexact(leaf) else leaf, model
    )


def require_fixed_length(tree: Any, what: str) -> None:
    if any(isinstance(leaf, Value) for leaf in inexact_leaves(tree)):
        refuse(
            f"{what} holds a list whose length depends on the data.",
            "np.stack it.",
            cls=NeedsConstants,
        )


def with_shape(value: Value, model: Value) -> Value:
    """The same value, with the sizes that it is known to share with another."""
    return views.read(value, views.whole(model)) if model.shape else value


def shaped_like(model: Any, values: Iterable[Value]) -> Any:
    """As `filled`, for values that have the shapes of the model's leaves."""
    return filled(model, map(with_shape, values, map(read, inexact_leaves(model))))


def matching(model: Any, given: Any, label: str, what: str) -> list[Value]:
    """A tangent or cotangent for each inexact leaf of the model, of its type. None is zeros."""
    pairs = paired(model, given, label, what)
    return [_match(read(a), b, f"{what} for `{name}`") for a, b, name in pairs if is_inexact(a)]


def _match(model: Value, given: Any, what: str) -> Value:
    if given is None:
        return zeros_like(model)
    if not is_numeric(given) and branch_of(given) is None:
        fail(TypeError, f"{what} is {describe(given)}, not a number or an array")
    value = value_of(given, model.dtype)
    found, wanted = views.shape_of(value), views.shape_of(model)
    shapes = (tuple(map(wrap, shape)) for shape in (found, wanted))
    problem = message("{} has shape {}, not {}", what, *shapes)
    if value.rank != model.rank:
        fail(ValueError, problem)
    for sizes in zip(found, wanted):
        require(equal(*sizes), ValueError, problem)
    return cast(with_shape(value, model), model.dtype, model.type.python)

"""Turns outside collections into arrays before a call, and writes to them back after it.

Each function makes one pass, in C, over a list that the guard's earlier steps have vouched for.
It answers `Missing` for what arrays cannot hold.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain, compress, count, repeat
from operator import attrgetter, is_, itemgetter, setitem
from typing import Any

import numpy as np

from dy2st.graph.ops.views import Window
from dy2st.program.recipe_steps import Missing

Things = Collection[Any]
CODE_DTYPES: dict[type, np.dtype] = {str: np.dtype(np.uint32), bytes: np.dtype(np.uint8)}
_ENCODING = "utf-32-le" if np.little_endian else "utf-32-be", "surrogatepass"


def encoded(text: str | bytes) -> np.ndarray:
    if isinstance(text, bytes):
        return np.frombuffer(text, np.uint8)
    return np.frombuffer(text.encode(*_ENCODING), np.uint32)


def as_str(codes: np.ndarray, start: int, length: int) -> str:
    return codes[start : start + length].tobytes().decode(*_ENCODING)


def as_bytes(codes: np.ndarray, start: int, length: int) -> bytes:
    return codes[start : start + length].tobytes()


def joined_codes(texts: Sequence[Any]) -> np.ndarray:
    return encoded(texts[0][:0].join(texts))


def classes_of(things: Things) -> set[type]:
    return set(map(type, things))


def numbers(dtype: np.dtype, things: Things) -> Any:
    try:
        return np.fromiter(things, dtype, len(things))
    except OverflowError:
        return Missing


def lengths_of(things: Things) -> np.ndarray:
    return np.fromiter(map(len, things), int, len(things))


def common_length(lengths: np.ndarray) -> int | None:
    return int(lengths[0]) if (lengths == lengths[0]).all() else None


def starts_of(lengths: np.ndarray) -> np.ndarray:
    return lengths.cumsum() - lengths


def flattened(things: Things) -> list[Any]:
    return list(chain.from_iterable(things))


def has_class(cls: type, things: Things) -> np.ndarray:
    return np.fromiter(map(is_, map(type, things), repeat(cls)), bool, len(things))


def selected(things: Things, mask: np.ndarray) -> list[Any]:
    return list(compress(things, mask.tolist()))


def ranks_of(mask: np.ndarray) -> np.ndarray:
    """For each true entry, how many come before it. The others get any valid rank."""
    return np.maximum(mask.cumsum() - 1, 0)


def tags_of(*masks: np.ndarray) -> np.ndarray:
    return np.argmax(masks, axis=0)


def distinct(things: Things) -> list[Any]:
    return sorted(dict(zip(map(id, things), things)).values(), key=id)


def is_one_object(things: Sequence[Any]) -> bool:
    return all(map(is_, things, repeat(things[0])))


def positions_in(things: Things, among: Things) -> Any:
    positions = dict(zip(map(id, among), count()))
    try:
        return numbers(np.dtype(int), list(map(positions.__getitem__, map(id, things))))
    except KeyError:
        return Missing


def linked_from(first: Any) -> list[Any]:
    """An instance, and those of its class that it leads to, by attributes and lists in them."""
    cls, found, level = type(first), {id(first): first}, [first]
    while level:
        parts = flattened([table.values() for table in tables_of(level)])
        parts += flattened(
            [part for part in parts if type(part) is list and part and type(part[0]) is cls]
        )
        new = {id(part): part for part in parts if type(part) is cls and id(part) not in found}
        found |= new
        level = list(new.values())
    return list(found.values())


def tables_of(instances: Things) -> list[dict[str, Any]]:
    return list(map(vars, instances))


def names_in(tables: Things) -> set[str]:
    return set().union(*tables)


def keys_of(tables: Things) -> set[tuple[Any, ...]]:
    return set(map(tuple, tables))


def field_of(key: Any, owners: Things) -> Any:
    """A key is an item's, or else it is the descriptor of a slot."""
    try:
        return list(map(itemgetter(key) if isinstance(key, str | int) else key.__get__, owners))
    except (KeyError, AttributeError):
        return Missing


def values_of(table: dict[Any, Any]) -> list[Any]:
    return list(table.values())


def item_of(key: Any, owner: Any) -> Any:
    """With no call of `__missing__`."""
    if isinstance(owner, dict):
        return owner.get(key, Missing)
    return owner[key] if -len(owner) <= key < len(owner) else Missing


def store_field(key: Any, owners: Things, values: Things) -> None:
    if isinstance(key, str | int):
        deque(map(setitem, owners, repeat(key), values), 0)
    else:
        deque(map(key.__set__, owners, values), 0)


def store_pieces(targets: Things, whole: Sequence[Any]) -> None:
    """Deal out what `flattened` or `concatenated` made."""
    start = 0
    for target in targets:
        target[:] = whole[start : start + len(target)]
        start += len(target) or isinstance(target, np.ndarray)


def layouts_of(arrays: Things) -> set[tuple[Any, ...]]:
    """Each dtype, shape past the first axis, and the flags that matter."""
    described = set(
        map(attrgetter("dtype", "shape", "flags.c_contiguous", "flags.writeable"), arrays)
    )
    return {(dtype, shape[1:] if shape else None, *flags) for dtype, shape, *flags in described}


def concatenated(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """An empty array takes up one row, so that a row's number tells which array it is from."""
    filler = np.zeros((1, *arrays[0].shape[1:]), arrays[0].dtype)
    return np.concatenate([array if len(array) else filler for array in arrays])


def first_rows(lengths: np.ndarray) -> np.ndarray:
    return starts_of(np.maximum(lengths, 1))


def view_of_piece(
    arrays: Sequence[np.ndarray], starts: np.ndarray, axes: Any, *numbers: int
) -> np.ndarray:
    """The outside array, or the view of one, that a window onto their concatenation stands for."""
    window = Window.unflatten(axes, numbers)
    which = max(int(starts.searchsorted(window.starts[0], "right")) - 1, 0)
    array, own = arrays[which], (window.starts[0] - int(starts[which]), *window.starts[1:])
    is_plain = axes == tuple(range(array.ndim)) and set(window.steps) == {1}
    if is_plain and window.shape == array.shape:
        return array
    return Window(axes, window.shape, own, window.steps).apply(array)


def identities_of(things: Sequence[Any]) -> Any:
    """Sorted. They are of what holds the state: an instance's dict, or an array's owner."""
    if type(things[0]).__dictoffset__ and not isinstance(things[0], np.ndarray | dict):
        things = tables_of(things)
    elif isinstance(things[0], np.ndarray):
        things = [array if array.base is None else array.base for array in things]
        if not all(type(owner) is np.ndarray and owner.flags.owndata for owner in things):
            return Missing
    return np.sort(np.fromiter(map(id, things), np.uintp, len(things)))


def identity_of(thing: Any) -> Any:
    return identities_of([thing])


def are_unique(identities: np.ndarray) -> bool:
    return bool((identities[1:] != identities[:-1]).all())


def are_apart(identities: np.ndarray, *others: np.ndarray) -> bool:
    nearest = (identities.take(identities.searchsorted(it), mode="clip") for it in others)
    return not any((found == it).any() for found, it in zip(nearest, others))


class Blanks(dict[int, Any]):
    """The objects that leave a graph which made them as rows. They are filled in last of all."""

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def __missing__(self, row: int) -> Any:
        return self.setdefault(row, object.__new__(self.cls))

    def fill(self, name: str, values: Sequence[Any]) -> None:
        for row, instance in self.items():
            object.__setattr__(instance, name, values[row])

"""Library functions in plain Python. They are traced as the user's own code is.

A function that takes `emit` stands for an iterator. It hands over each item in turn, and `emit`
answers whether the consumer has had enough.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

TRACED = True

Emit = Callable[[Any], bool]

_NAMES_INITIAL = sys.version_info >= (3, 14)


def attribute_or(owner: Any, name: str, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def attribute_or_hook(look_up: Any, hook: Any, owner: Any, name: str) -> Any:
    try:
        return look_up(owner, name)
    except AttributeError:
        pass
    return hook(name)


def has_attribute(owner: Any, name: str) -> bool:
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True


def equal_fields(left: Any, right: Any, names: tuple[str, ...]) -> Any:
    """A dataclass's `==`, from Python 3.13."""
    if left is right:
        return True
    outcome = True
    for name in names:
        outcome = outcome and getattr(left, name) == getattr(right, name)
    return outcome


def next_or(iterator: Any, default: Any) -> Any:
    try:
        return next(iterator)
    except StopIteration:
        return default


def items_of(keys: tuple[Any, ...], owner: Any) -> Any:
    return owner[keys[0]] if len(keys) == 1 else tuple(owner[key] for key in keys)


def attributes_of(paths: tuple[str, ...], owner: Any) -> Any:
    found = [reduce(getattr, path.split("."), owner) for path in paths]
    return found[0] if len(found) == 1 else tuple(found)


def reduce(function: Any, iterable: Any, /, *initial: Any, **named: Any) -> Any:
    if named and (initial or list(named) != ["initial"] or not _NAMES_INITIAL):
        raise TypeError("reduce() got an unexpected keyword argument")
    initial = (*initial, *named.values())
    started, total = bool(initial), initial[0] if initial else None
    for item in iterable:
        total = function(total, item) if started else item
        started = True
    if not started:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if math.isinf(a) or math.isinf(b):
        return float(a) == float(b)
    gap, size = abs(float(a) - float(b)), max(abs(float(a)), abs(float(b)))
    return gap <= float(rel_tol) * size or gap <= float(abs_tol)


def dist(p: Any, q: Any, /) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return length_of([float(first) - float(second) for first, second in zip(p, q)])


def length_of(sides: Any) -> float:
    """One square root, which is exact for (1, 2, 2), unless the squares leave a float's range."""
    total = 0.0
    for side in sides:
        total += side * side
    if 1e-290 < total < 1e290:
        return math.sqrt(total)
    length = 0.0
    for side in sides:
        length = math.hypot(length, side)
    return length


def gcd(*integers: Any) -> int:
    divisor = 0
    for integer in integers:
        rest = abs(operator.index(integer))
        while rest:
            divisor, rest = rest, divisor % rest
    return divisor


def lcm(*integers: Any) -> int:
    multiple = 1
    for integer in integers:
        multiple = multiple // max(gcd(multiple, integer), 1) * abs(operator.index(integer))
    return multiple


def _bisect(right: bool, a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> int:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    lo, hi = int(lo), len(a) if hi is None else int(hi)
    while lo < hi:
        middle = (lo + hi) // 2
        item = a[middle] if key is None else key(a[middle])
        if (not x < item) if right else item < x:
            lo = middle + 1
        else:
            hi = middle
    return lo


def bisect_left(*args: Any, **kwargs: Any) -> int:
    return _bisect(False, *args, **kwargs)


def bisect_right(*args: Any, **kwargs: Any) -> int:
    return _bisect(True, *args, **kwargs)


def move_to_end(table: dict[Any, Any], key: Any, last: bool = True) -> None:
    table[key] = table.pop(key)
    if not last:
        for other in list(table)[:-1]:
            table[other] = table.pop(other)


def pop_item(table: dict[Any, Any], last: bool = True) -> Any:
    if not table:
        raise KeyError("dictionary is empty")
    key = list(table)[-1 if last else 0]
    return key, table.pop(key)


def copy_entries(table: dict[Any, Any], mapping: Any) -> None:
    for key in list(mapping.keys()):
        table[key] = mapping[key]


def equal_dicts(left: dict[Any, Any], right: dict[Any, Any]) -> bool:
    return len(left) == len(right) and all(k in right and [left[k]] == [right[k]] for k in left)


def by_next(emit: Emit, iterator: Any) -> None:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        if emit(item):
            return


def by_index(emit: Emit, sequence: Any) -> None:
    position = 0
    while True:
        try:
            item = sequence[position]
        except IndexError:
            return
        if emit(item):
            return
        position += 1


def backwards(emit: Emit, sequence: Any, length: int) -> None:
    for position in range(length - 1, -1, -1):
        try:
            item = sequence[position]
        except IndexError:
            return
        if emit(item):
            return


def zipped(emit: Emit, before: Any, pushed: Any, after: Any) -> None:
    """`zip`, where `before` and `after` give tuples of the items on either side of one iterable."""
    head = next(before, None)
    if head is None:
        return
    for item in pushed:
        tail = next(after, None)
        if tail is None or emit((*head, item, *tail)):
            return
        head = next(before, None)
        if head is None:
            return


def enumerated(emit: Emit, singles: Any, count: int) -> None:
    for (item,) in singles:
        if emit((count, item)):
            return
        count += 1


def filter(emit: Emit, function: Any, iterable: Any, /) -> None:
    for item in iterable:
        if (item if function is None else function(item)) and emit(item):
            return


def filterfalse(emit: Emit, function: Any, iterable: Any, /) -> None:
    filter(emit, lambda item: not (item if function is None else function(item)), iterable)


def compress(emit: Emit, data: Any, selectors: Any) -> None:
    for item, selected in zip(data, selectors):
        if selected and emit(item):
            return


def takewhile(emit: Emit, predicate: Any, iterable: Any, /) -> None:
    for item in iterable:
        if not predicate(item) or emit(item):
            return


def dropwhile(emit: Emit, predicate: Any, iterable: Any, /) -> None:
    dropping = True
    for item in iterable:
        dropping = dropping and bool(predicate(item))
        if not dropping and emit(item):
            return


def from_iterable(emit: Emit, iterables: Any, /) -> None:
    for iterable in iterables:
        for item in iterable:
            if emit(item):
                return


def chain(emit: Emit, *iterables: Any) -> None:
    from_iterable(emit, iterables)


def starmap(emit: Emit, function: Any, iterable: Any, /) -> None:
    for arguments in iterable:
        if emit(function(*arguments)):
            return


def accumulate(emit: Emit, iterable: Any, func: Any = None, *, initial: Any = None) -> None:
    held = () if initial is None else (initial,)
    if held and emit(initial):
        return
    for item in iterable:
        held = ((operator.add if func is None else func)(held[0], item) if held else item,)
        if emit(held[0]):
            return


def pairwise(emit: Emit, iterable: Any, /) -> None:
    held: tuple[Any, ...] = ()
    for item in iterable:
        if held and emit((held[0], item)):
            return
        held = (item,)


def islice(emit: Emit, iterable: Any, /, *bounds: Any) -> None:
    start, stop, step = (None, *bounds, None) if len(bounds) == 1 else (*bounds, None)[:3]
    start, step = start or 0, 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("Indices for islice() must be None or an integer: 0 <= x <= sys.maxsize.")
    end = None if stop is None else max(int(start), int(stop))  # it skips to `start` in any case
    if end == 0:
        return
    position = 0
    for item in iterable:
        if position >= start and (position - start) % step == 0 and emit(item):
            return
        position += 1
        if position == end:
            return


def _combine(emit: Emit, chosen: tuple[Any, ...], pools: list[Any]) -> bool:
    if not pools:
        return emit(chosen)
    for item in pools[0]:
        if _combine(emit, (*chosen, item), pools[1:]):
            return True
    return False


def product(emit: Emit, *pools: Any, repeat: int = 1) -> None:
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    _combine(emit, (), list(pools) * repeat)


def arrangements(emit: Emit, pool: Any, count: int, gap: int | None, *taken: int) -> bool:
    """Each position is at least `gap` past the one before. With no gap, it is any that is free."""
    if len(taken) == count:
        return emit(tuple(pool[k] for k in taken))
    for k in range(taken[-1] + gap if taken and gap is not None else 0, len(pool)):
        if (gap is not None or k not in taken) and arrangements(emit, pool, count, gap, *taken, k):
            return True
    return False


def positive_power(matrix: Any, exponent: int) -> Any:
    while exponent % 2 == 0:
        matrix, exponent = matrix @ matrix, exponent // 2
    power = matrix
    while exponent := exponent // 2:
        matrix = matrix @ matrix
        if exponent % 2:
            power = power @ matrix
    return power


def reduceat(ufunc: Any, rows: Any, starts: Any) -> list[Any]:
    totals = []
    for k, start in enumerate(starts):
        stop = starts[k + 1] if k + 1 < len(starts) else len(rows)
        totals.append(ufunc.reduce(rows[start : max(int(stop), int(start) + 1)]))
    return totals


def in_step(
    emit: Emit, items: Any, advance: Callable[..., None], close: Callable[[], None]
) -> None:
    try:
        for item in items:
            advance(item)
            if emit(item):
                return
        advance()
    finally:
        close()

"""The methods and operators of `Counter`, in plain Python."""

import operator
from collections import Counter
from typing import Any

TRACED = True


def update(counter: Any, iterable: Any = None, /, **counts: Any) -> None:
    if isinstance(iterable, dict):
        is_first = not counter
        for key, count in iterable.items():
            counter[key] = count if is_first else count + counter[key]
    elif iterable is not None:
        for item in iterable:
            counter[item] = counter[item] + 1
    if counts:
        update(counter, counts)


def subtract(counter: Any, iterable: Any = None, /, **counts: Any) -> None:
    if isinstance(iterable, dict):
        for key, count in iterable.items():
            counter[key] = counter[key] - count
    elif iterable is not None:
        for item in iterable:
            counter[item] = counter[item] - 1
    if counts:
        subtract(counter, counts)


def most_common(counter: Any, n: Any = None) -> list[Any]:
    ranked = sorted(counter.items(), key=operator.itemgetter(1), reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


def total(counter: Any) -> Any:
    return sum(counter.values())


def elements(counter: Any) -> Any:
    return (key for key, count in counter.items() for _ in range(count))


def _lesser(left: Any, right: Any) -> Any:
    return left if left < right else right


def combined(name: str, left: Any, right: Any) -> Any:
    """`+`, `-`, `|` or `&`, which keep only what is positive."""
    combine: Any = {"add": operator.add, "sub": operator.sub, "or": max, "and": _lesser}[name]
    made: Any = Counter()
    for key, count in left.items():
        if (joint := combine(count, right[key])) > 0:
            made[key] = joint
    for key, count in right.items():
        if key not in left and (joint := combine(0, count)) > 0:
            made[key] = joint
    return made


def are_equal(left: Any, right: Any) -> bool:
    """A count that is missing is zero."""
    return all(left[k] == right[k] for k in left) and all(left[k] == right[k] for k in right)

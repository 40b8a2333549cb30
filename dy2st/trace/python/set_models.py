"""The algebra of sets whose members depend on the data, in plain Python."""

from typing import Any

from dy2st.trace.python.tables import in_any_order

TRACED = True


def update(members: set[Any], *others: Any) -> None:
    for other in others:
        for key in list(in_any_order(other)):
            members.add(key)


def difference_update(members: set[Any], *others: Any) -> None:
    for other in others:
        for key in list(in_any_order(other)):
            members.discard(key)


def intersection_update(members: set[Any], *others: Any) -> None:
    common = intersection(members, *others)
    members.clear()
    update(members, common)


def symmetric_difference_update(members: set[Any], other: Any) -> None:
    for key in in_any_order(set(other)):
        if key in members:
            members.remove(key)
        else:
            members.add(key)


def union(members: set[Any], *others: Any) -> set[Any]:
    update(made := set(members), *others)
    return made


def difference(members: set[Any], *others: Any) -> set[Any]:
    for other in others:
        lookup = other if isinstance(other, (set, frozenset)) else set(other)
        members = {key for key in in_any_order(members) if key not in lookup}
    return members if others else set(members)


def intersection(members: set[Any], *others: Any) -> set[Any]:
    """Of two equal keys, such as 1 and 1.0, Python keeps that of the operand which it walks."""
    for other in others:
        if isinstance(other, (set, frozenset)) and len(other) > len(members):
            members = {key for key in in_any_order(members) if key in other}
        else:
            members = {key for key in in_any_order(other) if key in members}
    return members if others else set(members)


def symmetric_difference(members: set[Any], other: Any) -> set[Any]:
    symmetric_difference_update(made := set(members), other)
    return made


def isdisjoint(members: set[Any], other: Any) -> bool:
    return not any(key in members for key in in_any_order(other))


def issuperset(members: Any, other: Any) -> bool:
    return all(key in members for key in in_any_order(other))


def issubset(members: set[Any], other: Any) -> bool:
    return issuperset(other if isinstance(other, (set, frozenset)) else set(other), members)


def eq(left: set[Any], right: set[Any]) -> bool:
    return len(left) == len(right) and issuperset(left, right)


def ne(left: set[Any], right: set[Any]) -> bool:
    return not eq(left, right)


def lt(left: set[Any], right: set[Any]) -> bool:
    return len(left) < len(right) and issuperset(right, left)


def gt(left: set[Any], right: set[Any]) -> bool:
    return lt(right, left)

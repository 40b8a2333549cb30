"""A set of constants is iterated in Python's own order, which depends on how it was made."""

import marshal
from types import FunctionType

import pytest

import dy2st


def reuses_a_slot():
    members = {8, 0}
    members.discard(8)
    members.add(16)
    return list(members)


def is_a_display_of_constants():
    members = {40, 8, 16, 0, 32, -3, 24}
    before = list(members)
    members.add(64)
    return before, list(members), [k for k in {(1, 2), (3, 4), (5, 6), (7, 8), (9, 0)}]


def is_copied():
    members = {k * 8 for k in range(7)}
    members.remove(16)
    keyed = set(dict.fromkeys(range(0, 48, 8)))
    return list(members), list(members.copy()), list(set(members)), list(keyed)


def comes_from_an_operator():
    members = {k * 8 for k in range(5)} | {3, 11}
    members.add(19)
    return list(members), list(members - {8})


@pytest.mark.parametrize(
    "function", [reuses_a_slot, is_a_display_of_constants, is_copied, comes_from_an_operator]
)
def test_the_order_is_pythons(function):
    assert dy2st.to_static(function, backend="numpy")() == function()


def iterates_displays():
    found = [k for k in {40, 8, 16, 0, 32, -3, 24}], list({1 << 5, 8 * 5, 8, 16, 0, 24})
    for k in {16, 8}:
        found[0].append(k)
    return found


@pytest.mark.parametrize("function", [is_a_display_of_constants, iterates_displays])
def test_the_order_is_pythons_in_cached_bytecode(function):
    cached = FunctionType(marshal.loads(marshal.dumps(function.__code__)), globals())
    assert dy2st.to_static(cached, backend="numpy")() == cached()


def test_an_outside_set_of_unknown_past_can_be_changed_but_not_then_iterated():
    def grown(members, listing):
        members.add(3)
        return list(members) if listing else len(members)

    def sparse():
        members = set(range(100))
        members -= set(range(1, 99, 2))
        for k in range(2, 98, 2):
            members.discard(k)
        return members

    static = dy2st.to_static(grown, backend="numpy")
    assert static({8, 0}, True) == grown({8, 0}, True)
    assert static(sparse(), False) == 4
    with pytest.raises(dy2st.ConversionError, match="order of this set"):
        static(sparse(), True)

"""A set has Python's own order, which depends on how it was made."""

import copy
import dataclasses
import marshal
from types import FunctionType

import numpy as np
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


def worn(size):
    """It has holes, which no copy of it would have."""
    members = set(range(0, 8 * size, 8))
    for k in range(0, 8 * size, 24):
        members.remove(k)
    return members


def layout(result):
    """Each set's order, now and after each of some additions, which show its holes and its size."""
    if isinstance(result, set):
        return [list(result)] + [result.add(k) or list(result) for k in range(1000, 1200, 8)]
    if isinstance(result, dict | list | tuple):
        return [layout(it) for it in (result.items() if isinstance(result, dict) else result)]
    return result


def toggles(x, given):
    made = set()
    for k in x.tolist():
        for members in (made, given):
            if k in members:
                members.remove(k)
            else:
                members.add(k)
    return made, list(made), list(given)


def combines(x, given):
    left, right = set(x[::2].tolist()), set(x[1::2].tolist())
    given ^= left
    given -= right
    return left | right, left & given, right - left, given ^ right, left & left, right | FROZEN


def takes_other_operands(x, given):
    keyed, left = dict.fromkeys(x.tolist()), set(x[:9].tolist())
    given.update(keyed, (k + 8 for k in left))
    given.difference_update(x[:5].tolist())
    left &= keyed.keys()
    return set(keyed), keyed.keys() - left, left.intersection(x.tolist(), given), left


def copies(x, given):
    given.discard(int(x[0]))
    return set(given), given.copy(), copy.copy(given), copy.deepcopy(given)


def pops(x, given):
    pairs, found = {(k, k % 3) for k in x.tolist()}, []
    while pairs and given:
        found.append((pairs.pop(), given.pop()))
        if len(found) % 3 == 0:
            given.add(len(found))
    return found


def pops_words(x, given):
    words = {str(k) for k in x.tolist()}
    return [words.pop() for _ in range(3)], list(words)


def clears(x, given):
    if x[0] % 16:
        given.clear()
    given.update(x[:4].tolist())


def changes_by_constants(x, given):
    given.discard(8)
    given |= {3, 64}
    return list(given), given - {16}


def keeps_sets_in_a_dict(x, given):
    groups = {}
    for k in x.tolist():
        groups.setdefault(k % 3, set()).add(k)
        groups[k % 3].discard(k - 24)
    return groups


def raises_midway(x, given):
    x[0] += 8
    for k in x.tolist():
        given.discard(k)
        given.add(k + 8)
        if len(given) > 12:
            raise ValueError(given)


def prints(x, given):
    print(given)
    for k in x[:3].tolist():
        given ^= {k}
        print(given, f"{given}")


def shows_plain_python(x, given):
    given.discard(int(x[0]))
    first = dy2st.host_call(lambda: next(iter(given), -1), returns=int)
    given.add(first + 1)
    return first


FROZEN = frozenset({3, 16, 32, 9})
PROGRAMS = [
    *(toggles, combines, takes_other_operands, copies, pops, pops_words, clears),
    *(changes_by_constants, keeps_sets_in_a_dict, raises_midway, prints, shows_plain_python),
]


@pytest.mark.parametrize(
    ("function", "backend"),
    [(it, "numpy") for it in PROGRAMS] + [(it, "native") for it in (toggles, combines, pops)],
)
def test_a_set_of_data_has_pythons_past(function, backend, capsys):
    def outcome(run, x, size):
        try:
            result = run(x.copy(), given := worn(size))
        except ValueError as error:
            result = str(error)
        return layout((result, given)), capsys.readouterr().out

    static = dy2st.to_static(function, backend=backend)
    for length, size in [(30, 9), (30, 0), (1500, 40)]:
        x = np.random.default_rng(size).integers(0, 60, length) * 8
        assert outcome(static, x, size) == outcome(function, x, size)


@dataclasses.dataclass(eq=False)
class Agent:
    level: float


def test_a_set_of_outside_objects_is_changed_in_place():
    def step(agents, active):
        for agent in agents:
            if agent.level > 0:
                active.add(agent)
            else:
                active.discard(agent)

    agents = [Agent(float(np.sin(k))) for k in range(40)]
    want, got = set(), set()
    step(agents, want)
    dy2st.to_static(step, backend="numpy")(agents, got)
    assert list(got) == list(want)


def test_a_gradient_passes_a_loop_over_a_set():
    def weighed(x):
        chosen, total = {k * 8 for k in range(len(x)) if x[k] > 0}, 0.0
        chosen.discard(8)
        for k in chosen:
            total = total / 2 + x[k // 8]
        return total

    x = np.array([1.0, 2, -1, 3, 4])
    slopes = [weighed(x + step / 4) * 4 - weighed(x) * 4 for step in np.eye(5)]
    assert dy2st.grad(weighed)(x).tolist() == slopes


def formats_and_then_changes(x):
    members = set(x.tolist())
    members.discard(0)
    text = f"{members}"
    members.add(99)
    return text


def a_frozenset_first(x):
    return FROZEN | set(x.tolist())


def pops_unlike_members(x):
    return {int(x[0]), None}.pop()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (formats_and_then_changes, "before a later change"),
        (a_frozenset_first, "frozenset"),
        (pops_unlike_members, "like numbers"),
    ],
)
def test_what_cannot_be_exact_is_refused(function, reason):
    with pytest.raises(dy2st.ConversionError, match=reason):
        dy2st.to_static(function, backend="numpy")(np.arange(30))

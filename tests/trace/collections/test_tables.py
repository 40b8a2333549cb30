"""Dicts and sets whose keys depend on the data."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass

import numpy as np
import pytest

import dy2st
from tests.trace.collections.table import Table, check

ROWS = Table()
KEYS = [(np.random.default_rng(seed).integers(-40, 60, 100) * 1001,) for seed in (0, 1)]
WEIGHTED = [(keys, np.cos(np.arange(len(keys)))) for (keys,) in KEYS]
PRICES = {1001 * k: 0.5 * k for k in range(-40, 55)}
SIGNS = {0: np.sin, 1001: np.cos}


@dataclass(frozen=True)
class Cell:
    row: int
    column: int


@ROWS.row(*WEIGHTED, grad=(1,))
def grouped(keys, amounts):
    totals = {}
    for key, amount in zip(keys, amounts):
        totals[key] = totals.get(key, 0.0) + amount
    return sum(total**2 for total in totals.values())


@ROWS.row(*KEYS, native=True)
def removals_keep_the_order(keys):
    table = {"first": -1}
    for k, key in enumerate(np.tile(keys, 3)):
        if key in table:
            del table[key]
        else:
            table[key] = k
    return table, list(table.items()), len(table), table.pop(5, None), table.popitem()


@ROWS.row(*KEYS, (np.full(100, 1001),))
def a_missing_key_raises(keys):
    return sum(PRICES[int(key)] for key in keys)


@ROWS.row(*KEYS)
def a_small_table_of_functions(keys):
    return sum(SIGNS.get(key, np.tanh)(0.5) for key in keys)


@ROWS.row((np.array([1.0, 0.5, -0.0, 2.0**53, np.inf]), np.array([1, 0, 2**53 + 1, 2**53])))
def equal_numbers_are_one_key(reals, integers):
    table = {True: "bool"}
    for real in reals:
        table[float(real)] = "float"
    for integer in integers:
        table[int(integer)] = "int"
    return list(table.items())


@ROWS.row(*KEYS)
def tuples_and_records_as_keys(keys):
    pairs, cells = Counter(), set()
    for left, right in zip(keys % 5, keys[1:] % 3):
        pairs[left, right] += 1
        cells.add(Cell(int(left), int(right)))
    return pairs, pairs.most_common(2), pairs[9, 9], len(cells), Cell(1, 1) in cells


@ROWS.row(*WEIGHTED)
def lists_and_arrays_as_values(keys, amounts):
    groups, moments = defaultdict(list), {}
    for key, amount in zip(keys % 7, amounts):
        groups[key].append(amount)
        moments.setdefault(key, np.zeros(2))[0] += amount
        moments[key] += amount**2
    return sum(max(group) * moments[key].prod() for key, group in groups.items())


@ROWS.row(*KEYS)
def least_recently_used(keys):
    cache, misses = OrderedDict(), 0
    for key in keys:
        if key in cache:
            cache.move_to_end(key)
        else:
            cache[key], misses = misses, misses + 1
            if len(cache) > 20:
                cache.popitem(last=False)
    return cache, misses


@ROWS.row(*KEYS)
def a_set_has_pythons_order(keys):
    return list({int(key) for key in keys}), list(set(keys[:9]))


@ROWS.row(*KEYS)
def algebra_of_sets(keys):
    left, right = set(keys[:60]), set(keys[40:])
    both = left & right
    left -= {0, 1001}
    return sorted(left ^ right), min(left | right), both <= right, left == right, both


@ROWS.row(({}, *KEYS[0]), (dict(PRICES), *KEYS[1]), (PRICES | {3: 1.0}, *KEYS[0]), graphs=2)
def an_outside_dict_is_written(memo, keys):
    for key in keys:
        memo[int(key)] = memo.get(key, 0.0) + 1
    return len(memo)


@ROWS.row((set(range(0, 9000, 7)), *KEYS[0]), (set(PRICES), *KEYS[1]))
def an_outside_set_is_read(allowed, keys):
    return [key for key in keys if key in allowed], list(allowed)[:5]


@ROWS.row(*KEYS)
def growing_in_a_loop_raises(keys):
    table = dict.fromkeys(keys, 0)
    for key in table:
        table[key + 1] = 1


@ROWS.row(*KEYS)
def arithmetic_of_counters(keys):
    early, late = Counter(keys[:70] % 9), Counter(keys[70:] % 11)
    late.subtract(keys[:3])
    return early - late, early & late, list(early.elements()), early == late


@ROWS.row((np.cos(np.arange(6)),))
def constant_keys_under_many_branches(x):
    table = {}
    for name, value in zip("abcdef", x):
        if value > 0:
            table[name] = value
    return table


@ROWS.row(({f"w{k}": np.ones(1 + k % 2) * k for k in range(20)},))
def names_made_from_a_loop_index(weights):
    return sum(weights[f"w{k}"].sum() for k in range(20))


@ROWS.row(*WEIGHTED, grad=(1,))
def one_list_under_two_keys(keys, amounts):
    by_low, by_high = {}, {}
    for key, amount in zip(keys, amounts):
        by_high[key // 20000] = by_low.setdefault(key % 3, [])
        by_high[key // 20000].append(amount)
    return sum(sum(group) ** 2 for group in by_low.values())


@ROWS.row(*KEYS, native=True)
def groups_that_merge(keys):
    owner = {k: [k] for k in range(len(keys))}
    for k in range(0, len(keys), 2):
        first, second = owner[k], owner[int(keys[k]) % len(keys)]
        if first is not second:
            first.extend(second)
            for member in second:
                owner[member] = first
    return owner, owner[0] is owner[2]


@ROWS.row(*KEYS)
def sets_that_merge(keys):
    parts = [{k} for k in range(len(keys))]
    for k in range(0, len(keys), 2):
        if (joint := parts[k]) is not (other := parts[int(keys[k]) % len(keys)]):
            joint |= other
            for member in sorted(joint):
                parts[member] = joint
    return [sorted(part) for part in parts]


@ROWS.row(*WEIGHTED)
def records_in_two_lists(keys, amounts):
    every, positive = [], []
    for key, amount in zip(keys, amounts):
        if key % 3:
            every.append(record := {"amount": amount, "hits": 0})
            if amount > 0:
                positive.append(record)
    for record in positive:
        record["hits"] += 1
    return every, Counter(positive[0])


@ROWS.row(*WEIGHTED)
def a_window_that_starts_empty(keys, amounts):
    window = []
    for amount in amounts:
        window = window[int((np.array(window, float) > 0.9).sum()) :]
        window.append(amount)
    return window


@pytest.mark.parametrize("row", ROWS)
def test_matches_plain_python(row, dy2st_check):
    check(row, dy2st_check)


def test_a_key_with_few_values_needs_no_hashing():
    def by_sign(x):
        totals = {False: 0.0, True: 0.0}
        for value in x:
            totals[bool(value > 0)] += value
        return totals

    static, x = dy2st.to_static(by_sign, backend="numpy"), np.cos(np.arange(9))
    assert static(x) == by_sign(x) and "resize" not in str(static.graph(x))


def nan_as_a_key(x):
    return len(set(x * np.nan))


def test_nan_as_a_key_is_refused():
    with pytest.raises(dy2st.ConversionError, match="NaN"):
        dy2st.to_static(nan_as_a_key, backend="numpy")(np.arange(30.0))


def signs_of_many_kinds(x):
    table = {"start": 0}
    for k in (1, 2, 3, 4, 5):
        if x[k] > 0:
            table = {name + str(k): k for name in table}
    return table


def test_more_kinds_of_one_length_than_a_choice_holds():
    x = np.array([1.0, -1, 1, 1, -1, 1])
    assert dy2st.to_static(signs_of_many_kinds, backend="numpy")(x) == signs_of_many_kinds(x)


def letters_and_a_word(x):
    words = {"8", "0"}
    words.add(str(int(x[0])))
    return words


def test_letters_keep_their_length_beside_a_word():
    assert dy2st.to_static(letters_and_a_word, backend="native")(np.array([44])) == {"8", "0", "44"}


def test_a_table_is_saved(tmp_path):
    dy2st.save(removals_keep_the_order, tmp_path / "table.dy2st", *KEYS[0])
    loaded = dy2st.load(tmp_path / "table.dy2st", backend="numpy")
    assert loaded(*KEYS[1]) == removals_keep_the_order(*KEYS[1])

"""Loops whose trip count or exit depends on the data."""

import itertools

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(0.5, 0.25),), (vec(1.5, 1),), (vec(40, -100),), one_graph=True)
def halve_until_small(x):
    trips = 0
    while np.abs(x).max() > 1:
        x = x / 2
        trips += 1
    return x, trips


@case((1,), (2,), (27,), one_graph=True)
def while_on_builtin_ints(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@case((vec(9, 9),), (vec(1, 2),), one_graph=True)
def while_true_with_break(x):
    while True:
        x = x * 1.5
        if x.sum() > 20:
            break
        x = x + 1
    return x


@case((vec(1, 2),), (vec(200, 300),), (vec(0.001, 0),), one_graph=True)
def condition_turns_dynamic_after_first_trip(x):
    error = 1.0
    rounds = 0
    while error > 0.01 and rounds < 6:
        x = x / 4
        error = x.max()
        rounds += 1
    return x, rounds


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 6), (vec(1, 2), -3), one_graph=True)
def range_of_an_argument(x, n):
    for i in range(n):
        x = x * 0.5 + i
    return x


@case((0, 7, 3), (7, -2, -4), (3, 3, -1), (0, 5, 0), one_graph=True)
def range_with_a_step_of_either_sign(start, stop, step):
    # A step of zero raises ValueError.
    digest = 0
    for i in range(start, stop, step):
        digest = digest * 10 + i
    return digest


@case((np.arange(6.0).reshape(3, 2),), (np.arange(6.0).reshape(3, 2) - 3,), one_graph=True)
def for_over_rows(m):
    state = np.zeros(2)
    for row in m:
        if row.sum() > 0:
            state = 0.5 * state + row
    return state


@case((vec(1, 5, 2), vec(3, 1, 4, 9)), (vec(7, 0, 9), vec(3, 1, 4, 9)), one_graph=True)
def enumerate_over_zip_of_unequal_lengths(x, y):
    score = 0
    for rank, (a, b) in enumerate(zip(x, y), start=1):
        if a > b:
            score += rank
    return score


@case((vec(1, -2, 3), 2.0), (vec(0, 0, 1), -1.5), one_graph=True)
def reversed_array_and_reversed_range(coefficients, t):
    first = second = np.float64(0)
    for c in reversed(coefficients):
        first = first * t + c
    for i in reversed(range(1, len(coefficients))):
        second = second * t + i * coefficients[i]
    return first, second


@case(
    (vec(1, -1, 2, 200, 3),),
    (vec(1, 2, 3, 4, 5),),
    (vec(500, 1, 1, 1, 1),),
    one_graph=True,
    lifted=True,
)
def break_and_continue_together(x):
    total = 0.0
    for value in x:
        if value < 0:
            continue
        if value > 100:
            break
        total += value
    return total


@case((vec(1, 2, 3), 2.0), (vec(1, 2, 3), 9.0), (vec(1, 2, 3), 3.0), one_graph=True)
def for_else_runs_without_break(x, wanted):
    # A break on the very last trip must still skip the else.
    for i in range(len(x)):
        if x[i] == wanted:
            break
    else:
        i = -1
    return i


@case((0.5,), (3.0,), (1.5,), (20.0,), one_graph=True)
def while_else_runs_without_break(level):
    while level > 1:
        level -= 1
        if level > 10:
            break
    else:
        print("drained")
        level = -level
    return level


@case((vec(5, 1, 1),), (vec(1, 2, 3),), (vec(0, 1, 0),), one_graph=True)
def return_inside_for(x):
    running = np.float64(0)
    for i, value in enumerate(x):
        running += value
        if running > 4:
            return i, running
    return -1, running


@case(
    (np.array([[1, 2], [3, 4]]), 1),
    (np.array([[1, 2], [3, 4]]), 4),
    (np.array([[1, 2], [3, 4]]), 8),
    one_graph=True,
)
def return_from_nested_loops(m, wanted):
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            if m[i, j] == wanted:
                return i, j
        print("not in row", i)
    return -1, -1


@case((0,), (1,), (5,), one_graph=True)
def triangular_nest(n):
    total = 0
    for i in range(n):
        for j in range(i, n):
            total += (i + 1) * j
    return total


@case((np.array([[1, -1, 5], [2, 2, 2]]),), (np.array([[-1, 0, 0], [0, 3, -1]]),), one_graph=True)
def inner_break_leaves_only_the_inner_loop(m):
    lengths = np.zeros(2, dtype=np.int64)
    for r in range(2):
        for value in m[r]:
            if value < 0:
                break
            lengths[r] += 1
        lengths[r] *= 10
    return lengths


@case((0,), (1,), (8,), one_graph=True)
def loop_variable_after_the_loop(n):
    i = -7
    for i in range(0, n, 3):
        pass
    return i


@case((0,), (1,), (4,), one_graph=True)
def body_rebinds_loop_variable_and_bound(n):
    # Neither assignment changes how many trips the range makes.
    seen = 0
    for i in range(n):
        seen = seen * 10 + i + 1
        i += 2
        n -= 1
    return seen, n


@case(
    (vec(1.5, 2.25, 3), 0),
    (vec(1.5, 2.25, 3), 1),
    (vec(1.5, 2.25, 3), 3),
    one_graph=True,
    lifted=True,
)
def accumulator_starts_as_int_zero(x, n):
    total = 0
    for i in range(n):
        total += x[i]
    return total


@case((np.float32([0.1, 0.2, 0.3]),), (np.float32([1e8, 1, -1e8]),), one_graph=True)
def accumulator_takes_the_dtype_of_its_terms(x):
    total = 0.0
    for value in x:
        total += value
    return total


@case((0,), (1,), (2,), (9,), one_graph=True)
def carried_values_rotate(n):
    a, b, c = 1, 0, 0
    for _ in range(n):
        a, b, c = a + c, a, b
    return a, b, c


LAYERS = [
    (np.array([[1.0, -1.0, 0.5], [0.5, 2.0, -1.0]]), np.tanh),
    (np.array([[1.0], [0.5], [-2.0]]), np.abs),
    (np.array([[0.5, -0.5]]), np.exp),
]


@case((vec(1, 2),), (vec(0.01, 0.02),), (vec(0.2, 0.1),), one_graph=True)
def python_list_of_layers(x):
    for weights, activation in LAYERS:
        x = activation(x @ weights)
        if np.abs(x).max() > 1:
            x = x / np.abs(x).max()
    return x


@case((vec(1, 2),), (vec(0.01, 0.02),), (vec(20, 9),), one_graph=True)
def data_dependent_break_from_a_python_list(x):
    for stage in [np.sqrt, np.log1p, lambda v: v / 3]:
        if x.max() < 1:
            break
        x = stage(x)
    return x


@case((1.0,), (-40.0,), one_graph=True)
def hundred_thousand_constant_trips(level):
    for i in range(100_000):
        level += 1e-4 * (i % 3 - level)
    return level


@case((vec(1, 1, 1, 1),), (vec(-1, 3, 0, 2),), one_graph=True)
def iteration_sees_writes_ahead_of_it(x):
    total = np.float64(0)
    for i, value in enumerate(x):
        if i + 1 < len(x):
            x[i + 1] += value
        total += value
    return total


@case((np.array([1.0, 2.0, 3.0]),), grad=(0,))
def swapped_arrays_written_in_an_inner_loop_beside_a_list(x):
    a, b, kept = x * 0.5, np.cos(x), []
    for _ in range(4):
        for _ in range(4):
            a[-1] = 0.5
        a, b = b, a
        kept.append(a * 0.5)
    return np.sin(a).sum() + b[0] + kept[-1][0]


@case(*((np.arange(1.0, 7), n) for n in (0, 2, 6)), one_graph=True)
def arrangements_in_order(x, n):
    found = [a - 2 * b for a, b in itertools.permutations(x[:n], 2)]
    for i, j, k in itertools.combinations_with_replacement(range(1, n), r=3):
        found.append(x[i] + 10 * x[j] + 100 * x[k])
        if i + j + k > 11:
            break
    names = {pair: x[pair[1]] for pair in itertools.combinations(range(5), 2)}
    return found, names, list(itertools.combinations(range(n), 4))

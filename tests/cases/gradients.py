"""Derivatives through branches, loops and in-place writes."""

import itertools

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(1, 2),), (vec(-3, 1),), grad=(0,), order=3, one_graph=True)
def sign_dependent_energy(x):
    if x.sum() > 0:
        return (x**3).sum()
    return np.tanh(x).sum()


@case((0.4,), (1.6,), (-1.3,), grad=(0,), order=3, one_graph=True, lifted=True)
def piecewise_scalar_with_elif(t):
    if t > 1:
        y = t * np.log(t)
    elif t > 0:
        y = t**4
    else:
        y = np.sin(t) * t
    return y * y


@case((vec(1, 2), vec(0.5, 3)), (vec(-1, -2), vec(0.5, 3)), grad=(0, 1), order=2, one_graph=True)
def input_used_only_by_the_untaken_branch(x, y):
    if x.sum() > 0:
        z = x * x
    else:
        z = np.sin(y) * y
    return z.sum()


@case((vec(1, 2),), (vec(-1, -2),), grad=(0,), order=2, one_graph=True, lifted=True)
def branch_returns_a_constant(x):
    if x.min() < 0:
        return 0.0
    return (x * x).prod()


@case((vec(4, 9),), (vec(-4, 0),), (vec(0, -1),), grad=(0,), order=2, one_graph=True)
def untaken_sqrt_and_log_leak_no_nan(x):
    if x.min() > 0.5:
        return (np.sqrt(x) * np.log(x)).sum()
    return (x * x * x).sum()


@case((vec(2, 0, -3),), (vec(0, 0, 0),), (vec(1, 2, 3),), grad=(0,), order=2, one_graph=True)
def guarded_division_for_each_element(x):
    total = np.float64(0)
    for value in x:
        if abs(value) > 0.25:
            total += np.sin(value) / value
        else:
            total += 1 - value * value / 6
    return total


@case((vec(4, 0, -1),), (vec(1, 2, 3),), grad=(0,), one_graph=True)
def mask_keeps_log_away_from_bad_entries(x):
    return np.log(x[x > 0.5]).sum() + np.where(x > 0.5, x, x * x).sum()


@case((vec(0, 2),), (vec(0.3, -1.5),), grad=(0,), one_graph=True)
def where_hides_a_root_of_zero(x):
    # The root has an infinite slope at zero, but that entry is never selected.
    squared = x * x
    return np.where(squared > 1, 2 * np.sqrt(squared) - 1, squared).sum()


@case((vec(5, 4),), (vec(2, 2.5),), (vec(0.3, 0.5),), grad=(0,), order=3, one_graph=True)
def data_dependent_while(x):
    while x.sum() < 6:
        x = x * 1.6 + 0.1 * np.sin(x)
    return (x * x).sum()


@case((0.2, 1.5), (3.5, 1.5), (2.5, 1.4), grad=(0, 1), order=3, one_graph=True)
def loop_invariant_collects_gradient_from_every_trip(level, rate):
    while level < 3:
        level = level * rate + 0.1
    return level * level


@case(
    (vec(0.7, 1.1), 0),
    (vec(0.7, 1.1), 1),
    (vec(0.7, 1.1), 5),
    grad=(0,),
    order=2,
    one_graph=True,
)
def overwritten_value_counts_only_its_last_trip(x, n):
    last = x * 3
    for _ in range(n):
        last = x * x
        x = np.cos(x)
    return last.sum()


@case(
    (vec(0.5, 0.7, 0.2, 0.1),),
    (vec(1.2, 1.3, 5, 7),),
    (vec(3, 1, 1, 1),),
    grad=(0,),
    order=2,
    one_graph=True,
)
def break_cuts_off_later_elements(x):
    total = np.float64(0)
    for value in x:
        total = total * 0.9 + value * value
        if total > 2:
            break
    return total


@case(
    (vec(0.4, -0.8, 1.1),),
    (vec(2.5, 0.5, 0.5),),
    (vec(0.6, 2.2, 1),),
    grad=(0,),
    order=2,
    one_graph=True,
)
def continue_and_return_inside_a_loop(x):
    product = np.float64(1)
    for value in x:
        if value < 0:
            continue
        if value > 2:
            return product * np.log(value)
        product = product * (1 + value * value)
    return product


@case((vec(0.3, -0.6),), (vec(1.9, 0.4),), (vec(4, 3),), grad=(0,), order=3, one_graph=True)
def if_inside_while_at_third_order(x):
    clock = 0.0
    while clock + x[0] < 3.3:
        if x[1] > 0:
            x = x + 0.2 * np.sin(x[::-1])
        else:
            x = x + 0.3 * np.cos(x)
        clock += 0.7
    return x[0] * x[1] ** 2


@case((0.8, 0), (0.8, 1), (0.8, 4), grad=(0,), order=2, one_graph=True)
def nested_loops_with_ragged_trip_counts(t, n):
    y = t
    for i in range(n):
        for _ in range(i):
            y = y * t + 0.1
        y = y / (1 + t * t)
    return y * y


@case((vec(0.5, 1.5, -1),), (vec(2, -0.3, 0.7),), grad=(0,), order=2, one_graph=True)
def recurrence_written_into_a_buffer(x):
    y = np.zeros(4)
    y[0] = 1
    for i in range(3):
        y[i + 1] = np.tanh(y[i] * x[i]) + y[i]
    return (y * y).sum()


@case((vec(1, 2, 3),), (vec(-1, 0.5, 2),), grad=(0,), order=2, one_graph=True)
def overwritten_element_keeps_its_earlier_use(x):
    y = np.exp(x / 2)
    early = (y * y).sum()
    if x[0] > 0:
        y[1] = x[2]
    y *= y
    return early + y.sum()


@case(
    (np.array([[0.5, 1.0], [1.5, -2.0]]),),
    (np.array([[-0.5, 0.2], [0.3, 0.9]]),),
    grad=(0,),
    order=2,
    one_graph=True,
)
def write_through_a_view(m):
    work = m * 1.5
    column = work.T[0]
    column *= m[1]
    work[1:] += work[:-1]
    return np.sin(work).sum()


@case(
    (np.array([[0.5], [1.5]]), vec(1, -2, 0.3), 0.7),
    (np.array([[-0.5], [-1.5]]), vec(1, -2, 0.3), 0.2),
    grad=(0, 1, 2),
    order=2,
    one_graph=True,
)
def broadcast_inside_a_branch(column, row, shift):
    table = column * row + shift
    if column.sum() > 0:
        table = table * row
    return np.tanh(table).mean()


@case(
    (vec(1, 2, 3), np.array([0, 0, 2, 0])),
    (vec(1, 2, 3), np.array([1, -1, 2, 1])),
    grad=(0,),
    order=2,
    one_graph=True,
)
def gather_with_repeated_indices(x, index):
    return (x[index] ** 2 * np.arange(1, 5)).sum()


@case(
    (vec(1, 2, 3), np.array([0, 0, 1])),
    (vec(1, 2, 3), np.array([2, 1, 0])),
    grad=(0,),
    order=2,
    one_graph=True,
)
def scatter_with_repeated_indices(x, index):
    # Only the last value stored at an index survives, so only it has a gradient.
    stored, summed = np.ones(3), np.zeros(3)
    stored[index] = x * x
    np.add.at(summed, index, x)
    return (stored * stored).sum() + np.sin(summed).sum()


TANH_CALLS = (
    (vec(0.3, -0.8, 1.2), vec(0.9, -1.4, 0.1)),
    (vec(0.5, 0.6, 0.7), vec(-0.5, -0.6, -0.7)),
    (np.array([-1.0, -0.2, 0.4]), vec(0.2, 0.7, 1.1)),
)


@case(*TANH_CALLS, grad=(0,), order=3, one_graph=True)
def maximum_of_tanh_for_x_only(x, y):
    return np.maximum(np.tanh(x), np.tanh(y)).sum()


@case(*TANH_CALLS, grad=(1,), order=3, one_graph=True)
def maximum_of_tanh_for_y_only(x, y):
    return np.maximum(np.tanh(x), np.tanh(y)).sum()


@case(*TANH_CALLS, grad=(0, 1), order=3, one_graph=True)
def maximum_of_tanh_for_both(x, y):
    return np.maximum(np.tanh(x), np.tanh(y)).sum()


@case((vec(0, 2),), (vec(-1.5, 0),), grad=(0,), order=3, one_graph=True)
def powers_and_products_at_zero(x):
    # Smooth everywhere, but rules that divide by x or take its log give nan.
    return (x**2).sum() + (x**1).sum() + x.prod()


@case((vec(0.2, 0.4),), (vec(1.5, 1.2),), (vec(3, 4),), grad=(0,), order=2, one_graph=True)
def list_built_in_a_loop_then_stacked(x):
    history = [x]
    while history[-1].sum() < 4:
        history.append(history[-1] * 1.7 + 0.05 * history[-1] ** 2)
    return np.sin(np.stack(history)).sum()


@case((vec(0, 1),), (vec(0, 0),), grad=(0,), order=3, one_graph=True)
def zero_cotangent_still_has_a_derivative(x):
    # The root receives a zero gradient at x = 0, yet the second derivative there is not zero.
    return ((np.sqrt(1 + np.sin(x) / 2) - 1) ** 2).sum() + (np.sin(x) ** 2).sum()


@case(
    *((np.array([[0.9, 0.2], [-0.3, 1.1]]), n) for n in (0, 1, 6, 13, -1, -4)),
    grad=(0,),
    one_graph=True,
)
def matrix_to_a_computed_power(matrix, n):
    return np.linalg.matrix_power(matrix, n * int(matrix[1, 1])).sum()


@case((np.sin(np.arange(160.0)).reshape(80, 2),), grad=(0,))
def energy_of_all_pairs(points):
    total = 0.0
    for i, j in itertools.combinations(range(len(points)), 2):
        total += np.exp(-np.sum((points[i] - points[j]) ** 2))
    return total

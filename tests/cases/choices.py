"""Values whose type, structure or identity depends on the data."""

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(3, 4),), (vec(0, 0),), one_graph=True)
def array_or_implicit_none(x):
    length = np.sqrt(x @ x)
    if length > 0:
        return x / length


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def optional_value_tested_later(x):
    correction = None
    if x.min() < 0:
        correction = -x.min()
    y = x * 2
    if correction is not None:
        y = y + correction
    return y


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def none_used_as_a_number(x):
    # The second call raises TypeError.
    offset = x[0] if x[0] > 0 else None
    return x[1] + offset


@case(
    (np.array([[3.0, 1.0], [1.0, 1.0], [2.0, 5.0]]),),
    (np.array([[-3.0, 1.0], [-1.0, 1.0], [-2.0, 5.0]]),),
    (np.array([[-3.0, 1.0], [4.0, 1.0], [1.0, 0.0]]),),
    one_graph=True,
)
def best_starts_as_none(candidates):
    best = None
    for row in candidates:
        if row[0] < 0:
            continue
        if best is None or row.sum() < best.sum():
            best = row
    return best


@case((vec(0.01, 0),), (vec(1, 0.5),), (vec(900, 1),), (vec(np.inf, 1),), one_graph=True)
def status_string(x):
    status = "out of steps"
    for _ in range(4):
        if not np.isfinite(x).all():
            status = "diverged"
            break
        if x.max() < 0.1:
            status = "converged"
            break
        x = x / 4
    return status, status == "converged", x


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def string_selects_a_dict_entry(x):
    gains = {"up": 2.0, "down": -0.5}
    direction = "up" if x.sum() > 0 else "down"
    print("going " + direction)
    return x * gains[direction], direction.upper()


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 3), one_graph=True)
def scalar_zero_becomes_a_vector(x, n):
    total = 0
    for i in range(n):
        total = total + x * (i + 1)
    return total


@case((vec(1, 2),), (vec(-1, 2),), (vec(-1, -2),), one_graph=True)
def tuples_of_different_length(x):
    if x[0] > 0:
        return x, x.sum(), True
    if x[1] > 0:
        return (x,)
    return ()


@case((np.array([2, 4]),), (np.array([2, 5]),), one_graph=True)
def dtype_depends_on_the_branch(counts):
    if (counts % 2 == 0).all():
        half = counts // 2
    else:
        half = counts / 2
    return half + 1


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def unbound_after_an_untaken_branch(x):
    # The second call raises UnboundLocalError.
    if x[0] > 0:
        y = x * 2
    return y


@case((vec(1, 2), 2), (vec(1, 2), 0), (vec(1, 2), 1), one_graph=True)
def unbound_after_a_loop_with_no_trips(x, n):
    # The second call raises UnboundLocalError.
    for i in range(n):
        latest = x + i
    return latest


@case((vec(1, 2), vec(5, 6)), (vec(9, 2), vec(5, 6)), one_graph=True)
def alias_of_either_argument_then_written(a, b):
    smaller = a if a[0] < b[0] else b
    smaller[1] = -1
    return a.sum(), b.sum()


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def function_chosen_by_the_data(x):
    if x.min() > 0:
        transform = np.log
    else:
        transform = lambda v: v * v
    return transform(x)


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def dict_key_added_in_one_branch(x):
    report = {"mean": x.mean()}
    if x.min() < 0:
        report["worst"] = x.min()
    return report, "worst" in report


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 3), one_graph=True, refused=(0, 1, 2))
def tuple_nests_deeper_with_every_trip(x, n):
    chain = None
    for i in range(n):
        chain = (x * i, chain)
    return chain

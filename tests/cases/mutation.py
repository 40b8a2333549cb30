"""In-place writes, views and aliasing."""

import numpy as np

from tests.cases import case

SQUARE = np.arange(9.0).reshape(3, 3)
SHARED = np.array([1.0, 2.0, 3.0])


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(1, 2, 3), 0), (vec(1, 2, 3), -1), (vec(-1, 2, 3), 0), one_graph=True)
def element_write_in_one_branch(x, i):
    y = x.copy()
    if y[i] > 0:
        y[i] = -y[i]
    return y


@case((vec(1, 2, 3, 4), 1, 3), (vec(1, 2, 3, 4), 3, 1), (vec(1, 2, 3, 4), -2, 99), one_graph=True)
def slice_write_with_dynamic_bounds(x, start, stop):
    x[start:stop] = 0
    return x.sum()


@case((vec(1, -2, 3),), (vec(1, 2, 3),), (vec(-1, -2, -3),), one_graph=True)
def mask_writes(x):
    negative = x < 0
    x[negative] *= -10
    x[~negative] = 0.5
    return negative


@case(
    (np.array([0, 2, 2, 2]),),
    (np.array([0, 1, 2, 3]),),
    (np.array([-1, 3, 0, 0]),),
    one_graph=True,
)
def repeated_indices_buffered_and_unbuffered(index):
    # += adds once for each distinct index; add.at adds for every occurrence.
    once, every = np.zeros(4), np.zeros(4)
    once[index] += 1
    np.add.at(every, index, 1)
    return once, every


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def augmented_assignment_reaches_an_alias(x):
    y = x * 1
    alias = y
    if x[0] > 0:
        y += 10
    else:
        y = y + 10
    return alias, y


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def augmented_assignment_on_a_scalar_rebinds(x):
    first = x[0]
    kept = first
    if first > 0:
        first += 100
    x[0] = 7
    return first, kept


@case((SQUARE,), (-SQUARE,), one_graph=True)
def view_taken_before_a_branch_sees_the_write(m):
    column = m[:, 1]
    if m.sum() > 0:
        m[0] = -1
    else:
        column *= 2
    return column.sum(), m.trace()


@case((SQUARE,), (SQUARE * SQUARE,), one_graph=True)
def writes_through_transpose_and_reshape(m):
    m.T[0, 2] = 50
    m.reshape(-1)[::4] += 0.5
    m[::-1][0, 1:] = m[0, :2]
    return m


@case((SQUARE,), (np.asfortranarray(SQUARE),))
def ravel_is_a_view_only_when_contiguous(m):
    flat = m.ravel()
    flat[1] = -5
    return flat.sum(), m.sum()


@case((vec(1, 2, 3),), (vec(-4, 0, 9),), one_graph=True)
def fancy_index_copies_and_slice_does_not(x):
    picked, window = x[[0, 1]], x[:2]
    picked += 100
    window -= 1
    return picked, window


@case((vec(1, 2, 4, 8, 16), 0), (vec(1, 2, 4, 8, 16), 1), (vec(1, 2, 4, 8, 16), 3), one_graph=True)
def overlapping_slices_read_before_writing(x, n):
    for _ in range(n):
        x[1:] = x[:-1]
        x[1:] += x[:-1]
    return x


@case((SQUARE,), (SQUARE[::-1].copy(),), one_graph=True)
def add_own_transpose_in_place(m):
    m += m.T
    m[:] = m[::-1]


@case((SQUARE,), (-SQUARE,), one_graph=True)
def tuple_swap_of_rows_is_not_a_swap(m):
    # The right side holds views, so both rows end up equal; the fancy form does swap.
    if m[0, 0] < m[1, 0]:
        m[0], m[1] = m[1], m[0]
    else:
        m[[0, 1]] = m[[1, 0]]
    return m


@case((vec(1, 2), vec(0, 0)), (vec(-1, -2), vec(5, 5)), one_graph=True)
def out_argument_is_written_and_returned(x, buffer):
    result = np.multiply(x, 3, out=buffer)
    if result.sum() < 0:
        np.negative(result, out=result)
    result[0] += 1
    return buffer.sum(), result is buffer


@case((vec(1, 2, 3), vec(1, 2, 3)), (SHARED, SHARED), (vec(4, 5, 6), vec(1, 1, 1)))
def same_array_passed_twice(target, source):
    target[0] += 10
    target[2] = source[0]
    return source.sum()


@case((vec(0, 4, 0, 8), 0), (vec(0, 4, 0, 8), 1), (vec(0, 4, 0, 8), 4), one_graph=True)
def buffer_swap(current, steps):
    # The caller's array is written on every second trip.
    spare = np.zeros_like(current)
    for _ in range(steps):
        spare[1:-1] = 0.5 * (current[:-2] + current[2:])
        current, spare = spare, current
    return current


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def rebinding_detaches_from_the_argument(x):
    x[1] = 5
    if x[0] < 0:
        x = np.abs(x)
    x[1] += 1
    return x


def clamp_first(values, ceiling):
    if values[0] > ceiling:
        values[0] = ceiling


@case((SQUARE, 4.0), (SQUARE, 100.0), (SQUARE, -1.0), one_graph=True)
def helper_writes_to_rows_of_the_argument(m, ceiling):
    for row in m:
        clamp_first(row, ceiling)


@case((vec(1, 2, 3),), (vec(1, -2, 3),), (vec(-1, 2, 3),), one_graph=True)
def writes_before_a_raise_are_kept(x):
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError("negative entry")
        x[i] = x[i] * 2 + 1
    return x


@case(
    (np.array([1, 2, 3]), 2.75),
    (np.array([1, 2, 3]), -2.75),
    (np.array([9, 2, 3]), 0.5),
    one_graph=True,
)
def float_stored_in_an_int_array(counts, value):
    # Assignment truncates; the in-place add in the last call raises a casting error.
    counts[1] = value
    if counts[0] > 5:
        counts += value
    return counts


@case((np.float32([1, 2]), vec(0.1, 0.2)), (np.float32([-1, 2]), vec(0.5, 1e-9)), one_graph=True)
def in_place_add_keeps_float32(x, y):
    wide = x + y
    x += y
    return x, wide


@case((vec(1, 2, 3),), (vec(-1, 5, 0),), one_graph=True)
def same_expression_before_and_after_a_write(x):
    before = x * 2
    x[0] = 100
    after = x * 2
    twin = x * 2
    twin[1] = 0
    return before, after, twin


@case((vec(1, 2),), (vec(1, 2),), (vec(-3, 0),), one_graph=True)
def constant_array_is_fresh_on_every_call(x):
    tally = np.array([1.0, 1.0])
    if x[0] > 0:
        tally += x
    tally[0] *= 2
    return tally


@case((vec(1, 2, 3), 1), (vec(1, 2, 3), 7), (np.ones(5000), 7000))
def an_error_leaves_an_argument_that_is_written_later(x, i):
    doubled = x * 2
    picked = doubled[i]
    x[:] = 0
    return picked + doubled.sum()


@case((vec(3, 1, 2), 1), (vec(3, 1, 2), 7))
def a_failing_library_call_leaves_an_argument_that_is_written_later(x, k):
    found = np.partition(x * 2, k)
    x[:] = 0
    return found


@case((vec(1, 2, 3), 1.0), (vec(1, 2, 3), -0.5), (vec(1, 2, 3), -2.0))
def names_that_share_an_array_only_in_an_inner_branch(x, t):
    a, b, shared = x + 1, x + 2, x + 3
    if t > 0:
        a = a * 0.5
    elif t < -1:
        a = b = shared
    a[::2] -= 1
    return b[0]


@case(
    *((np.ones((2, 3)), k, i) for k, i in [(0, 1), (1, 10**12)]),
    (np.ones((0, 3)), 1, 0),
    lifted=True,
)
def views_that_a_path_which_left_never_made(m, k, i):
    row, line, held = np.zeros(3), np.zeros(2), [np.zeros(3)]
    for _ in range(4):
        if k % 2:
            return -1.0
        row, line, held = m[i], m.reshape(-1), [m[i - 1]]
    return row.sum() + line.sum() + held[0].sum()


@case(
    *((np.ones((2, 3)), k, i) for k, i in [(0, 1), (1, 10**12), (2, 10**12), (4, 0)]), lifted=True
)
def writes_through_a_view_that_a_path_which_left_never_made(m, k, i):
    row = np.zeros(3)
    if k != 2:
        if k % 2:
            return -1.0
        row = m[i] if k else m[0]
        row[0] += 1
    return row.sum()


@case((vec(1, 2, 3), 0), (vec(1, 2, 3), 1), (np.ones(100), 0))
def an_argument_that_is_written_only_on_the_way_to_an_error(x, n):
    half = x * 0.5
    for _ in range(n):
        x[:] = np.cumsum(half)
        raise KeyError(n)

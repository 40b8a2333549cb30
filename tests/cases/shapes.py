"""Arrays and lists whose size depends on the data."""

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(20, 1),), (vec(4, 5),), (vec(1, 1),), one_graph=True)
def grow_by_concatenate(x):
    while x.sum() < 10:
        x = np.concatenate([x, x[-2:-1] + x[-1:]])
    return x


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 4), one_graph=True)
def grow_rows_from_an_empty_table(row, n):
    table = np.zeros((0, 2))
    for i in range(n):
        table = np.vstack([table, row * i])
    return table, table.shape


@case(
    (vec(1, 2, 3, 4, 5),),
    (vec(9, 2, 3, 4, 5),),
    (vec(1, 1, 1, 1, 1),),
    (vec(1, 9, 1, 1, 1),),
    one_graph=True,
)
def shrink_until_empty(x):
    while x.size and x[0] < 3:
        x = x[1:]
    return x, len(x)


@case((vec(1, -2, 3),), (vec(-1, -2, -3),), (vec(1, 2, 3),), one_graph=True)
def boolean_mask_result(x):
    kept = x[x > 0]
    return kept * 2, kept.size, kept.sum()


@case((vec(1, -2, 3),), (vec(-1, -2, -3),), one_graph=True)
def maximum_of_an_empty_selection(x):
    # The second call raises ValueError.
    return x[x > 0].max()


@case((vec(0, 3, 0, 4),), (vec(0, 0, 0, 0),), (vec(0, 0, 7, 0),), one_graph=True)
def loop_over_nonzero_positions(x):
    positions = np.nonzero(x)[0]
    total = np.float64(0)
    for p in positions:
        total += p * x[p]
    return positions, total


@case((vec(0.5, 0.1),), (vec(1.5, 1),), (vec(9, 3),), one_graph=True)
def append_then_stack(x):
    frames = [x]
    while x.max() > 1:
        x = x / 2
        frames.append(x)
    return np.stack(frames), len(frames)


@case((vec(1, -2, 3),), (vec(-1, -2, -3),), (vec(-1, 2, -3),), one_graph=True)
def conditional_append_returns_a_list(x):
    found = []
    for i in range(len(x)):
        if x[i] > 0:
            found.append(i)
    # An empty list makes a float64 array, a list of ints an int64 one.
    return found, np.array(found)


@case((vec(1, 2, 3, 4),), (vec(4, 3, 2, 1),), (vec(5, 1, 0, 2),), one_graph=True)
def monotonic_stack_with_pop(x):
    stack = []
    for value in x:
        while stack and stack[-1] < value:
            stack.pop()
        stack.append(value)
    return np.array(stack), len(stack)


@case((0,), (2,), (4,), one_graph=True)
def pop_from_an_exhausted_list(n):
    # The last call raises IndexError.
    pending = [1.0, 2.0, 4.0]
    total = 0.0
    for _ in range(n):
        total += pending.pop()
    return total, pending


@case(
    (np.arange(12.0).reshape(2, 6),),
    (np.arange(6.0).reshape(3, 2),),
    (np.arange(3.0).reshape(1, 3),),
)
def shape_arithmetic(m):
    rows, columns = m.shape
    if columns % 2:
        m = np.concatenate([m, np.zeros((rows, 1))], axis=1)
    pairs = m.reshape(rows * (m.shape[1] // 2), 2)
    return pairs.sum(axis=1), pairs.shape[0] - rows


@case((vec(1, 2, 3, 4),), (vec(1, -2, 3, -4),), (vec(1, 2, 3, -4),), one_graph=True)
def reshape_a_selection_with_minus_one(x):
    # Three survivors do not make pairs: the last call raises ValueError.
    return x[x > 0].reshape(-1, 2).sum(axis=0)


@case((vec(1, 2, 3),), (vec(1, -2, -3),), (vec(-1, -2, -3),), one_graph=True)
def zeros_of_a_computed_length(x):
    n = int((x > 0).sum())
    out = np.zeros(n)
    for i in range(n):
        out[i] = x[i] + n
    return out + np.arange(n)


@case((vec(1, 2, 3, 4),), (vec(-1, 2, 3, 4),), one_graph=True)
def branches_of_different_length(x):
    if x[0] > 0:
        y = x[::2]
    else:
        y = np.concatenate([x, x[:1]])
    return y - y.mean(), y.shape[0], y[-1]


@case((vec(1, 2, 3), 0), (vec(1, 2, 3), 1), (vec(1, 2, 3), 3), one_graph=True)
def broadcast_growth_in_a_loop(x, n):
    state = np.ones(1)
    for _ in range(n):
        state = state * 0.5 + x
    return state


@case((np.zeros((0, 3)),), (np.ones((2, 0)),), (np.ones((2, 3)),))
def empty_arrays_pass_through(m):
    total = np.zeros(m.shape[1])
    for row in m:
        total += row
    return total, m.sum(), (m > 0).all(), m.T @ m


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 3), one_graph=True, refused=(0, 1, 2))
def rank_grows_with_every_trip(x, n):
    for _ in range(n):
        x = np.stack([x, -x])
    return x


@case((np.array([1, 2, 3]),), (np.array([0, 1]),))
def sizes_from_a_small_integer_array(x):
    sizes = np.empty(2, np.intp)
    for axis in range(2):
        sizes[axis] = len(x)
    return np.bincount(x, minlength=sizes.prod()).reshape(sizes), np.zeros(sizes[0] * 3)

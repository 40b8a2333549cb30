"""Lists whose length depends on the data."""

from collections import deque

import numpy as np

from tests.cases import case

X = np.array([0.3, -1.2, 2.5, 0.7, -0.4])
CALLS = [(X, 0), (X, 1), (X, 4), (-X, 5)]


@case(*CALLS, one_graph=True)
def every_method_of_a_growing_list(x, n):
    items = [x[i] for i in range(n)]
    items.insert(n - 2, x[0] * 2)
    items.insert(-99, x[1] * 3)
    items += items[::2]
    items.reverse()
    first, middle = items.pop(0), items.pop(len(items) // 2)
    items[-1] = first + middle
    items[1:2] = [first, first, middle]
    items.remove(first)
    del items[n : n + 1]
    del items[0]
    return items, items[-3:], items[::-1], items.count(first), middle in items, sum(items)


@case((X, 3, 3), (X, 3, -4), (X, 0, 0), (X, 3, -3), one_graph=True)
def pop_at_a_position_out_of_range(x, n, k):
    items = [x[i] for i in range(n)]
    return items.pop(k), items


@case((0,), (3,), (200,), one_graph=True)
def breadth_first_with_a_deque(n):
    queue, order = deque([(1, 0.5)]), []
    while queue:
        node, weight = queue.popleft()
        order.append(node * weight)
        for child in (2 * node, 2 * node + 1):
            if child <= n:
                queue.append((child, weight / 2))
        if node == 7:
            queue.appendleft((n + 1, 1.0))
    return order, queue


@case(*CALLS, one_graph=True)
def ragged_elements(x, n):
    pieces = [x[:i] * 2 for i in range(n)]
    return pieces, [len(piece) for piece in pieces], [piece.sum() for piece in reversed(pieces)]


@case(*CALLS, one_graph=True)
def joining_ragged_elements(x, n):
    # The first call raises ValueError.
    pieces = [x[:i] * 2 for i in range(n)]
    blocks = [np.outer(x[:2], piece) for piece in pieces]
    return np.concatenate(pieces), np.concatenate(blocks, axis=-1), np.hstack(pieces)


@case(*CALLS[1:], one_graph=True)
def joining_even_elements(x, n):
    rows = [x * i for i in range(n)]
    return np.concatenate(rows), np.vstack(rows), np.stack(rows, axis=1), np.array(rows)


@case(*CALLS, one_graph=True)
def history_that_starts_with_integers(x, n):
    state = np.array([1, 0])
    history = [state]
    for i in range(n):
        state = state + x[i]
        history.append(state)
    return np.array(history), np.vstack(history), np.stack(history, 1), np.array(history, "f4")


@case(*CALLS, one_graph=True)
def path_that_starts_with_integers(x, n):
    pairs, either = [(0, 0)], [[1, 2]]
    for i in range(n):
        pairs.append((x[i], i))
        either.append(x[:2].astype("f4") if i % 2 else x[:2] > 0)
    return np.array(pairs), np.concatenate(either), np.mean(either, axis=0)


@case(*CALLS[1:], grad=(0,))
def slope_of_a_history_that_starts_with_integers(x, n):
    history = [np.array([1, 2])]
    for i in range(n):
        history.append(np.sin(history[-1] * x[i]))
    return (np.array(history) ** 2).sum()


@case((X, 1), (X, 3), one_graph=True)
def stacking_ragged_elements_fails(x, n):
    return np.stack([x[:i] for i in range(n)])


@case(*CALLS, one_graph=True)
def tuples_and_choices_as_elements(x, n):
    log = []
    for i in range(n):
        log.append((i, "up" if x[i] > 0 else "down", x * i if i % 2 else None, {"at": x[i]}))
    return log, [i for i, way, _, _ in log if way == "up"]


@case(*CALLS, one_graph=True, lifted=True)
def list_of_lists(x, n):
    triangle = []
    for i in range(n):
        row = []
        for j in range(i):
            row.append(x[i] * x[j])
        triangle.append(row)
    return triangle, [sum(row) for row in triangle], triangle[-1][:1] if triangle else None


@case(*CALLS[1:], one_graph=True)
def buckets_are_written_through(x, n):
    buckets = [[] for _ in range(n)]
    for i in range(len(x)):
        buckets[i % n].append(x[i])
    return buckets


@case(*CALLS, one_graph=True)
def table_of_lists_is_written_through(x, n):
    table = [[0.0] * (n + 1) for _ in range(n + 1)]
    for i in range(n):
        for j in range(n):
            table[i + 1][j + 1] = table[i][j + 1] + table[i + 1][j] + float(x[i])
    return table


@case(*CALLS, one_graph=True)
def arrays_in_a_list_are_written_through(x, n):
    rows = [x * i for i in range(n)]
    for row in rows:
        row[0] = 1.0
        row[1] += 2.0
    for i in range(n):
        rows[i] *= 2
    return rows


@case(*CALLS, one_graph=True)
def a_popped_array_is_changed_and_pushed_again(x, n):
    stack, total = [x * i for i in range(n)], np.float64(0)
    while stack:
        top = stack.pop()
        top *= 0.5
        total += top.sum()
        if abs(top).max() > 1:
            stack.append(top)
    return total


@case(*CALLS[1:], refused=(0, 1, 2))
def one_array_in_every_row(x, n):
    rows = []
    for i in range(n):
        shared = x * i
        rows.append(shared)
        rows.append(shared)
    rows[0][0] = 9.0
    return rows


@case(*CALLS[1:], refused=(0, 1, 2))
def a_copy_of_a_list_shares_its_arrays(x, n):
    rows = [x * i for i in range(n)]
    others = rows[:]
    others.append(x + 1)
    others[0][0] = 9.0
    return rows


@case(*CALLS[1:], refused=(0, 1, 2))
def a_popped_array_is_still_in_a_copy(x, n):
    rows = [x * i for i in range(n)]
    others = rows.copy()
    rows.pop()[0] = 9.0
    return others


@case(*CALLS[1:], refused=(0, 1, 2))
def two_reads_of_one_row(x, n):
    rows = [x * i for i in range(n)]
    first, last = rows[0], rows[-1]
    first[0] = 9.0
    return last


@case(*CALLS)
def the_same_outside_array_appended_and_written(x, n):
    rows = []
    for i in range(n):
        x[0] = i
        rows.append(x)
    return rows


@case(([1.0, 2.0], X, 0), ([1.0, 2.0], X, 1), ([3.0, 4.0], X, 5), one_graph=True)
def a_list_from_outside_grows_and_shrinks(history, x, n):
    for i in range(n):
        if x[i] > 0:
            history.append(float(x[i]))
        else:
            history.pop(0)
    return len(history)


@case((0,), (19,), (-20,), (20,), one_graph=True)
def long_constant_lists_are_indexed_as_tables(k):
    squares = [i * i for i in tuple(range(20))]
    arrays = [np.full(2, i) for i in tuple(range(20))]
    squares[k] += 1
    return squares, arrays[k] + 1


@case(*CALLS[1:], grad=(0,), order=2)
def gradient_through_a_list(x, n):
    states, queue = [x], deque()
    for i in range(n):
        states.append(np.sin(states[-1]) * states[i // 2])
        queue.append(states[-1][: i + 1])
    states.insert(1, states.pop() * 2)
    return np.stack(states).sum() + (queue.popleft() ** 2).sum() + sum(q.sum() for q in queue)


@case((0,), (1,))
def a_dict_must_keep_its_size_while_it_is_iterated(k):
    table = {"a": 1, "b": 2}
    for key, value in table.items():
        table[key] = value + k
    for key in table:
        table[key + "!"] = k
    return table


@case((0, 0), (3, 1), (3, 2), (3, 9), one_graph=True)
def a_deque_may_grow_only_on_the_way_out_of_a_loop(n, k):
    queue = deque(i for i in range(n))
    for item in queue:
        if item == k:
            queue.append(7)
            if k == 1:
                break
    return queue


@case((float("nan"),), (1.0,))
def an_item_is_in_a_list_even_if_it_is_unequal_to_itself(v):
    return v in [v], [v] == [v]


@case((float("nan"),), (1.0,), refused=(0,))
def another_nan_is_not_in_a_list(v):
    return v + 0 in [v]


@case(*CALLS, one_graph=True)
def a_row_is_filled_in_an_inner_loop(x, n):
    table = [[0.0] * n for _ in range(n)]
    for i in range(n):
        row = table[i]
        for j in range(n):
            if x[j] > 0:
                row[j] = float(x[j]) * i
        row.append(1.0)
    return table


@case(*CALLS[1:], refused=(0, 1, 2))
def a_row_moves_before_it_is_written(x, n):
    rows = [x * i for i in range(n)]
    row = rows[0]
    for _ in range(n):
        row[0] += 1
        rows.reverse()
    return rows


@case(*CALLS, (X, 3), one_graph=True)
def growing_lists_compare_and_unpack(x, n):
    items = [i for i in range(n)]
    outcomes = items == [0, 1, 2], items == [], items != items[:], items < [0, 1, 5], items > [0]
    first, *middle, last = [9, 8] + items if n < 5 else items[:1]
    return outcomes, first, middle, last


@case((0, 1), (1, 1), (2, 2), one_graph=True)
def sets_that_differ_between_branches(k, n):
    seen = {1} if k else {2}
    found = 1 in seen
    for i in range(n):
        seen.add(1)
        seen.add(i % 3)
    return found, len(seen), seen


@case((np.ones(2), 0), (np.ones(2), 2))
def an_item_taken_in_a_branch_is_written_after_it(x, k):
    rows = [x * i for i in range(k + 3)]
    own = kept = x + 1
    if k > 0:
        kept = rows[k - 1]
    own += 1
    kept += 5
    return kept, rows


@case((0,), (2,))
def an_inner_list_taken_in_a_branch_is_written_after_it(k):
    rows = [[1.0 * i] for i in range(k + 3)]
    kept = [0.0]
    if k > 0:
        kept = rows[k - 1]
    kept[0] = 9.0
    return kept, rows


@case((0,), (1,))
def an_empty_list_is_indexed_by_the_data(k):
    return [np.ones(1)][1:][k] if k else 0

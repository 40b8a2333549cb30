"""Outside lists that come in as columns."""

import enum
import heapq
import math
from collections import deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import dy2st
from tests.trace.collections.table import Table, check

ROWS = Table()
Point = namedtuple("Point", "x y")


class Phase(enum.Enum):
    SOLID, LIQUID = 1, 2


@dataclass
class Ball:
    x: float
    hits: int = 0
    partner: object = None


class Body:
    __slots__ = ("position", "velocity")

    def __init__(self, k):
        self.position, self.velocity = np.array([k, 1.0]), np.array([0.5, -k])

    def __eq__(self, other):
        return np.array_equal(self.position, other.position)


def floats(n):
    return [math.sin(k) for k in range(n)]


def balls(n):
    return [Ball(x) for x in floats(n)]


SHARED = balls(20)


def chained(n):
    made = balls(n)
    for k, ball in enumerate(made):
        ball.partner = made[k // 2] if k else None
    return made


def ragged(n):
    return [np.arange(k % 4, dtype=float) + k for k in range(n)]


@ROWS.row((floats(20), 0.9), (floats(2500), 0.5), native=True)
def smoothed(samples, weight):
    level = 0.0
    for sample in samples:
        level = weight * level + sample * sample
    return level + np.array(samples).sum() + samples[-1]


@ROWS.row((floats(30),), (floats(40),))
def written_and_grown(samples):
    for k in range(len(samples)):
        if samples[k] < 0:
            samples[k] = 0
    samples.append(len(samples))
    return samples


@ROWS.row(([1, 2.5, None, True] * 6,), ([None, 7, False, 0.5] * 9,))
def mixed_kinds(items):
    return [item * 2 for item in items if item is not None]


@ROWS.row(([1, 2.5] * 10,), ([0.5, 3, 4] * 10,))
def mixed_numbers_as_an_array(items):
    return np.array(items)


@ROWS.row(([2**70, *range(20)],), by_item=True)
def ints_past_64_bits(items):
    return sum(items[1:]), items[0]


@ROWS.row(
    *(([(Point(x, k), Phase(1 + k % 2)) for k, x in enumerate(floats(n))],) for n in (20, 31))
)
def records_with_enums(rows):
    return sum(point.x * point.y for point, phase in rows if phase is Phase.SOLID), rows[::7]


@ROWS.row((balls(30), 0.2), (balls(50), -0.7), native=True)
def closest_is_written(group, at):
    best = None
    for ball in group:
        if best is None or abs(ball.x - at) < abs(best.x - at):
            best = ball
    best.x += at
    best.hits += 1
    return sum(ball.x**2 for ball in group if ball is not best) + best.x


@ROWS.row((chained(20),), (chained(23),))
def links_within_the_list(group):
    for ball in group:
        while (ball := ball.partner) is not None:
            ball.hits += 1


@ROWS.row((balls(20),), (balls(25),))
def sorted_and_filtered_in_place(group):
    group.sort(key=lambda ball: ball.x)
    dropped = group.pop()
    dropped.hits = -1
    group[:] = [ball for ball in group if ball.x > -0.5]
    return dropped


@ROWS.row((balls(10) * 2,), by_item=True)
def one_object_twice(group):
    for ball in group:
        ball.hits += 1
    return group[0].hits


@ROWS.row((balls(20), Ball(3.0)), (SHARED, SHARED[3]), graphs=2, by_item=True)
def an_item_has_another_name(group, special):
    special.x = 9.0
    return sum(ball.x for ball in group)


@ROWS.row((balls(20),), by_item=True)
def a_new_attribute(group):
    for ball in group:
        ball.mass = 2 * ball.x


@ROWS.row(([Body(k) for k in range(20)], 0.1), ([Body(k) for k in range(33)], 0.2))
def arrays_in_objects(bodies, dt):
    for body in bodies:
        body.position += dt * body.velocity
        body.velocity = body.velocity * 0.5
    return np.array([body.position for body in bodies] + [body.velocity for body in bodies])


@ROWS.row((ragged(20), 2.0), (ragged(41), 0.5))
def ragged_arrays(series, gain):
    for one in series:
        one *= 2
    return sum((gain * one**2).sum() for one in series)


@ROWS.row(*(([[(k + d) % n for d in range(1, 1 + k % 7)] for k in range(n)], 1) for n in (20, 60)))
def breadth_first(neighbours, start):
    depth, queue = [-1] * len(neighbours), deque([start])
    depth[start] = 0
    while queue:
        node = queue.popleft()
        for other in neighbours[node]:
            if depth[other] < 0:
                depth[other] = depth[node] + 1
                queue.append(other)
    return depth


@ROWS.row(*(([[float(i * j) for j in range(6)] for i in range(n)],) for n in (20, 22)))
def a_grid_of_lists_is_written(grid):
    for i in range(1, len(grid)):
        for j in range(len(grid[i])):
            grid[i][j] += grid[i - 1][j]
    return grid[-1]


@ROWS.row(*(([{"w": x, "name": f"n{k}"} for k, x in enumerate(floats(n))],) for n in (20, 22)))
def dicts_as_records(rows):
    for row in rows:
        row["w"] *= 2
    return max(rows, key=lambda row: row["w"])["name"]


@ROWS.row(*((floats(n),) for n in range(1, 9)), graphs=3)
def a_short_list_keeps_changing(samples):
    return sum(samples)


@ROWS.row((floats(20),), by_item=True)
def its_length_must_be_constant(samples):
    return math.hypot(*samples[:2]), tuple(samples)


@ROWS.row((np.cos(np.arange(40)),))
def bounded_history(x):
    recent, total = deque([1.0], maxlen=3), 0.0
    for value in x:
        recent.append(value) if value > 0 else recent.appendleft(value)
        total += sum(v * v for v in recent)
    return total


@ROWS.row((deque([1, 2], 3), 5), (deque([1, 2], 2), 5), graphs=2)
def a_bounded_deque_from_outside(recent, item):
    recent.extend([item, item + 1])
    recent.rotate(1)
    return recent.copy(), recent.maxlen


@ROWS.row((floats(30),), (floats(45),))
def heaps(costs):
    heap = [(cost, k) for k, cost in enumerate(costs)]
    heapq.heapify(heap)
    first = heapq.heapreplace(heap, (0.25, -1)), heapq.heappushpop(heap, (-0.5, -2))
    return first, heapq.heappop(heap), heap, heapq.nsmallest(3, costs), heapq.nlargest(2, heap)


@ROWS.row((np.ones((70, 2)),))
def placeholders_are_filled(sides):
    gains = [None] * len(sides)
    for t in reversed(range(len(sides))):
        gains[t] = sides[t] ** 2 * t
    return np.array(gains).sum() + np.concatenate(gains).sum()


@ROWS.row((tuple(floats(100)), tuple(balls(30))), (tuple(floats(2100)), tuple(balls(20))))
def long_tuples(samples, group):
    lowest = min(group, key=lambda ball: ball.x)
    lowest.x = np.mean(samples) + samples[-1]
    return samples[2:99:40], sum(samples)


@ROWS.row((np.cos(np.arange(25)),), grad=(0,))
def objects_made_inside_are_picked(x):
    group = [Ball(value) for value in x[x > -0.5]]
    for left, right in zip(group, group[1:]):
        left.x += 0.1
        right.x -= left.x**2 / 4
    max(group, key=lambda ball: ball.x).x *= 2
    return sum(ball.x**2 for ball in group)


@ROWS.row((np.cos(np.arange(12)),), (np.sin(np.arange(12)),))
def a_sorted_chain_is_linked(x):
    head = Ball(-np.inf)
    for value in x:
        before = head
        while before.partner is not None and before.partner.x < value:
            before = before.partner
        before.partner = Ball(value, partner=before.partner)
    return head


@ROWS.row((np.cos(np.arange(14)),))
def many_choices_at_once(x):
    names = ["a" if value > 0 else None for value in tuple(x)]
    return names == ["a"] * 14, str(names)


@ROWS.row((ragged(20),))
def views_are_printed(series):
    print(series[:3])


@ROWS.row((tuple(floats(70)),), by_item=True)
def a_true_tuple_is_needed(samples):
    return {samples + (1,): 2}


@pytest.mark.parametrize("row", ROWS)
def test_matches_plain_python(row, dy2st_check):
    check(row, dy2st_check)


def test_items_leave_as_themselves():
    def extremes(group, series):
        return max(group, key=lambda ball: ball.x), max(series, key=len), series[6][1:]

    group, series = balls(40), ragged(30)
    ball, longest, tail = dy2st.to_static(extremes, backend="numpy")(group, series)
    assert ball is extremes(group, series)[0] and longest is series[3]
    assert np.shares_memory(tail, series[6])


def test_only_what_is_read_is_looked_at():
    def peek(items, table):
        return len(items) + items[-2] + table[7] + table.get(-1, 0) + len(table)

    static = dy2st.to_static(peek, backend="numpy")
    for n, junk in ((5000, "text"), (9000, object())):
        arguments = [junk, *range(n)], {k: k if k == 7 else junk for k in range(n)}
        assert static(*arguments) == peek(*arguments)
    assert static.cache_info().misses == 1


def test_gradients_by_long_lists():
    def area(samples, sides, group):
        total = sum(sample**2 for sample in samples) + sum(x * y for x, y in sides)
        return total + sum(3 * ball.x for ball in group)

    samples, sides = floats(2500), [Point(x, 2.0) for x in floats(2500)]
    slopes = dy2st.grad(dy2st.to_static(area, backend="numpy"), (0, 1, 2))(
        samples, sides, balls(17)
    )
    assert slopes[0] == [2 * sample for sample in samples]
    assert slopes[1] == [Point(y, x) for x, y in sides]
    assert [ball.x for ball in slopes[2]] == [3.0] * 17

"""Recursion whose depth the data decides."""

import functools
from dataclasses import dataclass

import numpy as np

import dy2st
from tests.cases import case

X = np.array([4.0, 1.0, 7.0, 3.0, 9.0, 2.0, 0.5])
VISITS = 0


@case((0,), (1,), (9,), one_graph=True)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@case(())
def long_recursion_on_constants():
    return fibonacci(15)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@case(())
def constants_stay_exact_past_64_bits():
    return factorial(30)


def refine(k, a, b):
    middle = (a + b) / 2
    coarse = (b - a) * (np.sin(k * a) + np.sin(k * b)) / 2
    fine = coarse / 2 + (b - a) * np.sin(k * middle) / 2
    if abs(fine - coarse) < 1e-2:
        return fine
    return refine(k, a, middle) + refine(k, b=b, a=middle)


@case((1.3,), (0.001,), grad=(0,), order=2, one_graph=True)
def adaptive_quadrature(k):
    return refine(k, 0.0, 2.0)


def sort_between(x, low, high):
    if low < high:
        split = low
        for i in range(low, high):
            if x[i] < x[high]:
                x[i], x[split] = x[split], x[i]
                split += 1
        x[split], x[high] = x[high], x[split]
        sort_between(x, low, split - 1)
        sort_between(x, split + 1, high)


@case((X,), (np.cos(np.arange(80.0)),), grad=(0,))
def quicksort(x):
    sort_between(x, 0, len(x) - 1)
    return x @ np.arange(len(x))


@case((X, 5), (X, 0), grad=(0,))
def writes_through_views(x, n):
    def spread(part, n):
        if n > 0 and len(part) > 1:
            part[0] += part[-1]
            spread(part[1:], n - 1)
            spread(part[::2], n - 2)

    spread(x, n)
    return (x * x).sum()


def merge_sort(items):
    if len(items) > 1:
        left, right = items[: len(items) // 2], items[len(items) // 2 :]
        merge_sort(left)
        merge_sort(right)
        i = j = 0
        while i + j < len(items):
            if j == len(right) or (i < len(left) and left[i] <= right[j]):
                items[i + j] = left[i]
                i += 1
            else:
                items[i + j] = right[j]
                j += 1


@case((X, 1.5), (X, 100.0), one_graph=True)
def callee_writes_the_lists_that_its_caller_made(x, floor):
    items = [value for value in x if value > floor]
    merge_sort(items)
    return items


def halve_and_fill(x, n):
    if n:
        half = x * 0.5
        halve_and_fill(half, n - 1)
        x += half


@case((X, 3), (X, 0), grad=(0,))
def callee_writes_the_array_that_its_caller_made(x, n):
    halve_and_fill(x, n)
    return np.sin(x).sum()


def sorted_copy(x):
    if len(x) < 2:
        return x
    rest = x[1:]
    return np.concatenate([sorted_copy(rest[rest < x[0]]), x[:1], sorted_copy(rest[rest >= x[0]])])


@case((X,), grad=(0,))
def arrays_of_any_length(x):
    return np.sin(sorted_copy(x)) @ x


def is_even(n, x):
    return (True, x) if n == 0 else is_odd(n - 1, np.sin(x))


def is_odd(n, x):
    return (False, x) if n == 0 else is_even(n - 1, x * 1.5)


@case((6, 0.3), (3, 0.3), grad=(1,), one_graph=True)
def mutual(n, x):
    even, y = is_even(n, x)
    return y if even else -y


def expression(tokens, at):
    value, at = term(tokens, at)
    while at < len(tokens) and tokens[at] == -1:
        more, at = term(tokens, at + 1)
        value += more
    return value, at


def term(tokens, at):
    if tokens[at] == -2:
        value, at = term(tokens, at + 1)
        return -value, at
    if tokens[at] == -3:
        value, at = expression(tokens, at + 1)
        return value * 2, at + 1
    return tokens[at], at + 1


@case((np.array([5, -1, -2, -3, 1, -1, -2, -2, 7, -4, -1, 2]),), (np.array([-3] * 12),))
def one_recursion_within_another(tokens):
    return expression(tokens, 0)


@case((5,), (1,), one_graph=True)
def queens(n):
    columns, found = np.zeros(n, int), []

    def place(row):
        global VISITS
        VISITS += 1
        if row == n:
            found.append(columns.copy())
            return 1
        count = 0
        for column in range(n):
            if all(abs(columns[k] - column) not in (0, row - k) for k in range(row)):
                columns[row] = column
                count += place(row + 1)
        return count

    try:
        return place(0), found, VISITS
    finally:
        reset_visits()


def reset_visits():
    global VISITS
    VISITS = 0


def best_cut(prices, n, memo):
    if memo[n] < 0:
        memo[n] = max(prices[k] + best_cut(prices, n - k - 1, memo) for k in range(n)) if n else 0
    return memo[n]


@case((X**0.9 + np.arange(7), 7), grad=(0,))
def memoised_in_an_array(prices, n):
    return best_cut(prices, n, np.full(n + 1, -1.0))


@case((3, "left", "right", "middle"), (0, "left", "right", "middle"), one_graph=True)
def towers(n, source, target, spare):
    if n:
        towers(n - 1, source, spare, target)
        print(n, source, target)
        towers(n - 1, spare, target, source)


@dataclass
class Point:
    x: float
    y: float

    def folded(self, times=0):
        if self.x < 1:
            return self if times else None
        return Point(self.y / 2, self.x / 3).folded(times + 1)


@case((9.0, 20.0), (0.5, 1.0), one_graph=True)
def methods_and_objects(x, y):
    point = Point(x, y).folded()
    return point and (point.x, point.y)


def descend(x, n):
    if n == 0:
        raise KeyError(x)
    try:
        return descend(x + 1, n - 1)
    except KeyError as error:
        if n % 3:
            raise
        return error.args[0] * n


@case((0.5, 2), (0.5, 7), one_graph=True)
def an_outer_call_catches_what_an_inner_one_raises(x, n):
    return descend(x, n)


def count_down(marks, n):
    marks[0] = 1.0
    return 0 if n == 0 else 1 + count_down(marks, n - 1)


@case((X, 400), (X, -1), one_graph=True)
def too_deep(marks, n):
    return count_down(marks, n)


@case((X, 4), (X, -1), one_graph=True)
def too_deep_is_caught(marks, n):
    try:
        return count_down(marks, n)
    except RecursionError:
        return None


@case((1.0,))
def endless(x):
    return endless(x + 1)


@dy2st.not_to_static(returns=float)
def noisy(n):
    print("asked", n)
    return n / 7


def consult(x, n):
    return x if n == 0 else noisy(n) * consult(x, n - 1) + noisy(-n)


@case((0.3, 3), one_graph=True)
def calls_to_python_keep_their_order(x, n):
    return consult(x, n)


def chain(x, n):
    return x if n == 0 else chain(x + 1, n - 1)


@case((X, 0), (X, 2))
def the_result_may_be_the_argument(x, n):
    result = chain(x, n)
    result[0] = -1.0
    return x[0], result is x


def tree(n):
    return n if n < 1 else (tree(n - 1), tree(n - 2))


@case((3,), refused=(0,))
def an_unbounded_tree_is_refused(n):
    return tree(n)


def search(node, key):
    if node is None:
        return -1.0
    if key == node[0]:
        return node[1]
    return search(node[2], key) if key < node[0] else search(node[3], key)


@case((1,), (5,), (4,), one_graph=True)
def a_walk_over_a_fixed_tree_stays_in_line(key):
    return search((3, 0.5, (1, 1.5, None, None), (5, 2.5, None, None)), key)


def widen(x, times):
    return widen(x[None], times - 1) if times and x.sum() > 0 else x.sum()


@case((X,))
def a_rank_that_grows_to_a_constant_depth(x):
    return widen(x, 7)


class Branch:
    def __init__(self, keys):
        middle = len(keys) // 2
        self.key, self.visits = float(keys[middle]), 0
        self.low = Branch(keys[:middle]) if middle else None
        self.high = Branch(keys[middle + 1 :]) if middle + 1 < len(keys) else None


def distance(branch, x):
    if branch is None:
        return 99.0
    branch.visits += 1
    return min(abs(x - branch.key), distance(branch.low if x < branch.key else branch.high, x))


@case((Branch(np.arange(40)), 7.3), (Branch(np.arange(300) / 3), 50.1), grad=(1,), one_graph=True)
def a_large_tree_of_objects(root, x):
    return distance(root, x) + root.visits + root.low.visits


@case((X, X[::-1] * 0.9), grad=(0,))
def memoised_by_a_decorator(a, b):
    @functools.cache
    def cost(i, j):
        if i < 0 or j < 0:
            return 0.0 if i == j else 1e9
        return abs(a[i] - b[j]) + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    return cost(len(a) - 1, len(b) - 1)


@case((12,), (1,), one_graph=True)
def a_small_cache_forgets_as_pythons_does(n):
    runs = []

    @functools.lru_cache(maxsize=3)
    def term(k):
        runs.append(k)
        return k if k < 2 else term(k - 1) + term(k - 3)

    return term(n), runs


@case(("abcdcba" * 3,), ("abca",))
def palindrome(text):
    return len(text) < 2 or (text[0] == text[-1] and palindrome(text[1:-1]))

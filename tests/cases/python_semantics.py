"""Calls, scopes, objects, exceptions, built-ins and outside state."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


def shrink(x, amount=1.0, *extra, floor=0.0):
    if x.max() - amount < floor:
        return np.full_like(x, floor)
    return x - amount + sum(extra)


@case((vec(5, 6),), (vec(0.5, 0.25),), one_graph=True)
def helper_with_default_star_and_keyword_arguments(x):
    options = {"floor": -1.0}
    return shrink(x), shrink(x, 2.0, 0.25, 0.5), shrink(amount=3.0, x=x, **options)


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def force(self, stretch):
        if stretch < 0:
            return -0.5 * self.stiffness * stretch
        return -self.stiffness * stretch


class BrittleSpring(Spring):
    @property
    def limit(self):
        return 8 / self.stiffness

    def force(self, stretch):
        if stretch < self.limit:
            return super().force(stretch)
        return stretch * 0


@case((vec(1, -1),), (vec(5, 0.5),), one_graph=True)
def super_call_inside_a_branch(x):
    spring = BrittleSpring(4.0)
    return spring.force(x[0]) + spring.force(x[1])


@case((vec(1, 2), 0), (vec(1, 2), 1), (vec(1, 2), 3), one_graph=True)
def lambda_sees_later_assignments(x, n):
    gain = 1.0
    amplify = lambda v: v * gain
    for _ in range(n):
        gain = gain * 2
    return amplify(x)


@case((vec(1, -2, 3),), (vec(-1, -2, -3),), one_graph=True)
def nonlocal_written_by_an_inner_function(x):
    hits = 0

    def record(value):
        nonlocal hits
        hits += 1
        return value * hits

    y = np.zeros(3)
    for i in range(3):
        if x[i] > 0:
            y[i] = record(x[i])
    return y, hits


@dataclass
class Ball:
    height: float
    speed: float
    bounces: int = 0

    def advance(self, dt):
        self.speed -= 10 * dt
        self.height += self.speed * dt
        if self.height < 0:
            self.height, self.speed = -self.height, -0.5 * self.speed
            self.bounces += 1


@case((Ball(1.0, 0.0), 0), (Ball(1.0, 0.0), 1), (Ball(0.5, -1.0), 9))
def method_updates_a_dataclass_argument(ball, steps):
    for _ in range(steps):
        ball.advance(0.125)
    return ball.bounces


@case(
    ({"total": vec(0, 0), "skipped": 0}, vec(1, 2)),
    ({"total": vec(3, 3), "skipped": 0}, vec(np.nan, 2)),
    one_graph=True,
)
def dict_argument_holds_state(state, x):
    if np.isnan(x).any():
        state["skipped"] += 1
    else:
        state["total"] = state["total"] + x
    return state["skipped"]


@case((vec(1, -2, 3),), (vec(-1, -2, -3),), one_graph=True)
def comprehensions_filter_and_keep_their_scope(x):
    value = 100.0
    folded = [value if value > 0 else -2 * value for value in x]
    kept = [value for value in x if value > 0]
    named = {name: x[i] for i, name in enumerate("abc")}
    return folded, kept, named, value


@case((vec(1, 2, 3),), (vec(1, -2, 3),), (vec(-1, -2, -3),), one_graph=True)
def generator_expressions_in_sum_any_all(x):
    return sum(1 for v in x if v > 0), any(v < 0 for v in x), all(v < 0 for v in x)


@case((vec(1, 5, 2),), (vec(1, 2, 3),), one_graph=True)
def any_stops_before_a_bad_index(x):
    # The second call finds no descent and raises IndexError at the end.
    return any(x[i] > x[i + 1] for i in range(len(x)))


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def finally_runs_on_an_early_return(x):
    try:
        if x[0] < 0:
            return x * 0
        print("accepted")
        return x * 2
    finally:
        x[1] += 1


@case((vec(1, 4),), (vec(-1, 4),), one_graph=True)
def explicit_raise_caught_in_the_same_function(x):
    try:
        if x.min() < 0:
            raise ValueError("negative")
        y = np.sqrt(x)
    except ValueError:
        y = np.zeros_like(x)
    else:
        y = y + 1
    return y


@case(
    (np.array([[2.0, 0.0], [0.0, 4.0]]),),
    (np.array([[1.0, 2.0], [2.0, 4.0]]),),
    one_graph=True,
)
def library_error_caught_at_run_time(m):
    try:
        return np.linalg.solve(m, np.ones(2))
    except np.linalg.LinAlgError:
        return np.zeros(2)


class Section:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        print("enter", self.name)
        return 2.0

    def __exit__(self, *details):
        print("leave", self.name)


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True)
def with_block_around_an_early_return(x):
    with Section("scaling") as factor:
        if x[0] < 0:
            return x
        x = x * factor
    print("after")
    return x + 1


class OutOfRange(Exception):
    pass


@case((vec(1, 2),), (vec(-1, 2),), (vec(1, 200),), (vec(3, 4),), one_graph=True)
def assert_and_custom_raise(x):
    assert x.min() > 0, "entries must be positive"
    if x.max() > 100:
        raise OutOfRange(f"{x.max()} is too large")
    return np.log(x)


@case((vec(0.5, 0.25),), (vec(1.5, 1),), (vec(6, 2),), one_graph=True)
def print_on_every_trip(x):
    step = 0
    print("start", x)
    while x[0] > 1:
        x = x / 2
        step += 1
        print(f"step {step:02d}: {x[0]:.3f}", x[1], sep=" | ")
    print("%d steps" % step, end=".\n")


@case((2.5,), (0.25,), (-1.0,), one_graph=True)
def math_module_gives_builtins_and_raises(t):
    # math.sqrt raises ValueError where np.sqrt would give nan.
    return math.sqrt(t), math.floor(t), math.hypot(t, 1) * math.pi, math.isfinite(t)


@case((vec(2.5, -3.5),), (vec(-0.5, 7.75),), (vec(1.5, 1.5),), one_graph=True)
def min_max_abs_round_int_float(x):
    a, b = x
    return min(a, b), max(a, b), abs(b), round(a), round(float(b), 1), int(b), float(a), bool(a - b)


@case((float("nan"), 1.0), (1.0, float("nan")), (2.0, 1.0), one_graph=True)
def builtin_max_depends_on_order_with_nan(a, b):
    return max(a, b), min(a, b), np.maximum(a, b)


@case((-7, 2), (7, -2), (-7, -2), (7, 0), one_graph=True)
def floor_division_and_modulo_of_negatives(a, b):
    # The last call raises ZeroDivisionError.
    return a // b, a % b, divmod(a + 0.5, b), a / b


@case((vec(1, 2, 3), 2), (vec(1, 2, 3), -3), (vec(1, 2, 3), 3), (vec(1, 2, 3), -4), one_graph=True)
def unused_read_still_checks_its_index(x, i):
    # The last two calls raise IndexError.
    x[i]
    return x.sum()


@case((3,), (0,), (50,), one_graph=True, refused=(2,))
def builtin_int_outgrows_64_bits(n):
    value = 1
    for _ in range(n):
        value = value * 3 + 1
    return value


THRESHOLD = 1.0
OFFSETS = np.zeros(2)


def set_globals(k):
    global THRESHOLD
    THRESHOLD = [1.0, 10.0, 10.0][k]
    OFFSETS[:] = [0.0, 0.0, 5.0][k]


@case((vec(1, 2),), (vec(1, 2),), (vec(1, 2),), between=set_globals)
def global_rebound_or_written_between_calls(x):
    # The product involves no argument, so it is tempting to compute it once.
    shift = OFFSETS * 2
    if x.sum() > THRESHOLD:
        return x + shift
    return shift - x


EVALUATIONS = 0


def set_evaluations(k):
    global EVALUATIONS
    EVALUATIONS = 10 * k


def counted_square(x):
    global EVALUATIONS
    EVALUATIONS += 1
    return x * x


@case((vec(20, 1),), (vec(4, 1),), (vec(1.1, 1),), between=set_evaluations)
def helper_counts_its_calls_in_a_global(x):
    while x[0] < 10:
        x = counted_square(x)
    return x, EVALUATIONS


def make_cell_case():
    power = 1

    def set_power(k):
        nonlocal power
        power = [1, 2, 0.5][k]

    @case((np.array([1, 4]),), (np.array([1, 4]),), (np.array([1, 4]),), between=set_power)
    def cell_changed_between_calls(x):
        return x**power


make_cell_case()


class Model:
    def __init__(self):
        self.training = True
        self.weights = vec(1, 1)

    def __call__(self, x):
        y = x * self.weights
        return y - y.mean() if self.training else y


MODEL = Model()


def set_model(k):
    MODEL.training = k != 1
    MODEL.weights = vec(1, 1) if k < 2 else vec(3, -1)


@case((vec(1, 2),), (vec(1, 2),), (vec(1, 2),), between=set_model)
def attributes_changed_between_calls(x):
    return MODEL(x)


def set_seed(k):
    np.random.seed(k + 11)


@case((vec(1, 2),), (vec(1, 2),), (vec(-1, 2),), between=set_seed, one_graph=True)
def global_random_draws_follow_the_taken_branch(x):
    if x[0] > 0:
        x = x + np.random.normal(size=2)
    return x, np.random.rand()


GENERATOR = np.random.default_rng(0)


def set_generator(k):
    GENERATOR.bit_generator.state = np.random.default_rng(k).bit_generator.state


@case((0.0,), (0.25,), (3.0,), between=set_generator, one_graph=True)
def generator_draws_inside_a_while(target):
    total, draws = 0.0, 0
    while total < target:
        total += GENERATOR.random()
        draws += 1
    return total, draws, GENERATOR.integers(100)


def pairwise_total(x):
    if len(x) == 1:
        return x[0]
    middle = len(x) // 2
    return pairwise_total(x[:middle]) + pairwise_total(x[middle:])


@case((vec(1, 2, 3, 4, 5),), (vec(7),))
def recursion_bounded_by_a_shape(x):
    return pairwise_total(x)


@case((12, 18), (7, 0), (34, 21), one_graph=True)
def recursion_bounded_by_the_data(a, b):
    if b == 0:
        return a
    return recursion_bounded_by_the_data(b, a % b)


def halvings(level):
    while level > 1:
        yield level
        level = level / 2


@case((0.5,), (1.5,), (20.0,), one_graph=True)
def generator_function_with_a_data_dependent_end(level):
    total = 0.0
    for value in halvings(level):
        total += value
    return total


@case((np.array([1, 2, 1]),), (np.array([5, 5, 5]),), one_graph=True)
def dict_keyed_by_array_values(labels):
    counts = {}
    for label in labels:
        counts[int(label)] = counts.get(int(label), 0) + 1
    return counts


@case((vec(1, 2),), (vec(-1, 2),), one_graph=True, refused=(0, 1))
def eval_reads_a_local_set_in_a_branch(x):
    scale = 2.0
    if x[0] < 0:
        scale = -3.0
    return eval("x * scale")


def append_to_default(value, log=[]):
    log.append(value)
    return len(log)


def set_default_log(k):
    append_to_default.__defaults__[0][:] = [0.0] * k


@case((vec(1, 2),), (vec(1, 2),), (vec(-1, 2),), between=set_default_log)
def mutable_default_grows_in_a_branch(x):
    if x[0] > 0:
        append_to_default(x[0])
    return append_to_default(x[1])


@case((4.0,), (-4.0,), one_graph=True, refused=(1,))
def builtin_power_turns_complex(t):
    return t**0.5


@case((vec(3, 1, 2),), (vec(1, 2, 3),), one_graph=True)
def names_sorted_by_array_values(scores):
    names = ["red", "green", "blue"]
    return sorted(names, key=lambda name: scores[names.index(name)])


@case((np.ones(3), np.ones(2)), (np.ones(2), np.ones(3)), (np.ones(2), np.ones(2)))
def a_strict_zip_raises_after_its_last_trip(a, b):
    for _, item in zip(a, b, strict=True):
        a[0] += item


@case((np.arange(3.0), np.ones(2)), (np.arange(2.0), np.ones(2)))
def zip_takes_one_more_item_from_an_earlier_map(a, b):
    seen = []
    return [p + q for p, q in zip(map(lambda item: seen.append(item) or item, a), b)], seen


@case((np.arange(1.0, 4),), (np.arange(1.0, 9),), lifted=True)
def generators_under_enumerate_zip_and_map_see_the_loops_writes(a):
    total = 0.0
    for i, doubled in enumerate(item * 2 for item in a):
        a[min(i + 1, len(a) - 1)] += doubled
    for _, large, k in zip(a, filter(lambda item: item > 1.5, a), range(9)):
        a[-1] = k
        total += large
    for root in map(abs, (item - 1 for item in a)):
        a[-1] += root
    return total


@case((np.arange(1.0, 4), 1), (np.arange(1.0, 4), 2), (np.arange(1.0, 4), 3))
def zip_runs_a_generator_no_further_than_python_does(a, n):
    for k, inverse in zip(range(n), (1 / float(3 - item) for item in a)):
        a[k] = inverse


@case((10,), (0,))
def enumerate_over_an_endless_generator(limit):
    for k, square in enumerate(n * n for n in itertools.count()):
        if square > limit:
            return k


@case((np.arange(1.0, 4),), refused=(0,))
def two_generators_zipped_while_their_array_changes(a):
    for first, second in zip((item + 1 for item in a), (item * 2 for item in a)):
        a[-1] += first + second


@case((np.arange(1.0, 4),), refused=(0,))
def a_generator_that_would_raise_past_the_end_of_a_zip(a):
    return [p * q for p, q in zip((item for item in a[:1]), (1 / float(3 - item) for item in a))]


@case((np.arange(1.0, 4),))
def two_generators_zipped(a):
    return sum(p * q for p, q in zip((item + 1 for item in a), (item * 2 for item in a)))


@case((1.0,), refused=(0,))
def keys_replaced_in_a_loop_over_a_dict(x):
    table = {"a": x, "b": 2.0}
    for key in table:
        table[key + "x"] = table.pop(key)
    return list(table)


@case((1.0, np.inf), (np.nan, 2.0), (-0.0, -0.0), (3.0, 4.0))
def each_part_of_a_complex_number_is_kept(x, y):
    z, array = complex(x, y), np.zeros(2, complex)
    array.real, array.imag = x, y
    return z.real, z.imag, np.signbit(z.real), np.signbit(z.imag), array.real + 0, array.imag + 0


@case((np.ones(2),))
def a_generator_expression_takes_its_iterable_at_once(a):
    (item for item in a[0])
    a[1] = 5


@case((1.0,))
def an_iterator_that_has_ended_stays_so(x):
    items = [x]
    first, second = iter(items), iter(items)
    list(first), next(second), next(second, None)
    items.append(2.0)
    return list(first), next(second, None)


@case((np.arange(3.0),), (np.arange(5.0),))
def zip_longest_reads_each_item_in_its_turn(a):
    pairs = []
    for p, q in itertools.zip_longest(a, a[:1], fillvalue=np.float64(0)):
        a[-1] = 7
        pairs.append(p + q)
    return pairs


@case((np.arange(4.0).reshape(2, 2),), refused=(0,))
def flat_is_an_iterator(m):
    flat = m.flat
    return sum(flat), list(flat), flat[1], sum(flat)


@case((np.ones(2), 1.0), (np.ones(2), -1.0), refused=(0, 1))
def identity_of_a_merged_view(a, t):
    first = second = a[::-1]
    if t > 0:
        second = a[::-1]
    return first is second


@case((1.0, 1), (np.nan, -1), (np.nan, 1), refused=(2,))
def nan_in_a_list_is_found_by_identity(t, k):
    return (t if k > 0 else 1.0) in [t]


@case((np.arange(4), np.uint64(2)), (np.arange(4), np.uint64(2**64 - 1)), refused=(1,))
def an_unsigned_index_does_not_wrap(a, k):
    return a[:k]

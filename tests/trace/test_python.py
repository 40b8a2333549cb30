"""Small programs that use a lot of Python. Plain Python gives the right answers."""

import bisect
import cmath
import contextlib
import copy
import enum
import functools
import heapq
import itertools
import math
import operator
from collections import Counter, OrderedDict, defaultdict, namedtuple
from dataclasses import InitVar, dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

import dy2st
from dy2st.testing import was_lifted
from dy2st.testing.observing import disagreements, observe

INPUTS = [np.array(values) for values in ([3.0, -1.0, 2.0, 0.5], [-2.0, 0.0, 4.0, -2.0])]
EXACT, REFUSED = [], []


def exact(function):
    EXACT.append(function)
    return function


def refused(function):
    REFUSED.append(function)
    return function


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 3


class Mode(enum.Enum):
    UP = "up"
    DOWN = "down"

    @property
    def sign(self):
        return 1 if self is Mode.UP else -1

    def apply(self, x):
        return self.sign * x

    def __bool__(self):
        return self is Mode.UP


@exact
def enums(x):
    mode = Mode.UP if x[0] > 0 else Mode.DOWN
    match mode:
        case Mode.UP:
            word = mode.name
        case _:
            word = mode.value
    count = int(x[0])
    levels = count == Level.HIGH, count * Level.HIGH, x.astype(np.int8) * Level.HIGH
    return mode, word, mode.apply(x), levels, not mode, [m.sign for m in Mode], Mode("up")


@dataclass(frozen=True, order=True, slots=True)
class Point:
    x: float
    y: float = 0.0


@dataclass
class Body:
    mass: float
    scale: InitVar[float] = 2.0
    trail: list = field(default_factory=list, compare=False)

    def __post_init__(self, scale):
        self.mass *= scale

    @functools.cached_property
    def weight(self):
        print("weighing")
        return self.mass * 9.8


class Planet(Body):
    def __init__(self, mass):
        super().__init__(mass, 3.0)


@exact
def dataclasses(x):
    p, q = Point(x[0], x[1]), Point(3.0, -1.0)
    body = Body(x[0])
    print(p, f"{body!r}")
    try:
        p.x = 1.0
    except AttributeError:
        p = replace(p, y=p.y + 0)
    return p == q, p != q, p < q, p == 3, body.weight + body.weight, Planet(x[1]), body == Body(3.0)


class Positive:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name)

    def __set__(self, instance, value):
        if value < 0:
            raise ValueError("negative")
        setattr(instance, self.name, value)


@functools.total_ordering
class Money:
    amount = Positive()

    def __init__(self, amount):
        self.amount = amount

    def __eq__(self, other):
        return self.amount == getattr(other, "amount", other)

    def __lt__(self, other):
        return self.amount < other.amount

    def __rmul__(self, factor):
        return Money(self.amount * factor)

    def __str__(self):
        print("formatting")
        return f"${self.amount:.2f}"

    @property
    def missing(self):
        raise AttributeError("missing")


@exact
def special_methods(x):
    a, b = Money(abs(x[0])), Money(x[2])
    print(a, f"{b}")
    return a != 3, a >= b, (x[2] * a).amount, hasattr(a, "missing"), Money(x[0])


class State(NamedTuple):
    position: float
    speed: float = 1.0

    def moved(self):
        return self._replace(position=self.position + self.speed)


Pair = namedtuple("Pair", "left right")


@exact
def named_tuples(x):
    state = State(x[0])
    for _ in range(5):
        state = state.moved()
    return state, state._asdict(), state._fields, Pair(*x[:2]).right


class Diverged(RuntimeError):
    def __init__(self, step, size):
        super().__init__(f"diverged at {step}")
        self.step, self.size = step, size


@exact
def exception_attributes(x):
    try:
        for step, value in enumerate(x):
            if value < 0:
                raise Diverged(step, value)
    except Diverged as error:
        return error.step, error.size, str(error), error.args, type(error).__name__


@exact
def chained_exceptions(x):
    try:
        try:
            return 1 / float(x[1])
        except ZeroDivisionError as error:
            print(error)
            raise KeyError("inverse", x[0]) from error
    except LookupError as error:
        return error.args, isinstance(error.__cause__, ArithmeticError)


@exact
def user_exception_escapes(x):
    x[3] = 7.0
    if x[0] < 0:
        raise Diverged(0, x[0])


@contextlib.contextmanager
def scaled(x, factor):
    x *= factor
    try:
        yield x.sum()
    except IndexError:
        print("swallowed")
    finally:
        x /= factor


@exact
def context_managers(x):
    with scaled(x, 2.0) as total, np.errstate(all="ignore"):
        if total > 0:
            return x[0]
        print(x[int(x[2])])
    with contextlib.suppress(ZeroDivisionError), contextlib.nullcontext(2) as two:
        total = two / float(x[1])
    for value in x:
        with scaled(x, 4.0):
            if value > 0:
                break
            if value == 0:
                continue
            print(value)
    return total


class Recorder:
    def __enter__(self):
        self.seen = None
        return self

    def __exit__(self, kind, error, traceback):
        self.seen = kind
        return kind is ValueError


@exact
def exit_sees_the_exception(x):
    with Recorder() as recorder:
        math.sqrt(x[0])
    return recorder.seen


@exact
def mappings(x):
    groups, totals, order = defaultdict(list), defaultdict(float), OrderedDict(a=x[0], b=x[1])
    for value in x:
        name = "plus" if value > 0 else "minus"
        totals[name] += float(value)
    groups["first"].append(x[0])
    order.move_to_end("a")
    counts = Counter("abca")
    counts["z"] += int(x[0])
    return totals, groups, list(order), counts["q"], counts.most_common(2), "b" in order, len(order)


@exact
def mappings_as_dicts(x):
    table = defaultdict(int, ab=x[0])
    return dict(table), {**table}, {"a": x[1]} | {"b": x[2]}


@exact
def iterator_tools(x):
    return (
        functools.reduce(lambda a, b: a * 2 + b, x),
        list(itertools.accumulate(x, max)),
        list(filter(lambda v: v > 0, x)),
        [b - a for a, b in itertools.pairwise(x)],
        sum(x[i] * x[j] for i, j in itertools.product(range(4), repeat=2)),
        [a * b for a, b in itertools.combinations(x, 2)],
        list(itertools.islice(itertools.chain(x, x), 1, 6, 2)),
        list(itertools.takewhile(lambda v: v != 0, x)),
        next(k for k in itertools.count() if k > x[2]),
        list(zip(itertools.repeat(1), x, strict=False)),
        math.prod(x),
    )


@exact
def sorting_and_searching(x):
    ranked = sorted(enumerate(x), key=operator.itemgetter(1), reverse=True)
    values = list(x)
    values.sort()
    heap = []
    for value in x:
        heapq.heappush(heap, value)
    least = [heapq.heappop(heap), heapq.heappop(heap)]
    return ranked, values, bisect.bisect(values, 1.0), least, heap


@exact
def copies(x):
    state = {"x": x, "again": x, "point": Body(x[0])}
    deep, shallow = copy.deepcopy(state), copy.copy(state)
    deep["x"][0] = 9.0
    shallow["x"][1] = 8.0
    deep["point"].mass = 0.0
    return deep, state


@exact
def two_copies_are_two_arrays(x):
    y = x + 1
    return y, y.copy()


@exact
def strings(x):
    label = f"{x[0]:+.1f}".replace(".", ",").upper().rjust(8)
    report = ""
    for value in x:
        if value > 0:
            report += f"{value:.0f};"
    tests = label.endswith("3,0"), report == "4;", "2;" in report, len(report), bool(report)
    return label, report[:-1], tests, "%5.2f" % x[1], "{k}".format(k=x[2]), float(f"{x[0]:.0f}")  # noqa: UP031, UP032


@exact
def bad_format_is_caught(x):
    try:
        return f"{x[0]:d}"
    except ValueError:
        return "not an int"


@exact
def imports(x):
    import math as m
    import os.path
    from math import pi, sqrt

    import numpy.linalg as la

    try:
        import no_such_module
    except ImportError:
        no_such_module = None
    return m.floor(x[0]) + sqrt(pi), la.norm(x), no_such_module, os.path.sep


@exact
def exact_comparisons(x):
    big = 2**53 + int(x[0])
    edge = float(2**53 + 4 * int(x[0] > 0))
    return big == edge, big < edge, big >= float(big), big < 10**30, float(big) == 2**53 + 3


@exact
def numbers(x):
    t, n = float(x[0]), int(x[2])
    return (
        (math.erf(t), math.comb(n + 3, 2), math.gcd(n, 6), math.lcm(n, 6), math.isqrt(n)),
        (math.isclose(t, 3.0), math.fsum(x), math.dist(x[:2], x[2:]), cmath.exp(1j * t)),
        (pow(n, 5, 7), n.bit_length(), t.is_integer(), round(t / 7, 2), (t + 1j).real),
        (1j * x[0], divmod(-n, 3), n**-1, True + (t > 0), -n // 3, n >> 1),
    )


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


MISSING = object()


@exact
@doubled
def decorators(x, default=MISSING):
    @doubled
    def inner(v, *, shift=1.0):
        return v + shift

    print(inner.__name__)
    return functools.partial(inner, shift=x[0])(x) if default is MISSING else default


@exact
def closures_in_a_loop(x):
    adders = [lambda v, k=k: v + k for k in range(3)] + [lambda v: v + k for k in (1, 2)]  # noqa: B023
    return [add(x[0]) for add in adders]


@exact
def finally_with_jumps(x):
    log = []
    for value in x:
        try:
            if value < 0:
                continue
            if value > 3:
                break
        except ValueError:
            log.append(-1.0)
        else:
            log.append(1.0)
        finally:
            log.append(0.0)
    return log


@exact
def unbound_after_a_handler(x):
    error = None
    try:
        math.log(x[0])
    except ValueError as error:  # noqa: F811, F841
        pass
    return error


@exact
def class_patterns(x):
    match {"p": Point(x[0], x[1]), "rest": [*x[2:]]}:
        case {"p": Point(a, b), "rest": [first, *others]} if a > b:
            return first, others
        case {"p": Point(y=0.0) as point, **more}:
            return point, more


@exact
def order_of_evaluation(x):
    def noisy(k):
        print(k)
        x[0] += 1
        return k

    x[noisy(1)] += x[0] + noisy(2)
    i = 0
    i, x[i] = 2, x[0]
    return x[0] + noisy(3), {noisy(0): noisy(1)}, (*x[:1], noisy(2)), x + noisy(0)


@exact
def star_arguments_are_read_in_order(x):
    items = [x[0]]
    return max(*items, items.append(x[2] + 9) or 0.0), [*items, items.pop()]


@exact
def generator_reads_its_source_late(x):
    scale = 1
    squares = (v * scale for v in x)
    scale = 2
    x[0] = 10.0
    return sum(squares)


@exact
def while_with_walrus_and_else(x):
    k = 0
    while (value := x[k]) != 0:
        k += 1
        if k == len(x):
            break
    else:
        return "zero", k
    return value, k


def positives(values, scale=1.0):
    for value in values:
        if value > 0:
            yield value * scale


@exact
def generators_that_depend_on_the_data(x):
    def squares(value):
        while value < 10:
            yield value
            value = value * value + 2
        yield from positives(x, scale=2.0)

    for first in squares(x[0]):
        if first > 3:
            break
    return first, list(squares(x[1])), sum(positives(x))


class Countdown:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        if self.count <= 0:
            raise StopIteration
        self.count -= 1
        return self.count


@exact
def iterator_classes(x):
    return sum(Countdown(int(x[2]))), dict.fromkeys("ab", x[0]), math.modf(x[3]), (x > 0) ** 2


@exact
def generators_are_lazy(x):
    def walk():
        for value in x:  # noqa: UP028
            yield value

    values = walk()
    first = next(values)
    x[1] = 7.0
    return first, next(values)


@exact
def keyword_errors_are_the_programs(x):
    try:
        return Point(x=x[0], **{"x": x[1]})
    except TypeError:
        return Point(**{"y": x[0]}, x=x[1]), {"a": x[0]} == {"a": 3.0}, [x[0]] != (x[0],)


@exact
def an_exception_holds_its_array(x):
    error = ValueError(x)
    x[0] = 50.0
    return error.args[0][0]


@exact
def zero_to_a_complex_power(x):
    return complex(x[1], 0) ** 1j


@exact
def compares_with_a_fraction(x):
    return float(x[3]) == HALF


HALF = Fraction(1, 2)


@refused
def local_class(x):
    class Box:
        value = x[0]

    return Box.value


@exact
def generator_with_cleanup(x):
    def numbers():
        try:
            yield x[0]
        finally:
            print("closed")

    return list(numbers())


@refused
def return_in_finally(x):
    try:
        return 1 / float(x[1])
    finally:
        if x[0] < 0:
            return 0.0  # noqa: B012


@refused
def generator_with_short_circuit(x):
    def walk():
        yield x[0] > 0 and (yield 1)

    return list(walk())


@exact
def dict_changes_while_iterated(x):
    table = {"a": x[0]}
    for key in table:
        if len(table) < 3:
            table[key + "a"] = x[1]
    return table


@exact
def set_order(x):
    members = {8, 0, 16}
    members.add(24)
    members.discard(0)
    return [x[0] * k for k in members]


@exact
def library_error_under_try(x):
    try:
        return np.linalg.inv(np.diag(x))
    except np.linalg.LinAlgError:
        return None


@exact
def overflow_under_try(x):
    try:
        return math.exp(300 * x[0]), int(x[0] * np.inf)
    except OverflowError:
        return None


@refused
def handler_classes_are_read_late(x):
    kind = KeyError
    try:
        kind = ValueError
        math.sqrt(x[0])
    except kind:
        return "caught"


@refused
def unreached_handler_names_nothing(x):
    try:
        return x[0]
    except NoSuchError:  # noqa: F821
        return None


@exact
def nan_in_a_list(x):
    value = float(x[0] * np.nan)
    return value in [value], [value] == [value]


def compare(function, backend):
    static = dy2st.to_static(function, backend=backend)
    for x in INPUTS:
        want, got = observe(function, (x,)), observe(static, (x,))
        if isinstance(got.error, dy2st.ConversionError):
            raise got.error
        assert not [*disagreements(want, got, was_lifted(static))]
        assert type(got.error) is not Diverged or vars(got.error) == vars(want.error)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("function", EXACT)
def test_matches_plain_python(function, backend):
    compare(function, backend)


@pytest.mark.parametrize("function", REFUSED)
def test_is_refused_briefly(function):
    with pytest.raises(dy2st.ConversionError) as refusal:
        compare(function, "numpy")
    assert refusal.value.location.file == __file__
    assert len(str(refusal.value).splitlines()) <= 10

"""Dates, durations and records give what NumPy gives."""

import numpy as np
import pytest

import dy2st

DAYS = np.array(["2021-03-01", "NaT", "1969-12-31", "2024-02-29"], "M8[D]")
STAMPS = np.array(["2021-03-01T09:00", "2021-03-01T09:20", "1960-01-01T00:01", "NaT"], "M8[m]")
SPANS = np.array([90, -7, "NaT", 0], "m8[s]")
HOUR, X = np.timedelta64(1, "h"), np.array([0.5, 2.0, -1.0, 3.0])
BODY = np.dtype([("mass", "f8"), ("at", "f4", (2,)), ("hits", "i4"), ("seen", "M8[D]")])
BODIES = np.array([(k / 2, (k, -k), 3 - k, DAYS[k]) for k in range(4)], BODY)
NAMED = np.array([("b", 2.0), ("a", 1.0)], [("name", "U4"), ("size", "f8")])
PAIR = [("at", "i8"), ("size", "f8")]


def sessions(stamps, pause):
    count, last = 1, stamps[0]
    for stamp in stamps[1:]:
        if stamp - last > pause:
            count += 1
        last = stamp
    return count, last


def hourly(start, stop):
    times = []
    while start < stop:
        times.append(start)
        start += HOUR
    return np.array(times), len(times)


def shifted(stamps, spans):
    stamps[1:] += spans[1:]
    stamps[0] = "2000-01-01"
    return stamps, stamps[::2]


def drift(bodies, step):
    for body in bodies:
        if body["hits"] > 1:
            body["mass"] += step * body["at"][1]
    bodies["hits"] -= 1
    return bodies["mass"].sum(), bodies[1:], bodies[2]


def swapped(bodies):
    bodies[0], bodies[1] = bodies[1].copy(), bodies[0]
    bodies[2:] = bodies[:2]
    mass, at, hits, seen = bodies[3]
    return mass, at, hits, seen


def collected(x):
    hits, count = np.zeros(len(x), PAIR), 0
    for position, value in enumerate(x):
        if value > 1.5:
            hits[count] = position, value
            count += 1
    return hits[:count], hits["size"]


def heaviest(bodies):
    best = bodies[0]
    for body in bodies:
        if body["mass"] > best["mass"]:
            best = body
    best["hits"] = -1
    return best


def grown(named):
    named["size"] *= 2
    return named[1:], named[0]["size"]


CALLS = [
    (sessions, STAMPS, np.timedelta64(10, "m")),
    (hourly, STAMPS[0], STAMPS[1] + 3 * HOUR),
    (shifted, STAMPS, SPANS),
    (lambda a, b: (a - b, a < b, a != b, a == b, np.maximum(a, b), b[0] >= a), DAYS, STAMPS),
    (lambda a, s: (a + s, s + a, a - 1, -s, abs(s), s * 3, 2 * s[0], s / HOUR), STAMPS, SPANS),
    (lambda s: (s * 0.5, s / 4, s[:2] // s[0], s[:2] % HOUR, s.sum(), s[:2].mean()), SPANS),
    (
        lambda a: [a.astype(d) for d in ("M8[D]", "M8[ms]", "M8[M]", "M8[W]", "i8", "M8[7m]")],
        STAMPS,
    ),
    (lambda n: (n.astype("M8[s]").astype("M8[D]"), n.view("m8[h]")), np.array([-1, 86400])),
    (lambda a: (a.max(), a.min(), a[2:].max(), np.diff(a), np.isnat(a), np.sort(a)), DAYS),
    (lambda a, x: (x[~np.isnat(a)], a[x > 0], np.where(x > 0, a, STAMPS)), DAYS, X),
    (lambda a: (np.searchsorted(np.sort(a), STAMPS), np.argsort(a), np.unique(a)), DAYS),
    (lambda a: (np.concatenate([a, STAMPS]), a.reshape(2, 2).T, len(a), a.shape, a.dtype), DAYS),
    (lambda a: (np.zeros_like(a), np.full(2, a[0]), np.ones(2, "m8[s]"), a.copy()), DAYS),
    (lambda n: np.datetime64("2020-02-27") + np.timedelta64(n, "D"), 3),
    (lambda a, b: (a if a > b else b, np.arange(a, a + 3), a.item(), f"{b}"), DAYS[0], STAMPS[0]),
    (lambda s: (1 if s[0] else 2, 1 if s[3] else 2, isinstance(s[0], np.timedelta64)), SPANS),
    (lambda a: a + a, DAYS),
    (lambda a: a[7], DAYS),
    (drift, BODIES, 0.5),
    (swapped, BODIES),
    (collected, X),
    (heaviest, BODIES),
    (grown, NAMED),
    (lambda b: (b[b["mass"] > 0.7], b[[2, 0]]["at"], b[..., 1], b["seen"] - DAYS[0]), BODIES),
    (lambda b: (np.concatenate([b, b[:1]]), np.sort(b, order="hits"), b == b[1]), BODIES),
    (lambda x: (np.ones(2, PAIR), np.array([(1, x[0]), (2, 3)], PAIR), np.zeros(1, BODY)), X),
    (lambda b: (len(b), len(b[0]), b[0][2], b.dtype.names, np.zeros_like(b)), BODIES),
    (lambda b: b["weight"], BODIES),
    (lambda r: r[0].x + r["v"], np.rec.fromarrays([X, X], names="x,v").view(np.ndarray)),
]


def leaves(value):
    is_nest = isinstance(value, tuple | list)
    return [leaf for part in value for leaf in leaves(part)] if is_nest else [value]


def outcome(function, args):
    """The types and bytes of the results and arguments, and which of them share memory."""
    args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    try:
        seen = [*leaves(function(*args)), *args]
    except (TypeError, IndexError, ValueError) as error:
        return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
    arrays = [np.asarray(it) for it in seen if isinstance(it, np.ndarray | np.void)]
    sharing = [np.shares_memory(one, other) for one in arrays for other in arrays]
    return [
        (getattr(it, "dtype", None), isinstance(it, np.ndarray), np.shape(it), str(it))
        for it in seen
    ], sharing


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__.strip("<>"))
def test_calls(call, backend):
    function, *args = call
    static = dy2st.to_static(function, backend=backend)
    assert outcome(static, args) == outcome(static, args) == outcome(function, args)
    assert static.cache_info().misses == 1


def test_another_unit_or_layout_gets_another_graph():
    static = dy2st.to_static(lambda step: step + HOUR, backend="numpy")
    assert [static(np.timedelta64(2, unit)) for unit in "hm"] == [3 * HOUR, np.timedelta64(62, "m")]
    first = dy2st.to_static(lambda records: records[0][0], backend="numpy")
    assert (first(np.array([(1, 2.5)], PAIR)), first(np.array([(2.5, 1)], PAIR[::-1]))) == (1, 2.5)


def test_slopes_pass_through_fields(dy2st_check):
    def energy(x):
        hits = collected(x)[0]
        return np.sum(hits["size"] ** 2 * hits["at"])

    dy2st_check(energy, X, grad=(0,))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda named: named["name"], [NAMED]),
        (lambda named: named.copy(), [NAMED]),
        (lambda bodies: bodies[["mass", "hits"]], [BODIES]),
        (lambda days: days.sort(), [DAYS]),
        (lambda days: days.tolist(), [DAYS]),
        (lambda bodies, mass: (drift(bodies, 1.0), mass[0]), [BODIES, BODIES["mass"]]),
    ],
)
def test_refusals(function, args):
    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(function, backend="numpy")(*args)


HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.filterwarnings("ignore")
def test_every_float16_gives_numpys_bits(backend):
    def program(x, wide):
        y, many = x[::-1].copy(), np.full(3000, 300, np.float16)
        for k in range(len(many)):
            y[k] += x[k] * 2
        narrowed = wide.astype(np.float16), wide.astype(np.float32).astype(np.float16)
        arithmetic = (
            x + y,
            x * y,
            x / y,
            np.sqrt(x),
            -x,
            x * 0.1,
            np.where(x < y, x, 1),
            x[5] - y[9],
        )
        totals = many.mean(), many.std(), np.cumsum(many / 300), (many / 900).sum(), x[:99] @ y[:99]
        return *narrowed, *arithmetic, *totals, x.astype(float), x[:0x7000].astype(int), x.any()

    middles = (HALVES[:-1].astype(float) + HALVES[1:]) / 2
    wide = np.concatenate(
        [middles, np.nextafter(middles, 0), np.nextafter(middles, 1e9), [65519.9]]
    )
    got = dy2st.to_static(program, backend=backend)(HALVES, wide)
    for mine, theirs in zip(got, program(HALVES, wide), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def test_a_slope_passes_through_float16():
    slope = dy2st.grad(lambda x: (x.astype(np.float16) ** 2).astype(float).mean())(X)
    np.testing.assert_array_equal(slope, X / 2, strict=True)


@pytest.mark.parametrize("argument", [DAYS, BODIES])
def test_saving_is_refused(argument, tmp_path):
    with pytest.raises(dy2st.ConversionError, match="holds dates or records"):
        dy2st.save(dy2st.to_static(lambda x: len(x[1:])), tmp_path / "f.dy2st", argument)


def test_a_message_keeps_the_dates_as_they_were():
    def function(days):
        text = f"{days}"
        days[0] += 1
        return text

    assert dy2st.to_static(function, backend="numpy")(DAYS.copy()) == function(DAYS.copy())


def test_a_gradient_by_records_is_refused():
    with pytest.raises(dy2st.ConversionError, match="record array"):
        dy2st.grad(lambda p: (p["rate"] * p["bodies"]["mass"]).sum())({"rate": X, "bodies": BODIES})

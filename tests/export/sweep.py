"""Each kind of operation on each dtype, at the values where engines differ."""

import numpy as np

DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()]

_EXACT = "floor ceil trunc rint absolute sign negative isnan isinf isfinite logical_not invert"
_PAIRED = """add subtract multiply divide floor_divide remainder fmod maximum minimum less equal
    greater_equal not_equal copysign bitwise_and bitwise_or bitwise_xor left_shift right_shift"""
_ROUNDED = """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
    tanh arcsinh arccosh arctanh"""


def edges(dtype):
    if dtype.kind == "b":
        return np.array([True, False, False, True])
    if dtype.kind == "f":
        top = np.finfo(dtype).max
        sizes = [0, 1e-15, 1e-5, 0.1, 0.5, 1, 2.5, 3, 49, 89, 710, 1e18, top, np.inf]
        return np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    low, top = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [0, 1, 2, 3, 7, 8, 64, 100, top // 2, top // 2 + 1, top - 1, top]
    return np.array(numbers + [-1, -2, -7, low + 1, low] * (low < 0), dtype)


def _table(x):
    return np.stack([x, x[::-1]])


def _written(x):
    out = x.copy()
    out[1:3] = x[:2]
    out[[0, 0]] = x[2:4]
    out[::2] += x[::-2]
    np.add.at(out, [1, 1], x[-2:])
    return out


def _paired(ufunc):
    return lambda x: ufunc(x[:, None], x)


def _whole_numbers(x):
    """Functions whose true result is a whole number, and a branch could see if it were not."""
    k = np.arange(-10, 11).astype(x.dtype) + x[0]
    tens = np.array([1, 10, 1e3, 1e5, 1e7, 1e9, 1e10], x.dtype) + x[0]
    return np.log2(np.exp2(k * 3 - 1)), np.floor(np.log10(tens)), np.cbrt(tens[::2] ** 3)[:2]


EXACT = {
    **{name: getattr(np, name) for name in _EXACT.split()},
    **{name: _paired(getattr(np, name)) for name in _PAIRED.split()},
    **{f"as {dtype}": lambda x, to=dtype: x.astype(to) for dtype in map(np.dtype, "?fd")},
    "sqrt": np.sqrt,
    "signbit": lambda x: np.signbit(x[:-1]),
    "narrowed": lambda x: x.astype(np.int8).astype(np.int64) if x.dtype.kind != "f" else x,
    "wrapped twice": lambda x: (x + x) // 3,
    "power of integers": lambda x: x[:, None] ** x[x.size // 8 : 8] if x.dtype.kind != "f" else x,
    "across signs": lambda x: x[:, None] < x.astype(np.int64) if x.dtype.kind != "f" else x,
    "by constants": lambda x: (x / 49, (x + 2.0**52) - 2.0**52, x * 0.1 * 10, x + 0, x**2),
    "by a reciprocal": lambda x: 1 / x[:9] * x[8::-1] if len(x) > 9 else x,
    "where": lambda x: np.where(x[:, None] > x, x[:, None], x),
    "extremes": lambda x: (x[1:-1].max(), x[1:].min(), _table(x[1:5]).max(axis=0)),
    "positions": lambda x: (x.argmax(), x[:-1].argmin(), _table(x).argmax(axis=0)),
    "any and all": lambda x: (x.any(), x.all(), x[:0].all(), _table(x).any(axis=0)),
    "cumsum": lambda x: np.cumsum(x if x.dtype.kind != "f" else x[4:10], dtype=x.dtype),
    "sort": lambda x: (np.sort(x[1:]), np.argsort(x, stable=True)),
    "searchsorted": lambda x: np.searchsorted(np.sort(x), x),
    "views": lambda x: (_table(x).T[::-2], np.diagonal(_table(x)), x[[2, 0]], x[:0]),
    "written": _written,
    "whole numbers": lambda x: _whole_numbers(x) if x.dtype.kind == "f" else x,
}
ROUNDED = {
    **{name: getattr(np, name) for name in _ROUNDED.split()},
    **{name: _paired(getattr(np, name)) for name in ("hypot", "arctan2")},
    "power": lambda x: x[:, None] ** x if x.dtype.kind == "f" else x,
    "sums": lambda x: (
        x[:12].sum(),
        _table(x).sum(axis=0),
        x[:0].sum(),
        x[1:10].sum(dtype=x.dtype),
    ),
    "products": lambda x: (x[1:10].prod(), _table(x).prod(axis=0), x[:0].prod()),
    "matmul": lambda x: _table(x[:12]) @ _table(x[:12]).T,
}


def operations(dtype):
    """Those that NumPy has for a dtype. Elementary functions cast integers first."""
    found = {}
    for name, function in (EXACT | ROUNDED).items():
        if (
            dtype.kind == "f"
            or name not in f"{_ROUNDED} sqrt rint hypot arctan2 copysign signbit".split()
        ):
            try:
                with np.errstate(all="ignore"):
                    function(edges(dtype))
            except TypeError:
                continue
            found[name] = function
    return found


def applied(x, operations):
    return {name: function(x) for name, function in operations.items()}


def assert_numpys(name, results, expected, flushed=False):
    """With `flushed`, a subnormal result is zero."""
    pairs = zip(
        *(it if isinstance(it, tuple) else (it,) for it in (results, expected)), strict=True
    )
    for got, want in (map(np.asarray, pair) for pair in pairs):
        if flushed and want.dtype.kind == "f":
            want = np.where(abs(want) < np.finfo(want.dtype).tiny, np.copysign(0, want), want)
        if name in ROUNDED and want.dtype.kind == "f":
            info = np.finfo(want.dtype)
            np.testing.assert_allclose(
                got, want, 4 * info.eps, info.tiny, err_msg=name, strict=True
            )
        else:
            np.testing.assert_array_equal(got, want, name, strict=True)
        if want.dtype.kind == "f" and name not in ("maximum", "minimum", "sort", "sums"):
            zeros = want == 0
            np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]), name)

"""`scipy.signal`: convolutions and linear filters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import signal

from dy2st.library.scipy.ndimage import convolve1d
from dy2st.library.scipy.primitives import (
    accept,
    at_trace_time,
    constant,
    expect,
    primitive,
    second_opinion,
)
from dy2st.library.scipy.support import along, axis_index, covers, is_integer

TRACED = True

_BOUNDARIES = {
    **dict.fromkeys(["fill", "pad"], "constant"),
    **dict.fromkeys(["wrap", "circular"], "wrap"),
    **dict.fromkeys(["symm", "symmetric"], "symmetric"),
}


def _inexact(*given: Any) -> list[Any]:
    arrays = [np.asarray(array) for array in given]
    dtype = np.result_type(*arrays)
    accept(dtype.char in "fdFD")
    return [np.asarray(array, dtype) for array in arrays]


def _pair(in1: Any, in2: Any, mode: Any) -> tuple[Any, Any]:
    """The larger comes first, where that is needed."""
    x, kernel = _inexact(in1, in2)
    accept(
        x.ndim == kernel.ndim > 0, mode in ("full", "same", "valid"), x.size > 0, kernel.size > 0
    )
    sizes = list(zip(x.shape, kernel.shape))
    if mode != "valid" or all([size >= taps for size, taps in sizes]):
        return x, kernel
    is_inside = all([size <= taps for size, taps in sizes])
    expect(is_inside, ValueError, "For 'valid' mode, one must be at least as large as the other")
    return kernel, x


def _wanted(x: Any, kernel: Any, mode: str, leans_right: bool = False) -> list[tuple[Any, Any]]:
    """For each axis: where the result starts in the full one, and its length."""
    sizes = zip(x.shape, kernel.shape)
    if mode == "same":
        return [((taps - 1 + leans_right) // 2, size) for size, taps in sizes]
    if mode == "full":
        return [(0, size + taps - 1) for size, taps in sizes]
    return [(taps - 1, size - taps + 1) for size, taps in sizes]


def _directly(x: Any, kernel: Any, wanted: Any, padding: Any = "constant", fill: Any = 0) -> Any:
    margins = [
        (taps - 1 - start, start + count - size)
        for size, taps, (start, count) in zip(x.shape, kernel.shape, wanted)
    ]
    options = {"constant_values": fill} if padding == "constant" else {}
    wide = np.result_type(x, float)
    padded, weights = np.pad(x.astype(wide), margins, padding, **options), np.flip(kernel)
    return primitive("stencil", padded, weights.astype(wide), skips_zeros=False).astype(x.dtype)


def _smooth_size(size: Any) -> Any:
    """At most a quarter larger, and with no prime factor past 7."""
    unit = 1 << max(int(math.log2(size)) - 2, 0)
    return (size + unit - 1) // unit * unit


def _by_transform(x: Any, kernel: Any, wanted: Any, axes: Any) -> Any:
    shape = [_smooth_size(x.shape[axis] + kernel.shape[axis] - 1) for axis in axes]
    there, back = (
        (np.fft.rfftn, np.fft.irfftn) if x.dtype.kind == "f" else (np.fft.fftn, np.fft.ifftn)
    )
    full = back(there(x, shape, axes) * there(kernel, shape, axes), shape, axes)
    found = np.empty([count for _, count in wanted], x.dtype)
    found[...] = full[tuple([slice(start, start + count) for start, count in wanted])]
    return found


def _convolved(x: Any, kernel: Any, mode: str, patience: float) -> Any:
    """By a transform only if the sums would take this many times as many steps."""
    wanted = _wanted(x, kernel, mode)
    count = math.prod([size + taps - 1.0 for size, taps in zip(x.shape, kernel.shape)])
    steps = math.prod([float(size) for _, size in wanted]) * kernel.size
    if steps > patience * count * math.log2(count + 1):
        found = _by_transform(x, kernel, wanted, list(range(x.ndim)))
    else:
        found = _directly(x, kernel, wanted)
    return second_opinion(found, not np.isfinite(found).all())  # each way spreads a NaN differently


@covers(signal.convolve)
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    """A transform loses the small elements' digits, so it is used only where SciPy's would be."""
    accept(method in ("auto", "direct", "fft"))
    x, kernel = _pair(in1, in2, mode)
    usual = 8 if x.ndim > 1 else 32 + 1e6 / (x.size + kernel.size)
    return _convolved(x, kernel, mode, {"auto": usual, "direct": math.inf, "fft": 8}[method])


@covers(signal.correlate)
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    accept(method != "direct" or np.asarray(in1).dtype == np.asarray(in2).dtype)
    return convolve(in1, np.flip(in2).conj(), mode, method)


@covers(signal.fftconvolve, signal.oaconvolve)
def fftconvolve(in1: Any, in2: Any, mode: Any = "full") -> Any:
    accept(np.asarray(in1).dtype == np.asarray(in2).dtype)
    accept(mode != "valid" or np.ndim(in1) == 1 or 1 not in np.shape(in1) + np.shape(in2))
    return convolve(in1, in2, mode, "fft")


def _convolved2d(in1: Any, in2: Any, mode: Any, boundary: Any, fill: Any, leans: bool) -> Any:
    accept(np.ndim(in1) == 2, boundary in _BOUNDARIES, isinstance(fill, (int, float)))
    x, kernel = _pair(in1, in2, mode)
    return _directly(x, kernel, _wanted(x, kernel, mode, leans), _BOUNDARIES[boundary], fill)


@covers(signal.convolve2d)
def convolve2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Any:
    return _convolved2d(in1, in2, mode, boundary, fillvalue, False)


@covers(signal.correlate2d)
def correlate2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Any:
    accept(mode != "valid" or not (np.iscomplexobj(in1) or np.iscomplexobj(in2)))
    return _convolved2d(in1, np.flip(in2).conj(), mode, boundary, fillvalue, True)


def _lines(x: Any, axis: int) -> Any:
    """A matrix of its own, with a row for each line along an axis."""
    x = np.moveaxis(x, axis, -1)
    return x.copy().reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _from_lines(lines: Any, like: Any, axis: int) -> Any:
    shape = like.shape[:axis] + like.shape[axis + 1 :] + lines.shape[1:]
    return np.moveaxis(lines.reshape(shape), -1, axis)


def _state_shape(x: Any, axis: int, delays: Any) -> tuple[Any, ...]:
    return x.shape[:axis] + (delays,) + x.shape[axis + 1 :]


def _normalised(b: Any, a: Any) -> tuple[Any, Any]:
    """Of one length, and with a leading one in the denominator."""
    accept(b.ndim == a.ndim == 1, b.size > 0, a.size > 0)
    both = np.zeros((2, max(len(b), len(a))), b.dtype)
    both[0, : len(b)], both[1, : len(a)] = b / a[0], a / a[0]
    return both[0], both[1]


def _recur(b: Any, a: Any, lines: Any, states: Any) -> None:
    """The transposed direct form, in place. Each state ends in a spare zero."""
    for line in range(len(lines)):
        state = states[line].copy()
        for k in range(lines.shape[1]):
            sample = lines[line, k]
            lines[line, k] = out = state[0] + b[0] * sample
            for delay in range(1, len(b)):
                state[delay - 1] = state[delay] + sample * b[delay] - out * a[delay]
        states[line] = state


def _filtered(b: Any, a: Any, x: Any, axis: int, zi: Any) -> tuple[Any, Any]:
    lines, is_recursive = _lines(x, axis), len(a) > 1
    b, a = _normalised(b, a)
    states = np.zeros((len(lines), len(b)), x.dtype)
    if zi is not None:
        shape = _state_shape(x, axis, len(b) - 1)
        fits = zi.ndim == x.ndim and zi.shape[axis] == len(b) - 1
        expect(fits, ValueError, "Unexpected shape for zi")
        states[:, :-1] = _lines(np.broadcast_to(zi, shape), axis)
    if is_recursive:
        _recur(b, a, lines, states)
    else:
        full = _directly(lines, b[None], _wanted(lines, b[None], "full"))
        full[:, : len(b)] += states
        lines[...], states[:, :-1] = full[:, : lines.shape[1]], full[:, lines.shape[1] :]
    return _from_lines(lines, x, axis), _from_lines(states[:, :-1].copy(), x, axis)


@covers(signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    b, a, x, *state = _inexact(np.atleast_1d(b), np.atleast_1d(a), x, *[zi] * (zi is not None))
    accept(x.size > 0)
    found = _filtered(b, a, x, axis_index(axis, x.ndim), state[0] if state else None)
    return second_opinion(found if state else found[0], _is_doubtful(b, a) or _is_wild(x))


def _is_doubtful(b: Any, a: Any) -> Any:
    return not 0 < abs(a[0]) < np.inf or not np.isfinite(b).all()


def _is_wild(x: Any) -> Any:
    """SciPy's compiled code has its own complex products, which differ at an infinity."""
    return x.dtype.kind == "c" and not np.isfinite(x).all()


def _steady_state(b: Any, a: Any) -> Any:
    """After a long run of ones, each delay holds the sum of what the later ones add."""
    b, a = _normalised(b, a)
    return np.cumsum((b - b.sum() / a.sum() * a)[:0:-1])[::-1].copy()


def _has_no_steady_state(b: Any, a: Any) -> Any:
    noise = np.abs(a).sum() * np.finfo(a.dtype).eps
    return _is_doubtful(b, a) or not abs(a.sum()) > 8 * noise or max(len(a), len(b)) < 2


@covers(signal.lfilter_zi)
def lfilter_zi(b: Any, a: Any) -> Any:
    b, a = _inexact(np.atleast_1d(b), np.atleast_1d(a))
    return second_opinion(_steady_state(b, a), _has_no_steady_state(b, a))


def _both_ways(run: Any, x: Any, axis: int, padtype: Any, padlen: Any, usual: Any) -> Any:
    """`run(x, first)` filters from the steady state at the level of the first samples."""
    accept(padtype in ("odd", "even", "constant", None), padlen is None or is_integer(padlen))
    edge = 0 if padtype is None else int(usual if padlen is None else padlen)
    accept(edge >= 0)
    expect(x.shape[axis] > edge, ValueError, "The length of x must be greater than padlen.")
    first, last = x[along(axis, 0, 1)], x[along(axis, -1, None)]
    before, after = x[along(axis, edge, 0, -1)], x[along(axis, -2, -edge - 2, -1)]
    if padtype == "odd":
        before, after = 2 * first - before, 2 * last - after
    elif padtype == "constant":
        before, after = np.broadcast_to(first, before.shape), np.broadcast_to(last, after.shape)
    y = np.concatenate([before, x, after], axis)
    for _ in range(2):
        y = np.flip(run(y, y[along(axis, 0, 1)]), axis)
    found = np.empty(x.shape, y.dtype)
    found[...] = y[along(axis, edge, edge + x.shape[axis])]
    return found


@covers(signal.filtfilt)
def filtfilt(
    b: Any, a: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None
) -> Any:
    (x,), (b, a, _) = _inexact(x), _inexact(np.atleast_1d(b), np.atleast_1d(a), x)
    axis, steady = axis_index(axis, x.ndim), _steady_state(b, a)
    steady = steady.reshape((len(steady),) + (1,) * (x.ndim - 1 - axis))

    def run(samples: Any, first: Any) -> Any:
        return _filtered(b, a, samples.astype(b.dtype), axis, steady * first)[0]

    found = _both_ways(run, x, axis, padtype, padlen, 3 * max(len(a), len(b)))
    return second_opinion(found, _has_no_steady_state(b, a) or _is_wild(x))


def _sections(sos: Any) -> Any:
    accept(sos.ndim in (1, 2))
    sos = np.atleast_2d(sos)
    expect(sos.shape[1] == 6, ValueError, "sos array must be shape (n_sections, 6)")
    expect((sos[:, 3] == 1).all(), ValueError, "sos[:, 3] should be all ones")
    return sos


def _cascaded(sos: Any, x: Any, axis: int, zi: Any) -> tuple[Any, Any]:
    lines = _lines(x, axis)
    states = _lines(zi, axis + 1).reshape(len(sos), len(lines), 2)
    for line in range(len(lines)):
        z = states[:, line].copy()
        for k in range(lines.shape[1]):
            sample = lines[line, k]
            for s in range(len(sos)):
                out = sos[s, 0] * sample + z[s, 0]
                z[s, 0] = sos[s, 1] * sample - sos[s, 4] * out + z[s, 1]
                z[s, 1] = sos[s, 2] * sample - sos[s, 5] * out
                sample = out
            lines[line, k] = sample
        states[:, line] = z
    return _from_lines(lines, x, axis), _from_lines(states.reshape(-1, 2), zi, axis + 1)


@covers(signal.sosfilt)
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    sos, x, *state = _inexact(sos, x, *[zi] * (zi is not None))
    accept(x.size > 0)
    sos, axis = _sections(sos), axis_index(axis, x.ndim)
    shape = (len(sos), *_state_shape(x, axis, 2))
    if not state:
        return second_opinion(_cascaded(sos, x, axis, np.zeros(shape, x.dtype))[0], _is_wild(x))
    accept(state[0].ndim == len(shape))
    expect(state[0].shape == shape, ValueError, "Invalid zi shape.")
    return second_opinion(_cascaded(sos, x, axis, state[0]), _is_wild(x))


def _steady_sections(sos: Any) -> tuple[Any, Any]:
    """Their states, and whether any has none."""
    states, level, is_doubtful = np.empty((len(sos), 2), sos.dtype), sos.dtype.type(1), False
    for s in range(len(sos)):
        b, a = sos[s, :3], sos[s, 3:]
        states[s], level = level * _steady_state(b, a), level * (b.sum() / a.sum())
        is_doubtful |= bool(_has_no_steady_state(b, a))
    return states, is_doubtful


@covers(signal.sosfilt_zi)
def sosfilt_zi(sos: Any) -> Any:
    (sos,) = _inexact(sos)
    accept(sos.ndim == 2)
    expect(sos.shape[1] == 6, ValueError, "sos must be shape (n_sections, 6)")
    return second_opinion(*_steady_sections(sos))


@covers(signal.sosfiltfilt)
def sosfiltfilt(sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    (x,), (sos, _) = _inexact(x), _inexact(sos, x)
    sos, axis = _sections(sos), axis_index(axis, x.ndim)
    steady, is_doubtful = _steady_sections(sos)
    steady = steady.reshape((len(sos),) + (1,) * axis + (2,) + (1,) * (x.ndim - 1 - axis))

    def run(samples: Any, first: Any) -> Any:
        return _cascaded(sos, samples.astype(sos.dtype), axis, steady * first)[0]

    taps = 2 * len(sos) + 1 - min((sos[:, 2] == 0).sum(), (sos[:, 5] == 0).sum())
    found = _both_ways(run, x, axis, padtype, padlen, 3 * taps)
    return second_opinion(found, is_doubtful or _is_wild(x))


@covers(signal.detrend)
def detrend(data: Any, axis: Any = -1, type: Any = "linear") -> Any:
    data = np.asarray(data)
    accept(type in ("linear", "l", "constant", "c"), data.dtype != np.float16)
    axis = axis_index(axis, data.ndim)
    centred = data - np.mean(data, axis, keepdims=True)
    if type in ("constant", "c"):
        return centred
    expect(np.isfinite(data).all(), ValueError, "array must not contain infs or NaNs")
    size = data.shape[axis]
    accept(size > 0)
    ramp = (np.arange(size) - (size - 1) / 2).reshape((size,) + (1,) * (data.ndim - 1 - axis))
    slope = (centred * ramp).sum(axis, keepdims=True) / max((size * size - 1.0) * size / 12, 0.5)
    return (centred - slope * ramp).astype(centred.dtype)


@covers(signal.hilbert)
def hilbert(x: Any, N: Any = None, axis: Any = -1) -> Any:
    x = np.asarray(x)
    accept(x.dtype.char in "fd", N is None or is_integer(N))
    axis = axis_index(axis, x.ndim)
    spectrum = np.fft.fft(x, N, axis)
    size = spectrum.shape[axis]
    k = np.arange(size).reshape((size,) + (1,) * (x.ndim - 1 - axis))
    doubled = np.where((k == 0) | (2 * k == size), spectrum, 2 * spectrum)
    return np.fft.ifft(np.where(2 * k <= size, doubled, 0), axis=axis)


def _savgol_rows(window: int, *options: Any) -> Any:
    """Row k gives the fit at the k-th sample of a window."""
    return signal.savgol_filter(np.eye(window), window, *options, axis=0)


@covers(signal.savgol_filter)
def savgol_filter(
    x: Any,
    window_length: Any,
    polyorder: Any,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: Any = "interp",
    cval: Any = 0.0,
) -> Any:
    x = np.asarray(x)
    accept(x.dtype.char in "fd", mode in ("interp", "mirror", "constant", "nearest", "wrap"))
    axis, window = axis_index(axis, x.ndim), constant(window_length)
    weights = at_trace_time(signal.savgol_coeffs, window, polyorder, deriv) / delta**deriv
    if mode != "interp":
        return convolve1d(x, weights, axis, mode, cval)
    expect(window <= x.shape[axis], ValueError, "window_length must not exceed the size of x.")
    found, half = convolve1d(x, weights, axis, "constant"), window // 2
    rows = at_trace_time(_savgol_rows, window, polyorder, deriv) / delta**deriv
    lines, fitted = np.moveaxis(x, axis, -1), np.moveaxis(found, axis, -1)
    fitted[..., :half] = lines[..., :window] @ rows[:half].T
    fitted[..., x.shape[axis] - half :] = lines[..., -window:] @ rows[window - half :].T
    return second_opinion(found, not np.isfinite(found).all())

"""`scipy.fft`, by way of `np.fft`, which has the same algorithms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from dy2st.library.scipy.primitives import accept, constant, expect
from dy2st.library.scipy.support import (
    along,
    axis_index,
    covers,
    if_finite,
    is_integer,
    is_sequence,
)

TRACED = True

_NORMS = (None, "backward", "ortho", "forward")


def _samples(x: Any, norm: Any) -> Any:
    x = np.asarray(x)
    accept(norm in _NORMS, x.dtype.kind in "biufc", x.dtype != np.float16)
    return x if x.dtype.kind in "fc" else x.astype(float)


def _from_half(x: Any, axes: list[int], norm: Any) -> Any:
    """Half of the spectrum of real samples mirrors the other."""
    half, last = np.fft.rfftn(x, None, axes, norm), axes[-1]
    mirrored = half[along(last, (x.shape[last] - 1) // 2, 0, -1)].conj()
    for axis in axes[:-1]:
        mirrored = np.roll(np.flip(mirrored, axis), 1, axis)
    spectrum = np.empty(x.shape, half.dtype)
    spectrum[along(last, 0, half.shape[last])] = half
    spectrum[along(last, half.shape[last], None)] = mirrored
    return spectrum


def one_axis(transform: Any) -> Callable[..., Any]:
    def stand_in(
        x: Any, n: Any = None, axis: Any = -1, norm: Any = None, workers: Any = None
    ) -> Any:
        x = _samples(x, norm)
        accept(n is None or is_integer(n), workers is None or workers == -1 or workers > 0)
        if transform is np.fft.fft and x.dtype.kind == "f" and n is None:
            return _from_half(x, [axis_index(axis, x.ndim)], norm)
        found = np.ascontiguousarray(transform(x, n, axis_index(axis, x.ndim), norm))
        is_alike = x.dtype.kind == "c" or transform is np.fft.rfft
        return found if is_alike else if_finite(found, x)

    return stand_in


def many_axes(transform: Any, usual_axes: Any) -> Callable[..., Any]:
    def stand_in(
        x: Any, s: Any = None, axes: Any = usual_axes, norm: Any = None, workers: Any = None
    ) -> Any:
        x = _samples(x, norm)
        accept(s is None or is_sequence(s), workers is None or workers == -1 or workers > 0)
        axes = _axes(axes, x.ndim, s)
        accept(s is None or len(s) == len(axes), x.size > 0)
        accept(transform is not np.fft.irfftn or s is not None or x.shape[axes[-1]] > 1)
        if transform is np.fft.fftn and x.dtype.kind == "f" and s is None:
            return if_finite(_from_half(x, axes, norm), x)
        return if_finite(np.ascontiguousarray(transform(x, s, axes, norm)), x)

    return stand_in


def _axes(axes: Any, rank: int, sizes: Any) -> list[int]:
    if axes is None:
        axes = range(-rank if sizes is None else -len(sizes), 0)
    axes = [axis_index(axis, rank) for axis in (axes if is_sequence(axes) else [axes])]
    accept(len(set(axes)) == len(axes) > 0)
    return axes


for _name in ("fft", "ifft", "rfft", "irfft"):
    _many = getattr(np.fft, f"{_name}n")
    covers(getattr(fft, _name))(one_axis(getattr(np.fft, _name)))
    covers(getattr(fft, f"{_name}2"))(many_axes(_many, (-2, -1)))
    covers(getattr(fft, f"{_name}n"))(many_axes(_many, None))


def _as_in_numpy(function: Any) -> Callable[..., Any]:
    def frequencies(n: Any, d: Any = 1.0) -> Any:
        return function(n, d)

    def shifted(x: Any, axes: Any = None) -> Any:
        return function(x, axes)

    return shifted if function.__name__.endswith("shift") else frequencies


for _name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift"):
    covers(getattr(fft, _name))(_as_in_numpy(getattr(np.fft, _name)))


def _turns(steps: Any, size: Any, like: Any) -> Any:
    angles = np.pi * steps / (2 * size)
    return (np.cos(angles) - 1j * np.sin(angles)).astype(np.result_type(like, np.complex64))


def _cosines(x: Any, kind: int) -> Any:
    """Along the last axis, and never scaled. Kinds 2 and 3 are by Makhoul's reordering."""
    size = x.shape[-1]
    half, k = size // 2 + 1, np.arange(size)
    if kind == 1:
        return np.fft.rfft(np.concatenate([x, x[..., -2:0:-1]], axis=-1))[..., k].real * 1
    if kind == 4:
        spectrum = np.fft.fft(x * _turns(k, size, x), 2 * size)[..., k]
        return 2 * (spectrum * _turns(k + 0.5, size, x)).real
    turns = _turns(np.arange(half), size, x)
    if kind == 2:
        spectrum = np.fft.rfft(x[..., np.minimum(2 * k, 2 * (size - k) - 1)]) * turns
        mirrored = spectrum[..., np.minimum(k, size - k)]
        return 2 * np.where(k < half, mirrored.real, -mirrored.imag)
    mirrored = np.where(np.arange(half) > 0, x[..., -np.arange(half)], 0)
    waves = np.fft.irfft((x[..., :half] - 1j * mirrored) * turns.conj(), size, norm="forward")
    return waves[..., np.where(k % 2, size - 1 - k // 2, k // 2)]


def _sines(x: Any, kind: int) -> Any:
    size = x.shape[-1]
    if kind == 1:
        padded = np.concatenate([np.zeros_like(x[..., :1]), x], axis=-1)
        return -2 * np.fft.rfft(padded, 2 * size + 2)[..., np.arange(size) + 1].imag
    signs = (1 - np.arange(size) % 2 * 2).astype(x.dtype)
    return _cosines(x * signs, 2)[..., ::-1] if kind == 2 else _cosines(x[..., ::-1], kind) * signs


def _real_transform(x: Any, is_sine: bool, kind: int, axis: int, norm: Any, inverse: bool) -> Any:
    x, kind = np.moveaxis(x, axis, -1), 5 - kind if inverse and kind in (2, 3) else kind
    size = x.shape[-1]
    expect(size > 0, ValueError, "invalid number of data points (0) specified")
    accept(x.dtype.kind == "f", is_sine or kind != 1 or size > 1)
    period = 2 * (size + (kind == 1) * (1 if is_sine else -1))
    # The ends that have no mirror image weigh less, unless the transform is to be orthogonal.
    k = np.arange(size)
    is_end = (k == 0) | (k == size - 1) if kind == 1 else k == (size - 1 if is_sine else 0)
    has_ends = norm == "ortho" and kind != 4 and not (is_sine and kind == 1)
    weights = np.where(is_end, 2**0.5, 1).astype(x.dtype)
    y = (_sines if is_sine else _cosines)(x * weights if has_ends and kind != 2 else x, kind)
    y = y / weights if has_ends and kind != 3 else y
    if norm == "ortho" or (norm == "forward") != inverse:
        y = y / (period**0.5 if norm == "ortho" else period)
    return np.ascontiguousarray(np.moveaxis(y, -1, axis))


def cover_real_transforms(module: Any, name: str, usual_norm: Any = None) -> None:
    is_sine, inverse = "s" in name, name.startswith("i")

    @covers(getattr(module, f"{name}n"))
    def along_many(x: Any, type: Any = 2, axes: Any = None, norm: Any = None) -> Any:
        found = x = _samples(x, norm)
        accept(is_integer(type), usual_norm is None or norm in (None, "ortho"))
        accept(1 <= constant(type) <= 4)
        for axis in _axes(axes, x.ndim, None):
            found = _real_transform(
                found, is_sine, constant(type), axis, norm or usual_norm, inverse
            )
        return if_finite(found, x)

    @covers(getattr(module, name))
    def along_one(x: Any, type: Any = 2, axis: Any = -1, norm: Any = None) -> Any:
        return along_many(x, type, [axis], norm)


for _name in ("dct", "idct", "dst", "idst"):
    cover_real_transforms(fft, _name)

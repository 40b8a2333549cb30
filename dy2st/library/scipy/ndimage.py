"""`scipy.ndimage`: the linear filters, and the extremes of a box, of arrays of floats."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from dy2st.library.scipy.primitives import accept, expect, primitive, second_opinion, with_slopes
from dy2st.library.scipy.support import along, axis_index, covers, is_integer, is_sequence

TRACED = True

_PADDINGS: dict[str, Any] = {
    **dict.fromkeys(["reflect", "grid-mirror"], "symmetric"),
    **dict.fromkeys(["constant", "grid-constant"], "constant"),
    **dict.fromkeys(["wrap", "grid-wrap"], "wrap"),
    "nearest": "edge",
    "mirror": "reflect",
}


def _image(input: Any) -> Any:
    """How a filter of integers rounds depends on the order of its sums."""
    image = np.asarray(input)
    accept(image.dtype.char in "fd", image.ndim > 0, image.size > 0)
    return image


def _weights(given: Any, rank: int) -> Any:
    weights = np.asarray(given)
    accept(weights.dtype.kind != "c", weights.ndim == rank)
    expect(weights.size > 0, RuntimeError, "no filter weights given")
    return weights.astype(float)


def _for_each(option: Any, count: int) -> list[Any]:
    options = list(option) if is_sequence(option) else [option] * count
    accept(len(options) == count)
    return options


def _axes(axes: Any, rank: int) -> list[int]:
    axes = range(rank) if axes is None else axes if is_sequence(axes) else [axes]
    axes = [axis_index(axis, rank) for axis in axes]
    accept(axes == sorted(set(axes)))
    return axes


def _margins(size: Any, origin: Any) -> tuple[Any, Any]:
    """How far a window reaches before and after the element that it is for."""
    accept(is_integer(size), is_integer(origin))
    expect(size > 0, RuntimeError, "incorrect filter size")
    before = int(size) // 2 + int(origin)
    expect(0 <= before < size, ValueError, "invalid origin")
    return before, int(size) - 1 - before


def _mirrored(size: Any, origin: Any) -> Any:
    """The origin of the same window, back to front."""
    accept(is_integer(size), is_integer(origin))
    return -origin - (1 - size % 2)


def _extended(image: Any, margins: list[tuple[Any, Any]], mode: Any, cval: Any) -> Any:
    """In double precision, which all the filters work in."""
    accept(isinstance(mode, str) and mode in _PADDINGS, isinstance(cval, (int, float, np.floating)))
    if _PADDINGS[mode] == "constant":
        return np.pad(np.asarray(image, float), margins, constant_values=float(cval))
    return np.pad(np.asarray(image, float), margins, _PADDINGS[mode])


def _extended_along(image: Any, axis: int, size: Any, mode: Any, cval: Any, origin: Any) -> Any:
    margins = [(0, 0)] * image.ndim
    margins[axis] = _margins(size, origin)
    return _extended(image, margins, mode, cval)


def _like(image: Any, found: Any) -> Any:
    """With the very shape of the image, which a graph could not always work out."""
    result = np.empty(image.shape, image.dtype)
    result[...] = found
    return result


@covers(ndimage.correlate1d)
def correlate1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    image, weights = _image(input), _weights(weights, 1)
    axis = axis_index(axis, image.ndim)
    padded = _extended_along(image, axis, len(weights), mode, cval, origin)
    weights = weights[(None,) * axis + (slice(None),) + (None,) * (image.ndim - 1 - axis)]
    return _like(image, primitive("stencil", padded, weights, skips_zeros=False))


@covers(ndimage.convolve1d)
def convolve1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    weights = _weights(weights, 1)
    return correlate1d(input, weights[::-1], axis, mode, cval, _mirrored(len(weights), origin))


@covers(ndimage.correlate)
def correlate(
    input: Any, weights: Any, mode: Any = "reflect", cval: Any = 0.0, origin: Any = 0
) -> Any:
    image = _image(input)
    weights = _weights(weights, image.ndim)
    margins = [_margins(*pair) for pair in zip(weights.shape, _for_each(origin, image.ndim))]
    weights = with_slopes(np.where(np.abs(weights) > np.finfo(float).eps, weights, 0), weights)
    padded = _extended(image, margins, mode, cval)
    return _like(image, primitive("stencil", padded, weights, skips_zeros=True))


@covers(ndimage.convolve)
def convolve(
    input: Any, weights: Any, mode: Any = "reflect", cval: Any = 0.0, origin: Any = 0
) -> Any:
    weights = _weights(weights, np.ndim(input))
    origins = [_mirrored(*pair) for pair in zip(weights.shape, _for_each(origin, weights.ndim))]
    return correlate(input, np.flip(weights), mode, cval, origins)


def _bell(sigma: Any, order: int, radius: Any) -> Any:
    """A derivative of the Gaussian, back to front, by the recurrence of Hermite's polynomials."""
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * x**2)
    below, bell = np.zeros(len(x)), bell / bell.sum()
    for k in range(order):
        below, bell = bell, (x * bell - k * below) / (sigma * sigma)
    return bell


@covers(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
) -> Any:
    accept(is_integer(order), radius is None or is_integer(radius), np.ndim(sigma) == 0)
    reach = int(truncate * float(sigma) + 0.5)
    reach = reach if radius is None else int(radius)
    expect(reach >= 0 and order >= 0, ValueError, "the radius and the order must not be negative")
    return correlate1d(input, _bell(sigma, order, reach), axis, mode, cval)


@covers(ndimage.gaussian_filter)
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    image = _image(input)
    axes = _axes(axes, image.ndim)
    options = [_for_each(option, len(axes)) for option in (sigma, order, mode, radius)]
    for axis, sigma, order, mode, radius in zip(axes, *options):
        if sigma > 1e-15:
            image = gaussian_filter1d(image, sigma, axis, order, mode, cval, truncate, radius)
        else:
            image = image.copy()
    return image.copy()


def _gaussian_slopes(input: Any, sigma: Any, order: int, mode: Any, cval: Any) -> list[Any]:
    rank = _image(input).ndim
    accept(isinstance(mode, str))
    orders = [[order * (k == axis) for k in range(rank)] for axis in range(rank)]
    return [gaussian_filter(input, sigma, own, mode, cval) for own in orders]


@covers(ndimage.gaussian_laplace)
def gaussian_laplace(input: Any, sigma: Any, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    return sum(_gaussian_slopes(input, sigma, 2, mode, cval))


@covers(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(
    input: Any, sigma: Any, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    return np.sqrt(sum([slope**2 for slope in _gaussian_slopes(input, sigma, 1, mode, cval)]))


@covers(ndimage.laplace)
def laplace(input: Any, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    modes = enumerate(_for_each(mode, _image(input).ndim))
    return sum([correlate1d(input, [1, -2, 1], axis, own, cval) for axis, own in modes])


def _edges(smoothing: tuple[int, ...]) -> Callable[..., Any]:
    def stand_in(input: Any, axis: Any = -1, mode: Any = "reflect", cval: Any = 0.0) -> Any:
        modes = _for_each(mode, _image(input).ndim)
        axis = axis_index(axis, len(modes))
        image = correlate1d(input, [-1, 0, 1], axis, modes[axis], cval)
        for other, own in enumerate(modes):
            if other != axis:
                image = correlate1d(image, smoothing, other, own, cval)
        return image

    return stand_in


covers(ndimage.sobel)(_edges((1, 2, 1)))
covers(ndimage.prewitt)(_edges((1, 1, 1)))


def _mean(padded: Any, axis: int, size: Any, count: Any) -> Any:
    """By a running sum, so that a NaN reaches the end of its line as it does in SciPy."""
    first = padded[along(axis, 0, size)].sum(axis, keepdims=True)
    changes = padded[along(axis, size, None)] - padded[along(axis, 0, count - 1)]
    return np.cumsum(np.concatenate([first, changes], axis), axis) / size


def _extreme(pick: Any, padded: Any, axis: int, size: Any, count: Any) -> Any:
    """The windows double, and each result is that of two which overlap."""
    width, found = 1, padded
    while 2 * width <= size:
        found = pick(found[along(axis, 0, -width)], found[along(axis, width, None)])
        width *= 2
    return pick(found[along(axis, 0, count)], found[along(axis, size - width, None)])


def _over_windows(pick: Any, image: Any, size: Any, axis: int, *edges: Any) -> Any:
    """The mean, or else the extreme that a function of two arrays picks."""
    given = _extended_along(image, axis, size, *edges), axis, int(size), image.shape[axis]
    return _like(image, _mean(*given) if pick is None else _extreme(pick, *given))


def _box_filter1d(pick: Any) -> Callable[..., Any]:
    def stand_in(
        input: Any,
        size: Any,
        axis: Any = -1,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Any:
        image = _image(input)
        found = _over_windows(pick, image, size, axis_index(axis, image.ndim), mode, cval, origin)
        return second_opinion(found, pick is not None and np.isnan(found).any())

    return stand_in


def _box_filter(*passes: tuple[Any, bool], usual_size: Any = None) -> Callable[..., Any]:
    """Each pass says what to pick, and whether its window is back to front."""

    def stand_in(
        input: Any,
        size: Any = usual_size,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        axes: Any = None,
    ) -> Any:
        image = _image(input)
        axes = _axes(axes, image.ndim)
        options = [_for_each(option, len(axes)) for option in (size, mode, origin)]
        for pick, is_mirrored in passes:
            for axis, size, mode, origin in zip(axes, *options):
                accept(is_integer(size))
                if size > 1:
                    origin = _mirrored(size, origin) if is_mirrored else origin
                    image = _over_windows(pick, image, size, axis, mode, cval, origin)
                else:
                    image = image.copy()
        return second_opinion(image.copy(), usual_size is None and np.isnan(image).any())

    return stand_in


_ERODE, _DILATE = (np.minimum, False), (np.maximum, True)
covers(ndimage.uniform_filter1d)(_box_filter1d(None))
covers(ndimage.minimum_filter1d)(_box_filter1d(np.minimum))
covers(ndimage.maximum_filter1d)(_box_filter1d(np.maximum))
covers(ndimage.uniform_filter)(_box_filter((None, False), usual_size=3))
covers(ndimage.minimum_filter, ndimage.grey_erosion)(_box_filter(_ERODE))
covers(ndimage.maximum_filter)(_box_filter((np.maximum, False)))
covers(ndimage.grey_dilation)(_box_filter(_DILATE))
covers(ndimage.grey_opening)(_box_filter(_ERODE, _DILATE))
covers(ndimage.grey_closing)(_box_filter(_DILATE, _ERODE))

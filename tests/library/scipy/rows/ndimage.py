# ruff: noqa: E501
from scipy import ndimage

__all__ = ["ndimage"]


def named(names):
    return " ".join(f"ndimage.{name}" for name in names.split())


ROWS = {
    named("correlate1d convolve1d correlate convolve"): """
        ndimage.correlate1d(T, x, 1), ndimage.convolve1d(x, y, mode='constant', cval=s, origin=1)
        ndimage.correlate(A, M, mode='wrap'), ndimage.convolve(M, B, mode='mirror', origin=(-1, 0))
        ndimage.convolve(x, [1, 0, 0], mode='nearest')
    """,
    named("gaussian_filter1d gaussian_filter gaussian_laplace gaussian_gradient_magnitude"): """
        ndimage.gaussian_filter1d(x, s, order=3, radius=2), ndimage.gaussian_filter(M, (s, 0))
        ndimage.gaussian_laplace(M, 0.5), ndimage.gaussian_gradient_magnitude(M, 1, mode='nearest')
    """,
    named("laplace sobel prewitt"): "ndimage.laplace(M), ndimage.sobel(M, 0), ndimage.prewitt(x)",
    named("uniform_filter1d uniform_filter"): """
        ndimage.uniform_filter1d(x, 4, mode='wrap'), ndimage.uniform_filter(T, axes=(0, 2))
    """,
    named("minimum_filter1d maximum_filter1d minimum_filter maximum_filter"): """
        ndimage.minimum_filter1d(x, k, origin=-1), ndimage.maximum_filter(M, (2, 3))
    """,
    named("grey_erosion grey_dilation grey_opening grey_closing"): """
        ndimage.grey_dilation(M, 2), ndimage.grey_opening(x, 2), ndimage.grey_closing(y, [3])
    """,
}
NATIVE = "ndimage.correlate1d(T, x, 1)"
VALUES = """
    ndimage.gaussian_filter(i * 9, s), ndimage.median_filter(M, 2), ndimage.label(M > 0.5)
    ndimage.maximum_filter(M, footprint=[[1, 0], [0, 1]]), ndimage.shift(y, s)
    ndimage.correlate1d(x, y, origin=2)
    ndimage.uniform_filter1d(x, k - 2)
    ndimage.correlate(M, x)
"""

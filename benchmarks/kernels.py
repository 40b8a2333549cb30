"""Twenty classic array kernels in plain NumPy, as a test and as a benchmark.

Each has an input maker that takes a random generator and one size. Several write their arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kernel:
    function: Callable
    make_inputs: Callable
    test_size: int
    benchmark_size: int

    def inputs(self, size):
        return self.make_inputs(np.random.default_rng(0), size)


KERNELS = {}


def kernel(make_inputs, test_size, benchmark_size):
    def register(function):
        KERNELS[function.__name__] = Kernel(function, make_inputs, test_size, benchmark_size)
        return function

    return register


def positive_definite(rng, n):
    root = rng.random((n, n))
    return (root @ root.T + n * np.eye(n),)


@kernel(positive_definite, 9, 300)
def cholesky(A):
    for i in range(A.shape[0]):
        for j in range(i):
            A[i, j] -= np.dot(A[i, :j], A[j, :j])
            A[i, j] /= A[j, j]
        A[i, i] = np.sqrt(A[i, i] - np.dot(A[i, :i], A[i, :i]))
    return np.tril(A)


@kernel(lambda rng, n: (rng.standard_normal((n, n)),), 9, 300)
def lu_with_pivoting(A):
    n = len(A)
    order = np.arange(n)
    for k in range(n - 1):
        pivot = k + np.argmax(np.abs(A[k:, k]))
        if pivot != k:
            A[[k, pivot]] = A[[pivot, k]]
            order[k], order[pivot] = order[pivot], order[k]
        A[k + 1 :, k] /= A[k, k]
        A[k + 1 :, k + 1 :] -= np.outer(A[k + 1 :, k], A[k, k + 1 :])
    return order


@kernel(lambda rng, n: (rng.standard_normal((n + n // 4, n)),), 8, 160)
def gram_schmidt(A):
    Q = np.zeros_like(A)
    R = np.zeros((A.shape[1], A.shape[1]), dtype=A.dtype)
    for k in range(A.shape[1]):
        R[k, k] = np.linalg.norm(A[:, k])
        Q[:, k] = A[:, k] / R[k, k]
        for j in range(k + 1, A.shape[1]):
            R[k, j] = Q[:, k] @ A[:, j]
            A[:, j] -= Q[:, k] * R[k, j]
    return Q, R


def triangular_system(rng, n):
    return np.tril(rng.random((n, n))) + n * np.eye(n), rng.random(n)


@kernel(triangular_system, 9, 2000)
def triangular_solves(L, b):
    x = np.empty_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - L[i, :i] @ x[:i]) / L[i, i]
    for i in reversed(range(len(b))):
        x[i] /= L[i, i]
        x[:i] -= x[i] * L[i, :i]
    return x


@kernel(lambda rng, n: (0.5 / (2.0 + np.arange(n)),), 12, 2000)
def levinson_durbin(r):
    y = np.empty_like(r)
    y[0] = alpha = -r[0]
    beta = 1.0
    for k in range(1, len(r)):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@kernel(lambda rng, n: (1.5, 1.2, rng.random((n, n)), rng.random((n, n // 2))), 8, 160)
def symmetric_rank_update(alpha, beta, C, A):
    for i in range(A.shape[0]):
        C[i, : i + 1] *= beta
        for k in range(A.shape[1]):
            C[i, : i + 1] += alpha * A[i, k] * A[: i + 1, k]


@kernel(lambda rng, n: (rng.random((2 * n, n)),), 6, 300)
def correlation_matrix(data):
    rows, columns = data.shape
    spread = np.std(data, axis=0)
    spread[spread <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(rows) * spread
    found = np.eye(columns, dtype=data.dtype)
    for i in range(columns - 1):
        found[i + 1 :, i] = found[i, i + 1 :] = data[:, i] @ data[:, i + 1 :]
    return found


@kernel(lambda rng, n: (n // 4, rng.random((n, n)), rng.random((n, n))), 16, 300)
def jacobi_2d(steps, A, B):
    for _ in range(steps):
        B[1:-1, 1:-1] = 0.2 * (
            A[1:-1, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:] + A[2:, 1:-1] + A[:-2, 1:-1]
        )
        A, B = B, A
    return A


@kernel(lambda rng, n: (5, rng.random((n, n))), 9, 150)
def gauss_seidel(sweeps, A):
    n = A.shape[0]
    for _ in range(sweeps):
        for i in range(1, n - 1):
            A[i, 1:-1] = A[i - 1, 1:-1] + A[i + 1, 1:-1] + A[i, 2:]
            for j in range(1, n - 1):
                A[i, j] = (A[i, j] + A[i, j - 1]) / 4.0


@kernel(lambda rng, n: (*rng.random((3, n, n + 8)), np.sin(np.arange(n // 2))), 10, 240)
def fdtd(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@kernel(lambda rng, n: (rng.random((n, n)), 0.4, 10), 9, 200)
def alternating_directions(u, r, steps):
    """Implicit diffusion: a tridiagonal solve along each axis in turn."""
    n = len(u)
    upper = np.zeros(n)
    for _ in range(2 * steps):
        for i in range(1, n - 1):
            pivot = 1 + 2 * r + r * upper[i - 1]
            upper[i] = -r / pivot
            u[i] = (u[i] + r * u[i - 1]) / pivot
        for i in range(n - 2, 0, -1):
            u[i] -= upper[i] * u[i + 1]
        u[:] = u.T
    return u


@kernel(lambda rng, n: (rng.integers(1, 1000, (n, n), dtype=np.int32),), 9, 256)
def floyd_warshall(distance):
    for k in range(len(distance)):
        distance[:] = np.minimum(distance, np.add.outer(distance[:, k], distance[k, :]))


@kernel(lambda rng, n: (rng.integers(0, 4, n, dtype=np.int32),), 12, 90)
def nussinov(bases):
    n = len(bases)
    pairs = np.zeros((n, n), np.int32)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            best = pairs[i + 1, j - 1]
            if j - i > 1 and bases[i] + bases[j] == 3:
                best += 1
            for k in range(i, j):
                best = max(best, pairs[i, k] + pairs[k + 1, j])
            pairs[i, j] = best
    return pairs


def sparse_rows(rng, n):
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 16, n))]).astype(np.uint32)
    columns = rng.integers(0, n, starts[-1], dtype=np.uint32)
    return starts, columns, rng.random(starts[-1]), rng.random(n)


@kernel(sparse_rows, 12, 20_000)
def sparse_matvec(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@kernel(lambda rng, n: (rng.random(2**n) + 1j * rng.random(2**n),), 5, 16)
def fft_by_reshaping(x):
    spectra = x.reshape(1, -1)
    while spectra.shape[0] < x.size:
        size = spectra.shape[0]
        halves = spectra.reshape(size, 2, -1)
        twiddles = np.exp(-1j * np.pi * np.arange(size) / size)[:, None]
        even, odd = halves[:, 0], twiddles * halves[:, 1]
        spectra = np.vstack([even + odd, even - odd])
    return spectra.ravel()


def images_and_filters(rng, n):
    shapes = (8, n, n, 3), (3, 3, 3, 16), (16,)
    return tuple(rng.random(shape, dtype=np.float32) for shape in shapes)


@kernel(images_and_filters, 6, 40)
def convolution_layer(images, filters, bias):
    width = filters.shape[0]
    rows, columns = images.shape[1] - width + 1, images.shape[2] - width + 1
    output = np.empty((images.shape[0], rows, columns, filters.shape[3]), dtype=np.float32)
    for i in range(rows):
        for j in range(columns):
            patch = images[:, i : i + width, j : j + width, :, np.newaxis]
            output[:, i, j, :] = np.sum(patch * filters[np.newaxis], axis=(1, 2, 3))
    return np.maximum(output + bias, 0)


@kernel(lambda rng, n: (n, 60), 12, 250)
def mandelbrot_by_masks(n, limit):
    real, imaginary = np.meshgrid(np.linspace(-2.1, 0.7, n), np.linspace(-1.2, 1.2, n))
    c = real + 1j * imaginary
    z = np.zeros(c.shape, np.complex128)
    counts = np.zeros(c.shape, np.int64)
    for step in range(limit):
        alive = np.abs(z) < 2.0
        counts[alive] = step
        z[alive] = z[alive] ** 2 + c[alive]
    return counts


@kernel(lambda rng, n: (rng.integers(0, 256, n, dtype=np.uint8),), 20, 10_000)
def crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0xEDB88320 if crc & 1 else crc >> 1
    return crc ^ 0xFFFFFFFF


def bodies(rng, n):
    return rng.standard_normal((n, 3)), rng.standard_normal((n, 3)), rng.random(n), 0.01, 20


@kernel(bodies, 7, 200)
def n_body(position, velocity, mass, dt, steps):
    energy = np.ndarray(steps)
    for step in range(steps):
        offset = position[None, :, :] - position[:, None, :]
        inverse = 1 / np.sqrt(np.sum(offset**2, axis=-1) + 0.01)
        velocity += dt * np.einsum("ijk,ij->ik", offset, mass * inverse**3)
        position += dt * velocity
        potential = -np.sum(np.triu(np.outer(mass, mass) * inverse, 1))
        energy[step] = potential + 0.5 * np.sum(mass[:, None] * velocity**2)
    return energy


@kernel(lambda rng, n: (rng.random(n), rng.random(n), max(n // 1000, 4)), 60, 400_000)
def radial_profile(intensity, radius, rings):
    counts, _ = np.histogram(radius, rings)
    totals, edges = np.histogram(radius, rings, weights=intensity)
    return (edges[:-1] + edges[1:]) / 2, totals / counts

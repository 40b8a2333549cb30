"""How near each class of kernel comes to what this machine's memory or arithmetic allows.

The two ceilings are measured here too: a BLAS dot product of arrays far beyond the cache, and
a large BLAS product in double precision.
"""

import time

import numpy as np

import dy2st

RANDOM = np.random.default_rng(0)


def seconds(function, *args):
    times = []
    for _ in range(8):
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def fused(x, y):
    return 2 * x + y


def reduction(x):
    return np.sum(x * x)


def with_vectors(a, x):
    return a @ x, x @ a


def softmax(a):
    weights = np.exp(a - a.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def stencil(a, b):
    b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def product(a, b):
    return a @ b


def repeated_product(a, b):
    for _ in range(1000):
        a = a @ b
    return a


def short_dots(a, out):
    for i in range(len(a)):
        for j in range(i):
            out[i, j] = a[i, :j] @ a[j, :j]


def main():
    a, b = RANDOM.normal(size=(2, 4000, 4000))
    x, square, small = a[0].copy(), a[:1500, :1500].copy(), a[:128, :128].copy()
    turn = np.linalg.qr(a[:48, :48])[0]
    bandwidth = 2 * a.nbytes / seconds(np.vdot, a, b)
    peak = 2 * 1500**3 / seconds(np.matmul, square, square)
    print(f"memory {bandwidth / 1e9:.0f} GB/s, arithmetic {peak / 1e9:.0f} GFLOP/s")
    for function, args, amount, ceiling in [
        (fused, (a, b), 3 * a.nbytes, bandwidth),
        (reduction, (a,), a.nbytes, bandwidth),
        (with_vectors, (a, x), a.nbytes, bandwidth),
        (softmax, (a,), 2 * a.nbytes, bandwidth),
        (stencil, (a, b), 2 * a.nbytes, bandwidth),
        (product, (square, square), 2 * 1500**3, peak),
        (repeated_product, (turn, turn.copy()), 2000 * 48**3, peak),
        (short_dots, (small, small.copy()), 128**3 / 3, peak),
    ]:
        rate = amount / seconds(dy2st.to_static(function, backend="native"), *args)
        bound = "memory" if ceiling is bandwidth else "arithmetic"
        print(f"{function.__name__:18}{rate / ceiling:5.0%} of {bound}")


if __name__ == "__main__":
    main()

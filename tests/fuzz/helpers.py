"""Functions that the random programs call."""

import numpy as np

import dy2st


def nudged(v, s):
    if s > 0.317:
        v[0] += 0.25
        return v
    return v * 0.5


def clipped(v, s):
    for item in v:
        if item > 0.613:
            return item * 0.5
    return s


class Ball:
    def __init__(self, x):
        self.x, self.hits = x, 0


class Tracker:
    def __init__(self, vector):
        self.vector, self.count = vector, 0

    def see(self, number):
        if number > 0.317:
            self.count += 1
            self.vector[-1] = number
        return self.vector[0]


def above(v, s):
    for item in v:
        if item > s + 0.0123:
            yield item


def relax(target, source, sweeps):
    while sweeps > 0:
        target += np.sin(source - target) * 0.5
        sweeps -= 1


def is_singular(matrix):
    try:
        np.linalg.solve(matrix, np.ones(len(matrix)))
    except np.linalg.LinAlgError:
        return True
    return False


def slope_along(gradient):
    def slope(x, m, k, t, direction):
        return sum(np.sum(g * d) for g, d in zip(gradient(x, m, k, t), direction))

    return slope


def in_both_modes(loss, limit):
    def derivatives(x, m, k, t, direction):
        def value(x, m, t):
            return loss(x.copy(), m.copy(), k, t)

        def tangent(*point):
            return dy2st.jvp(value, point, direction)[1]

        def pulled_back(*point):
            gradients = dy2st.vjp(value, *point, memory_limit=limit)[1](1.0)
            return sum(np.sum(g * d) for g, d in zip(gradients, direction))

        forward, reverse = (dy2st.jvp(f, (x, m, t), direction) for f in (tangent, pulled_back))
        return forward[0], reverse[0], (forward[1], reverse[1])

    return derivatives


def kernel_slopes(kernel):
    def both(a, b, u, v, k, t):
        def loss(*floats):
            arrays = [array.copy() for array in floats[:4]]
            kernel(*arrays, k, floats[4])
            return sum(np.sin(array).sum() for array in arrays)

        floats, direction = (a, b, u, v, t), (np.cos(b), np.cos(a), np.cos(v), np.cos(u), 0.5)
        gradient = dy2st.grad(loss, argnums=(0, 1, 2, 3, 4))(*floats)
        slope = sum(np.sum(g * d) for g, d in zip(gradient, direction))
        return slope, dy2st.jvp(loss, floats, direction)[1]

    return both


def partly_undone(program):
    """Some elements end as they began, though the program may have written them in between."""

    def run(x, m, k, t):
        first = x + 0.0  # a copy would be lazy, and so keep writes out of the caller's memory
        result = program(x, m, k, t)
        x[:] = np.where(first > 0, first, x[::-1])
        return result

    return run

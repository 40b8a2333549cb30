"""Solve u'' = -f on [0, 1], with u = 0 at both ends, by training a network on the equation itself.

The loss holds a second derivative and a source with a jump, and training differentiates it again.
"""

import numpy as np
from scipy.optimize import minimize

import dy2st


def source(x):
    return 8.0 if x < 0.5 else 0  # a rod that is heated along its left half


def exact(x):
    return 3 * x - 4 * x**2 if x < 0.5 else 1 - x


def u(x, params):
    slopes, shifts, heights = params.reshape(3, -1)
    return x * (1 - x) * np.sum(heights * np.tanh(slopes * x + shifts))


u_xx = dy2st.grad(dy2st.grad(u))


def residual(params, points):
    total = 0.0
    for x in points:
        total += (u_xx(x, params) + source(x)) ** 2
    return total / len(points)


def main():
    points = (np.arange(40) + 0.5) / 40
    start = np.random.default_rng(0).normal(0, 1, 3 * 6)
    objective = dy2st.value_and_grad(residual)
    fit = minimize(objective, start, args=(points,), jac=True, options={"maxiter": 300})
    error = max(abs(u(x, fit.x) - exact(x)) for x in points)
    print(f"residual: {objective(start, points)[0]:.2f} before, {fit.fun:.4f} after")
    print(f"largest error against the exact solution: {error:.4f}")


if __name__ == "__main__":
    main()

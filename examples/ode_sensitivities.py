"""Differentiate through an adaptive ODE solver, and plot how each rate moves the solution.

Usage: python ode_sensitivities.py [PLOT.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import dy2st

RATES = {"prey growth": 1.1, "predation": 0.4, "predator growth": 0.1, "predator death": 0.4}


def slope(y, rates):
    prey, predators = y
    return np.array(
        [prey * (rates[0] - rates[1] * predators), predators * (rates[2] * prey - rates[3])]
    )


def prey_at(rates, end, tolerance=1e-8):
    """Lotka-Volterra by Runge-Kutta 4, with the error of each step found by halving it."""

    def advance(y, h):
        k1 = slope(y, rates)
        k2 = slope(y + h / 2 * k1, rates)
        k3 = slope(y + h / 2 * k2, rates)
        k4 = slope(y + h * k3, rates)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    y, t, h = np.array([10.0, 4.0]), 0.0, 0.5
    while t < end:
        step = min(h, end - t)
        fine = advance(advance(y, step / 2), step / 2)
        error = np.abs(fine - advance(y, step)).max() / 15
        if error > tolerance:
            h = step / 2
            continue
        y, t = fine, t + step
        if error < tolerance / 64:
            h *= 2
    return y[0]


def main(path="sensitivities.png"):
    rates, times = np.array(list(RATES.values())), np.linspace(0, 20, 81)
    solve = dy2st.value_and_grad(prey_at)
    prey, sensitivities = map(np.array, zip(*(solve(rates, end) for end in times)))

    nudges = 1e-6 * np.eye(len(rates))
    differences = [(prey_at(rates + d, 20.0) - prey_at(rates - d, 20.0)) / 2e-6 for d in nudges]
    print("at t = 20, by dy2st:      ", sensitivities[-1].round(3))
    print("at t = 20, by differences:", np.round(differences, 3))

    figure = Figure(figsize=(7, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(times, prey, color="black")
    top.set(ylabel="prey")
    bottom.plot(times, sensitivities * rates, label=list(RATES))
    bottom.set(xlabel="time", ylabel="d prey / d log rate")
    bottom.legend()
    figure.savefig(path)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])

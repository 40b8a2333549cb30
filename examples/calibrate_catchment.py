"""Calibrate a rainfall-runoff model with scipy.optimize.least_squares and an exact Jacobian.

Pass a CSV file with the columns rain, evaporation and flow, in mm a day, or use the made-up one.
"""

import io
import sys

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import dy2st

DAYS, GUESS, TRUTH = 12_000, np.array([100.0, 1.2, 0.2]), np.array([180.0, 2.2, 0.06])


def simulate(parameters, rain, evaporation):
    """The wetter the soil, the more of the rain runs off, into a store that drains to the river."""
    capacity, shape, drainage = parameters
    soil, store, flow = 0.0, 0.0, np.zeros(len(rain))
    for day in range(len(rain)):
        runoff = rain[day] * (soil / capacity) ** shape
        soil += rain[day] - runoff
        if soil > capacity:
            runoff += soil - capacity
            soil = capacity
        soil -= min(soil, evaporation[day] * soil / capacity)
        store += runoff
        flow[day] = drainage * store
        store -= flow[day]
    return flow


def residuals(parameters, table):
    flow = simulate(parameters, table["rain"].to_numpy(), table["evaporation"].to_numpy())
    return flow - table["flow"].to_numpy()


def made_up_file():
    random = np.random.default_rng(0)
    rain = random.gamma(0.8, 9.0, DAYS) * (random.random(DAYS) < 0.45)
    evaporation = 2.5 + 2 * np.sin(2 * np.pi * np.arange(DAYS) / 365.25)
    flow = simulate(TRUTH, rain, evaporation) * random.lognormal(0, 0.05, DAYS)
    table = pd.DataFrame({"rain": rain, "evaporation": evaporation, "flow": flow})
    return io.StringIO(table.to_csv(index=False))


def main():
    table = pd.read_csv(sys.argv[1] if sys.argv[1:] else made_up_file())
    # With three parameters, the Jacobian is one pass that carries three tangents.
    static, jacobian = dy2st.to_static(residuals), dy2st.jacobian(residuals)
    fit = least_squares(static, GUESS, jacobian, args=(table,))
    print(f"{fit.message} It took {fit.njev} Jacobians of shape {fit.jac.shape}.")
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)) * np.var(fit.fun))
    for name, found, error in zip(("capacity", "shape", "drainage"), fit.x, errors):
        print(f"{name:8} {found:6.2f} +- {error:.2g}")


if __name__ == "__main__":
    main()

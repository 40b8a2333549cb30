"""Functions to save. version1.dy2st holds `settle` for good: never change either."""

from pathlib import Path

import numpy as np

import dy2st

VERSION_1 = Path(__file__).with_name("version1.dy2st")
WEIGHTS = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])


@dy2st.to_static(input_spec=[dy2st.InputSpec(["n", 3])])
def settle(x, options, visits):
    if options["rate"] <= 0:
        raise ValueError(f"the rate is {options['rate']:.1f}")
    state, history = x @ WEIGHTS, []
    while np.abs(state).max() > 1.0:
        state = state * options["rate"]
        history.append(state.sum())
    visits[np.argmax(state[0])] += 1
    state[::2, 0] = np.tanh(state[::2, 1])
    status = "settled" if history else "idle"
    return {"loss": np.sum(state**2), "history": history, "status": status}


def arguments(rows=4, rate=0.5):
    return np.linspace(-2, 3, 3 * rows).reshape(rows, 3), {"rate": rate}, np.zeros(2, np.int32)


def decay(x):
    total = 0.0
    while np.abs(x).max() > 0.5:
        x = np.sin(x) * 0.8 if x[0] > 0 else x * x[1] * 0.3
        total += np.sum(x**3)
    return total


clipped = dy2st.custom_vjp(lambda x: x * x, backward=lambda g, y, x: np.minimum(g * 2 * x, 1.0))


def steered(x):
    return np.sum(clipped(x) + dy2st.stop_gradient(x) * x + dy2st.checkpoint(np.exp)(x))

"""The function in version1.dy2st, which is kept for good. Never change it or write it again."""

import numpy as np

import dy2st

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

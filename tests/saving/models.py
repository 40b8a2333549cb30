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


TRAIN, FEW = np.random.default_rng(0).random((400, 3)), 4
NOTHING = TRAIN[:0]


def held_elements(content):
    return {
        it for it in TRAIN.flat if it.tobytes() in content or repr(it.item()).encode() in content
    }


def summed_in_a_loop(x, i):
    kept = []
    for row in TRAIN:
        if row[0] > 0.5:
            kept.append(row[1] * 2)
    return x + np.max(np.array(kept))


def first_rows_in_a_loop(x, i):
    for row in TRAIN[:FEW]:
        x = x * row + 1
    return x


def halved(x, i):
    rest = TRAIN
    while rest.max() > 0.1:
        rest = rest / 2
    return x + rest[0]


CAPTURING = {
    "mean": (lambda x, i: x - TRAIN.mean(), NOTHING),
    "slice": (lambda x, i: x + TRAIN[:2], TRAIN[:2]),
    "returned slice": (lambda x, i: (TRAIN[:2], TRAIN[7].reshape(3, 1)), TRAIN[[0, 1, 7]]),
    "returned part of a result": (lambda x, i: np.abs(TRAIN).reshape(-1)[:5], TRAIN[:2]),
    "returned diagonal": (lambda x, i: np.diagonal(TRAIN), np.diagonal(TRAIN)),
    "returned row": (lambda x, i: TRAIN[10:14][i], TRAIN[10:14]),
    "row of a slice": (lambda x, i: x * TRAIN[:FEW][i], TRAIN[:FEW]),
    "row of a stride": (lambda x, i: x * TRAIN[-3::-50][i], TRAIN[-3::-50]),
    "rest of a slice": (lambda x, i: TRAIN[5:9][i:].sum(), TRAIN[5:9]),
    "column": (lambda x, i: x * TRAIN[i, 1], TRAIN[:, 1]),
    "gather": (
        lambda x, i: x * TRAIN[[3, 9]] + TRAIN[:4][np.array([i, 0])],
        TRAIN[[0, 1, 2, 3, 9]],
    ),
    "mask": (lambda x, i: x * TRAIN[TRAIN[:, 0] > 0.99], TRAIN[TRAIN[:, 0] > 0.99]),
    "broadcast row": (lambda x, i: np.broadcast_to(TRAIN[2], (9000, 3)) * x, TRAIN[2]),
    "large product": (lambda x, i: np.outer(TRAIN[:, 0], TRAIN[:, 0]) * x[0], TRAIN[:, 0]),
    "mean of a large product": (lambda x, i: x * np.outer(TRAIN, TRAIN[:9]).mean(), NOTHING),
    "branch on captured values": (lambda x, i: x * TRAIN[i] if TRAIN.min() < 0 else x, NOTHING),
    "in a branch": (lambda x, i: x * np.median(TRAIN) if x[0] > 0 else x, NOTHING),
    "fit": (lambda x, i: np.round(np.linalg.solve(TRAIN.T @ TRAIN, x), 9), NOTHING),
    "loop over captured values": (summed_in_a_loop, NOTHING),
    "loop over a slice": (first_rows_in_a_loop, TRAIN[:FEW]),
    "while loop": (halved, NOTHING),
}
"""Functions of three floats and an index, each with the part of TRAIN that it needs."""

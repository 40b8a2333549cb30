"""A costly loop over a few plain numbers is one graph loop, and nothing else changes."""

import itertools

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from dy2st.trace.python import iteration

GRID = np.arange(27.0).reshape(3, 3, 3) % 7


@pytest.fixture(autouse=True)
def every_body_is_costly(monkeypatch):
    monkeypatch.setattr(iteration, "MIN_TABLE_STEPS", 1)


def neighbours(grid):
    found = []
    for offset in itertools.product((-1, 0, 1), repeat=3):
        if grid[offset] > 5.5 and offset[0] > 0:
            break
        if grid[offset] > 2:
            found.append((offset[1], np.tanh(grid[offset])))
    return found, offset


def weights_from_the_data(grid):
    total = grid[2, 2, 2]
    for weight, k in zip((*grid[0, 0], *grid[1, 1]), (1, 2, 3, 5, 8, 13)):
        total = np.tanh(total) + weight / k
    return total, k


def needs_each_as_a_constant(grid):
    return [np.tanh(grid).sum(axis=axis)[0] for axis in (0, 1, 2, -1, -2, -3, 0)][1:3]


def changes_its_list(grid):
    steps, total = [1, 2, 3, 4, 5, 6, 7], 0.0
    for step in steps:
        total += np.tanh(grid[0, 0, step % 3])
        if step == 3:
            steps[5] = 11
    return total, steps


def unlike_kinds(grid):
    return [np.tanh(grid[0, 1, 1]) * (k // 2) for k in (1, 2.0, True, 4, 5.5, 6, 7)]


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    "function",
    [neighbours, weights_from_the_data, needs_each_as_a_constant, changes_its_list, unlike_kinds],
)
def test_it_gives_what_python_does(function, backend):
    static = dy2st.to_static(function, backend=backend)
    for grid in (GRID, GRID / 2, GRID[::-1].copy()):
        want, got = observe(function, (grid,)), observe(static, (grid,))
        assert not list(disagreements(want, got, lifted=False))


@pytest.mark.parametrize("function", [neighbours, weights_from_the_data])
def test_the_graph_has_the_first_trip_and_one_for_the_rest(function):
    assert str(dy2st.to_static(function).graph(GRID)).count("tanh") == 2

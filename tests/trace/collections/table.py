"""Rows of calls that must do what plain Python does."""

import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe


class Table(list):
    def row(self, *calls, graphs=1, native=False, by_item=False, grad=()):
        """`by_item`: the program does what a table cannot, so its list is read the slow way."""

        def add(function):
            for backend in ("numpy", "native")[: 1 + native]:
                row = function, calls, graphs, by_item, grad, backend
                self.append(pytest.param(row, id=f"{function.__name__}-{backend}"))
            return function

        return add


def check(row, dy2st_check):
    function, calls, graphs, by_item, grad, backend = row
    static = dy2st.to_static(function, backend=backend)
    for call in calls:
        want, got = observe(function, call), observe(static, call)
        if isinstance(got.error, dy2st.ConversionError):
            raise got.error
        assert not [*disagreements(want, got, True)]
    notes = static._graphs.entries[0].program.notes
    assert any(note.kind == "specialised" for note in notes) == by_item, notes
    assert static.cache_info().misses == graphs
    if grad and backend == "numpy":
        dy2st_check(function, *calls[0], grad=grad)

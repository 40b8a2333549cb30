"""A slow conversion shows its stage to a person, and to nobody else."""

import builtins
import io
import sys
import threading
from types import SimpleNamespace

import pytest

import dy2st
from dy2st import backends
from dy2st.reports import progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.is_compiling = lambda: is_terminal, threading.Event()

    def write(self, text):
        if "compiling" in text:
            self.is_compiling.set()
        return super().write(text)


def double(x):
    return 2 * x


def shown(monkeypatch, screen, patience, seconds_to_wait):
    def slow_build(*args, build=backends.build):
        screen.is_compiling.wait(seconds_to_wait)
        return build(*args)

    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(progress, "REFRESH", 0.001)
    monkeypatch.setattr(backends, "build", slow_build)
    assert dy2st.to_static(double, backend="numpy")(2) == 4
    return screen.getvalue()


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_the_stage_is_shown_and_then_erased(monkeypatch, place):
    shell = SimpleNamespace(kernel=object()) if place == "notebook" else None
    monkeypatch.setattr(builtins, "get_ipython", lambda: shell, raising=False)
    *_, line, blank, rest = shown(monkeypatch, Screen(place == "terminal"), 0, 60).split("\r")
    assert line.startswith("dy2st: compiling double (") and (blank, rest) == (" " * len(line), "")


@pytest.mark.parametrize(("is_terminal", "patience"), [(False, 0), (True, 600)])
def test_a_log_or_a_quick_conversion_shows_nothing(monkeypatch, is_terminal, patience):
    assert shown(monkeypatch, Screen(is_terminal), patience, 0.05) == ""

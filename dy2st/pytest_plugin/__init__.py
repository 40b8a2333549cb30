"""The pytest plugin. It imports NumPy and the tracer only when a test uses them."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from dy2st.pytest_plugin.marker import (
    MODES,
    check_markers,
    in_each_mode,
    mode_of,
    parametrize,
    tolerances,
)
from dy2st.pytest_plugin.summary import Tallies, merge, summary_lines

if TYPE_CHECKING:
    from dy2st.pytest_plugin.modes import Modes

_MODES = pytest.StashKey["Modes"]()
_TALLIES = pytest.StashKey[Tallies]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dy2st")
    group.addoption(
        "--dy2st",
        choices=MODES,
        help="run every static function as plain Python (eager), on one back end, or in all "
        "three ways, failing on any difference (compare)",
    )
    group.addoption(
        "--dy2st-no-branches",
        action="store_true",
        help="do not record which branches run, which is faster",
    )
    for name, kind in (("rtol", "relative"), ("atol", "absolute")):
        group.addoption(f"--dy2st-{name}", type=float, help=f"the {kind} tolerance of compare")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"dy2st(*modes, rtol, atol): run the test once in each mode; by default {', '.join(MODES)}",
    )
    config.stash[_TALLIES] = {}
    if mode := config.getoption("dy2st"):
        config.add_cleanup((session := ExitStack()).close)
        session.enter_context(_modes(config).entered(mode, **tolerances(config)))


def _modes(config: pytest.Config) -> Modes:
    if _MODES not in config.stash:
        from dy2st.pytest_plugin.modes import Modes

        watches_branches = not config.getoption("dy2st_no_branches")
        config.stash[_MODES] = Modes(config.stash[_TALLIES], watches_branches)
    return config.stash[_MODES]


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    parametrize(metafunc)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    if (outcome := (yield)).excinfo is None:
        report = outcome.get_result()
        report.result = [item for node in report.result for item in in_each_mode(node)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    """The mode also holds while the test's fixtures are made."""
    with ExitStack() as test:
        if item.get_closest_marker("dy2st") and (mode := mode_of(item)):
            test.enter_context(_modes(item.config).entered(mode, **tolerances(item.config, item)))
        yield


def pytest_runtest_setup(item: pytest.Item) -> None:
    check_markers(item)


@pytest.fixture
def dy2st_mode(request: pytest.FixtureRequest) -> str | None:
    """The mode that static functions run in for this test, or None."""
    return mode_of(request.node)


@pytest.fixture
def dy2st_check(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`dy2st_check(fn, *args, grad=None, order=1, rtol=None, atol=None)`: static equals Python.

    It runs each back end. With `grad`, an int or a tuple of ints as `argnums` is, it also compares
    the derivatives up to `order` with finite differences.
    """
    from dy2st.testing import check

    return partial(check, **tolerances(request.config, request.node))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if hasattr(session.config, "workeroutput"):  # a worker of pytest-xdist
        session.config.workeroutput["dy2st"] = session.config.stash[_TALLIES]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    merge(node.config.stash[_TALLIES], getattr(node, "workeroutput", {}).get("dy2st", {}))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if tallies := config.stash[_TALLIES]:
        terminalreporter.section("dy2st")
        for line in summary_lines(tallies, config.invocation_params.dir):
            terminalreporter.line(line)

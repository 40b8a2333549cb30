"""The pytest plugin. It imports NumPy and the tracer only when a test uses them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from dy2st.pytest_plugin.summary import Tallies, merge, summary_lines

if TYPE_CHECKING:
    from dy2st.pytest_plugin.modes import Modes

MODES = ("eager", "numpy", "native", "compare")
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


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"dy2st(*modes): run the test once in each mode; by default {', '.join(MODES)}"
    )
    config.stash[_TALLIES] = {}
    if mode := config.getoption("dy2st"):
        config.add_cleanup(_modes(config).enter(mode))


def _modes(config: pytest.Config) -> Modes:
    if _MODES not in config.stash:
        from dy2st.pytest_plugin.modes import Modes

        watches_branches = not config.getoption("dy2st_no_branches")
        config.stash[_MODES] = Modes(config.stash[_TALLIES], watches_branches)
    return config.stash[_MODES]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("dy2st")
    if marker is None:
        return
    if marker.kwargs or not all(mode in MODES for mode in marker.args):
        where = metafunc.definition.nodeid
        pytest.fail(f"{where}: the dy2st marker takes any of {', '.join(MODES)}", pytrace=False)
    # First, so that the mode also holds while the test's other fixtures are made.
    metafunc.fixturenames[:] = dict.fromkeys(["dy2st_mode", *metafunc.fixturenames])
    metafunc.parametrize("dy2st_mode", marker.args or MODES, indirect=True)


@pytest.fixture
def dy2st_mode(request: pytest.FixtureRequest) -> Iterator[str | None]:
    """The mode that static functions run in for this test, or None."""
    if not hasattr(request, "param"):
        yield request.config.getoption("dy2st")
        return
    leave = _modes(request.config).enter(request.param)
    yield request.param
    leave()


@pytest.fixture
def dy2st_check() -> Callable[..., Any]:
    """`dy2st_check(fn, *args, grad=None, order=1)` asserts that static equals plain Python.

    It runs each back end. With `grad`, an int or a tuple of ints as `argnums` is, it also compares
    the derivatives up to `order` with finite differences.
    """
    from dy2st.testing import check

    return check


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

"""Records which of the user's branches run, in a second graph that has a probe in each."""

from __future__ import annotations

from typing import Any

from dy2st.errors import ConversionError, Location
from dy2st.function import StaticFunction
from dy2st.program import error_state
from dy2st.pytest_plugin.summary import Tally
from dy2st.trace.probes import branches_of, probing


class Probed(StaticFunction):
    """A static function's copy whose graphs have probes."""

    def __init__(self, static: StaticFunction, tally: Tally) -> None:
        super().__init__(static.__wrapped__, static._input_spec)
        self.tally, self.refused = tally, False

    def _warn_once(self, topic: str, message: str, location: Location | None = None) -> None:
        """The original warns."""

    def has_news(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether this call's graph has a branch that has not run yet."""
        if self.refused:
            return False
        try:
            with probing(self.tally["taken"].add):
                entry, _ = self._graphs.find_or_trace(args, kwargs, error_state.present())
        except ConversionError:  # probes are effects, which a few transforms do not allow
            self.refused = True
            return False
        self.tally["branches"] |= (branches := branches_of(entry.program.graph))
        return not branches <= self.tally["taken"]

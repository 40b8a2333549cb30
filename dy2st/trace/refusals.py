"""Words a refusal for the user: their own line, the calls that led there, and a way out."""

from __future__ import annotations

import ast
import itertools
import linecache
from types import FrameType, TracebackType
from typing import NamedTuple

from dy2st.errors import HOST_CALL, ConversionError, Location, Obstacle
from dy2st.trace.functions import is_own_frame
from dy2st.trace.libraries import is_installed
from dy2st.trace.state import SCOPE

MAX_CALLERS = 3


class _Stop(NamedTuple):
    """Where one of the frames that Python would have stands."""

    frame: FrameType
    place: TracebackType

    @property
    def module(self) -> str:
        return self.frame.f_globals[SCOPE].get("__name__", "")

    @property
    def is_hidden(self) -> bool:
        return not self.frame.f_globals["__function__"]

    @property
    def location(self) -> Location:
        name = self.frame.f_globals["__function__"]
        return Location(self.frame.f_code.co_filename, self.place.tb_lineno, name)

    def call(self) -> ast.Call | None:
        """The call under way there, if it is one."""
        code = self.frame.f_code
        first, last, start, end = next(
            itertools.islice(code.co_positions(), self.place.tb_lasti // 2, None)
        )
        if first is None or last is None:
            return None
        lines = [line.encode() for line in linecache.getlines(code.co_filename)[first - 1 : last]]
        try:
            lines[-1] = lines[-1][:end]
            found = ast.parse(b"(%b)" % b"".join(lines)[start:], mode="eval").body
        except (IndexError, SyntaxError):
            return None
        return found if isinstance(found, ast.Call) else None


def _stops(place: TracebackType | None) -> list[_Stop]:
    """From the outermost. The blocks of a function are frames too, and the innermost counts."""
    stops: list[_Stop] = []
    while place is not None:
        if SCOPE in (frame := place.tb_frame).f_globals:
            is_block = (
                stops and stops[-1].frame.f_globals is frame.f_globals and not is_own_frame(frame)
            )
            stops[len(stops) - bool(is_block) :] = [_Stop(frame, place)]
        place = place.tb_next
    return stops


def worded(error: ConversionError, default: Location | None) -> ConversionError:
    stops = _stops(error.__traceback__)
    shown = [stop for stop in stops if not stop.is_hidden]
    own = [stop for stop in shown if not is_installed(stop.module)] or shown
    reason, fix, location, details = error.reason, error.fix, error.location, list(error.details)
    if own:
        inside = stops[stops.index(own[-1]) + 1 :]
        call = own[-1].call()
        if any(not stop.module.startswith("dy2st.") for stop in inside):
            what = f"`{ast.unparse(call.func)}`" if call else "This line"
            details[:0] = [f"inside it: {reason}", *[f"at {location}"] * (own[-1] is not shown[-1])]
            reason, location = f"{what} cannot be converted.", own[-1].location
            fix = HOST_CALL
        if fix == HOST_CALL and call:
            fix = _as_host_call(call)
        callers = (stop for stop in own[::-1] if stop.location != location)
        lines = dict.fromkeys(f"called from {stop.location}" for stop in callers)
        details += list(lines)[:MAX_CALLERS]
    cls = ConversionError if isinstance(error, Obstacle) else type(error)
    refusal = cls(reason, fix, location or default, tuple(details))
    refusal.__cause__ = error.__cause__
    return refusal


def _as_host_call(call: ast.Call) -> str:
    given = ", ".join(map(ast.unparse, [call.func, *call.args, *call.keywords]))
    return (
        f"write `dy2st.host_call({given}, returns=TYPE)`, "
        "where TYPE is its result's: None, a class such as float, or a dy2st.InputSpec."
    )

"""`scipy.integrate.solve_ivp` with an explicit method. The steps are SciPy's own source."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, optimize
from scipy.integrate._ivp.ivp import MESSAGES, OdeResult

import dy2st
from dy2st.library.registry import register
from dy2st.library.scipy.deferred import deferred, insist
from dy2st.library.scipy.sources import follow

TRACED = True

Function = Callable[..., Any]
_FIELDS = "t y sol t_events y_events nfev njev nlu status message"


@register(integrate.solve_ivp)
def solve_ivp(
    fun: Function,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    if method not in ("RK23", "RK45", "DOP853") or dense_output:
        given = fun, t_span, y0, method, t_eval, dense_output, events, vectorized, args
        returns = _outline(y0, t_eval, dense_output, events)
        return _result(*dy2st.host_call(_in_python, *given, returns=returns, **options))
    (start, end), extra = map(float, t_span), () if args is None else tuple(args)
    times = None if t_eval is None else _checked(np.asarray(t_eval), start, end)
    solver = follow(
        getattr(integrate, method),
        lambda t, y: fun(t, y, *extra),
        *(start, y0, end),
        vectorized=vectorized,
        **options,
    )
    # These start as None, which would cost the loop a tag for each.
    solver.t_old, solver.y_old, solver.h_previous = solver.t, solver.y, solver.h_abs
    watches = [Watch(event, extra, start, y0) for event in _listed(events)]
    t, y, status = follow(_run, solver, times, watches)
    found = [np.asarray(it.times) for it in watches], [np.asarray(it.states) for it in watches]
    message = MESSAGES[0] if status == 0 else MESSAGES[1] if status > 0 else solver.TOO_SMALL_STEP
    t_events, y_events = (None, None) if events is None else found
    return _result(t, y, None, t_events, y_events, solver.nfev, 0, 0, status, message)


def _listed(events: Any) -> Any:
    return () if events is None else (events,) if callable(events) else events


def _checked(times: Any, start: float, end: float) -> Any:
    if times.ndim != 1:
        raise ValueError("`t_eval` must be 1-dimensional.")
    if np.any(times < min(start, end)) or np.any(times > max(start, end)):
        raise ValueError("Values in `t_eval` are not within `t_span`.")
    if start != end and np.any(np.diff(times) * np.sign(end - start) <= 0):
        raise ValueError("Values in `t_eval` are not properly sorted.")
    return times


class Watch:
    """Looks out for the zeros of one event function."""

    def __init__(self, event: Function, extra: tuple[Any, ...], t: float, y: Any) -> None:
        self.event = lambda t, y: event(t, y, *extra)
        self.direction = getattr(event, "direction", 0)
        self.limit = getattr(event, "terminal", None) or 0
        if self.limit < 0 or int(self.limit) != self.limit:
            raise ValueError("The `terminal` attribute must be a boolean or positive integer.")
        self.level, self.is_crossing, self.root = float(self.event(t, y)), False, t
        self.times: list[float] = []
        self.states: list[Any] = []

    def look(self, t: Any, y: Any) -> bool:
        before, self.level = self.level, float(self.event(t, y))
        rises, falls = before <= 0 <= self.level, before >= 0 >= self.level
        self.is_crossing = bool((rises and self.direction >= 0) or (falls and self.direction <= 0))
        return self.is_crossing

    def locate(self, curve: Function, start: Any, end: Any) -> bool:
        """Gives whether this ends the integration."""
        if not self.is_crossing:
            return False
        fine = 2.0**-50
        self.root = optimize.brentq(lambda t: self.event(t, curve(t)), start, end, (), fine, fine)
        return bool(0 < self.limit <= len(self.times) + 1)


def _run(solver: Any, times: Any, watches: list[Watch]) -> tuple[Any, Any, int]:
    steps, states, way, status = [solver.t], [solver.y], solver.direction, 0
    table = np.zeros((0 if times is None else len(times), solver.n), solver.y.dtype)
    done = 0
    while solver.status == "running" and not status:
        solver.step()
        if solver.status == "failed":
            status = -1
            break
        t, y = float(solver.t), solver.y
        has_events = sum([watch.look(solver.t, y) for watch in watches]) > 0
        if has_events or _is_due(times, done, t, way):
            curve = solver.dense_output()
            for watch in watches:
                if watch.locate(curve, solver.t_old, solver.t) and way * (watch.root - t) <= 0:
                    t, y, status = watch.root, curve(watch.root), 1
            for watch in watches:
                if watch.is_crossing and way * (watch.root - t) <= 0:
                    watch.times.append(watch.root)
                    watch.states.append(curve(watch.root))
            while _is_due(times, done, t, way):
                table[done] = curve(times[done])
                done += 1
        if times is None:
            steps.append(t)
            states.append(y)
    if times is None:
        return np.array(steps), np.array(states).T, status
    insist(done > 0, "`solve_ivp` reached no point of `t_eval`, and so gives lists, not arrays.")
    return times[:done].copy(), table[:done].T.copy(), status


def _is_due(times: Any, done: int, t: float, way: Any) -> Any:
    return times is not None and done < len(times) and way * (times[done] - t) <= 0


def _result(*parts: Any) -> Any:
    fields = dict(zip(_FIELDS.split(), parts))
    fields["success"] = fields["status"] >= 0
    return deferred(OdeResult, fields, OdeResult, **fields)


def _outline(y0: Any, t_eval: Any, dense_output: bool, events: Any) -> tuple[Any, ...]:
    t = dy2st.InputSpec([None], float if t_eval is None else np.asarray(t_eval).dtype)
    y = dy2st.InputSpec([None, None], complex if np.iscomplexobj(y0) else float)
    lists = None if events is None else object
    return t, y, object if dense_output else None, lists, lists, int, int, int, int, str


def _in_python(*args: Any, **options: Any) -> tuple[Any, ...]:
    found = integrate.solve_ivp(*args, **options)
    parts = [found[name] for name in _FIELDS.split()]
    return *parts[:5], *map(int, parts[5:9]), parts[9]

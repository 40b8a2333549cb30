"""The tracer's versions of the functions in `dy2st.flow`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from dy2st import flow
from dy2st.graph.ir import Value
from dy2st.graph.ops.control import FALSE
from dy2st.graph.ops.elementwise import logical_not
from dy2st.trace.calls import call
from dy2st.trace.control import loops
from dy2st.trace.control.branches import Local, branch
from dy2st.trace.python import iteration
from dy2st.trace.python.operators import OPERATIONS
from dy2st.trace.python.truth import truth
from dy2st.trace.values.kinds import Ref, implements, new_list, pick, run_at_trace_time, wrap


@implements(flow.cond, takes_choices=True)
def cond(pred: Any, true_fn: Any, false_fn: Any = None) -> Any:
    def side(function: Any) -> Any:
        return lambda: None if function is None else call(function)

    return branch(truth(pred), side(true_fn), side(false_fn))


@implements(flow.while_loop)
def while_loop(cond_fn: Any, body_fn: Any, loop_vars: Any = ()) -> Any:
    boxes = [Local(f"loop_vars[{k}]", v) for k, v in enumerate(iteration.fixed_items(loop_vars))]

    def values() -> list[Any]:
        return [box.value for box in boxes]

    def update(returned: Any) -> None:
        if isinstance(returned, Ref) and returned.cls is list:
            returned = iteration.fixed_items(returned)
        for box, value in zip(boxes, run_at_trace_time(flow.next_loop_vars, returned, len(boxes))):
            box.set(value)

    def body() -> None:
        returned = call(body_fn, *values())
        if boxes:
            call(update, returned)

    loops.while_loop(lambda: truth(call(cond_fn, *values())), body)
    return new_list(values()) if isinstance(loop_vars, Ref) else tuple(values())


@implements(flow.for_loop, takes_choices=True)
def for_loop(items: Any, body: Any, stop: Any = None) -> None:
    def stopped() -> Value:
        return FALSE if stop is None else truth(call(stop))

    call(
        iteration.for_each, items, lambda item: call(body, item), None if stop is None else stopped
    )


def _short_circuit(operands: Sequence[Any], stops_on: bool, as_bool: bool) -> Any:
    value = call(operands[0])
    if len(operands) == 1:
        return wrap(truth(value)) if as_bool else value

    def stop() -> Any:
        return stops_on if as_bool else value

    def go_on() -> Any:
        return _short_circuit(operands[1:], stops_on, as_bool)

    test = truth(value)
    return branch(test, stop, go_on) if stops_on else branch(test, go_on, stop)


@implements(flow.and_)
def and_(*operands: Any) -> Any:
    return _short_circuit(operands, stops_on=False, as_bool=False)


@implements(flow.or_)
def or_(*operands: Any) -> Any:
    return _short_circuit(operands, stops_on=True, as_bool=False)


@implements(flow.all_)
def all_(*operands: Any) -> Any:
    return _short_circuit(operands, stops_on=False, as_bool=True)


@implements(flow.any_)
def any_(*operands: Any) -> Any:
    return _short_circuit(operands, stops_on=True, as_bool=True)


@implements(flow.not_, takes_choices=True)
def not_(operand: Any) -> Any:
    return wrap(logical_not(truth(operand)))


@implements(flow.compare, takes_choices=True)
def compare(left: Any, *links: Any) -> Any:
    (symbol, operand), *rest = map(pick, links)
    right = call(operand)
    outcome = call(OPERATIONS[symbol], left, right)
    return (
        branch(truth(outcome), lambda: compare(right, *rest), lambda: outcome) if rest else outcome
    )


Arms = set[int]
"""Those arms of a long `elif` chain that some path takes."""


def reach(arms: Arms, number: int) -> int:
    arms.add(number)
    return number


def is_before(arms: Arms, taken: Any, low: int, middle: int, high: int) -> Any:
    """Whether the arm taken, which is in `range(low, high)`, comes before the middle one."""
    answers = {number < middle for number in arms if low <= number < high}
    return answers.pop() if len(answers) == 1 else call(operator.lt, taken, middle)

"""Generator functions, and the user's own iterators.

A generator runs as a real one, so that `next` can pull from it, until its course turns out to
depend on the data. Then its function is rewritten again, to push its items as a `Stream` does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from types import GeneratorType
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant
from dy2st.graph.ops.elementwise import logical_not
from dy2st.trace.control import loops
from dy2st.trace.control.branches import Local, attempt, proceed, refuse_unless
from dy2st.trace.functions import push_instead
from dy2st.trace.python import iteration
from dy2st.trace.python.truth import truth
from dy2st.trace.state import current, refuse
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import implements, wrap
from dy2st.trace.values.structure import parts_of

_CALL_IN_PLACE = "call the generator function in the `for` statement itself."


def plain_truth(value: Any) -> bool:
    """For a test that guards a `yield`, and so could not become a call."""
    if not isinstance(test := truth(value), Constant):
        push_instead()
        refuse(
            "Whether this generator yields depends on the data.",
            "keep each `yield` a statement of its own.",
            cls=NeedsConstants,
        )
    return test.data


def plain_items(iterable: Any) -> Iterator[Any]:
    """For a loop that holds a `yield`."""
    iterable = iteration.iterator_of(iterable)
    if isinstance(iterable, GeneratorType):
        yield from iteration.pulled(iterable)
        return
    if isinstance(iterable, iteration.Stream):
        push_instead()
    items = iteration.indexed(iterable, lazily=True)
    if isinstance(length := items.length(), Constant) and length.data > loops.MAX_UNROLLED_TRIPS:
        push_instead()
    for position in count():
        if not plain_truth(wrap(known(items.length() > position))):
            items.at_end()
            return
        yield items.get(Constant(position))


class ClosableStream(iteration.Stream):
    """The stream of a generator with a `try` or `with` around a `yield`.

    What its consumer raises must pass it by. Python closes it instead, as soon as nothing holds it.
    """

    def run(self, emit: Callable[[Any], Any]) -> None:
        trace, error, is_held = current(), Local("the loop's error", None), self._is_held()
        outer = trace.catchers[:], trace.handling[:]

        @implements(takes_choices=True)
        def consume(item: Any) -> Any:
            stops = Local("whether the loop ends", True)
            inner, (trace.catchers, trace.handling) = (trace.catchers, trace.handling), outer
            try:
                error.set(attempt(lambda: stops.set(emit(item)), None))
            finally:
                trace.catchers, trace.handling = inner
            if is_held:
                reason = "This loop leaves a generator with a `try` or `with` unfinished."
                refuse_unless(logical_not(truth(stops.value)), reason, _CALL_IN_PLACE)
            return stops.value

        super().run(consume)
        proceed((None, error.content))

    def _is_held(self) -> bool:
        trace = current()
        contents = [
            *(box.content for box in trace.boxes if box.born),
            *(old for _, old in trace.trail),
        ]
        return any(it is self or any(part is self for part in parts_of(it)) for it in contents)

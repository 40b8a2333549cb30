"""Generator functions, and the user's own iterators.

A generator runs as a real one, so that `next` can pull from it, until its course turns out to
depend on the data. Then its function is rewritten again, to push its items as a `Stream` does.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from types import GeneratorType
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant
from dy2st.trace.control import loops
from dy2st.trace.functions import push_instead
from dy2st.trace.python import iteration
from dy2st.trace.python.truth import truth
from dy2st.trace.state import refuse
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import wrap


def plain_truth(value: Any) -> bool:
    """For a test that guards a `yield`, and so could not become a call."""
    if not isinstance(test := truth(value), Constant):
        push_instead()
        refuse(
            "Whether this generator yields depends on the data.",
            "keep each `yield` a statement of its own, outside `try` and `with`.",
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

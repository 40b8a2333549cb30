"""The list methods, for a list or deque whose length depends on the data.

By position, they reach the values of a hash table too.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dy2st.graph.ir import Value
from dy2st.graph.ops.elementwise import maximum, minimum, where
from dy2st.graph.ops.views import ZERO
from dy2st.trace.merge.aliases import boxes_in
from dy2st.trace.merge.arms import Sample, present_arm
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.forms import Same, box_of
from dy2st.trace.merge.rows import Rows, filled
from dy2st.trace.merge.select_input import holding
from dy2st.trace.state import Box, current
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Items, Ref
from dy2st.trace.values.pooled import Pooled, is_object


def rows_of(content: Items | Rows) -> Rows:
    if isinstance(content, Rows):
        return content
    return filled(holding(Rows.empty(), content.items), content.items)


def lasting_list(label: str) -> Ref:
    """An empty list of the tracer's own, which counts as older than every branch and loop."""
    began = current().began
    made = Ref(list, Rows.empty().as_old_as(began))
    made.born, made.label = began, label
    return made


def append(container: Ref, item: Any) -> None:
    container.mutate(holding(container.get(), [item]).appended(item))


def _list_in(content: Any) -> Any:
    return content.values if isinstance(content, Entries) else content


def _store(container: Ref, rows: Rows) -> None:
    content = container.content
    container.mutate(replace(content, values=rows) if isinstance(content, Entries) else rows)


def _located(container: Ref, position: Value) -> tuple[Ref, Value]:
    """The items of a list in a pool are all in one list of the pool's."""
    return (isinstance(container, Pooled) and container.part(position)) or (container, position)


class Loan:
    """An array or container read from a list. A write to it is stored back in its row."""

    def __init__(self, container: Ref, position: Value, item: Any, boxes: list[Box]) -> None:
        self.place, self.boxes = Box((container, position, item)), boxes
        self.arrangement = _list_in(container.get()).arrangement

    def is_current(self) -> bool:
        """Whether the item is still known to be at its position, and nowhere else."""
        rows = _list_in(self.place.get()[0].content)
        return isinstance(rows, Rows) and rows.distinct and rows.arrangement == self.arrangement

    def __call__(self) -> None:
        if not self.is_current():
            return  # the write has made us lose track of the list
        container, position, item = self.place.content
        held = list(boxes_in(Sample(present_arm(), item)))
        rows = holding(_list_in(container.content).renewed(), [item]).set(position, item)
        if len(set(held)) == len(held) and set(held) <= set(self.boxes):
            rows = replace(rows, distinct=True, arrangement=self.arrangement)
        _store(container, rows)


def item_at(container: Ref, position: Value) -> Any:
    container, position = _located(container, position)
    rows = _list_in(container.get())
    item, boxes = rows.lend(position)
    if rows.distinct and boxes:
        loan = Loan(container, position, item, boxes)
        for box in boxes:
            box.write_back = loan
            box.companions.append(loan.place)
    return item


def _is_lent_from(container: Ref, position: Value, item: Any) -> bool:
    loan = box_of(item).write_back if is_object(item) else None
    if not isinstance(loan, Loan) or not loan.is_current():
        return False
    lender, lent_at, lent = loan.place.content
    return lender is container and lent_at == position and lent is item


def set_at(container: Ref, position: Value, item: Any) -> None:
    container, position = _located(container, position)
    if _is_lent_from(container, position, item):  # as in `rows[i] += 1`
        return
    if (rows := rows_of(_list_in(container.get()))).element != Same(item):
        _store(container, holding(rows, [item]).set(position, item))


def insert(container: Ref, index: Value, item: Any) -> None:
    rows = holding(rows_of(container.get()), [item])
    length = rows.length
    position = maximum(minimum(where(known(index < 0), index + length, index), length), 0)
    opened = rows.resized(length + 1).moved(position, position + 1, length - position)
    container.mutate(opened.set(position, item))


def pop(container: Ref, position: Value) -> Any:
    item, rows = rows_of(container.get()).take(position)
    if position == ZERO:
        container.mutate(rows.without_first())
    else:
        last = maximum(rows.length - 1, 0)
        container.mutate(rows.moved(position + 1, position, last - position).resized(last))
    return item


def reverse(container: Ref) -> None:
    rows = container.get()
    container.mutate(rows.sliced(rows.length - 1, rows.length, -1))

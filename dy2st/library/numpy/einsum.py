"""`np.einsum`, as a chain of products of two."""

from __future__ import annotations

import itertools
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import length
from dy2st.graph.ops.elementwise import equal
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.operands import (
    as_array,
    deliver,
    filled,
    is_sequence,
    joint_sizes,
    listed,
    promoted,
)
from dy2st.library.numpy.products import merged, widened
from dy2st.library.numpy.registry import stands_for
from dy2st.trace.concrete import concrete_index, from_plain, to_plain
from dy2st.trace.control.branches import require
from dy2st.trace.values.kinds import Array, class_of, run_at_trace_time, wrap


class Term(NamedTuple):
    """An operand of `einsum`, with a different label for each axis."""

    labels: str
    value: Value

    def axes(self, labels: Sequence[str]) -> list[int]:
        return [self.labels.index(label) for label in labels]

    def summed(self, needed: str) -> Term:
        gone = self.axes([label for label in self.labels if label not in needed])
        labels = "".join(label for label in self.labels if label in needed)
        return Term(labels, reduce(self.value, kind="add", axes=tuple(gone)))


def _spelled_out(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with letters in place of `...`."""
    run_at_trace_time(
        np.einsum, subscripts, *(np.ones((1,) * rank) for rank in ranks)
    )  # for its errors
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    terms, widest = [], 0
    for term, rank in zip(inputs.split(","), ranks):
        width = rank - len(term.replace("...", ""))
        terms.append(term.replace("...", spare[:width][::-1]))
        widest = max(widest, width)
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    return terms, output.replace("...", spare[:widest][::-1])


def _by_labels(array: Array, labels: str, order: str) -> Array:
    """A view with one axis for each label of `order`: a repeated label means a diagonal."""
    sizes = dict(zip(labels, array.window.shape))
    for label, size in zip(labels, array.window.shape):
        require(
            equal(size, sizes[label]), ValueError, f"dimensions for index '{label}' don't match"
        )
    return array.view(
        Window.of([order.index(label) for label in labels], [sizes[k] for k in order])
    )


def _pair_product(left: Term, right: Term, needed: str, sizes: dict[str, Value]) -> Term:
    left, right = left.summed(needed + right.labels), right.summed(needed + left.labels)
    shared = [label for label in left.labels if label in right.labels]
    batch, inner = [k for k in shared if k in needed], [k for k in shared if k not in needed]
    rows, columns = ([k for k in term.labels if k not in shared] for term in (left, right))
    labels = "".join([*batch, *rows, *columns])
    if inner and rows and columns:
        product = merged(left.value, *map(left.axes, (batch, rows, inner))) @ merged(
            right.value, *map(right.axes, (batch, inner, columns))
        )
        return Term(labels, views.reshape(product, *(sizes[label] for label in labels)))
    # No element is used twice, so a matrix product has nothing to gain.
    every = "".join(dict.fromkeys("".join(sorted((left.labels, right.labels), key=len)[::-1])))
    first, second = (
        views.read(
            term.value, Window.of([every.index(k) for k in term.labels], [sizes[k] for k in every])
        )
        for term in (left, right)
    )
    return Term(every, first * second).summed(needed)


def _subscripts_of(numbered: Any) -> str:
    letters = dict(enumerate(string.ascii_uppercase + string.ascii_lowercase))
    try:
        return "".join("..." if k is ... else letters[concrete_index(k)] for k in listed(numbered))
    except KeyError:
        raise NotImplementedError from None


@stands_for(np.einsum)
def _einsum(*args: Any, out: Any = None, dtype: Any = None, optimize: Any = False) -> Any:
    if len(args) < 2:
        raise NotImplementedError
    subscripts, *operands = args
    if class_of(subscripts) is not str:  # each operand is followed by a list of its labels
        if not all(map(is_sequence, args[1::2])):
            raise NotImplementedError
        subscripts, operands = ",".join(map(_subscripts_of, args[1::2])), list(args[::2])
        subscripts += f"->{_subscripts_of(operands.pop())}" if len(args) % 2 else ""
    elif not isinstance(subscripts, str):
        raise NotImplementedError
    arrays = list(map(as_array, operands))
    inputs, output = _spelled_out(subscripts, [array.ndim for array in arrays])
    if len(arrays) == 1 and set(inputs[0]) == set(output) and output and out is None:
        if dtype is not None:
            raise NotImplementedError
        return _by_labels(arrays[0], inputs[0], output)
    unique = ["".join(dict.fromkeys(labels)) for labels in inputs]
    values = widened(promoted(*map(_by_labels, arrays, inputs, unique)), dtype)
    sizes = {}
    for label in dict.fromkeys("".join(unique)):
        found = [[length(v, own.index(label))] for own, v in zip(unique, values) if label in own]
        (sizes[label],) = joint_sizes(found)
    terms = [Term(own, filled(v, [sizes[k] for k in own])) for own, v in zip(unique, values)]

    def needed_after(pair: tuple[int, int]) -> str:
        return output + "".join(term.labels for k, term in enumerate(terms) if k not in pair)

    def result_rank(pair: tuple[int, int]) -> int:
        return len(set(terms[pair[0]].labels + terms[pair[1]].labels) & set(needed_after(pair)))

    while len(terms) > 1:
        pair = min(itertools.combinations(range(len(terms)), 2), key=result_rank)
        product = _pair_product(terms[pair[0]], terms[pair[1]], needed_after(pair), sizes)
        terms = [product, *(term for k, term in enumerate(terms) if k not in pair)]
    last = terms[0].summed(output)
    if optimize is not False and not output and out is None:
        # Whether it is a scalar depends on the steps that NumPy would take.
        samples = (np.ones([1 if size == 1 else 2 for size in a.window.dims]) for a in arrays)
        found = run_at_trace_time(
            np.einsum, subscripts, *samples, optimize=to_plain(optimize, force=True)
        )
        if isinstance(found, np.ndarray):
            return Array.holding(last.value)
    return deliver(views.transpose(last.value, last.axes(output)), out, None)


@stands_for(np.einsum_path)
def _einsum_path(*args: Any, optimize: Any = "greedy") -> Any:
    """The plan depends on the sizes alone."""

    def sample(given: Any) -> Any:
        if not isinstance(given, Array):
            return to_plain(given, force=True)
        return np.broadcast_to(0.0, [concrete_index(wrap(size)) for size in given.window.shape])

    optimize = to_plain(optimize, force=True)
    return from_plain(run_at_trace_time(np.einsum_path, *map(sample, args), optimize=optimize))

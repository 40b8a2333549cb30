"""Interprets a graph, and asserts that every inferred size, content and bound holds."""

import math
import operator
from typing import NamedTuple

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant
from dy2st.graph.ops import control
from dy2st.graph.ops.elementwise import may_overflow
from dy2st.graph.types import ArrayType

FUNCTIONS = {
    "max": max,
    "min": min,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "broadcast": lambda *sizes: next((size for size in sizes if size != 1), 1),
}
CALLS_MADE = {"_codes_from", "set", "set_order"}
"""Those calls to Python that print nothing, and whose results have types to check."""


class Vague(NamedTuple):
    """What comes of `undefined`, about which types promise nothing."""

    data: object


class Raised(Exception):
    pass


class Scope:
    """The values and symbols of one run of a block."""

    def __init__(self, outer=None):
        self.data = dict(outer.data) if outer else {}
        self.symbols = dict(outer.symbols) if outer else {}

    def read(self, values):
        return [v.data if isinstance(v, Constant) else self.data[v] for v in values]

    def evaluate(self, dim):
        """Raises KeyError if no value so far has shown what one of the symbols is."""
        terms = dims.terms_of(dim).items()
        return sum(count * math.prod(map(self.symbol, monomial)) for monomial, count in terms)

    def symbol(self, symbol):
        if symbol.arguments:
            return FUNCTIONS[symbol.name](*map(self.evaluate, symbol.arguments))
        return self.symbols[symbol]

    def claim(self, dim, actual, value):
        where = value
        symbols = dims.symbols_of(dim)
        if symbols and dims.terms_of(dim) == {(symbols[0],): 1} and not symbols[0].arguments:
            self.symbols.setdefault(symbols[0], actual)
        assert dims.least(dim) <= actual <= dims.greatest(dim), f"{where}: {dim} is {actual}"
        try:
            assert self.evaluate(dim) == actual, f"{where}: {dim} is {actual}"
            for symbol in symbols:
                low = max(map(self.evaluate, symbol.lowers))
                high = min(map(self.evaluate, symbol.uppers))
                assert low <= self.symbol(symbol) <= high, f"{where}: {dim} is out of bounds"
        except KeyError:
            pass

    def bind(self, values, results):
        for value, data in zip(values, results, strict=True):
            if not isinstance(data, Vague) and isinstance(value.type, ArrayType):
                assert np.ndim(data) == value.rank and np.result_type(data) == value.dtype, value
                for size, actual in zip(value.shape, np.shape(data)):
                    self.claim(size, actual, value)
                if value.type.is_int:
                    self.claim(value.type.content, int(data), value)
            self.data[value] = data

    def run(self, block, arguments=()):
        inner = Scope(self)
        inner.bind(block.params, arguments)
        for node in block.nodes:
            inner.bind(node.outputs, inner.results(node, inner.read(node.inputs)))
        return inner.read(block.results)

    def results(self, node, inputs):
        if node.op is control.if_:
            return self.run(node.blocks[0 if _plain(inputs[0]) else 1])
        if node.op is control.while_:
            (limit, go, *carried), trips = inputs, 0
            while _plain(go) and trips < _plain(limit):
                go, *carried = self.run(node.blocks[0], [trips, *carried])
                trips += 1
            return [trips, *carried]
        if node.op is control.check and not _plain(inputs[0]):
            raise Raised
        if isinstance(node.op, control.Mark):
            return inputs[:1]
        if node.op is control.host and node.attrs["function"].name in CALLS_MADE:
            return node.attrs["function"](*map(_boxed, node.inputs, inputs))
        if node.op.effect:
            return []
        if node.op in (control.push, control.pop):
            found = node.op.evaluate(*inputs)
            return [found] if node.op is control.push else found
        is_vague = node.op is control.undefined or any(isinstance(x, Vague) for x in inputs)
        inputs = list(map(_plain, inputs))
        for position in node.op.consumes:
            inputs[position] = np.array(inputs[position])
        result = node.op.evaluate(*inputs, **node.attrs)
        if may_overflow(node) and abs(float(result)) > 2**62:
            raise Raised
        results = result if len(node.outputs) > 1 else [result]
        return list(map(Vague, results)) if is_vague else results


def _plain(data):
    return data.data if isinstance(data, Vague) else data


def _boxed(value, data):
    is_scalar = isinstance(value.type, ArrayType) and not value.shape
    return value.type.scalar_class(_plain(data)) if is_scalar else _plain(data)


def run_checking_types(graph, inputs):
    try:
        with np.errstate(all="ignore"):
            Scope().run(graph.body, inputs)
    except Raised:
        pass

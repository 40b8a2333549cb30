"""How a loop nest takes the terms of a reduction into its result."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dy2st.backends.native.c.code import Code, offset, product
from dy2st.backends.native.c.functions import Variable
from dy2st.backends.native.scalars import c_type, identity_of, template
from dy2st.graph.ir import Node

LANES = 256
"""The innermost loop of a reduction runs in blocks of this length."""
SHORT = 8
"""A shorter loop is unrolled, not vectorised."""


@dataclass
class Nest:
    """The loops of a kernel, and the statements that open and close each level."""

    names: list[str]
    bounds: list[tuple[str, str]]
    sizes: list[str]
    """The length of each loop, were it not shared between threads."""
    known_sizes: list[int | None]
    in_blocks: bool = False
    """Whether the innermost loop runs from `first` to `last`, at most `LANES` trips at a time."""
    opening: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    closing: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    before_block: list[str] = field(default_factory=list)
    after_block: list[str] = field(default_factory=list)

    def trips(self, level: int) -> float:
        """Of all the loops inside a level. It is infinite if that is not known."""
        sizes = self.known_sizes[level:]
        return math.inf if None in sizes else math.prod(size or 0 for size in sizes)

    @property
    def is_short(self) -> bool:
        return self.trips(len(self.names) - 1) < SHORT

    def lane(self) -> str:
        self.in_blocks = True
        return f"{self.names[-1]} - first"


@dataclass
class Reduction:
    code: Code
    node: Node
    level: int
    """The running total lives inside this many loops: all up to the last whose axis is kept."""
    target: Variable
    """The result, or one partial result for each chunk if threads share the reduced axis."""
    is_partial: bool = False

    def __post_init__(self) -> None:
        self.kind, self.dtype = self.node.attrs["kind"], self.node.output.dtype
        self.ctype, self.identity = c_type(self.dtype), identity_of(self.kind, self.dtype)
        self.is_pairwise = self.kind == "add" and self.dtype.kind in "fc"
        self.is_sequential = self.kind == "multiply" and self.dtype.kind in "fc"

    def combined(self, left: str, right: str) -> str:
        return str(template(self.kind, self.dtype)).format(left, right)

    @property
    def count(self) -> str:
        return product(self.code.sizes(self.node.output))

    @property
    def sum_type(self) -> str:
        part = c_type(np.finfo(self.dtype).dtype)
        macros = f"#define SUM NAME\n#define TERM {self.ctype}\n#define PART {part}"
        return self.code.define("sum", f'{macros}\n#include "sums.h"')

    @property
    def shares_one_sum(self) -> bool:
        """Then what a chunk hands on is its part of the tree, not a total."""
        return self.is_partial and self.is_pairwise and self.level == 0

    def share(self, chunks: str) -> None:
        code, self.is_partial = self.code, True
        size = (
            f"sizeof({self.sum_type})" if self.shares_one_sum else code.bytes_of(self.node.output)
        )
        memory = f"{chunks} > 1 ? ctx->allocate(ctx, {chunks} * {size}) : {code.text(self.target)}"
        self.target = code.variable(self.target.ctype, memory)

    def initialise(self, chunks: str) -> None:
        with self.code.loops([self.count + (f" * {chunks}" if self.is_partial else "")]) as (i,):
            self.code.line(f"{self.code.text(self.target)}[{i}] = {self.identity};")

    def gather(self, result: Variable, chunks: str) -> None:
        code, partials, cells = self.code, self.code.text(self.target), self.code.text(result)
        with code.braces(f"if ({chunks} > 1)"):
            if self.shares_one_sum:
                code.line(f"{cells}[0] = 0;")
                code.line(f"{cells}[0] += {self.sum_type}_join((void *){partials}, {chunks});")
            else:
                with code.loops([chunks, self.count]) as (chunk, i):
                    part = f"{partials}[{chunk} * {self.count} + {i}]"
                    total = self.combined(f"{cells}[{i}]", part)
                    code.line(f"{cells}[{i}] = {chunk} ? {total} : {part};")
            code.line(f"ctx->release(ctx, {partials});")
        self.target = result

    def accumulate(self, term: str, index: tuple[str, ...], nest: Nest) -> str:
        """The statement that takes in one term. What must surround it is added to the nest."""
        output, reduced = self.node.output, self.node.attrs["axes"]
        kept = [i for axis, i in enumerate(index) if axis not in reduced] if output.shape else []
        own = f"chunk * {self.count} + " if self.is_partial else ""
        cell = f"{self.code.text(self.target)}[{own}{offset(kept, self.code.sizes(output))}]"
        if self.level == len(nest.names):
            return f"{cell} = {self.combined(cell, term)};"
        way: Callable[[str, str, str, Nest], str]
        if self.is_sequential:
            way = self.in_order
        elif not self.is_pairwise:
            way = self.in_one_total if nest.is_short else self.in_lanes
        elif nest.trips(self.level) * (2 if self.dtype.kind == "c" else 1) < 8:  # NumPy's rule
            way = self.in_one_total
        else:
            way = self.in_one_block if nest.trips(self.level) <= LANES else self.in_a_tree
        return way(self.code.fresh("r"), term, cell, nest)

    def in_one_total(self, total: str, term: str, cell: str, nest: Nest) -> str:
        nest.opening[self.level].append(f"{self.ctype} {total} = {self.identity};")
        nest.closing[self.level].append(f"{cell} = {self.combined(cell, total)};")
        return f"{total} = {self.combined(total, term)};"

    def in_order(self, terms: str, term: str, cell: str, nest: Nest) -> str:
        """Another order could overflow where NumPy's does not."""
        nest.opening[0].append(f"{self.ctype} {terms}[LANES];")
        step = f"{cell} = {self.combined(cell, f'{terms}[l]')};"
        nest.after_block.append(f"for (int64_t l = 0; l < last - first; l++) {step}")
        return f"{terms}[{nest.lane()}] = {term};"

    def in_one_block(self, terms: str, term: str, cell: str, nest: Nest) -> str:
        count, level = nest.trips(self.level), self.level
        nest.opening[0].append(f"{self.ctype} {terms}[{count}] __attribute__((aligned(64)));")
        nest.closing[level].append(f"{cell} += {self.sum_type}_of({terms}, {count});")
        return f"{terms}[{offset(nest.names[level:], nest.sizes[level:])}] = {term};"

    def in_a_tree(self, state: str, term: str, cell: str, nest: Nest) -> str:
        name, sizes, (low, high) = self.sum_type, nest.sizes[self.level :], nest.bounds[self.level]
        nest.opening[0].append(f"{name} {state};")
        position = product([low, *sizes[1:]])
        nest.opening[self.level].append(f"{name}_start(&{state}, {product(sizes)}, {position});")
        nest.before_block.append(f"{self.ctype} *{state}_next = {state}.terms + {state}.filled;")
        nest.after_block.append(f"{name}_take(&{state}, last - first);")
        ending = f"{cell} += {name}_total(&{state});"
        if self.shares_one_sum:
            own = f"(({name} *){self.code.text(self.target)})[chunk]"
            ending = f"if ({high} - {low} < {sizes[0]}) {own} = {state}; else {ending}"
        nest.closing[self.level].append(ending)
        return f"{state}_next[{nest.lane()}] = {term};"

    def in_lanes(self, total: str, term: str, cell: str, nest: Nest) -> str:
        """Where the order is free, one total for each position in a block needs no dependence."""
        ctype, level = self.ctype, self.level
        is_one_pass = level == len(nest.names) - 1 and nest.trips(level) <= LANES
        (start, stop), width = nest.bounds[-1], max(64 // self.dtype.itemsize, 1)
        used = f"({stop} - {start} < LANES ? {stop} - {start} : LANES)"
        padded = f"({used} + {width - 1}) / {width} * {width}"
        lanes = f"for (int64_t l = {used if is_one_pass else 0}; l < {padded}; l++)"
        nest.opening[0].append(f"{ctype} {total}[LANES] __attribute__((aligned(64)));")
        nest.opening[0 if is_one_pass else level].append(f"{lanes} {total}[l] = {self.identity};")
        macro = "DEFINE_VECTOR_FOLD" if self.dtype.kind == "f" else "DEFINE_FOLD"
        step = self.combined("a", "b")
        fold = self.code.define("fold", f"{macro}(NAME, {ctype}, {self.kind}, {step})")
        nest.closing[level].append(f"{ctype} {total}_all = {fold}({total}, {padded});")
        nest.closing[level].append(f"{cell} = {self.combined(cell, f'{total}_all')};")
        lane = f"{total}[{nest.lane()}]"
        return f"{lane} = {term if is_one_pass else self.combined(lane, term)};"

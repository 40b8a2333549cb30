"""The exported function as its caller sees it: its parameters, its results and its error codes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from dy2st.backends.native.scalars import c_type, literal, word_field
from dy2st.export.c.writer import FIRST_FAILURE, Failure
from dy2st.export.capture import Attribute
from dy2st.export.lowering import Lowered, values_in
from dy2st.graph.types import ArrayType, type_of
from dy2st.support.trees import Place, map_places

_KEYWORDS = """
    alignas alignof and asm auto bool break case catch char class complex const continue default
    delete do double else enum errno extern false float for friend goto if inline int linux long
    namespace new not operator or private public register restrict return short signed sizeof
    static struct switch template this throw true try typedef typeof union unix unsigned using
    virtual void volatile while
""".split()
"""Of C and C++, with the macros that a header is likely to meet."""
_SPELLINGS = {"complex64": "float _Complex", "complex128": "double _Complex"}


class _Parameter(NamedTuple):
    place: Place
    kind: ArrayType
    is_result: bool

    def declared(self, name: str) -> str:
        ctype = _SPELLINGS.get(c_type(self.kind.dtype), c_type(self.kind.dtype))
        if self.is_result:
            return f"{ctype} *{name}"
        return f"const {ctype} *{name}" if self.kind.shape else f"{ctype} {name}"


def _comment(text: str) -> str:
    return ascii(text)[1:-1].replace("*", "_").replace("?", "_")


class Interface:
    def __init__(self, name: str, lowered: Lowered, failures: list[Failure]) -> None:
        if name in _KEYWORDS:
            raise ValueError(f"{name!r} is a keyword, so it cannot name a C function")
        self.name, self.lowered, self.failures = name, lowered, failures
        self.inputs = [_Parameter(*pair, False) for pair in self._inputs().items()]
        results = values_in(lowered.result).items()
        self.results = [_Parameter(("result", *at), value.type, True) for at, value in results]
        for _, kind, _ in self.results:
            if not isinstance(kind, ArrayType) or kind.static_size is None:
                lowered.refuse("a result whose size depends on the data", "pad it to a fixed size.")

    def _inputs(self) -> dict[Place, ArrayType]:
        """Every number and array among the arguments, whether or not the function reads it."""
        found: dict[Place, ArrayType] = {}

        def add(leaf: Any, place: Place) -> None:
            if isinstance(leaf, np.ndarray | np.generic | int | float | complex):
                found[place] = type_of(leaf)
            for inner in self.lowered.places:  # the attributes of an object
                if inner[: len(place)] == place:
                    found[inner] = self.lowered.inputs[inner].type

        map_places(add, self.lowered.capture.arguments)
        return found

    def _signature(self, names: list[str]) -> str:
        listed = ", ".join(map(_Parameter.declared, [*self.inputs, *self.results], names))
        return f"int {self.name}({listed or 'void'})"

    def header(self) -> str:
        names: list[str] = []
        for place, _, _ in (*self.inputs, *self.results):
            keys = (key.name if isinstance(key, Attribute) else str(key) for key in place)
            name = re.sub("[^A-Za-z0-9]+", "_", "_".join(k for k in keys if k != "__dict__")).strip(
                "_"
            )
            name = name if name[:1].isalpha() else f"argument{name}"
            while name in (*names, *_KEYWORDS, "I"):
                name += "_"
            names.append(name)
        shapes = [f"{name}: {it.kind}" for name, it in zip(names, (*self.inputs, *self.results))]
        codes = ["0: done", "1: out of memory", "2: an argument that was fixed has another value"]
        for code, (cls, where) in enumerate(self.failures, FIRST_FAILURE):
            line = f" at {PurePath(where.file).name}:{where.line}" if where else ""
            codes.append(f"{code}: {cls.__name__}{line}")
        notes = ["Arrays are in C order.", *shapes, "", "It returns", *codes]
        return _HEADER.format(
            notes="\n".join(f"   {_comment(note)}".rstrip() for note in notes),
            signature=self._signature(names),
        )

    def _words(self) -> Iterator[str]:
        positions = {parameter.place: k for k, parameter in enumerate(self.inputs)}
        for place in self.lowered.places:
            kind, name = self.inputs[positions[place]].kind, f"dy_{positions[place]}"
            yield (
                f"{{.p = (void *){name}}}"
                if kind.shape
                else f"{{.{word_field(c_type(kind.dtype))} = {name}}}"
            )
            yield from (f"{{.i = {size}}}" for size in kind.shape)

    def definition(self) -> str:
        capture, count = self.lowered.capture, len(self.inputs)
        lines = [self._signature([f"dy_{k}" for k in range(count + len(self.results))]) + " {"]
        for k, (place, kind, _) in enumerate(self.inputs):
            if not kind.shape and capture.checks.get(place, {}).keys() & {"is", "repr"}:
                fixed = literal(capture.argument_at(place), kind.dtype)
                lines.append(f"    if (dy_{k} != {fixed}) return 2;")
        targets = (
            f"{{dy_{k}, {kind.dtype.itemsize * kind.static_size}, {len(kind.shape)}}}, "  # type: ignore[operator]
            for k, (_, kind, _) in enumerate(self.results, count)
        )
        words = "".join(f"{word}, " for word in self._words())
        return "\n".join(
            [
                *lines,
                f"    const dy_word dy_inputs[] = {{{words}{{0}}}};",
                f"    const dy_target dy_targets[] = {{{''.join(targets)}{{NULL, -1, 0}}}};",
                "    return dy_run(dy_inputs, dy_targets, dy_tables, dy_loops);",
                "}\n",
            ]
        )


_HEADER = """\
/* Written by dy2st.
{notes} */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C"
#endif
{signature};
"""

"""C for random draws: by NumPy's own functions, and else by those of `runtime/draws.h`."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.random import Generator, RandomState

from dy2st.backends.native.c.code import product
from dy2st.backends.native.c.elements import address
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.generators import address_of, spare_offset, twister_offset
from dy2st.backends.native.scalars import c_type
from dy2st.graph.ir import Node
from dy2st.program.draws import Draw


@dataclass(frozen=True)
class Spelling:
    """A statement that fills `out` with `count` draws, for the parameters `a`, `b` and `c`."""

    statement: str
    needs: str = ""
    """NumPy's function that the statement calls `numpys`."""


def _each(expression: str, needs: str = "") -> Spelling:
    return Spelling(f"for (int64_t k = 0; k < count; k++) out[k] = {expression};", needs)


def _numpys(result: str, *arguments: str) -> str:
    types = ", ".join(f"__typeof__({argument})" for argument in ("bits", *arguments))
    return f"(({result} (*)({types}))numpys)({', '.join(['bits', *arguments])})"


def _bounded(span: str, is_masked: str) -> Spelling:
    call = _numpys("void", "a", span, "count", f"(bool){is_masked}", "out")
    return Spelling(f"{call};", "bounded_uint64_fill")


def _filled(function: str) -> Spelling:
    return Spelling(f"{_numpys('void', 'count', 'out')};", f"standard_{function}")


_SHARED = ("laplace", "gumbel", "logistic", "triangular", "poisson")
"""The distributions that the two generators draw alike."""
_ROOM_FOR_A_SET_UP = "(int64_t *)(int64_t[32]){0}"
_BINOMIAL = _numpys("int64_t", "b", "a", _ROOM_FOR_A_SET_UP)
_SPELLINGS: dict[tuple[type, str], Spelling] = {
    (Generator, "random"): _filled("uniform_fill"),
    (Generator, "standard_normal"): _filled("normal_fill"),
    (Generator, "standard_exponential"): _filled("exponential_fill"),
    (Generator, "integers"): _bounded("b - a", "false"),
    (Generator, "binomial"): _each(_BINOMIAL, "binomial"),
    (RandomState, "random"): _each("fraction(bits)"),
    (RandomState, "randint"): _bounded("b - a - 1", "true"),
    (RandomState, "standard_normal"): _each("legacy_normal(old)"),
    (RandomState, "standard_exponential"): _each("legacy_exponential(old)"),
    (RandomState, "standard_gamma"): _each("legacy_gamma(old, a)"),
    (RandomState, "chisquare"): _each("2 * legacy_gamma(old, a / 2)"),
    (RandomState, "standard_t"): _each("legacy_t(old, a)"),
    (RandomState, "beta"): _each("legacy_beta(old, a, b)"),
    (RandomState, "pareto"): _each("__builtin_exp(legacy_exponential(old) / a) - 1"),
    (RandomState, "weibull"): _each("a == 0 ? 0 : __builtin_pow(legacy_exponential(old), 1 / a)"),
    (Random, "random"): _each("python_random(words)"),
    (Random, "getrandbits"): _each("python_bits(words, a)"),
    (Random, "randint"): _each("a + python_below(words, b - a + 1)"),
    (Random, "gauss"): _each("a + python_gauss(words, &stream->spare) * b"),
    **{
        (owner, "permutation"): Spelling("permutation(bits, numpys, out, count);", "interval")
        for owner in (Generator, RandomState)
    },
}


def _spelling(node: Node) -> Spelling | None:
    action: Draw = node.attrs["function"]
    if found := _SPELLINGS.get((action.owner, action.method)):
        is_single = "dtype" in dict(action.options)
        return Spelling(found.statement, f"{found.needs}_f") if is_single else found
    if action.owner is Generator or action.method in _SHARED:
        parameters = "abc"[: len(node.inputs) - 1 - action.rank]
        return _each(_numpys("__typeof__(*out)", *parameters), action.method)
    return None


def _state(owner: type) -> str | None:
    """The declarations that the spellings use, or None if the state cannot be found."""
    bits = "dy_bits *bits = stream->bits;"
    if owner is Generator:
        return bits
    if (offset := twister_offset() if owner is Random else spare_offset()) is None:
        return None
    place = f"(void *)(owner + {offset})"
    return (
        f"twister *words = {place};"
        if owner is Random
        else f"{bits} legacy old = {{bits, {place}}};"
    )


def can_draw(node: Node) -> bool:
    action = node.attrs.get("function")
    if not isinstance(action, Draw) or (spelling := _spelling(node)) is None:
        return False
    return bool(_state(action.owner) and (not spelling.needs or address_of(spelling.needs)))


def draw(writer: Writer, node: Node) -> None:
    code, action, spelling = writer.code, node.attrs["function"], _spelling(node)
    (generator, *operands), output = node.inputs, node.output
    assert spelling is not None
    parameters = operands[action.rank :]
    # A scalar in single precision leaves as a Python float.
    dtype = np.dtype(dict(action.options).get("dtype", output.dtype))
    declared = "".join(f", {c_type(it.dtype)} {name}" for it, name in zip(parameters, "abc"))
    code.define("draws", '#include "draws.h"')
    function = code.define(
        "draw",
        f"INLINE void NAME(dy_context *ctx, char *owner, void *numpys, {c_type(dtype)} *out, "
        f"int64_t count{declared}) {{\n"
        f"    dy_stream *stream = stream_of(ctx, owner, {int(action.owner is Random)});\n"
        f"    {_state(action.owner)}\n    {spelling.statement}\n}}",
    )
    numpys = "NULL"
    if spelling.needs:
        code.constants.append(np.array([address_of(spelling.needs)], np.uintp))
        numpys = f"*(void **)ctx->constants[{len(code.constants) - 1}]"

    def fill(out: str, count: str, index: list[str]) -> None:
        given = (writer.element(it, index) if it.shape else code.name(it) for it in parameters)
        code.line(
            f"{function}({', '.join(['ctx', code.name(generator), numpys, out, count, *given])});"
        )

    if not output.shape:
        fill(f"&{(number := code.variable(c_type(dtype)).name)}", "1", [])
        return code.hold(output, number)
    writer.make_room(output, [code.place(size).data for size in operands[: output.rank]])
    code.count_work(output)
    if not any(parameter.shape for parameter in parameters):
        return fill(code.name(output), product(code.sizes(output)), [])
    with code.loops(code.sizes(output)) as index:
        fill(f"&{address(code, output, tuple(index))}", "1", index)

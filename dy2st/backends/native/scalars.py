"""C for single numbers: types, literals, and the expression of each element-wise op."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from dy2st.graph.ir import Node, Value, is_constant
from dy2st.graph.ops.elementwise import ORDERS_ZEROS, cast

_NAMES = {"b1": "bool", "f4": "float", "f8": "double", "c8": "complex64", "c16": "complex128"}
_NAMES["f2"] = "uint16_t"  # its bits, since not every compiler has such a type
HALF, _SINGLE = np.dtype(np.float16), np.dtype(np.float32)


def c_type(dtype: np.dtype) -> str:
    return _NAMES.get(f"{dtype.kind}{dtype.itemsize}") or f"{dtype.name}_t"


def element_type(dtype: np.dtype) -> str:
    """The type in memory. NumPy takes any byte but 0 for True, which C's `bool` does not allow."""
    return "uint8_t" if dtype.kind == "b" else c_type(dtype)


def word_field(ctype: str) -> str:
    """The member of `dy_word` that holds a C type."""
    if ctype.endswith("*"):
        return "p"
    named = {"bool": "b", "int64_t": "i", "float": "f32", "double": "f64"}
    return named.get(ctype) or ctype[0] + "".join(filter(str.isdigit, ctype))


def literal(number: Any, dtype: np.dtype) -> str:
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        return f"__builtin_complex({literal(number.real, part)}, {literal(number.imag, part)})"
    if dtype == HALF:
        return literal(np.float16(number).view(np.uint16), np.dtype(np.uint16))
    if dtype.kind != "f":
        if -(2**31) < number < 2**31 and dtype.kind != "u":
            return f"({int(number)}L)" if number < 0 else f"{int(number)}L"
        return f"(({c_type(dtype)}){int(number) % 2**64}ULL)"
    suffix, sign = "f" * (dtype.itemsize == 4), "-" * (math.copysign(1, number) < 0)
    if math.isfinite(number):
        return f"({float(number)!r}{suffix})"
    return f"({sign}__builtin_" + (f"inf{suffix}())" if math.isinf(number) else f'nan{suffix}(""))')


# Each op's expression for the kinds of dtype named. `{f}` is the C library's suffix for float32.
def _extreme(beats: str, negative: str) -> str:
    tie = " | (({0} == {1}) & (__builtin_copysign{f}(1, " + negative + ") < 0))"
    return "({0} " + beats + " {1}) | ({0} != {0})" + tie * ORDERS_ZEROS + " ? {0} : {1}"


_EXPRESSIONS: dict[str, dict[str, str]] = {
    "add": {"b": "{0} | {1}", "iufc": "{0} + {1}"},
    "subtract": {"iufc": "{0} - {1}"},
    "multiply": {"b": "{0} & {1}", "iuf": "{0} * {1}", "c": "multiply_c{f}({0}, {1})"},
    "divide": {"f": "{0} / {1}", "c": "divide_c{f}({0}, {1})"},
    "floor_divide": {
        "i": "floor_divide_i({0}, {1})",
        "u": "{1} ? {0} / {1} : 0",
        "f": "floor_divide_f{f}({0}, {1})",
    },
    "remainder": {
        "i": "remainder_i({0}, {1})",
        "u": "{1} ? {0} % {1} : 0",
        "f": "remainder_f{f}({0}, {1})",
    },
    "multiply_modulo": {"i": "multiply_modulo({0}, {1}, {2}, {3})"},
    "divide_integers": {"i": "divide_integers({0}, {1})"},
    "quotient": {"i": "{0} / {1}"},
    "rest": {"i": "{0} % {1}"},
    "fmod": {
        "i": "{1} && {1} != -1 ? {0} % {1} : 0",
        "u": "{1} ? {0} % {1} : 0",
        "f": "fmod_f{f}({0}, {1})",
    },
    "power": {"iu": "power_i({0}, {1})", "c": "power_c{f}({0}, {1})"},
    "negative": {"iufc": "-{0}"},
    "conjugate": {"biuf": "{0}", "c": "~{0}"},
    "absolute": {
        "bu": "{0}",
        "i": "{0} < 0 ? -{0} : {0}",
        "f": "__builtin_fabs{f}({0})",
        "c": "absolute_c{f}({0})",
    },
    "sign": {"iu": "({0} > 0) - ({0} < 0)", "f": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}"},
    "maximum": {"biu": "{0} > {1} ? {0} : {1}", "f": _extreme(">", "{1}")},
    "minimum": {"biu": "{0} < {1} ? {0} : {1}", "f": _extreme("<", "{0}")},
    "equal": {"biufc": "{0} == {1}"},
    "not_equal": {"biufc": "{0} != {1}"},
    "less": {"biuf": "{0} < {1}"},
    "less_equal": {"biuf": "{0} <= {1}"},
    "isnan": {"biufc": "{0} != {0}"},
    "isinf": {"biu": "0", "f": "__builtin_fabs{f}({0}) == __builtin_inf{f}()"},
    "isfinite": {"biu": "1", "f": "__builtin_fabs{f}({0}) < __builtin_inf{f}()"},
    "signbit": {"f": "__builtin_copysign{f}(1, {0}) < 0"},
    "logical_not": {"biufc": "!{0}"},
    "invert": {"b": "!{0}", "iu": "~{0}"},
    "bitwise_and": {"biu": "{0} & {1}"},
    "bitwise_or": {"biu": "{0} | {1}"},
    "bitwise_xor": {"biu": "{0} ^ {1}"},
    "left_shift": {"iu": "(uint64_t){1} < 64 ? (uint64_t){0} << {1} : 0"},
    "right_shift": {
        "i": "(int64_t){0} >> ((uint64_t){1} < 64 ? {1} : 63)",
        "u": "{1} < 64 ? (uint64_t){0} >> {1} : 0",
    },
    "where": {"b": "({0} & {1}) | (!{0} & {2})", "iufc": "{0} ? {1} : {2}"},
    "scale": {"f": "{0} == 0 ? 0 : {0} * {1}", "c": "{0} == 0 ? 0 : multiply_c{f}({0}, {1})"},
    "complex": {"f": "__builtin_complex({0}, {1})"},
    "imag": {"c": "__imag__ {0}"},
    "broadcast_size": {"i": "{0} == 1 ? {1} : {0}"},
    **{name: {"f": f"__builtin_{name}{{f}}({{0}})"} for name in ("floor", "ceil", "trunc", "rint")},
    "sqrt": {"f": "__builtin_sqrt{f}({0})", "c": "__builtin_csqrt{f}({0})"},
    **{name: {"f": f"__builtin_{name}({{0}})"} for name in ("erf", "erfc", "lgamma")},
    "gamma": {"f": "__builtin_tgamma({0})"},
    "copysign": {"f": "__builtin_copysign{f}({0}, {1})"},
    "cbrt": {"f": "BY_NUMPY(ctx->loops[sizeof({0}) == 8], __typeof__({0} + 0), {0})"},
}

_COMPLEX_TOO = (
    "exp log sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh".split()
)
ELEMENTARY = {*_COMPLEX_TOO, *"exp2 expm1 log2 log10 log1p power arctan2 hypot".split()}
_VECTORISED = {
    *"add subtract multiply divide negative conjugate absolute sign maximum minimum scale".split(),
    *"equal not_equal less less_equal isnan isinf isfinite signbit logical_not invert".split(),
    *"bitwise_and bitwise_or bitwise_xor left_shift right_shift where cast complex imag".split(),
    *"floor ceil trunc rint sqrt copysign".split(),
}
_DIVIDING = ("fmod", "remainder", "floor_divide")
_DOUBTS = {
    **dict.fromkeys(("sin", "cos", "tan"), "is_huge_angle{f}({0})"),
    "power": "is_hard_power{f}({0}, {1})",
    **dict.fromkeys(_DIVIDING, "is_hard_quotient{f}({0}, {1})"),
}
FIRST_LOOPS = [(np.cbrt, np.cbrt.types.index(types)) for types in ("f->f", "d->d")]
"""Whether NumPy's cube root of a cube is exact depends on the machine, so only its own agrees."""

OVERFLOW_TESTS = {
    "add": "__builtin_add_overflow({0}, {1}, &{out})",
    "subtract": "__builtin_sub_overflow({0}, {1}, &{out})",
    "multiply": "__builtin_mul_overflow({0}, {1}, &{out})",
    "negative": "__builtin_sub_overflow(0, {0}, &{out})",
    "absolute": "__builtin_mul_overflow({0}, {0} < 0 ? -1 : 1, &{out})",
    "floor_divide": "({out} = floor_divide_i({0}, {1}), {0} == INT64_MIN && {1} == -1)",
    "power": "power_overflows({0}, {1}, &{out})",
    "left_shift": "shift_overflows({0}, {1}, &{out})",
}


def template(name: str, dtype: np.dtype, arity: int = 2, vector: bool = False) -> str | None:
    """An op's expression, with a numbered hole for each operand, or None if it has no C form."""
    suffix = "f" if dtype.char in "fF" else ""
    for kinds, text in _EXPRESSIONS.get(name, {}).items():
        if dtype.kind in kinds:
            return text.replace("{f}", suffix)
    function = name.replace("arc", "a").replace("power", "pow") + suffix
    holes = ", ".join(f"{{{k}}}" for k in range(arity))
    if dtype.kind == "f" and name in ELEMENTARY:
        return f"ELEMENTARY({'vector' if vector else 'scalar'}, {function})({holes})"
    return f"__builtin_c{function}({holes})" if dtype.kind == "c" and name in _COMPLEX_TOO else None


def _is_square_root(node: Node) -> bool:
    """NumPy takes `array ** 0.5` for one, which differs at -0 and at minus infinity."""
    is_power = node.op.name == "power" and node.output.dtype.kind == "f"
    return is_power and bool(node.output.shape) and is_constant(node.inputs[1], 0.5)


def has_halves(node: Node) -> bool:
    return any(
        getattr(value.type, "dtype", None) == HALF for value in (*node.inputs, *node.outputs)
    )


def _in_single_precision(node: Node) -> str | None:
    """NumPy widens a float16 to compute with it, and rounds the result."""

    def widened(value: Value) -> Value:
        return Value(replace(value.type, dtype=_SINGLE)) if value.dtype == HALF else value

    wide = Node(node.op, list(map(widened, node.inputs)), outputs=[widened(node.output)])
    if (text := node_template(wide)) is None:
        return None
    holes = (
        f"from_half({{{k}}})" if v.dtype == HALF else f"{{{k}}}" for k, v in enumerate(node.inputs)
    )
    text = text.format(*holes)
    return f"to_half({text})" if node.output.dtype == HALF else text


def node_template(node: Node, vector: bool = False) -> str | None:
    if has_halves(node):
        return _in_single_precision(node)
    if node.op is cast:
        if node.inputs[0].dtype == bool:  # as a selection, which vectorises at the result's width
            return f"{{0}} ? ({c_type(node.output.dtype)})1 : 0"
        if vector and (node.inputs[0].dtype, node.output.dtype) == (np.int64, np.float64):
            return "vector_to_double({0})"
        if node.inputs[0].dtype.kind in "fc" and node.output.dtype.kind in "iu":
            return f"TO_INTEGER({c_type(node.output.dtype)}, __real__ {{0}})"
        return "{0} != 0" if node.output.dtype == bool else "{0}"
    if _is_square_root(node):
        return template("sqrt", node.output.dtype)
    first, last = node.inputs[0].dtype, node.inputs[-1].dtype
    text = template(node.op.name, last, len(node.inputs), vector)
    if vector and (node.op.name, last.kind) in [("absolute", "c"), *product(_DIVIDING, "f")]:
        return f"vector_{text}"
    if text is not None and {first.kind, last.kind} == {"i", "u"}:  # a comparison
        return text.replace("{0}", "(__int128){0}")
    return text


def blend_template(dtype: np.dtype) -> str | None:
    """`where` by masks of bits."""
    if dtype.char in "fd":
        return f"BLEND({'f' * (dtype.char == 'f')}, {{0}}, {{1}}, {{2}})"
    is_integer = dtype.kind in "iu"
    return (
        f"{{2}} ^ (({{1}} ^ {{2}}) & -({c_type(dtype)}){{0}})"
        if is_integer
        else template("where", dtype)
    )


def doubt_template(node: Node) -> str | None:
    """The test for the operands that an op's vector form cannot take, if there are any."""
    if node.op.name == "absolute" and node.inputs[0].dtype.kind == "c":
        return f"is_extreme_c{'f' * (node.output.dtype.char == 'f')}({{0}})"
    if node.op.name not in _DOUBTS or node.output.dtype.char not in "fd" or _is_square_root(node):
        return None
    return f"DOUBT({_DOUBTS[node.op.name]})".replace("{f}", "f" * (node.output.dtype.char == "f"))


def is_vectorised(node: Node) -> bool:
    """Whether an element-wise op runs in vectors, so that computing it for nothing costs little."""
    name, kind = node.op.name, node.inputs[-1].dtype.kind
    return (name in _VECTORISED or (name in (*ELEMENTARY, *_DIVIDING) and kind == "f")) and bool(
        node_template(node)
    )


def identity_of(kind: str, dtype: np.dtype) -> Any:
    """What a reduction starts from."""
    if kind in ("add", "multiply"):
        return int(kind == "multiply")
    if dtype.kind in "iu":
        return getattr(np.iinfo(dtype), "min" if kind == "maximum" else "max")
    return ((False, True) if dtype.kind == "b" else (-math.inf, math.inf))[kind == "minimum"]

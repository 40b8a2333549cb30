"""C text in the making: functions, their variables, and where each graph value is kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from dy2st.backends.native.c.functions import Function, Part, Variable
from dy2st.backends.native.scalars import c_type, element_type, literal, word_field
from dy2st.backends.native.schedule.coverage import is_small
from dy2st.graph.ir import Constant, Value
from dy2st.graph.types import ArrayType, StackType, Type

MAX_LINES = 2000
"""A longer block is cut into functions, since a compiler takes quadratic time over one."""
MAX_OPTIMISED_LINES = 8000
"""Past this, to optimise what runs once in a call takes more time than many thousand calls gain."""
_OPTIMISED = "#define OUT_OF_LINE __attribute__((noinline))\n"
_UNOPTIMISED = """#ifdef __clang__
#define OUT_OF_LINE __attribute__((noinline, optnone))
#else
#define OUT_OF_LINE __attribute__((noinline, optimize("O0")))
#endif
"""
KERNEL_PARAMETERS = "dy_context *ctx, const dy_word *args, int64_t low, int64_t high, int64_t chunk"


def held_as(kind: Type) -> str:
    if isinstance(kind, ArrayType):
        return f"{element_type(kind.dtype)} *" if kind.shape else c_type(kind.dtype)
    return "stack" if isinstance(kind, StackType) else "void *"


Term: TypeAlias = Variable | str
"""A variable, or text that means the same in every function."""


@dataclass
class Place:
    """A value's variable, and those of its sizes. A lazy array has only the sizes."""

    data: Term | None
    sizes: list[Term] = field(default_factory=list)


def product(factors: Sequence[str]) -> str:
    return " * ".join(factors) or "1"


def offset(index: Sequence[str], sizes: Sequence[str]) -> str:
    """The position of an element in C order."""
    text = index[0] if index else "0"
    for position, size in zip(index[1:], sizes[1:]):
        text = position if text == "0" else f"({text}) * {size} + {position}"
    return text


class Code:
    def __init__(self) -> None:
        self.function = Function()
        self.definitions: dict[str | Part, str] = {}
        """The name of each function or table by its text, so that none is written twice."""
        self.places: dict[Value, Place] = {}
        self.constants: list[np.ndarray] = []
        self.shared_out: set[Term | None] = set()
        """The arrays that lie partly in each core's cache, since threads have worked on them."""
        self.may_take_long = self.has_loop = self.calls_lapack = False

    def line(self, text: str) -> None:
        self.function.lines.append("    " * self.function.depth + text)

    def lines(self, texts: Sequence[str]) -> None:
        for text in texts:
            self.line(text)

    @contextmanager
    def braces(self, header: str = "") -> Iterator[None]:
        self.line(f"{header} {{".lstrip())
        self.function.depth += 1
        yield
        self.function.depth -= 1
        self.line("}")

    @contextmanager
    def loops(self, sizes: Sequence[str], pragma: str = "") -> Iterator[list[str]]:
        if pragma:
            self.line(pragma)
        index = [self.fresh("i") for _ in sizes]
        headers = (f"for (int64_t {i} = 0; {i} < {size}; {i}++)" for i, size in zip(index, sizes))
        with self.braces(" ".join(headers)):
            yield index

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self.function.names)}"

    def define(self, stem: str, text: str | Part) -> str:
        """Add a top-level definition, in which `NAME` stands for its name."""
        return self.definitions.setdefault(text, f"{stem}_{len(self.definitions)}")

    def variable(
        self, ctype: str, initial: str | None = None, length: int | None = None
    ) -> Variable:
        variable = Variable(self.fresh("v"), ctype, self.function, length)
        self.line(f"{ctype} {variable.name}{'' if initial is None else f' = {initial}'};")
        return variable

    def local_array(self, dtype: np.dtype, size: int) -> Variable:
        variable = Variable(self.fresh("v"), f"{element_type(dtype)} *", self.function, size)
        self.line(f"{element_type(dtype)} {variable.name}[{size or 1}];")
        return variable

    def text(self, term: Term | None) -> str:
        assert term is not None
        return term if isinstance(term, str) else self.function.name_of(term)

    def place(self, value: Value) -> Place:
        if value not in self.places and isinstance(value, Constant):
            self.places[value] = Place(self.constant(value), [f"{size}L" for size in value.shape])
        return self.places[value]

    def constant(self, value: Constant) -> str:
        ctype = element_type(value.dtype)
        if not value.shape:
            return literal(value.data, value.dtype)
        if is_small(value.type):
            items = ", ".join(literal(item, value.dtype) for item in value.data.flat)
            table = self.define("table", f"static const {ctype} NAME[] = {{{items or 0}}};")
            return f"(({ctype} *){table})"
        self.constants.append(np.require(value.data, requirements=["C", "A"]))
        return f"(({ctype} *)ctx->constants[{len(self.constants) - 1}])"

    def name(self, value: Value) -> str:
        return self.text(self.place(value).data)

    def sizes(self, value: Value) -> list[str]:
        return list(map(self.text, self.place(value).sizes))

    def set_sizes(self, value: Value, sizes: Sequence[Term | None]) -> Place:
        """Record an array's shape. A size of None is declared, to be assigned later."""
        terms: list[Term] = []
        for static, size in zip(value.shape if value.is_array else (), sizes):
            terms.append(
                f"{static}L" if isinstance(static, int) else size or self.variable("int64_t")
            )
        self.places[value] = Place(None, terms)
        return self.places[value]

    def bytes_of(self, value: Value) -> str:
        if value.type.static_size is not None and value.type.static_size < 2**48:
            return f"{value.type.static_size * value.dtype.itemsize}L"
        text = str(value.dtype.itemsize)
        for size in self.sizes(value):
            text = f"times({text}, {size})"
        return text

    def spend(self, work: str | int) -> None:
        """Count some work towards the next look for signals."""
        self.may_take_long = True
        self.line(f"count_work(ctx, {work});")

    def count_work(self, array: Value) -> None:
        """Count a pass over an array."""
        if array.shape and not is_small(array.type):
            self.spend(product(self.sizes(array)))

    def allocate(self, value: Value) -> None:
        """Give memory to an array whose sizes are set."""
        if is_small(value.type):
            self.places[value].data = self.local_array(value.dtype, value.type.static_size)
        else:
            memory = f"ctx->allocate(ctx, {self.bytes_of(value)})"
            self.places[value].data = self.variable(held_as(value.type), memory)

    def declare(self, value: Value) -> None:
        """Variables for a value that `move` will assign."""
        place = self.set_sizes(value, [None] * value.rank if value.is_array else [])
        if is_small(value.type):
            self.allocate(value)
        else:
            place.data = self.variable(held_as(value.type))

    def move(self, target: Value, source: Value) -> None:
        """Hand over a value and its memory."""
        new, old = self.name(target), self.name(source)
        if target.is_array:
            for static, size, given in zip(target.shape, self.sizes(target), self.sizes(source)):
                if not isinstance(static, int) and size != given:
                    self.line(f"{size} = {given};")
        if new == old:
            return
        if not (is_small(target.type) or is_small(source.type)):
            return self.line(f"{new} = {old};")
        if not is_small(target.type):
            self.line(f"{new} = ctx->allocate(ctx, {self.bytes_of(source)});")
        self.copy_bytes(new, old, target if is_small(target.type) else source)
        self.release(source)

    def moved(self, value: Value, kind: Type) -> Value:
        """The value in new variables, for a type that it is compatible with."""
        self.declare(target := Value(kind))
        self.move(target, value)
        return target

    def copy_bytes(self, target: str, source: str, like: Value) -> None:
        if like.type.static_size != 0:
            self.line(f"__builtin_memcpy({target}, {source}, {self.bytes_of(like)});")

    def hold(self, value: Value, expression: str) -> None:
        length = value.type.static_size if is_small(value.type) else None
        self.places[value] = Place(self.variable(held_as(value.type), expression, length))

    def release(self, value: Value) -> None:
        if isinstance(value.type, StackType):
            self.line(f"ctx->release(ctx, {self.name(value)}.base);")
        elif not is_small(value.type) and self.place(value).data is not None:
            self.line(f"ctx->release(ctx, {self.name(value)});")

    def words(self, terms: Sequence[tuple[str, str]]) -> str:
        """An array of `dy_word`, from C types and expressions."""
        items = ", ".join(f"{{.{word_field(ctype)} = {text}}}" for ctype, text in terms)
        return f"(dy_word[]){{{items}}}" if terms else "NULL"

    @contextmanager
    def outlined(self, attribute: str = "VECTOR_KERNEL") -> Iterator[dict[str, Any]]:
        """Write a `dy_kernel`. Afterwards the dict has its `name` and its `arguments`."""
        outer, made = self.function, dict[str, Any]()
        self.function = inner = Function()
        yield made
        self.function = outer
        header = f"static {attribute} {inner.hint} void NAME({KERNEL_PARAMETERS}) {{"
        unpacked = [
            f"    {v.ctype} const {name} = args[{k}].{word_field(v.ctype)};"
            for k, (v, name) in enumerate(inner.captured.items())
        ]
        made["name"] = self.define("kernel", "\n".join([header, *unpacked, *inner.lines, "}"]))
        made["arguments"] = self.words([(v.ctype, self.text(v)) for v in inner.captured])

    @contextmanager
    def in_parts(self) -> Iterator[Callable[[], None]]:
        """Write a block. Call what this gives at each point where it may be cut."""
        home, start = self.function, len(self.function.lines)

        def cut() -> None:
            nonlocal start
            if len(self.function.lines) - start > MAX_LINES:
                self.return_to(home)
                self.function, start = Part(home), 0

        yield cut
        self.return_to(home)

    def return_to(self, caller: Function) -> None:
        part, self.function = self.function, caller
        if part is caller or not isinstance(part, Part):
            return
        name, part.result = self.define("part", part), self.fresh("p")
        arguments = ", ".join(["ctx", *map(self.text, part.captured)])
        self.line(f"SCOPED struct {name} *{part.result} = {name}({arguments});")
        for outer, inner in part.captured.items():
            if outer.ctype == "stack":  # no other variable is assigned by a later node
                self.line(f"{self.text(outer)} = {self.text(Variable(inner, 'stack', part))};")

    def source(self, signature: str) -> str:
        definitions = (str(text).replace("NAME", name) for text, name in self.definitions.items())
        main = "\n".join([f"{self.function.hint} {signature} {{", *self.function.lines, "}\n"])
        text = "\n\n".join([*definitions, main])
        is_cold = text.count("\n") > MAX_OPTIMISED_LINES and not self.has_loop
        return (_UNOPTIMISED if is_cold else _OPTIMISED) + text

"""C functions in the making, and how each reaches the variables of the others."""

from __future__ import annotations

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    name: str
    ctype: str
    function: Function
    length: int | None = None
    """The number of elements, if they are on the C stack, and so end with their function."""


class Function:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.captured: dict[Variable, str] = {}
        """The variables of enclosing functions that it uses, which become its arguments."""
        self.names = itertools.count()
        self.depth = 1
        self.is_heavy = False

    @property
    def hint(self) -> str:
        return "HEAVY" if self.is_heavy else "LIGHT"

    def name_of(self, variable: Variable) -> str:
        home = variable.function
        if home is self:
            return variable.name
        if isinstance(home, Part) and home.result:
            return self.name_of(home.export(variable))
        return self.captured.setdefault(variable, f"a{len(self.captured)}")


class Part(Function):
    """A stretch of a long block. It returns, in one struct, the variables that are used later."""

    def __init__(self, caller: Function) -> None:
        super().__init__()
        self.caller = caller
        self.result = ""
        """The caller's pointer to that struct, once the call is written."""
        self.exported: dict[Variable, Variable] = {}

    def export(self, own: Variable) -> Variable:
        field = f"{self.result}->v{len(self.exported)}"
        return self.exported.setdefault(own, Variable(field, own.ctype, self.caller, own.length))

    def __str__(self) -> str:
        fields, stores = ["dy_context *ctx;"], ["out->ctx = ctx;"]
        for k, own in enumerate(self.exported):
            if own.length is None:
                fields.append(f"{own.ctype} v{k};")
                stores.append(f"out->v{k} = {own.name};")
            else:
                fields.append(f"{own.ctype.rstrip(' *')} v{k}[{own.length}];")
                stores.append(f"__builtin_memcpy(out->v{k}, {own.name}, sizeof out->v{k});")
        parameters = "".join(f", {v.ctype} {name}" for v, name in self.captured.items())
        ending = ["struct NAME *out = ctx->allocate(ctx, sizeof *out);", *stores, "return out;"]
        return "\n".join(
            [
                f"struct NAME {{ {' '.join(fields)} }};",
                f"static OUT_OF_LINE void *NAME(dy_context *ctx{parameters}) {{",
                *self.lines,
                *(f"    {line}" for line in ending),
                "}",
            ]
        )

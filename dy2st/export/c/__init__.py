"""`to_c`: the native back end's own C, with a runtime that needs no Python and no threads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from dy2st.backends.native.scalars import c_type, literal
from dy2st.backends.native.toolchain.compiler import RUNTIME
from dy2st.export.c.interface import Interface
from dy2st.export.c.writer import CLowering, StandaloneWriter
from dy2st.export.capture import Capture
from dy2st.export.folding import fold_captured
from dy2st.export.lowering import Lowered
from dy2st.support.files import write_file

_HERE = Path(__file__).parent


def export(
    function: Callable[..., Any], path: str | PathLike[str], args: Any, kwargs: dict[str, Any]
) -> None:
    path = Path(path)
    name = path.name.removesuffix(".c").removesuffix(".h")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} cannot name a C function: use letters, digits and underscores")
    capture = Capture(function, args, kwargs, symbolic=False)
    fold_captured(capture)
    lowered = Lowered(capture, CLowering("C"))
    writer = StandaloneWriter(lowered.with_checks)
    interface = Interface(name, lowered, writer.failures)
    parts = [
        f'#include "{name}.h"',
        (_HERE / "prelude.h").read_text(),
        f"#define {name} dy_own_{name} /* one of ours may have that name */",
        _with_includes(writer.source.replace("void dy_main(", "static void dy_main(")),
        (_HERE / "standalone.c").read_text(),
        *_tables(writer),
        f"#undef {name}",
        interface.definition(),
    ]
    write_file(path.with_name(f"{name}.c"), "\n".join(parts).encode())
    write_file(path.with_name(f"{name}.h"), interface.header().encode())


def _with_includes(source: str) -> str:
    def included(found: re.Match[str]) -> str:
        return _with_includes((RUNTIME / found[1]).read_text())

    return re.sub(r'^#include "(.*)"$', included, source, flags=re.MULTILINE)


def _tables(writer: StandaloneWriter) -> Iterator[str]:
    for k, data in enumerate(constants := writer.code.constants):
        items = [literal(item, data.dtype) for item in data.flat]
        rows = ",\n".join(", ".join(items[at : at + 4]) for at in range(0, len(items), 4))
        yield f"static const {c_type(data.dtype)} dy_table{k}[] ALIGNED = {{\n{rows or 0}}};"
    tables = "".join(f"(void *)dy_table{k}, " for k in range(len(constants)))
    yield f"static void *const dy_tables[] = {{{tables}NULL}};"
    yield from writer.loop_definitions
    loops = ", ".join(f"{{dy_loop{k}, NULL}}" for k in range(len(writer.loops)))
    yield f"static const dy_loop dy_loops[] = {{{loops}}};"

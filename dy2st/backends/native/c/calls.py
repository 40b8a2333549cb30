"""C for graph functions. Values cross as they do to Python: as words, and results on the heap."""

from __future__ import annotations

from dy2st.backends.native.c import functions
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.schedule.coverage import is_small
from dy2st.graph import Graph, dims
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops.functions import Function

_PARAMETERS = "dy_context *ctx, const dy_word *inputs, dy_word *results"
_HEADER = f"static OUT_OF_LINE void NAME({_PARAMETERS}) {{"


def write_invoke(writer: Writer, node: Node) -> None:
    code, function = writer.code, node.attrs["function"]
    if function not in writer.functions:
        writer.functions[function] = _defined(writer, function)
    arguments = writer.send(node.inputs[: len(function.body.params)])
    code.line(f"dy_word {(results := code.fresh('w'))}[{_count_words(node.outputs)}];")
    code.line(f"{writer.functions[function]}(ctx, {arguments}, {results});")
    writer.receive(node.outputs, results)


def _defined(caller: Writer, function: Function) -> str:
    code, writer = caller.code, caller.for_function(Graph(function.name, function.body))
    body, outer = writer.plan.graph.body, code.function
    code.function = functions.Function()
    writer.receive(body.params, "inputs", owned=False)
    writer.block(body)
    results = [_on_the_heap(writer, value) for value in body.results]
    size = f"{_count_words(results)} * sizeof(dy_word)"
    code.lines([f"__builtin_memcpy(results, {writer.send(results)}, {size});"] if results else [])
    lines, code.function = code.function.lines, outer
    caller.uses_threads &= writer.uses_threads
    return code.define("function", "\n".join([_HEADER, *lines, "}"]))


def _on_the_heap(writer: Writer, value: Value) -> Value:
    if not is_small(value.type):
        return value
    return writer.code.moved(value, value.type.with_shape([dims.unknown_size()] * value.rank))


def _count_words(values: list[Value]) -> int:
    return sum(1 + (value.rank if value.is_array else 0) for value in values) or 1

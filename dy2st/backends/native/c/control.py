"""C for branches, loops and stacks."""

from __future__ import annotations

from dy2st.backends.native.c.code import Code, held_as
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.schedule.coverage import is_small
from dy2st.backends.native.schedule.parallel import is_worth_sharing, work_of
from dy2st.graph import dims
from dy2st.graph.ir import Node, Value, is_constant
from dy2st.graph.ops.control import Loop, while_

QUICK_TRIPS = 10**7


def write_if(writer: Writer, node: Node) -> None:
    code = writer.code
    for output in node.outputs:
        code.declare(output)
    for header, block in zip((f"if ({code.name(node.inputs[0])})", "else"), node.blocks):
        with code.braces(header):
            writer.block(block)
            for output, result in zip(node.outputs, block.results):
                code.move(output, result)


def write_while(writer: Writer, node: Node) -> None:
    code, loop = writer.code, Loop.of(node)
    code.has_loop = True
    index, limit = loop.index, loop.limit
    for param, initial, final in zip(loop.carried, loop.initials, loop.finals):
        code.places[param] = code.places[final] = code.place(code.moved(initial, param.type))
    if not writer.in_parallel and is_worth_sharing(node):
        return _write_shared_loop(writer, node)
    code.hold(index, "0")
    code.places[node.output] = code.place(index)
    going, counter = code.variable("bool", code.name(loop.go)).name, code.name(index)
    bounded = "" if is_constant(limit, dims.INT_MAX) else f" && {counter} < {code.name(limit)}"
    with code.braces(f"for (; {going}{bounded}; {counter}++)"):
        _write_trip(writer, node)
        code.line(f"{going} = {code.name(loop.again)};")
        _hand_on(code, loop)


def _hand_on(code: Code, loop: Loop) -> None:
    """By way of new variables, where one carried value may become another."""
    homes = {code.place(param).data for param in loop.carried}
    nexts = []
    for param, result in zip(loop.carried, loop.nexts):
        own, given = code.place(param), code.place(result)
        if is_small(param.type) and is_small(result.type):
            is_safe = given.data == own.data or given.data not in homes
        else:
            is_safe = given is own
        nexts.append((param, result if is_safe else code.moved(result, param.type)))
    for param, result in nexts:
        code.move(param, result)


def _write_shared_loop(writer: Writer, node: Node) -> None:
    """The carried arrays are written in place, so no trip hands anything to the next."""
    code, (body,), limit = writer.code, node.blocks, writer.code.name(node.inputs[0])
    code.hold(node.output, f"{limit} > 0 ? {limit} : 0")
    writer.in_parallel = True
    with code.outlined("__attribute__((noinline))") as kernel:
        code.hold(index := body.params[0], "low")
        with code.braces(f"for (; {code.name(index)} < high; {code.name(index)}++)"):
            _write_trip(writer, node)
    writer.in_parallel, trips = False, code.name(node.output)
    chunks = f"chunks_for({trips}, times({trips}, {work_of(body)}))"
    code.spend(trips)
    code.line(f"launch(ctx, {kernel['name']}, {kernel['arguments']}, {trips}, {chunks});")


def _write_trip(writer: Writer, loop: Node) -> None:
    """An innermost loop over an array ends soon enough, so it need not look for signals."""
    (body,), limit = loop.blocks, loop.inputs[0].type.content
    is_quick = dims.greatest(limit) <= (QUICK_TRIPS if isinstance(limit, int) else dims.MAX_SIZE)
    if not is_quick or any(node.op is while_ for node in body.walk()):
        writer.code.spend(len(body.nodes) + 1)
    writer.block(body)


def _saved_terms(code: Code, value: Value) -> list[tuple[str, str]]:
    """A large array is saved as its pointer, with the sizes that its type does not give."""
    sizes = zip(value.shape, code.sizes(value))
    changing = [("int64_t", size) for static, size in sizes if not isinstance(static, int)]
    return [(held_as(value.type), code.name(value)), *changing]


def write_push(writer: Writer, node: Node) -> None:
    code, (stack, value) = writer.code, node.inputs
    if value.type != stack.type.element:
        value = code.moved(value, stack.type.element)
    if is_small(value.type):
        room = f"push(ctx, &{code.name(stack)}, {code.bytes_of(value)})"
        code.copy_bytes(room, code.name(value), value)
    else:
        for ctype, text in _saved_terms(code, value):
            code.line(f"*({ctype} *)push(ctx, &{code.name(stack)}, sizeof({ctype})) = {text};")
    code.places[node.output] = code.place(stack)


def write_pop(writer: Writer, node: Node) -> None:
    code, (stack,), (rest, value) = writer.code, node.inputs, node.outputs
    code.declare(value)
    if is_small(value.type):
        top = f"pop(&{code.name(stack)}, {code.bytes_of(value)})"
        code.copy_bytes(code.name(value), top, value)
    else:
        for ctype, text in reversed(_saved_terms(code, value)):
            code.line(f"{text} = *({ctype} *)pop(&{code.name(stack)}, sizeof({ctype}));")
    code.places[rest] = code.place(stack)


STATEMENTS = {"if": write_if, "while": write_while, "push": write_push, "pop": write_pop}

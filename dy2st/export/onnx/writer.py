"""Writes a graph as an ONNX model: `if` is If, `while` is Loop, and a stack is a sequence."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

import dy2st
from dy2st.export.capture import Capture
from dy2st.export.folding import fold_captured
from dy2st.export.lowering import Lowered, Lowering, cannot_export, values_in
from dy2st.export.onnx.expanding import expanded_graph
from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops.control import Loop
from dy2st.graph.ops.elementwise import add
from dy2st.graph.ops.integers import multiply_modulo
from dy2st.graph.ops.views import window_of
from dy2st.graph.types import BOOL, INT, StackType
from dy2st.support.files import write_file
from dy2st.support.trees import Place

MAX_EMBEDDED_BYTES = 2**31 - 2**26
OPSET, IR_VERSION = 21, 10

_OPERATORS = {
    **{name: name.title() for name in "add sqrt exp log sin cos tanh".split()},
    **{name: name.title() for name in "floor ceil equal less where".split()},
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "absolute": "Abs",
    "maximum": "Max",
    "minimum": "Min",
    "rint": "Round",
    "less_equal": "LessOrEqual",
    "isnan": "IsNaN",
    "isinf": "IsInf",
    "invert": "BitwiseNot",
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "matmul": "MatMul",
    "copy": "Identity",
    "push": "SequenceInsert",
}
_BOOL_OPERATORS = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), "Or"),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), "And"),
    **dict.fromkeys(("invert", "logical_not"), "Not"),
    "bitwise_xor": "Xor",
    "absolute": "Identity",
}


def export(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> onnx.ModelProto:
    capture = Capture(function, args, kwargs)
    fold_captured(capture)
    # This expansion may overflow, so it must come before the checks are placed.
    lowered = Lowered(capture, Lowering("ONNX", lambda node: node.op is not multiply_modulo))
    graph, writer = expanded_graph(lowered.graph), Writer()
    if not graph.body.results:
        lowered.refuse("a function that returns no number or array", "return one.")
    taken: set[str] = set()
    writer.names.update(zip(graph.body.params, _unique_names(lowered.places, taken)))
    results = [("result", *place) for place in values_in(lowered.result)]
    main = writer.graph(graph.name, graph.body, _unique_names(results, taken))
    model = helper.make_model(
        main,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="dy2st",
        producer_version=dy2st.__version__,
    )
    for name, array in writer.initializers.items():  # in place: no message past 2 GB can be copied
        data, kind = (
            array.astype(array.dtype.newbyteorder("<")).tobytes(),
            _element_type(array.dtype),
        )
        model.graph.initializer.add(name=name, dims=array.shape, data_type=kind).raw_data = data
    return model


def save(model: onnx.ModelProto, path: Path) -> None:
    """Weights that one file cannot hold go to another beside it."""
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > MAX_EMBEDDED_BYTES:
        (data := path.with_name(f"{path.name}.data")).unlink(missing_ok=True)  # ONNX would append
        external_data_helper.convert_model_to_external_data(model, location=data.name)
        external_data_helper.write_external_data_tensors(model, str(path.parent))
    write_file(path, model.SerializeToString())


def _unique_names(places: Iterable[Place], taken: set[str]) -> list[str]:
    names = []
    for place in places:
        name = ".".join(str(getattr(key, "name", key)) for key in place if _is_visible(key))
        while name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def _is_visible(key: Any) -> bool:
    return getattr(key, "name", None) != "__dict__"


def _element_type(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype.name))


def _described(name: str, kind: Any) -> onnx.ValueInfoProto:
    if isinstance(kind, StackType):
        return helper.make_tensor_sequence_value_info(name, _element_type(kind.element.dtype), None)
    shape = [size if isinstance(size, int) else _axis_name(size) for size in kind.shape]
    return helper.make_tensor_value_info(name, _element_type(kind.dtype), shape)


def _axis_name(size: dims.Dim) -> str | None:
    """Only the sizes of the arguments mean the same throughout a model."""
    return repr(size) if all(symbol.born == 0 for symbol in dims.symbols_of(size)) else None


class Writer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, np.ndarray] = {}
        self.fresh = map("%{}".format, itertools.count()).__next__

    def name(self, value: Value) -> str:
        if value not in self.names:
            name = self.constant(value.data) if isinstance(value, Constant) else self.fresh()
            self.names[value] = name
        return self.names[value]

    def constant(self, data: Any) -> str:
        array = np.asarray(data)
        self.initializers[name := self.fresh()] = array.astype(array.dtype.name, copy=False)
        return name

    def ints(self, numbers: Iterable[int]) -> str:
        return self.constant(np.array(list(numbers), np.int64))

    def vector(self, numbers: Sequence[Value]) -> str:
        known = [number.data for number in numbers if isinstance(number, Constant)]
        if len(known) == len(numbers):
            return self.ints(known)
        return self.op(
            "Concat", *(self.op("Unsqueeze", n, self.ints([0])) for n in numbers), axis=0
        )

    def ops(self, op_type: str, count: int, *operands: Value | str, **attrs: Any) -> list[str]:
        inputs = [name if isinstance(name, str) else self.name(name) for name in operands]
        outputs = [self.fresh() for _ in range(count)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, **attrs))
        return outputs

    def op(self, op_type: str, *operands: Value | str, **attrs: Any) -> str:
        return self.ops(op_type, 1, *operands, **attrs)[0]

    def graph(self, title: str, block: Block, outputs: Sequence[str] = ()) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        inputs = [_described(self.name(param), param.type) for param in block.params]
        for node in block.nodes:
            written = _TRANSLATIONS.get(node.op.name, Writer.plain)(self, node)
            self.names.update(zip(node.outputs, [written] if isinstance(written, str) else written))
        outputs = outputs or [self.fresh() for _ in block.results]
        for result, output in zip(block.results, outputs):
            self.nodes.append(helper.make_node("Identity", [self.name(result)], [output]))
        nodes, self.nodes = self.nodes, outer
        described = [_described(name, value.type) for name, value in zip(outputs, block.results)]
        return helper.make_graph(nodes, title, inputs, described)

    def plain(self, node: Node) -> str:
        name, operands = node.op.name, list(map(self.name, node.inputs))
        if name in _BOOL_OPERATORS and node.inputs[0].dtype == bool:
            return self.op(_BOOL_OPERATORS[name], *operands)
        if name not in _OPERATORS:
            name = getattr(node.attrs.get("function"), "__name__", name)
            cannot_export("ONNX", f"`{name}`", "compute it outside, and pass it in.", node.location)
        if name in ("less", "less_equal") and node.inputs[0].dtype == bool:
            operands = [self.op("Cast", operand, to=onnx.TensorProto.UINT8) for operand in operands]
        return self.op(_OPERATORS[name], *operands)

    def operator(self, node: Node) -> list[str]:
        attrs = {key: value for key, value in node.attrs.items() if key not in ("op_type", "like")}
        return self.ops(node.attrs["op_type"], len(node.outputs), *node.inputs, **attrs)

    def cast(self, node: Node) -> str:
        if node.inputs[0].dtype == node.output.dtype:
            return self.name(node.inputs[0])
        return self.op("Cast", *node.inputs, to=_element_type(node.output.dtype))

    def dim(self, node: Node) -> str:
        return self.op("Gather", self.op("Shape", *node.inputs), Constant(node.attrs["axis"]))

    def iota(self, node: Node) -> str:
        return self.op("Range", Constant(0), *node.inputs, Constant(1))

    def reshape(self, node: Node) -> str:
        return self.op("Reshape", node.inputs[0], self.vector(node.inputs[1:]), allowzero=1)

    def resize(self, node: Node) -> str:
        x, *sizes = node.inputs
        origin, shape = self.ints([0] * x.rank), self.vector(sizes)
        kept = self.op("Slice", x, origin, shape)
        padding = self.op("Sub", shape, self.op("Shape", kept))
        return self.op("Pad", kept, self.op("Concat", origin, padding, axis=0))

    def view(self, node: Node) -> str:
        """Cut each axis down, put those that remain in order, then add and repeat the new ones."""
        source, window = node.inputs[0], window_of(node)
        if 0 in window.dims:  # ONNX Runtime's optimiser drops an Expand to the constant size 0
            zero = numpy_helper.from_array(np.zeros(1, source.dtype.name))
            return self.op("ConstantOfShape", self.vector(window.shape), value=zero)
        x = self.name(source)
        for k in reversed(range(source.rank)):
            axis, start, step = window.axes[k], window.starts[k], window.steps[k]
            if axis is None:
                x = self.op("Gather", x, start, axis=k)
            elif not (is_constant(start, 0) and is_constant(step, 1)) or (
                window.dims[axis] != source.shape[k]
            ):
                x = self.strided(x, k, start, step, window.shape[axis])
        followed = [axis for axis in window.axes if axis is not None]
        if followed != sorted(followed):
            x = self.op("Transpose", x, perm=np.argsort(followed).tolist())
        if added := [axis for axis in range(len(window.shape)) if axis not in followed]:
            x = self.op("Unsqueeze", x, self.ints(added))
        return self.op("Expand", x, self.vector(window.shape)) if window.repeated_axes else x

    def strided(self, x: str, axis: int, start: Value, step: Value, size: Value) -> str:
        if isinstance(step, Constant) and step.data > 0:
            first, stride = self.vector([start]), self.vector([step])
            end = self.op("Add", first, self.op("Mul", stride, self.vector([size])))
            return self.op("Slice", x, first, end, self.ints([axis]), stride)
        counted = self.op("Range", Constant(0), size, Constant(1))
        return self.op("Gather", x, self.op("Add", start, self.op("Mul", counted, step)), axis=axis)

    def gather(self, node: Node) -> str:
        x, *indices = node.inputs
        if len(indices) == 1:
            return self.op("Gather", x, *indices)
        columns = [self.op("Unsqueeze", index, self.ints([-1])) for index in indices]
        return self.op("GatherND", x, self.op("Concat", *columns, axis=-1))

    def nonzero(self, node: Node) -> str:
        return self.op("Squeeze", self.op("NonZero", *node.inputs), self.ints([0]))

    def undefined(self, node: Node) -> str:
        return self.constant(node.op.evaluate(**node.attrs))

    def new_stack(self, node: Node) -> str:
        return self.op("SequenceEmpty", dtype=_element_type(node.output.type.element.dtype))

    def pop(self, node: Node) -> list[str]:
        (stack,) = node.inputs
        return [self.op("SequenceErase", stack), self.op("SequenceAt", stack, Constant(-1))]

    def report(self, node: Node) -> list[str]:
        """A Gather out of bounds is an error that names its node. Each output waits for them."""
        number, *values = node.inputs
        zero = nothing = self.ints([0])
        for k, failure in enumerate(node.attrs["failures"], 1):
            index = self.op(
                "Cast", self.op("Equal", number, Constant(k)), to=_element_type(INT.dtype)
            )
            zero = self.op("Add", zero, self.op("Gather", nothing, index, name=failure.message))
        return [
            self.name(value)
            if isinstance(value.type, StackType)
            else self.op(
                "Reshape", value, self.op("Add", self.op("Shape", value), zero), allowzero=1
            )
            for value in values
        ]

    def if_(self, node: Node) -> list[str]:
        on_true, on_false = map(self.graph, ("then", "else"), node.blocks)
        count = len(node.outputs)
        return self.ops("If", count, *node.inputs, then_branch=on_true, else_branch=on_false)

    def while_(self, node: Node) -> list[str]:
        """Loop does not say how many trips it made, so the count is carried first."""
        loop = Loop.of(node)
        counting = Node(add, [count := Value(INT), Constant(1)])
        params = [loop.index, Value(BOOL), count, *loop.carried]
        results = [loop.again, counting.add_output(INT), *loop.nexts]
        block = Block(params, [*loop.body.nodes, counting], results)
        operands = loop.limit, loop.go, Constant(0), *loop.initials
        return self.ops("Loop", len(node.outputs), *operands, body=self.graph("trip", block))


_TRANSLATIONS: dict[str, Callable[[Writer, Node], str | list[str]]] = {
    "onnx": Writer.operator,
    "cast": Writer.cast,
    "dim": Writer.dim,
    "iota": Writer.iota,
    "reshape": Writer.reshape,
    "resize": Writer.resize,
    "view": Writer.view,
    "gather": Writer.gather,
    "nonzero": Writer.nonzero,
    "undefined": Writer.undefined,
    "new_stack": Writer.new_stack,
    "pop": Writer.pop,
    "report": Writer.report,
    "if": Writer.if_,
    "while": Writer.while_,
}

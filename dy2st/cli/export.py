"""`dy2st export`: a function as C, as an ONNX model, or as a saved file."""

from __future__ import annotations

from argparse import Namespace

from dy2st import export
from dy2st.cli.console import Failure, UsageError, protect_input
from dy2st.cli.targets import find_target
from dy2st.cli.tracing import example_call
from dy2st.function import StaticFunction
from dy2st.saving import save


def run(options: Namespace) -> None:
    target, output = find_target(options.target), options.output
    if output.suffix not in (".c", ".onnx", ".dy2st"):
        raise UsageError(f"{output} must end in .c, .onnx or .dy2st")
    protect_input(target.path, output)
    static, args, kwargs = example_call(target, options)
    if options.lenient:
        static = StaticFunction(export.lenient(static), static._input_spec)
    sizes = (size for spec in static._input_spec if spec for size in spec.shape)
    if output.suffix == ".c" and not all(isinstance(size, int) for size in sizes):
        raise UsageError("C needs every size: give --input such as 'float64[100,3]'")
    try:
        if output.suffix == ".onnx":
            export.save_onnx(export.to_onnx(static, *args, **kwargs), output)
        else:
            (export.to_c if output.suffix == ".c" else save)(static, output, *args, **kwargs)
    except (ModuleNotFoundError, ValueError) as error:
        raise Failure(str(error)) from None

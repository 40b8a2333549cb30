"""Exported models pass the full checker, and give NumPy's results in ONNX Runtime."""

import inspect
import logging
import warnings

import numpy as np
import pytest

import dy2st
from tests.export import sweep
from tests.export.common import FAILING, PRIMITIVES, WORKLOADS, assert_close, branchy, leaves
from tests.saving.models import CAPTURING, TRAIN, decay, held_elements

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
onnxruntime.set_default_logger_severity(3)


def by_name(tree):
    return {".".join(map(str, at)): leaf for at, leaf in leaves(tree).items()}


def run(model, **arguments):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    given = by_name(arguments)
    outputs = session.run(None, {it.name: np.asarray(given[it.name]) for it in model.graph.input})
    return {it.name: output for it, output in zip(model.graph.output, outputs)}


def check(function, *args, example=None):
    model = dy2st.export.to_onnx(function, *(example or args))
    with np.errstate(all="ignore"):
        want = getattr(function, "__wrapped__", function) if example else function
        want = by_name({"result": want(*args)})
    assert_close(run(model, **dict(zip(inspect.signature(function).parameters, args))), want)
    return model


def operators(graph):
    inner = (attribute.g for node in graph.node for attribute in node.attribute)
    return {node.op_type for node in graph.node}.union(*map(operators, inner))


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads(name):
    check(WORKLOADS[name].run, *WORKLOADS[name].inputs())


@pytest.mark.parametrize("name", PRIMITIVES)
def test_primitives(name):
    check(*PRIMITIVES[name])


@pytest.mark.parametrize("dtype", sweep.DTYPES, ids=str)
def test_every_operation_on_every_dtype(dtype):
    x, operations = sweep.edges(dtype), sweep.operations(dtype)
    got = run(dy2st.export.to_onnx(sweep.applied, x, operations), x=x)
    with np.errstate(all="ignore"):
        for name, want in sweep.applied(x, operations).items():
            parts = (part for key, part in got.items() if key.split(".")[1] == name)
            sweep.assert_numpys(name, tuple(parts), want)


@pytest.mark.parametrize("name", FAILING)
def test_a_run_fails_where_python_raises(name):
    function, good, (x, k), error = FAILING[name]
    model = check(function, *good)
    # The runtime's own check of an index comes first.
    message = "out of data bounds" if error is IndexError else rf"{error.__name__} at common.py:\d+"
    with pytest.raises(Exception, match=message):
        run(model, x=x, k=k)


@pytest.mark.parametrize("name", CAPTURING)
def test_a_model_holds_only_what_is_needed(name):
    function, needed = CAPTURING[name]
    content = check(function, np.ones(3), -2).SerializeToString()
    assert held_elements(content) <= set(needed.flat) and len(content) < 3 * TRAIN.nbytes


def test_gradients_use_if_loop_and_sequences():
    x, gradient = np.array([2.0, -1.5, 0.7]), dy2st.grad(dy2st.to_static(decay, backend="numpy"))
    assert {"If", "Loop", "SequenceInsert"} <= operators(check(gradient, x).graph)
    check(dy2st.grad(lambda x: np.sum(gradient(x) ** 2)), x)
    check(dy2st.value_and_grad(branchy, (0, 1)), x, 1.2)


WEIGHTS = np.arange(6.0).reshape(3, 2)


@dy2st.to_static(input_spec=[dy2st.InputSpec(["batch", 3]), None])
def layer(x, options):
    hidden = x @ WEIGHTS + options["bias"]
    return {"hidden": hidden, "kept": hidden[hidden > 2], "ones": np.ones(len(x)), "x": x[1:]}


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_names_and_dynamic_axes(rows):
    example = np.ones((2, 3)), {"bias": 1.0}
    model = check(
        layer, np.linspace(-1, 1, 3 * rows).reshape(rows, 3), {"bias": 0.5}, example=example
    )
    assert [it.name for it in model.graph.input] == ["x", "options.bias"]
    for described in model.graph.input[0], model.graph.output[0]:
        assert described.type.tensor_type.shape.dim[0].dim_param == "batch"


def prefixes(x):
    found = []
    for k in range(len(x)):
        if x[k] > 0:
            found.append(x[: k + 1] * 2)
    return found


def test_a_growing_list_is_a_sequence():
    model = dy2st.export.to_onnx(prefixes, np.ones(12))
    for x in np.sin(np.arange(12.0)), -np.ones(12):
        assert_close(run(model, x=x)["result"], prefixes(x))


def test_a_loaded_function_keeps_its_axes(tmp_path):
    dy2st.save(layer, tmp_path / "f", *(example := (np.ones((2, 3)), {"bias": 1.0})))
    model = dy2st.export.to_onnx(dy2st.load(tmp_path / "f"), *example)
    assert run(model, x=np.ones((7, 3)), options={"bias": 0.0})["result.hidden"].shape == (7, 2)


def raises(x):
    if x[0, 0] < 0:
        raise ValueError("negative")
    return x


def prints(x):
    print(x)
    return x


def writes(x):
    x[0] = 1
    return x


def factorises(x):
    return np.linalg.cholesky(x)


def transforms(x):
    return np.abs(np.fft.fft(x))


def may_be_none(x):
    return x if x[0, 0] > 0 else None


def always_fails(x):
    return x[5]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raises, r"`raise ValueError`.*raise ValueError\("),
        (prints, r"`print`.*print\(x\)"),
        (writes, "a write to `x`"),
        (factorises, "`cholesky`.*np.linalg.cholesky"),
        (transforms, "complex numbers.*np.fft.fft"),
        (may_be_none, "None"),
        (always_fails, "`raise IndexError`, which every such call reaches"),
    ],
)
def test_refusals_name_the_op_and_the_line(function, message):
    with pytest.raises(
        dy2st.ConversionError, match=f"(?s)ONNX cannot express.*{message}"
    ) as raised:
        dy2st.export.to_onnx(function, np.eye(2))
    assert raised.value.location.function == function.__name__


def test_special_functions_that_are_formulas_and_one_that_is_not():
    special, x = pytest.importorskip("scipy.special"), np.array([0.5, 2.0])
    check(lambda x: special.xlogy(x, special.expit(x)), x)
    with pytest.raises(dy2st.ConversionError, match="ONNX cannot express `j0`"):
        dy2st.export.to_onnx(lambda x: special.j0(x), x)


def validated(x):
    assert x.min() >= 0, f"{x.min()} is negative"
    print("total", x.sum())
    logging.getLogger("model").error("seen %s", x)
    warnings.warn("old", stacklevel=1)
    return np.sqrt(x)


def test_a_lenient_export_drops_messages_and_fails_where_python_raises():
    with pytest.raises(dy2st.ConversionError, match="cannot express"):
        dy2st.export.to_onnx(validated, np.ones(2))
    model = dy2st.export.to_onnx(dy2st.export.lenient(validated), np.ones(2))
    assert run(model, x=np.array([4.0, 9.0]))["result"].tolist() == [2, 3]
    with pytest.raises(Exception, match="AssertionError"):
        run(model, x=-np.ones(2))


def test_large_weights_go_to_a_file_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("dy2st.export.onnx.writer.MAX_EMBEDDED_BYTES", 1000)
    weights, path = np.arange(500.0), tmp_path / "model.onnx"
    for _ in range(2):
        dy2st.export.save_onnx(dy2st.export.to_onnx(lambda x: x * weights, weights + 1), path)
    assert (tmp_path / "model.onnx.data").stat().st_size == weights.nbytes > path.stat().st_size
    (got,) = onnxruntime.InferenceSession(path).run(None, {"x": np.ones(500)})
    assert got.tolist() == weights.tolist()

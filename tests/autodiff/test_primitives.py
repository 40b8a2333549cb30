"""Every primitive's rule against finite differences, to third order.

The graphs are built directly. They run on the NumPy back end, unless DY2ST_BACKEND names another.
"""

import os
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pytest

from dy2st import backends
from dy2st.autodiff import calls, emit_with_gradient, emit_with_tangents
from dy2st.graph import Graph, dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import OPS, Block, Constant, Value
from dy2st.graph.ops import control, views
from dy2st.graph.ops.elementwise import cast, cos, imag, sin
from dy2st.graph.ops.factorisations import Factorisation
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.ops.views import Window
from dy2st.graph.passes import optimised
from dy2st.graph.types import ArrayType, StackType, is_differentiable
from dy2st.graph.verify import verify

BACKEND = os.environ.get("DY2ST_BACKEND", "numpy")
STEP = 1e-6
NATIVE = ("if", "while", "call", "gather", "power", "solve")
random = np.random.default_rng(0)

WITHOUT_A_RULE = {
    # Their results are ints or bools.
    *("equal", "not_equal", "less", "less_equal", "isnan", "isinf", "isfinite", "signbit"),
    *("logical_not", "invert", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("left_shift", "right_shift", "broadcast_size", "dim", "iota"),
    *("nonzero", "arg_reduce", "argsort", "searchsorted", "compress"),
    # Their operands are ints.
    *("multiply_modulo", "divide_integers"),
    # Its slopes are those of a model.
    "interpolate",
    # These have no operand or no result, and a host call is refused.
    *("undefined", "new_stack", "check", "host"),
}


@dataclass
class Row:
    op: str
    inputs: list
    build: object
    """From the inputs to the results. Each subset of the float results gets cotangents in turn."""


ROWS = []


def row(op, *inputs, build=None, **attrs):
    ROWS.append(Row(op, inputs, build or (lambda *values: OPS[op](*values, **attrs))))


def built(op, *inputs):
    return lambda build: row(op, *inputs, build=build)


def real(*shape, low=-1.0, high=1.0):
    return random.uniform(low, high, shape)


def positive(*shape):
    return real(*shape, low=0.4, high=1.5)


def complex_(*shape):
    return positive(*shape) * np.exp(1j * real(*shape))


def regular(make, *shape):
    """Well conditioned, with its spectrum spread out. The lower triangle is positive definite."""
    return 0.3 * make(*shape) + np.eye(*shape[-2:]) * np.arange(2, 2 + shape[-1])


for name in "negative conjugate absolute sign exp exp2 expm1 sin cos tan sinh cosh tanh".split():
    row(name, real(3))
    row(name, complex_(3))
for name in "sqrt log log2 log10 log1p arctan arcsinh".split():
    row(name, positive(3))
    row(name, complex_(3))
for name in ("arcsin", "arccos", "arctanh"):
    row(name, 0.8 * real(3))
    row(name, 0.5 * complex_(3))
for name in ("cbrt", "floor", "ceil", "trunc", "rint", "copy", "watch"):
    row(name, np.array([-1.3, 0.7, 2.2]))
for name in ("erf", "erfc", "gamma", "lgamma"):
    for x in (-1.4, 2.3):
        row(name, np.array(x), build=lambda x, op=OPS[name]: op(cast(x, float, python=True)))
row("arccosh", 1 + positive(3))
row("arccosh", -1 - complex_(3))
row("imag", complex_(3))
row("complex", real(2, 1), real(3))
row("cast", complex_(3), dtype=np.float64)
row("cast", real(3), dtype=np.complex128)

for name in ("add", "subtract", "multiply", "divide", "power", "scale"):
    row(name, positive(2, 1), positive(3))
    row(name, complex_(3), complex_())
for name in "maximum minimum hypot arctan2 copysign floor_divide remainder fmod".split():
    row(name, np.array([[-1.7], [0.9]]), np.array([0.5, -0.8, 1.3]))
row("power", np.array([0.0, -1.2, 0.7]), build=lambda x: [x**1, x**2, x**3])
row("sloped_like", real(3), build=lambda x: OPS["sloped_like"](x * x, x**2))
row("scale", np.array([0.0, 0.5]), real(2))
row("where", real(2, 3) > 0, real(3), real(2, 1))

for kind in ("add", "multiply", "maximum", "minimum"):
    row("reduce", real(2, 3, 2), kind=kind, axes=(0, 2))
row("reduce", np.array([[0.0, 1.5, 0.0], [0.7, 0.0, -1.1]]), kind="multiply", axes=(1,))
row("reduce", complex_(3), kind="multiply", axes=(0,))
row("cumsum", real(2, 3), axis=1)
row("sort", real(2, 4))

row("view", real(2, 3), build=lambda x: views.flip(views.transpose(x, [1, 0]), 0))
row("view", real(3, 3), build=lambda x: views.read(x, Window.of([1, 1], [2, 3])))
row("view", real(2, 5), build=lambda x: views.read(x, views.whole(x).along(1, 1, 2, 2).at(0, 1)))
row("view", real(3), build=lambda x: views.read(x, views.whole(x).along(0, 1, 2, 0)))
row("reshape", real(2, 3), build=lambda x: views.reshape(x, 3, 2))
row("resize", real(2, 3), build=lambda x: views.resize(x, 4, 2))
for mode in ("set", "add"):

    @built("update", real(2, 5), real(2))
    def _(x, value, mode=mode):
        return views.write(x, views.whole(x).along(1, 3, 2, -2), value, mode)

    row("scatter", real(3, 2), real(4, 2), np.array([2, 0, 2, 2]), mode=mode)
row("gather", real(2, 3), np.array([1, 0, 1, 1]), np.array([2, 0, 2, 1]))

for make in (real, complex_):
    row("matmul", make(1, 2, 3), make(2, 3, 4))
    for side in (0, 1):
        row("matmul", make(2, 3), make(3, 2), cotangent=side)
    row("solve", regular(make, 2, 3, 3), make(2, 3, 2))
    row("slogdet", regular(make, 2, 3, 3))
    row("det", 0.4 * regular(make, 2, 3, 3))
    row("cholesky", regular(make, 3, 3))
    row("eigh", regular(make, 3, 3), vectors=False)
    row("eigh", regular(make, 3, 3), vectors=False, upper=True)
    for vectors in (False, True):  # the real matrix has a complex pair
        row("eig", regular(make, 3, 3) + [[0, 2, 0], [-1, 0, 0], [0, 0, 0]], vectors=vectors)
    for matrix in (regular(make, 3, 2), regular(make, 2, 3), np.eye(3) + 0 * make(3, 3)):
        row("pinv", matrix, build=lambda matrix: OPS["pinv"](matrix, 1e-15))
    shape = (3, 2) if make(1).dtype.kind == "c" else (2, 3)
    sides = regular(make, *shape), make(shape[0], 2)

    @built("lstsq", *sides)
    def _(matrix, right, is_tall=shape[0] > shape[1]):
        solution, residuals, _, values, _ = OPS["lstsq"](matrix, right, 1e-15)
        return [solution, *[residuals] * is_tall, values]  # a wide system has no residuals

    row("svd", regular(make, 3, 2), mode="values")

    @built("eigh", regular(make, 3, 3))
    def _(matrix):
        values, vectors, _ = OPS["eigh"](matrix, vectors=True)
        return [values, OPS["absolute"](vectors)]  # the phase of a vector is arbitrary

    for shape in [(3, 3), (3, 2), (2, 3)]:
        row("qr", regular(make, *shape), complete=False)

        @built("svd", regular(make, *shape))
        def _(matrix):
            u, s, vh, _ = OPS["svd"](matrix, mode="reduced")
            return [OPS["absolute"](u), s, u @ vh]


for kind, x, size in [
    ("fft", complex_(2, 3), 3),
    ("ifft", complex_(4), 4),
    *(("rfft", real(size), size) for size in (4, 5)),
    *(("irfft", complex_(3), size) for size in (4, 5)),
]:
    row("fourier", x, build=lambda x, n=size, k=kind: OPS["fourier"](x, n, kind=k))


@built("stop_gradient", real(3))
def _(x):
    return x + OPS["floor"](control.stop_gradient(x))


for name in ("push", "pop"):

    @built(name, real(3), real(3))
    def _(x, y):
        stack = control.new_stack(kind=StackType(x.type))
        stack, top = control.pop(control.push(stack, x * y))
        return [top, sin(y)]


for test in (True, False):

    @built("if", np.bool_(test), real(3), real(3))
    def _(test, x, y):
        branches = (lambda: [x * x, x]), (lambda: [sin(y), x * y])
        return control.select(control.as_test(test), *branches, [x.type] * 2)


for count in (0, 3):

    @built("while", np.int64(count), real(3), real(3))
    def _(count, x, y):
        count = cast(count, int, python=True)
        return control.repeat(count, [x, y], lambda _, a, b: [sin(b) * y, a])


@built("call", real(3), real(3))
def _(x, y):
    with current().inside(Block()) as body:
        results = [sin(x * y), x * x]
    calls.emit_checkpoint(body)
    return results


@built("call", real(3), real(3))
def _(x, y):
    with current().inside(Block([x, y])) as body:
        body.results = [sin(control.stop_gradient(x)), x * y]
    node = calls.emit_custom(body, "example")
    with current().inside(Block([Value(x.type), Value(x.type)])) as rule:
        rule.results = [rule.params[0] * cos(x) + rule.params[1] * y, rule.params[1] * x]
    calls.set_rule(node, rule)
    return node.outputs[:2]


def total(value):
    return reduce(cast(value, np.float64), kind="add", axes=tuple(range(value.rank)))


def regular(size, rows):
    """With a heavy second row, which is the diagonal of a band."""
    return real(rows, size) + 4 * (np.arange(rows) == 1)[:, None]


def solved_as_band(right, bands, transposed):
    factors, pivots, _ = OPS["band_factors"](bands, 1, definite=False)
    return OPS["band_solve"](right, bands, 1, factors, pivots, transposed=transposed)


def solved_as_sparse(right, data, transposed):
    *factors, _ = OPS["sparse_factors"](data, *LAYOUT)
    return OPS["sparse_solve"](right, data, *LAYOUT, *factors, transposed=transposed)


LAYOUT = np.array([0, 5, 1, 2, 3, 4, 0, 5]), np.array([0, 2, 3, 4, 5, 6, 8])
row("stencil", real(4, 5), real(2, 3), skips_zeros=False)
row("lu", real(3, 3))
for flag in (False, True):
    matrix = real(3, 3) + 3 * np.eye(3)
    row("substitute", real(3, 2), matrix, lower=flag, unit=flag, transposed=not flag)
    name = "band_solve" if flag else "band_factors"
    row(name, real(4, 2), regular(4, 3), build=partial(solved_as_band, transposed=flag))
    name, data = "sparse_solve" if flag else "sparse_factors", real(8) + [9, 0, 9, 9, 9, 9, 0, 9]
    row(name, real(6, 2), data, build=partial(solved_as_sparse, transposed=flag))
    product = partial(OPS["sparse_product"], transposed=flag)
    row("sparse_product", real(6, 2), data, build=lambda *both, f=product: f(*both, *LAYOUT, 6))


def float_results(row, inputs):
    results = row.build(*inputs)
    listed = results if isinstance(results, list) else [results]
    return [value for value in listed if is_differentiable(value.type)]


def loss(results):
    """Nonlinear, and different in each element, so that no error in a cotangent cancels."""
    parts = [*results, *(imag(value) for value in results if value.dtype.kind == "c")]
    terms = []
    for k, part in enumerate(parts):
        flat = views.reshape(cast(part, np.float64), np.prod([1, *views.shape_of(part)]))
        phases = cast(views.iota(views.dim(flat, axis=0)), np.float64) + k
        terms.append(total(sin(flat * 0.7 + phases)))
    return sum(terms[1:], terms[0])


def derivative(function, inputs, directions, modes="RRR"):
    """The derivative along each of some directions in turn. One maps positions to arrays.

    The modes say which of them are taken Forward, and which in Reverse.
    """
    if not directions:
        return function(inputs)
    *lower, direction = directions
    marked = [control.watch(value) if k in direction else value for k, value in enumerate(inputs)]
    with current().inside(Block()) as forward:
        below = derivative(function, marked, lower, modes)
    if modes[len(lower)] == "F":
        forward.results, heading = [below], list(map(Constant, direction.values()))
        return emit_with_tangents(forward, [marked[k] for k in direction], [heading])[0][0]
    seeds = [(below, Constant(np.float64(1)))]
    gradients = emit_with_gradient(forward, [marked[k] for k in direction], seeds)
    slopes = [total(g * Constant(d)) for g, d in zip(gradients, direction.values())]
    return sum(slopes[1:], slopes[0])


def params_for(row, symbolic):
    sizes = {size: dims.unknown_size(2) for size in range(2, 6)} if symbolic else {}
    shapes = (tuple(sizes.get(size, size) for size in x.shape) for x in row.inputs)
    return [Value(ArrayType(x.dtype, shape)) for x, shape in zip(row.inputs, shapes)]


def emit_derivatives(row, inputs, kept, moved, modes):
    """One derivative for each string of modes, and the directions."""
    generator = np.random.default_rng(1)

    def heading(x):
        parts = generator.uniform(-1, 1, (2, *x.shape))
        return parts[0] + 1j * parts[1] if x.dtype.kind == "c" else parts[0]

    def function(inputs):
        results = float_results(row, inputs)
        return loss([results[k] for k in kept])

    directions = [{k: heading(row.inputs[k]) for k in moved} for _ in max(modes, key=len)]
    return [derivative(function, inputs, directions[: len(m)], m) for m in modes], directions


def built_on(backend, body):
    verify(graph := Graph("derivatives", body))
    return backends.build(optimised(graph), backend)


def check(row, kept, moved, orders=3, symbolic=False, forward=("F",), backend=BACKEND):
    modes = [*("R" * order for order in range(orders + 1)), *forward]
    with Builder(body := Block(params_for(row, symbolic))).active():
        body.results, directions = emit_derivatives(row, body.params, kept, moved, modes)
    run = built_on(backend, body)
    found = dict(zip(modes, run(*row.inputs)))
    for mode in forward:
        assert found[mode] == pytest.approx(found["R" * len(mode)], rel=1e-7, abs=1e-9), mode

    def at(direction, distance):
        shifted = (
            x + distance * direction[k] if k in moved else x for k, x in enumerate(row.inputs)
        )
        return run(*shifted)

    for order, direction in enumerate(directions, 1):
        want = (at(direction, STEP)[order - 1] - at(direction, -STEP)[order - 1]) / (2 * STEP)
        where = f"order {order}, from results {kept} to inputs {moved}"
        assert at(direction, 0)[order] == pytest.approx(want, rel=1e-5, abs=1e-6), where


row("ufunc", real(3), build=lambda x: OPS["ufunc"](x, function=np.frexp)[0])


def subsets(items):
    return [chosen for size in range(len(items)) for chosen in combinations(items, size + 1)]


def float_positions(row):
    """Those of the results, and those of the inputs."""
    with Builder(block := Block()).active():
        outputs = range(len(float_results(row, params_for(row, symbolic=False))))
    assert row.op in {node.op.name for node in block.walk()}
    return outputs, [k for k, x in enumerate(row.inputs) if x.dtype.kind in "fc"]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op)
def test_rule_to_third_order(row):
    outputs, inputs = float_positions(row)
    check(row, outputs, inputs, symbolic=True, forward=("F", "FRF"))
    for kept in subsets(outputs):
        # A factorisation fills in missing cotangents at once, and its higher orders are large.
        is_large = isinstance(OPS[row.op], Factorisation) or row.op == "lstsq"
        check(row, kept, inputs, orders=1 if is_large else 3)
    for moved in subsets(inputs)[:-1]:
        check(row, outputs, moved)


@pytest.mark.parametrize("row", [r for r in ROWS if r.op == "scatter"], ids=lambda row: row.op)
def test_native_code_writes_in_place_where_only_the_operand_has_a_known_size(row):
    check(row, *float_positions(row), symbolic=True, forward=("F", "FRF"), backend="native")


def test_forward_mode_in_native_code():
    """To third order, for a row of each of the ops that move elements or hold blocks."""
    rows = {row.op: row for row in ROWS if OPS[row.op].consumes or row.op in NATIVE}.values()
    with Builder(body := Block()).active():
        for row in rows:
            body.params += (inputs := params_for(row, symbolic=False))
            body.results += emit_derivatives(row, inputs, *float_positions(row), ["FFF", "RRR"])[0]
    inputs, reverse = (
        [x for row in rows for x in row.inputs],
        Block(body.params, body.nodes, body.results[1::2]),
    )
    del body.results[1::2]
    assert built_on("native", body)(*inputs) == pytest.approx(built_on("numpy", reverse)(*inputs))


def test_every_primitive_is_in_the_table():
    assert {row.op for row in ROWS} == set(OPS) - WITHOUT_A_RULE - {"formula"}  # only SciPy has any
    assert not any(OPS[name].gradient for name in WITHOUT_A_RULE)

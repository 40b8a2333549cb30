"""What the derivatives of a calibration cost, beside JAX and finite differences.

    python benchmarks/derivatives.py [calibration] [memory] [curvature] [--no-jax] [--only NAME ...]

`calibration` is examples/calibrate_catchment.py. `memory` is a `while` loop of 6,000 steps over
40,000 floats, and needs 3 GB. `curvature` is a Hessian-vector product of each workload.
"""

from __future__ import annotations

import argparse
import runpy
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from footprint import Footprint, in_fresh_process, measure
from run import load, warm_time

import dy2st

HOME = Path(__file__).parent
CELLS, STEPS, LIMIT = 40_000, 6000, 2**27


def jax_in_double_precision() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def milliseconds(function: Callable[..., Any], *args: Any) -> float:
    function(*args)
    return 1e3 * warm_time(function, args)


def jax_residuals(parameters: Any, rain: Any, evaporation: Any, observed: Any) -> Any:
    jax, (capacity, shape, drainage) = jax_in_double_precision(), parameters
    where = jax.numpy.where

    def day(state: Any, weather: Any) -> Any:
        (soil, store), (wet, dry) = state, weather
        share = where(soil > 0, (where(soil > 0, soil, 1.0) / capacity) ** shape, 0.0)
        soil += wet * (1 - share)
        store += wet * share + jax.numpy.maximum(soil - capacity, 0.0)
        soil = jax.numpy.minimum(soil, capacity)
        soil -= jax.numpy.minimum(soil, dry * soil / capacity)
        return (soil, store * (1 - drainage)), drainage * store

    return jax.lax.scan(day, (0.0, 0.0), (rain, evaporation))[1] - observed


def calibration(options: argparse.Namespace) -> None:
    example = runpy.run_path(str(HOME.parent / "examples" / "calibrate_catchment.py"))
    table, guess = example["pd"].read_csv(example["made_up_file"]()), example["GUESS"]
    plain, static = example["residuals"], dy2st.to_static(example["residuals"])
    engines = {
        "Python, differences": (plain, "2-point", (table,)),
        "dy2st, differences": (static, "2-point", (table,)),
        "dy2st, jacobian": (static, dy2st.jacobian(plain), (table,)),
    }
    if options.jax:
        jax = jax_in_double_precision()
        columns = tuple(jax.numpy.asarray(table[name]) for name in ("rain", "evaporation", "flow"))
        compiled = jax.jit(jax_residuals), jax.jit(jax.jacfwd(jax_residuals))
        engines["JAX, jacfwd"] = *(lambda *a, f=f: np.asarray(f(*a)) for f in compiled), columns
    print(f"{'milliseconds':<22}{'residuals':>10}{'Jacobian':>10}{'least_squares':>15}")
    for name, (function, jacobian, args) in engines.items():
        fit = partial(example["least_squares"], function, guess, jacobian, args=args)
        np.testing.assert_allclose(fit().x, example["TRUTH"], rtol=0.05)
        once = milliseconds(function, guess, *args)
        slopes = milliseconds(jacobian, guess, *args) if callable(jacobian) else 3 * once
        print(f"{name:<22}{once:>10.3f}{slopes:>10.3f}{milliseconds(fit):>15.1f}")


def step(u: Any) -> Any:
    return u + 0.01 * (u - u * u * u)


def simulate(u: np.ndarray, end: float) -> float:
    time = 0.0
    while time < end:
        u, time = step(u), time + 1
    return np.mean(u * u)


def footprint_of(kind: str) -> Footprint:
    u = np.random.default_rng(0).normal(0, 0.5, CELLS)
    function: Callable[[float], Any]
    if kind == "JAX jvp":  # JAX has no gradient for a `while` loop
        jax = jax_in_double_precision()

        def loss(u: Any, end: Any) -> Any:
            loop = partial(jax.lax.while_loop, lambda state: state[1] < end)
            return (loop(lambda state: (step(state[0]), state[1] + 1), (u, 0.0))[0] ** 2).mean()

        tangent = jax.jit(lambda u, end: jax.jvp(partial(loss, end=end), (u,), (u,)))
        function = partial(lambda end: jax.block_until_ready(tangent(u, end)))
    elif kind == "jvp":
        function = partial(lambda end: dy2st.jvp(simulate, (u, end), (u, None)))
    elif kind == "value":
        function = partial(dy2st.to_static(simulate), u)
    else:
        limit = {"grad, no limit": np.inf, "grad, by default": None, "grad, 2**27 bytes": LIMIT}
        function = partial(dy2st.grad(simulate, memory_limit=limit[kind]), u)
    function(1.0)
    return measure(partial(function, float(STEPS)))


def memory(options: argparse.Namespace) -> None:
    kinds = ["value", "jvp", "grad, no limit", "grad, by default", "grad, 2**27 bytes"]
    print(f"{'':<22}{'CPU seconds':>12}{'peak MB':>10}")
    for kind in kinds + ["JAX jvp"] * options.jax:
        seconds, peak, _ = in_fresh_process(footprint_of, kind)
        print(f"{kind:<22}{seconds:>12.2f}{peak:>10.0f}")


def product_of(gradient: Callable[..., Any], jvp: Any) -> Callable[..., Any]:
    """Every workload has its differentiated arguments first."""

    def product(direction: tuple[Any, ...], *args: Any) -> Any:
        moving, fixed = args[: len(direction)], args[len(direction) :]
        return jvp(lambda *moved: gradient(*moved, *fixed), moving, direction)[1]

    return product


def curvature(options: argparse.Namespace) -> None:
    ratios = []
    print(f"{'milliseconds':<22}{'gradient':>10}{'product':>10}{'ratio':>7}{'JAX product':>13}")
    for name in options.only or sorted(path.stem for path in (HOME / "workloads").glob("*.py")):
        if not (workload := load(HOME, "workloads", name)).GRAD:
            continue
        args, gradient = workload.inputs(), dy2st.grad(workload.run, workload.GRAD)
        direction = tuple(args[k] * 0.5 + 0.1 for k in workload.GRAD)
        product = dy2st.to_static(product_of(gradient, dy2st.jvp))
        ours, peer = (milliseconds(gradient, *args), milliseconds(product, direction, *args)), ""
        if options.jax and (port := getattr(load(HOME, "peers", name), "jax_grad", None)):
            jax = jax_in_double_precision()
            theirs = jax.jit(product_of(port(workload), jax.jvp))
            operands = jax.tree.map(jax.numpy.asarray, (direction, *args))
            peer = f"{milliseconds(lambda: jax.block_until_ready(theirs(*operands))):13.3f}"  # noqa: B023
        ratios.append(ours[1] / ours[0])
        print(f"{name:<22}{ours[0]:>10.3f}{ours[1]:>10.3f}{ratios[-1]:>7.1f}{peer}", flush=True)
    print(f"{'geometric mean':<42}{statistics.geometric_mean(ratios):>7.1f}")


def main() -> None:
    parts = {part.__name__: part for part in (calibration, memory, curvature)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument("--jax", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--only", nargs="+", help="the workloads for `curvature`")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()

"""`vmap`, against a Python loop."""

from dataclasses import dataclass

import numpy as np
import pytest

from dy2st import ConversionError, InputSpec, grad, to_static, vmap
from tests.autodiff.helpers import POINTS, op_names, same, vec, winding, winding_loss

BATCH = np.stack(POINTS)


@dataclass
class Line:
    slope: object
    offset: object


def test_each_item_takes_its_own_path(backend):
    same(vmap(winding)(BATCH), np.stack([winding(x) for x in BATCH]))
    slope = to_static(grad(winding_loss), backend="numpy")
    want = np.stack([slope(x) for x in BATCH])
    same(vmap(grad(winding_loss))(BATCH), want)
    same(grad(lambda xs: vmap(winding_loss)(xs).sum())(BATCH), want)


def test_it_is_one_loop_for_any_length():
    batched = vmap(to_static(lambda x: (x * 2, x.sum()), input_spec=[InputSpec(["d"])]))
    for shape in [(4, 2), (0, 3), (1, 1), (2, 0)]:
        same(batched(np.ones(shape)), (np.full(shape, 2.0), np.ones(shape).sum(1)))
    assert batched.cache_info().misses == 1
    assert op_names(batched, BATCH).count("while") == 1


@pytest.mark.parametrize("inside", [False, True])
def test_axes(inside):
    def affine(line, x, *, extra):
        return {"y": line.slope * x + line.offset + extra, "offset": line.offset, "name": "line"}

    def batched(line, x, extra):
        out_axes = {"y": -1, "offset": None, "name": None}
        return vmap(affine, (Line(1, None), None), out_axes)(line, x, extra=extra)

    slopes, x, extra = np.arange(6.0).reshape(2, 3), vec(1, 2), vec(10, 20, 30)
    got = (to_static(batched) if inside else batched)(Line(slopes, 0.5), x, extra)
    same(got, {"y": slopes * x[:, None] + 0.5 + extra, "offset": np.float64(0.5), "name": "line"})


def test_nesting_and_integer_items():
    def gcd(a, b):
        while b:
            a, b = b, a % b
        return a

    a, b = np.array([12, 7, 30], np.int32), np.array([18, 21], np.int32)
    same(vmap(vmap(gcd, (None, 0)), (0, None))(a, b), np.gcd.outer(a, b))


def test_effects_happen_for_each_item_in_order(capsys):
    def double(row):
        print(row[0])
        row *= 2

    assert vmap(double)(table := np.eye(2)) is None
    same(table, 2 * np.eye(2))
    assert capsys.readouterr().out == "1.0\n0.0\n"


def test_a_size_that_only_the_items_know():
    positives = vmap(lambda x: x[x > 0] ** 2)
    table = np.array([[1.0, -1, 2], [-1, 3, 4]])
    same(positives(table), np.array([[1.0, 4], [9, 16]]))
    same(grad(lambda xs: positives(xs).sum())(table), 2 * np.maximum(table, 0))
    with pytest.raises(ValueError, match="shape differs between the items"):
        positives(np.array([[1.0, 1, 2], [-1, 3, 4]]))


def test_an_item_may_raise_under_try():
    def root(x):
        if x < 0:
            raise ValueError
        return np.sqrt(x)

    @to_static
    def roots(xs):
        try:
            return vmap(root)(xs)
        except ValueError:
            return None

    same([roots(vec(4, 9)), roots(vec(4, -9))], [vec(2, 3), None])


@pytest.mark.parametrize(
    ("batched", "args", "error", "text"),
    [
        (vmap(lambda a, b: a + b), (vec(1), vec(1, 2)), ValueError, "`a` has 1 and `b` has 2"),
        (vmap(lambda a: a, 1), (vec(1),), np.exceptions.AxisError, "vmap over `a`"),
        (vmap(lambda a: a), (1.0,), ValueError, "`a`, which is not an array"),
        (vmap(lambda a: a, None), (vec(1),), ConversionError, "no array to map over"),
        (vmap(lambda a: a, (0, 0)), (vec(1),), ConversionError, "in_axes has 2 entries"),
        (vmap(lambda a: a, 0, None), (vec(1, 2),), ValueError, "one value for all the items"),
        (vmap(lambda a: a if a > 0 else None), (vec(1, 2),), ConversionError, "one type of result"),
    ],
)
def test_errors(batched, args, error, text):
    with pytest.raises(error, match=text):
        batched(*args)

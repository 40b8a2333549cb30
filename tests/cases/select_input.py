"""Built-in scalars, and containers of them, that leave a data-dependent branch."""

from collections import namedtuple

import numpy as np

from tests.cases import case

Setting = namedtuple("Setting", ["steps", "rate", "shifted"])

GRID = np.arange(6.0).reshape(2, 3)


def vec(*values):
    return np.array(values, dtype=np.float64)


def single(*values):
    return np.array(values, dtype=np.float32)


@case((GRID,), (-GRID,), one_graph=True)
def equal_ints_stay_usable_as_an_axis(x):
    if x.sum() > 0:
        axis, y = 1, x * 2
    else:
        axis, y = 1, x - 1
    return y.sum(axis=axis), axis


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def equal_values_stay_usable_as_dict_keys(x):
    table = {"gain": 3.0, 2: 0.5}
    if x[0] > 0:
        name, number, x = "gain", 2, x + 1
    else:
        name, number, x = "gain", 2, x - 1
    return x * table[name] + table[number]


@case((vec(1, 2, 3, 4),), (vec(-1, 2, 3, 4),), one_graph=True)
def equal_tuples_stay_usable_as_a_shape(x):
    if x[0] > 0:
        shape, keep = (2, 2), True
    else:
        shape, keep, x = (2, 2), True, x[::-1]
    return x.reshape(shape).max(axis=0, keepdims=keep)


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def unequal_bools_then_tested(x):
    if x.sum() > 0:
        flip = False
    else:
        flip = True
    if flip:
        x = -x
    return x, flip, flip is True


@case((vec(1, 2, 3),), (vec(3, 2, 1),), one_graph=True)
def unequal_ints_as_index_and_trip_count(x):
    if x[0] < x[-1]:
        where, repeats = -1, 3
    else:
        where, repeats = 0, 0
    for _ in range(repeats):
        x = x + x[where]
    return x, where, repeats


@case((single(1, 2),), (single(-1, -2),), one_graph=True)
def unequal_floats_keep_float32(x):
    # A built-in float is weak: the product stays float32.
    rate = 0.1 if x.sum() > 0 else 0.7
    return x * rate, rate


@case((np.array([100, 3], dtype=np.int8),), (np.array([-100, 3], dtype=np.int8),), one_graph=True)
def unequal_ints_keep_int8(x):
    step = 2 if x[0] > 0 else -3
    return x // step, x % step


@case((np.arange(4.0).reshape(2, 2),), (-np.arange(4.0).reshape(2, 2),), one_graph=True)
def unequal_ints_as_an_axis(x):
    axis = 0 if x.sum() > 0 else 1
    return x.sum(axis=axis)


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True, lifted=True)
def int_or_float(x):
    if x[0] > 0:
        weight = 2
    else:
        weight = 0.5
    return x * weight, weight


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True, lifted=True)
def builtin_float_or_numpy_scalar(x):
    if x.min() > 0:
        penalty = 0.0
    else:
        penalty = (x * x).sum()
    return penalty + 1


@case((single(1, 2),), (single(-1, -2),), one_graph=True, lifted=True)
def builtin_float_or_float32_scalar(x):
    scale = x.max() if x.max() > 0 else 0.5
    return x / scale, scale


@case((vec(1, 2),), (vec(-1, 2),), (vec(1, -2),), one_graph=True, lifted=True)
def builtin_bool_or_numpy_bool(x):
    if x[0] > 0:
        ok = x[1] > 0
    else:
        ok = False
    return ok, (x if ok else -x)


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def nested_containers_of_builtins(x):
    if x.sum() > 0:
        plan = {"axis": 0, "gains": [1.5, 2.0], "window": (1, (True, x))}
    else:
        plan = {"axis": 0, "gains": [1.5, -2.0], "window": (4, (False, -x))}
    return plan, plan["window"][1][1].sum(axis=plan["axis"]) * plan["gains"][1]


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def namedtuple_of_builtins(x):
    if x[0] > 0:
        setting = Setting(2, 0.5, x + 1)
    else:
        setting = Setting(steps=2, rate=0.25, shifted=x - 1)
    return setting._replace(shifted=setting.shifted * setting.rate)


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def zero_and_negative_zero_are_different(x):
    zero = 0.0 if x[0] > 0 else -0.0
    return np.copysign(np.abs(x), zero), np.arctan2(zero, -1.0)


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def nan_from_both_branches(x):
    if x[0] > 0:
        missing, fill = float("nan"), float("inf")
    else:
        missing, fill = float("nan"), float("nan")
    return missing, fill, fill == fill

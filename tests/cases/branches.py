"""Conditionals whose direction depends on the data."""

import numpy as np

from tests.cases import case


def vec(*values):
    return np.array(values, dtype=np.float64)


@case((vec(3, 4),), (vec(0.5, 0.25),), (vec(-0.5, 0),), (vec(-6, 1),), one_graph=True)
def four_way_elif(x):
    total = x.sum()
    if total > 2:
        y = x / total
    elif total > 0:
        y = x * x
    elif total > -2:
        y = -x
    else:
        y = np.zeros_like(x)
    return y + 1


@case((vec(3, 4), 1.0), (vec(3, 4), 10.0), (vec(0.1, 0.2), 1.0), one_graph=True)
def if_without_else_keeps_old_value(x, limit):
    norm = np.sqrt((x * x).sum())
    if norm > limit:
        x = x * (limit / norm)
    return x, norm


@case((vec(2, 1),), (vec(-2, 1),), (vec(0.5, 1),), one_graph=True)
def nested_conditional_expression(x):
    return x - 1 if x[0] > 1 else (x + 1 if x[0] < -1 else x * 0.5)


@case((vec(1, -2, 3), 0), (vec(1, -2, 3), 1), (vec(1, -2, 3), 7), one_graph=True)
def and_guards_an_index(x, i):
    if i < len(x) and x[i] > 0:
        return x * x[i]
    return -x


@case((6.0, 0.0), (6.0, 2.0), (1.0, 4.0), one_graph=True)
def or_guards_a_division(top, bottom):
    if bottom == 0 or top / bottom > 2:
        return top
    return top / bottom


@case((vec(0, 5),), (vec(2, 5),), (vec(2, 0),), (vec(-0.0, 0),), one_graph=True)
def and_or_yield_their_operands(x):
    return x[0] or x[1], x[0] and x[1]


@case((vec(1, 2),), (vec(-1, -2),), (vec(1, -1),), one_graph=True)
def not_yields_a_builtin_bool(x):
    positive = x.sum() > 0
    return positive, not positive, ~positive, not x.sum()


def announce(label, value):
    print("checked", label)
    return value


@case((vec(1, 1, 1),), (vec(1, -1, 1),), (vec(-1, 1, -1),), one_graph=True)
def short_circuit_skips_side_effects(x):
    if announce("a", x[0] > 0) and announce("b", x[1] > 0) or announce("c", x[2] > 0):
        return x + 1
    return x - 1


@case((vec(0.25, 0.25),), (vec(-1, 0),), (vec(4, 1),), one_graph=True)
def chained_comparison_evaluates_each_operand_once(x):
    if 0 < announce("middle", x.sum()) <= announce("upper", 1.0):
        return x * 2
    return x


@case((vec(np.nan, 1),), (vec(0, 0),), (vec(-3, 1),), (vec(3, 1),), one_graph=True)
def early_returns_in_sequence(x):
    if np.isnan(x).any():
        return np.zeros(2)
    peak = np.abs(x).max()
    if peak == 0:
        return np.ones(2)
    x = x / peak
    if x[0] < 0:
        return -x
    return x


@case((vec(1, 1),), (vec(1, -1),), (vec(-1, 1),), (vec(-1, -1),), one_graph=True)
def nested_returns_with_fallthrough(x):
    y = x * 3
    if x[0] > 0:
        if x[1] > 0:
            return y
        y = y + 10
    else:
        if x[1] <= 0:
            return y * y
        y = y - 10
    print("fell through")
    return y / 2


@case((vec(-1, -2, -3),), (vec(1, -2, -3),), (vec(1, 2, -3),), (vec(1, 2, 3),), one_graph=True)
def match_on_a_computed_integer(x):
    match int((x > 0).sum()):
        case 0:
            y = -x
        case 1 | 2:
            y = np.maximum(x, 0)
        case count:
            y = x / count
    return y


@case((vec(0, 2),), (vec(3, 0),), (vec(3, 1),), (vec(1, 3),), one_graph=True)
def match_on_a_pair_with_a_guard(x):
    match (x[0], x[1]):
        case (0.0, other):
            return other
        case (other, 0.0):
            return -other
        case (a, b) if a > b:
            return a / b
    return x.prod()


@case((vec(1, 9),), (vec(1, 2),), one_graph=True)
def walrus_binding_outlives_the_test(x):
    if (spread := x.max() - x.min()) > 3:
        x = x / spread
    return x + spread


@case((vec(1, 2),), (vec(-1, -2),), one_graph=True)
def temporary_defined_in_one_branch(x):
    if x.mean() > 0:
        weights = np.exp(x)
        x = weights / weights.sum()
    return x


@case((vec(8, 16),), (vec(0.5, 0.25),), one_graph=True)
def defined_and_used_under_the_same_condition(x):
    large = x.max() > 1
    if large:
        scale = x.max()
        x = x / scale
    x = x * x
    if large:
        x = x * scale
    return x


@case(
    (vec(1, 2, 3), vec(1, 1)),
    (vec(-1, -2, 0), vec(1, 1)),
    (vec(0, 1, 1), vec(2, 2)),
    one_graph=True,
)
def shape_error_belongs_to_its_branch(x, y):
    # The second call raises ValueError; the others must never notice the mismatch.
    if x.sum() < 0:
        return x + y
    return x + y[0]


@case((np.array([[2.0]]),), (np.array([[0.0]]),), (vec(1, 2),))
def truth_of_an_array_needs_one_element(x):
    # The last call raises ValueError.
    if x:
        return x + 1
    return x - 1


@case((1.0,), (-1.0,), (float("nan"),), one_graph=True)
def nan_fails_a_test_and_its_opposite(level):
    code = 0
    if level > 0:
        code += 1
    if not level <= 0:
        code += 10
    if level <= 0:
        code += 100
    return code


@case((vec(1, 2), vec(0, 1)), (vec(0, 1), vec(1, 2)), one_graph=True)
def swap_in_one_branch(low, high):
    if low.sum() > high.sum():
        low, high = high, low
    return high - 2 * low


@case((vec(1, 2), None), (vec(1, 2), vec(3, 1)), (vec(1, 2), vec(0, 0)))
def none_check_guards_a_data_test(x, weights):
    if weights is not None and weights.sum() > 0:
        return (x * weights).sum() / weights.sum()
    return x.mean()

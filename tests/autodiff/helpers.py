import numpy as np

from dy2st.testing.observing import differences


def vec(*values):
    return np.array(values, dtype=np.float64)


def same(got, want):
    """Equal in structure, type, dtype and shape, and close in value."""
    found = [*differences(want, got, "result")]
    assert not found, found


def numeric_jacobian(function, x, step=1e-6):
    columns = [
        (function(x + shift) - function(x - shift)) / (2 * step)
        for shift in step * np.eye(x.size).reshape(-1, *x.shape)
    ]
    return np.stack(columns, -1).reshape(*np.shape(columns[0]), *x.shape)


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-7, strict=True)


def op_names(static, *args):
    return [node.op.name for node in static.graph(*args).walk()]


def winding(x):
    """A vector function with a data-dependent loop, a branch, a view and a write."""
    y = x * 1.0
    while y.sum() < 5:
        if y[0] > y[1]:
            y[1:] += np.sin(y[:-1]) ** 2 + 0.3
        else:
            y = y * 1.2 + 0.1 * np.cos(y[::-1])
    return y * x


def winding_loss(x):
    return np.sin(winding(x)).sum()


POINTS = [vec(0.9, 0.2, 0.4), vec(0.1, 0.7, 0.5), vec(3, 2, 1)]

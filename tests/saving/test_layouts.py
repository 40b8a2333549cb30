"""A loaded function refuses an array that is stored otherwise, if it could tell the difference."""

import numpy as np
import pytest

import dy2st


def numbers():
    return np.arange(6.0).reshape(2, 3)


LAYOUTS = {
    "C": numbers,
    "F": lambda: np.asfortranarray(numbers()),
    "strided": lambda: np.repeat(numbers(), 2, axis=1)[:, ::2],
    "read-only": lambda: np.frombuffer(numbers().tobytes()).reshape(2, 3),
    "swapped": lambda: numbers().astype(np.dtype(float).newbyteorder()),
}


def doubled_sum(m):
    work = np.ascontiguousarray(m)
    work *= 2
    return work.sum()


def doubled_as_floats(m):
    work = np.asarray(m, float)
    work *= 2


def cleared_if_large(m):
    if m.sum() > 100:
        m[...] = 0


def flat_sines(m):
    return np.sin(m).ravel(), (m * 2).reshape(3, 2)[1:], m.reshape(-1) + 1


def totals(m):
    return m.sum(axis=0)[::-1], m[:, 1:].T.sum(axis=1), (m * m).mean(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "example", "refused"),
    [
        (doubled_sum, "C", {"F", "strided", "read-only"}),
        (doubled_sum, "F", {"C", "strided", "read-only", "swapped"}),
        (cleared_if_large, "C", {"read-only"}),
        (cleared_if_large, "read-only", {"read-only"}),
        (doubled_as_floats, "C", {"read-only", "swapped"}),
        (totals, "C", set()),
        (flat_sines, "C", set()),
        (flat_sines, "read-only", set()),
    ],
)
def test_another_layout(tmp_path, function, example, refused):
    dy2st.save(function, tmp_path / "f", LAYOUTS[example]())
    loaded = dy2st.load(tmp_path / "f", backend="numpy")
    for name, make in LAYOUTS.items():
        plain, given = make(), make()
        if name in refused:
            with pytest.raises(dy2st.ConversionError, match="This function was saved"):
                loaded(given)
        else:
            np.testing.assert_equal((loaded(given), given), (function(plain), plain), name)


def test_an_example_with_one_row_does_not_hide_the_order(tmp_path):
    static = dy2st.to_static(doubled_sum, input_spec=[dy2st.InputSpec(["n", "m"])])
    dy2st.save(static, tmp_path / "f", np.ones((1, 1)))
    with pytest.raises(dy2st.ConversionError, match="contiguous in C order"):
        dy2st.load(tmp_path / "f")(LAYOUTS["F"]())


def test_overlapping_arguments_are_refused_if_one_is_written(tmp_path):
    def smear(target, source):
        target[0] = 7
        return source.sum()

    dy2st.save(smear, tmp_path / "f", np.ones(3), np.ones(3))
    memory = np.ones(4)
    with pytest.raises(dy2st.ConversionError, match="shares nothing with `source`"):
        dy2st.load(tmp_path / "f")(memory[1:], memory[:3])

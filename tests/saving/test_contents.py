"""A file holds the captured values that its function needs, and no others."""

import zipfile

import numpy as np
import pytest

import dy2st
from tests.saving.models import CAPTURING, TRAIN, held_elements


@pytest.mark.parametrize("name", CAPTURING)
def test_only_what_is_needed(tmp_path, name):
    function, needed = CAPTURING[name]
    dy2st.save(function, path := tmp_path / "f", np.ones(3), 1)
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert held_elements(content) <= set(needed.flat)
    assert len(content) < 2 * TRAIN.nbytes and b"tests/" not in content
    loaded = dy2st.load(path, backend="numpy")
    for x, i in (np.arange(3.0), 0), (-np.ones(3), -2), (np.ones(3), 3):
        np.testing.assert_equal(loaded(x, i), function(x, i))


def test_what_fails_or_never_ends_is_left_to_the_calls_that_reach_it(tmp_path):
    zeros, past = np.zeros(100), 200

    def risky(x):
        if x > 1:
            return zeros[past]
        if x > 0:
            grown = zeros
            while grown.sum() < 1:
                grown = grown * 2
        return x

    dy2st.save(risky, tmp_path / "f", 0.0)
    loaded = dy2st.load(tmp_path / "f", backend="numpy")
    assert loaded(-1.0) == -1
    with pytest.raises(IndexError, match="200"):
        loaded(2.0)

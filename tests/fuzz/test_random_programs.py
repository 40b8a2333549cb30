"""A short seeded run of the random programs."""

import pytest

from tests.fuzz.collections import COLLECTIONS
from tests.fuzz.search import distinct_programs, search


@pytest.mark.parametrize(
    ("seed", "comparison", "backend", "count"),
    [
        (1, "values", "numpy", 40),
        (2, "unoptimised", "numpy", 20),
        (3, "gradients", "numpy", 20),
        (4, "types", "numpy", 40),
        (5, "values", "native", 10),
        (6, "gradients", "native", 5),
        (7, "second-order", "numpy", 8),
        (8, "bits", "numpy", 30),
        (9, "bits", "native", 5),
        (10, "modes", "numpy", 4),
        (11, "kernels", "native", 12),
        (12, "kernel-slopes", "native", 3),
        (13, "layouts", "numpy", 12),
        (14, "saved", "numpy", 12),
    ],
)
def test_random_programs_agree_with_python(seed, comparison, backend, count):
    assert_agreement(search(comparison, backend, count, seed))


def test_random_programs_over_collections_agree_with_python():
    assert_agreement(search("values", "numpy", 4, stream=distinct_programs(COLLECTIONS, 0)))


def test_random_programs_over_collections_keep_to_their_types():
    assert_agreement(search("types", "numpy", 12, stream=distinct_programs(COLLECTIONS, 0)))


def assert_agreement(tally):
    for kind in tally.faults:
        program, error = tally.examples[kind]
        raise AssertionError(f"{tally}\n{program}") from error
    assert tally.refusals.total() <= 1 + tally.programs // 20, tally

"""The parser of `--input`, on well-formed and on arbitrary text."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dy2st.cli.console import UsageError
from dy2st.cli.inputs import Member, parse_input, stand_in
from dy2st.graph.types import DTYPES
from dy2st.spec import InputSpec

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=1000)
PIECES = [
    *"[](){},=?@'\"\\-+. \n\0_0²٣ejn",
    *("float64", "int", "bool", "None", "lambda:", "9" * 18, "9" * 5000, "\ud800", "**", "1e999"),
]


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("float32[n, 3]", "", InputSpec(["n", 3], "float32")),
        (" x = int[?,None,] ", "x", InputSpec([None, None], "int64")),
        ("float32[]", "", np.float32(1)),
        ("float", "", 1.0),
        ("steps=-3", "steps", -3),
        ("'a=b'", "", "a=b"),
        ("[1, None]", "", [1, None]),
        ("params=@model.weights", "params", Member("model.weights")),
    ],
)
def test_each_form(text, name, value):
    assert parse_input(text) == (name, value) and type(parse_input(text)[1]) is type(value)


@settings(seeded, max_examples=100)
@given(
    st.lists(st.none() | st.integers(0, 10**9) | st.sampled_from(["n", "größe"]), min_size=1),
    st.sampled_from(sorted(DTYPES, key=str)),
)
def test_a_printed_spec_reads_back(shape, dtype):
    spec = InputSpec(shape, dtype)
    assert parse_input(str(spec)) == ("", spec)


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
@example("(" * 10_000)
@example("-" * 100_000 + "1")
@example("{[]: 1}")
@example(f"float64[{'1,' * 100}]")
@example(f"{'9' * 400} + 1j")
def test_any_text_gives_a_value_or_a_usage_error(text):
    try:
        name, value = parse_input(text)
        if isinstance(value, InputSpec):
            assert stand_in(value).ndim == len(value.shape)
    except UsageError as error:
        assert "--input" in str(error) or "no array" in str(error)
    else:
        assert name == "" or name.isidentifier()


def test_an_input_is_never_evaluated(tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for text in (call, f"x={call}", f"float64[{call}]", f"[{call}]"):
        with pytest.raises(UsageError):
            parse_input(text)
    assert not list(tmp_path.iterdir())

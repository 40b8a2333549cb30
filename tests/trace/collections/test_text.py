"""Strings and bytes as data."""

from collections import Counter

import numpy as np
import pytest

from tests.trace.collections.table import Table, check

ROWS = Table()
PROSE = [("It was 1 cold, wet night; it was Straße 42 été \U0001f600 \ud800",), ("a b",), ("",)]
WORDS = [f"w{k * k % 23}" for k in range(60)]
NAMES = tuple(f"name{k}" for k in range(30))
PICKS = [(np.array([k, 2.0]),) for k in (3, 19, -2, 40)]


@ROWS.row(("kitten", "sitting"), ("flaw", "lawns"), ("", "é"), native=True)
def edit_distance(a, b):
    row = np.arange(len(b) + 1)
    for i, mine in enumerate(a, 1):
        above, row[0] = row.copy(), i
        for j in range(1, len(b) + 1):
            row[j] = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (mine != b[j - 1]))
    return row[-1]


@ROWS.row(*PROSE)
def letters_are_classified(text):
    digits, shifted = 0, ""
    for letter in text:
        if letter.isdigit():
            digits += int(letter)
        elif "a" <= letter <= "z":
            shifted += chr((ord(letter) - 96) % 26 + 97)
        elif letter not in " ,;":
            shifted += letter.upper()
    return digits, shifted, "".join([letter for letter in text if letter != " "])


@ROWS.row(*PROSE)
def slices_and_searches(text):
    last = [letter for letter in text][-1:]
    found = text.find("was"), text.count("t"), "cold" in text, text.startswith("It"), text < "J"
    return last, found, text[::-1], text[3:9] + "!", text.endswith("b"), text[2]


@ROWS.row((" ".join(WORDS),), *PROSE)
def words_are_counted(text):
    return Counter(text.split())


@ROWS.row((WORDS,), (WORDS[::2],))
def a_list_of_words(words):
    seen = {}
    for position, word in enumerate(words):
        seen.setdefault(word, position)
    return seen, max(words, key=len), "w4" in seen


@ROWS.row((b"hello, world",), (b"",), (b"\xff\x00",))
def checksum(payload):
    low = 1
    for byte in payload:
        low = (low * 31 + byte) % 65521
    return low, payload[1:3], low % 256 in payload


@ROWS.row(*PICKS)
def picked_by_the_data(x):
    return "ABCDEFGHIJKLMNOPQRSTU"[int(x[0])], NAMES[int(x[0])]


@ROWS.row(*((np.ones(2), f"file{k}") for k in range(9)), graphs=4)
def a_label_keeps_changing(x, name):
    return name + "!", f"{name}: {x[0]}", name == "file7"


@ROWS.row(
    *((np.arange(3.0), mode) for mode in ("edge", "wrap", "mean", "reflect")),
    graphs=4,
    by_item=True,
)
def an_option_keeps_changing(x, mode):
    return np.pad(x, 1, mode)


@ROWS.row((np.ones(2), "TT"), by_item=True)
def letters_that_must_be_constants(x, names):
    for name in names:
        x = getattr(x, name)
    return x


@pytest.mark.parametrize("row", ROWS)
def test_matches_plain_python(row, dy2st_check):
    check(row, dy2st_check)

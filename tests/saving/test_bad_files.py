"""Damaged files get an error that says how, and no file's content becomes code."""

import copy
import io
import json
import os
import random
import zipfile

import numpy as np
import pytest

import dy2st
from dy2st.backends import native
from dy2st.backends.numpy.source import PythonWriter
from dy2st.saving.archive import read_archive, write_archive
from tests.saving.models import VERSION_1, arguments, decay, settle

FUZZ_ROUNDS = int(os.environ.get("DY2ST_FUZZ_ROUNDS", 100))
FUZZ_BACKEND = os.environ.get("DY2ST_FUZZ_BACKEND", "numpy")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.dy2st"


def rezip(path, **changes):
    """The version 1 file, with each named member passed through a function."""
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            change = changes.get(name.partition(".")[0].partition("/")[0], bytes)
            new.writestr(name, change(old.read(name)))


def nodes_in(block):
    for node in block["nodes"]:
        yield node
        for inner in node.get("blocks", ()):
            yield from nodes_in(inner)


def edited(path, function, *args):
    """A saved document to change, and a function that writes it back with the right digests."""
    dy2st.save(function, path, *args)
    document, arrays = read_archive(path, 2**20)
    return document, lambda: write_archive(path, document, arrays)


def test_truncated(path):
    data = VERSION_1.read_bytes()
    for length in [0, 3, *range(4, len(data), 97), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="is truncated"):
            dy2st.load(path)


def test_altered(path):
    rezip(path, function=lambda data: data.replace(b"tanh", b"sinh"))
    with pytest.raises(ValueError, match="has been altered: 'function.json'"):
        dy2st.load(path)


def test_newer(path):
    rezip(path, manifest=lambda data: json.dumps(json.loads(data) | {"version": 2}))
    with pytest.raises(ValueError, match="is newer than this dy2st: it has format version 2"):
        dy2st.load(path)


def test_oversized(path):
    with pytest.raises(ValueError, match="is oversized"):
        dy2st.load(VERSION_1, max_bytes=1000)
    rezip(path, function=lambda data: data + b" " * 2**26)
    with pytest.raises(ValueError, match="is oversized: 'function.json'"):
        dy2st.load(path)


def test_other_files(path):
    np.savez(buffer := io.BytesIO(), np.ones(3))
    for data in b"plain text", buffer.getvalue():
        path.write_bytes(data)
        with pytest.raises(ValueError, match="is not a dy2st file"):
            dy2st.load(path)


def test_an_array_of_objects_is_never_unpickled(path, monkeypatch):
    document, _ = read_archive(VERSION_1, 2**20)
    save = np.save
    monkeypatch.setattr(np, "save", lambda file, array, allow_pickle: save(file, array))
    write_archive(path, document, [np.array([None])])
    with pytest.raises(ValueError, match="is not an array"):
        dy2st.load(path)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        dy2st.save(settle, path, *arguments())
    assert [*path.parent.iterdir()] == [path] and path.read_bytes() == b"old"


def test_saving_is_repeatable_and_names_no_folder(path):
    dy2st.save(settle, path, *arguments())
    first = path.read_bytes()
    dy2st.save(settle, path, *arguments())
    assert path.read_bytes() == first
    assert os.path.dirname(__file__) not in json.dumps(read_archive(path, 2**20)[0])


@pytest.mark.parametrize("name", ["eval", "os.getcwd", "builtins.print", "__import__"])
def test_a_recipe_calls_only_what_is_listed(path, name):
    document, write = edited(path, np.sin, 1.0)
    for result in {"call": name, "with": []}, {"constant": {"name": name}}:
        document["result"] = result
        write()
        with pytest.raises(ValueError, match="holds an invalid function"):
            dy2st.load(path)


def test_a_format_string_reads_no_attribute(path):
    document, write = edited(path, np.sin, 1.0)
    document["result"] = {"call": "str.format", "with": [{"constant": "{0.__class__}"}, 0]}
    write()
    with pytest.raises(ValueError, match="may not read attributes"):
        dy2st.load(path, backend="numpy")(1.0)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("index", [10**9, np.array([0, 10**9])], ids=["view", "scatter"])
def test_bounds_hold_in_a_file_without_its_checks(path, backend, index):
    def poke(x, index):
        x[index] = 1.0

    document, write = edited(path, poke, np.zeros(3), index)
    document["nodes"] = [node for node in document["nodes"] if node["op"] != "check"]
    write()
    with pytest.raises(ValueError, match="operands that do not suit it"):
        dy2st.load(path, backend=backend)(np.zeros(3), index)


def test_a_stack_is_never_popped_past_its_end(path):
    document, write = edited(path, dy2st.grad(decay), x := np.array([2.0, -1.5]))
    backward = [node for node in document["nodes"] if node["op"] == "while"][-1]
    backward["in"][0] = {"constant": 1000}
    write()
    with pytest.raises(ValueError, match="`pop`"):
        dy2st.load(path, backend="native")(x)


def test_text_stays_text(path):
    text = "*/ MARK(); /* \"'); MARK() # %s {0} \\"

    def pick(x, table):
        if x[0] > 0:
            raise KeyError(text)
        return {text: x * table[text]}

    x, table = -np.ones(2), {text: 2.0}
    document, write = edited(path, pick, x, table)
    document["name"] = text
    for node in nodes_in(document):
        node["at"] = [text, 1, text]
    write()
    for backend in "numpy", "native":
        loaded = dy2st.load(path, backend=backend)
        np.testing.assert_array_equal(loaded(x, table)[text], 2 * x)
        with pytest.raises(KeyError) as raised:
            loaded(-x, table)
        assert raised.value.args == (text,)
    graph = loaded.graph(x, table)
    assert "MARK" not in native.c_source(graph) + PythonWriter(graph).source


@pytest.mark.parametrize("key", ["kind", "axes", "op", "parameter"])
def test_text_in_place_of_a_name_is_invalid(path, key):
    document, write = edited(path, lambda x: x.max(), np.ones(3))
    [node], text = [node for node in document["nodes"] if node["op"] == "reduce"], "x); MARK(("
    if key == "parameter":
        document["parameters"] = {text: document["parameters"]["x"]}
    (node if key == "op" else node["attrs"] if key != "parameter" else {})[key] = text
    write()
    with pytest.raises(ValueError, match="holds an invalid function"):
        dy2st.load(path)


def test_flipped_bytes_are_noticed_or_harmless(path):
    data, rng = VERSION_1.read_bytes(), random.Random(0)
    document, arrays = read_archive(VERSION_1, 2**20)
    for _ in range(10 * FUZZ_ROUNDS):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            found, others = read_archive(path, 2**20)
        except ValueError as error:
            assert str(error).startswith((f"{path} is ", f"{path} has been altered"))
        else:
            assert found == document and all(map(np.array_equal, arrays, others))


def slots_in(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots_in(data[key])


def bounded_decay(x):
    for k in range(3):
        x = np.sin(x[::-1]) if x[k] > 0 else x * x[np.argsort(x)]
    return np.sum(x * x)


def test_random_edits_are_refused_or_run_safely(path):
    """The digests are right, so only the checks on the content stand in the way."""
    dy2st.save(dy2st.grad(bounded_decay), path, x := np.array([2.0, -1.5, 0.7]))
    originals = [(*read_archive(path, 2**20), (x,)), (*read_archive(VERSION_1, 2**20), arguments())]
    rng, outcomes = random.Random(0), set()
    oddities = [None, True, -1, 0, 1, 2, 99, 2**63, 0.5, "", "add", [], {}, {"constant": 10**6}]
    for _ in range(FUZZ_ROUNDS):
        document, arrays, call = copy.deepcopy(rng.choice(originals))
        slots = [slot for slot in slots_in(document) if slot[1] != "at"]
        (owner, key), (donor, donor_key) = rng.sample(slots, 2)
        owner[key] = rng.choice([rng.choice(oddities), copy.deepcopy(donor[donor_key])])
        for node in (part[at] for part, at in slots_in(document) if isinstance(part[at], dict)):
            if node.get("op") == "while" and isinstance(node.get("in"), list) and node["in"]:
                if node["in"][0] == {"constant": 2**63 - 1}:  # an edit can make it endless
                    node["in"][0] = {"constant": 50}
        write_archive(path, document, arrays)
        try:
            loaded = dy2st.load(path, backend=FUZZ_BACKEND)
        except ValueError as error:
            assert "holds an invalid function" in str(error)
            outcomes.add("invalid")
            continue
        try:
            loaded(*call)
            outcomes.add("ran")
        except (dy2st.ConversionError, IndexError, TypeError, ValueError):
            outcomes.add("raised")
    assert outcomes >= {"invalid", "ran"}

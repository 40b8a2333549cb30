"""Reports, pictures, highlighted code and logging."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dy2st
from dy2st.graph import picture
from dy2st.reports.display import Code

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
SVG = "{http://www.w3.org/2000/svg}"


def relax(x, steps):
    for _ in range(steps):
        while np.sum(x * x) > 1.0:
            x = 0.5 * np.sin(x)
        x = x + 0.25
    return np.sum(x)


def eventful(x, rank):
    weight, label = 1, None
    if x.sum() > 0:
        weight, label = x.sum(), "positive"
    ones = np.ones((1,) * rank)
    for position in range(20):
        x = x + np.ones((1,) * position).size
    print(weight)
    return np.linalg.eigh(np.outer(x, x))[0], label, ones


def remarks(report):
    """Each kind of remark, with the source line that it stands under."""
    sections = [section.splitlines() for section in report.split("\n\n")[1:-1]]
    return {(line.split(":")[0].strip(), s[1].strip()) for s in sections for line in s[2:]}


def test_explain_puts_each_decision_at_its_line():
    assert remarks(dy2st.to_static(eventful).explain(np.ones(3), 2)) == {
        ("lifted", "if x.sum() > 0:"),
        ("choice", "if x.sum() > 0:"),
        ("specialised", "ones = np.ones((1,) * rank)"),
        ("unrolled", "for position in range(20):"),
        ("callback", "print(weight)"),
    }


def test_explain_says_when_there_is_nothing_to_say():
    summary, verdict, *_ = dy2st.to_static(relax).explain(np.ones(3), 2).splitlines()
    assert re.fullmatch(r"relax\(%x: float64\[3\], %steps: int\) .* 2 loops, 0 branches\.", summary)
    assert verdict.startswith("Nothing is lifted")


def test_explain_finds_a_branch_that_can_only_fail():
    def typo(x):
        if x.sum() > 0:
            x = x + np.ones(4)
        return x

    assert remarks(dy2st.to_static(typo).explain(np.ones(3))) == {("raises", "x = x + np.ones(4)")}


def layout(graph):
    source = picture.to_dot(graph.name, graph.body).encode()
    return json.loads(subprocess.check_output(["dot", "-Tjson0"], input=source))["objects"]


@needs_dot
def test_nested_loops_are_nested_boxes():
    objects = layout(dy2st.grad(relax).graph(np.ones(3), 2))
    frames = [thing for thing in objects if thing["name"].startswith("cluster")]
    assert [len(frame.get("subgraphs", ())) for frame in frames].count(1) == 2 and len(frames) == 4


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@needs_dot
@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.text("<>&\"'\\]{}|;/bNGn#é\n\0\x1b\ud800\uffff", min_size=1, max_size=8))
@example('"]; evil [URL="x"]; //')
@example("</b><img src='x'/>")
@example("&lt; \\N \\")
@example("]")
def test_names_stay_text_in_a_picture(name):
    graph = dy2st.to_static(relax).graph(np.ones(3), 2)
    boxes = len(layout(graph))
    graph.name = graph.body.params[0].name = name
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    assert len(layout(graph)) == boxes and shown in texts(graph._repr_svg_())


@needs_dot
def test_source_lines_stay_text_in_a_picture():
    def quoting(x):
        return "</b><a href='&'>" if x > 0 else "\\N"

    svg = dy2st.to_static(quoting).graph(1.0)._repr_svg_()
    assert """return "</b><a href='&'>" if x > 0 else "\\\\N\"""" in " ".join(texts(svg))


def test_a_notebook_gets_text_when_there_is_no_picture(monkeypatch):
    graph = dy2st.to_static(relax).graph(np.ones(3), 2)
    with monkeypatch.context() as patch:
        patch.setattr(picture, "MAX_NOTEBOOK_OPS", 3)
        assert graph._repr_svg_() is None
    monkeypatch.setenv("PATH", "")
    assert graph._repr_svg_() is None and repr(graph).startswith("graph relax(")


def test_code_is_highlighted_and_stays_text():
    code = Code("def f():\n    return '</pre><script>&amp;'\n")
    markup = code._repr_html_()
    assert set(re.findall(r"<(\w+)", markup)) == {"div", "pre", "span"} and "color:" in markup
    assert html.unescape(re.sub("<[^>]*>", "", markup)).strip() == code.strip()


@needs_dot
def test_what_a_notebook_shows():
    shown = pytest.importorskip("IPython.core.formatters").DisplayFormatter().format
    static = dy2st.to_static(relax)
    assert "<svg" in shown(static.graph(np.ones(3), 2))[0]["image/svg+xml"]
    assert "<span" in shown(static.code)[0]["text/html"]
    report = static.explain(np.ones(3), 2)
    assert shown(report)[0] == {"text/plain": report}


def test_the_log_has_traces_compiles_and_cache_hits(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import dy2st, logging\n"
        "logging.basicConfig(level='INFO')\n"
        "dy2st.to_static(lambda x: x + 1, backend='native')(1.0)\n"
    )
    environment = os.environ | {"DY2ST_CACHE_DIR": str(tmp_path / "cache")}
    for event in ("compiling", "cache hit"):
        log = subprocess.run([sys.executable, script], env=environment, capture_output=True).stderr
        assert set(re.findall("INFO:dy2st:(tracing|compiling|cache hit)", log.decode())) == {
            "tracing",
            event,
        }

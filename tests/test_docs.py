"""Every command and code block of the README and the docs runs. See manual.py for how."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dy2st
from tests import manual

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def run_page(page, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, manual.__file__, page],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTEST_ADDOPTS": ""} | variables,
        capture_output=True,
        encoding="utf-8",
    )


@each_page
def test_page_runs(page, tmp_path):
    variables = {}
    if os.environ.get("DY2ST_SLOW_DOCS"):  # these commands expect a fresh clone
        built = shutil.ignore_patterns(".git", ".venv", ".tox", ".*_cache", "*.egg-info", "build")
        shutil.copytree(ROOT, tmp_path, ignore=built, dirs_exist_ok=True)
    else:
        for name in ("examples", "benchmarks", "tests"):
            (tmp_path / name).symlink_to(ROOT / name)
    if page == README:  # its test command would run this test again
        variables = {"PYTEST_ADDOPTS": "tests/test_examples.py"}
    done = run_page(page, tmp_path, **variables)
    if done.returncode == manual.SKIPPED:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "```python\n1 / 0\n```",
        "```python\nprint(1)\n```\n```text output\n2\n```",
        "```console\n$ echo 1\n2\n```",
        "```sh\nfalse\ntrue\n```",
        "```bash\ntrue\n```",
    ],
)
def test_a_wrong_page_fails(text, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    assert run_page(page, tmp_path).returncode == 1


def links(page):
    prose = re.sub("`[^`\n]*`", "", manual.FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose)
    return {(page.parent / target).resolve() for target in targets}


@each_page
def test_links_lead_somewhere(page):
    assert not [target for target in links(page) if not target.exists()]


def test_the_readme_links_every_page_and_example():
    wanted = {path.resolve() for path in [*PAGES[1:], *(ROOT / "examples").glob("*.py")]}
    assert not wanted - links(README)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert not [name for name in dy2st.__all__ if not re.search(rf"`{name}\b", reference)]

"""`save` and the command line replace a file's content, and nothing else about it."""

import os
import stat

import pytest

import dy2st
from dy2st.cli import main
from dy2st.support.files import write_file


def double(x):
    return 2 * x


WRITERS = {
    "save": lambda path: dy2st.save(double, path, 1.0),
    "show": lambda path: main(["show", __file__, "-o", str(path)]),
}


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("name", WRITERS)
def test_permissions_and_symbolic_links_stay(tmp_path, name, mode):
    target, link = tmp_path / "served", tmp_path / "latest"
    target.write_bytes(b"old")
    target.chmod(mode)
    link.symlink_to("served")
    with target.open("rb") as reader:
        WRITERS[name](link)
        assert reader.read() == b"old"
    assert link.is_symlink() and len(target.read_bytes()) > 100
    assert stat.S_IMODE(target.stat().st_mode) == mode
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_file(tmp_path / "new", b"")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"content")
        assert reader.read() == b"content"


def test_a_failure_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing/model.dy2st'$"):
        dy2st.save(double, tmp_path / "missing" / "model.dy2st", 1.0)

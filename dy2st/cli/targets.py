"""Finds the code that FILE:FUNC names, and parses or imports it."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import os
import sys
import traceback
import warnings
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from dy2st.cli.console import Failure, UsageError
from dy2st.support.settings import deep_recursion


@dataclass(frozen=True)
class Target:
    path: Path | None
    """None for standard input."""
    name: str = ""
    """A dotted name within the file, if there is one."""
    module: str = ""
    """The name to import the file by, if it was given as a module."""

    @property
    def file(self) -> str:
        return str(self.path or "<stdin>")

    def parse(self) -> ast.Module:
        source = self.path.read_bytes() if self.path else sys.stdin.buffer.read()
        try:
            with deep_recursion(), warnings.catch_warnings(action="ignore"):
                # The parser alone would accept a misplaced `return` or `nonlocal`.
                compile(source, self.file, "exec", dont_inherit=True)
                return ast.parse(source, self.file)
        except SyntaxError as error:
            raise Failure(_syntax_message(error, self.file)) from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise Failure(f"{self.file}: Python cannot parse it: {error}") from None

    def load(self) -> ModuleType:
        if self.path is None:
            raise UsageError("this command needs a file or a module, not standard input")
        self.parse()
        try:
            with contextlib.redirect_stdout(sys.stderr):
                return importlib.import_module(self.module) if self.module else _run(self.path)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f.lineno for f in frames if Path(f.filename).resolve() == self.path.resolve()]
            where = f"{self.file}:{own[-1]}" if own else self.file
            raise Failure(f"{where}: importing it raised {type(error).__name__}: {error}") from None


def find_target(text: str) -> Target:
    place, colon, name = text.rpartition(":")
    if not colon or os.path.exists(text):
        place, name = text, ""
    if place.strip() == "-":
        return Target(None, name)
    if not place:
        raise UsageError(f"{text!r} names no file")
    is_dotted = all(map(str.isidentifier, place.split("."))) and not place.endswith(".py")
    if not is_dotted or os.path.isfile(place):
        return Target(Path(place), name)
    return Target(_source_of(place), name, place)


def _source_of(module: str) -> Path:
    """A module's file, found without running the packages above it."""
    sys.path.insert(0, os.getcwd())  # as `python -m` does
    top, *parts = module.split(".")
    spec = None if top == "__main__" else importlib.util.find_spec(top)
    for part in parts:
        folders = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec is None:
        raise UsageError(f"{module}: No such file or module")
    if not (spec.origin or "").endswith(".py"):
        raise UsageError(f"{module} is not a Python source file")
    return Path(str(spec.origin))


def _run(path: Path) -> ModuleType:
    """Import a file as a member of the package that it lies in, if any."""
    path = path.resolve()
    root, packages = path.parent, list[str]()
    while (root / "__init__.py").exists() and root.name.isidentifier():
        packages.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))
    if packages and path.stem.isidentifier():
        inner = [] if path.stem == "__init__" else [path.stem]
        return importlib.import_module(".".join([*packages, *inner]))
    # Not under its own name, which may be that of a module that is loaded already.
    module = sys.modules["__dy2st_target__"] = ModuleType("__dy2st_target__")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _syntax_message(error: SyntaxError, file: str) -> str:
    where = f"{file}:{error.lineno}" if error.lineno else file
    quoted = f"\n    {error.text.strip()}" if error.text and error.text.strip() else ""
    return f"{where}: {type(error).__name__}: {error.msg}{quoted}"

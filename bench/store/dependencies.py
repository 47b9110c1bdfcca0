"""The user's code and files that a row's fits read, and whether they have changed since.

A row's key cannot name these, since only running the method shows them. So a worker appends each
to the row's dependency file as it is read, and a row with a changed one is out of date.
"""

import ast
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from protocols.code import syntax_digest
from protocols.hashing import file_digest

OUTPUT = "output"  # in place of a digest: the method writes this file, so it is no input


@dataclass(frozen=True)
class Dependency:
    """`path` is as the method gave it. `home` is the folder of the method's file at that time."""

    path: str
    digest: str | None  # None if the method looked for the file, and there was none
    cwd: str
    home: str

    def location(self, home: Path | None) -> Path:
        """Where the file was or, for a method that is now in `home`, where it would read it."""
        path = Path(self.path)
        if home is None:
            return self.cwd / path
        if path.is_relative_to(self.home):
            return home / path.relative_to(self.home)
        return path.absolute()


def content_digest(path: Path) -> str | None:
    """A digest that ignores the comments and docstrings of Python files."""
    try:
        found = path.stat()
    except OSError:
        return None
    return _digest(path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@cache
def _digest(path: Path, version: tuple[int, ...]) -> str | None:
    if path.suffix == ".py" and path.is_file():
        with suppress(OSError, SyntaxError, ValueError):
            return syntax_digest(ast.parse(path.read_bytes()))
    return file_digest(path)


def append(file: Path, dependency: Dependency) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a", encoding="utf-8") as lines:
        lines.write(json.dumps(asdict(dependency)) + "\n")


def changed_files(file: Path, home: Path | None = None, missing: bool = False) -> list[str]:
    """The names of the dependencies in `file` that differ now.

    Args:
        file: A row's dependency file. A built-in method has none.
        home: The folder of the method's file, if the user named it in this command.
        missing: Count a file that is gone. A run folder that was sent elsewhere has lost them all.
    """
    try:
        lines = set(file.read_bytes().splitlines()) if file.exists() else ()
        recorded = [Dependency(**json.loads(line)) for line in lines]
    except (TypeError, ValueError):
        return [file.name]
    outputs = {one.location(home) for one in recorded if one.digest == OUTPUT}
    inputs = {(one.location(home), one.digest) for one in recorded}
    return sorted(
        {
            path.name
            for path, digest in inputs
            if path not in outputs and (missing or path.exists()) and content_digest(path) != digest
        }
    )

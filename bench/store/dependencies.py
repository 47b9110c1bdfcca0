"""The user's code and files that a row's fits read, and whether they have changed since.

A row's key cannot name these, since only running the method shows them. So a worker appends each
to the row's dependency file as it is read, and a row with a changed one is out of date.
"""

import ast
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from protocols.code import syntax_digest
from protocols.hashing import file_digest, fingerprint

OUTPUT = "output"  # in place of a digest: the method writes this file, so it is no input


@dataclass(frozen=True)
class Dependency:
    """A file or folder that a fit read, or looked for in vain; then its `digest` is None.

    `path` is as the method gave it. The other three say where the working directory, the method's
    file and the run folder were at that time.
    """

    path: str
    digest: str | None
    cwd: str
    home: str
    run: str

    def location(self, home: Path | None, run: Path) -> Path:
        """Where a method that is now in `home` would read it; by default, where it now is."""
        path = Path(self.path)
        if home is None:
            moved_along = run / os.path.relpath(self.cwd / path, self.run)
            return moved_along.resolve() if moved_along.resolve().exists() else self.cwd / path
        if path.is_relative_to(self.home):
            return home / path.relative_to(self.home)
        return path.absolute()


def content_digest(path: Path) -> str | None:
    """Of a file's content, without any Python comments and docstrings, or of a folder's names."""
    try:
        found = path.stat()
    except OSError:
        return None
    return _digest(path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@cache
def _digest(path: Path, version: tuple[int, ...]) -> str | None:
    if path.is_dir():
        with suppress(OSError):
            return fingerprint(sorted(p.name for p in path.iterdir() if p.name[0] not in "._"))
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
    run = file.parents[1].resolve()
    outputs = {one.location(home, run) for one in recorded if one.digest == OUTPUT}
    inputs = {(one.location(home, run), one.digest) for one in recorded}
    return sorted(
        {
            path.name
            for path, digest in inputs
            if path not in outputs and (missing or path.exists()) and content_digest(path) != digest
        }
    )

"""Recording which of the user's files a method reads, inside a worker."""

import ast
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import Any

from bench.store.dependencies import OUTPUT, Dependency, append, content_digest
from protocols.code import is_library, is_ours

SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/sys", "/usr/lib", "/usr/share")
# Native libraries open these formats without Python's knowledge.
NATIVE_FORMATS = (
    *(".arrow", ".bin", ".feather", ".h5", ".hdf5", ".json", ".keras", ".model", ".onnx"),
    *(".parquet", ".safetensors", ".txt", ".ubj"),
)


class Watcher:
    """Listens to Python's audit events.

    A process imports a module, or fills a cache, only once. So all that it has read for a user's
    method counts for every later unit too.
    """

    def __init__(self) -> None:
        self._read: dict[str, str | None] = {}
        self._written: set[Path] = set()
        self._unit: tuple[Path, Path, Path] | None = None
        self._busy = threading.local()
        self._is_listening = False

    @contextmanager
    def watching(self, file: Path, home: Path, run: Path) -> Iterator[None]:
        """Append to the dependency `file` whatever the block reads outside the `run` folder."""
        if not self._is_listening:  # a hook cannot be removed, so built-in methods never add it
            sys.addaudithook(self._on_event)
            self._is_listening = True
        for path, digest in self._read.items():
            append(file, Dependency(path, digest, os.fspath(Path.cwd()), str(home)))
        self._unit = file, home, run
        try:
            yield
        finally:
            self._unit = None

    def add_named(self, settings: Iterable[Any]) -> None:
        """Add the files that a setting names, and those in native formats that the code names."""
        if self._unit is None:
            return
        paths = [Path(value) for value in settings if isinstance(value, str)]
        for module in [Path(path) for path in self._read if path.endswith(".py")]:
            for name in _native_names(module):
                paths += [name, module.parent / name]
                for depth in ("", "*/", "*/*/"):
                    paths += module.parent.glob(depth + escape(name.name))
        for path in filter(os.path.isfile, paths):
            self._on_event("open", (path, None, os.O_RDONLY))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._unit is None or getattr(self._busy, "is_set", False):
            return
        if event == "exec":  # an import that finds bytecode never opens the source
            path, flags = getattr(arguments[0], "co_filename", None), os.O_RDONLY
        elif event == "open":
            path, _, flags = arguments
        elif event in ("import", "sqlite3.connect"):
            path, flags = arguments[event == "import"], os.O_RDONLY
        elif event == "os.rename":
            path, flags = arguments[1], os.O_WRONLY
        else:
            return
        if isinstance(path, str | bytes | os.PathLike):
            self._busy.is_set = True
            try:
                self._record(os.fsdecode(path), flags, *self._unit)
            finally:
                self._busy.is_set = False

    def _record(self, given: str, flags: int, file: Path, home: Path, run: Path) -> None:
        path = Path(os.path.realpath(given))
        foreign = is_library(path) or any(map(path.is_relative_to, [str(run), *SYSTEM_FOLDERS]))
        if foreign or is_ours(path) or given.startswith("<") or "__pycache__" in path.parts:
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        digest = OUTPUT if path in self._written else content_digest(path)
        if given not in self._read or self._read[given] != digest:
            self._read[given] = digest
            append(file, Dependency(given, digest, os.fspath(Path.cwd()), str(home)))


def _native_names(module: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(module.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and text.isprintable() and Path(text).suffix in NATIVE_FORMATS:
            yield Path(text)


watcher = Watcher()

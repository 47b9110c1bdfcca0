"""Recording which of the user's files a method reads, inside a worker."""

import ast
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bench.store.dependencies import OUTPUT, Dependency, append, content_digest
from protocols.code import is_library, is_ours

SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/sys", "/usr/lib", "/usr/share")
# Native libraries open these formats without Python's knowledge.
NATIVE_FORMATS = (
    *(".arrow", ".bin", ".feather", ".h5", ".hdf5", ".json", ".keras", ".model", ".onnx"),
    *(".parquet", ".safetensors", ".txt", ".ubj"),
)


class Watcher:
    """Listens to Python's audit events, and to `os.stat`, which has none.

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
        """Append to the dependency `file` whatever the block reads, but for the `run`'s record."""
        if not self._is_listening:  # a hook cannot be removed, so built-in methods never add it
            sys.addaudithook(self._on_event)
            self._is_listening = True
        for path, digest in self._read.items():
            append(file, Dependency(path, digest, os.fspath(Path.cwd()), str(home), str(run)))
        self._unit = file, home, run
        try:
            with patch("os.stat", self._noting_absence(os.stat)):
                yield
        finally:
            # What the method looked for or listed, and has since made itself, is its output.
            for path, digest in list(self._read.items()):
                is_listing = digest is None or not Path(path).is_file()
                if is_listing and digest not in (OUTPUT, content_digest(Path(path))):
                    self._note(path, writes=True)
            self._unit = None

    def _noting_absence(self, stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        def noting(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                self._note(path, nearby_only=True)
                raise

        return noting

    def add_named(self, settings: Iterable[Any]) -> None:
        """Add the files that a setting names, and those in native formats that the code names."""
        if self._unit is None:
            return
        with self._unheard():
            paths = [Path(value) for value in settings if isinstance(value, str)]
            for module in [Path(path) for path in self._read if path.endswith(".py")]:
                for name in _native_names(module):
                    paths += [name, module.parent / name]
                    for depth in ("", "*/", "*/*/"):
                        paths += module.parent.glob(depth + escape(name.name))
            files = list(filter(os.path.isfile, paths))
        for path in files:
            self._note(path)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], writes=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "exec":  # an import that finds bytecode never opens the source
            self._note(getattr(arguments[0], "co_filename", None))
        elif event in ("import", "sqlite3.connect"):
            self._note(arguments[event == "import"])
        elif event == "os.rename":
            self._note(arguments[1], writes=True)
        elif event in ("os.listdir", "os.scandir"):
            self._note(arguments[0], nearby_only=True)

    def _note(self, given: Any, writes: bool = False, nearby_only: bool = False) -> None:
        is_path = isinstance(given, str | bytes | os.PathLike)
        if self._unit is None or not is_path or getattr(self._busy, "is_set", False):
            return
        file, home, run = self._unit
        with self._unheard():
            given = os.fsdecode(given)
            path = Path(os.path.realpath(given))
            if not _is_users(path, run) or given.startswith("<"):
                return
            if nearby_only and not any(map(path.is_relative_to, (home, Path.cwd()))):
                return
            if path.is_dir() and str(path) in map(os.path.realpath, sys.path):
                return  # every import lists these
            was_missing = self._read.get(given, "") is None
            if writes or (was_missing and path.exists()):
                self._written.add(path)
            digest = OUTPUT if path in self._written else content_digest(path)
            if given not in self._read or self._read[given] != digest:
                self._read[given] = digest
                append(file, Dependency(given, digest, os.fspath(Path.cwd()), str(home), str(run)))

    @contextmanager
    def _unheard(self) -> Iterator[None]:
        self._busy.is_set = True
        try:
            yield
        finally:
            self._busy.is_set = False


def _is_users(path: Path, run: Path) -> bool:
    record = [str(run / name) for name in ("cache", "trials", "units")]
    foreign = is_library(path) or any(map(path.is_relative_to, [*record, *SYSTEM_FOLDERS]))
    return not (foreign or is_ours(path) or "__pycache__" in path.parts)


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

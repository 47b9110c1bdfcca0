"""A fingerprint of a method's code, so that editing it invalidates its results."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec, resolve_name
from pathlib import Path

import methods
from methods.contract import Method
from protocols.errors import InputError
from protocols.hashing import fingerprint

_ROOT = Path(methods.__file__).parents[1]
_OURS = ("methods", "protocols")


@dataclass
class Sources:
    """Follows import statements, lazy ones too, without running them. Reads each file once."""

    _files: dict[Path, tuple[str, list[str]]] = field(default_factory=dict)

    def fingerprint(self, method: type[Method], own_only: bool = False) -> str:
        """Covers our packages and a user's own files (`own_only`: just those), not libraries."""
        digests: dict[Path, str] = {}
        for base in method.__mro__:
            if issubclass(base, Method):
                self._follow(*_home(base), digests)
        ours = [_ROOT / package for package in _OURS] if own_only else []
        return fingerprint(
            sorted(d for path, d in digests.items() if not any(map(path.is_relative_to, ours)))
        )

    def _follow(self, path: Path, root: Path, digests: dict[Path, str]) -> None:
        if path in digests:
            return
        digests[path], imported = self._read(path, root)
        package = path.relative_to(root).parts[0]
        # A lone file brings the files beside it; a package brings only itself.
        brings_siblings = root.name not in ("site-packages", "dist-packages")
        for module in imported:
            top = module.partition(".")[0]
            if top in _OURS or top == package or brings_siblings:
                home = _ROOT if top in _OURS else root
                stem = home.joinpath(*module.split("."))
                for file in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
                    if top not in _OURS:
                        _check_not_shadowed(top, home)
                    self._follow(file, home, digests)

    def _read(self, path: Path, root: Path) -> tuple[str, list[str]]:
        if path not in self._files:
            source = path.read_bytes().replace(b"\r\n", b"\n")
            package = ".".join(path.relative_to(root).parts[:-1])
            imported = list(_imports(ast.parse(source), package))
            self._files[path] = hashlib.sha256(source).hexdigest(), imported
        return self._files[path]


def _check_not_shadowed(name: str, folder: Path) -> None:
    """Python holds one module of a name, so a method could silently run another one's helper."""
    spec = find_spec(name)
    if spec is None:
        return
    found = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    if found.parent != folder:
        raise InputError(
            f"`import {name}` in {folder} would give {found}, not the {name} beside it. Rename it."
        )


def _home(cls: type) -> tuple[Path, Path]:
    """The file that defines a class, and the folder that its imports start from."""
    path = Path(str(sys.modules[cls.__module__].__file__))
    return path, path.parents[cls.__module__.count(".") + (path.name == "__init__.py")]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)

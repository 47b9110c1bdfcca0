"""A fingerprint of the code that a function or class runs, for the keys of results and caches.

Comments, docstrings and formatting do not count. In our own packages only the definitions that it
can reach count, wherever they stand. A user's modules count whole. Libraries do not count.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.live_code import live_fingerprint

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("bench", "leaderboard", "methods", "protocols")
_STANDARD_LIBRARY = Path(ast.__file__).resolve().parent


@dataclass(frozen=True)
class Statement:
    """Read only if some code reaches it."""

    node: ast.stmt

    @cached_property
    def digest(self) -> str:
        return syntax_digest(self.node)

    @cached_property
    def uses(self) -> set[str]:
        return set(_names(self.node))


@dataclass(frozen=True, eq=False)  # a reader makes one for each file
class Module:
    """A parsed source file. `root` is the folder that its absolute imports start from."""

    path: Path
    root: Path

    @classmethod
    def of(cls, module: ModuleType) -> Self:
        path = Path(str(module.__file__)).resolve()
        return cls(path, path.parents[module.__name__.count(".") + (path.name == "__init__.py")])

    @property
    def top_level(self) -> str:
        return self.path.relative_to(self.root).parts[0]

    @cached_property
    def is_ours(self) -> bool:
        return is_ours(self.path)

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.path.read_bytes())

    @cached_property
    def imports(self) -> dict[str, list[str]]:
        """The dotted names behind each imported name, those inside functions included."""
        package, targets = ".".join(self.path.relative_to(self.root).parts[:-1]), defaultdict(list)
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    targets[alias.asname or alias.name].append(alias.name)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                source = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    targets[alias.asname or alias.name].append(f"{source}.{alias.name}")
        return dict(targets)

    @cached_property
    def definitions(self) -> dict[str, list[Statement]]:
        """The statements that define each top-level name."""
        found = defaultdict(list)
        for statement in self.tree.body:
            targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                names = {statement.name}
            else:
                names = {name for target in targets for name in _names(target)}
            for name in names:
                found[name].append(Statement(statement))
        return dict(found)


@dataclass
class Reach:
    """The digests of our definitions that some code reaches, and the user's modules."""

    ours: set[str] = field(default_factory=set)
    theirs: set[Module] = field(default_factory=set)
    live: str = ""  # which of a user's definitions it is, or the fingerprint of one with no file
    seen: set[tuple[Module, str]] = field(default_factory=set)

    @property
    def user_fingerprint(self) -> str:
        """Blank for a built-in method."""
        digests = sorted(syntax_digest(module.tree) for module in self.theirs)
        return fingerprint(digests, self.live) if digests or self.live else ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(sorted(self.ours), self.user_fingerprint)


def _source_files(root: Path, *parts: str) -> list[Path]:
    stem = root.joinpath(*parts)
    return list(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))))


class CodeReader:
    """Follows names and import statements without running them, and reads each file once."""

    def __init__(self) -> None:
        self._module, self._files = cache(Module), cache(_source_files)

    def reach(self, definition: Any, found_in: ModuleType | None = None, name: str = "") -> Reach:
        """What a top-level function or class reaches, through its base classes too.

        A user's method is the `name` that it is `found_in` a module by, whatever defines it.
        """
        reach = Reach(live=name)
        homes = list(defining_modules(definition))
        homes += [(Module.of(found_in), name)] if found_in else []
        for module, defined in homes:
            self._visit(self._module(module.path, module.root), defined, reach)
        return reach

    def reach_live(self, definition: Any) -> Reach:
        """The same for a class that has no source file, such as one from a notebook."""
        digest, imported = live_fingerprint(definition)
        reach = Reach(live=digest)
        for module, name in (found for part in imported for found in defining_modules(part)):
            if not is_library(module.path):
                self._visit(self._module(module.path, module.root), name, reach)
        return reach

    def _visit(self, module: Module, dotted: str, reach: Reach) -> None:
        name, dot, rest = dotted.partition(".")
        if (module, dotted) in reach.seen or module in reach.theirs:
            return
        reach.seen.add((module, dotted))
        if not module.is_ours:
            reach.theirs.add(module)
            targets = [target for targets in module.imports.values() for target in targets]
        else:
            targets = [target + dot + rest for target in module.imports.get(name, ())]
            for defined in module.definitions if name in ("", "*") else {name}:
                for statement in module.definitions.get(defined, ()):
                    reach.ours.add(statement.digest)
                    for other in statement.uses:
                        self._visit(module, other, reach)
        for target in targets:
            self._import(target, module, reach)

    def _import(self, dotted: str, importer: Module, reach: Reach) -> None:
        parts = dotted.split(".")
        root = ROOT if parts[0] in PACKAGES else _user_root(parts[0], importer)
        if root is None:
            reach.ours |= {dotted} if importer.is_ours else set()
            return
        for depth in range(len(parts), 0, -1):
            for file in self._files(root, *parts[:depth]):
                self._visit(module := self._module(file, root), ".".join(parts[depth:]), reach)
                if module.is_ours:
                    return


# A process keeps the modules that it first imported, so it also keeps the files as it first read.
process_reader = CodeReader()


@cache
def code_fingerprint(definition: Any) -> str:
    """The fingerprint of the code that a top-level function or class runs in this process."""
    return process_reader.reach(definition).fingerprint


def defining_modules(definition: Any) -> Iterator[tuple[Module, str]]:
    """The module and name of a definition, and of each base class that no library defines."""
    for part in getattr(definition, "__mro__", [definition]):
        if getattr(home := sys.modules.get(part.__module__), "__file__", None) and home:
            module, package = Module.of(home), part.__module__.partition(".")[0]
            if not is_library(module.path) or package == definition.__module__.partition(".")[0]:
                yield module, part.__name__


def syntax_digest(tree: ast.AST) -> str:
    return fingerprint(_syntax(tree))


@cache
def is_ours(path: Path) -> bool:
    return any(path.is_relative_to(ROOT / package) for package in PACKAGES)


def is_library(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not is_ours(path) and (installed or path.is_relative_to(_STANDARD_LIBRARY))


def _user_root(name: str, importer: Module) -> Path | None:
    """The folder from which a user's module imports the top-level `name`; None for a library."""
    if importer.is_ours:
        return None
    if name == importer.top_level:
        return importer.root
    try:
        spec = find_spec(name)
    except ValueError:
        return None
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    found = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve()
    beside = [importer.root / f"{name}.py", importer.root / name / "__init__.py"]
    if found.parent != importer.root and any(map(Path.is_file, beside)):
        # Python holds one module of a name, so a method could silently run another one's helper.
        raise InputError(
            f"`import {name}` in {importer.root} would give {found}, not the {name} beside it. "
            "Rename it."
        )
    return None if is_library(found) else found.parent


def _names(node: ast.AST) -> Iterator[str]:
    """The dotted names in some code, such as `np.mean`."""
    base, attributes = node, ""
    while isinstance(base, ast.Attribute):
        attributes = f".{base.attr}{attributes}"
        base = base.value
    if isinstance(base, ast.Name):
        yield base.id + attributes
    else:
        for child in ast.iter_child_nodes(node):
            yield from _names(child)


def _syntax(node: Any) -> Any:
    """A tree without docstrings, as JSON. Unlike `ast.dump`, it is the same in every Python."""
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: _syntax(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {k: v for k, v in fields.items() if v not in ("None", [])}]
    return repr(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

"""Finding methods by name: built in, installed through an entry point, or in a user's file."""

import difflib
import importlib
import inspect
import pickle
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from methods.contract import Method
from methods.families import at_attn, cascade, controls, fusion, history, survival, tabular
from protocols.code import PACKAGES, CodeReader, Reach
from protocols.errors import InputError
from protocols.live_code import is_importable, register_in_main

GROUPS = (
    "tabular",
    "fusion",
    "attention",
    "ablations",
    "cascade",
    "controls",
    "history",
    "survival",
)
ENTRY_POINT_GROUP = "dementia_bench.methods"
Locator = str | bytes  # a name, `module:Class`, `/path/file.py:Class`, or a pickled class
_FAMILIES = (tabular, fusion, at_attn, cascade, controls, history, survival)


@dataclass(frozen=True)
class Entry:
    """A method, and the `locator` by which another process can `load` it."""

    method: type[Method]
    locator: Locator

    @classmethod
    def of(cls, given: Any, name: str | None = None) -> Self:
        """The entry of a `Method` subclass, or of a scikit-learn estimator object."""
        import cloudpickle

        from methods.wrap import from_estimator

        is_method = isinstance(given, type) and issubclass(given, Method)
        method = _checked(given, given.__name__) if is_method else from_estimator(given, name)
        if built_in().get(method.name) is method:
            return cls(method, method.name)
        if is_importable(method) and not method.__module__.startswith("user_"):
            return cls(method, f"{method.__module__}:{method.__qualname__}")
        try:
            return cls(method, cloudpickle.dumps(method))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"{method.name} cannot be sent to the workers: {error}. Create that object inside "
                "its methods."
            ) from None

    @property
    def home(self) -> Path | None:
        """The folder of a user's method; None for a built-in one."""
        if isinstance(self.locator, bytes):
            return Path.cwd()
        source = self.locator.rpartition(":")[0]
        if not source:
            return None
        return Path(source if source.endswith(".py") else inspect.getfile(self.method)).parent

    def reach(self, reader: CodeReader) -> Reach:
        """The code that the method runs."""
        if isinstance(self.locator, bytes):
            return reader.reach_live(self.method)
        source, _, name = self.locator.rpartition(":")
        return (
            reader.reach(self.method, _import(source), name)
            if source
            else reader.reach(self.method)
        )


def built_in() -> dict[str, type[Method]]:
    methods = [method for family in _FAMILIES for method in family.METHODS]
    return {m.name: m for m in sorted(methods, key=lambda m: GROUPS.index(m.group))}


def registered() -> dict[str, Entry]:
    """Built-in and installed methods, in registry order."""
    entries = {name: Entry(method, name) for name, method in built_in().items()}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        _add(entries, Entry(load(point.value), point.value))
    return entries


def select(choices: Sequence[Any]) -> list[Entry]:
    """The methods that names, groups, `all`, `file.py:Class` and objects stand for, in order."""
    entries = registered()
    chosen: set[str] = set()
    for choice in choices:
        if not isinstance(choice, str):
            chosen.add(_add(entries, choice if isinstance(choice, Entry) else Entry.of(choice)))
        elif ":" in choice:
            source, _, class_name = choice.rpartition(":")
            source = str(Path(source).expanduser().resolve()) if source.endswith(".py") else source
            locator = f"{source}:{class_name}"
            chosen.add(_add(entries, Entry(load(locator), locator)))
        else:
            chosen |= _matching(choice, registered())
    locators = [entry.locator for entry in entries.values() if isinstance(entry.locator, str)]
    files = {Path(locator.rpartition(":")[0]) for locator in locators if ".py:" in locator}
    if len({file.stem for file in files}) < len(files):
        raise InputError("Two files in --methods have the same name. Rename one of them.")
    if not chosen:
        raise InputError("--methods names no method. `bench methods` lists them.")
    return [entry for name, entry in entries.items() if name in chosen]


def forget_files() -> None:
    """Run users' files again, since they may take their defaults from others that have changed."""
    _run_source.cache_clear()


def load(locator: Locator) -> type[Method]:
    if isinstance(locator, bytes):
        register_in_main(unpickled := pickle.loads(locator))
        return unpickled
    source, _, class_name = locator.rpartition(":")
    if not source:
        return built_in()[locator]
    try:
        module = _import(source)
    except SystemExit:
        raise InputError(
            f"{source} exits when it is imported. Put its script under "
            '`if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise InputError(
            f"Cannot import {source}: {type(error).__name__}: {error}{_name_clash(source, error)}"
        ) from error
    method = getattr(module, class_name, None)
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(
            f"{source} has no subclass of methods.contract.Method called {class_name}."
        )
    return _checked(method, class_name)


def _checked(method: type[Method], class_name: str) -> type[Method]:
    if inspect.isabstract(method):
        raise InputError(
            f"{class_name} must define {', '.join(sorted(method.__abstractmethods__))}."
        )
    if "name" not in vars(method):
        method.name = class_name
    return method


def is_usable_name(name: str) -> bool:
    return bool(name.strip()) and name.isprintable() and "," not in name and "+tuned" not in name


def _name_clash(source: str, error: Exception) -> str:
    for name in PACKAGES if isinstance(error, ImportError | AttributeError) else ():
        if (file := Path(source).with_name(f"{name}.py")).exists() and name in str(error):
            return (
                f". `import {name}` gives dementia-bench's package, not {file}. Rename that file."
            )
    return ""


def _import(source: str) -> ModuleType:
    if not source.endswith(".py"):
        return importlib.import_module(source)
    module = _run_source(Path(source), Path(source).read_bytes())
    sys.modules[module.__name__] = module  # another folder's file of this name may have been there
    return module


@cache
def _run_source(path: Path, source: bytes) -> ModuleType:
    """Keyed by content, so that a notebook or a long-lived worker sees an edited file."""
    module = ModuleType("user_" + re.sub(r"\W", "_", path.stem))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    return module


def _add(entries: dict[str, Entry], entry: Entry) -> str:
    name = entry.method.name
    what = entry.locator if isinstance(entry.locator, str) else entry.method.__name__
    if entries.setdefault(name, entry).method is not entry.method or name in ("all", *GROUPS):
        raise InputError(f"The name {name!r} of {what} is taken. Give it another name.")
    if not is_usable_name(name):
        raise InputError(f"{what} needs a one-line `name` without a comma or '+tuned'.")
    return name


def _matching(choice: str, entries: dict[str, Entry]) -> set[str]:
    names = {n for n, entry in entries.items() if choice in ("all", n, entry.method.group)}
    if not names:
        close = difflib.get_close_matches(choice.lower(), [*entries, *GROUPS], n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(
            f"Unknown method {choice!r}.{hint} `bench methods` lists them; "
            "your own is written file.py:Class."
        )
    return names

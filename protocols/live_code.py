"""Fingerprinting code that has no source file, such as a class defined in a notebook's cell."""

import dis
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

_BOOKKEEPING = {
    *("__abstractmethods__", "__annotations__", "__dict__", "__doc__", "__firstlineno__"),
    *("__module__", "__slotnames__", "__static_attributes__", "__weakref__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__"),
}


def is_importable(definition: Any) -> bool:
    """Whether another process can find this class or function by its name."""
    module = sys.modules.get(definition.__module__)
    found: Any = module if definition.__module__ != "__main__" else None
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return inspect.unwrap(found) is inspect.unwrap(definition) and module is not None


def live_fingerprint(value: Any) -> tuple[str, list[Any]]:
    """A fingerprint of an object that a restarted session repeats, and what it imports.

    It covers the bytecode of the classes and functions that cannot be imported, and the values of
    the globals that they use. The definitions that can be imported count by name, and are returned.
    """
    pickler = _Pickler(content := io.BytesIO())
    pickler.dump(value)
    return hashlib.sha256(content.getvalue()).hexdigest(), pickler.imported


def register_in_main(value: Any) -> None:
    """Give a worker the notebook's definitions behind an object, since saved models name them."""
    pickler = _Pickler(io.BytesIO())
    pickler.dump(value)
    for definition in pickler.seen.values():
        if definition.__module__ == "__main__":
            setattr(sys.modules["__main__"], definition.__name__, definition)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.imported: list[Any] = []
        self.seen: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # pickle would otherwise record which equal strings are one object
            return value.encode(errors="surrogatepass")
        if isinstance(value, ModuleType):
            return ("module", value.__name__)
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return (value.co_code, value.co_names, list(value.co_consts), value.co_exceptiontable)
        if isinstance(value, classmethod | staticmethod):
            return (type(value).__name__, value.__func__)
        if isinstance(value, property | cached_property):
            return ("property", getattr(value, "fget", None) or value.func)  # type: ignore[union-attr]
        if not isinstance(value, type | FunctionType):
            return None
        name = f"{value.__module__}.{value.__qualname__}"
        if id(value) in self.seen:
            return (name,)
        self.seen[id(value)] = value
        if is_importable(value):
            self.imported.append(value)
            return (name,)
        if isinstance(value, type):
            own = [(k, v) for k, v in sorted(vars(value).items()) if k not in _BOOKKEEPING]
            return (name, list(value.__bases__), own)
        return (name, *_function_parts(value))


def _function_parts(function: FunctionType) -> list[Any]:
    code, scope = function.__code__, function.__globals__
    if function.__doc__ and code.co_consts[:1] == (function.__doc__,):
        code = code.replace(co_consts=(None, *code.co_consts[1:]))
    used = [(name, scope[name]) for name in sorted(set(_names(code))) if name in scope]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    is_library = scope.get("__name__") != "__main__" and "__file__" in scope
    return [code, function.__defaults__, function.__kwdefaults__, cells, [] if is_library else used]


def _names(code: CodeType) -> Iterator[str]:
    """The globals that some code loads, in nested functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

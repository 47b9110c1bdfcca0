"""Fingerprints and seeds that are the same in every process and on every machine."""

import dataclasses
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np


def fingerprint(*parts: Any) -> str:
    """A short hash of JSON values, arrays and dataclasses (their compared fields only)."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a regular file, or None if there is none to read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def derive_seed(*parts: Any) -> int:
    return int(fingerprint(*parts), 16) % 2**31


def _as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        # NaN and zero each have several bit patterns.
        numbers = np.where(np.isnan(value), np.nan, value + 0.0).astype("<f8")
        return [value.shape, hashlib.sha256(numbers.tobytes()).hexdigest()]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")

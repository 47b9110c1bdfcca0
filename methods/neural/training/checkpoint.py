"""A fit's state at the end of an epoch, from which it resumes after an interruption."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from protocols.atomic import atomically

# The least time between two checkpoints, so short fits write none.
SECONDS_AT_RISK = 10.0


class Checkpoint:
    def __init__(self, folder: Path | None) -> None:
        self.path = folder and folder / "epoch.pt"
        self.written = time.monotonic()

    def read(self) -> dict[str, Any] | None:
        """Return the saved state, or None if there is none or it is damaged."""
        if self.path is None:
            return None
        # A damaged archive can raise anything, and torch itself ignores the checksums.
        with suppress(Exception), ZipFile(self.path) as archive:
            if archive.testzip() is None:
                return torch.load(self.path, map_location="cpu", weights_only=True)
        return None

    def write_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        if self.path is None or time.monotonic() - self.written < SECONDS_AT_RISK:
            return
        with atomically(self.path) as draft:
            torch.save(state(), draft)
        self.written = time.monotonic()

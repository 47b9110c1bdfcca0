"""Atomic writes: a file or folder appears whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty folder on the same file system as `path`, removed afterwards."""
    folder = path.parent / f".partial-{path.name[:50]}-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Where to write a file or a new folder, which becomes `path` once the block succeeds."""
    with scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        for file in filter(Path.is_file, scratch.rglob("*")):
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        draft.replace(path)


def remove_leftovers(pattern: Path) -> None:
    """Remove the drafts that a killed process left for paths like this. Hold their lock first."""
    for leftover in pattern.parent.glob(f".partial-{pattern.name}-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")

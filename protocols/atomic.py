"""Atomic writes: a file or folder appears whole or not at all, and never replaces a user's edit."""

import errno
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from itertools import chain, count
from pathlib import Path

from protocols.hashing import file_digest

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
LEDGER = ".bench-written.json"  # the digests of the files that we wrote into a folder
REPORT_LEDGER = ".bench-report.json"  # the same for a report, which is replaced as a whole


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


def remove_leftovers(path: Path) -> None:
    """Remove the drafts that a killed process left for a path, or for all with the name `*`."""
    name = "*" if path.name == "*" else escape(path.name[:50])
    for leftover in path.parent.glob(f".partial-{name}-" + "[0-9a-f]" * 32):
        shutil.rmtree(leftover, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def versions(path: Path) -> Iterator[Path]:
    """The path, then where a new file goes if that is taken: NAME.new.EXT, NAME.new2.EXT ..."""
    stem, dot, suffixes = path.name.partition(".")
    for mark in chain(["", ".new"], (f".new{number}" for number in count(2))):
        yield path.with_name(stem + mark + dot + suffixes)


def replace_unless_edited(drafts: Path, folder: Path, ledger: str = LEDGER) -> list[str]:
    """Move every file under `drafts` to the same place under `folder`.

    A file there is replaced only if we wrote it and nobody has changed it. Any other is kept, and
    the new one goes beside it as NAME.new.EXT.

    Args:
        drafts: A folder on the same file system, such as `scratch_beside` gives.
        folder: Where the files belong. A hidden ledger there records what we wrote.
        ledger: With `REPORT_LEDGER`, the earlier report's other unchanged files are removed.

    Returns:
        A message for each file that was kept.
    """
    whole = ledger == REPORT_LEDGER
    known, moves, messages = _read_ledger(folder / ledger), {}, []
    for draft in sorted(filter(Path.is_file, drafts.rglob("*"))):
        wanted = folder / draft.relative_to(drafts)
        for target in versions(wanted):
            name = target.relative_to(folder).as_posix()
            if _is_replaceable(target, draft, known.get(name, [])):
                break
        moves[name] = draft
        if target != wanted:
            messages.append(
                f"Kept {wanted}, which is yours or was edited. The new one is {target}."
            )

    # Both versions are on record while files move, so that a kill leaves none looking edited.
    written = {name: [file_digest(draft)] for name, draft in moves.items()}
    both = {name: known.get(name, []) + written.get(name, []) for name in known | written}
    write_text(folder / ledger, json.dumps(both))
    for name, draft in moves.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(folder / name)
    for name in known.keys() - written.keys() if whole else ():
        inside = (folder / name).resolve().is_relative_to(folder.resolve())
        if inside and file_digest(folder / name) in known[name]:
            (folder / name).unlink()
    write_text(folder / ledger, json.dumps(written if whole else known | written))
    return messages


def written_files(folder: Path, ledger: str = LEDGER) -> dict[str, bool]:
    """The files that `replace_unless_edited` put into a folder, and whether each is unchanged."""
    return {
        name: file_digest(folder / name) in ours
        for name, ours in _read_ledger(folder / ledger).items()
    }


def latest_version(path: Path) -> Path:
    """Where a report's file was last put: at `path`, unless the user's edit is there."""
    stem, dot, suffixes = path.name.partition(".")
    beside = re.compile(rf"{re.escape(stem)}\.new\d*{re.escape(dot + suffixes)}")
    return path.with_name(
        next(filter(beside.fullmatch, _read_ledger(path.with_name(REPORT_LEDGER))), path.name)
    )


def _read_ledger(path: Path) -> dict[str, list[str | None]]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _is_replaceable(path: Path, draft: Path, ours: list[str | None]) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    if file_digest(path) in [*ours, file_digest(draft)]:
        return True
    # A crash leaves a file of ours empty, zeroed or cut off in the middle of a line.
    old = path.read_bytes().rstrip(b"\0") if ours else b"\n"
    return not old.endswith(b"\n") and draft.read_bytes().startswith(old)

"""Where each record of a run lives, and exclusive access to its folder."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from bench.store.migrations import migrate
from bench.store.records import FORMAT_VERSION, Roster, RowRecord, RunRecord, UnitRecord
from protocols.atomic import DISK_FULL, atomically, remove_leftovers, write_text
from protocols.errors import InputError
from protocols.hashing import file_digest, fingerprint

_OUTPUTS = (
    *("leaderboard.csv", "leaderboard.md", "leaderboard.tex", "leaderboard.html"),
    *("folds.csv", "predictions.csv", "scores.csv", "comparisons.csv"),
    *("report", "report.tex", "optuna.db", "errors"),
)


def slug(text: str) -> str:
    """Text as one harmless part of a path."""
    return re.sub(r"[^A-Za-z0-9_+-]+", "_", text)[:60]


def read_unit(folder: Path, with_model: bool = False) -> UnitRecord | None:
    """None if the unit is missing or damaged. Its saved model is checked only `with_model`."""
    try:
        unit = UnitRecord.model_validate_json((folder / "result.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    checked = [name for name in unit.files if with_model or not name.startswith("model/")]
    return unit if all(file_digest(folder / name) == unit.files[name] for name in checked) else None


def read_importance(path: Path) -> np.ndarray | None:
    """None if the file is missing or damaged."""
    try:
        return load_file(path)["proba"]
    except (FileNotFoundError, SafetensorError):
        return None


@contextmanager
def writing_unit(folder: Path, unit: UnitRecord) -> Iterator[Path]:
    """Where to put a unit's other files. They and `unit` then replace any damaged earlier ones."""
    remove_leftovers(folder)
    with atomically(folder) as draft:
        draft.mkdir()
        yield draft
        files = sorted(filter(Path.is_file, draft.rglob("*")))
        unit.files = {file.relative_to(draft).as_posix(): file_digest(file) for file in files}
        (draft / "result.json").write_text(unit.model_dump_json(), encoding="utf-8")
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def cache(self) -> Path:
        """Volumes, embeddings and checkpoints: all can be made again."""
        return self.root / "cache"

    def fits(self, row: RowRecord) -> Path:
        return self.root / "units" / f"{slug(row.method)}-{slug(row.key)}"

    def unit(self, row: RowRecord, repeat: int, fold: int) -> Path:
        """A unit's folder, which exists only once the unit has succeeded."""
        return self.fits(row) / f"r{repeat}f{fold}"

    def importance(self, row: RowRecord, repeat: int, fold: int) -> Path:
        asked = fingerprint([one.model_dump() for one in row.disturbances])
        return self.fits(row) / f"importance-{asked}" / f"r{repeat}f{fold}.safetensors"

    def dependencies(self, row: RowRecord) -> Path:
        return self.root / "units" / f"{slug(row.method)}-{slug(row.dependencies)}.jsonl"

    def trials(self, row: RowRecord, study: str, repeat: int, fold: int) -> Path:
        return self.root / "trials" / f"{slug(row.method)}-{study}" / f"r{repeat}f{fold}"

    def error_log(self, name: str) -> Path:
        return self.root / "errors" / f"{slug(name)}.txt"

    def has_run(self) -> bool:
        return (self.root / "run.json").exists()

    def read_run(self) -> RunRecord:
        path = self.root / "run.json"
        if not self.has_run():
            raise InputError(f"{self.root} holds no run.json. Give the --out of a `bench run`.")
        try:
            run = _AnyFormat.model_validate_json(path.read_bytes())
            if run.format_version <= FORMAT_VERSION:
                return RunRecord(**migrate(run.model_dump()))
        except (AttributeError, KeyError, TypeError, ValidationError):
            if not self._roster.exists():
                raise InputError(
                    f"{self.root} is not a run folder: its run.json is not from dementia-bench. "
                    "Name another folder."
                ) from None
            raise InputError(
                f"{path} is damaged. Restore it, or rename it and repeat your `bench run` and "
                "`bench import` commands, which will reuse every finished fit."
            ) from None
        raise InputError(
            f"{self.root} was written by a newer release (format {run.format_version}; this one "
            f"reads up to {FORMAT_VERSION}). Upgrade dementia-bench to open it."
        )

    def write_run(self, run: RunRecord) -> None:
        write_text(self.root / "run.json", run.model_dump_json(indent=2))

    @property
    def _roster(self) -> Path:
        return self.root / "units" / "patients.json"

    def read_roster(self) -> Roster:
        try:
            return Roster.model_validate_json(self._roster.read_bytes())
        except (FileNotFoundError, ValidationError):
            raise InputError(
                f"{self._roster} is missing or damaged. Nothing was changed. Restore units/, or "
                "repeat your `bench run` command, which rebuilds it and reuses every finished fit."
            ) from None

    def write_roster(self, roster: Roster) -> None:
        write_text(self._roster, roster.model_dump_json())

    def is_current(self, view: str, state: str) -> bool:
        """Whether a view of the results, such as the report or MLflow, already shows this state."""
        path = self.cache / f"{view}.state"
        return path.exists() and path.read_bytes() == state.encode()

    def mark_current(self, view: str, state: str) -> None:
        write_text(self.cache / f"{view}.state", state)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Exclusive use of the folder. The lock ends with the process, however that ends."""
        self._check_usable()
        lock, is_new = FileLock(self.root / ".lock", timeout=0), not self.root.exists()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another command is using {self.root}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise InputError(
                f"Cannot write to {self.root}: {error.strerror}. Use a folder that is writable."
            ) from None
        try:
            for parent in (self.root, self.root / "units", self.cache, *self.cache.glob("*/")):
                remove_leftovers(parent / "*")
            yield
        finally:
            if is_new and [path.name for path in self.root.iterdir()] == [".lock"]:
                shutil.rmtree(self.root)
            lock.release()

    def _check_usable(self) -> None:
        if self.has_run():
            self.read_run()
        elif not self._roster.exists() and (
            taken := [n for n in _OUTPUTS if (self.root / n).exists()]
        ):
            raise InputError(
                f"{self.root} is not a run folder, and a run would overwrite its "
                f"{', '.join(taken)}. Choose another --out."
            )


class _AnyFormat(BaseModel, extra="allow"):
    format_version: int

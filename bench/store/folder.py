"""Where each record of a run lives, and exclusive access to its folder."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from bench.store.migrations import migrate
from bench.store.records import FORMAT_VERSION, Roster, RowRecord, RunRecord, UnitRecord
from protocols.atomic import remove_leftovers, write_text
from protocols.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_OUTPUTS = (
    *("leaderboard.csv", "leaderboard.md", "leaderboard.tex", "leaderboard.html"),
    *("folds.csv", "predictions.csv", "scores.csv", "comparisons.csv"),
    *("report", "report.tex", "optuna.db", "errors"),
)


def slug(text: str) -> str:
    """Text as one harmless part of a path."""
    return re.sub(r"[^A-Za-z0-9_+-]+", "_", text)[:60]


def read_record(path: Path, model: type[Model]) -> Model:
    with _reading(path):
        return model.model_validate_json(path.read_bytes())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValidationError):
        raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def cache(self) -> Path:
        """Volumes, embeddings and checkpoints: all can be made again."""
        return self.root / "cache"

    def unit(self, row: RowRecord, repeat: int, fold: int) -> Path:
        """A unit's folder, which exists only once the unit has succeeded."""
        return self.root / "units" / f"{slug(row.method)}-{slug(row.key)}" / f"r{repeat}f{fold}"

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
        run = read_record(path, _AnyFormat)
        if run.format_version > FORMAT_VERSION:
            raise InputError(
                f"{self.root} was written by a newer release (format {run.format_version}; this "
                f"one reads up to {FORMAT_VERSION}). Upgrade dementia-bench to open it."
            )
        with _reading(path):
            return RunRecord(**migrate(run.model_dump()))

    def write_run(self, run: RunRecord) -> None:
        write_text(self.root / "run.json", run.model_dump_json(indent=2))

    def read_roster(self) -> Roster:
        return read_record(self.root / "units" / "patients.json", Roster)

    def write_roster(self, roster: Roster) -> None:
        write_text(self.root / "units" / "patients.json", roster.model_dump_json())

    def read_unit(self, row: RowRecord, repeat: int, fold: int) -> UnitRecord:
        return read_record(self.unit(row, repeat, fold) / "result.json", UnitRecord)

    def is_current(self, view: str, state: str) -> bool:
        """Whether a view of the results, such as the report or MLflow, already shows this state."""
        path = self.cache / f"{view}.state"
        return path.exists() and path.read_text() == state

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
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(
                f"Cannot write to {self.root}: {error.strerror}. Choose another --out."
            ) from None
        try:
            remove_leftovers(self.root / "*")
            yield
        finally:
            if is_new and [path.name for path in self.root.iterdir()] == [".lock"]:
                shutil.rmtree(self.root)
            lock.release()

    def _check_usable(self) -> None:
        if self.has_run():
            return
        if taken := [name for name in _OUTPUTS if (self.root / name).exists()]:
            raise InputError(
                f"{self.root} is not a run folder, and a run would overwrite its "
                f"{', '.join(taken)}. Choose another --out."
            )


class _AnyFormat(BaseModel, extra="allow"):
    format_version: int

"""Find ADNI's tables in a download, whatever is before and after their names."""

import re
from functools import cached_property
from pathlib import Path

import pandas as pd

from bench.datasets.notes import Notes
from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.frames import READSTAT
from bench.datasets.tables.load import read_header
from bench.datasets.tables.sheets import SUFFIXES
from protocols.errors import InputError

# Of each kind, the first table replaces the others. FreeSurfer's volumes differ between its
# versions, and version 7 covers every phase.
ADAS = ("ADAS", "ADAS_ADNIGO23", "ADASSCORES")
FREESURFER = ("UCSFFSX7", "UCSFFSX6", "UCSFFSX51", "UCSFFSX", "UCSFFSX51_ADNI1_3T")
FDG = ("UCBERKELEYFDG_8MM", "UCBERKELEYFDG")
_FORMER_NAMES = {"DXSUM_PDXCONV": "DXSUM", "DXSUM_PDXCONV_ADNIALL": "DXSUM"}
_COPIES = (".rds", *READSTAT)
_REQUIRED = ("NEUROBAT", "PTDEMOG", "APOERES")
_NAMES = ("ADNIMERGE", "REGISTRY", "DXSUM", *_REQUIRED, *ADAS, *FREESURFER, *FDG, *_FORMER_NAMES)
_STAMPS = (
    r"(?:_\d\d_\d\d_\d\d(?:_V\d)?)?"
    r"(?:[_ -](?P<date>\d\d?-?[A-Z]{3}-?\d{4}|\d{4}[_-]?\d\d[_-]?\d\d))?(?: ?\(\d+\))?"
)
# RMT_PTDEMOG and RMT_APOERES describe other people: ADNI4's remote cohort.
_FILE = re.compile(rf"(?P<prefix>.*[_ -])??(?<!RMT_)(?P<name>{'|'.join(_NAMES)}){_STAMPS}")
_ANY_FILE = re.compile(rf"(?!(?:.*_)?RMT_)(?P<prefix>ALL_SUBJECTS_)?(?P<name>.+?){_STAMPS}")


def _parts(path: Path, pattern: re.Pattern[str]) -> re.Match[str] | None:
    # Systems and spreadsheets leave hidden companions such as ._DXSUM.csv and ~$DXSUM.xlsx.
    if path.name.startswith((".", "~$")) or path.suffix.lower() not in SUFFIXES:
        return None
    return pattern.fullmatch(path.stem.upper())


def find_tables(folder: Path, pattern: re.Pattern[str] = _FILE) -> dict[str, list[Path]]:
    """Each table's files, in the folder or one level down, where ADNIMERGE2 keeps them."""
    found: dict[str, list[Path]] = {}
    for path in sorted([*folder.glob("*.*"), *folder.glob("[!.]*/*.*")]):
        if parts := _parts(path, pattern):
            found.setdefault(_FORMER_NAMES.get(parts["name"], parts["name"]), []).append(path)
    # A copy for Stata, SPSS, SAS or R does not compete with the download that it was made from.
    return {
        name: [p for p in paths if p.suffix.lower() not in _COPIES] or paths
        for name, paths in found.items()
    }


class Download:
    """Every table in a folder, by its name without stamps. Only a table with ids has a header."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.unreadable: set[str] = set()
        self._headers: dict[str, list[str]] = {}

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        return find_tables(self.folder, _ANY_FILE) if self.folder else {}

    @property
    def tables(self) -> list[str]:
        return list(self._files)

    def called(self, title: str) -> list[str]:
        """The table of this name or, failing that, those that have a prefix before it."""
        exact = [name for name in self.tables if name == title.upper()]
        return exact or [name for name in self.tables if name.endswith(f"_{title.upper()}")]

    def file(self, table: str, notes: Notes) -> Path:
        return _newest(table, self._files[table], notes)

    def header(self, table: str) -> list[str]:
        if table not in self._headers:
            self._headers[table] = []
            for path in self._files[table]:
                try:
                    self._headers[table] += read_header(path, ("RID", "PTID"))
                except InputError:
                    self.unreadable.add(path.name)
        return self._headers[table]


def choose_tables(
    folder: Path, files: dict[str, list[Path]], need_diagnoses: bool, notes: Notes
) -> dict[str, Path]:
    def best_of(kind: tuple[str, ...]) -> list[str]:
        return [kind[0]] if kind[0] in files else [name for name in kind if name in files]

    # With only one of the two older ADAS tables, whole phases would have no scores.
    adas = ADAS[1:] if "ADAS" not in files and files.keys() & ADAS else ADAS[:1]
    required = [*(["DXSUM"] if need_diagnoses else []), *adas, *_REQUIRED]
    if missing := [name for name in required if name not in files]:
        merged = f", or name {files['ADNIMERGE'][0]}" if "ADNIMERGE" in files else ""
        raise InputError(
            f"{folder} has no table {', '.join(missing)}. Download it from ADNI into the folder, "
            f"under a name such as {missing[0]}_05Mar2026.csv{merged}."
        )
    names = files.keys() & {"REGISTRY", "DXSUM", *required, *best_of(FREESURFER), *best_of(FDG)}
    notes.say(f"Tables read: {', '.join(sorted(names))}")
    if unread := files.keys() - names:
        notes.say(f"Tables that these replace: {', '.join(sorted(unread))}")
    return {name: _newest(name, files[name], notes) for name in sorted(names)}


def _newest(name: str, paths: list[Path], notes: Notes) -> Path:
    """The latest download of a table, if the files differ in nothing but their dates."""
    if len(paths) == 1:
        return paths[0]
    names = [parts for p in paths if (parts := _parts(p, _FILE) or _parts(p, _ANY_FILE))]
    try:
        dates = parse_dates(pd.Series([parts["date"] for parts in names], dtype=object))
    except DateError:
        dates = pd.Series([pd.NaT])
    origins = {(path.parent, parts["prefix"]) for path, parts in zip(paths, names, strict=True)}
    if len(origins) > 1 or dates.nunique() < len(paths):
        raise InputError(f"{paths[0]} and {paths[1]} are both the table {name}. Keep one of them.")
    notes.say(f"Of {len(paths)} downloads of {name}, that of {dates.max():%Y-%m-%d} is read")
    return paths[int(dates.argmax())]

"""Find ADNI's tables in a download, whatever is before and after their names."""

import re
from pathlib import Path

import pandas as pd

from bench.datasets.notes import Notes
from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.sheets import SUFFIXES
from protocols.errors import InputError

# Best first: version 7 covers every phase.
FREESURFER = ("UCSFFSX7", "UCSFFSX6", "UCSFFSX51", "UCSFFSX", "UCSFFSX51_ADNI1_3T")
_FORMER_NAMES = {
    "DXSUM_PDXCONV": "DXSUM",
    "DXSUM_PDXCONV_ADNIALL": "DXSUM",
    "UCBERKELEYFDG_8MM": "UCBERKELEYFDG",
}
_NAMES = (
    *("ADNIMERGE", "DXSUM", "ADAS", "ADAS_ADNIGO23", "ADASSCORES", "NEUROBAT", "PTDEMOG"),
    *("APOERES", "REGISTRY", "UCBERKELEYFDG", *FREESURFER, *_FORMER_NAMES),
)
_FILE = re.compile(
    rf"(?P<prefix>.*[_ -])??(?P<name>{'|'.join(_NAMES)})(?P<version>_\d\d_\d\d_\d\d(?:_V\d)?)?"
    r"(?:[_ -](?P<date>\d\d?-?[A-Z]{3}-?\d{4}|\d{4}[_-]?\d\d[_-]?\d\d))?(?: ?\(\d+\))?"
)


def _parts(path: Path) -> re.Match[str] | None:
    # Systems and spreadsheets leave hidden companions such as ._DXSUM.csv and ~$DXSUM.xlsx.
    if path.name.startswith((".", "~$")) or path.suffix.lower() not in SUFFIXES:
        return None
    return _FILE.fullmatch(path.stem.upper())


def find_tables(folder: Path) -> dict[str, list[Path]]:
    """Each table's files, in the folder or one level down, where ADNIMERGE2 keeps them."""
    found: dict[str, list[Path]] = {}
    for path in sorted([*folder.glob("*.*"), *folder.glob("[!.]*/*.*")]):
        if parts := _parts(path):
            found.setdefault(_FORMER_NAMES.get(parts["name"], parts["name"]), []).append(path)
    return found


def newest(name: str, paths: list[Path], notes: Notes) -> Path:
    """The latest download of a table, if the files differ in nothing but their dates."""
    if len(paths) == 1:
        return paths[0]
    names = [parts for parts in map(_parts, paths) if parts]
    try:
        dates = parse_dates(pd.Series([parts["date"] for parts in names], dtype=object))
    except DateError:
        dates = pd.Series([pd.NaT])
    if len({parts["prefix"] for parts in names}) > 1 or dates.nunique() < len(paths):
        raise InputError(f"{paths[0]} and {paths[1]} are both the table {name}. Keep one of them.")
    notes.append(f"Of {len(paths)} downloads of {name}, that of {dates.max():%F} is read")
    return paths[int(dates.argmax())]

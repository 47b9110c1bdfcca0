"""Recognise what `--data` names, and read it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bench.datasets.adni import merged
from bench.datasets.adni.clinica import find_bids, read_clinica
from bench.datasets.adni.download import find_tables
from bench.datasets.adni.raw import read_raw
from bench.datasets.dataset import Dataset
from bench.datasets.generic import known
from bench.datasets.generic.description import Description
from bench.datasets.generic.reader import read_described
from bench.datasets.named import Named
from bench.datasets.tables.load import NoHeaderError, load_table
from protocols.cohort import UNDIAGNOSED
from protocols.errors import InputError
from protocols.protocol import read_toml

_COLUMNS = {"adni": merged.COLUMNS} | known.COLUMNS
# A table with one of these pairs is that cohort's, and is then told what else it lacks.
_SIGNS = {
    "adni": [("RID", "VISCODE"), ("PTID", "VISCODE"), ("RID", "ADAS13"), ("VISCODE", "ADAS13")],
    "paquid": [("ID", "BVRT"), ("agedem", "age_init")],
    "oasis2": [("Subject ID", "MR Delay"), ("nWBV", "MR Delay"), ("Subject ID", "nWBV")],
    "nacc": [("NACCID", "NACCFDYS"), ("NACCID", "NACCUDSD"), ("NACCFDYS", "NACCUDSD")],
}
_FRAME = Path("The DataFrame")


def read_dataset(
    data: str | Path | pd.DataFrame,
    need_diagnoses: bool = True,
    columns: Iterable[str] = (),
    description: str | Path | Mapping[str, Any] | None = None,
    scales: Iterable[str] = (),
    static: Iterable[str] = (),
) -> Dataset:
    """Read ADNI in any form, PAQUID, OASIS-2, NACC, a cohort.toml or a described table.

    Args:
        data: A file, a folder or a DataFrame.
        need_diagnoses: Refuse data without any.
        columns: The inputs that a study names. Those that the cohort lacks are read too.
        description: A cohort.toml or its content, whose `table` is then `data`.
        scales: Further columns that must be read as scales, as a protocol or a model lists them.
        static: Likewise, as static columns.
    """
    if not isinstance(data, str | Path | pd.DataFrame):
        raise InputError(f"data must be a path or a pandas DataFrame, not {type(data).__name__}.")
    data = Path(data) if isinstance(data, str) else data
    named = Named(tuple(columns), tuple(scales), tuple(static))
    try:
        if description is not None:
            dataset = _read_with(description, data, need_diagnoses, named)
        elif isinstance(data, Path):
            dataset = (_read_folder if data.is_dir() else _read_file)(data, need_diagnoses, named)
        else:
            dataset = _recognise(data, need_diagnoses, named)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or _path(data)}: {error.strerror}."
        ) from None
    if need_diagnoses and (dataset.cohort.diagnoses == UNDIAGNOSED).all():
        raise InputError(
            f"No visit in {_path(data)} has a diagnosis. Fill in the diagnosis column."
        )
    return dataset


def _path(data: Path | pd.DataFrame) -> Path:
    return data if isinstance(data, Path) else _FRAME


def _read_with(
    description: object, data: Path | pd.DataFrame, need_diagnoses: bool, named: Named
) -> Dataset:
    if _path(data).suffix.lower() == ".toml":
        raise InputError(f"{data} is a description itself. Give its table, or no description.")
    if isinstance(description, Mapping):
        path, content = _path(data).parent / "description", dict(description)
    elif isinstance(description, str | Path):
        path, content = Path(description), read_toml(Path(description))
    else:
        raise InputError("description must be the path of a cohort.toml, or its content as a dict.")
    parsed = Description.parse(content | {"table": str(_path(data))}, path)
    return read_described(parsed, path, need_diagnoses, named, data)


def _read_file(path: Path, need_diagnoses: bool, named: Named) -> Dataset:
    if path.suffix.lower() == ".toml":
        return read_described(Description.load(path), path, need_diagnoses, named)
    return _recognise(path, need_diagnoses, named)


def _recognise(data: Path | pd.DataFrame, need_diagnoses: bool, named: Named) -> Dataset:
    path = _path(data)
    how = "in a cohort.toml" if path is data else "with description=, a cohort.toml or a dict"
    unknown = InputError(
        f"{path} lacks the columns of ADNIMERGE (RID, VISCODE ...), PAQUID, OASIS-2 and NACC. "
        f"Describe any other table {how}."
    )
    usual = [name for names in _COLUMNS.values() for name in names]
    try:
        table = load_table(data, [*usual, *named.names])
    except NoHeaderError:
        raise unknown from None
    for kind, signs in _SIGNS.items():
        if any(all(map(table.has, sign)) for sign in signs):
            if kind == "adni":
                return merged.read_merged(table, path, need_diagnoses, named)
            return known.read_known(kind, table, path, need_diagnoses, named)
    raise unknown


def _read_folder(folder: Path, need_diagnoses: bool, named: Named) -> Dataset:
    if (folder / "cohort.toml").is_file():
        return _read_file(folder / "cohort.toml", need_diagnoses, named)
    tables = find_tables(folder)
    if tables.keys() & {"DXSUM", "NEUROBAT"} and not (folder / "participants.tsv").is_file():
        return read_raw(folder, tables, need_diagnoses, named)
    if bids := find_bids(folder):
        return read_clinica(bids, need_diagnoses, named)
    if "ADNIMERGE" in tables:
        if len(tables["ADNIMERGE"]) > 1:
            raise InputError(f"{folder} holds several ADNIMERGE files. Name one of them.")
        return _read_file(tables["ADNIMERGE"][0], need_diagnoses, named)
    raise InputError(
        f"{folder} holds no cohort.toml, no ADNI tables (DXSUM, ADAS, NEUROBAT, PTDEMOG and "
        "APOERES, or ADNIMERGE) and no participants.tsv. Name the table's file, or its folder."
    )

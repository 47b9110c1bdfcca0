"""Recognise what `--data` names, and read it."""

from pathlib import Path

from bench.datasets.adni import merged
from bench.datasets.adni.clinica import find_bids, read_clinica
from bench.datasets.adni.download import find_tables
from bench.datasets.adni.raw import read_raw
from bench.datasets.dataset import Dataset
from bench.datasets.generic import known
from bench.datasets.generic.description import Description
from bench.datasets.generic.reader import read_described
from bench.datasets.tables.load import NoHeaderError, load_table
from protocols.cohort import UNDIAGNOSED
from protocols.errors import InputError

_COLUMNS = {"adni": merged.COLUMNS} | known.COLUMNS
# A table with one of these pairs is that cohort's, and is then told what else it lacks.
_SIGNS = {
    "adni": [("RID", "VISCODE"), ("PTID", "VISCODE"), ("RID", "ADAS13"), ("VISCODE", "ADAS13")],
    "paquid": [("ID", "BVRT"), ("agedem", "age_init")],
    "oasis2": [("Subject ID", "MR Delay"), ("nWBV", "MR Delay"), ("Subject ID", "nWBV")],
    "nacc": [("NACCID", "NACCFDYS"), ("NACCID", "NACCUDSD"), ("NACCFDYS", "NACCUDSD")],
}


def read_dataset(path: Path, need_diagnoses: bool = True) -> Dataset:
    """Read ADNI in any form, PAQUID, OASIS-2, NACC or a cohort.toml."""
    try:
        dataset = (_read_folder if path.is_dir() else _read_file)(path, need_diagnoses)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    if need_diagnoses and (dataset.cohort.diagnoses == UNDIAGNOSED).all():
        raise InputError(f"No visit in {path} has a diagnosis. Fill in the diagnosis column.")
    return dataset


def _read_file(path: Path, need_diagnoses: bool) -> Dataset:
    if path.suffix.lower() == ".toml":
        return read_described(Description.load(path), path, need_diagnoses)
    unknown = InputError(
        f"{path} lacks the columns of ADNIMERGE (RID, VISCODE ...), PAQUID, OASIS-2 and NACC. "
        "Describe any other table in a cohort.toml."
    )
    try:
        table = load_table(path, [name for names in _COLUMNS.values() for name in names])
    except NoHeaderError:
        raise unknown from None
    for kind, signs in _SIGNS.items():
        if any(all(map(table.has, sign)) for sign in signs):
            if kind == "adni":
                return merged.read_merged(table, path, need_diagnoses)
            return known.read_known(kind, table, path, need_diagnoses)
    raise unknown


def _read_folder(folder: Path, need_diagnoses: bool) -> Dataset:
    if (folder / "cohort.toml").is_file():
        return _read_file(folder / "cohort.toml", need_diagnoses)
    tables = find_tables(folder)
    if tables.keys() & {"DXSUM", "NEUROBAT"} and not (folder / "participants.tsv").is_file():
        return read_raw(folder, tables, need_diagnoses)
    if bids := find_bids(folder):
        return read_clinica(bids, need_diagnoses)
    if "ADNIMERGE" in tables:
        if len(tables["ADNIMERGE"]) > 1:
            raise InputError(f"{folder} holds several ADNIMERGE files. Name one of them.")
        return _read_file(tables["ADNIMERGE"][0], need_diagnoses)
    raise InputError(
        f"{folder} holds no cohort.toml, no ADNI tables (DXSUM, ADAS, NEUROBAT, PTDEMOG and "
        "APOERES, or ADNIMERGE) and no participants.tsv. Name the table's file, or its folder."
    )

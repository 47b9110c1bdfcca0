"""ADNI's image lists, old and new, and what they add to the scans on disk."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bench.datasets.adni.ids import rid_of
from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.load import NoHeaderError, load_table
from bench.datasets.tables.table import TextTable, plain
from bench.imaging.matching import scheduled_month
from bench.imaging.preprocessing.scan import Scan
from protocols.errors import InputError

# Letter case, spaces and underscores do not count.
SPELLINGS = {
    "image_id": ("Image Data ID", "Image ID", "ImageUID"),
    "series_id": ("Series ID",),
    "patient": ("Subject", "Subject ID", "ParticipantID"),
    "visit_code": ("VISCODE2", "Visit", "image_visit"),
    "date": ("Acq Date", "Study Date", "image_date", "Scan Date"),
    "description": (
        *("Description", "image_description", "series_description", "pet_description"),
        "Sequence",
    ),
    "series": ("series_type", "radiopharmaceutical"),
    "tesla": ("magnetic_field_strength", "MagStrength", "Field Strength"),
    "slice_mm": ("SliceThickness",),
    "protocol": ("Imaging Protocol",),
}
PROTOCOL_KEYS = {
    "tesla": "field strength",
    "slice_mm": "slice thickness",
    "series": "radiopharmaceutical",
}
# The advanced search spells visits out. The first pattern that fits gives the code.
VISIT_NAMES = {
    r"\w{1,8}": r"\g<0>",
    r"adni\S* (?:screening|baseline).*": "bl",
    r"adni4 month (\d+).*": r"4_m\1",
    r"adni(?:1/go|go|2) month (\d+).*": r"m\1",
    r"adni2 year (\d) visit": r"v\g<1>1",
    r"adni3 year (\d) visit": r"y\1",
}
FIELDS = ["series_id", "visit_code", "date", "description", "series", "tesla", "slice_mm"]


def read_lists(named: Sequence[Path], found: Sequence[Path]) -> pd.DataFrame:
    """The rows of all lists. A `found` table that is not an image list is skipped."""
    frames = []
    for path in [*named, *found]:
        try:
            table = load_table(path, [name for names in SPELLINGS.values() for name in names])
        except NoHeaderError:
            if path in named:
                raise
            continue
        if _is_list(table):
            frames.append(read_list(table))
        elif path in named:
            raise InputError(
                f"{path} does not say which images it lists. Export it again with 'Image ID'."
            )
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def read_list(table: TextTable) -> pd.DataFrame:
    column = {field: table.first_of(*names) for field, names in SPELLINGS.items()}
    rows = pd.DataFrame(
        {
            "image_id": table.convert(column["image_id"], _image_id),
            "series_id": table.convert(column["series_id"], lambda cell: plain(cell).lstrip("s")),
            "rid": table.convert(column["patient"], rid_of, float),
            "visit_code": table.convert(column["visit_code"], _visit_code),
            "date": _dates(table, column["date"]).dt.strftime("%F"),
            "description": table.text(column["description"]),
            "series": table.text(column["series"]),
            "tesla": table.convert(column["tesla"], _measured, float),
            "slice_mm": table.convert(column["slice_mm"], _measured, float),
        }
    )
    protocol = table.convert(column["protocol"], plain).fillna("").astype(str)
    for field, key in PROTOCOL_KEYS.items():
        stated = protocol.str.extract(rf"{key} ?= ?([^;]+)")[0].astype(object)
        if field != "series":
            stated = stated.map(measurement, na_action="ignore").astype(float)
        rows[field] = rows[field].mask(pd.isna, stated)
    return rows


def with_lists(scans: list[Scan], rows: pd.DataFrame) -> list[Scan]:
    """Add what the lists say of each scan's id and, failing that, of its series or its day.

    Each processing step has an id of its own, so a list often lacks the one on disk.
    """
    if rows.empty:
        return scans
    rids, ids = {rid_of(scan.patient) for scan in scans}, {scan.image_id for scan in scans}
    rows = rows[rows["rid"].isin(rids - {None}) | rows["image_id"].isin(ids)]
    # Where lists differ, prefer the code that names a month.
    vague = [pd.isna(scheduled_month(code, None)) for code in rows["visit_code"]]
    rows = rows.assign(vague=vague).sort_values("vague", kind="stable")
    images = rows.groupby("image_id")[["rid", *FIELDS]].first()
    by_id = images.to_dict("index")
    by_series = images.groupby(["rid", "series_id"])[["tesla", "slice_mm"]].first().to_dict("index")
    days = rows.groupby(["rid", "date"])[["visit_code", "tesla"]]
    by_day = days.first().where(days.nunique() == 1).to_dict("index")

    def informed(scan: Scan) -> Scan:
        rid, listed = rid_of(scan.patient), _known(by_id.get(scan.image_id, {}))
        if listed.pop("rid", rid) != rid:
            raise InputError(
                f"The image lists give I{scan.image_id} to another patient than {scan.source} "
                "does. Download the list again."
            )
        on_disk = {
            name: value for name in ("date", "description") if (value := getattr(scan, name))
        }
        scan = replace(scan, **listed | on_disk)
        related = _known(by_day.get((rid, scan.date), {}))
        related |= _known(by_series.get((rid, scan.series_id), {}))
        return replace(scan, **{k: v for k, v in related.items() if not getattr(scan, k)})

    return [informed(scan) for scan in scans]


def measurement(text: object) -> float | None:
    """The number in `3.0`, `1,5 T` or `1.2 mm`. Zero and ADNI's negative codes mean unknown."""
    number = re.match(r"\s*(\d+(?:[.,]\d+)?)", plain(str(text)))
    return (float(number[1].replace(",", ".")) or None) if number else None


def _is_list(table: TextTable) -> bool:
    """ADNIMERGE and FreeSurfer tables have an IMAGEUID too, but name the patient PTID or RID."""
    has = {field: any(map(table.has, names)) for field, names in SPELLINGS.items()}
    if has["patient"]:
        return has["image_id"] or has["date"]
    return has["image_id"] and not table.has("ImageUID")


def _known(row: dict[Any, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if pd.notna(value)}


def _measured(cell: str) -> float | None:
    if not re.match(r"-?\d", plain(cell)):
        raise ValueError("which is not a number. Correct the cell or leave it blank")
    return measurement(cell)


def _image_id(cell: str) -> str:
    if not (digits := re.fullmatch(r"[id]?(\d+)", plain(cell))):
        raise ValueError("which is not an image id such as I123456. Correct the row")
    return str(int(digits[1]))


def _visit_code(cell: str) -> str | None:
    for pattern, code in VISIT_NAMES.items():
        if name := re.fullmatch(pattern, plain(cell)):
            return name.expand(code)
    return None


def _dates(table: TextTable, column: str) -> pd.Series:
    """ADNI writes 3/07/2012; a zero-padded month means that a spreadsheet re-saved the list.

    The order of day and month is then unknown, so ambiguous dates are left to the folder names.
    """
    cells = table.text(column)
    try:
        month_first = parse_dates(cells, "%m/%d/%Y")
    except DateError:
        return table.dates(column)
    as_archived = not any(cell.startswith("0") for cell in cells.dropna())
    return month_first.where(month_first.notna() & (as_archived or (month_first.dt.day > 12).any()))

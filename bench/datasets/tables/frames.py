"""Typed formats, each read into DataFrames by its own library."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.datasets.limits import MAX_ROWS

ROW_NAMES = "row.names"
Wanted = Callable[[str], bool]
# A table's name within its file, the columns that were read, and the names of all its columns.
Frames = Iterator[tuple[str, pd.DataFrame, list[str]]]
READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class CodedCell(str):
    """A code, with the value label that its file gives it."""

    label: str

    @classmethod
    def of(cls, code: Any, label: str) -> Self:
        cell = cls(as_text(code))
        cell.label = str(label)
        return cell


def as_text(value: Any) -> str:
    if isinstance(value, CodedCell):
        return value
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_printed(values: pd.Series) -> np.ndarray:
    """Floats as doubles. Single precision holds 70.1 as 70.09999847, but prints it as 70.1."""
    return values.to_numpy(f"f{values.dtype.itemsize}", na_value=np.nan).astype(str).astype(float)


def read_parquet(path: Path, wanted: Wanted) -> Frames:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        header = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        if file.metadata.num_rows > MAX_ROWS:
            raise ValueError(f"it has more than {MAX_ROWS:,} rows, the limit")
    frame = pd.read_parquet(path, columns=[*filter(wanted, header)], dtype_backend="numpy_nullable")
    yield "", frame, header


def read_statistical(path: Path, wanted: Wanted) -> Frames:
    """Stata, SPSS and SAS. The values that the file declares missing come as blanks."""
    import pyreadstat

    read = getattr(pyreadstat, READSTAT[path.suffix.lower()])
    header = read(path, metadataonly=True)[1].column_names
    if not (names := [*filter(wanted, header)]):
        return
    frame, stored = read(path, usecols=names, row_limit=MAX_ROWS + 1)
    for name in frame.select_dtypes(float):
        # Stata's default type has single precision.
        if stored.readstat_variable_types[name] == "float":
            frame[name] = as_printed(frame[name].astype(np.float32))
    for name, labels in stored.variable_value_labels.items():
        frame[name] = _labelled(frame[name], labels)
    yield "", frame, header


def read_r(path: Path, wanted: Wanted) -> Frames:
    """The data frames and matrices of an .rda or .rds file."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(pd.array(days), unit="D", errors="coerce"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s", errors="coerce"),
        "haven_labelled": _haven_column,
        "data.frame": _r_data_frame,
    }
    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    # It warns of every class that only adds a label, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        content = read(path, constructor_dict=classes, default_encoding="utf-8")
    for name, value in (content if isinstance(content, dict) else {"": content}).items():
        if getattr(value, "ndim", 0) == 2 and not isinstance(value, np.ndarray):
            frame = value if isinstance(value, pd.DataFrame) else value.to_pandas()
            header = [*map(str, frame.columns)]
            yield name and f", object {name}", frame.rename_axis(ROW_NAMES), header


def _labelled(values: pd.Series, labels: Mapping[Any, str]) -> pd.Index:
    cells = {code: CodedCell.of(code, label) for code, label in labels.items() if label}
    # In a plain array, pandas would turn the cells into ordinary strings.
    return pd.Index([cells.get(value, value) for value in values.tolist()], dtype=object)


def _haven_column(codes: Any, attributes: Mapping[str, Any]) -> pd.Index:
    """A column that R's haven imported, with its value labels and user-defined missing values."""
    values = pd.Series(codes)
    missing = values.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        missing |= values.between(*attributes["na_range"])
    labels = attributes.get("labels", ())
    named = labels.to_pandas().items() if hasattr(labels, "to_pandas") else ()
    return _labelled(values.mask(missing), {code: label for label, code in named})


def _r_data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """A data frame in which a matrix column `cca` becomes `cca_1`, `cca_2` ..."""
    from rdata.conversion import dataframe_constructor

    flat = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) != 2:
            flat[name] = column
            continue
        parts = pd.DataFrame(column.to_pandas() if hasattr(column, "to_pandas") else column)
        for part, values in parts.items():
            part = str(part + 1 if isinstance(part, int) else part)
            whole = part if part.startswith(name) else f"{name}_{part}"
            # `scale()` returns a matrix of one column.
            flat[name if parts.shape[1] == 1 else whole] = values.to_numpy()
    return dataframe_constructor(flat, attributes)

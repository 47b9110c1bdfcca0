"""Participant ids: RID and PTID."""

import re
from bisect import bisect

import pandas as pd

from bench.datasets.tables.table import TOTAL, TOTAL_ROW, TextTable, plain

PHASES = ("ADNI1", "ADNIGO", "ADNI2", "ADNI3", "ADNI4")


def entry_phase(rid: int) -> str:
    return PHASES[bisect((2000, 3000, 6000, 10000), rid)]


def rid_of(ptid: str) -> int | None:
    """The RID in `999_S_0042` or `sub-ADNI999S0042`. It has four digits or, in ADNI4, five."""
    parts = re.fullmatch(r"(?:(?:sub-)?adni)?\d{3}_?s_?(\d{4,9})", plain(ptid))
    return int(parts[1]) if parts else None


def read_site(table: TextTable, ptid: str = "PTID") -> pd.Series:
    """The three digits that start the PTID. A spreadsheet drops the leading zeros of `SITE`."""
    site = table.convert(ptid, lambda cell: re.sub(r"\D", "", cell)[:3])
    return site.mask(pd.isna, table.convert("SITE", lambda cell: plain(cell).zfill(3)))


def read_patients(table: TextTable, ptid: str = "PTID") -> pd.DataFrame:
    """Each row's RID as `patient`, and whether ADNI has `withdrawn` that participant."""

    def from_rid(cell: str) -> int:
        if TOTAL.fullmatch(plain(cell)):
            raise ValueError(TOTAL_ROW)
        if not re.fullmatch(r"\d{1,9}", plain(cell)):
            raise ValueError("which is not a participant's number. Correct or remove the row")
        return int(plain(cell))

    table.require(table.first_of("RID", ptid))
    stated, implied = table.convert("RID", from_rid, float), table.convert(ptid, rid_of, float)
    unknown = implied.isna() & table.text(ptid).notna()
    table.refuse(unknown, ptid, "which is not an ADNI id such as 999_S_0042. Correct the row")
    table.refuse((stated - implied).abs() > 0, ptid, "which contradicts its RID. Correct one")
    rids = stated.fillna(implied)
    table.refuse(rids.isna(), table.first_of("RID", ptid), "but every row needs one. Fill it in")
    withdrawn = (read_site(table, ptid) == "381") & rids.between(10000, 10999)
    rows = pd.DataFrame({"patient": rids.astype(int), "withdrawn": withdrawn})
    return rows.assign(source_row=table.cells.index)

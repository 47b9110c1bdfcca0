"""Whose scan it is, and of which visit, from the names that ADNI and BIDS give them."""

import re

import numpy as np

PTID = re.compile(r"(?<!\d)(\d{3})_?S_?(\d{4,5})(?!\d)")
FIRST_VISITS = {"sc", "scmri", "bl", "v01", "v02", "v03", "4_sc", "4_bl"}


def scheduled_month(code: object) -> float:
    """The month since baseline, for a code that means the same in every phase; otherwise NaN."""
    code = str(code).strip().lower()
    if month := re.fullmatch(r"m(\d+)", code):
        return float(month[1])
    return 0.0 if code in FIRST_VISITS else {"v04": 3.0, "v05": 6.0}.get(code, np.nan)

"""Made-up tables, and short ways to write and read them."""

import io

import pandas as pd
import pytest

from bench.datasets.export import visit_table
from bench.datasets.read import read_dataset
from protocols.errors import InputError
from protocols.hashing import fingerprint

_STATIC = "AGE,PTEDUCAT,PTGENDER,PTETHCAT,PTRACCAT,PTMARRY,APOE4"
_SCALES = "ADAS11,ADAS13,RAVLT_immediate,RAVLT_learning,RAVLT_forgetting,RAVLT_perc_forgetting"
_FIRST = "999_S_0042,LMCI,71.5,16,Female,Not Hisp/Latino,White,Married,1"
_SECOND = "999_S_4100,CN,80.2,12,Male,Hisp/Latino,Black,Widowed,"
ADNIMERGE = f"""\
RID,PTID,DX_bl,{_STATIC},VISCODE,EXAMDATE,DX,{_SCALES},Hippocampus,ICV,FDG
42,{_FIRST},bl,2006-01-15,MCI,10.33,17.33,35,4,5,62.5,6800,1500000,1.234
42,{_FIRST},m06,2006-07-20,MCI,12,20,31,-1,-4,-100,,,
42,{_FIRST},m12,2007-02-14,Dementia,15.67,25.67,25,2,6,100,6500,1501000,1.1
42,{_FIRST},m30,2008-07-15,,,,,,,,,,
4100,{_SECOND},bl,2011-09-23,CN,5,8,50,7,2,15.3846,7600,1620000,
4100,{_SECOND},m24,2013-09-30,CN,-1,-4,48,6,3,25,,,
"""

VISITS = """\
id,day,stage,mmse,z,age,sex,hip,remark
P1,0,CN,29,0.412,70.5,male,7123,
P1,365,MCI,27,-1.5,71.5,male,,at home
P2,10,MCI,25,-0.25,80,female,6010,
P2,740,DEM,,-2,82,female,5800,
"""
COHORT_TOML = """\
table = "visits.csv"
patient = "id"
time = { column = "day", unit = "days" }
diagnosis = { column = "stage", classes = ["CN", "MCI", "DEM"] }
scales = ["mmse", "z"]
static = ["age", "sex"]
mri = ["hip"]
"""


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else content.to_csv(index=False)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def described(folder, table=VISITS, toml=COHORT_TOML):
    write(folder / "visits.csv", table)
    return write(folder / "cohort.toml", toml)


def visits(path, patient=None, **options):
    table = visit_table(read_dataset(path, **options)).astype({"diagnosis": object})
    table["diagnosis"] = table["diagnosis"].fillna("")
    return table if patient is None else table[table["patient"] == patient].reset_index(drop=True)


def notes(path):
    return "\n".join(read_dataset(path).cohort.source.notes)


def digest(path):
    return fingerprint(read_dataset(path).cohort)


def refused(path, *words):
    with pytest.raises(InputError) as error:
        read_dataset(path)
    for word in words:
        assert word in str(error.value)

from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.datasets.tables.dates import DateError, parse_dates
from bench.datasets.tables.numbers import NumberStyle

SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y"]
SPELLINGS += ["%d %b %Y", "%B %d, %Y", "%d%b%Y", "%d-%b-%y", "%y-%m-%d", "%Y-%m-%dT10:30:00+02:00"]


def read_numbers(cells, semicolons=False):
    style = NumberStyle.of(cells, semicolons)
    return [style.parse(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "semicolons", "expected"),
    [
        (["1.234", "7"], False, [1.234, 7]),
        (["1,234", "0,5"], True, [1.234, 0.5]),
        (["1.234", "0.5"], True, [1.234, 0.5]),
        (["7,123", "1,500,000"], False, [7123, 1_500_000]),
        (["7.123", "1.500,5"], True, [7123, 1500.5]),
        (["7 123,5", "1\xa0500\xa0000,0"], True, [7123.5, 1_500_000]),
        (["7 123", "\N{MINUS SIGN}2", "1E-2", ".5"], False, [7123, -2, 0.01, 0.5]),
    ],
)
def test_the_table_decides_what_a_mark_means(cells, semicolons, expected):
    assert read_numbers(cells, semicolons) == expected


@pytest.mark.parametrize(
    ("cells", "semicolons", "cause"),
    [
        (["1,234", "7"], False, "thousands"),
        (["1.234", "7"], True, "thousands"),
        (["1,234", "1.25"], False, "thousands"),
        (["1.5", "2.5", "3,5"], False, "decimal mark"),
        *(([cell], False, "not a number") for cell in ("inf", "<200", "1_0", "(3)", "12 mm")),
        (["1e300"], False, "too large"),
    ],
)
def test_doubtful_numbers_are_refused(cells, semicolons, cause):
    with pytest.raises(ValueError, match=cause):
        read_numbers(cells, semicolons)


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3) | st.integers(-(10**7), 10**7), min_size=1),
    st.booleans(),
    st.booleans(),
)
def test_numbers_are_read_rightly_or_not_at_all(values, german, grouped):
    cells = [format(value, "," if grouped else "") for value in values]
    if german:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    try:
        assert read_numbers(cells, semicolons=german) == [float(value) for value in values]
    except ValueError:
        assert german or grouped


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2030, 1, 1)), min_size=1), st.sampled_from(SPELLINGS)
)
def test_dates_are_read_rightly_or_not_at_all(days, spelling):
    try:
        read = parse_dates(pd.Series([day.strftime(spelling) for day in days], dtype=object))
    except DateError:
        assert "%y" in spelling or (spelling.endswith("%Y") and all(d.day <= 12 for d in days))
    else:
        assert read.dt.date.tolist() == days


@pytest.mark.parametrize(
    "cells", [["01/02/2012"], ["2012-01-02", "25/01/2012"], ["40982"], ["31/02/2012"]]
)
def test_ambiguous_mixed_and_impossible_dates_are_refused(cells):
    with pytest.raises(DateError):
        parse_dates(pd.Series(cells, dtype=object))

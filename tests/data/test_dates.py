from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from cxr_curriculum.data.reading.dates import read_dates
from cxr_curriculum.errors import UserError


def read(*cells, order=None):
    lines = pl.Series(range(2, len(cells) + 2))
    return read_dates(pl.Series(cells, dtype=pl.String), lines, Path("a.csv"), order, "columns.study_date").to_list()


def test_days_as_people_write_them():
    spellings = (
        "2024-02-13|2024/2/13|2024.02.13.|20240213|20240213.0|13022024|13.02.2024|13/2/2024|2/13/2024|13-02-2024|"
        "13 Feb 2024|13-Feb-24|13FEB2024|February 13th, 2024|Tuesday, 13 February 2024|Tue 13/02/2024|45335|"
        "2024年2月13日|2024-Feb-13|2/13/24"
    )
    for text in spellings.split("|"):
        assert read(text) == [datetime(2024, 2, 13)], text


def test_times_are_kept_as_the_clock_showed_them():
    spellings = (
        "2024-02-13 14:30|2024-02-13T14:30:00+01:00|2024-02-13T14:30:00.000Z|2/13/2024 2:30 PM|13.02.2024, 14.30 Uhr|"
        "20240213143000|20240213 1430|45335.604166667|13 Feb 2024 at 14:30|13FEB2024:14:30:00"
    )
    for text in spellings.split("|"):
        assert read(text) == [datetime(2024, 2, 13, 14, 30)], text


def test_one_row_or_the_setting_settles_the_order_for_all():
    assert read("01/02/2024", "13/02/2024", "2024-03-04")[::2] == [datetime(2024, 2, 1), datetime(2024, 3, 4)]
    assert read("01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)
    assert read("03/03/2024") == [datetime(2024, 3, 3)]
    expected = {"dmy": datetime(2003, 2, 1), "mdy": datetime(2003, 1, 2), "ymd": datetime(2001, 2, 3)}
    assert {order: read("01/02/03", order=order)[0] for order in expected} == expected


def test_placeholders_are_unknown():
    assert read(None, "N/A", "-", "00000000", "0000-00-00", "1900-01-01") == [None] * 6


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["03/03/2024", "01/02/2024"], None, r"line 3: .* ambiguous.*`date_order` to dmy \(01 February 2024\) or mdy"),
        (["13/02/2024", "02/13/2024"], None, "line 3: .* another order than that on line 2"),
        (["13/02/2024"], "mdy", "line 2: .* another order than `date_order: mdy`"),
        *(([text], None, "line 2: not a date.*`columns.study_date`") for text in ("Feb 2024", "31/02/2024", "2024")),
        (["2024-02-13 SECRET"], None, "^(?!.*SECRET).*not a date"),
    ],
)
def test_what_cannot_be_settled_is_refused(cells, order, message):
    with pytest.raises(UserError, match=message):
        read(*cells, order=order)

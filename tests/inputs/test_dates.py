import pytest

from gkx.inputs.dates import DateError, parse_months
from gkx.months import month_text


@pytest.mark.parametrize(
    "spelling",
    [
        *("19860131", "198601", "198601.0", "1986-01-31", "1986/1/31", "1986-01", "1986m1"),
        *("1986-01-31 00:00:00", "1986-01-31T00:00:00Z", "1/31/86", "01/31/1986", "31/01/1986"),
        *("31.01.1986", "31JAN1986", "31-Jan-86", "Jan-86", "January 31, 1986", "1/1986"),
    ],
)
def test_usual_spellings(spelling):
    assert [month_text(m) for m in parse_months([spelling])] == ["1986-01"]


@pytest.mark.parametrize(
    "column", [["01/02/1990", "01/03/1990"], ["02/01/1990", "03/01/1990"], ["2/1/90", "3/30/90"]]
)
def test_the_whole_column_decides_whether_the_day_comes_first(column):
    assert [month_text(m) for m in parse_months(column)] == ["1990-02", "1990-03"]


def test_a_two_digit_year_is_never_in_the_future():
    assert [m // 12 for m in parse_months(["3/29/57", "12/31/21"])] == [1957, 2021]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["02/03/1990", "04/05/1990"], "day or the month first"),
        (["1990-01-31", "1990-02-30"], "'1990-02-30' is not a date"),
        (["31443"], "not a date"),
        (["1/31/90", "28/2/90"], "not a date"),
        ([f"1/31/{year:02d}" for year in range(100)], "spans a century"),
    ],
)
def test_doubtful_dates_are_refused(column, message):
    with pytest.raises(DateError, match=message):
        parse_months(column)

import pandas as pd
import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from backtester import DataError
from backtester.data import load
from tests.data.holding import dates

DAYS = pd.to_datetime(["2024-01-12", "2024-01-15", "2024-02-01"])
MINUTES = pd.to_datetime(["2024-01-15 09:30", "2024-01-15 09:31", "2024-01-15 16:00"])


def file(stamps, header="Date"):
    return f"{header};Close\n" + "".join(f"{stamp};{10 + i}.5\n" for i, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y"],
        *["%m/%d/%y", "%m-%d-%Y"],
        *["%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%d/%b/%Y", "%Y-%b-%d", "%y-%m-%d", "%Y年%m月%d日"],
        *["%b %d, %Y", "%d %B %Y", "%B %d %Y", "%A, %B %d, %Y", "%a %d %b %Y", "%b. %d, %Y"],
        *["%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z", "%Y-%m-%d 00:00:00+09:00"],
        *["%m/%d/%Y 16:00:00", "%m/%d/%Y 12:00:00 AM", "%Y-%m-%d 16:00:00 EST", "%d. %m. %Y"],
    ],
)
@pytest.mark.parametrize("header", ["Date", ""])
def test_spellings_of_a_date(read, spelling, header):
    assert list(read(file([day.strftime(spelling) for day in DAYS], header)).time) == list(DAYS)


@pytest.mark.parametrize(
    "stamps",
    [
        [45303, 45306, 45323],  # a spreadsheet's days
        ["1/12/2024", "1/15/2024", "2/1/2024"],
        ["12th January 2024", "15th January 2024", "1st February 2024"],
        ["2024-01-12", "2024-01-15 00:00:00-05:00", "2024-02-01"],
        [1705069800, 1705329000, 1706797800],  # New York's opens
    ],
)
def test_other_dates(read, stamps):
    assert list(read(file(stamps)).time) == list(DAYS)


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S.000"],
        *["%Y%m%d %H%M%S", "%Y%m%d  %H:%M:%S", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S"],
        *["%Y.%m.%d;%H:%M", "%Y%m%d;%H%M%S", "%m/%d/%Y;%H%M", "%Y-%m-%d;%I:%M:%S %p"],
    ],
)
def test_spellings_of_a_time(read, spelling):
    header = "Date;Time" if ";" in spelling else "Time"
    assert list(read(file(MINUTES.strftime(spelling), header)).time) == list(MINUTES)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_times(read, unit):
    prices = read(file(MINUTES.as_unit(unit).asi8, "timestamp"))
    assert list(prices.time) == list(MINUTES.tz_localize("UTC"))


def test_unix_times_before_1970(read):
    assert dates(read(file([-630927000, -630840600], "time"))) == ["1950-01-03", "1950-01-04"]


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m", "%Y/%m", "%Y%m", "%YM%m", "%Y.%m", "%m/%Y", "%m.%Y", "%m-%Y", "%Y %b"],
        *["%b-%y", "%b %y", "%b '%y", "%B-%y", "%b %Y", "%B %Y", "%Y年%m月"],
    ],
)
def test_a_month_is_dated_at_its_end(read, spelling):
    months = pd.date_range("2013-09-30", periods=7, freq="ME")
    assert list(read(file(months.strftime(spelling))).time) == list(months)


@pytest.mark.parametrize("header", ["Date", "Year"])
def test_a_year_is_dated_at_its_end(read, header):
    assert dates(read(file([2014, 2015], header))) == ["2014-12-31", "2015-12-31"]


def test_a_column_of_years_may_stand_beside_the_dates(read):
    text = "Year,Date,Close\n2024,2024-01-12,1\n2024,2024-01-15,2\n"
    assert dates(read(text)) == ["2024-01-12", "2024-01-15"]


@pytest.mark.parametrize("stamps", [["Jan-14", "Jan-15", "Jan-16"], ["Jan-31", "Feb-28", "Mar-31"]])
def test_days_without_a_year_are_not_taken_for_months(read, stamps):
    with pytest.raises(DataError, match=r"row 2.*a day or in a year"):
        read(file(stamps))


@pytest.mark.parametrize(
    "language",
    [
        "de",
        "fr",
        "es",
        "it",
        "pt",
        "nl",
        "pl",
        "sv",
        "da",
        "nb",
        "fi",
        "cs",
        "hu",
        "ro",
        "el",
        "tr",
        "ru",
    ],
)
def test_names_of_months_in_other_languages(read, language):
    days = pd.date_range("2014-01-31", periods=12, freq="ME")
    for pattern in ["d MMM y", "d. MMMM y", "dd-MMM-yy", "LLLL y", "LLL-yy"]:
        stamps = [format_date(day, pattern, language) for day in days]
        assert list(read(file(stamps)).time) == list(days), pattern


@pytest.mark.parametrize(
    ("stamp", "day"),
    [
        ("3 Mär 2014", "2014-03-03"),
        ("03-Mrz-14", "2014-03-03"),
        ("1er août 2014", "2014-08-01"),
        ("3 AOUT 2014", "2014-08-03"),
        ("mar. 4 févr. 2014", "2014-02-04"),
        ("martes, 4 de febrero de 2014", "2014-02-04"),
        ("3. marraskuuta 2014", "2014-11-03"),
        ("3 lutego 2014 r.", "2014-02-03"),
        ("3 červen 2014", "2014-06-03"),
    ],
)
def test_dates_as_people_write_them(read, stamp, day):
    assert dates(read(file([stamp]))) == [day]


def test_a_word_that_only_starts_like_a_month_is_refused(read):
    with pytest.raises(DataError, match="row 3, column 'Date': '4 Market 2014'"):
        read(file(["3 March 2014", "4 Market 2014", "5 March 2014"]))


def test_two_digit_years_lie_in_the_past(read):
    assert dates(read(file(["1/15/62", "1/16/62"]))) == ["1962-01-15", "1962-01-16"]


def test_dates_that_fit_both_orders_need_the_option(read):
    text = file(["01/02/2024", "01/03/2024"])
    with pytest.raises(DataError, match=r"row 2, column 'Date': '01/02/2024'.*dayfirst="):
        read(text)
    assert dates(read(text, dayfirst=True)) == ["2024-02-01", "2024-03-01"]
    assert dates(read(text, dayfirst=False)) == ["2024-01-02", "2024-01-03"]


def test_one_late_date_settles_the_order(read):
    days = [*pd.date_range("1950-01-01", periods=400, freq="2MS"), pd.Timestamp("2016-09-13")]
    assert list(read(file(day.strftime("%d/%m/%Y") for day in days)).time) == days


def test_both_orders_in_one_column_are_an_error(read):
    with pytest.raises(DataError, match="row 4, column 'Date': '01/17/2024'"):
        read(file(["15/01/2024", "16/01/2024", "01/17/2024"]))


@given(st.sets(st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()), min_size=1))
def test_a_date_is_read_rightly_or_refused(days):
    days = sorted(days)
    frame = pd.DataFrame({"Date": [day.strftime("%d/%m/%Y") for day in days], "Close": 1.0})
    if all(day.day <= 12 for day in days) and any(day.day != day.month for day in days):
        with pytest.raises(DataError, match="dayfirst"):
            load(frame)
    else:
        assert list(load(frame).time.date) == days


@pytest.mark.parametrize("stamp", ["0024-01-15", "9999-12-31", "2024-01-15 25:00", "soon"])
def test_an_impossible_time_names_its_row(read, stamp):
    with pytest.raises(DataError, match="row 3, column 'Date'"):
        read(file(["2024-01-12", stamp, "2024-01-16"]).replace(";", ","))

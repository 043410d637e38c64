"""The same three bars, as vendors, spreadsheets and people write them."""

import gzip

import pytest

from backtester import DataError
from tests.data.holding import closes, dates

DAYS = ["2024-01-12", "2024-01-15", "2024-01-16"]
CLOSES = [1200.5, 1210.25, 1190.0]
CLEAN = (
    "Date,Close,Volume\n2024-01-12,1200.5,1500\n2024-01-15,1210.25,2000000\n2024-01-16,1190,30\n"
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


def spelled(closes, volumes=(1500, 2000000, 30), separator=";"):
    rows = [("Date", "Close", "Volume"), *zip(DAYS, closes, volumes, strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


KINDS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "Python's csv on Windows": CLEAN.replace("\n", "\r\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "    "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper(),
    "angle brackets": "<DATE>,<CLOSE>,<VOL>\n" + BODY,
    "numbered headers": "date,4. close,5. volume\n" + BODY,
    "Yahoo's page": "Date,Close*,Volume\n" + BODY + "*Close price adjusted for splits.\n",
    "header on two lines": 'Date,"Closing\nPrice",Volume\n' + BODY,
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator on rows only": HEADER + BODY.replace("\n", ",\n"),
    "row numbers": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Prices of X, daily\nExported,2024-02-01\n\n" + CLEAN,
    "title with a date and a price": "As of,2024-01-17,1191.5\n\n" + CLEAN,
    "comments": "# source: a vendor; 3 rows\n" + CLEAN,
    "units": HEADER + ",USD,shares\n" + BODY,
    "footer": CLEAN + "\n© 2024 A Vendor, Inc. All rights reserved.\n",
    "statistics": CLEAN + "Highest: 1210.25,3,\nSaved on 2024-02-01,12\n",
    "total": CLEAN + "Total,,2001530\n",
    "empty rows": HEADER + "\n" + ROWS[0] + ",,\n \n" + ROWS[1] + ROWS[2] + "\n\n",
    "null rows": HEADER + "2024-01-11,null,null\n" + BODY + "2024-01-17,null,null\n",
    "newest first": HEADER + "".join(reversed(ROWS)),
    "repeated row": CLEAN + ROWS[1],
    "two downloads joined": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "decimal commas": spelled(["1200,5", "1210,25", "1190"]),
    "points for thousands": spelled(["1.200,5", "1.210,25", "1.190"], ["1.500", "2.000.000", 30]),
    "quoted commas": spelled(['"1.200,5"', '"1.210,25"', "1.190"], ["1.500", 2000000, 30], ","),
    "commas for thousands": spelled(['"1,200.50"', '"1,210.25"', '"1,190"'], separator=","),
    "spaces for thousands": spelled(["1 200,5", "1\xa0210,25", "1\u202f190"]),
    "Swiss": spelled(["1'200.5", "1’210.25", "1'190"]),
    "dollars": spelled(["$1200.5", "$ 1210.25 ", "$1190"], separator=","),
    "euros": spelled(["1200,5 €", "1210,25 €", "1190 €"]),
    "codes": spelled(["USD 1200.5", "USD 1210.25", "USD 1190"]),
    "rupees": spelled(["₹1,200.5", "₹1,210.25", "₹1,190"], ["1,500", "20,00,000", 30]),
    "zlotys": spelled(["1200,5 zł", "1210,25 zł", "1190 zł"]),
    "exponents": spelled(["1.2005E+03", "1.21025e3", "1190"]),
    "multiples": spelled(CLOSES, ["1.5K", "0.002B", "0.03 k"]),
    "multiples with commas": spelled(["1200,5", "1210,25", "1190"], ["1,5K", "2M", "30"]),
}


@pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)
def test_every_kind_gives_the_same_bars(read, text):
    prices = read(text)
    assert (prices.symbols, dates(prices), closes(prices)) == (("X",), DAYS, CLOSES)
    assert prices.volume["X"].tolist() == pytest.approx([1500, 2e6, 30])


def test_gzip(read):
    prices = read(gzip.compress(CLEAN.encode()), "X.csv.gz")
    assert (prices.symbols, closes(prices)) == (("X",), CLOSES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["é", "€STR", "Coca-Cola®", "£", "Société Générale", "ÆØÅ"])
def test_text_is_read_in_its_own_encoding(read, name, encoding):
    mark = "\ufeff" * (encoding == "utf-16-be")
    text = f"{mark}Date,{name},X\n2024-01-12,1,2\n2024-01-15,1,2\n"
    assert read(text.encode(encoding)).symbols == (name, "X")


def test_one_accented_byte_at_the_end_of_a_long_file(read):
    text = CLEAN + ROWS[1] * 5000 + "© A Vendor of Prices\n"
    assert closes(read(text.encode("cp1252"))) == CLOSES


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Газпром"), ("utf-16-le", "é")])
def test_another_encoding_can_be_stated(read, encoding, name):
    text = f"Date,{name},X\n2024-01-12,1,2\n"
    assert read(text.encode(encoding), encoding=encoding).symbols == (name, "X")


def test_only_the_first_of_several_titled_tables_is_read(read):
    prices = read(
        "Made from a database.\r\n\r\n,Lo,Hi\r\n192607,  2.5,  3\r\n192608,  2.6,  4\r\n\r\n"
        " Annual: January-December \r\n,Lo,Hi\r\n  1927,  9,  9\r\n"
    )
    assert (dates(prices), prices.close["Lo"].tolist()) == (
        ["1926-07-31", "1926-08-31"],
        [2.5, 2.6],
    )
    assert any("first table" in note and "Annual" in note for note in prices.notes)


def test_a_mark_that_could_be_either_needs_the_option(read):
    text = spelled(["1.200", "1.210", "1.190"])
    with pytest.raises(DataError, match=r"row 2, column 'Close': '1\.200'.*decimal="):
        read(text)
    assert closes(read(text, decimal=",")) == [1200, 1210, 1190]
    assert closes(read(text, decimal=".")) == [1.2, 1.21, 1.19]


def test_a_stated_mark_yields_to_a_file_that_rules_it_out_but_not_to_a_typo(read):
    assert closes(read(CLEAN, decimal=",")) == CLOSES
    with pytest.raises(DataError, match=r"row 4, column 'Close': '1\.19'"):
        read(spelled(["1.200", "1.210", "1.19"]), decimal=",")


BAD = {
    "conflict": (CLEAN + "2024-01-15,1211,2000000\n", r"row 5 .*'Close'.*1211 here.* row 3"),
    "zero": (CLEAN.replace("1190", "0"), r"row 4 \(2024-01-16\), column 'Close'.*above zero"),
    "negative": (CLEAN.replace("1190", "-2"), r"row 4 .*'Close'.*price of -2"),
    "in brackets": (CLEAN.replace("1190", "(2)"), r"row 4 .*'Close'.*price of -2"),
    "infinite": (CLEAN.replace("1190", "inf"), r"row 4 .*'Close'.*finite"),
    "text": (CLEAN.replace("1190", "halted"), r"row 4, column 'Close': 'halted' is not a number"),
    "text first": (CLEAN.replace("1200.5", "#REF!"), r"row 2, column 'Close': '#REF!'"),
    "text after gaps": ("T\n\n" + CLEAN + "\n2024-01-17,x,1\n", r"row 8, column 'Close'"),
    "mixed marks": (spelled(["1200.5", "1210.25", "1190,5"]), r"row 4, column 'Close'"),
    "no date": (CLEAN.replace("2024-01-15", ""), r"row 3, column 'Date'.*missing"),
    "no such date": (CLEAN.replace("01-15", "02-30"), r"row 3, column 'Date': '2024-02-30'"),
    "extra cell": (CLEAN.replace("1210.25", "1,210.25"), r"row 3, column 'Volume'.*4 cells"),
    "cut in a price": (CLEAN[:-6], r"row 4, column 'Volume'.*cut short"),
    "cut in a date": (CLEAN[:-12], r"row 4, column 'Close'.*cut short"),
    "cut in a year": (CLEAN[:-16], r"row 4, column 'Close'.*cut short"),
    "cut after a comma": (CLEAN[:-3], r"row 4, column 'Volume'.*cut short"),
    "cut in a quote": (KINDS["all quoted"][:-3], r"row 4, column 'Volume'.*cut short"),
    "cut in the last price": ("Date,Close\n2024-01-12,1200.5\n2024-01-15,12", "row 3.*cut short"),
    "cut in a volume": ("Date,Close,Volume\n2024-01-12,5,2000000\n2024-01-15,5,21", "cut short"),
    "cut in dollars": ("Date,Close\n2024-01-12,$15.1\n2024-01-15,$1", "row 3.*cut short"),
    "cut in decimals": ("Date,Close\n2024-01-12,12.50\n2024-01-15,12.4", "row 3.*cut short"),
    "empty": ("", "it is empty"),
    "header only": (HEADER, "no row with a date and a number"),
    "web page": ("<html><body>Too many requests</body></html>", "it starts '<html>"),
    "two currencies": (spelled(["$1200.5", "€1210.25", "$1190"]), r"row 3 in €"),
}


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_bad_data_names_the_file_the_row_and_the_column(read, text, message):
    with pytest.raises(DataError, match=rf"X\.csv.*{message}"):
        read(text)


def test_an_error_far_into_a_large_file_has_its_row(read):
    rows = [f"{1_700_000_000 + 60 * minute},100.125,1000000\n" for minute in range(200_000)]
    rows[190_000] = rows[190_000].replace("100.125", "oops")
    with pytest.raises(DataError, match="row 190002, column 'Close'"):
        read(HEADER + "".join(rows) + "A footer\n")


def test_a_stated_order_yields_to_a_file_that_rules_it_out_but_not_to_a_typo(read):
    january = "Date,Close\n" + "".join(f"01/{day:02}/2024,1\n" for day in range(1, 32))
    assert dates(read(january, dayfirst=True))[1] == "2024-01-02"
    typo = "Date,Close\n01/02/2024,1\n01/03/2024,1\n01/04/2024,1\n01/17/2024,1\n"
    with pytest.raises(DataError, match="row 5, column 'Date': '01/17/2024'"):
        read(typo, dayfirst=True)

"""One made-up account, as brokers export it: 10 AAA, 1,200 BBB and 500 in cash."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester import DataError, next_orders
from backtester.data import sample
from backtester.run.holdings import read_holdings
from backtester.signals import Hold
from tests.markets import table

SCHWAB = """"Positions for All-Accounts as of 04:00 PM ET, 2024/01/10"

"Individual ...001"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Ratings","Security Type",
"AAA","FIRST FUND","10","$100.00","$1,000.00","B","ETF",
"BBB","TOTAL SECOND FUND","1,000","$2.00","$2,000.00","--","ETF",
"ZZVXX","PRIME ADVANTAGE","300","$1.00","$300.00","--","Cash and Money Market",
"Cash & Cash Investments","--","--","--","$200.00","--","Cash and Money Market",
"Account Total","--","--","--","$3,500.00","--","--",

"Roth ...002"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Ratings","Security Type",
"BBB","TOTAL SECOND FUND","200","$2.00","$400.00","--","ETF",
"Cash & Cash Investments","--","--","--","--","--","Cash and Money Market",
"Positions Total","","--","--","$400.00","--","--",
"""
FIDELITY = """Account Number,Account Name,Symbol,Description,Quantity,Last Price,Last Price Change,\
Current Value,Percent Of Account,Type
100001,Individual,ZZAXX**,HELD IN MONEY MARKET,,,,$560.00,14.4%,Cash,
100001,Individual,AAA,FIRST FUND,10.000,$100.00,+$1.20,"$1,000.00",25.6%,Cash,
100001,Individual,Pending Activity,,,,-$50.00,,,,
200002,ROTH IRA,BBB,SECOND FUND,1200,$2.00,-$0.01,$2400.00,100%,Margin,
200002,ROTH IRA,Pending activity,,,,,$-10.00,,,

"The data in this spreadsheet, such as it is, is for your own use."
"Date downloaded Jan-10-2024 8:05 a.m ET"
"""
FIDELITY_STATEMENT = """Account Type,Account,Beginning mkt Value,Ending mkt Value
Individual,X00000001,3800.00,3900.00

Symbol/CUSIP,Description,Quantity,Price,Beginning Value,Ending Value,Cost Basis

100001
Stocks
AAA,FIRST FUND ,10.00000,100.00000,950.00,1000.00,900.00
BBB,SECOND FUND ,1200.00000,2.00000,unavailable,2400.00,1800.00
Subtotal of Stocks,,,,,3400.00,2700.00,,,,

X00000001
Core Account
QZZFQ,DEPOSIT AT A BANK q,500.00000,1.00000,400.00,500.00,not applicable
SubTotal of Core Account,,,,,500.00,,,,,
"""
VANGUARD = """Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
11110000,FIRST FUND,AAA,10,100,1000,
11110000,FEDERAL MONEY MARKET INVESTOR,ZZFXX,425,1,425,

22220000,TOTAL SECOND FUND,BBB,1200,2,2400,
22220000,CASH,null,75,1,75,


Account Number,Trade Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,
11110000,2024-01-03,Buy,FIRST FUND,AAA,4,100,-400,
11110000,2024-01-04,Funds Received,CASH,,0,1,400,
"""
DEGIRO_ROWS = """
CASH & CASH FUND & FTX CASH (EUR),,,,EUR,"408,00","408,00"
CASH & CASH FUND & FTX CASH (USD),,,,USD,"100,00","92,00"
FIRST FUND,AAA,10,"100,00",EUR,"1000,00","1000,00"
TOTAL SE,BBB,1200,"2,00",EUR,"2400,00","2400,00"
"""
DEGIRO = {
    "en": "Product,Symbol/ISIN,Amount,Closing,Local value,,Value in EUR",
    "nl": "Product,Symbool/ISIN,Aantal,Slotkoers,Lokale waarde,,Waarde in EUR",
    "de": "Produkt,Symbol/ISIN,Anzahl,Schlußkurs,Wert,,Wert in EUR",
    "fr": "Produit,Ticker/ISIN,Quantité,Clôture,Devise,,Montant en EUR",
    "es": "Producto,Symbol/ISIN,Cantidad,Precio de,Valor local,,Valor en EUR",
    "it": "Prodotto,Codice,Quantità,Ultimo,Valore,,Valore in EUR",
    "pt": "Produto,Símbolo/ISIN,Quant.,Preço,Valor,,Valor em EUR",
    "pl": "Produkt,Symbol/ISIN,Suma,Kurs,Lokalna wartość,,Wartość w EUR",
}
ACTIVITY = """Statement,Header,Field Name,Field Value
Statement,Data,Period,"January 10, 2024"
Net Asset Value,Header,Asset Class,Prior Total,Current Long,Current Total
Net Asset Value,Data,Cash ,900,500,500
Net Asset Value,Data,Total,3800,3900,3900
Cash Report,Header,Currency Summary,Currency,Total,Securities,
Cash Report,Data,Starting Cash,Base Currency Summary,900,900,
Cash Report,Data,Ending Cash,Base Currency Summary,500,500,
Cash Report,Data,Ending Settled Cash,Base Currency Summary,900,900,
Cash Report,Data,Ending Cash,EUR,100,100,
Cash Report,Data,Ending Cash,USD,390,390,
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Close Price,Value
Open Positions,Data,Summary,Stocks,USD,AAA,10,100,1000
Open Positions,Data,Lot,Stocks,USD,AAA,6,100,600
Open Positions,Data,Lot,Stocks,USD,AAA,4,100,400
Open Positions,Data,Summary,Stocks,USD,BBB,"1,200",2.01,2412
Open Positions,Total,,Stocks,USD,,,,3412
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,Proceeds
Trades,Data,Order,Stocks,USD,AAA,"2024-01-10, 10:00:00",4,-400
Securities Lent,Header,Asset Category,Currency,Symbol,Quantity,Value
Securities Lent,Data,Stocks,USD,BBB,-100,200
"""
FLEX = """"BOF","U0000001","Daily","2","20240110"
"BOS","CRTT","Cash Report"
"ClientAccountID","CurrencyPrimary","StartingCash","EndingCash"
"U0000001","BASE_SUMMARY","900","500"
"U0000001","USD","900","500"
"EOS","CRTT","2","1000"
"BOS","POST","Position; trade date basis"
"Symbol","ISIN","ReportDate","Quantity","MarkPrice","PositionValue","Side","LevelOfDetail"
"AAA","XX0000000AA1","20240110","10","100","1000","Long","SUMMARY"
"AAA","XX0000000AA1","20240110","10","100","1000","Long","LOT"
"BBB","XX0000000BB2","20240110","1200","2","2400","Long","SUMMARY"
"EOS","POST","3","4400"
"EOF","U0000001"
"""
FLEX_WITH_CODES = """HEADER,POST,ClientAccountID,Symbol,Quantity,PositionValue
DATA,POST,U0000001,AAA,10,1000
DATA,POST,U0000001,BBB,1200,2400
HEADER,TRNT,ClientAccountID,Symbol,Buy/Sell,Quantity
DATA,TRNT,U0000001,AAA,SELL,-3
HEADER,CRTT,ClientAccountID,CurrencyPrimary,LevelOfDetail,EndingCash
DATA,CRTT,U0000001,USD,BaseCurrency,500
DATA,CRTT,U0000001,USD,Currency,500
"""
EXPORTS = {
    "Schwab": SCHWAB,
    "Fidelity": FIDELITY,
    "Fidelity's statement": FIDELITY_STATEMENT,
    "Vanguard": VANGUARD,
    **{f"DEGIRO {language}": header + DEGIRO_ROWS for language, header in DEGIRO.items()},
    "activity statement": ACTIVITY,
    "flex query": FLEX,
    "flex query with codes": FLEX_WITH_CODES,
    "trades": "Date,Action,Symbol,Quantity\n2024-01-02,Buy,AAA,25\n2024-01-03,Sell,AAA,15\n"
    "2024-01-03,BUY,BBB,1200\n,,Cash,500\n",
    "typed": 'Ticker;Name;Units\naaa;"A®, b";10,0\nBBB;;1.200\nCash (EUR);;500 €\nTotal;;1.710\n',
}


@pytest.fixture
def read(tmp_path):
    def read(content, cash=None, symbols=("AAA", "BBB"), name="held.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        shares, cash, notes = read_holdings(tmp_path / name, cash, symbols)
        return shares.tolist(), cash, " ".join(notes)

    return read


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_every_export_is_the_same_account(read, text):
    assert read(text)[:2] == ([10, 1200], 500)
    assert read(text.replace("\n", "\r\n").encode("utf-16"))[:2] == ([10, 1200], 500)


@pytest.mark.parametrize("text", [SCHWAB, FIDELITY, VANGUARD, ACTIVITY])
def test_an_export_saved_again_by_a_spreadsheet(read, text):
    frame = pd.DataFrame([dict(enumerate(row)) for row in csv.reader(io.StringIO(text))])
    assert read(frame.to_csv(sep=";", header=False, index=False))[:2] == ([10, 1200], 500)
    frame.to_excel(book := io.BytesIO(), header=False, index=False)
    assert read(book.getvalue(), name="held.xlsx")[:2] == ([10, 1200], 500)


def test_a_stored_number_has_no_thousands_mark(read):
    frame = pd.DataFrame({"symbol": ["AAA", "BBB"], "shares": [1.234, 2], "price": ["1,5", "2,5"]})
    frame.to_excel(book := io.BytesIO(), index=False)
    assert read(book.getvalue(), 0, name="held.xlsx")[0] == [1.234, 2]
    assert read(frame.to_parquet(), 0, name="held.parquet")[0] == [1.234, 2]


def test_the_notes_say_what_was_counted(read):
    assert "ZZAXX** 560.00; Pending Activity -50.00; Pending activity -10.00" in read(FIDELITY)[2]
    assert "the accounts 11110000, 22220000, which are added up" in read(VANGUARD)[2]
    assert "from the table at row 9" in read(VANGUARD)[2]
    assert "2 tables of positions" in read(SCHWAB)[2]
    assert (
        "positions in EUR, USD"
        in read(DEGIRO["en"] + DEGIRO_ROWS.replace('0",EUR', '0",USD', 1))[2]
    )
    assert read("symbol,shares\nAAA,1\ncash,2\n")[2] == ""


def test_stated_cash_replaces_the_file_s(read):
    assert read(ACTIVITY, cash=500)[1:] == (500, "")
    assert read(ACTIVITY, cash=7)[1:] == (
        7,
        "The stated cash of 7.00 replaces the file's: row 8 500.00.",
    )


def test_the_notes_reach_the_orders(tmp_path):
    (tmp_path / "held.csv").write_text(SCHWAB)
    orders = next_orders(table(AAA=[99, 100], BBB=[2, 2]), Hold(), holdings=tmp_path / "held.csv")
    assert orders.equity == 3900
    assert any("ZZVXX 300.00" in note for note in orders.notes)


def test_a_flex_query_in_xml(read):
    xml = """<FlexQueryResponse queryName="Daily"><FlexStatement accountId="U0000001">
    <CashReportCurrency currency="BASE_SUMMARY" startingCash="900" endingCash="500"/>
    <CashReportCurrency currency="USD" startingCash="900" endingCash="500"/>
    <OpenPositions>
    <OpenPosition symbol="AAA" position="10" side="Long" levelOfDetail="SUMMARY"/>
    <OpenPosition symbol="AAA" position="10" side="Long" levelOfDetail="LOT"/>
    <OpenPosition symbol="BBB" position="-1.234" side="Short" levelOfDetail="SUMMARY"/>
    </OpenPositions><Trade symbol="AAA" quantity="4" buySell="BUY"/>
    </FlexStatement></FlexQueryResponse>"""
    assert read(xml, name="held.xml")[:2] == ([10, -1.234], 500)
    with pytest.raises(DataError, match="cut short"):
        read(xml[:-40], name="held.xml")


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity,L/S\nAAA,100,L\nBBB,50,S\n",
        "Symbol,Quantity\nLong positions\nAAA,100\nShort positions\nBBB,50\n",
        "Shorts\nSymbol,Quantity\nBBB,50\n\nLongs\nSymbol,Quantity\nAAA,100\n",
        "Symbol,Quantity,Value\nShort-term bonds\nAAA,100,1\nBBB,-50,-1\n",
    ],
)
def test_other_ways_to_mark_a_short(read, text):
    assert read(text, 0)[0] == [100, -50]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Symbol,Quantity,Short?\nAAA,10,No\nBBB,5,Yes\n", "may mark shorts"),
        ("Symbol,Quantity,Short Quantity\nAAA,10,0\nBBB,0,5\n", "may mark shorts"),
        ("Symbol,Quantity,Side\nAAA,-10,Long\n", "contradicts"),
        ("Symbol,Quantity,Value\nBBB,5,($50.00)\n", "negative value"),
        ("Symbol,Position\nAAA,$1000\n", "is money"),
        ("Symbol,Amount\nAAA,1000\n", "one headed shares"),
        ('Symbol,Shares,Note\nAAA,10,"mine\nBBB,5,x\n', "row 2 opens a quote"),
    ],
)
def test_shares_that_are_in_doubt_are_refused(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text, 0)


@pytest.mark.parametrize("header", ["Side", "Long/Short", "Buy/Sell", "Type", "Position"])
@pytest.mark.parametrize("short", ["Short,50", "SHORT,-50", "Sell,50"])
def test_a_side_gives_the_sign(read, header, short):
    assert read(f"Symbol,{header},Quantity\nAAA,Long,100\nBBB,{short}\n", 0)[0] == [100, -50]


def test_a_short_holding_period_is_no_side(read):
    assert read("Symbol,Term,Quantity\nAAA,Long,100\nBBB,Short,50\n", 0)[0] == [100, 50]


def test_assets_that_are_named_like_something_else(read):
    symbols = ("CASH", "USD", "NA", "SUM", "ZZAXX", "BRK-B", "0700", "XX0000000AA1")
    rows = "CASH,,1\nUSD,,2\nNA,,3\nSUM,,4\nZZAXX,,5\nBRK B,,6\n0700,,7\nA,XX0000000AA1,8\n"
    assert read(f"Symbol,ISIN,Shares\n{rows}", 0, symbols)[0] == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    "row",
    [
        "ZZZ,A fund,5,20,100",
        "ZZZ,A fund,,,100",
        "ZZZ",
        "AAA",
        "AAA;5",
        "AAA,A fund,five,,",
        ",Total Bond Market,5,20,100",
        ",,5,20,100",
        "ZZZ,Money market ETF,5,140,700",
        "CASH,A bank,5,,350",
        "AAA 01/17/2025 200 C,CALL,1,5,500",
    ],
)
def test_no_position_is_dropped_or_taken_for_cash(read, row):
    with pytest.raises(DataError, match="row 2"):
        read(f"Symbol,Name,Shares,Price,Value\n{row}\nBBB,,1,2,2\n", 0)


@given(
    st.lists(st.tuples(st.sampled_from("AB"), st.integers(-(10**8), 10**8)), min_size=1), st.data()
)
def test_lots_add_up_however_they_are_written(tmp_path_factory, lots, data):
    marks = str.maketrans(data.draw(st.sampled_from([{}, {",": ".", ".": ","}, {",": " "}])))
    separator = data.draw(st.sampled_from(",;\t"))
    rows = [(symbol, f"{cents / 100:,.2f}".translate(marks)) for symbol, cents in lots]
    with (path := tmp_path_factory.getbasetemp() / "lots.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("symbol", "shares"), *rows])
    wanted = [sum(cents for symbol, cents in lots if symbol == one) / 100 for one in "AB"]
    assert read_holdings(path, 0, ("A", "B")).shares == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("header", ["side", "sign"])
def test_a_side_may_be_a_number(tmp_path, header):
    path = tmp_path / "held.csv"
    path.write_text(f"symbol,{header},shares\nAAA,1,10\nBBB,-1,5\ncash,,100\n")
    assert read_holdings(path, None, ("AAA", "BBB")).shares.tolist() == [10, -5]


def test_holdings_in_another_encoding_are_read_once_it_is_named(tmp_path):
    path = tmp_path / "held.csv"
    path.write_text("symbol,shares\nKO,10\ncash,100\n", "utf-16-le")
    prices = sample("KO")
    with pytest.raises(DataError, match="utf-16-le"):
        next_orders(prices, Hold(), holdings=path)
    orders = next_orders(prices, Hold(), holdings=path, encoding="utf-16-le")
    assert orders.equity == pytest.approx(100 + 10 * prices.close["KO"].iloc[-1])

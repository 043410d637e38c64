"""Each refusal of a file is followed as it is worded, in Python and on the command line."""

import gzip
import io
import json
import re
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

from backtester import DataError, Result, backtest, next_orders
from backtester.data import load, load_rate
from backtester.games import read_bankroll, read_races
from backtester.signals import Hold, Precomputed

PRICES = "Date,Close\n2024-01-01,10.5\n2024-02-01,11.5\n2024-03-01,12.5\n"
EITHER_ORDER = "Date,Close\n01/01/2024,10.5\n01/02/2024,11.5\n01/03/2024,12.5\n"
EITHER_MARK = "Date;Close\n2024-01-01;1.050\n2024-02-01;1.150\n2024-03-01;1.250\n"
HELD = "Symbol,Shares\nX,8\ncash,900\n"  # worth 1,000
RACES = "winner,A,B\nA,1.875,2.125\nB,1.875,2.125\nA,1.875,2.125\n"
RUNNERS = "race,horse,odds,won\n1,A,1.875,1\n1,B,2.125,0\n"
STRAY = "winner,A,B,Going\nA,1.875,2.125,7\nB,1.875,2.125,7\n"
BETS = "bankroll,fraction\n1000,0.1\n1100,0.1\n990,0.2\n1200,\n"


def zipped(**members):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name.replace("_", "."), data)
    return content.getvalue()


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def prices(name, **options):
    return load(name, **options).close.iloc[-1].item()


def holdings(name, **options):
    return next_orders("X.csv", Hold(), holdings=name, **options).equity


def cash_rate(name, **options):
    rate = load_rate(name, **options) if options else name
    return backtest("X.csv", lambda bars: 0.0, cash_rate=rate).equity.iloc[-1] > 100_000


def benchmark(name, **options):
    return bool(backtest("X.csv", Hold(), benchmark=load(name, **options) if options else name))


def races(name, **options):
    return read_races(name, **options).odds.iloc[0].tolist()


def bankroll(name, **options):
    return read_bankroll(name, **options)[0].iloc[-1]


COMMANDS = {
    prices: ("check", "{}"),
    holdings: ("orders", "X.csv", "--holdings", "{}"),
    cash_rate: ("run", "X.csv", "--cash-rate", "{}"),
    benchmark: ("run", "X.csv", "--benchmark", "{}"),
    races: ("race", "{}", "--learner", "Laplace"),
    bankroll: ("bet", "{}"),
}
RIGHT = {prices: 12.5, holdings: 1000, cash_rate: True, benchmark: True}
RIGHT |= {races: [1.875, 2.125], bankroll: 1200}

# The reader, the file, the words of the advice, and the file once they are followed.
EDITS = [
    (prices, PRICES.encode("utf-16-le"), "Save it as CSV UTF-8", PRICES),
    (prices, ("Ť\n" + PRICES).encode("cp1250"), "Save it as CSV UTF-8", "Ť\n" + PRICES),
    (prices, "Date,Close\n", "a header such as Date,Close", PRICES),
    (prices, PRICES.replace(",11.5", ""), "complete or delete the row", PRICES),
    (prices, PRICES.replace("11.5", "11,5"), "Put quotes", re.sub(r"(\d+)\.5", r'"\1,5"', PRICES)),
    (prices, PRICES[:-4], "Fetch it again", PRICES),
    (prices, PRICES.replace(".5\n2", ".50\n2")[:-1], "with a line break", PRICES),
    (prices, PRICES.replace("11.5", "x"), "empty the cell", PRICES.replace("11.5", "")),
    (prices, PRICES.replace("02-01", "02-31"), "Correct or delete the row", PRICES),
    (prices, "Date,Close\n1,10.5\n2,12.5\n", "Write 2024-01-31", PRICES),
    (prices, "Date,Close\nJan-14,10.5\nJan-15,12.5\n", "Write the dates in full", PRICES),
    (holdings, HELD.encode("utf-16-le"), "Save it as CSV UTF-8", HELD),
    (holdings, "Fund,Number\nX,8\n", "headed symbol and one headed shares", HELD),
    (holdings, "Symbol,Shares\nX,8\n", "a row named cash", HELD),
    (holdings, HELD.replace("X", "XX00001"), "change the name to one of these", HELD),
    (holdings, HELD + "Y,5\n", "leave the position out", HELD),
    (holdings, HELD.replace("8", ""), "Give the shares", HELD),
    (holdings, HELD.replace("X", ""), "Fill it in", HELD),
    (holdings, HELD.replace("8", "8x"), "Correct it", HELD),
    (holdings, HELD.replace("8", "8,00"), "Put quotes", HELD.replace("8", '"8,00"')),
    (holdings, "Symbol,Shares,Shares\nX,8,9\n", "Keep one", HELD),
    (holdings, "Symbol,Shares,Price\ncash,900,1\nX,8", "complete the row", HELD),
    (holdings, "Symbol,Shares,Type\nX,8,Call\n", "delete the row", HELD),
    (holdings, "Symbol,Shares,As of\nX,7,1 May\nX,8,2 May\n", "rows of one day", HELD),
    (
        holdings,
        "Symbol,Shares,Side\nX,8,Own\ncash,900,\n",
        "Write Long or Short",
        "Symbol,Shares,Side\nX,8,Long\ncash,900,\n",
    ),
    (
        holdings,
        "Symbol,Shares,Way\nX,8,Short\ncash,1100,\n",
        "Head it side",
        "Symbol,Shares,side\nX,8,Short\ncash,1100,\n",
    ),
    (races, RACES.replace("winner", "first"), "headed 'winner'", RACES),
    (races, RACES.replace("B,1.875", "B,"), "needs odds in every race", RACES),
    (races, "winner,A,B\nA,7/8,2\n", "Write 3 to 1 as 3/1", "winner,A,B\nA,7/8,9/8\n"),
    (races, STRAY, "as in 'A odds'", STRAY.replace("A,B,", "A odds,B odds,")),
    (races, RUNNERS.replace("race", "meet"), "headed 'race'", RUNNERS),
    (races, RUNNERS + "2,A,2,1\n2,B,2,1\n", "Leave dead heats out", RUNNERS),
    (bankroll, BETS.replace("bankroll", "money"), "headed 'bankroll'", BETS),
    (bankroll, BETS.replace("fraction", "stake"), "goes under 'fraction'", BETS),
]
# The reader, the file, and the advised option in Python and on the command line.
OPTIONS = [
    (prices, EITHER_ORDER, {"dayfirst": True}, ["--dayfirst"]),
    (prices, 'Date,Close\n2024-01-01,"12,500"\n', {"decimal": ","}, ["--decimal", ","]),
    (holdings, HELD.replace("8", '"8,000"'), {"decimal": ","}, ["--decimal", ","]),
    (holdings, "Symbol,Shares\nX,8\n", {"cash": 900}, ["--cash", "900"]),
    (holdings, "Symbol,Shares\nX,8\nEUR,400\nUSD,460\n", {"cash": 900}, ["--cash", "900"]),
    (cash_rate, EITHER_ORDER.replace("Close", "Rate (%)"), {"dayfirst": True}, ["--dayfirst"]),
    (cash_rate, EITHER_MARK.replace("Close", "Rate (%)"), {"decimal": "."}, ["--decimal", "."]),
    (benchmark, EITHER_ORDER, {"dayfirst": True}, ["--dayfirst"]),
    (benchmark, EITHER_MARK, {"decimal": "."}, ["--decimal", "."]),
    (races, STRAY, {"horses": ["A", "B"]}, ["--columns", "A,B"]),
    (races, "winner;A;B\nA;1.875;2.125\n", {"decimal": "."}, ["--decimal", "."]),
    (
        bankroll,
        "bankroll;stake\n1.000;100\n1.100;100\n1.000;200\n1.200;0\n",
        {"decimal": ","},
        ["--decimal", ","],
    ),
]


def refusal(cli, reader, name):
    """Both ways in give one message, but for how they name an option. Returns each."""
    with pytest.raises(DataError) as raised:
        reader(name)
    status, _, errors = cli(*(word.format(name) for word in COMMANDS[reader]))
    assert status == 1
    assert re.split(r"\w+=", str(raised.value))[0].strip() in errors
    return str(raised.value), errors


def succeeds(cli, reader, name, flags=(), **options):
    assert reader(name, **options) == RIGHT[reader]
    status, _, errors = cli(*(word.format(name) for word in COMMANDS[reader]), *flags)
    assert status == 0, errors


@pytest.fixture(autouse=True)
def _prices(cli):
    write("X.csv", PRICES)


@pytest.mark.parametrize(
    ("reader", "bad", "advice", "mended"), EDITS, ids=lambda x: getattr(x, "__name__", x)[:24]
)
def test_an_advised_edit(cli, reader, bad, advice, mended):
    write("Y.csv", bad)
    assert all(advice in message for message in refusal(cli, reader, "Y.csv"))
    write("Y.csv", mended)
    succeeds(cli, reader, "Y.csv")


@pytest.mark.parametrize(("reader", "text", "options", "flags"), OPTIONS)
def test_an_advised_option(cli, reader, text, options, flags):
    write("Y.csv", text)
    message, errors = refusal(cli, reader, "Y.csv")
    assert [f"{min(options)}=" in text for text in (message, errors)] == [True, False]
    assert [flags[0] in text for text in (message, errors)] == [False, True]
    assert {cash_rate: "load_rate(path", benchmark: "load(path"}.get(reader, "") in message
    succeeds(cli, reader, "Y.csv", flags, **options)


def test_the_options_of_a_file_of_scores_go_to_its_signal(cli):
    write("Y.csv", EITHER_ORDER.replace("Close", "X"))
    _, _, errors = cli("run", "X.csv", "--signal", "Precomputed('Y.csv')")
    assert "Precomputed(path," in errors
    assert "--dayfirst" not in errors
    assert cli("run", "X.csv", "--signal", "Precomputed('Y.csv', dayfirst=True)")[0] == 0
    assert Precomputed("Y.csv", dayfirst=True).rows.time[-1] == pd.Timestamp("2024-03-01")


def test_a_zip_file_of_several_tables_names_one(cli):
    write("Y.zip", zipped(a_csv=HELD, b_csv=HELD))
    succeeds(cli, holdings, refusal(cli, holdings, "Y.zip")[0].split()[-1])


@pytest.mark.parametrize(
    ("name", "bad", "advice", "new_name", "mended"),
    [
        ("Y.zip", zipped(Y_zip=zipped(Y_csv=PRICES)), "unpacked", "Y.zip", zipped(Y_csv=PRICES)),
        ("Y.zip", zipped(Y_csv=PRICES)[:-30], "fetch it again", "Y.zip", zipped(Y_csv=PRICES)),
        ("Y.gz", gzip.compress(PRICES.encode())[:-9], "fetch it again", "Y.csv", PRICES),
        ("Y.xls", PRICES, "save it as CSV", "Y.csv", PRICES),
    ],
    ids=["nested", "cut zip", "cut gzip", "misnamed"],
)
def test_a_file_of_the_wrong_kind(cli, name, bad, advice, new_name, mended):
    write(name, bad)
    assert advice in refusal(cli, prices, name)[0]
    write(new_name, mended)
    succeeds(cli, prices, new_name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_no_file_of_a_command_needs_its_encoding_stated(cli, encoding):
    write("held.csv", "symbol,name,shares\nX,Coca-Cola®,8\ncash,,900\n".encode(encoding))
    write("rate.csv", "€STR\nDate,Rate (%)\n2023-12-29,1\n".encode(encoding))
    write("races.csv", "winner,Été,B\nÉté,1.875,2.125\n".encode(encoding))
    write("bets.csv", "bankroll;stake\n1000 €;100 €\n1100 €;100 €\n1200 €;\n".encode(encoding))
    files = ("X.csv", "--holdings", "held.csv", "--cash-rate", "rate.csv")
    assert json.loads(cli("orders", *files, "--json")[1])["equity"] == 1000
    assert list(read_races("races.csv").odds) == ["Été", "B"]
    assert bankroll("bets.csv") == 1200


def real_account_with(cli, flag, text):
    closes = pd.DataFrame({"A": 10.0}, pd.bdate_range("2020-01-02", "2020-02-20"))
    command = "run", "p.csv", flag, "other.csv", "--save", "kept.run"
    assert "--dayfirst" in cli(*command, files={"p.csv": closes.to_csv(), "other.csv": text})[2]
    assert cli(*command, "--dayfirst")[0] == 0
    return Result.load("kept.run").real


def test_dayfirst_reaches_a_price_index(cli):
    real = real_account_with(cli, "--inflation", "Date,CPI\n02/12/2019,100\n03/02/2020,110\n")
    assert real["price_level"]["2020-01-31":"2020-02-03"].tolist() == [1, 1.1]


def test_dayfirst_reaches_a_universe(cli):
    real = real_account_with(cli, "--universe", "symbol,start,end\nA,03/02/2020,\n")
    assert real.index[0] == pd.Timestamp("2020-02-03")

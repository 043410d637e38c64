import json
from pathlib import Path

import pandas as pd
import pytest

from backtester.data import sample

EXAMPLES = Path(__file__).parents[2] / "examples"
PRICES = 'prices = "p.csv"\n'
FLAT = "def flat(bars):\n    print('noise')\n    return [1, 0]\n"


@pytest.fixture
def with_file(cli, tmp_path):
    """Run a command on a strategy file in another folder."""
    folder = tmp_path / "Ann's"
    folder.mkdir()
    close = sample("KO", "PEP").close[-90:].rename(columns={"PEP": "PEP.B"})
    close.to_csv(folder / "p.csv")
    (close * 0 + 0.5).to_csv(folder / "w.csv")
    (folder / "my.py").write_text(FLAT)

    def run(text, *arguments):
        (folder / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli(*arguments or ["run"], "--strategy", "Ann's/s.toml", "--json")

    return run


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("weights = {KO = 60, PEP.B = 40}", ["--weights", "KO=60,PEP.B=40"]),
        ('[weights]\nKO = "60%"\n"PEP.B" = "40%"', ["--weights", "KO=60,PEP.B=40"]),
        ('weights = "w.csv"', ["--weights", "Ann's/w.csv"]),
        ("signal = \"Precomputed('w.csv')\"", ["--signal", 'Precomputed("Ann\'s/w.csv")']),
        ('signal = "my.py:flat"', ["--signal", "Ann's/my.py:flat"]),
        ("signal = {RSI = {period = 5}}", ["--signal", "RSI(period=5)"]),
        ("start = 2022-10-03\nend = 2022", ["--start", "2022-10-03", "--end", "2022"]),
        ("rebalance = [2022-10-03, 2022-11-01]", ["--rebalance", "2022-10-03,2022-11-01"]),
        ("rebalance = 5\ncash_rate = 0.02", ["--rebalance", "5", "--cash-rate", "0.02"]),
        ("[costs]\nslippage_bps = 9", ["--costs", "Costs(slippage_bps=9)"]),
        (
            "[rules]\nStopLoss = 0.01\nWholeShares = true",
            ["--rule", "StopLoss(0.01)", "--rule", "WholeShares"],
        ),
        ('watch = ["KO"]\nunadjusted = true', ["--watch", "KO", "--unadjusted"]),
        ("splits = {PEP.B = {2022-10-03 = 1}}", ["--splits", "PEP.B@2022-10-03=1"]),
        ('holdings = "h.csv"\ntrain = 9\ngrid = {a = [1, 2]}', []),
    ],
)
def test_a_key_is_its_flag(with_file, cli, text, flags):
    status, out, errors = with_file(PRICES + text)
    assert status == 0, errors
    assert json.loads(out) == json.loads(cli("run", "Ann's/p.csv", *flags, "--json")[1])


def test_flags_overrule_the_file(with_file):
    text = 'yahoo = ["NONE"]\nweights = {KO = 100}\ncapital = 5\nfill = "close"\n'
    flags = ("run", "Ann's/p.csv", "--signal", "RSI(5)", "--capital", "7")
    terms = json.loads(with_file(text, *flags)[1])["assumptions"]
    assert (terms["signal"][:3], terms["capital"], terms["fill"]) == ("RSI", 7, "close")


def test_a_file_saved_on_windows(with_file):
    text = PRICES + "capital = 5\n"
    assert with_file(("\ufeff" + text).replace("\n", "\r\n"))[:2] == (0, with_file(text)[1])


def test_other_commands_take_lists(with_file):
    text = PRICES + 'signals = ["RSI(5)", "Hold"]\n'
    assert "RSI(5)" in with_file(text, "compare")[1]
    text = PRICES + 'signal = "RSI(n)"\n[grid]\nn = [5, 9]\n'
    assert with_file(text, "sweep")[0] == 0
    status, out, _ = with_file(
        'rebalance = "once"\n' + text, "sweep", "--grid", "n=5", "--grid", "rebalance=2,3"
    )
    assert (status, '"rebalance": 3' in out) == (0, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PRICES + 'rebalence = "monthly"', "Did you mean rebalance?"),
        (PRICES + "rebalance = monthly", "is not TOML: Invalid value (at line 2"),
        (PRICES + 'capital = "much"', "s.toml, capital: "),
        (PRICES + 'adjusted = "no"', "true or false"),
        (PRICES + 'signal = ["Hold", "RSI"]', "takes one, not 2"),
        (PRICES + '[weights]\nKO = 1\nrebalance = "once"', "Move it above"),
        (PRICES + '[sizer]\nname = "Kelly"', "names no class"),
        (PRICES + "cash_rate = 0\ncash-rate = 0", "sets cash-rate twice"),
        (PRICES + "signal = \"__import__('os').getcwd()\"", "not a plain value"),
        (PRICES.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused(with_file, text, message):
    status, _, errors = with_file(text)
    assert (status, message in errors) == (1, True), errors


def test_the_example(cli):
    strategy = ("--strategy", str(EXAMPLES / "monthly.toml"))
    assert json.loads(cli("run", *strategy, "--json")[1])["start"].startswith("2015-01-02")
    holdings = ("--holdings", str(EXAMPLES / "positions.csv"))
    status, out, _ = cli("orders", *strategy, *holdings, "--csv", "o.csv")
    orders = pd.read_csv("o.csv")
    assert (status, "nothing is sold" in out, (orders["order"] > 0).all()) == (0, True, True)
    assert 850 < orders["value"].sum() <= 1000


def test_currency_proxies_and_factors(with_file, cli, tmp_path):
    close = pd.read_csv(tmp_path / "Ann's/p.csv", index_col=0)
    close["KO"][30:].rename("NEW").to_csv(tmp_path / "Ann's/NEW.csv")
    close["KO"].pct_change().rename("Mkt-RF").to_csv(tmp_path / "Ann's/f.csv")
    pd.Series(1.25, close.index, name="Close").to_csv(tmp_path / "Ann's/EURUSD=X.csv")
    text = """prices = ["p.csv", "NEW.csv"]
        currency = "EUR"
        fx = {USD = "EURUSD=X.csv"}
        quoted_in = "USD"
        extend = {NEW = "KO"}
        weights = {NEW = 100}
        factors = "f.csv"
    """
    status, out, errors = with_file(text)
    assert status == 0, errors
    found = json.loads(out)
    assert found["currency_growth"]["currency"] == pytest.approx(0)
    assert found["factors"]["table"]["Mkt-RF"]["estimate"] == pytest.approx(1, abs=0.03)
    assert any("NEW is spliced from KO" in note for note in found["notes"])
    status, out, _ = cli("check", "--strategy", "Ann's/s.toml")
    assert (status, "converted to EUR" in out, "spliced" in out) == (0, True, True)

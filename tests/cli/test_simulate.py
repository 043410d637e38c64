"""`backtester simulate` and `safe-withdrawal-rate` give what Python does."""

import json

import pandas as pd
import pytest

from backtester import ParameterError, safe_withdrawal_rate, simulate
from backtester.cli.specs import build
from backtester.data import sample
from backtester.rules import Withdrawals

CLOSE = sample().close[["KO", "PEP"]].rename_axis("Date")
FILES = {"p.csv": CLOSE.to_csv()}
WEIGHTS = {"KO": 0.6, "PEP": 0.4}
FLAGS = "p.csv", "--weights", "KO=60,PEP=40", "--years", "5", "--paths", "6", "--seed", "3"


def test_simulate(cli):
    more = "--rule", "Withdrawals(20000)", "--fractions", "50%,1", "--csv", "a.csv", "--json"
    status, out, _ = cli("simulate", *FLAGS, *more, "--report", "a.html", files=FILES)
    future = simulate(CLOSE, WEIGHTS, years=5, paths=6, seed=3, rules=[Withdrawals(20_000)])
    assert status == 0
    assert json.loads(out)["trade_off"]["1.0"] == pytest.approx(future.summary.to_dict())
    assert pd.read_csv("a.csv")["final"].tolist() == pytest.approx(future.final.tolist())


def test_several_strategies(cli):
    status, out, _ = cli("simulate", *FLAGS, "--signal", "RSI(9)", "--csv", "a.csv", files=FILES)
    assert status == 0
    assert "RSI(9) ends ahead of KO=60,PEP=40" in " ".join(out.split())
    assert pd.read_csv("a.csv").groupby("strategy").size().tolist() == [6, 6]


def test_safe_withdrawal_rate(cli):
    _, out, _ = cli("safe-withdrawal-rate", *FLAGS, "--success", "50%", "--json", files=FILES)
    rate = safe_withdrawal_rate(CLOSE, WEIGHTS, years=5, paths=6, seed=3, success=0.5)
    assert json.loads(out)["rate"] == pytest.approx(rate)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--years", "60"], "needs 15 years of history"),
        (["--paths", "1000000000"], "1 to 100,000"),
        (["--fractions", "half"], "--fractions takes numbers"),
    ],
)
def test_refusals(cli, flags, message):
    status, _, err = cli("simulate", "p.csv", *flags, files=FILES)
    assert status == 1
    assert message in err


@pytest.mark.parametrize("rule", ["Deposits(1,500)", "Withdrawals(1,500,'monthly')"])
def test_a_comma_in_an_amount_is_not_read_as_a_number_of_bars(rule):
    with pytest.raises(ParameterError, match="Write the amount as 1500"):
        build(rule, "rule")
    assert build("Deposits(1, 500)", "rule").every == 500

"""`ManagementFee`, by hand and in every kind of run."""

import json

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from backtester import Costs, ParameterError, Result, Stream, backtest, sweep
from backtester.cli import app_for
from backtester.events import Fee
from backtester.rules import ManagementFee, WholeShares
from backtester.signals import Hold, Momentum
from tests.markets import lines, market, replay, table, walks

FEE = [ManagementFee(0.0365)]  # a basis point a day


@pytest.mark.parametrize("weights", [(0.6, 0.4), (0.3, 0.2), (1.5, 0.5), (1, -0.5), (0, 0)])
def test_it_accrues_by_the_day_and_the_book_keeps_its_weights(weights):
    close = table(start="2024-01-04", freq="B", A=[100] * 4, B=[10] * 4)  # over a weekend
    result = replay(close, dict(zip("AB", weights, strict=True)), rules=FEE, rebalance="once")
    assert result.equity.tolist() == approx(1000 * np.cumprod([1, 0.9999, 0.9997, 0.9999]), 1e-12)
    np.testing.assert_allclose(result.weights, [weights] * 4, atol=1e-12)


def test_the_verdict_does_not_blame_it_on_trading():
    result = replay(walks(600, 1, 0), {"A": 1}, rules=[ManagementFee(0.01)], rebalance="once")
    assert "Trading and the management fee cost 1.0% a year" in result.verdict.sentences[2]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_it_is_paid_in_full_and_never_borrowed(seed, whole):
    options = {"costs": Costs(1, 2, min_commission=1), "cash_rate": 0, "rebalance": 50}
    prices, rules = market(120, 4, seed, ragged=True), FEE + [WholeShares()] * whole
    result = backtest(prices, Hold(), rules=rules, **options)
    ledger, days = result.ledger, np.diff(result.equity.index) / np.timedelta64(1, "D")
    paid = -ledger["cash"][ledger["event"] == "management_fee"].sum()
    assert paid == approx(1e-4 * days @ result.equity.iloc[:-1])
    assert (result.capital + ledger.groupby("time")["cash"].sum().cumsum()).min() > -1e-6
    assert not whole or (ledger["shares"][ledger["event"] == "sold_to_pay"] % 1 == 0).all()


def test_what_cannot_be_raised_for_want_of_a_price_is_paid_later():
    close = table(A=[100, np.nan, 100], B=[1] * 3)
    result = replay(close, {"A": 1, "B": 0}, rules=FEE, rebalance="once")
    assert lines(result, "management_fee") == [(2, "", 0, 0, -0.2)]


def test_it_is_a_cost_in_the_decomposition_and_in_a_saved_result(tmp_path):
    close = walks(300, 2, 0)
    result = replay(close, {"A": 0.6, "B": 0.4}, rules=FEE)
    for run in (result, Result.load(result.save(tmp_path / "fee.run"))):
        growth = run.decompose()
        assert growth.terms["costs"] == approx(-1e-4 * (close.index[-1] - close.index[0]).days)
        assert growth.terms["rules"] == 0
        assert growth.by_asset["costs"].sum() == approx(growth.terms["costs"])


def test_a_stream_reports_it():
    stream = Stream("A", Hold(), rules=FEE, fill="close", costs=Costs.none(), cash_rate=0)
    stream.push("2024-01-01", [100])
    (fee,) = [event for event in stream.push("2024-01-03", [100]) if isinstance(event, Fee)]
    assert (fee.kind, fee.cash) == ("management_fee", approx(-20))


def test_a_sweep_pays_it():
    close, options = walks(200, 2, 1), {"rules": FEE, "cash_rate": 0, "start": "2015-03-02"}
    rows = sweep(close, lambda n: Momentum(n), {"n": [5, 9]}, progress=False, **options).table
    alone = [backtest(close, Momentum(n), **options).metrics["sharpe"] for n in (5, 9)]
    assert sorted(rows["sharpe"]) == approx(sorted(alone))


def test_the_command_line_takes_it(tmp_path):
    walks(50, 1, 0).rename_axis("date").to_csv(path := tmp_path / "prices.csv")
    words = f"--signal Hold --costs none --cash-rate 0 --json --rule {FEE[0]}".split()
    done = CliRunner().invoke(app_for(), ["run", str(path), *words])
    assert json.loads(done.stdout)["terms"]["costs"] == approx(-1e-4 * 69)


def test_a_percentage_is_refused():
    with pytest.raises(ParameterError, match=r"0\.01 is 1%"):
        ManagementFee(1)

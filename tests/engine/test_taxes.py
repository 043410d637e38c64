"""Taxes, against sums done by hand and against an independent lot ledger."""

import numpy as np
import pandas as pd
import pytest

from backtester import BacktestWarning, Costs, Result, Stream, backtest
from backtester.data import Prices, load
from backtester.errors import DataError, ParameterError
from backtester.events import Fee
from backtester.rules import Deposits, StopLoss, Taxes, WholeShares, Withdrawals
from backtester.signals import Hold
from tests.engine.reference_taxes import tax_by_year
from tests.markets import lines, market, one_asset, replay, table

pytestmark = pytest.mark.filterwarnings("ignore:Look-ahead")

METHODS = ["fifo", "lifo", "highest_cost", "average"]


def dated(closes):
    close = pd.DataFrame({"A": closes.values()}, pd.to_datetime(list(closes)), dtype=float)
    return Prices(close, includes_dividends=False)


@pytest.mark.parametrize(
    ("bought", "sold", "tax"),
    [
        ("2019-03-01", "2020-03-01", 400),
        ("2019-03-01", "2020-03-02", 100),
        ("2020-02-29", "2021-02-28", 400),
        ("2020-02-29", "2021-03-01", 100),
        ("2020-03-01", "2021-03-01", 400),
        ("2020-02-28", "2021-02-28", 400),
        ("2019-02-28", "2020-02-29", 100),
    ],
)
def test_a_gain_is_long_term_after_more_than_a_year(bought, sold, tax):
    prices = dated({bought: 10, sold: 20, "2022-01-03": 20, "2022-01-04": 20})
    result = replay(prices, {"A": [1, 0, 0, 0]}, rules=[Taxes(0.4, 0.1)])
    assert lines(result, "tax") == [(2, "", 0, 0, -tax)]
    assert result.decompose().terms["taxes"] == pytest.approx(np.log(1 - tax / 2000))


@pytest.mark.parametrize(("lots", "basis"), [*zip(METHODS, [10, 20, 40, 70 / 3], strict=True)])
def test_each_method_picks_its_lot(lots, basis):
    prices = dated({"2020-01-02": 10, "2020-01-03": 40, "2020-01-06": 20, "2020-01-07": 50})
    weights = {"A": [10 / 1000, 80 / 1030, 60 / 990, 100 / 1080]}  # 1, 2, 3 and 2 shares
    result = replay(prices, weights, rules=[Taxes(0.5, lots=lots)])
    assert result.taxes.loc[2020, "short_term"] == pytest.approx(50 - basis)
    assert result.liquidation_value == pytest.approx(1040)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("lots", METHODS)
def test_each_method_follows_a_split_long_or_short(lots, side):
    """A share at each of 10, 40 and 20 becomes two. One of the six is then closed, at 25."""
    close = np.array([10, 40, 20, 25])
    shares, profit = side * np.array([1, 2, 3, 5]), side * np.array([0, 30, -10, 80])
    prices = one_asset(close, splits=[1, 1, 1, 2], dividends=[0] * 4)
    result = replay(prices, {"A": shares * close / (1000 + profit)}, rules=[Taxes(0.5, lots=lots)])
    basis = {"fifo": 5, "lifo": 10, "highest_cost": 20 if side > 0 else 5, "average": 70 / 6}
    assert result.taxes.loc[2024, "short_term"] == pytest.approx(side * (25 - basis[lots]))


def test_of_two_lots_at_one_cost_the_older_is_sold():
    prices = dated({"2019-01-02": 10, "2020-06-01": 10, "2020-07-01": 20})
    result = replay(prices, {"A": [0.5, 1, 0.5]}, rules=[Taxes(0.5, lots="highest_cost")])
    assert result.taxes.loc[2020, ["short_term", "long_term"]].tolist() == pytest.approx([0, 500])


def test_a_sale_of_nearly_all_leaves_a_lot_whose_age_is_the_last_bar_s():
    prices = dated({"2019-03-01": 10, "2020-02-28": 20, "2020-03-01": 20, "2020-03-02": 20})
    result = replay(prices, {"A": [1, 1e-5, 1e-5, 1e-5]}, rules=[Taxes(0.4, 0.1)])
    assert result.taxes.loc[2020, "short_term"] == pytest.approx(999.99, abs=1e-8)
    assert result.liquidation_value == pytest.approx(2000 - 0.4 * 999.99 - 0.1 * 0.01, abs=1e-8)


def test_the_rates_on_income_follow_those_on_gains():
    taxes = Taxes(0.4, 0.1)
    assert (taxes.dividends, taxes.interest, Taxes(0.4).long_term) == (0.1, 0.4, 0.4)


def test_neither_a_loss_nor_negative_interest_gives_a_refund():
    prices = dated({"2019-01-02": 10, "2020-06-01": 8})
    result = replay(prices, {"A": [0.5, 0]}, rules=[Taxes(0.5)], cash_rate=-0.005)
    year = result.taxes.loc[2020]
    assert year["interest"] < 0
    assert year[["long_term", "loss_carried", "tax"]].tolist() == pytest.approx([-100, 100, 0])


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
def test_tax_that_cannot_be_raised_stays_owed_and_the_oldest_is_paid_first():
    """A has no price after 2019, so only B's five shares can be sold, for 200."""
    close = table("2018-12-31", "YE", A=[10, 10, np.nan, np.nan], B=[10, 20, 40, 40])
    weights = {"A": [0, 0.95, 0.95, 0.95], "B": [1, 0.05, 0.05, 0.05]}
    result = replay(close, weights, rules=[Taxes(0.5)], rebalance="on_change")
    assert result.taxes["tax"].tolist() == pytest.approx([0, 475, 75, 0])
    assert result.taxes["paid"].tolist() == pytest.approx([0, 200, 0, 0])
    assert result.liquidation_value == pytest.approx(1900 - 350)


def test_a_loss_is_carried_forward_and_tax_is_raised_by_selling():
    closes = {"2019-06-03": 10, "2019-07-01": 8, "2020-06-01": 8, "2020-07-01": 16}
    prices = dated(closes | {"2020-08-03": 16, "2021-01-04": 16})
    result = replay(prices, {"A": [1, 0, 1, 0, 1, 1]}, rules=[Taxes(0.5)])
    assert result.taxes["loss_carried"].tolist() == [200, 0, 0]
    assert result.taxes["tax"].tolist() == result.taxes["paid"].tolist() == [0, 300, 0]
    assert lines(result, "sold_to_pay") == [(5, "A", -18.75, 16, 300)]


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
@pytest.mark.parametrize(("amount", "left"), [(1000, 750), (1500, 125), (1900, 0)])
def test_the_tax_on_money_withdrawn_is_no_loss_on_what_stayed(amount, left):
    prices = dated({"2020-01-02": 10, "2020-01-03": 20, "2021-01-04": 20, "2021-01-05": 20})
    rules = [Withdrawals(pd.Series([amount], prices.time[[1]])), Taxes(0.5)]
    result = replay(prices, {"A": 1}, rules=rules)
    assert result.equity.iloc[-1] == pytest.approx(left)
    paid = 2000 - amount - left
    assert result.value.iloc[-1] == pytest.approx(2000 - paid)
    assert result.decompose().terms["taxes"] == pytest.approx(np.log(1 - paid / 2000))
    assert (result.ruined, result.depleted_on is None) == (False, left > 0)


def test_tax_comes_before_the_last_withdrawal():
    prices = dated({"2020-01-02": 10, "2020-01-03": 20, "2021-01-04": 20, "2021-01-05": 20})
    with pytest.warns(BacktestWarning, match="The money ran out on 2021-01-04"):
        result = replay(prices, {"A": [1, 0, 0, 0]}, rules=[Withdrawals(5000), Taxes(0.5)])
    assert [line[-1] for line in lines(result, "tax", "deposit")] == [-500, -1500]


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
def test_tax_that_ruins_the_account_is_told():
    prices = dated({"2020-01-02": 10, "2020-02-03": 100, "2020-03-02": 100, "2021-01-04": 5})
    result = replay(prices, {"A": [1, 0, 1, 1]}, rules=[Taxes(0.5)])
    assert "Nothing was left for 4,000.00 of tax" in " ".join(result.notes)
    assert (result.ruined, result.taxes.loc[2020, "paid"]) == (True, 500)
    assert result.liquidation_value == pytest.approx(-4000)


@pytest.mark.parametrize(("rebate", "earning"), [(0, 1), (0.5, 1.5), (1, 2)])
def test_interest_that_the_broker_keeps_on_a_short_is_not_taxed(rebate, earning):
    prices = dated({"2020-01-02": 10, "2020-01-12": 10})
    costs = Costs(0, 0, short_rebate=rebate, per_asset={"A": {"borrow_fee": 0.2}})
    result = replay(prices, {"A": -1}, rules=[Taxes(0.5)], costs=costs, cash_rate=0.0365)
    assert result.taxes.loc[2020, "interest"] == pytest.approx(earning)  # 1 on each 1,000
    assert result.income.loc[2020, "interest"] == pytest.approx(earning)


@pytest.mark.parametrize(("long", "earning"), [(0.5, 0.5), (1.3, 0)])
def test_the_interest_kept_is_at_the_last_close_s_rate_and_never_negative(long, earning):
    close = table(freq="10D", A=[10, 10], B=[10, 10])
    options = {
        "costs": Costs(0, 0, borrow_fee=0.1),
        "cash_rate": pd.Series([0.0365, 0.01], close.index),
    }
    prices = Prices(close, includes_dividends=False)
    result = replay(prices, {"A": long, "B": -0.5}, rules=[Taxes(0.5)], **options)
    assert result.taxes.loc[2024, "interest"] == pytest.approx(earning)
    assert result.income.loc[2024, "interest"] == pytest.approx(earning)


def halted(first, last, reopens):
    close = pd.DataFrame({"A": 20.0, "B": 1.0}, pd.bdate_range("2019-10-01", "2021-01-08"))
    close.iloc[0, 0], close.loc[first:, "A"], close.loc[last:, "A"] = 10, np.nan, reopens
    return Prices(close, includes_dividends=False)


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
@pytest.mark.parametrize("lots", METHODS)
@pytest.mark.parametrize(("weight", "left"), [(1, 2800), (-0.2, 600)])
def test_a_halt_that_ends_is_no_sale(lots, weight, left):
    """The long has kept its basis and its date: 2,000 of gain, at the long-term rate."""
    prices, rules = halted("2020-03", "2020-06", 30), [Taxes(0.4, 0.1, lots=lots)]
    result = replay(prices, {"A": weight}, rebalance="once", rules=rules)
    assert len(lines(result, "delisting", "relisting")) == 2
    assert not result.taxes.to_numpy().round(9).any()
    assert result.liquidation_value == pytest.approx(left)


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
@pytest.mark.parametrize(("reopens", "later"), [(np.nan, 0), (20, -1000)])
def test_a_delisting_is_a_sale_that_a_later_year_can_take_back(reopens, later):
    prices, rules = halted("2019-11", "2020-11", reopens), [Taxes(0, 0.1)]
    result = replay(prices, {"A": 1}, rebalance="once", rules=rules)
    assert result.taxes["short_term"].tolist() == pytest.approx([1000, later, 0])
    assert result.liquidation_value == pytest.approx(2000)


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
def test_a_delisting_after_more_than_a_year_is_long_term():
    result = replay(halted("2020-11", "2020-11", np.nan), {"A": 1}, rules=[Taxes(0.4, 0.1)])
    assert result.taxes.loc[2020, ["long_term", "paid"]].tolist() == pytest.approx([1000, 100])


def seeded_run(seed):
    random, quotes = np.random.default_rng(seed), market(260, 3, seed, ragged=seed % 5 == 4)
    time = pd.date_range("2019-05-06", periods=260, freq="6D")
    names = "open", "dividends", "splits"
    prices = Prices(
        quotes.close.set_axis(time), **{n: getattr(quotes, n).set_axis(time) for n in names}
    )
    weights = random.dirichlet(np.ones(4), 260)[:, :3] - (0.2 if seed % 3 == 0 else 0)
    weights = pd.DataFrame(weights[np.arange(260) // 90 * 90], time, list("ABC"))
    taxes = Taxes(0.37, 0.15, 0.2, 0.3, METHODS[seed % 4], bond_funds="C")
    others = [[], [Deposits(50), Withdrawals(percent=0.1)], [StopLoss(0.2, 3), WholeShares()]]
    options = {"costs": Costs(10, 5), "cash_rate": 0.04, "capital": 50_000, "fill": "next"}
    options |= {"rules": [taxes, *others[seed // 4 % 3]], "rebalance": [1, 7][seed % 7 > 2]}
    return prices, taxes, replay(prices, weights, **options)


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
@pytest.mark.parametrize("seed", range(24))
def test_taxes_equal_an_independent_lot_ledger(seed):
    prices, taxes, result = seeded_run(seed)
    ledger, time = result.ledger, result.equity.index
    terms = ledger, range(2019, 2024), taxes, 0.04 / 0.045
    expected = tax_by_year(*terms)
    np.testing.assert_allclose(result.taxes["tax"], expected, atol=1e-6)
    paid = ledger.query("event == 'tax'").set_index("time")["cash"]
    np.testing.assert_allclose(-paid.groupby(paid.index.year).sum(), expected[:-1][expected > 0])
    if not prices.close.isna().any(axis=None):
        assert paid.index.isin(time[1:][np.diff(time.year) > 0]).all()
    last = time[-1], prices.close.ffill().iloc[-1]
    if_sold = tax_by_year(*terms, last).iloc[-1]
    assert result.liquidation_value == pytest.approx(result.equity.iloc[-1] - if_sold)
    assert result.decompose().terms.sum() == pytest.approx(np.log1p(result.metrics["total_return"]))


def test_a_saved_run_keeps_its_taxes(tmp_path):
    result = seeded_run(8)[2]
    again = Result.load(result.save(tmp_path / "a.run"))
    pd.testing.assert_frame_equal(again.taxes, result.taxes)
    pd.testing.assert_series_equal(again.decompose().terms, result.decompose().terms)
    assert again.liquidation_value == result.liquidation_value
    assert "taxes cost" in again.verdict.sentences[2]
    assert "Tax by year" in again.report(tmp_path / "a.html").read_text("utf-8")


def test_a_stream_and_a_sizer_that_sees_the_account_pay_the_same():
    close = market(300, 2, 1).close.ffill().set_axis(pd.date_range("2020", periods=300, freq="3D"))
    prices = Prices(close, includes_dividends=False)
    options = {"rules": [Taxes(0.3, 0.1)], "cash_rate": 0.03, "rebalance": 5}
    whole = backtest(prices, Hold(), **options)
    paused = backtest(prices, Hold(), lambda forecast, portfolio: [0.5, 0.5], **options)
    pd.testing.assert_frame_equal(paused.ledger, whole.ledger)
    stream, events = Stream(["A", "B"], Hold(), accept_jumps=True, **options), []
    for time, row in close.iterrows():
        events += stream.push(time, row)
        if time == close.index[150]:
            early = stream.result()
    pd.testing.assert_frame_equal(stream.result().taxes, whole.taxes)
    pd.testing.assert_frame_equal(
        early.taxes, backtest(prices, Hold(), end=close.index[150], **options).taxes
    )
    paid = sum(event.cash for event in events if isinstance(event, Fee))
    assert -paid == pytest.approx(whole.taxes["paid"].sum())
    assert paid < 0


@pytest.mark.parametrize(
    ("columns", "is_refused"),
    [
        ({"Adj Close": [9.0, 9.1, 9.2]}, True),
        ({"Close": [10.0, 10.1, 10.0], "Adj Close": [9.9, 9.999, 10.0]}, True),
        ({"Close": [10.0, 10.1, 10.0], "Adj Close": [10.0, 10.1, 10.0]}, False),
        ({"Close": 10.0, "Adj Close": [9.9, 9.9, 10.0], "Dividends": [0, 0, 0.1]}, False),
    ],
)
def test_dividends_hidden_in_adjusted_prices_are_refused(columns, is_refused, tmp_path):
    time = pd.bdate_range("2020-01-06", periods=3, name="Date")
    pd.DataFrame(columns, time).to_csv(tmp_path / "X.csv")
    prices = load(tmp_path / "X.csv")
    if is_refused:
        with pytest.raises(DataError, match=r"in X: the dividends are inside .* Give unadjusted"):
            backtest(prices, Hold(), rules=[Taxes(0.3)])
    else:
        assert not backtest(prices, Hold(), rules=[Taxes(0.3)]).notes


def test_prices_that_do_not_say_get_a_note():
    close = dated({"2020-01-02": 10, "2020-01-03": 11}).close
    assert "No dividends are listed for A" in backtest(close, Hold(), rules=[Taxes(0.3)]).notes[0]


@pytest.mark.parametrize("given", [{"short_term": 32}, {"short_term": 0.3, "lots": "best"}])
def test_bad_arguments_are_refused(given):
    with pytest.raises(ParameterError, match="Taxes'"):
        Taxes(**given)

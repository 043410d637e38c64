"""Deposits, withdrawals and inflation."""

import numpy as np
import pandas as pd
import pytest

from backtester import BacktestWarning, Costs, Result, Stream, backtest, compare, simulate, sweep
from backtester.data import Prices, load
from backtester.data.consumer_prices import BUNDLE
from backtester.errors import DataError, ParameterError
from backtester.market.inflation import LevelsByBar
from backtester.rules import Deposits, NoTradeBand, VolumeCap, WholeShares, Withdrawals
from backtester.signals import Hold
from scripts.update_consumer_prices import update
from tests.markets import FREE, lines, market, replay, walks

pytestmark = pytest.mark.filterwarnings("ignore:The money ran out", "ignore:Look-ahead")

DAYS = pd.bdate_range("2020-01-01", periods=8)
MONTHS = pd.date_range("2018-12-31", "2023-12-31", freq="ME")


def flat(time=MONTHS):
    return pd.DataFrame({"A": 100.0, "B": 50.0}, time)


def held(close, *rules, **options):
    options = FREE | {"capital": 1000, "rebalance": "once"} | options
    return backtest(close, Hold(), rules=rules, **options)


def flows(result):
    found = result.ledger.query("event == 'deposit'")
    return dict(zip(found["time"].dt.strftime("%Y-%m"), found["cash"].round(6), strict=True))


def on_day(day, amount):
    return Withdrawals(pd.Series([amount], DAYS[[day]]))


def test_the_last_withdrawal_takes_what_is_left_and_everything_leads_with_it(tmp_path):
    close = flat().mul(np.where(MONTHS.year < 2020, 1, 1.5), axis=0)
    with pytest.warns(BacktestWarning, match="The money ran out on 2021-01-31"):
        run = held(close, Withdrawals(500))
    for result in (run, Result.load(run.save(tmp_path / "a.run"))):
        assert flows(result) == {"2019-01": -500, "2020-01": -500, "2021-01": -250}
        assert (result.depleted_on, result.ruined) == (pd.Timestamp("2021-01-31"), False)
        assert result.equity.iloc[-1] == 0
        assert result.metrics["total_return"] == pytest.approx(0.5)
        assert result.decompose().terms.sum() == pytest.approx(np.log(1.5))
        assert result.verdict.sentences[0].startswith("The money ran out on 2021-01-31")
        assert "Money ran out" in result.report(tmp_path / "a.html").read_text("utf-8")
    assert held(close, Withdrawals(100)).depleted_on is None
    assert "of b ran out on 2021" in repr(compare({"a": held(close), "b": run}))


def test_a_setting_whose_money_ran_out_is_ranked_last():
    close = walks(600, 1, 0).mul(1.002 ** np.arange(600), axis=0)
    table = sweep(close, Hold(), {"rules": [[Withdrawals(1e6)], [Withdrawals(10)]]}).table
    assert table["ruined"].tolist() == [True, False]
    assert "The money ran out" in table["note"].iloc[0]


@pytest.mark.parametrize("amount", [500, 990, 997.5, 998.9, 1000, 5000])
def test_a_withdrawal_s_costs_fall_on_the_whole_account(amount):
    result = held(flat(DAYS), on_day(3, amount), costs=Costs(slippage_bps=10))
    bought = 1000 / 1.001
    sold = min(amount / 0.999, bought)
    assert lines(result, "deposit")[0][-1] == pytest.approx(-sold * 0.999)
    assert result.metrics["total_return"] == pytest.approx((bought - sold / 1000) / 1000 - 1)
    assert result.decompose().terms.drop("costs").abs().max() < 1e-5


def test_a_withdrawal_waits_for_its_sale_and_does_not_borrow():
    close = flat(DAYS)
    close.iloc[3:5, 0] = np.nan
    result = held(close, on_day(3, 400))
    assert lines(result, "deposit") == [(5, "", 0, 0, -400)]
    assert lines(result, "trade")[2:] == [(3, "B", -4, 50, 200), (5, "A", -2, 100, 200)]
    with pytest.warns(BacktestWarning, match="400.00 is still waiting"):
        held(close, on_day(3, 400), end=DAYS[4])


@pytest.mark.parametrize("seed", range(24))
def test_withdrawals_never_borrow_and_are_all_paid(seed):
    prices = market(150, 3, seed, ragged=True)
    given = [[], [WholeShares()], [VolumeCap(0.005)], [NoTradeBand(0.2)]][seed % 4]
    options = {"fill": ["next", "close"][seed % 3 == 0], "rebalance": [1, 9, "once"][seed // 8]}
    options |= {"costs": Costs(30, 10, min_commission=seed % 5), "capital": 20_000}
    weights = dict.fromkeys("ABC", 1 / 3)
    result = replay(prices, weights, rules=[Withdrawals(4000, 20), *given], **options)
    cash = 20_000 + result.ledger.groupby("time")["cash"].sum().cumsum()
    assert cash.min() > -1e-6
    taken = -result.history.deposits.sum()
    assert result.depleted_on is not None or taken == pytest.approx(7 * 4000)
    assert result.returns.abs().max() < 0.2


def test_a_levered_book_with_shorts_keeps_its_weights_and_can_be_emptied():
    result = replay(flat(DAYS), {"A": 2, "B": -0.5}, rebalance="once", rules=[Withdrawals(600, 3)])
    assert result.weights.iloc[4].tolist() == pytest.approx([2, -0.5])
    assert [line[-1] for line in lines(result, "deposit")] == [-600, -400]


def test_saving_is_followed_by_spending():
    saving = Deposits(100, "yearly", end=2020)
    spending = Withdrawals(percent=0.1, start="2021-06", end="2023-01")
    expected = {"2019-01": 100, "2020-01": 100, "2022-01": -120, "2023-01": -108}
    assert flows(held(flat(), saving, spending)) == expected


def test_amounts_dated_before_the_account_opens_are_left_out():
    dated = pd.Series(10.0, pd.date_range("2015", periods=8, freq="YS"))
    with pytest.warns(BacktestWarning, match="60.00 in all are dated before"):
        result = held(flat(), Withdrawals(dated), start="2021")
    assert flows(result) == {"2021-02": -10, "2022-01": -10}


@pytest.mark.parametrize("rule", [Deposits(-0.04, "yearly"), Withdrawals(0.04)])
def test_four_hundredths_is_four_percent(rule):
    with pytest.warns(BacktestWarning, match="read as 4% of equity"):
        assert flows(held(flat(), rule, end=2020)) == {"2019-01": -40, "2020-01": -38.4}
    assert flows(held(flat(), rule, end=2019, capital=1)) == {"2019-01": -0.04}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Withdrawals(), "an amount, or percent"),
        (lambda: Withdrawals(1, percent=0.1), "not both"),
        (lambda: Withdrawals(percent=4), "0.04 is 4%"),
        (lambda: Withdrawals(percent=0.04, indexed=True), "cannot be indexed"),
        (lambda: Withdrawals(-5), "positive amounts"),
        (lambda: Withdrawals(5, start=2030, end=2020), "before they start"),
        (lambda: Deposits(5, start="soon"), "must be a date"),
        (lambda: held(flat(), inflation=3), "0.02 is 2%"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(ParameterError, match=message):
        make()


def test_a_month_s_cpi_counts_once_it_is_published():
    """The BLS gives 252.038 for November 2018, 251.233 for December, and 257.208 a year on."""
    days = pd.bdate_range("2019-01-02", "2020-01-10")
    result = held(flat(days), Withdrawals(100, indexed=True))
    assert flows(result) == {"2020-01": pytest.approx(-100 * 257.208 / 252.038)}
    level = result.real["price_level"]
    assert [level["2019-01-10"], level["2019-01-31"]] == pytest.approx([1, 251.233 / 252.038])
    assert result.real["deposits"].sum() == pytest.approx(-100)
    assert result.real_metrics["total_return"] == pytest.approx(252.038 / 257.208 - 1)


def test_the_month_without_a_cpi_keeps_the_one_before():
    level = held(flat(pd.bdate_range("2025-10-31", "2025-12-31"))).real["price_level"]
    assert [level["2025-11-28"], level.iloc[-1]] == pytest.approx([1, 324.122 / 324.8])


def test_cpi_s_ends_are_told():
    with pytest.warns(BacktestWarning, match="later inflation is taken as"):
        held(flat(pd.bdate_range("2100", periods=5)), Withdrawals(1, 2, indexed=True))
    with pytest.raises(DataError, match="Inflation is not known for 1900-01-01"):
        held(flat(pd.bdate_range("1900", periods=5)), Withdrawals(1, 2, indexed=True))


def test_past_an_index_its_last_year_s_rate_goes_on():
    cpi = pd.Series(
        [100.0, 150.0, 165.0], pd.to_datetime(["2016-06-30", "2017-06-30", "2018-06-30"])
    )
    prices = flat(pd.bdate_range("2018-07-02", "2021-06-30"))
    with pytest.warns(BacktestWarning, match="taken as 10.0% a year"):
        level = held(prices, inflation=cpi.rename("CPI")).real["price_level"]
    assert [level["2019-06-28"], level.iloc[-1]] == pytest.approx([1, 1.1**3], rel=1e-3)


def test_an_account_in_euros_is_not_indexed_by_us_prices():
    dollars = load(flat(pd.bdate_range("2021-06-01", "2022-07-01")))
    euros = load(dollars, currency="EUR", fx=pd.Series(0.9, dollars.time), quoted_in="USD")
    rule = Withdrawals(1000, "yearly", indexed=True)
    for prices in (euros, dollars.close.add_suffix(".DE")):
        for needs_inflation in (
            lambda prices: backtest(prices, Hold(), rules=[rule]),
            lambda prices: backtest(prices, Hold()).real,
            lambda prices: simulate(prices, Hold(), years=1, paths=2),
        ):
            with pytest.raises(DataError, match="not known for prices in EUR"):
                needs_inflation(prices)

    def taken(prices, **options):
        return -backtest(prices, Hold(), rules=[rule], **options).real["deposits"].sum()

    assert taken(euros, inflation=0.02) == pytest.approx(1000)
    levels = backtest(euros, Hold(), inflation="US CPI").real["price_level"]
    assert levels.iloc[-1] == pytest.approx(292.296 / 267.054)  # May 2022 over April 2021


YEARS = (MONTHS - MONTHS[0]).days.to_numpy() / 365.25


@pytest.mark.parametrize(
    "inflation",
    [
        0.1,
        pd.Series(0.1, pd.to_datetime(["2010-01-01", "2020-03-04"])),
        pd.Series(1.1**YEARS, MONTHS),
        pd.Series(250 * 1.1**YEARS, MONTHS),
        LevelsByBar(7 * 1.1**YEARS),
    ],
)
def test_inflation_is_a_rate_or_an_index(inflation, tmp_path):
    result = held(flat(), Deposits(10, "yearly", indexed=True), inflation=inflation)
    np.testing.assert_allclose(list(flows(result).values()), 10 * 1.1 ** YEARS[1::12], 1e-6)
    assert result.real_metrics["cagr"] == pytest.approx(1 / 1.1 - 1)
    assert "10.0% a year. After it, the return is -9.1%" in " ".join(repr(result).split())
    pd.testing.assert_frame_equal(
        Result.load(result.save(tmp_path / "a.run")).real, result.real, check_freq=False
    )


def test_a_file_of_cpi_is_read_as_the_bundle_is():
    pd.testing.assert_frame_equal(held(flat(), inflation=BUNDLE).real, held(flat()).real)


def test_percentages_are_not_taken_for_an_index():
    rates = pd.Series([2.1, 2.4, 2.3, 3.2], pd.date_range("2018", periods=4, freq="YS"))
    with pytest.raises(DataError, match="divide by 100"):
        held(flat(), inflation=rates)


def test_a_stream_withdraws_as_a_backtest_does():
    close = walks(300, 2, 0)
    rules = [Withdrawals(9000, "monthly", indexed=True), Deposits(50, 7, end="2015-06")]
    stream = Stream(["A", "B"], Hold(), rules=rules, rebalance="quarterly")
    for time, row in close.iterrows():
        stream.push(time, row)
    whole = backtest(Prices(close), Hold(), rules=rules, rebalance="quarterly")
    assert whole.depleted_on is not None
    pd.testing.assert_frame_equal(stream.result().ledger, whole.ledger)


def test_the_bundle_is_refreshed_only_from_a_source_that_agrees(tmp_path):
    text, bundle, source = BUNDLE.read_text(), tmp_path / "bundle.csv", tmp_path / "source.csv"
    bundle.write_text(text[: text.index("2026-01-01")])
    source.write_text(text.replace("2020-01-01,2", "2020-01-01,3"))
    with pytest.raises(SystemExit, match="2020-01-01"):
        update(str(source), bundle)
    source.write_text(text.replace("2025-11-01", "2025-10-01,\n2025-11-01"))
    update(str(source), bundle)
    assert bundle.read_text() == text


def test_the_four_percent_rule_is_not_guessed_to_follow_the_equity():
    with pytest.raises(ParameterError, match=r"4% of the capital, .* give that amount: 40000"):
        backtest(walks(2, 1, 0), {"A": 1}, capital=1e6, rules=[Withdrawals(0.04, indexed=True)])

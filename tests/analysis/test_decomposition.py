import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester import Costs, Forecast, backtest, compare
from backtester.analysis.decomposition import GROUPS
from backtester.analysis.intervals import margin
from backtester.rules import Deposits, NoTradeBand, StopLoss, Taxes, Withdrawals
from backtester.signals import RSI, Hold, Momentum, PairsSpread, Precomputed
from backtester.sizers import FixedWeights, InverseVolatility, Kelly, MinVariance, Proportional
from tests.analysis import planted
from tests.markets import FREE, market, one_asset, replay, table, walks


def test_the_worked_example():
    signal = np.array([[1, -1], [2, 0], [0, 0], [-1, 3], [9, 9]], float)  # the last earns nothing
    targets = np.array([[2, -1], [4, 0], [0, 1], [-1, 2], [9, 9]], float)
    returns = np.array([[0, 0], [0.05, -0.02], [-0.04, 0.01], [0.02, 0.03], [-0.01, 0.02]])
    prices = pd.DataFrame(np.cumprod(1 + returns, axis=0), pd.date_range("2024", periods=5))
    scores = Precomputed((prices * 0 + signal).add_prefix("A"), allow_lookahead=True)
    options = FREE | {"cash_rate": 0.365}  # 0.1% a day
    growth = backtest(prices.add_prefix("A"), scores, planted.Given(targets), **options).decompose()
    expected = {
        "cash": 0.003998,
        "tilt": 0.006494,
        "timing": 0.007493,
        "drag": -0.000507,
        "leverage_timing": -0.010699,
        "allocation": 0.001704,
        "bet_size": 0.007807,
        "overbetting": -0.001430,
        "execution": 0,
    }
    assert growth.terms[list(expected)].to_dict() == pytest.approx(expected, abs=5e-7)
    assert growth.kelly_multiple == pytest.approx(1.341, abs=5e-4)


@pytest.mark.parametrize("options", [{}, {"rebalance": "monthly"}, {"fill": "close"}])
def test_the_signals_terms_are_identical_under_every_sizer(options):
    sizers = [Proportional(), Kelly(), MinVariance(window=60), planted.Geared(0.1)]
    runs = compare(market(400, 4, seed=1, ragged=True), RSI(5), sizers, **options)
    assert (runs.terms.loc[["tilt", "timing", "drag"]].nunique(axis=1) == 1).all()
    assert len({run.verdict.sentences[0] for run in runs.results.values()}) == 1


def test_the_old_book_earns_the_gap_and_the_new_one_the_day():
    prices = one_asset([100, 110, 121, 110], open=[100, 105, 99, 132])
    result = replay(prices, table(A=[1, 0.5, 0, 0]), fill="next", cash_rate=0)
    earned = [0, 5 / 100, -11 / 110 + 0.5 * 22 / 110, 0.5 * 11 / 121]
    assert result.signal_alone.by_bar.sum(axis=1).tolist() == pytest.approx(earned)


def test_with_closes_alone_the_book_earns_what_the_account_does():
    close = walks(90, 2, seed=3)
    close.iloc[[20, 21, 50], :] = np.nan  # orders wait over these bars
    weights = (close * 0).fillna(0) + np.random.default_rng(0).choice([-0.5, 0.5], close.shape)
    result = replay(close[["A"]], weights[["A"]] / 2 + 0.75, fill="next", cash_rate=0)
    moved = result.weights["A"].diff().abs() > 0.2
    earned = result.signal_alone.by_bar.sum(axis=1)
    assert moved.sum() > 30
    assert earned.to_numpy() == pytest.approx(result.returns, abs=3e-4)


def test_a_signal_that_is_seldom_in_the_market_is_not_levered_up():
    signal = (np.arange(planted.BARS) % 10 == 0) * 7.0
    returns = planted.stormy(np.random.default_rng(0), 0.0005)
    result = planted.run(signal, returns, times=1 / 7)
    assert result.decompose().groups["signal"] == pytest.approx(result.returns.sum())
    assert result.decompose().groups["sizing"] == 0


def test_a_hedged_book_below_kelly_is_not_overbetting():
    rng = np.random.default_rng(0)
    common, spread = rng.normal(0, 0.02, planted.BARS), rng.normal(2e-4, 0.001, planted.BARS)
    returns, ones = np.column_stack([common + spread, common]), np.ones((planted.BARS, 1))
    growth = planted.sized(ones * [1, 1], ones * [5, -5], returns).decompose()
    assert growth.terms["overbetting"] == 0
    assert growth.kelly_multiple == pytest.approx(5 * (spread[1:] ** 2).sum() / spread[1:].sum())


def test_the_kelly_multiple_is_net_of_financing():
    returns, held = np.random.default_rng(0).normal(6e-4, 0.01, planted.BARS), np.ones(planted.BARS)
    growth = planted.run(held, returns, 3, costs=Costs(0, 0, 0.05, 0)).decompose()
    earned, years = 3 * returns[1:], (planted.TIME[-1] - planted.TIME[0]).days / 365
    expected = earned @ earned / (earned.sum() - 2 * 0.05 * years)
    assert growth.kelly_multiple == pytest.approx(expected)


@pytest.mark.parametrize(("score", "weight"), [(0, 2), (1, 0)])
def test_a_silent_signal_or_an_empty_book_leaves_the_rest_to_the_size_of_the_bet(score, weight):
    returns, ones = np.random.default_rng(0).normal(0.001, 0.01, 500), np.ones(500)
    terms = planted.sized(score * ones, weight * ones, returns).decompose().terms
    gap = second_order(weight * returns[1:]) - second_order(score * returns[1:])
    assert terms["bet_size"] == pytest.approx(gap)
    assert terms[["leverage_timing", "allocation", "overbetting"]].tolist() == [0, 0, 0]


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
@given(
    seed=st.integers(0, 999),
    signal=st.sampled_from([RSI(5), Momentum(9), Hold(), PairsSpread("A", "B")]),
    sizer=st.sampled_from([Proportional(), Kelly(), InverseVolatility()]),
    fill=st.sampled_from(["next", "close"]),
    rebalance=st.sampled_from(["bar", "weekly", "once"]),
    rules=st.sampled_from([[], [StopLoss(0.03), Deposits(900)], [NoTradeBand(0.05)]]),
)
def test_the_terms_sum_to_log_growth_by_bar_year_and_asset(seed, signal, sizer, **options):
    result = backtest(market(330, 4, seed, ragged=True), signal, sizer, cash_rate=0.04, **options)
    growth, exactly = result.decompose(), {"abs": 1e-10}
    path = np.log(result.value / result.capital)
    assert growth.terms.sum() == pytest.approx(path.iloc[-1], **exactly)
    assert growth.by_bar.sum(axis=1).cumsum().to_numpy() == pytest.approx(path, **exactly)
    with_rules = growth.terms.copy()
    with_rules["execution"] += growth.terms["rules"]
    for parts, terms in ((growth.by_year, growth.terms), (growth.by_asset, with_rules)):
        names = [name for name in parts if name in GROUPS]
        assert parts[names].sum().to_numpy() == pytest.approx(terms[names], **exactly)


def second_order(returns):
    return (returns - returns**2 / 2).sum()


@pytest.mark.parametrize("direction", [1, -1])
def test_each_term_of_a_real_run_is_as_the_manual_defines_it(direction):
    prices, rng = walks(120, 2, seed=6), np.random.default_rng(0)
    means = direction * 0.02 * prices.pct_change(5).shift(-5).fillna(0)
    variances = pd.DataFrame(rng.uniform(1e-4, 4e-4, prices.shape), prices.index, prices.columns)

    def forecast(bars):
        return Forecast(means.iloc[len(bars) - 1], variances.iloc[len(bars) - 1])

    def sizer(forecast, portfolio):
        return 2 * np.sign(forecast.mean) * [1, 0.4] + 0.3

    options = {"rebalance": 5, "cash_rate": 0.05, "costs": Costs(3, 5, 0.02, 0.01)}
    options |= {"bars_per_year": 252, "allow_lookahead": True}
    result = backtest(prices, forecast, sizer, rules=[NoTradeBand(0.2)], **options)
    free = backtest(prices, forecast, sizer, **options)
    cash = 0.05 * prices.index.to_series().diff().dt.days[1:] / 365
    excess = prices.pct_change()[1:].sub(cash, axis=0).div(1 + cash, axis=0)

    def earned(weights, lag=2):
        return (weights.shift(lag)[1:] * excess).sum(axis=1)

    def paid(*events):
        by_bar = result.ledger[result.ledger["event"].isin(events)].groupby("time")["cash"].sum()
        return (by_bar / (result.equity.shift() * (1 + cash))).sum()

    signal = (means / variances).clip(-1, 1).loc[result.decisions].reindex(prices.index).ffill()
    size, leverage = signal.abs().sum(axis=1), result.targets.abs().sum(axis=1)
    signal, size = signal / size[:-1].max(), size / size[:-1].max()
    alone, book = earned(signal), earned(result.targets)
    tilt = (excess @ signal[:-1].mean()).sum() - excess.iloc[0] @ signal[:-1].mean()
    levered = earned(signal.mul(leverage / size, axis=0).fillna(result.targets))
    levered, shaped = (e.sum() * np.sqrt((alone @ alone) / (e @ e)) for e in (levered, book))
    equal = np.sqrt((alone @ alone) / (book @ book))
    fair = min(1, max(equal, book.sum() / (book @ book)))
    decided = second_order(book)
    unruled, held = (second_order(earned(run.weights, 1)) for run in (free, result))
    borrowed = (result.weights.sum(axis=1).shift() - 1).clip(lower=0)
    expected = {
        "tilt": tilt,
        "timing": alone.sum() - tilt,
        "drag": -(alone @ alone) / 2,
        "leverage_timing": levered - alone.sum(),
        "allocation": shaped - levered,
        "bet_size": second_order(fair * book) - second_order(equal * book),
        "overbetting": decided - second_order(fair * book),
        "execution": unruled - decided,
        "rules": held - unruled,
        "costs": paid("commission", "slippage"),
        "financing": paid("borrow_fee") - (borrowed * 0.02 / 0.05 * cash / (1 + cash)).sum(),
    }
    growth = result.decompose()
    assert growth.terms[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)
    sizing = decided - second_order(alone)
    assert [growth.groups["sizing"], growth.bets.sizing] == pytest.approx([sizing] * 2)
    multiple = book @ book / (book.sum() + expected["financing"]) if direction > 0 else np.nan
    assert growth.kelly_multiple == pytest.approx(multiple, nan_ok=True)


def test_the_signals_margins_are_of_its_own_book():
    signal, returns = planted.with_edge(np.random.default_rng(0))
    growth, earned = planted.run(signal, returns, times=3).decompose(), signal[:-1] * returns[1:]
    expected = pytest.approx(1.96 * earned.std() * np.sqrt(len(earned)), rel=0.05)
    assert growth.margins["timing"] == expected
    assert growth.margins["signal"] == expected
    assert growth.by_asset.loc["A0", "signal_margin"] == expected
    band = growth.margins_by_bar["signal"]
    assert band.iloc[len(band) // 4] / band.iloc[-1] == pytest.approx(0.5, abs=0.03)


def test_the_rules_of_an_account_saved_from_ruin_are_measured_against_its_targets():
    close = table(A=[100, 99, 90, 80.5, 80.01, 60, 61])
    growth = replay(close, {"A": 5}, rebalance="once", rules=[StopLoss(0.005)]).decompose()
    assert growth.by_bar["execution"].tolist() == pytest.approx([0] * 7, abs=1e-12)


def test_so_are_those_of_an_account_saved_on_its_last_bar_and_they_have_no_net_figure():
    close = table(A=[100, 99, 50])
    growth = replay(close, {"A": 5}, rebalance="once", rules=[StopLoss(0.005)]).decompose()
    assert growth.by_bar["rules"].tolist() == pytest.approx(
        [0, 0, -second_order(np.array([5 * (50 / 99 - 1)]))]
    )
    assert np.isnan(growth.rules_net.value)


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
def test_so_are_those_of_an_account_whose_money_would_have_run_out():
    rules = [StopLoss(0.05), Withdrawals(200, every=2)]
    result = replay(table(A=[100, 90, 10, 10, 10]), {"A": 1}, rebalance="once", rules=rules)
    assert result.equity.iloc[-1] == pytest.approx(500)
    saved = 8 / 9 + (8 / 9) ** 2 / 2
    assert result.decompose().by_bar["rules"].tolist() == pytest.approx([0, 0, saved, 0, 0])


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
def test_tax_is_a_group_of_its_own_and_a_share_of_the_account_as_it_is_when_paid():
    close = table("2023-12-29", A=[10, 20, 20, 25])  # 500 of tax is paid out of 2,500
    growth = replay(close, {"A": [1, 0, 1, 1]}, rules=[Taxes(0.5)]).decompose()
    assert growth.groups[["taxes", "costs"]].tolist() == pytest.approx([np.log(0.8), 0])


def test_each_sum_and_each_charge_has_its_own_margin():
    rates = pd.Series(np.arange(300) // 100 * 0.1, walks(300, 2, seed=4).index)
    options = {"cash_rate": rates, "rules": [NoTradeBand(0.2)]}
    result = backtest(walks(300, 2, seed=4), RSI(5), InverseVolatility(), **options)
    growth = result.decompose()
    logs, terms = np.log1p(result.returns.to_numpy()), growth.terms
    assert growth.margins["total"] == pytest.approx(margin(logs[1:]))
    assert growth.margins["costs"] == pytest.approx(margin(growth.by_bar["costs"].to_numpy()[1:]))
    assert growth.value("shape") == pytest.approx(terms["leverage_timing"] + terms["allocation"])
    assert growth.groups["rules"] == terms["rules"] != 0


def test_holding_has_the_margin_of_its_tilt_and_none_for_timing_or_sizing():
    prices = walks(600, 1, seed=3)
    growth = backtest(prices, Hold(), **planted.OPTIONS).decompose()
    whole = margin(prices["A"].pct_change().to_numpy()[1:])
    assert growth.margins[["signal", "tilt", "timing"]].tolist() == pytest.approx([whole, whole, 0])
    assert not growth.margins_by_bar["sizing"].to_numpy().any()


@pytest.mark.parametrize("scale", [1e-30, 7.0, 1e30])
def test_rescaling_the_signal_changes_nothing(scale):
    prices = walks(200, 3, seed=1)
    scores, sizer = prices.pct_change(5).dropna(), FixedWeights({"A": 1.5, "B": -0.5})
    plain, scaled = (backtest(prices, Precomputed(scores * k), sizer) for k in (1, scale))
    assert scaled.decompose().terms.to_numpy() == pytest.approx(plain.decompose().terms, abs=1e-10)
    pd.testing.assert_frame_equal(scaled.signal_alone.table, plain.signal_alone.table)


def test_only_the_asset_that_was_held_has_any_terms():
    assets = replay(walks(50, 2, seed=2), {"A": 0.0, "B": 2.0}, cash_rate=0).decompose().by_asset
    assert not assets.loc["A"].any()
    assert assets.loc["B", "tilt"] == pytest.approx(walks(50, 2, seed=2)["B"].pct_change().sum())


def test_each_asset_has_its_own_friction():
    prices = walks(60, 2, seed=2)
    costs = Costs(0, 10, 0, 0.0365)
    weights = FixedWeights({"A": 0.3, "B": -0.5})
    result = backtest(prices, Hold(), weights, costs=costs, cash_rate=0.05, rebalance="weekly")
    days = prices.index.to_series().diff().dt.days.fillna(0)
    cash = 0.05 * days / 365
    excess = prices.pct_change().sub(cash, axis=0).div(1 + cash, axis=0)
    held, wanted = result.weights.shift() * excess, result.targets.shift(2) * excess
    held, wanted = (part.mul(1 - part.sum(axis=1) / 2, axis=0).sum() for part in (held, wanted))
    borrowed = (result.weights["B"].shift() * (1e-4 + 0.05 / 365) * days / (1 + cash)).sum()
    paid = result.ledger.query("event == 'slippage'").set_index("time")
    paid["cash"] /= (result.equity.shift() * (1 + cash)).reindex(paid.index)
    assets = result.decompose().by_asset
    assert assets["execution"].tolist() == pytest.approx((held - wanted).tolist())
    assert assets["financing"].tolist() == pytest.approx([0, borrowed])
    assert assets["costs"].to_dict() == pytest.approx(
        paid.groupby("symbol")["cash"].sum().to_dict()
    )


def test_a_years_margin_is_of_that_years_bars_alone():
    prices = walks(600, 1, seed=3)
    growth = backtest(prices, Hold(), **planted.OPTIONS).decompose()
    expected = margin(prices["A"].pct_change().loc["2016"].to_numpy())
    assert growth.by_year.loc[2016, "signal_margin"] == pytest.approx(expected)
    assert growth.margins_by_bar["signal"].iloc[[0, -1]].tolist() == [0, growth.margins["signal"]]


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_it_stops_at_the_bar_before_ruin():
    growth = replay(table(A=[100, 110, 40, 100]), {"A": 2}).decompose()
    assert growth.ruined
    assert growth.terms.sum() == pytest.approx(np.log(1.2))


def test_the_rules_are_also_counted_net_of_the_costs_they_save():
    run = {"signal": RSI(5), "prices": walks(300, 2, seed=4), "costs": Costs(slippage_bps=50)}
    ruled, free = backtest(**run, rules=[NoTradeBand(0.2)]), backtest(**run)
    saved = np.log(ruled.equity.iloc[-1] / free.equity.iloc[-1])
    assert ruled.decompose().rules_net.value == pytest.approx(saved)
    assert saved > ruled.decompose().terms["rules"] + 0.01


def mean_terms(runs, plant):
    rng, rows = np.random.default_rng(0), []
    for _ in range(runs):
        bets = planted.bets(*plant(rng))
        rows.append(bets.terms(bets.totals))
    return pd.DataFrame(rows)


NOISE = {
    "independent": lambda rng, returns: rng.normal(size=planted.BARS),
    "slow": lambda rng, returns: planted.ar(rng, 0.99),
    "momentum": lambda rng, returns: planted.momentum(returns, 20),
}


@pytest.mark.parametrize("noise", NOISE)
def test_the_timing_interval_of_noise_covers_zero(noise):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(4000):
        returns = planted.stormy(rng)
        signal = NOISE[noise](rng, returns)
        covered += planted.book(signal, returns).timing.side == 0
    assert covered / 4000 == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("assets", [1, 20, 300])
def test_hindsight_over_many_assets_of_noise_is_neither_tilt_nor_timing(assets):
    rng, sides = np.random.default_rng(0), []
    for _ in range(60):
        returns = pd.DataFrame(rng.normal(0, 0.01, (500, assets)))
        signal = returns.rolling(20, min_periods=1).sum().to_numpy()
        book = planted.book(signal, returns.to_numpy())
        sides.append([book.tilt.side, book.timing.side, book.live_timing.side])
    assert np.abs(sides).mean(axis=0).max() <= 0.1


def test_three_times_kelly_is_overbetting_and_half_kelly_is_not():
    def bet(times):
        def plant(rng):
            signal, returns = planted.with_edge(rng)
            return signal, times * signal, returns

        return mean_terms(500, plant).mean()

    yearly = bet(18) / 10
    assert yearly["timing"] == pytest.approx(0.151, abs=0.01)
    assert yearly["bet_size"] == pytest.approx(0.38, abs=0.04)
    assert yearly["overbetting"] == pytest.approx(-1.87, abs=0.1)
    assert bet(3)["overbetting"] == pytest.approx(0, abs=0.02)


def test_buying_and_holding_is_all_tilt():
    held = np.ones(planted.BARS)
    terms = mean_terms(500, lambda rng: (held, held, rng.normal(0.0004, 0.01, planted.BARS)))
    assert terms["tilt"].mean() == pytest.approx(1.01, abs=0.07)
    one = planted.run(held, planted.stormy(np.random.default_rng(0))).decompose().terms
    assert one[["timing", "leverage_timing", "allocation"]].tolist() == [0, 0, 0]


@pytest.mark.parametrize(("drift", "gain"), [(0, 0), (0.0004, 0.26)])
def test_a_volatility_target_gains_by_leverage_timing_if_there_is_a_premium(drift, gain):
    """Perfect foresight of this volatility would raise the Sharpe ratio by e^0.375, or 45%."""

    def plant(rng):
        returns = planted.stormy(rng, drift)
        return np.ones(planted.BARS), planted.volatility_target(returns), returns

    terms = mean_terms(1000, plant)
    assert not terms["timing"].any()
    assert terms["leverage_timing"].mean() == pytest.approx(gain, abs=0.05)


def test_the_interval_of_the_shape_is_as_wide_as_its_scatter():
    rng, values, margins = np.random.default_rng(0), [], []
    for _ in range(400):
        signal, returns = planted.with_edge(rng, edge=0.003)
        bets = planted.bets(signal, signal * rng.lognormal(0, 0.5, planted.BARS), returns)
        values.append(bets.terms(bets.totals)["leverage_timing"])
        margins.append(margin(bets.influence("shape")))
    assert np.mean(margins) == pytest.approx(1.96 * np.std(values), rel=0.1)


def test_the_intervals_past_kelly_cover_the_planted_terms():
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        growth = planted.run(*planted.with_edge(rng), times=18).decompose()
        truth = {"signal": 1.512, "drag": -0.1265, "sizing": -15.14, "total": -15.3}
        covered.append(
            [
                abs(growth.estimate(name).value - truth[name]) < growth.margins[name]
                for name in truth
            ]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)

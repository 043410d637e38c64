"""The compiled accountant against answers that it had no part in."""

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, rules
from backtester.data import Prices
from tests.engine.reference import Reference
from tests.markets import market, replay, walks

pytestmark = pytest.mark.filterwarnings("ignore:After a stop")

BARS = 60


def random_weights(random, close, gross):
    weights = (
        random.normal(size=close.shape) if random.random() < 0.6 else random.random(close.shape)
    )
    weights = weights[np.arange(len(close)) // (held := random.integers(1, 12)) * held]
    weights *= random.random(close.shape[1]) < 0.9
    size = np.maximum(np.abs(weights).sum(axis=1, keepdims=True), 1e-9)
    return pd.DataFrame(gross * weights / size, close.index, close.columns)


@pytest.mark.parametrize("gross", [0.5, 1, 3])
@pytest.mark.parametrize("seed", range(6))
def test_without_friction_equity_is_the_product_of_weighted_returns(seed, gross):
    close = walks(500, 1 + seed, seed)
    weights = random_weights(np.random.default_rng(seed), close, gross)
    growth = (1 + (weights.shift() * close.pct_change()).sum(axis=1)).cumprod()
    np.testing.assert_allclose(replay(close, weights).equity, 1000 * growth, rtol=1e-12)


def random_rules(random, prices):
    """The same rules, said to us and to the reference."""
    cooldown = [None, 0, 4][random.integers(3)]
    deposits = pd.Series(random.uniform(-3000, 6000, 5), random.choice(BARS - 1, 5, False) + 1)
    dated = deposits.set_axis(prices.time[deposits.index])
    choices = [
        (rules.StopLoss(0.04, cooldown), {"stop_loss": 0.04}),
        (rules.TrailingStop(0.05, cooldown), {"trailing_stop": 0.05}),
        (rules.TakeProfit(0.06, cooldown), {"take_profit": 0.06}),
        (rules.NoTradeBand(0.03), {"band": 0.03}),
        (rules.MaintenanceMargin(0.4), {"margin": 0.4}),
        (rules.VolumeCap(0.03), {"volume_cap": 0.03}),
        (rules.WholeShares(), {"whole": True}),
        (rules.Multipliers({"A": 5}), {"multipliers": {"A": 5}}),
        (rules.Deposits(dated), {"deposits": deposits.to_dict()}),
    ]
    chosen = [choice for choice in choices if random.random() < 0.35]
    said = {key: value for _, own in chosen for key, value in own.items()}
    return [rule for rule, _ in chosen], said | {
        "cooldown": np.inf if cooldown is None else cooldown
    }


def random_run(seed, with_rules):
    random = np.random.default_rng([seed, 2])
    prices = market(BARS, random.integers(1, 5), seed)
    if random.random() < 0.3:
        fields = {name: getattr(prices, name) for name in ("volume", "dividends", "splits")}
        prices = Prices(prices.close, **fields)
    weights = random_weights(random, prices.close, random.choice([0.6, 1, 2.4]))
    uneven = {
        "commission_per_share": 0.01,
        "min_commission": 2.0,
        "impact_bps": 80,
        "per_asset": {"A": {"slippage_bps": 30, "borrow_fee": 0.2}},
    }
    uneven = {name: cost for name, cost in uneven.items() if with_rules and random.random() < 0.3}
    costs = Costs(*random.uniform(0, [20, 20, 0.05, 0.05]), short_rebate=seed % 3 / 2, **uneven)
    given, said = random_rules(random, prices) if with_rules else ([], {})
    fill, every = random.choice(["next", "close"]).item(), random.choice([1, 1, 7]).item()
    options = {"costs": costs, "cash_rate": 0.04, "capital": 30_000, "rules": given}
    options["dividends"] = "reinvest" if seed % 5 else "cash"
    result = replay(prices, weights, fill=fill, rebalance=every, **options)
    reference = Reference(costs, 30_000, 0.04, reinvest=seed % 5 > 0, **said)
    return prices, result, reference.run(prices, weights, range(0, BARS, every), fill), said


@pytest.mark.parametrize(("with_rules", "seeds"), [(False, 60), (True, 300)])
def test_equity_equals_the_reference_account(with_rules, seeds):
    seen = set()
    for seed in range(seeds):
        _, result, expected, _ = random_run(seed, with_rules)
        np.testing.assert_allclose(result.equity, expected, rtol=1e-10, err_msg=f"seed {seed}")
        seen |= set(result.ledger["event"])
    assert seen >= {"trade", "interest", "margin_interest", "borrow_fee", "dividend", "split"}
    assert "reinvestment" in seen
    if with_rules:
        assert seen >= {"stop_loss", "trailing_stop", "take_profit", "margin_call", "barred"}
        assert seen >= {"in_band", "cut", "wait", "impact", "deposit", "cash_in_lieu", "rejected"}


@pytest.mark.parametrize("seed", range(40))
def test_the_ledger_and_the_decomposition_reconcile_to_equity(seed):
    prices, result, _, said = random_run(seed, with_rules=seed % 4 > 0)
    ledger, time = result.ledger, result.equity.index
    cash = 30_000 + ledger.groupby("time")["cash"].sum().reindex(time, fill_value=0).cumsum()
    shares = ledger.pivot_table("shares", "time", "symbol", "sum").reindex(time).fillna(0).cumsum()
    points = prices.close * [said.get("multipliers", {}).get(s, 1) for s in prices.symbols]
    values = (shares * points).fillna(0)
    np.testing.assert_allclose(cash + values.sum(axis=1), result.equity, rtol=1e-10)
    np.testing.assert_allclose(values.div(result.equity, axis=0), result.weights, atol=1e-10)
    growth = np.log1p(result.metrics["total_return"])
    assert result.decompose().terms.sum() == pytest.approx(growth, abs=1e-10)
    if "deposits" not in said:
        assert growth == pytest.approx(np.log(result.equity.iloc[-1] / 30_000), abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_each_bar_s_totals_are_those_of_the_ledger(seed):
    _, result, _, _ = random_run(seed, with_rules=True)
    ledger, history = result.ledger, result.history

    def moved(*events):
        cash = ledger["cash"].abs().where(ledger["event"].isin(events), 0)
        return cash.groupby(ledger["time"]).sum().reindex(history.time, fill_value=0)

    trades = moved("trade", "stop_loss", "trailing_stop", "take_profit", "margin_call")
    spread = result.assumptions["margin_spread"]
    financing = moved("borrow_fee") + moved("margin_interest") * spread / (spread + 0.04)
    np.testing.assert_allclose(history.traded, trades)
    np.testing.assert_allclose(history.costs, moved("commission", "slippage", "impact"))
    np.testing.assert_allclose(history.financing, financing)


@pytest.mark.parametrize("seed", range(25))
def test_a_long_book_never_borrows_on_ragged_prices(seed):
    random, prices = np.random.default_rng(seed), market(150, 5, seed, ragged=True)
    weights = prices.close.fillna(0) * 0 + random.dirichlet(np.full(5, 0.3), 150)
    given = [rules.WholeShares(), rules.VolumeCap(0.01), rules.NoTradeBand(0.1)][: seed % 4]
    costs = Costs(30, 10, min_commission=seed % 2)
    options = {"fill": ["next", "close"][seed % 3 == 0], "costs": costs, "rules": given}
    result = replay(prices, weights, capital=20_000, **options)
    cash = 20_000 + result.ledger.groupby("time")["cash"].sum().cumsum()
    assert cash.min() > -1e-6
    assert result.weights.sum(axis=1).mean() > 0.5

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, Weights, backtest, next_orders
from backtester.data import load
from backtester.rules import Deposits, Multipliers, NoTradeBand, StopLoss, WholeShares
from backtester.schedules import Bands
from backtester.signals import RSI, Hold
from backtester.sizers import ConstrainedKelly, Kelly
from tests.markets import market, one_asset, table

CLOSE = table(A=[90, 100], B=[40, 30])


def orders(holdings, **options):
    return next_orders(CLOSE, Hold(), holdings=holdings, **({"costs": Costs.none()} | options))


def test_sales_come_first_and_pay_for_the_purchases():
    found = orders({"B": 30, "cash": 300})
    assert found.table["order"].to_dict() == approx({"B": -10, "A": 6})
    assert found.table.index.tolist() == ["B", "A"]
    assert (found.equity, found.cash_after) == approx((1200, 0))


def test_whole_contracts_and_the_band_apply():
    found = orders(
        {"A": 1}, cash=1000, rules=[WholeShares(), Multipliers({"A": 10}), NoTradeBand(0.1)]
    )
    assert found.table["order"].to_dict() == {"B": 33}
    assert found.positions["order"].to_dict() == {"A": 0, "B": 33}
    assert found.notes == ("The order for A is within the no-trade band.",)


def test_a_market_that_is_shut_is_ordered_at_its_last_close():
    close = table(A=[100, np.nan], B=[40, 50])
    found = next_orders(close, Hold(), holdings={"B": 20}, cash=0, costs=Costs.none())
    assert found.table["order"].to_dict() == approx({"B": -10, "A": 5})
    assert found.notes == ("A is priced at its last close, of 2024-01-01.",)


def test_a_doubtful_thousands_mark_can_be_settled(tmp_path):
    (tmp_path / "held.csv").write_text('symbol,shares\nB,30\ncash,"2,500"\n')
    with pytest.raises(BacktestError, match=r"decimal='\.'"):
        orders(tmp_path / "held.csv")
    assert orders(tmp_path / "held.csv", decimal=".").equity == 3400


def test_the_last_bar_s_split_is_already_in_the_holdings():
    found = next_orders(one_asset([100, 50], splits=[1, 2]), Hold(), holdings={"A": 20}, cash=0)
    assert (found.equity, len(found.table)) == (1000, 0)


@pytest.mark.parametrize("sizer", [Kelly(), ConstrainedKelly(turnover_penalty=1e-3)], ids=repr)
def test_the_targets_are_those_of_a_backtest_that_holds_the_same(sizer):
    prices = market(300, 3, 1)
    result = backtest(prices, RSI(5), sizer)
    values = result.weights.iloc[-1] * result.equity.iloc[-1]
    cash = result.equity.iloc[-1] - values.sum()
    found = next_orders(prices, RSI(5), sizer, holdings=values / prices.close.iloc[-1], cash=cash)
    targets = found.positions["target"].reindex(prices.symbols, fill_value=0)
    np.testing.assert_allclose(targets, result.targets.iloc[-1], atol=1e-9)
    assert targets.any()


@pytest.mark.parametrize(
    "text",
    [
        "symbol,shares\nB,1030\ncash,300\n",
        '\ufeffHeld\n\nTicker ; Qty; Note\r\nb; "1.000,0";x\r\nB;30;\r\nCASH;300;\r\n',
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "held.csv").write_bytes(text.encode())
    assert orders(tmp_path / "held.csv").equity == 31_200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,shares\nB,30\n", "State the account's cash"),
        ("symbol,shares\nZ,30\ncash,1\n", "no prices for 'Z', named in .*held.csv, row 2"),
        (
            "symbol,shares\nA,1\nB,3O\ncash,1\n",
            "row 3, column 'shares': '3O' is not a number",
        ),
        ("symbol,shares,value\nB,30,900\ncash,,n.a.\n", "row 3, column 'shares' is empty"),
        ("name,weight\nB,30\n", "needs a column headed symbol and one headed shares"),
        ("symbol,shares\nB,-30\ncash,100\n", "are worth -800.00"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "held.csv").write_text(text)
    with pytest.raises(BacktestError, match=message):
        orders(tmp_path / "held.csv")


def test_what_cannot_be_known_is_refused():
    with pytest.raises(BacktestError, match="stops cannot apply"):
        orders({"cash": 1}, rules=[StopLoss(0.1)])
    with pytest.raises(BacktestError, match="has made no decision by 2024-01-02"):
        next_orders(CLOSE, RSI(20), holdings={}, cash=1)


MIX = {"A": 0.5, "B": 0.3, "C": 0.2}
DRIFTED = {"A": 60, "B": 20, "C": 10}  # at 100 each, and so 1,000 short in both B and C


def on(last, signal=MIX, holdings=DRIFTED, cash=1000, **options):
    close = pd.DataFrame(100.0, pd.bdate_range("2021-01-04", last), list(MIX))
    options = {"costs": Costs.none()} | options
    return next_orders(close, signal, holdings=holdings, cash=cash, **options)


@pytest.mark.parametrize(
    ("last", "rebalance", "note"),
    [
        ("2021-05-17", "monthly", "make up for the rebalance of 2021-04-30"),
        ("2021-04-29", "quarterly", "make up for the rebalance of 2021-03-31"),
        ("2021-05-17", Bands(), "a rebalance is due"),
        ("2021-03-31", "quarterly", ""),
    ],
)
def test_a_rebalance_of_the_last_month_is_made_in_full(last, rebalance, note):
    found = on(last, rebalance=rebalance)
    assert found.table["order"].to_dict() == approx({"A": -10, "B": 10, "C": 10})
    assert note in found.notes[0] if note else not found.notes


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"rebalance": "once"}, "nothing is sold"),
        ({"rebalance": "yearly"}, "nothing is sold"),
        ({"rebalance": "quarterly"}, "the targets are those of 2021-03-31"),
        ({"rebalance": Bands(0.2, None)}, "no rebalance is due"),
        ({"rules": [NoTradeBand(0.2)]}, "within the no-trade band"),
    ],
)
def test_between_rebalances_new_cash_buys_what_lags_most(options, note):
    found = on("2021-05-17", holdings={"A": 60, "B": 17, "C": 13}, **options)
    assert found.table["order"].to_dict() == approx({"B": 10})
    assert found.cash_after == approx(0, abs=1e-6)
    assert note in found.notes[0]
    assert "Spare cash of 1,000.00 buys what is furthest below its target." in found.notes


def test_cash_follows_the_last_decision_and_not_today_s_view():
    def switch(bars):
        return [1, 0, 0] if len(bars) < 80 else [0, 1, 0]  # in April

    found = on("2021-05-17", switch, {"A": 10}, 8000, rebalance="quarterly")
    assert found.table["order"].to_dict() == approx({"A": 20})  # a third of 9,000


def test_the_notes_say_where_the_account_parts_from_the_backtest():
    def switch(bars):
        return Weights({"A": 1} if len(bars) < 90 else {"B": 1})  # in May

    assert "were 100% A." in on("2021-05-17", switch, rebalance="monthly").notes[1]
    assert "does not hold B, C." in on("2021-05-17", switch, rebalance="quarterly").notes[1]


def test_cash_in_another_currency_than_the_account_s_is_refused(tmp_path):
    prices = load(CLOSE, currency="EUR", fx=pd.Series(0.9, CLOSE.index))
    (tmp_path / "held.csv").write_text("symbol,shares,currency\nB,30,USD\ncash,300,USD\n")
    with pytest.raises(BacktestError, match="The cash is in USD"):
        next_orders(prices, Hold(), holdings=tmp_path / "held.csv")


def test_an_overdraft_is_covered_and_the_cash_of_the_targets_is_kept():
    found = on("2021-05-17", cash=-1000, rebalance="once")
    assert (found.cash_after, "overdrawn" in found.notes[0]) == (approx(0, abs=1e-6), True)
    found = on("2021-05-17", {"A": 0.5, "B": 0.45}, {"A": 60, "B": 30}, rebalance="once")
    assert found.table["order"].to_dict() == approx({"B": 5})


@pytest.mark.parametrize("seed", range(8))
def test_new_cash_never_sells_or_borrows(seed):
    random = np.random.default_rng(seed)
    holdings = dict(zip(MIX, random.integers(1, 90, 3).tolist(), strict=True))
    found = on(
        "2021-02-17",
        holdings=holdings,
        cash=random.uniform(400, 9000),
        rebalance="once",
        costs=Costs(slippage_bps=20, min_commission=seed % 4 // 2),
        rules=[WholeShares()] * (seed % 2),
    )
    assert (found.table["order"] > 0).all()
    assert -1e-6 < found.cash_after < (300 if seed % 2 else 3)


def test_deposits_are_already_in_the_cash():
    found = orders({"cash": 600}, rules=[Deposits(500)])
    assert found.table["value"].sum() == approx(600)
    assert "is left out" in found.notes[0]


def test_the_csv_replaces_only_earlier_orders(tmp_path):
    found, path = orders({"B": 30, "cash": 300}), tmp_path / "orders.csv"
    found.to_csv(found.to_csv(path))
    assert pd.read_csv(path, index_col="symbol")["order"].to_dict() == approx({"B": -10, "A": 6})
    path.write_text("symbol,shares\nB,30\n")
    with pytest.raises(BacktestError, match="is not a list of orders"):
        found.to_csv(path)

import numpy as np
import pytest
from pytest import approx

from backtester import BacktestError, Costs, backtest, next_orders
from backtester.rules import Multipliers, NoTradeBand, StopLoss, WholeShares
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
    assert found.table["order"].to_dict() == {"A": 0, "B": 33}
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
    assert (found.equity, found.table["order"].item()) == (1000, 0)


@pytest.mark.parametrize("sizer", [Kelly(), ConstrainedKelly(turnover_penalty=1e-3)], ids=repr)
def test_the_targets_are_those_of_a_backtest_that_holds_the_same(sizer):
    prices = market(300, 3, 1)
    result = backtest(prices, RSI(5), sizer)
    values = result.weights.iloc[-1] * result.equity.iloc[-1]
    cash = result.equity.iloc[-1] - values.sum()
    found = next_orders(prices, RSI(5), sizer, holdings=values / prices.close.iloc[-1], cash=cash)
    targets = found.table["target"].reindex(prices.symbols, fill_value=0)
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
    with pytest.raises(BacktestError, match="stops and deposits cannot apply"):
        orders({"cash": 1}, rules=[StopLoss(0.1)])
    with pytest.raises(BacktestError, match="has made no decision by 2024-01-02"):
        next_orders(CLOSE, RSI(20), holdings={}, cash=1)

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import Costs, DataError, LookAheadError, ParameterError, backtest, timing_luck
from backtester.schedules import Monthly, Weekly
from backtester.signals import Hold, Momentum, Vectorized
from backtester.sizers import AsWeights
from tests.markets import walks
from tests.report.browser import check_page
from tests.research.test_sweep import one_core  # noqa: F401

PRICES = walks(600, 2, 1)
FREE = {"fill": "close", "costs": Costs.none(), "cash_rate": 0}


def test_each_day_earns_what_pandas_says():
    close = PRICES["A"]
    side = np.sign(close.pct_change(10))
    signal = Vectorized(lambda close: close.pct_change(10).gt(0).where(close.shift(10) > 0) * 1.0)
    luck = timing_luck(close, signal, AsWeights(), **FREE)
    months = close.groupby(close.index.to_period("M"))
    place, size = months.cumcount() + 1, months.transform("size")
    assert luck.table.index.tolist() == [*range(1, 22), -1]
    for day, earned in luck.table["total_return"].items():
        decides = place == (size if day == -1 else size.clip(upper=day))
        decides.iloc[10] = True
        held = side.clip(lower=0).where(decides)[10:].ffill()
        assert earned == approx((1 + held.shift() * close.pct_change()).prod() - 1, abs=1e-12)


def test_it_says_how_far_the_return_ranges(tmp_path):
    luck = timing_luck(PRICES, Momentum(20), rebalance=Monthly(day=-3), start="2015-04")
    cagr, text = luck.table["cagr"], " ".join(repr(luck).split())
    assert f"ranges from {cagr.min():.1%}" in text
    assert f"to {cagr.max():.1%}" in text
    assert luck.spread == np.ptp(cagr) > 0
    for day in -3, 7:
        alone = backtest(PRICES, Momentum(20), rebalance=Monthly(day=day), start="2015-04")
        assert luck.result(day).equity.equals(alone.equity)
        assert cagr[day] == approx(alone.metrics["cagr"])
    assert f"the annual return is {cagr[-3]:.1%}" in text
    assert "ranges from" in luck._repr_html_()
    assert len(json.loads(json.dumps(luck.to_dict()))["rows"]) == len(cagr)
    assert check_page(luck.report(tmp_path / "page.html"))[0] == len(luck.figures) == 1
    with pytest.raises(ParameterError, match="day must be one of"):
        luck.result(40)


def test_a_day_that_cannot_matter_is_said_not_to():
    luck = timing_luck(PRICES["A"][:100], Hold(), rebalance="weekly", **FREE)
    assert luck.spread == approx(0, abs=1e-12)
    assert "The total return is" in luck.sentences[0]
    assert "on whichever day of the week" in luck.sentences[0]


def test_a_market_that_never_closes_has_seven_days():
    coin = PRICES.set_axis(pd.date_range("2020", periods=len(PRICES)))
    assert len(timing_luck(coin, Momentum(5), rebalance=Weekly()).table) == 7


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"rebalance": "bar"}, ParameterError, "needs a period"),
        ({"prices": PRICES.resample("ME").last()}, DataError, "no other day to try"),
        ({"signal": Vectorized(lambda close: close.shift(-1))}, LookAheadError, "ahead"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        timing_luck(**{"prices": PRICES, "signal": Momentum(3)} | arguments)

import pickle

import pandas as pd
import pytest

from backtester import sizers
from backtester.errors import BacktestError, ParameterError
from backtester.signals import Hold
from backtester.sizers import ConstrainedKelly, FixedWeights, MinVariance
from tests.sizers.markets import closes_of, random_returns, run

CLOSES = closes_of(random_returns(60, 3))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Kelly", {"fraction": 0}, "fraction must be"),
        ("Kelly", {"fraction": 50}, "Half Kelly is 0.5"),
        ("Kelly", {"max_leverage": -1}, "None lifts"),
        ("Kelly", {"max_leverage": "2"}, "max_leverage must be"),
        ("Kelly", {"window": 1}, "window must be"),
        ("Kelly", {"window": 60.5}, "window must be"),
        ("Kelly", {"half_life": 0}, "half_life must be"),
        ("Kelly", {"shrinkage": 1.5}, "shrinkage must be"),
        ("Kelly", {"max_weight": 0.2}, "ConstrainedKelly"),
        ("Kelly", {"market_sharpe": 40}, "0.4 by default"),
        ("ConstrainedKelly", {"turnover_penalty": -1}, "turnover_penalty must be"),
        ("ConstrainedKelly", {"horizon": 0}, "horizon must be"),
        ("ConstrainedKelly", {"longonly": True}, "no option 'longonly'"),
        ("ConstrainedKelly", {"long_only": "yes"}, "True or False"),
        ("ConstrainedKelly", {"max_weight": 0}, "max_weight must be"),
        ("ConstrainedKelly", {"max_weight": [0.1, 0.2]}, "max_weight must be"),
        ("ConstrainedKelly", {"max_weight": 25}, "0.25 is 25%"),
        ("ConstrainedKelly", {"max_weight": {"A": float("nan")}}, "max_weight for A"),
        ("ConstrainedKelly", {"max_turnover": 0}, "max_turnover must be"),
        ("ConstrainedKelly", {"net_exposure": (1, 0)}, "minimum 1.0 is above"),
        ("ConstrainedKelly", {"groups": {"tech": 0.3}}, "Write groups as"),
        ("ConstrainedKelly", {"groups": {"tech": ["A", "B"]}}, "Write groups as"),
        ("ConstrainedKelly", {"equalities": {"A": 1}}, "equalities as"),
        ("ConstrainedKelly", {"long_only": True, "net_exposure": -1}, "cannot all be met"),
        ("MinVariance", {"target_return": 8}, "0.08 is 8%"),
        ("MinVariance", {"target_strength": 0.5}, "Set target_return"),
        ("MinVariance", {"net_exposure": None}, "would hold nothing"),
        ("MinVariance", {"max_leverage": 0.5}, "cannot all be met"),
        ("EmpiricalKelly", {"max_drawdown": -0.3}, "A fall of 30% is 0.3"),
        ("EmpiricalKelly", {"drawdown_probability": 10}, "drawdown_probability must be"),
        ("EmpiricalKelly", {"max_turnover": 0.1}, "does not limit turnover"),
        ("FixedWeights", {"weights": [0.6, 0.4]}, "by symbol"),
        ("FixedWeights", {"weights": {"SPY": 60}}, "0.6 is 60%"),
        ("VolatilityTarget", {"sizer": sizers.EqualWeight(), "target": 10}, "10% a year is 0.1"),
        ("VolatilityTarget", {"sizer": sizers.EqualWeight}, "Make one of it"),
        ("VolatilityTarget", {"sizer": 0.1}, "takes a sizer first"),
    ],
)
def test_a_bad_parameter_is_refused_at_once(name, options, message):
    with pytest.raises(ParameterError, match=message):
        getattr(sizers, name)(**options)


@pytest.mark.parametrize(
    "sizer",
    [
        FixedWeights({"A0": 0.6, "SPY": 0.4}),
        MinVariance(max_weight={"SPY": 0.5}),
        ConstrainedKelly(groups={"stocks": (["A0", "SPY"], 0.5)}),
    ],
    ids=repr,
)
def test_an_unknown_symbol_is_named(sizer):
    with pytest.raises(BacktestError, match=r"no prices for 'SPY'.*A0, A1, A2"):
        run(CLOSES, Hold(), sizer)


def test_limits_that_too_few_assets_cannot_meet_are_refused_before_the_run():
    with pytest.raises(ParameterError, match=r"with 3 asset\(s\): net_exposure=1.0 and max_weight"):
        run(CLOSES, Hold(), MinVariance(max_weight=0.25))


def test_a_sizer_is_unchanged_by_a_run_a_pickle_or_an_edit_to_its_limits():
    caps = pd.Series({"A0": 0.2})
    sizer = MinVariance(max_weight=caps, turnover_penalty=1e-4)
    first = run(CLOSES, Hold(), sizer).targets
    caps["A0"] = 1.0
    pd.testing.assert_frame_equal(
        run(CLOSES, Hold(), pickle.loads(pickle.dumps(sizer))).targets, first
    )
    assert first.A0.max() == pytest.approx(0.2)


def test_repr_builds_the_sizer_again():
    text = "ConstrainedKelly(fraction=0.25, turnover_penalty=0.001, long_only=True)"
    assert repr(ConstrainedKelly(0.25, turnover_penalty=1e-3, long_only=True)) == text

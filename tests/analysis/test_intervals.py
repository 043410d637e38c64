import numpy as np
import pytest
from scipy import stats
from statsmodels.api import OLS, add_constant

from backtester.analysis.intervals import margin, regression, t_quantile
from tests.analysis import planted


def newey_west(y, x):
    return OLS(y, x).fit(cov_type="HAC", cov_kwds={"maxlags": 8})


def test_autocorrelation_widens_the_margin_as_in_statsmodels():
    series = planted.ar(np.random.default_rng(0), 0.6)
    error = newey_west(series, np.ones(len(series))).bse[0]
    assert margin(series) == pytest.approx(1.96 * error * len(series), rel=1e-3)


def test_it_is_never_narrower_than_students():
    series = np.array([1.0, -1, 2, -2, 1, -1.5, 1, -0.5])
    assert margin(series) == pytest.approx(stats.t.ppf(0.975, 7) * stats.sem(series) * 8, rel=1e-12)


def test_alpha_and_beta_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    market = planted.ar(rng, 0.5) + 0.3
    returns = 0.1 + 0.7 * market + planted.ar(rng, 0.5)
    fit, (values, margins) = (
        newey_west(returns, add_constant(market)),
        np.transpose(regression(returns, market)),
    )
    assert values == pytest.approx(fit.params)
    assert margins == pytest.approx(1.96 * fit.bse, rel=1e-3)


def test_students_quantile_is_scipys():
    for freedom in (1, 30, 199, 200, 3500, 10**7):
        assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-11)

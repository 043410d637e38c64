import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t
from statsmodels.regression.recursive_ls import RecursiveLS

from backtester.errors import DataError, ParameterError
from backtester.models import DLM


def regression(seed, bars=300, regressors=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(bars, regressors))
    return 0.5 + x @ np.arange(1.0, regressors + 1) + rng.normal(0, 0.3, bars), x


def test_the_local_level_gives_the_worked_values():
    dlm = DLM(discount=0.9, mean=0, covariance=1, dof=4, variance=1)
    forecasts = {y: dlm.update(y) for y in (1, 2)}
    densities = [t.logpdf(y, f.dof, f.location, f.scale) for y, f in forecasts.items()]
    assert densities == pytest.approx([-1.645478, -1.964375], abs=5e-7)
    assert (*dlm.mean, dlm.variance, dlm.dof) == pytest.approx((1.070111, 0.979899, 5.14), abs=5e-7)


@pytest.mark.parametrize("regressors", [1, 3])
def test_without_discounting_it_is_recursive_least_squares(regressors):
    y, x = regression(0, regressors=regressors)
    dlm = DLM(regressors=regressors, discount=1, covariance=1e8)
    path = dlm.filter(y, x)
    theirs = RecursiveLS(y, np.column_stack([np.ones(len(y)), x])).fit()
    assert path.mean[5:] == pytest.approx(theirs.recursive_coefficients.filtered.T[5:], abs=1e-6)
    assert dlm.variance * dlm.dof == pytest.approx(theirs.ssr, rel=1e-6)
    assert dlm.covariance / dlm.variance == pytest.approx(
        theirs.cov_params() / theirs.scale, abs=1e-8
    )


@given(st.integers(0, 99), st.floats(5, 500))
def test_discounting_is_least_squares_weighted_by_age(seed, half_life):
    y, x = regression(seed)
    dlm = DLM(half_life, 1, covariance=1e7)
    dlm.filter(y, x)
    weights = 0.5 ** (np.arange(len(y))[::-1] / half_life)
    assert dlm.mean == pytest.approx(np.polyfit(x[:, 0], y, 1, w=weights**0.5)[::-1], abs=1e-6)


def test_one_at_a_time_is_the_same_and_a_forecast_changes_nothing():
    y, x = regression(1, 40)
    whole, dlm = DLM(20, 1).filter(y, x), DLM(20, 1)
    for row in range(len(y)):
        expected = tuple(part[row] for part in whole.forecast)
        assert dlm.forecast(x[row, 0]) == dlm.update(y[row], x[row]) == expected


def test_forecast_intervals_cover_what_follows():
    y, x = regression(2, 20_000)
    low, high = DLM(80, 1).filter(y, x).forecast.interval(0.9)
    assert ((low < y) & (y < high))[50:].mean() == pytest.approx(0.9, abs=0.01)


def test_a_missing_observation_is_passed_over():
    y, x = regression(3)
    clean, gappy = DLM(20, 1), DLM(20, 1)
    clean.filter(y, x)
    gappy.filter(np.insert(y, [5, 9], [np.nan, 7]), np.insert(x, [5, 9], [[1], [np.nan]], axis=0))
    assert (gappy.mean == clean.mean).all()


def test_labelled_regressors_are_matched_by_label():
    y, x = regression(4)
    shuffled = DLM(20, 1).filter(pd.Series(y), pd.Series(x[:, 0])[::-1])
    assert (shuffled.mean == DLM(20, 1).filter(y, x).mean).all()


def test_a_regressor_that_sleeps_for_years_is_learned_when_it_wakes():
    _, x = regression(5, 20_000)
    x[:19_000] = 0
    dlm = DLM(5, 1)
    dlm.filter(3 + 2 * x[:, 0], x)
    assert dlm.mean == pytest.approx([3, 2])


def test_bad_input_is_named():
    with pytest.raises(ParameterError, match="half_life"):
        DLM(0)
    with pytest.raises(ParameterError, match="the level, then 1 slope"):
        DLM(80, 1, mean=(0, 1, 2))
    with pytest.raises(DataError, match="Set regressors="):
        DLM().update(1.0, 2.0)
    with pytest.raises(DataError, match="infinity"):
        DLM().update(np.inf)
    with pytest.raises(DataError, match="takes numbers"):
        DLM().update("high")

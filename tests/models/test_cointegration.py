import numpy as np
import pytest
from pytest import approx
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.stattools import adfuller, coint, pacf
from statsmodels.tsa.vector_ar.vecm import coint_johansen

from backtester.models import cointegration, critical_values

pytestmark = pytest.mark.filterwarnings("ignore")  # statsmodels' own


def basket(hedges, bars=300):
    rng = np.random.default_rng(hedges)
    x = rng.normal(0, 0.01, (bars, hedges)).cumsum(axis=0)
    spread = np.convolve(rng.normal(0, 0.01, bars), 0.8 ** np.arange(30))[:bars]
    return 4 + x @ rng.uniform(0.5, 1, hedges) + spread, x


@pytest.mark.parametrize("hedges", range(1, 6))
def test_the_unit_root_tests_are_those_of_statsmodels(hedges):
    y, x = basket(hedges)
    table = cointegration.cointegration_tests(y, x, cointegration.johansen(y, x)).iloc[:, :3]
    joint, alone = coint(y, x), adfuller(y)
    assert table.loc["engle_granger"].tolist() == approx([joint[0], joint[2][1], joint[1]])
    assert table.loc["adf_y"].tolist() == approx([alone[0], alone[4]["5%"], alone[1]])


@pytest.mark.parametrize("hedges", range(1, 13))
def test_johansens_test_is_that_of_statsmodels(hedges):
    y, x = basket(hedges)
    ours, theirs = cointegration.johansen(y, x), coint_johansen(np.column_stack([y, x]), 0, 1)
    assert ours.trace == approx(theirs.lr1[0])
    assert ours.critical_values == approx(theirs.cvt[0], nan_ok=True)
    assert ours.rank == np.cumprod(theirs.lr1 > theirs.cvt[:, 1]).sum()
    assert ours.betas == approx(-theirs.evec[1:, 0].real / theirs.evec[0, 0].real)


@pytest.mark.parametrize("series", range(1, 7))
def test_p_values_are_mackinnons(series):
    for statistic in np.linspace(-30, 3, 67):
        expected = mackinnonp(statistic, N=series)
        assert critical_values.p_value(statistic, series) == approx(expected, rel=1e-9, abs=0)


def test_two_funds_on_one_index_are_cointegrated():
    y, x = basket(1)
    assert cointegration.engle_granger(x[:, 0] + 1e-6 * y, x, 1).p_value == 0


def test_the_partial_autocorrelation_is_that_of_statsmodels():
    y, _ = basket(1)
    assert cointegration.partial_autocorrelation(y, 20) == approx(pacf(y, 20, "ywm")[1:])

import numpy as np
import pytest

from backtester.models.growth import growth_cone, growth_rate, kelly_fraction, learning_time


def test_growth_peaks_at_kelly_and_is_back_to_cash_at_twice_that():
    assert kelly_fraction(0.08, 0.04) == pytest.approx(2)
    assert growth_rate(np.array([0, 1, 2, 4]), 0.08, 0.04) == pytest.approx([0, 0.06, 0.08, 0])


def test_the_cone_holds_most_bankrolls():
    paths = np.log1p(2 * np.random.default_rng(0).normal(0.001, 0.01, (4000, 100))).sum(axis=1)
    cone = growth_cone(np.full(100, growth_rate(2, 0.001, 1e-4)), np.full(100, 4e-4))
    assert np.mean((cone.low[-1] < paths) & (paths < cone.high[-1])) == pytest.approx(
        0.95, abs=0.01
    )


def test_learning_time():
    assert learning_time(0.5, means=3) == 12
    assert learning_time(0) == np.inf

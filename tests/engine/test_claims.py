"""Dividing targets among views that are dependent: A, B and the pair A:B."""

import numpy as np

from backtester.contracts import Legs, Views
from backtester.engine.claims import bets_on
from backtester.engine.history import implied_means


def views_of(scores):
    scores = np.array(scores, float, ndmin=2)
    asset = np.tile([[0, 0], [1, 1], [0, 1]], (len(scores), 1, 1))
    weight = np.tile([[1, 0], [1, 0], [0.5, -0.5]], (len(scores), 1, 1))
    return Views(scores, legs=Legs(asset, weight))


def test_what_the_scores_do_not_explain_takes_the_smallest_bets():
    # A tenth of the scores holds 0.15 and -0.15. That leaves 0.25 of each, and none to the pair.
    bets = bets_on(views_of([1, -1, 1]), np.array([[0.4, 0.1]]))
    np.testing.assert_allclose(bets, [[0.35, 0.15, 0.1]], rtol=1e-13)


def test_rounding_in_the_targets_stays_rounding_in_the_bets():
    random = np.random.default_rng(0)
    views, targets = views_of(random.normal(size=(200, 3))), random.uniform(0.1, 0.5, (200, 2))
    nudged = bets_on(views, np.nextafter(targets, 1))
    np.testing.assert_allclose(nudged, bets_on(views, targets), rtol=0, atol=1e-13)


def test_means_that_conflict_are_met_by_least_squares():
    # With B = -A, the least of 2A² + (A - 0.03)² is at A = 0.01.
    means = implied_means(views_of([1, 1, 1]), np.array([[0, 0, 0.03]]), 2)
    np.testing.assert_allclose(means, [[0.01, -0.01]], rtol=1e-13)

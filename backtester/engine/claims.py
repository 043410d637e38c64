"""How much of each asset's target is owed to which view, for rules that treat a view as a whole."""

import math

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Records
from backtester.contracts import Legs, Views

ROUNDING = 1e-9  # of the gross exposure
NO_BET = 1e-7  # of the largest bet; a smaller one is rounding
VAST = 4  # times the gross exposure
EXACT, MODEST = 0.0, 0.05  # ridges, as fractions of each view's squared length
CELLS_AT_ONCE = 2**22  # of decision × leg × leg

CLAIM = np.dtype(
    [
        ("leg", "i4"),  # its row of `Extras.legs`
        ("first", "i4"),  # the row of its view's first leg
        ("asset", "i4"),
        ("is_barred", "?"),  # the loop writes whether a stop kept its view out
        ("weight", "f8"),
    ],
    align=True,
)
NO_CLAIMS = np.empty((0, 0, 0), CLAIM)


class LegRows:
    """Gives each leg a row that lasts for the run.

    The first rows are by asset, for all the views that hold it alone. Each basket's legs follow.
    """

    def __init__(self, assets: int) -> None:
        self.firsts: dict[tuple[int, ...], int] = {(asset,): asset for asset in range(assets)}
        self.count = assets

    def first(self, basket: tuple[int, ...]) -> int:
        if basket not in self.firsts:
            self.firsts[basket] = self.count
            self.count += len(basket)
        return self.firsts[basket]

    def claims(self, legs: Legs) -> Records:
        """Decision × view × leg, with no weights yet."""
        baskets, which = distinct_baskets(legs)
        members = np.full((len(baskets), legs.asset.shape[2]), -1)
        for number, basket in enumerate(baskets):
            members[number, : len(basket)] = basket
        place = (legs.asset[..., None] == members[which][:, :, None]).argmax(axis=-1)
        claims = np.zeros(legs.asset.shape, CLAIM)
        claims["first"] = np.array([self.first(basket) for basket in baskets])[which, None]
        claims["leg"], claims["asset"] = claims["first"] + place, legs.asset
        return claims


def weigh_claims(claims: Records, views: Views, targets: Floats) -> None:
    """Write the weights that add up to the `targets`.

    Beside a signal's own trades, whose orders come and go between decisions, a basket answers for
    the whole position in its assets.
    """
    assert views.legs is not None
    claims["weight"] = bets_on(views, targets)[..., None] * np.nan_to_num(views.legs.weight)
    if views.trades:
        cells = np.arange(len(claims))[:, None, None] * targets.shape[1] + claims["asset"]
        is_alone = claims["leg"] < targets.shape[1]
        claims["weight"][is_alone & np.isin(cells, cells[~is_alone & (claims["weight"] != 0)])] = 0


def distinct_baskets(legs: Legs) -> tuple[list[tuple[int, ...]], Ints]:
    """The assets of each basket, and which of them each view is, by decision × view."""
    is_new = np.append(True, (legs.asset[1:] != legs.asset[:-1]).any(axis=(1, 2)))
    numbers: dict[tuple[int, ...], int] = {}
    which = [
        [numbers.setdefault(tuple(dict.fromkeys(view)), len(numbers)) for view in decision]
        for decision in legs.asset[is_new].tolist()
    ]
    return list(numbers), np.array(which)[is_new.cumsum() - 1]


def bets_on(views: Views, targets: Floats) -> Floats:
    """The bets, decision × view, that add up to the `targets`. A sizer reports only their sum.

    Where several would do, they are the nearest to being in proportion to the scores. Views that
    nearly cancel, as A:B, B:C and C:A do, can need vast bets for that. They get modest ones, which
    come near the targets.
    """
    views = Views(views.score, legs=views.legs)
    assert views.legs is not None
    scores, gross = np.nan_to_num(views.score), np.abs(targets).sum(axis=1)
    book = views.to_assets(scores, targets.shape[1])
    scale = np.vecdot(book, targets) / np.maximum(np.vecdot(book, book), np.finfo(float).tiny)
    bets, rest = scale[:, None] * scores, targets - scale[:, None] * book
    unexplained = np.abs(rest).sum(axis=1) > ROUNDING * gross
    bets[unexplained] += fitted_bets(views.take(unexplained), rest[unexplained], EXACT)
    sizes = np.nansum(np.abs(bets[..., None] * views.legs.weight), axis=(1, 2))
    vast = sizes > np.maximum(VAST * gross, 1 + ROUNDING)
    bets[vast] = fitted_bets(views.take(vast), targets[vast], MODEST)
    return np.where(np.abs(bets) > NO_BET * np.abs(bets).max(axis=1, keepdims=True), bets, 0.0)


def fitted_bets(views: Views, weights: Floats, ridge: float) -> Floats:
    """By least squares, on the views that have a score."""
    assert views.legs is not None
    bets, known = np.empty(views.score.shape), views.side != 0
    size = max(1, CELLS_AT_ONCE // math.prod(views.legs.asset.shape[1:]) ** 2)
    for first in range(0, len(bets), size):
        legs = views.legs.take(rows := slice(first, first + size))
        on_legs = np.take_along_axis(weights[rows, None], legs.asset, axis=-1)
        bets[rows] = implied_bets(legs, known[rows], np.vecdot(on_legs, legs.weight), ridge)
    return bets


def implied_bets(legs: Legs, known: Flags, exposures: Floats, ridge: float = EXACT) -> Floats:
    """The smallest bets on the `known` views whose sum has these inner products with their baskets.

    Views may be dependent, as A, B and A:B are. A tiny ridge would then magnify the rounding.
    """
    asset, weight = legs.asset, np.where(known[..., None], legs.weight, 0.0)
    shared = asset[:, :, None, :, None] == asset[:, None, :, None, :]
    overlap = np.einsum("tvwlm,tvl,twm->tvw", shared, weight, weight)
    overlap += np.eye(known.shape[1]) * ridge * overlap
    inverse = np.linalg.pinv(overlap, rtol=1e-12, hermitian=True)
    return np.where(known, np.vecdot(inverse, np.where(known, exposures, 0.0)[:, None]), 0.0)

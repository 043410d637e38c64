"""Several signals' portfolios in one account."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Legs, Views
from backtester.signals.adapters.combining import Selection, on_bars
from backtester.signals.adapters.netting import net


def mixed(parts: Sequence[Selection], scores: Sequence[Floats], live: Flags) -> Selection:
    """Each part's new `scores` together, on the `live` bars.

    Views of one asset add up, wherever any part has one. Views with legs stand side by side.
    """
    if any(part.views.legs for part in parts):
        total, legs = np.hstack(scores), side_by_side([part.views for part in parts])
        covered = np.hstack([part.covered for part in parts])
        rejected = np.hstack([part.rejected for part in parts])
    else:
        total, legs = reduce(added, scores), None
        covered = np.any([part.covered for part in parts], axis=0)
        rejected = np.any([part.rejected for part in parts], axis=0)
        for part in parts if rejected.any() else ():  # one part's filter does not bind another
            rejected &= np.isnan(part.views.score) | part.rejected
    views = Views(total if live[0] else np.where(live[:, None], total, np.nan), legs=legs)
    return Selection(views, on_bars(live, covered), on_bars(live, rejected))


def added(one: Floats, other: Floats) -> Floats:
    """Their sum, which is NaN only where both are."""
    total = net(one, other)
    return np.where(gaps, np.fmax(one, other), total) if (gaps := np.isnan(total)).any() else total


def side_by_side(parts: Sequence[Views]) -> Legs:
    legs = [views.legs or Legs.single(*views.score.shape) for views in parts]
    width = max(own.asset.shape[2] for own in legs)
    pads = [((0, 0), (0, 0), (0, width - own.asset.shape[2])) for own in legs]
    asset = [np.pad(own.asset, pad, "edge") for own, pad in zip(legs, pads, strict=True)]
    weight = [np.pad(own.weight, pad) for own, pad in zip(legs, pads, strict=True)]
    return Legs(np.hstack(asset), np.hstack(weight))

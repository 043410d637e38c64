"""Several signals' portfolios in one account."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Legs, Views
from backtester.signals.adapters.combining import Selection


def mixed(parts: Sequence[Selection], scores: Sequence[Floats], live: Flags) -> Selection:
    """Each part's new `scores` together, on the `live` bars.

    Views of one asset add up, wherever any part has one. Views with legs stand side by side.
    """
    live = live[:, None]
    if any(part.views.legs for part in parts):
        views = Views(
            np.where(live, np.hstack(scores), np.nan),
            legs=side_by_side([part.views for part in parts]),
        )
        covered = np.hstack([part.covered for part in parts]) & live
        return Selection(views, covered, np.hstack([part.rejected for part in parts]) & live)
    total = scores[0]
    for score in scores[1:]:
        both = total + score
        gaps = np.isnan(both)
        total = np.where(gaps, np.fmax(total, score), both) if gaps.any() else both
    covered = np.any([part.covered for part in parts], axis=0) & live
    rejected = np.any([part.rejected for part in parts], axis=0)
    if rejected.any():  # one part's filter does not bind another part
        rejected &= np.all([np.isnan(p.views.score) | p.rejected for p in parts], axis=0) & live
    return Selection(Views(total if live[0] else np.where(live, total, np.nan)), covered, rejected)


def side_by_side(parts: Sequence[Views]) -> Legs:
    legs = [views.legs or Legs.single(*views.score.shape) for views in parts]
    width = max(own.asset.shape[2] for own in legs)
    pads = [((0, 0), (0, 0), (0, width - own.asset.shape[2])) for own in legs]
    asset = [np.pad(own.asset, pad, "edge") for own, pad in zip(legs, pads, strict=True)]
    weight = [np.pad(own.weight, pad) for own, pad in zip(legs, pads, strict=True)]
    return Legs(np.hstack(asset), np.hstack(weight))

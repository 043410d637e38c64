"""Which assets a change of view touches, for `rebalance="on_change"`."""

import numpy as np

from backtester.arrays import Flags
from backtester.contracts import Views


def changed_assets(views: Views, before: Views | None, assets: int) -> Flags:
    """Time × asset: True for the legs, old and new, of each view that differs from the bar before.

    A view differs by its score or by the assets of its legs, and not by their hedge ratio.
    `before` ends on the bar before the first of `views`.
    """
    if before is None:
        before = views._replace(score=np.full_like(views.score[:1], np.nan))
    elif layout(before) != layout(views):  # the views cannot be matched, so all count as new
        changed = changed_assets(views, views.take(slice(1)), assets)
        changed[0] = True
        return changed
    score, last = views.score, np.concatenate([before.score[-1:], views.score[:-1]])
    differs: Flags = (score != last) & ~(np.isnan(score) & np.isnan(last))
    if views.legs is None or before.legs is None:
        return differs
    legs = views.legs.asset
    last_legs = np.concatenate([before.legs.asset[-1:], legs[:-1]])
    bars, chosen = np.nonzero(differs | (legs != last_legs).any(axis=2))
    changed = np.zeros((len(score), assets), bool)
    for each in (legs, last_legs):
        changed[bars[:, None], each[bars, chosen]] = True
    return changed


def layout(views: Views) -> tuple[int, ...]:
    return (views.score if views.legs is None else views.legs.asset).shape[1:]

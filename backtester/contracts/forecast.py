"""What a signal expects: `Forecast` on one bar, `Views` on many."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, any_of, read_only
from backtester.compiled import kernel
from backtester.contracts.trade_log import SignalTrades
from backtester.market.tape import has_nan


class Legs(NamedTuple):
    """The assets that each view trades, as arrays that end in view × leg.

    A view with fewer legs than the others repeats one of its assets, with a weight of zero.
    """

    asset: Ints
    weight: Floats

    @classmethod
    def single(cls, bars: int, assets: int) -> "Legs":
        """One view an asset."""
        asset = np.tile(np.arange(assets)[:, None], (bars, 1, 1))
        return cls(asset, np.ones(asset.shape))

    def take(self, rows: Any) -> "Legs":
        return Legs(self.asset[rows], self.weight[rows])

    def baskets(self, symbols: Sequence[str]) -> list[dict[str, float]]:
        """One bar's legs, as `Forecast` takes them."""
        return [
            {symbols[asset]: weight for asset, weight in zip(*view, strict=True) if weight}
            for view in zip(self.asset.tolist(), self.weight.tolist(), strict=True)
        ]


class Views(NamedTuple):
    """A signal's output over several bars, time × view. A NaN score is no view.

    Args:
        score: How strongly each view is held, and on which side.
        mean: Each view's expected return over the next bar, as a fraction. The default is none.
        variance: Of that return. It comes with `mean`.
        legs: The assets that each view trades. By default each view is one asset.
        are_weights: Whether the scores are fractions of equity, as `Weights` marks them. The
            default is False.
        trades: The orders and fills of a signal that enters and exits. The default is none.

    Example:
        >>> import numpy as np
        >>> from backtester import Views
        >>> Views(np.array([[0.5, -2.0, np.nan]])).side.tolist()
        [[1.0, -1.0, 0.0]]
    """

    score: Floats
    mean: Floats | None = None
    variance: Floats | None = None
    legs: Legs | None = None
    are_weights: bool = False
    trades: SignalTrades | None = None

    def take(self, rows: Any) -> "Views":
        """The views on these `rows`: an index, a slice or an array of indices."""
        return Views(
            self.score[rows],
            None if self.mean is None else self.mean[rows],
            None if self.variance is None else self.variance[rows],
            None if self.legs is None else self.legs.take(rows),
            self.are_weights,
            self.trades and self.trades.take(rows),
        )

    @property
    def side(self) -> Floats:
        """Long (1), short (−1) or neither."""
        side: Floats = np.sign(self.score)
        if any_of(missing := np.isnan(side)):
            side[missing] = 0.0
        return side

    @property
    def net(self) -> Floats | float:
        """The cash that one unit of each view ties up."""
        return 1.0 if self.legs is None else self.legs.weight.sum(axis=-1)

    def proportional(self, assets: int) -> Floats:
        """The weights, time × asset, that give each view an equal share of capital times its score.

        A forecast's score is a full Kelly bet, which can run to thousands, so it is held to ±1.
        Scores that are weights stand as they are.

        Args:
            assets: The number of assets in the run.
        """
        score = self.score if self.mean is None else np.clip(self.score, -1, 1)
        if score.shape[1] > 1 and not self.are_weights:
            shares = np.empty(score.shape)
            divide_by_count(read_only(np.ascontiguousarray(score, float).view()), shares)
            return shares if self.legs is None else self.to_assets(shares, assets)
        return self.to_assets(score, assets)

    def to_assets(self, bets: Floats, assets: int) -> Floats:
        """The weights, time × `assets`, that `bets` on these views add up to. NaN is no bet.

        It may be `bets` itself, so do not write to it.
        """
        if has_nan(bets):
            bets = np.where(np.isnan(bets), 0.0, bets)
        if self.legs is None:
            return bets
        cell = np.arange(len(bets))[:, None, None] * assets + self.legs.asset
        weights = bets[..., None] * self.legs.weight
        summed = np.bincount(cell.ravel(), weights.ravel(), len(bets) * assets)
        return summed.reshape(-1, assets).astype(float, copy=False)


@kernel
def divide_by_count(score: Floats, shares: Floats) -> None:
    """Each score over the number of views in its row, and zero where there is no view."""
    for row in range(len(score)):
        count = 0
        for view in range(score.shape[1]):
            count += not np.isnan(score[row, view])
        for view in range(score.shape[1]):
            share = score[row, view] / count
            shares[row, view] = 0.0 if np.isnan(share) else share


class Forecast:
    """The mean and variance of each view's return over the next bar.

    A sizer receives `mean`, `variance` and `score` as arrays.

    Args:
        mean: By view, the expected simple return over one bar, as a fraction. The default is none,
            for a forecast that is only a `score`.
        variance: By view, the variance of that return. It comes with `mean`.
        score: By view, its strength and side. The default is `mean / variance`.
        legs: Each view's basket, as in `[{"KO": 0.5, "PEP": -0.5}]`. By default each view is one
            asset.

    Example:
        >>> from backtester import Forecast
        >>> Forecast([0.0004], [0.0001], legs=[{"KO": 0.5, "PEP": -0.5}])
        Forecast(mean=[0.0004], variance=[0.0001], legs=[{'KO': 0.5, 'PEP': -0.5}])
    """

    __slots__ = ("legs", "mean", "score", "variance")

    def __init__(
        self,
        mean: Any = None,
        variance: Any = None,
        *,
        score: Any = None,
        legs: Sequence[Mapping[str, float]] | None = None,
    ) -> None:
        self.mean, self.variance, self.score, self.legs = mean, variance, score, legs

    def __repr__(self) -> str:
        given = {name: getattr(self, name) for name in ("mean", "variance", "score", "legs")}
        return f"Forecast({', '.join(f'{k}={v!r}' for k, v in given.items() if v is not None)})"

"""What trading a pair earned, and whether its relationship still holds."""

import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Costs, Sizer
from backtester.contracts.costs import BASIS_POINT
from backtester.engine.history import History
from backtester.errors import BacktestWarning, LookAheadError
from backtester.models.cointegration import divergence
from backtester.research.pairs.fit import PairFit
from backtester.run import Result
from backtester.signals.pairs_spread import PairsSpread

MIN_T_STATISTIC = 2.0  # a t-statistic that luck reaches about once in 44 tries
MAX_DIVERGENCE = 2.0  # times the spread's usual distance from its line
MIN_CHANCE = 0.25  # the signal's own chance that the spread still reverts
RECENT_BARS = 250  # or a quarter of a short history


class ExcessGrowth(NamedTuple):
    """What a run made over cash."""

    logs: Floats  # by bar; minus infinity at ruin
    costs: Floats  # commission, slippage and impact, as a share of the account
    turnover: float
    bars_per_year: float

    @classmethod
    def of(cls, history: History) -> "ExcessGrowth":
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(history.equity / history.opening, 0))
        turnover = float((history.traded / history.opening).sum())
        logs -= np.log1p(history.cash_returns)
        return cls(logs, history.costs / history.opening, turnover, history.bars_per_year)

    @property
    def growth(self) -> float:
        """Log growth a year."""
        return float(self.logs.mean() * self.bars_per_year)

    @property
    def t_statistic(self) -> float:
        return t_statistic(self.logs)

    @property
    def break_even_bps(self) -> float:
        """The cost of a trade that would leave no growth. Zero if there is none before costs."""
        before_costs = float((self.logs + self.costs).sum())
        return before_costs / self.turnover / BASIS_POINT if before_costs > 1e-12 else 0.0


def t_statistic(logs: Floats) -> float:
    if np.isinf(logs).any():
        return -math.inf
    deviation = logs.std(ddof=1) if len(logs) > 1 else 0.0
    return float(logs.mean() / deviation * np.sqrt(len(logs))) if deviation > 1e-14 else 0.0


class Stability(NamedTuple):
    """How the last `bars` compare with those before."""

    bars: int
    straying: float  # the spread's `divergence`
    paid_before: bool
    chance: float

    @property
    def has_strayed(self) -> bool:
        return self.straying > MAX_DIVERGENCE

    @property
    def has_faded(self) -> bool:
        return self.paid_before and self.chance < MIN_CHANCE


class PairEvidence(PairFit):
    """The figures that a verdict rests on. Each is worked out when first read."""

    def __init__(
        self, signal: PairsSpread, sizer: Sizer, logs: pd.DataFrame, run: Callable[..., Result]
    ) -> None:
        self.sizer, self._run = sizer, run
        self.result = run(signal, sizer)
        """The backtest that the verdict rests on."""
        self.earnings = ExcessGrowth.of(self.result.history)
        super().__init__(logs, signal, self.result.history)

    @property
    def tradable(self) -> bool:
        """Whether it has an edge, and has not broken down."""
        return self.has_edge and not self.broken_down

    @property
    def has_edge(self) -> bool:
        """Whether its growth, after costs and at the next price, can be told from luck."""
        return self.earnings.t_statistic >= MIN_T_STATISTIC

    @property
    def broken_down(self) -> bool:
        """Whether the spread has lately left its line, or has stopped paying."""
        return self.lately.has_strayed or self.lately.has_faded

    @property
    def break_even_bps(self) -> float:
        """The cost of a trade, in basis points, at which the growth is zero."""
        return self.earnings.break_even_bps

    @cached_property
    def lately(self) -> Stability:
        """The recent evidence behind `broken_down`."""
        bars = min(RECENT_BARS, len(self.log_prices) // 4)
        earlier = self.earnings.logs[:-bars]
        paid = max(map(t_statistic, (earlier, earlier[: len(earlier) // 2]))) >= MIN_T_STATISTIC
        chance = float(self.path["chance"].iloc[-(bars // 10) :].mean())
        return Stability(bars, divergence(self.log_y, self.log_x, bars), paid, chance)

    @cached_property
    def ideal_earnings(self) -> ExcessGrowth | None:
        """Without costs, and filled at the deciding close. None if the closes differ in time."""
        return self._at_close(self.signal, self.sizer)

    @cached_property
    def growth(self) -> pd.DataFrame:
        """Yearly log growth over cash, by rule: in theory, free at the close, and as earned."""
        runs = {}
        for rule in ("zscore", "sign"):
            signal = PairsSpread(self.y, self.x, self.signal.half_life, rule=rule)
            runs[rule] = self._at_close(signal), self._quietly(signal)
        runs["forecast"] = self.ideal_earnings, self.earnings
        promised = self._promised_growth(self.sizer)
        rows = {
            rule: {
                "theory": promised[rule],
                "at_close": ideal.growth if ideal else np.nan,
                "earned": real.growth,
                "t_statistic": real.t_statistic,
                "break_even_bps": real.break_even_bps,
            }
            for rule, (ideal, real) in runs.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def _at_close(self, *strategy: Any) -> ExcessGrowth | None:
        try:
            return self._quietly(*strategy, fill="close", costs=Costs.none())
        except LookAheadError:  # the legs close at different times
            return None

    def _quietly(self, *strategy: Any, **terms: Any) -> ExcessGrowth:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BacktestWarning)  # `result` has given them
            return ExcessGrowth.of(self._run(*strategy, **terms).history)

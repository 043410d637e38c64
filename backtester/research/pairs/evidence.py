"""What trading a pair earned, and whether its relationship still holds."""

import math
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Costs
from backtester.contracts.costs import BASIS_POINT
from backtester.engine.history import History
from backtester.errors import BacktestWarning, LookAheadError
from backtester.models.cointegration import divergence
from backtester.research.pairs.fit import PairFit
from backtester.run import Result
from backtester.signals.pairs_spread import PairsSpread

MIN_T_STATISTIC = 2.0  # a t-statistic that luck reaches about once in 44 tries
PAID_T_STATISTIC = 3.0  # before costs, and in either of two periods
LUCK_DRAWS = 40_000
ONE_SIDED = 0.5  # the size of the mean position, over the mean size of the position
SMALL_BET, SMALL_GROWTH = 0.05, 0.005  # mean gross exposure, and yearly growth over cash
MAX_DIVERGENCE = 2.0  # times the residual's usual distance from its line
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
            logs = np.log(np.maximum(history.closing / history.opening, 0))
        turnover = float((history.traded / history.opening).sum())
        logs -= np.log1p(history.cash_returns)
        return cls(logs, history.costs / history.opening, turnover, history.bars_per_year)

    @property
    def growth(self) -> float:
        """Log growth a year."""
        return float(self.logs.mean() * self.bars_per_year)

    @property
    def years(self) -> float:
        return len(self.logs) / self.bars_per_year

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


def needed_t_statistic(tries: list[Floats]) -> float:
    """The t-statistic at which the best of these correlated series is as rare as 2 is for one."""
    varying = [logs for logs in tries if np.isfinite(logs).all() and logs.std() > 1e-14]
    if len(varying) < 2:
        return MIN_T_STATISTIC
    bars = min(map(len, varying))
    correlation = np.nan_to_num(np.corrcoef([logs[-bars:] for logs in varying]))
    luck = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(varying)), correlation, LUCK_DRAWS
    )
    best = np.quantile(luck.max(axis=1), NormalDist().cdf(MIN_T_STATISTIC))
    return max(float(best), MIN_T_STATISTIC)


class Trial(NamedTuple):
    """One rule's backtest, and the warnings that it would have given."""

    signal: Any
    sizer: Any
    result: Result
    earnings: ExcessGrowth
    caught: list[warnings.WarningMessage]

    @classmethod
    def of(cls, run: Callable[..., Result], signal: Any, sizer: Any, **terms: Any) -> "Trial":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BacktestWarning)
            result = run(signal, sizer, **terms)
        return cls(signal, sizer, result, ExcessGrowth.of(result.history), caught)

    @property
    def hardly_bets(self) -> bool:
        """Whether it was as good as cash. A rule that is seldom in, but gains by it, is not."""
        exposure = np.abs(self.result.history.weights).sum(axis=1).mean()
        return bool(exposure < SMALL_BET and abs(self.earnings.growth) < SMALL_GROWTH)

    @property
    def t_statistic(self) -> float:
        """Of its growth. One that is mostly on one side must also beat holding its mean weights.

        Otherwise a rule that only holds the legs would pass on their risk premium.
        """
        history, over_cash = self.result.history, self.earnings.t_statistic
        usual = history.weights.mean(axis=0)
        if np.abs(usual).sum() <= ONE_SIDED * np.abs(history.weights).sum(axis=1).mean():
            return over_cash
        held = np.nan_to_num(history.asset_returns - history.cash_returns[:, None])[1:] @ usual
        return min(over_cash, t_statistic(np.expm1(self.earnings.logs[1:]) - held))


class Stability(NamedTuple):
    """How the last `bars` compare with those before."""

    bars: int
    straying: float  # the residual's `divergence`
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
        self,
        signal: PairsSpread,
        strategies: Mapping[str, tuple[Any, Any]],
        logs: pd.DataFrame,
        run: Callable[..., Result],
    ) -> None:
        self._run = run
        self._trials = {name: Trial.of(run, *strategy) for name, strategy in strategies.items()}
        # Staying in cash beats any rule that loses, but says nothing about the pair.
        self._idle = [name for name, trial in self._trials.items() if trial.hardly_bets]
        betting = [name for name in self._trials if name not in self._idle]
        scores = {name: self._trials[name].t_statistic for name in betting or self._idle}
        self.best_rule, self._t_statistic = max(scores.items(), key=lambda score: score[1])
        _, self.sizer, self.result, self.earnings, self._caught = self._trials[self.best_rule]
        super().__init__(logs, signal, self.result.history)

    @property
    def results(self) -> dict[str, Result]:
        """Each rule's backtest."""
        return {name: trial.result for name, trial in self._trials.items()}

    @cached_property
    def needed_t_statistic(self) -> float:
        """What counts as an edge: 2 for one rule, and more for the best of several."""
        return needed_t_statistic([trial.earnings.logs for trial in self._trials.values()])

    @property
    def today(self) -> pd.Series:
        """The weights to hold at the next price: the best rule's if tradable, else zero."""
        weights = self.result.targets.iloc[-1] if self.tradable else 0.0
        return pd.Series(weights, self.log_prices.columns, name="weight")

    @property
    def tradable(self) -> bool:
        """Whether it has an edge, and has not broken down."""
        return self.has_edge and not self.broken_down

    @property
    def has_edge(self) -> bool:
        """Whether the best rule's growth, after costs, can be told from luck."""
        return self._t_statistic >= self.needed_t_statistic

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
        """The recent evidence behind `broken_down`. It depends on the prices alone."""
        bars = min(RECENT_BARS, len(self.log_prices) // 4)
        earlier = self._zscore_profits()[:-bars]
        paid = max(map(t_statistic, (earlier, earlier[: len(earlier) // 2]))) >= PAID_T_STATISTIC
        paid |= bool(self.path["chance"].iloc[:-bars].rolling(bars).mean().max() > 0.5)
        chance = float(self.path["chance"].iloc[-(bars // 10) :].mean())
        return Stability(bars, divergence(self.log_y, self.log_x, bars), paid, chance)

    def _zscore_profits(self) -> Floats:
        """Of betting against the z-score for free, one bar late to leave out bid-ask bounce."""
        held = -self._readings["zscore"][:-2, None] * self._readings["weight"][:-2]
        return np.vecdot(held, np.diff(self.log_prices.loc[self.path.index], axis=0)[1:])  # type: ignore[no-any-return]

    @cached_property
    def _at_close(self) -> dict[str, ExcessGrowth]:
        """Each rule, free and at the deciding close. Empty if the legs close at different times."""
        terms = {"fill": "close", "costs": Costs.none()}
        try:
            return {
                n: Trial.of(self._run, *t[:2], **terms).earnings for n, t in self._trials.items()
            }
        except LookAheadError:
            return {}

    @cached_property
    def growth(self) -> pd.DataFrame:
        """Yearly log growth over cash, by rule: in theory, free at the close, and as earned."""
        rows = {
            name: {
                "theory": self._promised_growth(signal, sizer),
                "at_close": self._at_close[name].growth if self._at_close else np.nan,
                "earned": earned.growth,
                "t_statistic": earned.t_statistic,
                "break_even_bps": earned.break_even_bps,
            }
            for name, (signal, sizer, _, earned, _) in self._trials.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

"""Following pairs bar by bar: the hedge ratio, the spread, and whether trading it has paid.

A filter pulls its own residual towards zero, so the residual of two unrelated prices seems to
revert. The speed of reversion is therefore learned from the basket's returns, fill to fill.
"""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records
from backtester.compiled import kernel, step
from backtester.data.cleaning.quality import STALE_BARS
from backtester.models.dlm import correct, dlm_fields, predict, set_prior
from backtester.models.pair_theory import basket

SETTLING_BARS = 60  # before the hedge ratio is used
MIN_VARIANCE = 1e-20  # below this the legs are one asset
SLOW_DECAY, FAST_DECAY = 0.5 ** (1 / 80), 0.5 ** (1 / 10)

# The share of the spread that a bar closes, and the belief in each before any evidence: few real
# pairs pay. A little of the prior returns on every bar, since relationships begin and end.
SPEEDS = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32])
PRIOR = np.array([0.95, *[0.05 / 6] * 6])
RENEWAL = 0.001

READING = np.dtype(
    [
        ("beta", "f8"),
        ("beta_scale", "f8"),
        ("spread", "f8"),  # the residual after the update, whose change is the tradable move
        ("zscore", "f8"),
        ("noise", "f8"),  # the variance of the basket's return at a known speed
        ("excess", "f8"),  # the basket's expected return over cash; NaN for no view
        ("variance", "f8"),
        ("chance", "f8"),  # that the speed is above zero
    ]
)
NO_READING = np.full(1, np.nan, READING)

PAIR = np.dtype(
    [
        *dlm_fields(2),
        ("bars", "i8"),  # on which both legs traded
        ("cash", "f8"),  # what cash has earned since the last fill
        ("asset", "i8", (2,)),  # y, then x, here and below
        ("origin", "f8", (2,)),
        ("close", "f8", (2,)),
        ("fill", "f8", (2,)),
        ("flat", "i8", (2,)),
        ("returns", "f8", (2,)),
        ("slow", "f8", (4,)),  # discounted sums of yy, yx, xx and 1
        ("fast", "f8", (4,)),
        ("belief", "f8", (len(SPEEDS),)),
    ],
    align=True,
)


class FilterInputs(NamedTuple):
    """A block of bars, time × asset."""

    close: Floats
    open: Floats
    last_close: Floats
    cash_returns: Floats
    fills_at_close: bool


class SpreadFilter:
    """The filters of some pairs, given as columns y and x. A pair skips bars that a leg lacks."""

    def __init__(self, assets: Ints, half_life: float) -> None:
        self.pairs = np.zeros(len(assets), PAIR)
        set_prior(self.pairs, 0.5 ** (1 / half_life))
        self.pairs["asset"], self.pairs["mean"], self.pairs["belief"] = assets, (0, 1), PRIOR
        self.unused = self.pairs.copy()
        self.latest, self.held = np.full((2, len(assets)), np.nan, READING)

    def follow(self, market: FilterInputs) -> Records:
        """A reading of each pair on each bar."""
        readings = np.empty((len(market.close), len(self.pairs)), READING)
        follow_pairs(market, self.pairs, self.unused, self.latest, self.held, NO_READING, readings)
        return readings

    def reset_belief(self, chance: float) -> None:
        """Forget what trading has shown, and allow this further chance that nothing reverts."""
        self.pairs["belief"] = (1 - chance) * PRIOR + chance * (SPEEDS == 0)
        self.held[:] = self.latest[:] = NO_READING


@kernel
def follow_pairs(
    market: FilterInputs,
    pairs: Records,
    unused: Records,
    latest: Records,
    held: Records,
    nothing: Records,
    readings: Records,
) -> None:
    for bar in range(len(readings)):
        for place in range(len(pairs)):
            pair = pairs[place]
            y, x = pair.asset[0], pair.asset[1]
            pair.cash += market.cash_returns[bar]
            if np.isnan(market.last_close[bar, y] + market.last_close[bar, x]):
                pairs[place] = unused[place]  # not listed: begin afresh if it comes back
                latest[place] = held[place] = nothing[0]
            elif np.isnan(market.close[bar, y] + market.close[bar, x]):
                pass  # the last view stands, and the next return spans the gap
            elif is_stale(pair, market.close[bar]):
                latest[place] = held[place] = nothing[0]
            else:
                opened = not np.isnan(market.open[bar, y] + market.open[bar, x])
                at_open = opened and not market.fills_at_close  # legs fill together
                update_belief(pair, held[place], market.open[bar] if at_open else market.close[bar])
                held[place] = latest[place]
                update_hedge(pair, latest[place])
                if market.fills_at_close:
                    held[place] = latest[place]
            readings[bar, place] = latest[place]


@step
def is_stale(pair: Record, closes: Floats) -> bool:
    """Take in the closes, and say whether either leg has stopped moving."""
    for leg in range(2):
        close = closes[pair.asset[leg]]
        pair.flat[leg] = pair.flat[leg] + 1 if close == pair.close[leg] else 0
        pair.close[leg] = close
        if not pair.bars:
            pair.origin[leg] = close
    return bool(pair.flat[0] >= STALE_BARS or pair.flat[1] >= STALE_BARS)


@step
def update_belief(pair: Record, held: Record, prices: Floats) -> None:
    """Learn from the legs' returns since the last fill."""
    for leg in range(2):
        price = prices[pair.asset[leg]]
        pair.returns[leg], pair.fill[leg] = price / pair.fill[leg] - 1, price
    y, x = pair.returns[0], pair.returns[1]
    if pair.bars:
        accumulate(pair.slow, SLOW_DECAY, y, x)
        accumulate(pair.fast, FAST_DECAY, y, x)
    if not np.isnan(held.excess):
        on_y, on_x = basket(held.beta)
        excess = on_y * (y - pair.cash) + on_x * (x - pair.cash)
        bayes_update(pair.belief, excess, on_y * held.spread, held.noise)
    pair.cash = 0.0


@step
def accumulate(sums: Floats, decay: float, y: float, x: float) -> None:
    sums[0] = decay * sums[0] + y * y
    sums[1] = decay * sums[1] + y * x
    sums[2] = decay * sums[2] + x * x
    sums[3] = decay * sums[3] + 1


@step
def bayes_update(belief: Floats, excess: float, gap: float, noise: float) -> None:
    """Bayes' rule, with Student's t of four degrees of freedom so that one jump proves little."""
    total = 0.0
    for speed in range(len(SPEEDS)):
        surprise = 1 + (excess + SPEEDS[speed] * gap) ** 2 / (2 * noise)
        belief[speed] /= surprise * surprise * np.sqrt(surprise)
        total += belief[speed]
    for speed in range(len(SPEEDS)):
        belief[speed] = (1 - RENEWAL) / total * belief[speed] + RENEWAL * PRIOR[speed]


@step
def update_hedge(pair: Record, reading: Record) -> None:
    """Update the hedge ratio with the latest closes, and forecast the basket's return."""
    pair.regressors[1] = np.log(pair.close[1] / pair.origin[1])
    predict(pair)
    spread = correct(pair, np.log(pair.close[0] / pair.origin[0]))
    pair.bars += 1
    if pair.bars <= SETTLING_BARS:
        return
    on_y, on_x = basket(pair.mean[1])
    noise = max(variance_of(pair.slow, on_y, on_x), variance_of(pair.fast, on_y, on_x))
    mean = square = 0.0
    for speed in range(len(SPEEDS)):
        mean += pair.belief[speed] * SPEEDS[speed]
        square += pair.belief[speed] * SPEEDS[speed] ** 2
    reading.beta, reading.beta_scale = pair.mean[1], np.sqrt(pair.variance * pair.covariance[1, 1])
    reading.spread, reading.zscore = spread, spread / np.sqrt(pair.variance)
    reading.noise, reading.chance = noise, 1 - pair.belief[0]
    reading.excess = -mean * on_y * spread if noise > MIN_VARIANCE else np.nan
    reading.variance = noise + (square - mean * mean) * (on_y * spread) ** 2


@step
def variance_of(sums: Floats, on_y: float, on_x: float) -> float:
    return float((on_y**2 * sums[0] + 2 * on_y * on_x * sums[1] + on_x**2 * sums[2]) / sums[3])

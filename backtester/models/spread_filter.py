"""Following pairs bar by bar: the hedge ratio, the spread, and whether trading it has paid.

A filter pulls its own residual towards zero, so the residual of two unrelated prices seems to
revert. The speed of reversion is therefore learned from the basket's returns, fill to fill.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records
from backtester.compiled import kernel, step
from backtester.data.cleaning.quality import STALE_BARS
from backtester.models.dlm import correct, dlm_fields, predict, set_prior

SETTLING_BARS = 60  # before the hedge ratio is used
MIN_VARIANCE = 1e-20  # below this the legs are one asset
DECAYS = 0.5 ** (1 / 80), 0.5 ** (1 / 10)

# The share of the spread that a bar closes, and the belief in each before any evidence: few real
# pairs pay. A little of the prior returns on every bar, since relationships begin and end.
SPEEDS = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32])
PRIOR = np.array([0.95, *[0.05 / 6] * 6])
RENEWAL = 0.001

MAX_LEGS = 12  # as far as Johansen's tables go


@cache
def no_reading(legs: int) -> Records:
    """One row of NaN, in the type of a reading of a basket with this many legs."""
    fields = [
        ("beta", "f8", (legs - 1,)),
        ("beta_scale", "f8", (legs - 1,)),
        ("weight", "f8", (legs,)),  # of the hedged basket of unit gross exposure
        ("spread", "f8"),  # the residual after the update, whose change is the tradable move
        ("zscore", "f8"),
        ("noise", "f8"),  # the variance of the basket's return at a known speed
        ("excess", "f8"),  # the basket's expected return over cash; NaN for no view
        ("variance", "f8"),
        ("chance", "f8"),  # that the speed is above zero
    ]
    return np.full(1, np.nan, np.dtype(fields))


@cache
def state_type(legs: int) -> np.dtype[np.void]:
    fields = [
        *dlm_fields(legs),
        ("bars", "i8"),  # on which every leg traded
        ("cash", "f8"),  # what cash has earned since the last fill
        ("asset", "i8", (legs,)),  # y, then its hedges, here and below
        *((name, "f8", (legs,)) for name in ("origin", "close", "fill", "returns")),
        ("flat", "i8", (legs,)),
        ("products", "f8", (2, legs, legs)),  # discounted sums of the returns', slow and fast
        ("counts", "f8", (2,)),
        ("belief", "f8", (len(SPEEDS),)),
    ]
    return np.dtype(fields, align=True)


class FilterInputs(NamedTuple):
    """A block of bars, time × asset."""

    close: Floats
    fills: Floats  # where orders fill; the close stands in for one that is missing
    last_close: Floats
    cash_returns: Floats
    fills_at_close: bool


class SpreadFilter:
    """The filters of some pairs or baskets. One skips the bars that any of its legs lacks.

    Each row of `assets` is y's column, then those of its hedges. A shorter basket repeats y.
    """

    def __init__(self, assets: Ints, half_life: float) -> None:
        self.pairs = np.zeros(len(assets), state_type(assets.shape[1]))
        set_prior(self.pairs, 0.5 ** (1 / half_life))
        hedges = assets != assets[:, :1]
        self.pairs["mean"] = hedges / hedges.sum(axis=1, keepdims=True)
        self.pairs["asset"], self.pairs["belief"] = assets, PRIOR
        self.unused, self.nothing = self.pairs.copy(), no_reading(assets.shape[1])
        self.latest, self.held = np.tile(self.nothing, (2, len(assets)))

    def follow(self, market: FilterInputs) -> Records:
        """A reading of each pair on each bar."""
        readings = np.empty((len(market.close), len(self.pairs)), self.nothing.dtype)
        follow_pairs(
            market, self.pairs, self.unused, self.latest, self.held, self.nothing, readings
        )
        return readings

    def reset_belief(self, chance: float) -> None:
        """Forget what trading has shown, and allow this further chance that nothing reverts."""
        self.pairs["belief"] = (1 - chance) * PRIOR + chance * (SPEEDS == 0)
        self.held[:] = self.latest[:] = self.nothing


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
            pair.cash += market.cash_returns[bar]
            if lacks_a_price(pair, market.last_close[bar]):
                pairs[place] = unused[place]  # not listed: begin afresh if it comes back
                latest[place] = held[place] = nothing[0]
            elif lacks_a_price(pair, market.close[bar]):
                pass  # the last view stands, and the next return spans the gap
            elif is_stale(pair, market.close[bar]):
                latest[place] = held[place] = nothing[0]
            else:
                is_late = lacks_a_price(pair, market.fills[bar])  # legs fill together
                update_belief(pair, held[place], (market.close if is_late else market.fills)[bar])
                held[place] = latest[place]
                update_hedge(pair, latest[place])
                if market.fills_at_close:
                    held[place] = latest[place]
            readings[bar, place] = latest[place]


@step
def lacks_a_price(pair: Record, prices: Floats) -> bool:
    total = 0.0
    for leg in range(len(pair.asset)):
        total += prices[pair.asset[leg]]
    return bool(np.isnan(total))


@step
def is_stale(pair: Record, closes: Floats) -> bool:
    """Take in the closes, and say whether any leg has stopped moving."""
    stale = False
    for leg in range(len(pair.asset)):
        close = closes[pair.asset[leg]]
        pair.flat[leg] = pair.flat[leg] + 1 if close == pair.close[leg] else 0
        pair.close[leg] = close
        stale |= pair.flat[leg] >= STALE_BARS
        if not pair.bars:
            pair.origin[leg] = close
    return stale


@step
def update_belief(pair: Record, held: Record, prices: Floats) -> None:
    """Learn from the legs' returns since the last fill."""
    excess = 0.0
    for leg in range(len(pair.asset)):
        price = prices[pair.asset[leg]]
        pair.returns[leg], pair.fill[leg] = price / pair.fill[leg] - 1, price
        excess += held.weight[leg] * (pair.returns[leg] - pair.cash)
    if pair.bars:
        accumulate(pair)
    if not np.isnan(held.excess):
        bayes_update(pair.belief, excess, held.weight[0] * held.spread, held.noise)
    pair.cash = 0.0


@step
def accumulate(pair: Record) -> None:
    for memory in range(2):
        decay, sums = DECAYS[memory], pair.products[memory]
        pair.counts[memory] = decay * pair.counts[memory] + 1
        for i in range(len(pair.asset)):
            for j in range(len(pair.asset)):
                sums[i, j] = decay * sums[i, j] + pair.returns[i] * pair.returns[j]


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
    for leg in range(1, len(pair.asset)):
        is_hedge = pair.asset[leg] != pair.asset[0]
        pair.regressors[leg] = np.log(pair.close[leg] / pair.origin[leg]) if is_hedge else 0.0
    predict(pair)
    spread = correct(pair, np.log(pair.close[0] / pair.origin[0]))
    pair.bars += 1
    if pair.bars <= SETTLING_BARS:
        return
    on_y = write_hedge(pair, reading)
    noise = max(variance_of(pair, 0, reading.weight), variance_of(pair, 1, reading.weight))
    mean = square = 0.0
    for speed in range(len(SPEEDS)):
        mean += pair.belief[speed] * SPEEDS[speed]
        square += pair.belief[speed] * SPEEDS[speed] ** 2
    reading.spread, reading.zscore = spread, spread / np.sqrt(pair.variance)
    reading.noise, reading.chance = noise, 1 - pair.belief[0]
    reading.excess = -mean * on_y * spread if noise > MIN_VARIANCE else np.nan
    reading.variance = noise + (square - mean * mean) * (on_y * spread) ** 2


@step
def write_hedge(pair: Record, reading: Record) -> float:
    """Write the hedge ratios and the basket's weights. Return y's weight."""
    gross = 1.0
    for leg in range(1, len(pair.asset)):
        gross += abs(pair.mean[leg])
    reading.weight[0] = 1 / gross
    for leg in range(1, len(pair.asset)):
        reading.beta[leg - 1], reading.weight[leg] = pair.mean[leg], -pair.mean[leg] / gross
        reading.beta_scale[leg - 1] = np.sqrt(pair.variance * pair.covariance[leg, leg])
    return 1 / gross


@step
def variance_of(pair: Record, memory: int, weights: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        for j in range(len(weights)):
            total += weights[i] * weights[j] * pair.products[memory, i, j]
    return float(total / pair.counts[memory])

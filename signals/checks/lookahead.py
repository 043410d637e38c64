"""A statistical test for look-ahead: do the scores predict later moves implausibly well?

Two features of the scores, their level and their direction of change, are correlated with the
signs of coming moves, both outright and relative to the average asset. That is done for each asset
and for all together. docs/methods.md gives the thresholds and their reasons.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, read_only
from backtester.compiled import inlined, kernel, step, summing_kernel

SAMPLE_ROWS, SAMPLE_CELLS = 128, 512  # at least this many of each are looked at
MIN_ROWS = 20
MIN_Z = 5.5  # standard errors, since hundreds of correlations are tried

# Each move runs from one number of bars ahead to another.
SPANS = np.array([*((bar, bar + 1) for bar in range(10)), (0, 5), (0, 21)])
# By a move's length in bars. An annual Sharpe ratio of 3 on daily bars gives 0.15, 0.33 and 0.61.
# A margin for luck is added, which is wider for the best of many assets.
LENGTHS, MAX_CORRELATIONS = (1, 5, 21), (0.3, 0.45, 0.6)
MAX_SHARPE = 1.0  # of all assets together, for one bar: 16 a year on daily bars

# A slow score that is dated at the start of its period has turns that predict that period far
# better than its level does. This one test needs fewer standard errors.
MAX_TURN_LEAD, MIN_Z_FOR_TURNS = 0.15, 4.2
# A score that predicts this well gets a note, since the data cannot tell a leak from great skill.
SUSPECT_CORRELATION, SUSPECT_Z = 0.4, 3.3


class Predictor(NamedTuple):
    """What predicts too well. An `asset` one past the last stands for all of them."""

    feature: int  # 0 for the score's level, 1 for its direction of change
    relative: int  # 1 for moves relative to the average asset
    span: int
    asset: int


class LookAheadTest:
    """`score` is bar × asset, and its first row is that of bar `first` in `close`.

    `spans` are those of an earlier test, to repeat it. By default they follow from the scores.
    """

    def __init__(self, score: Floats, first: int, close: Floats, spans: Ints | None = None) -> None:
        score = read_only(np.ascontiguousarray(score).view())  # one type, so one compilation
        bars = np.empty(len(score), np.int64)
        count, self.gap = sample_changes(score, first, bars)
        self.bars, self.close = bars[:count], close
        if spans is None:
            spans = np.vstack([SPANS, (0, self.gap)]) if self.gap > 1 else SPANS
        self.spans, features = spans, np.empty((2, score.shape[1], count))
        levels_and_turns(score, first, close, self.bars, features)
        self.correlation, self.z = self.measure(features, self.bars)
        # Usually no correlation is beyond luck, and nothing more is worked out.
        self.is_significant = count >= MIN_ROWS and is_significant(self.z, spans, self.gap, count)

    def find(self) -> tuple[Predictor, float] | None:
        """The strongest implausible correlation, if there is one."""
        return self.strongest(self.excess) if self.is_significant else None

    def suspect(self) -> tuple[Predictor, float] | None:
        """The strongest correlation that is suspect, on evidence too weak for a refusal."""
        return self.strongest(self.suspicion) if self.is_significant else None

    @property
    def overlap(self) -> Floats:
        """Span × 1: how many of the sampled rows share one move."""
        rows_per_bar = (len(self.bars) - 1) / (self.bars[-1] - self.bars[0])
        return np.maximum(np.diff(self.spans) * rows_per_bar, 1)  # type: ignore[no-any-return]

    @np.errstate(all="ignore")
    def strongest(
        self, excess_of: Callable[[Floats, Floats], Floats]
    ) -> tuple[Predictor, float] | None:
        excess = excess_of(np.nan_to_num(self.correlation), self.z)
        if not excess.max() > 0:
            return None
        excess -= self.natural_correlation()
        if not (excess > 0).any():
            return None
        found = Predictor(*map(int, np.unravel_index(np.nanargmax(excess), excess.shape)))
        return found, float(self.correlation[found])

    def excess(self, correlation: Floats, z: Floats) -> Floats:
        """How far each significant correlation is beyond the plausible."""
        lengths, rows = np.diff(self.spans), len(self.bars)
        turn_z, z = self.turn_z(z), z / np.sqrt(self.overlap)
        assets = z.shape[-1] - 1
        luck = np.sqrt(np.append(np.full(assets, 1 + np.log(assets)), 1 / assets) / rows)
        plausible = np.interp(lengths, LENGTHS, MAX_CORRELATIONS) + luck + np.zeros(z.shape)
        # Weak correlations add up over many assets. For a Sharpe ratio S, z² / n is S² / (1 + S²).
        plausible[0, :, 0, -1] *= z[0, :, 0, -1] ** 2 / rows < MAX_SHARPE**2 / (1 + MAX_SHARPE**2)
        excess = np.where(z > MIN_Z, correlation - plausible, 0.0)

        levels, turns = correlation[..., -1]
        lead = turns - np.maximum(levels + MAX_TURN_LEAD, MAX_CORRELATIONS[0])
        excess[1, ..., -1] = np.maximum(excess[1, ..., -1], lead * (turn_z > MIN_Z_FOR_TURNS))
        return excess

    def suspicion(self, correlation: Floats, z: Floats) -> Floats:
        excess = np.zeros(z.shape)
        is_significant = np.stack(
            [(z / np.sqrt(self.overlap))[0, ..., -1] > MIN_Z, self.turn_z(z) > SUSPECT_Z]
        )
        excess[..., -1] = (correlation[..., -1] - SUSPECT_CORRELATION) * is_significant
        return excess

    def turn_z(self, z: Floats) -> Floats:
        """Of all assets' turns, for the moves within the score's period. Zero for the others."""
        is_within = is_within_period(self.spans[:, 0], self.spans[:, 1], self.gap)
        return np.where(is_within, normal_deviate(z[1, ..., -1], len(self.bars)), 0.0)

    def natural_correlation(self) -> Floats:
        """What past moves surely predict, as they do for a bill fund or a price that bounces.

        It is measured on evenly spaced bars. A score that knows the next move changes just where
        that move reverses the last one, so on its own rows the past would seem to predict.
        """
        even = np.linspace(self.bars[0], self.bars[-1], len(self.bars)).astype(np.int64)
        correlation, z = self.measure(past_moves(self.close, even), even)
        surely: Floats = np.nan_to_num(correlation * (z > 3)).max(axis=0)
        return surely

    def measure(self, features: Floats, bars: Ints) -> tuple[Floats, Floats]:
        """The size of each correlation, and its z-score, as feature × relative × span × asset."""
        count, assets, rows = features.shape
        shape = count, 2, len(self.spans), assets + 1
        correlation, z, work = np.zeros(shape), np.zeros(shape), np.empty((2 * assets + 3, rows))
        cells = np.zeros((count, assets + 1))
        correlate(features, self.close, bars, self.spans, work, cells, correlation, z)
        return correlation, z


def past_moves(close: Floats, bars: Ints) -> Floats:
    """Each asset's last move and last 20, outright and relative, and the average asset's."""
    own = close[bars] / close[np.maximum(bars - np.array([[1], [20]]), 0)] - 1
    listed = ~np.isnan(own)
    average = np.nansum(own, 2, keepdims=True) / listed.sum(2, keepdims=True) + 0 * own
    return np.concatenate([own, own - average, average]).swapaxes(1, 2).copy()


@step
def is_within_period(begin: Any, end: Any, gap: int) -> Any:
    return (begin == 0) & (end <= 1.2 * gap)


@step
def normal_deviate(z: Any, rows: int) -> Any:
    """The one with about the same tail as a sum over its own root sum of squares.

    That ratio cannot pass √rows, so few rows understate it.
    """
    return np.sqrt(-(rows - 1.5) * np.log1p(-np.minimum(z**2 / rows, 1)))


@kernel
def is_significant(z: Floats, spans: Ints, gap: int, rows: int) -> bool:
    for span in range(len(spans)):
        if is_within_period(spans[span, 0], spans[span, 1], gap):
            for relative in range(2):
                if normal_deviate(z[1, relative, span, -1], rows) > SUSPECT_Z:
                    return True
    count = 0
    for value in z.flat:
        count += int(value > MIN_Z)
    return count > 0


@step
def or_zero(value: float) -> float:
    return 0.0 if np.isnan(value) else value


@kernel
def sample_changes(score: Floats, first: int, bars: Ints) -> tuple[int, int]:
    """List some of the bars on which a score changes.

    Return their count, and the bars in the score's period of change.
    """
    assets, count = score.shape[1], 0
    for row in range(1, len(score) - 1):
        asset, differs = 1, or_zero(score[row, 0]) != or_zero(score[row - 1, 0])
        while asset < assets and not differs:
            differs = or_zero(score[row, asset]) != or_zero(score[row - 1, asset])
            asset += 1
        bars[np.uint64(count)] = first + row
        count += differs
    stride = max(1, count // max(SAMPLE_ROWS, SAMPLE_CELLS // assets))
    gap, sampled = lower_quartile_gap(bars[:count], stride), (count + stride - 1) // stride
    for place in range(sampled if stride > 1 else 0):
        bars[place] = bars[place * stride]
    return sampled, gap


@inlined
def lower_quartile_gap(bars: Ints, stride: int) -> int:
    """Of the gaps that follow every `stride`-th bar. Kernels cannot sort, so it counts."""
    places, gap = range(0, len(bars) - 1, stride), 1
    while len(places):
        within, next_gap = 0, bars[-1]
        for place in places:
            length = bars[place + 1] - bars[place]
            within += length <= gap
            next_gap = min(next_gap, length) if length > gap else next_gap
        if within > len(places) // 4:
            break
        gap = next_gap
    return gap


@kernel
def levels_and_turns(score: Floats, first: int, close: Floats, bars: Ints, out: Floats) -> None:
    """No view counts as zero. An asset that is not listed, or a turn that is none, gets NaN."""
    for asset in range(score.shape[1]):
        for place in range(len(bars)):
            bar, row = np.uint64(bars[place]), np.uint64(bars[place] - first)
            level = or_zero(score[row, asset]) + 0 * close[bar, asset]
            change = level - or_zero(score[row - np.uint64(1), asset])
            out[0, asset, place], out[1, asset, place] = level, change / abs(change)


@summing_kernel
def correlate(
    features: Floats,
    close: Floats,
    bars: Ints,
    spans: Ints,
    work: Floats,
    cells: Floats,
    correlation: Floats,
    z: Floats,
) -> None:
    """Of each feature, which is asset × row, with the sign of each coming move.

    Every inner loop runs along the rows, so it uses the vector lanes however few the assets are.
    """
    assets = features.shape[1]
    average, counts, by_row = work[0], work[1], work[2]
    prices, moves = work[3 : 3 + assets], work[3 + assets :]
    for feature in range(len(features)):
        for asset in range(assets):
            cells[feature, asset] = standardise(features[feature, asset])
            cells[feature, assets] += cells[feature, asset]
    for row in range(len(bars)):
        average[row] = by_row[row] = 0.0
    for span in range(len(spans)):
        if not span or spans[span, 0] != spans[span - 1, 1]:
            take_prices(close, bars, spans[span, 0], prices)
        take_prices(close, bars, spans[span, 1], moves)
        to_moves(prices, moves)
        for relative in range(min(assets, 2)):  # a lone asset is its own average
            if relative:
                write_average(moves, average, counts)
            for feature in range(len(features)):
                sums = correlation[feature, relative, span]
                for asset in range(assets):
                    values = features[feature, asset]
                    sums[asset] = add_products(values, moves[asset], relative, average, by_row)
                    sums[assets] += sums[asset]
                for asset in range(assets + 1):
                    # Assets move together, so the variance of their total is measured by row.
                    variance = cells[feature, asset] if asset < assets else take_squares(by_row)
                    z[feature, relative, span, asset] = abs(sums[asset]) / np.sqrt(variance)
                    sums[asset] = abs(sums[asset]) / cells[feature, asset]


@inlined
def standardise(column: Floats) -> int:
    """Give it mean 0 and variance 1, with 0 for NaN. Return its other cells, if they vary."""
    count, mean, squares = 0, 0.0, 0.0
    for row in range(len(column)):
        count, mean = count + (not np.isnan(column[row])), mean + or_zero(column[row])
    mean /= count
    for row in range(len(column)):
        squares += or_zero(column[row] - mean) ** 2
    varies = squares > 1e-18 * count * mean**2
    scale = np.sqrt(count / squares) if varies else 0.0
    for row in range(len(column)):
        column[row] = or_zero((column[row] - mean) * scale)
    return count if varies else 0


@inlined
def take_prices(close: Floats, bars: Ints, ahead: int, prices: Floats) -> None:
    last = len(close) - 1
    for asset in range(len(prices)):
        for row in range(len(bars)):
            prices[asset, row] = close[np.uint64(min(bars[row] + ahead, last)), asset]


@inlined
def to_moves(prices: Floats, later: Floats) -> None:
    """Turn the `later` prices into returns, and leave them in `prices` for the next span."""
    for asset in range(len(prices)):
        for row in range(prices.shape[1]):
            price = later[asset, row]
            later[asset, row], prices[asset, row] = price / prices[asset, row] - 1, price


@inlined
def write_average(moves: Floats, average: Floats, count: Floats) -> None:
    for row in range(len(average)):
        average[row] = count[row] = 0.0
    for asset in range(len(moves)):
        for row in range(len(average)):
            average[row] += or_zero(moves[asset, row])
            count[row] += not np.isnan(moves[asset, row])
    for row in range(len(average)):
        average[row] /= max(count[row], 1.0)


@inlined
def add_products(
    values: Floats, moves: Floats, relative: int, average: Floats, by_row: Floats
) -> float:
    """Add each value times the sign of its move to `by_row`, and return their sum."""
    total, least = 0.0, relative * 1e-12
    for row in range(len(values)):
        move, value = moves[row] - relative * average[row], values[row]
        product = (value if move > least else 0.0) - (value if move < -least else 0.0)
        by_row[row] += product
        total += product
    return total


@inlined
def take_squares(values: Floats) -> float:
    """Their sum of squares. They are set to zero for the next use."""
    total = 0.0
    for row in range(len(values)):
        total += values[row] ** 2
        values[row] = 0.0
    return total

"""A statistical test for look-ahead: do the scores predict later moves implausibly well?

Two features of the scores, their level and their direction of change, are correlated with the
signs of coming moves, both outright and relative to the average asset. That is done for each asset
and for all together. docs/methods.md gives the thresholds and their reasons.
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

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
    """`score` is bar × asset, and its first row is that of bar `first` in `close`."""

    def __init__(self, score: Floats, first: int, close: Floats) -> None:
        score = read_only(np.ascontiguousarray(score).view())  # one type, so one compilation
        rows, self.gap = sampled_rows(score)
        self.bars, self.close = rows + first, close
        self.spans = np.vstack([SPANS, (0, self.gap)]) if self.gap > 1 else SPANS
        self.score, self.rows = score, rows

    def find(self) -> tuple[Predictor, float] | None:
        """The strongest implausible correlation, if there is one."""
        return self.strongest(self.excess)

    def suspect(self) -> tuple[Predictor, float] | None:
        """The strongest correlation that is suspect, on evidence too weak for a refusal."""
        return self.strongest(self.suspicion)

    @property
    def overlap(self) -> Floats:
        """Span × 1: how many of the sampled rows share one move."""
        rows_per_bar = (len(self.bars) - 1) / (self.bars[-1] - self.bars[0])
        return np.maximum(np.diff(self.spans) * rows_per_bar, 1)  # type: ignore[no-any-return]

    @cached_property
    def measured(self) -> tuple[Floats, Floats]:
        return self.measure(self.features())

    @cached_property
    def is_significant(self) -> bool:
        """Whether any correlation is beyond luck. Usually none is, and nothing more is measured."""
        z = self.measured[1]
        return bool(np.count_nonzero(z > MIN_Z) or np.count_nonzero(self.turn_z(z) > SUSPECT_Z))

    @np.errstate(all="ignore")
    def strongest(
        self, excess_of: Callable[[Floats, Floats], Floats]
    ) -> tuple[Predictor, float] | None:
        if len(self.bars) < MIN_ROWS or not self.is_significant:
            return None
        correlation, z = self.measured
        excess = excess_of(np.nan_to_num(correlation), z)
        if not excess.max() > 0:
            return None
        excess -= self.natural_correlation()
        if not (excess > 0).any():
            return None
        found = Predictor(*map(int, np.unravel_index(np.nanargmax(excess), excess.shape)))
        return found, float(correlation[found])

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
        """Of all assets' turns, for the moves within the score's period, and zero for the others.

        A sum over its own root sum of squares cannot pass √rows, so few rows understate it. This is
        the normal deviate with about the same tail.
        """
        rows = len(self.bars)
        normal = np.sqrt(-(rows - 1.5) * np.log1p(-np.minimum(z[1, ..., -1] ** 2 / rows, 1)))
        is_period = (self.spans[:, 0] == 0) & (self.spans[:, 1] <= 1.2 * self.gap)
        return np.where(is_period, normal, 0.0)

    def natural_correlation(self) -> Floats:
        """What past moves surely predict, as they do for a bill fund or a price that bounces.

        It is measured on evenly spaced bars. A score that knows the next move changes just where
        that move reverses the last one, so on its own rows the past would seem to predict.
        """
        even = copy(self)
        even.bars = np.linspace(self.bars[0], self.bars[-1], len(self.bars)).astype(np.int64)
        correlation, z = even.measure(even.past_moves())
        surely: Floats = np.nan_to_num(correlation * (z > 3)).max(axis=0)
        return surely

    @np.errstate(all="ignore")
    def correlation(self, like: Predictor, spans: Ints) -> float:
        self.spans = spans
        return float(np.nan_to_num(self.measure(self.features())[0][like]))

    def features(self) -> Floats:
        features = np.empty((2, len(self.rows), self.score.shape[1]))
        levels_and_turns(self.score, self.rows, self.close, self.bars, features)
        return features

    def past_moves(self) -> Floats:
        """Each asset's last move and last 20, outright and relative, and the average asset's."""
        then = self.close[np.maximum(self.bars - np.array([[1], [20]]), 0)]
        own = self.close[self.bars] / then - 1
        listed = ~np.isnan(own)
        average = np.nansum(own, 2, keepdims=True) / listed.sum(2, keepdims=True) + 0 * own
        return np.concatenate([own, own - average, average])

    def measure(self, features: Floats) -> tuple[Floats, Floats]:
        """The size of each correlation, and its z-score, as feature × relative × span × asset."""
        count, rows, assets = features.shape
        cells = np.zeros((count, assets + 1))
        standardise(features, cells)
        by_asset = np.zeros((count, 2, len(self.spans), assets + 1))
        by_row = np.zeros((count, 2, len(self.spans), rows))
        signs = np.empty((2, assets))
        sum_products(features, self.close, self.bars, self.spans, signs, by_asset, by_row)
        by_asset[..., -1] = by_row.sum(axis=-1)
        total, cells = np.abs(by_asset), cells[:, None, None]
        z = total / np.sqrt(cells)
        z[..., -1] = total[..., -1] / np.sqrt(np.vecdot(by_row, by_row))  # assets move together
        return total / cells, z


def sampled_rows(score: Floats) -> tuple[Ints, int]:
    """Some of the rows on which a score changes, and the bars in its period of change."""
    changes = np.empty(len(score), np.int64)
    changes = changes[: find_changes(score, changes)]
    stride = max(1, len(changes) // max(SAMPLE_ROWS, SAMPLE_CELLS // score.shape[1]))
    gaps = np.sort(changes[1::stride] - changes[:-1:stride])
    return changes[::stride].copy(), int(gaps[len(gaps) // 4]) if len(gaps) else 1


@step
def or_zero(value: float) -> float:
    return 0.0 if np.isnan(value) else value


@kernel
def find_changes(score: Floats, rows: Ints) -> int:
    """List the rows that differ from the one before, and return their count."""
    count = 0
    for row in range(1, len(score) - 1):
        asset, differs = 0, False
        while asset < score.shape[1] and not differs:
            differs = or_zero(score[row, asset]) != or_zero(score[row - 1, asset])
            asset += 1
        rows[count] = row
        count += differs
    return count


@kernel
def levels_and_turns(score: Floats, rows: Ints, close: Floats, bars: Ints, out: Floats) -> None:
    """No view counts as zero. An asset that is not listed, or a turn that is none, gets NaN."""
    for place, row in enumerate(rows):
        for asset in range(score.shape[1]):
            level = or_zero(score[row, asset]) + 0 * close[bars[place], asset]
            change = level - or_zero(score[row - 1, asset])
            out[0, place, asset], out[1, place, asset] = level, change / abs(change)


@kernel
def standardise(features: Floats, cells: Floats) -> None:
    """Give each column mean 0 and variance 1, with 0 for NaN, and count its other cells."""
    for feature in range(len(features)):
        for asset in range(features.shape[2]):
            column, count, mean, squares = features[feature, :, asset], 0, 0.0, 0.0
            for value in column:
                count, mean = count + (not np.isnan(value)), mean + or_zero(value)
            mean /= count
            for value in column:
                squares += or_zero(value - mean) ** 2
            varies = squares > 1e-18 * count * mean**2
            scale = np.sqrt(count / squares) if varies else 0.0
            for row in range(len(column)):
                column[row] = or_zero((column[row] - mean) * scale)
            cells[feature, asset] = count * varies
            cells[feature, -1] += count * varies


@summing_kernel
def sum_products(
    features: Floats,
    close: Floats,
    bars: Ints,
    spans: Ints,
    signs: Floats,
    by_asset: Floats,
    by_row: Floats,
) -> None:
    """Sum each feature times the sign of each coming move, over the rows and over the assets."""
    if close.shape[1] == 1:  # told so, the compiler drops the loops over them
        add_products(1, features, close, bars, spans, signs, by_asset, by_row)
    else:
        add_products(close.shape[1], features, close, bars, spans, signs, by_asset, by_row)


@inlined
def add_products(
    assets: int,
    features: Floats,
    close: Floats,
    bars: Ints,
    spans: Ints,
    signs: Floats,
    by_asset: Floats,
    by_row: Floats,
) -> None:
    last = len(close) - 1
    for row in range(len(bars)):
        for span in range(len(spans)):
            begin, end = (
                min(bars[row] + spans[span, 0], last),
                min(bars[row] + spans[span, 1], last),
            )
            total, count = 0.0, 0
            for asset in range(assets):
                move = signs[0, asset] = close[end, asset] / close[begin, asset] - 1
                total, count = total + or_zero(move), count + (not np.isnan(move))
            for asset in range(assets):
                move, relative = signs[0, asset], signs[0, asset] - total / count
                signs[0, asset] = int(move > 0) - int(move < 0)
                signs[1, asset] = int(relative > 1e-12) - int(relative < -1e-12)
            for feature in range(len(features)):
                outright = relative = 0.0
                for asset in range(assets):
                    value = features[feature, row, asset]
                    by_asset[feature, 0, span, asset] += value * signs[0, asset]
                    by_asset[feature, 1, span, asset] += value * signs[1, asset]
                    outright += value * signs[0, asset]
                    relative += value * signs[1, asset]
                by_row[feature, 0, span, row], by_row[feature, 1, span, row] = outright, relative

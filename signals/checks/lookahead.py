"""Telling a good signal from one that has seen the future."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.contracts import Bars
from backtester.errors import LookAheadError

SAMPLE_ROWS, SAMPLE_CELLS = 256, 2048  # at least this many of each are looked at
MIN_ROWS = 20
BEYOND_LUCK = 6.0  # standard errors

# Moves, from one row ahead to another, and the correlation with their sign that no real signal
# has. A score with an annual Sharpe ratio of 3 on daily bars reaches 0.15.
COMING = np.array([(0, 1), (1, 2), (0, 5), (0, 20)])
IMPLAUSIBLE = np.array([[0.25], [0.25], [0.5], [0.5]])
IMPLAUSIBLE_SHARPE = 1.0  # of the timing across all assets, for one row: 16 a year on daily bars
# How much more often than not a score may turn the way that the next move then goes. One that is
# a row early reaches 0.5 and more, however slow it is; an annual Sharpe ratio of 3 reaches 0.12.
IMPLAUSIBLE_TURNS = 0.3
PAST = np.array([(-1, 0), (-20, 0)])


class Sample(NamedTuple):
    """Some `rows` of a table whose rows fall on the bars `due`, for the assets in `places`."""

    rows: Ints
    due: Ints
    places: Ints
    close: Floats

    def moves(self, spans: Ints) -> Floats:
        """Span × asset × row."""
        bars = self.due.take(spans.T[..., None] + self.rows, mode="clip")
        before, after = self.close.take(bars, axis=0)
        moves: Floats = after / before - 1
        return moves.mT.take(self.places, axis=1)


@np.errstate(all="ignore")
def refuse_foresight(
    name: str, score: Floats, due: Ints, places: Ints, bars: Bars, mend: str
) -> None:
    """`score` has a row for each of the bars `due`, and a column for each asset in `places`."""
    stride = max(1, len(due) // max(SAMPLE_ROWS, SAMPLE_CELLS // len(places)))
    sample = Sample(np.arange(1, len(due) - 1, stride), due, places, bars.last_close)
    if len(sample.rows) < MIN_ROWS:
        return
    before, score, moves = score[:-2:stride].T, score[1:-1:stride].T.copy(), sample.moves(COMING)
    scores, signs = centred(score), centred(np.sign(moves))
    match = correlation(scores, signs)
    if (match > IMPLAUSIBLE).any():
        # A bill fund, or a price that bounces, does follow from its own past.
        natural = np.nan_to_num(correlation(centred(sample.moves(PAST))[:, None], signs)).max(
            axis=0
        )
        trials = (~np.isnan(moves + score)).sum(axis=2) * np.minimum(1, stride / np.diff(COMING))
        luck = np.arctanh(match.clip(max=0.999)) * np.sqrt(trials - 3)
        is_sure = (luck > BEYOND_LUCK) & (trials >= MIN_ROWS)
        if len(found := np.argwhere(is_sure & (match > IMPLAUSIBLE + natural))):
            span, asset = found[0]
            raise LookAheadError(
                f"{name} match the coming return of {bars.symbols[places[asset]]} too well to "
                f"have been known: their correlation is {match[span, asset]:.2f}. {mend}"
            )
    if is_too_steady((scores * centred(moves[0])).sum(axis=0)):
        raise LookAheadError(f"{name} pick the coming winners too steadily to be known. {mend}")
    if is_a_row_early(np.subtract(score > before, score < before, dtype=float), signs[0], sample):
        raise LookAheadError(
            f"{name} turn with the coming return, as they would if dated a row early. {mend}"
        )


def is_a_row_early(turns: Floats, signs: Floats, sample: Sample) -> bool:
    """Whether the scores rise (1) and fall (−1) as the next moves do, across all the assets."""
    count = np.vdot(turns, turns)
    agreement = abs(np.vdot(turns, signs)) / count
    if not agreement > IMPLAUSIBLE_TURNS:
        return False
    natural = abs(np.nansum(signs * np.sign(sample.moves(PAST[:1])[0]), where=turns != 0)) / count
    hits = (turns * signs).sum(axis=0)[turns.any(axis=0)]
    is_sure = (
        len(hits) >= MIN_ROWS and abs(hits.mean()) > BEYOND_LUCK * hits.std() / len(hits) ** 0.5
    )
    return bool(is_sure and agreement > IMPLAUSIBLE_TURNS + natural)


def correlation(one: Floats, other: Floats) -> Floats:
    """Its size, along centred rows."""
    product: Floats = np.abs(np.vecdot(one, other))
    sizes: Floats = np.vecdot(one, one) * np.vecdot(other, other)
    return product / np.sqrt(sizes)


def is_too_steady(profits: Floats) -> bool:
    mean = profits.sum() / len(profits)
    variance = max(profits @ profits / len(profits) - mean**2, 1e-28)
    return bool(mean**2 / variance > max(IMPLAUSIBLE_SHARPE**2, BEYOND_LUCK**2 / len(profits)))


def centred(rows: Floats) -> Floats:
    """Less each row's mean, with zero for whatever is missing."""
    mean: Floats = rows.sum(axis=-1, keepdims=True) / rows.shape[-1]
    if not np.isnan(mean).any():
        return rows - mean
    known = ~np.isnan(rows)
    return np.where(known, rows - np.nansum(rows, -1)[..., None] / known.sum(-1)[..., None], 0.0)

"""Checks for jumps that come from a vendor's error: a change of unit, or a misplaced event."""

import numpy as np

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.adjustments import SMALLEST_SPLIT, growth
from backtester.data.cleaning.history import LEVELS, PriceHistory
from backtester.data.cleaning.splits import LONG_GAP, SMALLEST_MOVE, check_splits
from backtester.data.options import naming

UNIT_FLIP = 70.0  # a hundredfold change, allowing for the day's own move
TENFOLD = 9.0
HIGHEST_ACCRUAL = 0.25  # a year
ACCEPT = "If it is real, pass accept_jumps=True (--accept-jumps)."


def check_jumps(history: PriceHistory, stated: Ints, accepted: bool) -> None:
    """Refuse a change of unit, or a misplaced or unlisted split. If it is `accepted`, note it.

    `stated` are the bars whose split, or lack of one, the user has given.
    """
    if not len(history.rows):
        return
    moves = growth(history.fields)
    calm = not len(moves) or 1 / SMALLEST_MOVE <= moves.min() <= moves.max() <= SMALLEST_MOVE
    if calm and len(history.fields) == 1:
        return
    wild = np.flatnonzero((moves > TENFOLD) | (moves < 1 / TENFOLD)) + 1
    wild = (
        wild[history.instants[wild] - history.instants[wild - 1] <= LONG_GAP] if len(wild) else wild
    )
    wild = np.setdiff1d(wild, stated) if len(stated) else wild
    found = (
        _unit_flip(history, moves, wild)
        or _lost_decimal_marks(history, moves, wild)
        or _stray_field(history)
        or _repeated_dividend(history)
        or _misplaced_split(history, stated)
    )
    if found and not accepted:
        bar, name, problem, mend = found
        raise history.error(bar, name, f"{history.symbol} {problem}. {mend} {ACCEPT}")
    if found:
        history.origin.notes.append(
            f"On {history.when(found[0])}, {history.symbol} {found[2]}. That was accepted as real."
        )
    elif not calm:
        check_splits(history, stated, accepted)


SuspectJump = tuple[int, str, str, str]  # bar, field, problem, mend


def _unit_flip(history: PriceHistory, moves: Floats, wild: Ints) -> SuspectJump | None:
    close = history.fields["close"]
    for bar in wild:
        if not 1 / UNIT_FLIP <= moves[bar - 1] <= UNIT_FLIP:
            problem = (
                f"goes from {close[bar - 1]:g} to {close[bar]:g}, a return of "
                f"{moves[bar - 1] - 1:+,.1%} that looks like a change of unit, as from pence to "
                "pounds"
            )
            mend = "Put all rows in one unit or, if it is a split, give it in splits= (--splits)."
            return int(bar), "close", problem, mend
    return None


def _lost_decimal_marks(history: PriceHistory, moves: Floats, wild: Ints) -> SuspectJump | None:
    """A spreadsheet that takes the point for a thousands mark makes 4998 and 501 of 49.98, 50.1."""
    if len(wild) < 5:
        return None
    close, sizes = history.fields["close"], moves[wild - 1]
    up, down = wild[sizes > TENFOLD], wild[sizes < 1 / TENFOLD]
    if min(len(up), len(down)) < 3 or (close % 1).any():
        return None
    bar = int(min(up[0], down[0]))
    problem = (
        f"goes from {close[bar - 1]:g} to {close[bar]:g}, and tenfold up and down again and again, "
        "as if its decimal marks were lost"
    )
    return bar, "close", problem, "Fetch it again, and do not save it from a spreadsheet."


def _stray_field(history: PriceHistory) -> SuspectJump | None:
    """An open, high, low or dividend in another unit than its close."""
    fields, close = history.fields, history.fields["close"]
    ratio = np.empty(len(close))
    for name in [name for name in (*LEVELS[1:], "dividends") if name in fields]:
        np.divide(fields[name], close, out=ratio)
        if name == "dividends":  # more than the share is worth, with no fall to match
            stray = (ratio > 0.5) & (np.append(1.0, growth(fields)) > 1.5)
        else:
            stray = (ratio > UNIT_FLIP) | (ratio < 1 / UNIT_FLIP)
        if stray.any():
            bar = int(stray.argmax())
            problem = (
                f"has {name} {fields[name][bar]:g} beside a close of {close[bar]:g}, which looks "
                "like a change of unit"
            )
            return bar, name, problem, "Put all columns in one unit."
    return None


def _repeated_dividend(history: PriceHistory) -> SuspectJump | None:
    """A dividend repeated on each bar, at a yield too high for a fund's daily accrual."""
    paid, close = history.fields.get("dividends"), history.fields["close"]
    if paid is None or np.count_nonzero(paid) < max(len(paid) / 2, 5):
        return None
    days = np.diff(history.instants) / DAY
    again = np.abs(np.diff(paid)) <= 0.02 * paid[1:]
    again &= paid[1:] / close[1:] > HIGHEST_ACCRUAL * days / 365
    if again.mean() < 0.3:
        return None
    bar = int(again.argmax()) + 1
    problem = f"pays its dividend of {paid[bar]:g} again on bar after bar"
    header = history.origin.headers.get("dividends", "dividends")
    mend = (
        f"Keep each dividend on its ex-date alone, or leave them out: {naming(header, 'ignore')}."
    )
    return bar, "dividends", problem, mend


def _misplaced_split(history: PriceHistory, stated: Ints) -> SuspectJump | None:
    """A total return of the split's own size, near it: it is on the wrong day, or counted twice."""
    splits = history.fields.get("splits")
    if splits is None or (splits == 1).all():
        return None
    moves = np.abs(np.log(growth(history.fields)))
    moves[np.diff(history.instants) > LONG_GAP] = 0
    moves[stated[splits[stated] == 1] - 1] = 0
    for split in np.flatnonzero(splits != 1).tolist():
        size = abs(np.log(splits[split]))
        # Shares halve now and then, but hardly fall to a third by chance.
        reach = 0 if size < np.log(SMALLEST_SPLIT) else 10 if size < np.log(2.9) else 250
        start = max(split - 1 - reach, 0)
        near = np.abs(moves[start : split + reach] - size) < min(0.15, 0.2 * size)
        if reach and near.any():
            bar = start + 1 + int(near.argmax())
            problem = (
                f"returns {growth(history.fields)[bar - 1] - 1:+.0%}, which looks like its "
                f"{splits[split]:g}-for-1 split of {history.when(split)} applied wrongly"
            )
            mend = "Fetch the prices again, or correct them."
            if split in stated:
                mend = "Give the first day at the new price in splits= (--splits), or leave it out."
            return bar, "close", problem, mend
    return None

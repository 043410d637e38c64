"""Tables that are dropped after use, for a run too long to keep them all."""

from copy import copy

from backtester.engine.history import History

MOST_KEPT_BARS = 2_000_000  # all of a run's tables take about 700 bytes a bar


def scratch_history(history: History) -> History:
    """For a very long run, a shallow copy: what is worked out on it is freed with it."""
    return copy(history) if len(history.equity) > MOST_KEPT_BARS else history

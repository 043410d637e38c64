"""What the account really earned and paid, by bar and by asset."""

from typing import NamedTuple

import numpy as np

from backtester.analysis.scratch import scratch_history
from backtester.analysis.weights import column_blocks
from backtester.arrays import Floats
from backtester.engine.history import History
from backtester.engine.ledger_events import COSTS, FINANCING


class Earnings(NamedTuple):
    """By bar, as fractions of the opening equity grown at the cash rate."""

    gross: Floats  # what the book really earned over cash, before charges
    costs: Floats
    financing: Floats
    cash: Floats
    taxes: Floats

    @property
    def net(self) -> Floats:
        return self.before_tax - self.taxes

    @property
    def before_tax(self) -> Floats:
        return self.gross - self.costs - self.financing


def earnings_of(history: History) -> Earnings:
    """Up to the bar before any ruin."""
    history = scratch_history(history)
    bars = slice(len(history.equity) - history.ruined)
    cash = history.cash_returns[bars]
    stake = history.opening[bars] * (1 + cash)
    costs, financing = history.costs[bars] / stake, history.financing[bars] / stake
    taxes = history.taxes[bars] / stake
    gross = history.closing[bars] / stake - 1 + costs + financing + taxes
    return Earnings(gross, costs, financing, cash, taxes)


def earnings_by_asset(history: History, earnings: Earnings) -> tuple[Floats, Floats, Floats]:
    """Log growth before charges, to second order; costs; and financing.

    Account-wide charges, such as the margin spread, are shared by mean gross weight.
    """
    gross, costs, financing, cash, _ = earnings
    bars, ledger = len(cash), history.ledger
    per_stake, weights = 1 / (history.opening[:bars] * (1 + cash)), history.weights[:bars]
    to_growth = per_stake * (1 - gross / 2)

    def booked(chosen: np.ndarray, scale: Floats) -> Floats:
        lines = np.flatnonzero(chosen & (ledger["asset"] >= 0) & (ledger["bar"] < bars))
        amounts = ledger["cash"][lines] * scale[ledger["bar"][lines]]
        return np.bincount(ledger["asset"][lines], amounts, weights.shape[1]).astype(float)

    is_cost, is_financing = (
        np.isin(history.events, names)[ledger["event"]] for names in (COSTS, FINANCING)
    )
    # A position's closing value counts for this bar and, with interest, against the next.
    outlay = np.append(((1 + cash) * to_growth)[1:], 0.0)[:bars]
    marked = (history.equity[:bars] * (to_growth - outlay)) @ weights
    held = np.concatenate([np.abs(weights[:, part]).sum(axis=0) for part in column_blocks(weights)])

    def completed(parts: Floats, total: float) -> Floats:
        return parts + (total - parts.sum()) * held / (held.sum() or 1.0)  # type: ignore[no-any-return]

    growth = marked + booked(~is_cost & ~is_financing, to_growth)
    return (
        completed(growth, float(gross @ (1 - gross / 2))),
        completed(-booked(is_cost, per_stake), costs.sum()),
        completed(-booked(is_financing, per_stake), financing.sum()),
    )

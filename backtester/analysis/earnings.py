"""What the account really earned and paid, by bar and by asset."""

from typing import NamedTuple

import numpy as np

from backtester.analysis.weights import mean_sizes
from backtester.arrays import Floats, Ints, Records
from backtester.compiled import kernel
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
        net = self.before_tax
        net -= self.taxes
        return net

    @property
    def before_tax(self) -> Floats:
        earned = self.gross - self.costs
        earned -= self.financing
        return earned

    @property
    def log_growth(self) -> Floats:
        """The account's, with the interest on cash."""
        growth = self.net
        np.log1p(growth, out=growth)
        growth += np.log1p(self.cash)
        return growth

    def take(self, rows: slice) -> "Earnings":
        return Earnings(*(values[rows] for values in self))


def earnings_of(history: History) -> Earnings:
    """Up to the bar before any ruin."""
    bars = slice(len(history.equity) - history.ruined)
    cash = history.cash_returns[bars]
    stake = cash + 1
    stake *= history.opening[bars]
    costs, financing, taxes = (
        paid[bars] / stake if paid.any() else np.zeros(len(cash))  # zeros take no memory
        for paid in (history.costs, history.financing, history.taxes)
    )
    gross = np.divide(history.closing[bars], stake, out=stake)
    for part in (-1, costs, financing, taxes):
        gross += part
    return Earnings(gross, costs, financing, cash, taxes)


def earnings_by_asset(history: History, earnings: Earnings) -> tuple[Floats, Floats, Floats]:
    """Log growth before charges, to second order; costs; and financing.

    Account-wide charges, such as the margin spread, are shared by mean gross weight.
    """
    gross, costs, financing, cash, _ = earnings
    bars = len(cash)
    per_stake, weights = 1 / (history.opening[:bars] * (1 + cash)), history.weights[:bars]
    to_growth = per_stake * (1 - gross / 2)

    kinds = np.isin(history.events, COSTS) + 2 * np.isin(history.events, FINANCING)
    scales, booked = np.stack([to_growth, -per_stake, -per_stake]), np.zeros((3, weights.shape[1]))
    for lines in history.ledger_parts():
        add_scaled_cash(lines, kinds, scales, booked)
    # A position's closing value counts for this bar and, with interest, against the next.
    outlay = np.append(((1 + cash) * to_growth)[1:], 0.0)[:bars]
    booked[0] += (history.equity[:bars] * (to_growth - outlay)) @ weights

    totals, held = (gross @ (1 - gross / 2), costs.sum(), financing.sum()), mean_sizes(weights)
    booked += np.outer(totals - booked.sum(axis=1), held / (held.sum() or 1.0))
    return booked[0], booked[1], booked[2]


@kernel
def add_scaled_cash(lines: Records, kinds: Ints, scales: Floats, sums: Floats) -> None:
    """Add to `sums`, kind × asset. `kinds` are by event, and `scales` are kind × bar."""
    for line in lines:
        if line.asset >= 0 and line.bar < scales.shape[1]:
            kind = kinds[line.event]
            sums[kind, line.asset] += line.cash * scales[kind, line.bar]

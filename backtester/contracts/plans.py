"""Checking the plan of a user's block sizer, since the compiled accountant checks no bounds."""

from typing import Any

import numpy as np

from backtester.arrays import Floats
from backtester.contracts.orders import Orders, Plan, Status
from backtester.contracts.plugins import failure, name_of
from backtester.contracts.sizer import BlockSizer, Decisions
from backtester.contracts.validation import BadAnswer, as_floats
from backtester.market.calendar import bar_name

LONGEST_EXPIRY = 10**9  # bars
MEND_WEIGHT = "use 0 to hold none, or Orders(weights, keep=...) to leave it alone"


def checked_plan(sizer: BlockSizer, decisions: Decisions) -> Plan:
    """Its plan, as checked copies, since it may fill the same arrays again."""
    name, due, bars = f"the sizer {name_of(sizer)}", decisions.due, decisions.bars
    try:
        plan = sizer.plan(decisions)
        if not callable(plan):
            return checked_orders(plan, decisions, (len(due), len(bars.symbols)))
    except Exception as error:
        raise failure(name, bars, error) from error

    def decide(decision: int, held: Floats, equity: float) -> Floats | Orders:
        try:
            one = decisions.take(slice(decision, decision + 1))
            if (answer := plan(decision, held, equity)) is None:
                return Orders(held, Status.HOLD)
            return checked_orders(answer, one, held.shape)
        except Exception as error:
            raise failure(name, bars.until(int(due[decision]) + 1), error) from error

    return decide


def checked_orders(answer: Any, decisions: Decisions, shape: tuple[int, ...]) -> Floats | Orders:
    orders = Orders.of(answer)
    wanted = "a weight per asset" if len(shape) == 1 else "weights as decisions × assets"
    weights = as_floats(orders.weights, shape, wanted)
    refuse(~np.isfinite(weights), decisions, "a weight that is not finite", MEND_WEIGHT)
    if not isinstance(answer, Orders):
        return weights
    if orders.is_priced and decisions.views.legs is not None:
        raise BadAnswer("returned limit or stop orders for views with legs, which fill together")
    status, keep, cancel, limit, stop, expires = (
        None if given is None else broadcast(name, given, shape[:-1] if name == "status" else shape)
        for name, given in zip(Orders._fields[1:], orders[1:], strict=True)
    )
    if status is not None and not np.isin(status, list(Status)).all():
        raise BadAnswer("returned an unknown status; use Status.PLACED, HOLD or FAILED")
    for flags in (keep, cancel):
        if flags is not None:
            refuse((flags != 0) & (flags != 1), decisions, "a bad keep or cancel", "use booleans")
    for price in (limit, stop):
        if price is not None:
            bad = (price <= 0) | np.isinf(price)
            refuse(bad, decisions, "a limit or stop that is no price", "use NaN for none")
    if (
        expires is None
        or not ((expires >= 1) & (expires <= LONGEST_EXPIRY) & (expires % 1 == 0)).all()
    ):
        raise BadAnswer(f"returned a bad expires; give a count of bars, 1 to {LONGEST_EXPIRY:,}")
    keeps, cancels = (None if given is None else given == 1 for given in (keep, cancel))
    return Orders(weights, status, keeps, cancels, limit, stop, expires)


def broadcast(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    try:
        return np.broadcast_to(np.array(given, float), shape)
    except (TypeError, ValueError):
        raise BadAnswer(f"returned orders whose {name} is not numbers that fit {shape}") from None


def refuse(bad: Any, decisions: Decisions, what: str, mend: str) -> None:
    if bad.any():
        decision, asset = np.argwhere(np.atleast_2d(bad))[0]
        when = bar_name(decisions.bars.time[decisions.due[decision]])
        raise BadAnswer(f"returned {what}, for {decisions.bars.symbols[asset]} on {when}; {mend}")

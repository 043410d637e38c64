"""Which part of a strategy to work on. report/verdict.py only puts this into words."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.bets import SMALLEST_BET
from backtester.analysis.decomposition import Decomposition
from backtester.analysis.intervals import Estimate, total_of
from backtester.analysis.metrics import years_of
from backtester.analysis.signal_alone import SignalAlone, SignalFinding
from backtester.analysis.weights import gross_of
from backtester.engine.history import History

GAINFUL = ("edge", "tilt", "undecided")
NEGLIGIBLE = 5e-5  # of log growth a year: it rounds to 0.00%
NOTABLE = 0.005  # of log growth a year
LITTLE = 1 / 3  # of the account, or of a score that is fully invested

Changes = Literal["never", "with listings", "slowly", "freely"]
Missed = tuple[Literal["fill", "schedule"], Estimate]  # what hid a paper edge, and that edge


class Cause(Enum):
    """Why the verdict points where it does: its `focus`, and a reason."""

    RUINED_BY_LEVERAGE = "sizing", "ruin"
    BAD_SHAPE = "sizing", "a lower Sharpe ratio than the signal's"
    PAST_KELLY = "sizing", "past Kelly for its edge"
    RECKLESS = "sizing", "past Kelly for any edge"
    NEVER_BET = "underbetting", "an edge and no bet"
    NEVER_FILLED = "execution", "no order was filled"
    LOST_BEFORE_FILL = "execution", "the edge is gone by the fill"
    DRIFT = "execution", "the account strayed from its targets"
    STALE = "rebalancing", "the edge is gone between decisions"
    RULES = "rules", "they took the gain"
    COSTS = "costs", "they took the gain"
    RUINED_BY_CHARGES = "costs", "ruin"
    SILENT = "signal", "it never took a side"
    ONLY_TILT = "signal", "it gained only by holding"
    HOLDING_UNPAID = "signal", "it held what did not pay"
    HARMFUL_BIAS = "signal", "its tilt lost"
    COSTLY_NOISE = "signal", "no edge, and high costs"
    NO_EDGE = "signal", "no edge"
    UNDECIDED = "data", "too little"
    NEEDS_THE_CLOSE = "nothing", "if the close can be traded"
    NONE = "nothing", "no fault"

    @property
    def focus(self) -> str:
        return self.value[0]


class SignalFacts(NamedTuple):
    finding: SignalFinding
    changes: Changes
    bias: Literal["long", "short", "mixed"]
    bars: int
    years: float
    edge: Estimate
    tilt: Estimate
    timing: Estimate
    missed: Missed | None
    over_cash: bool  # whether cash earned anything


class SizingFacts(NamedTuple):
    total: Estimate
    shape: Estimate
    shape_from: Literal["leverage", "weights", "side"]
    takes_more_risk: bool  # than the signal's own book
    bet_size: float
    overbetting: float
    kelly_multiple: float
    exposure: float  # the targets' mean, on the bars with a bet


class FrictionFacts(NamedTuple):
    drag: float
    costs: float
    financing: float
    cash: float
    higher_order: float
    execution: Estimate
    rules: Estimate | None  # net of the costs that they caused or saved
    saved_from_ruin: bool
    taxes: float
    has_fee: bool  # whether `costs` includes a management fee


class Depletion(NamedTuple):
    time: pd.Timestamp
    withdrawn: float  # in all


class Ruin(NamedTuple):
    time: pd.Timestamp
    exposure: float
    at_first_fill: bool


class Diagnosis(NamedTuple):
    """Every judgement and figure that the verdict states. Figures are sums over `years`."""

    cause: Cause
    years: float
    signal: SignalFacts
    sizing: SizingFacts | None  # None if no bet ran for a whole bar
    friction: FrictionFacts | None  # None if the account never traded
    ruin: Ruin | None
    may_overbet: bool  # whether overbetting cost much, though luck could explain it
    depletion: Depletion | None
    little_invested: float | None  # the mean exposure, if small scores were bet as they stand


def diagnose(
    alone: SignalAlone, growth: Decomposition, has_fee: bool, is_proportional: bool
) -> Diagnosis:
    history, signal = growth.history, signal_facts(alone)
    sizing = sizing_facts(growth) if growth.bets.exposure > SMALLEST_BET else None
    friction = friction_facts(growth, has_fee) if history.traded.any() else None
    ruin = ruin_facts(growth) if growth.ruined else None
    if ruin:
        cause = Cause.RUINED_BY_CHARGES if charges_ruined(growth) else Cause.RUINED_BY_LEVERAGE
    elif signal.finding == "too_short":
        cause = Cause.UNDECIDED
    elif friction is None and history.targets[:-1].any():
        cause = Cause.NEVER_FILLED
    elif friction is None and signal.finding == "edge":
        cause = Cause.NEVER_BET
    else:
        losses = dict(faults(alone, growth, sizing, friction)) if sizing and friction else {}
        cause = max(losses, key=losses.__getitem__) if losses else signal_cause(alone, growth)
    years = years_of(growth.time)
    overbet = growth.kelly_multiple > 1 and -growth.value("overbetting") > NOTABLE * max(years, 1)
    may_overbet = bool(overbet) and cause.focus not in ("sizing", "data") and not ruin
    depletion = None
    if history.depleted:
        depletion = Depletion(history.time[-1], -float(history.deposits.clip(max=0).sum()))
    is_small = is_proportional and sizing and sizing.exposure < LITTLE
    little = little_invested(history) if is_small else None
    return Diagnosis(cause, years, signal, sizing, friction, ruin, may_overbet, depletion, little)


def little_invested(history: History) -> float | None:
    """The mean exposure, unless it is low because the bets are few, or are the user's weights."""
    sizes = np.abs(np.nan_to_num(history.scored.score[history.decisions]))
    exposure = gross_of(history.targets)
    are_weights = sizes.shape[1] > 1 and np.allclose(sizes.sum(axis=1), exposure[history.decisions])
    if are_weights or sizes.sum() >= LITTLE * np.count_nonzero(sizes):
        return None
    return float(exposure.mean())


def signal_facts(alone: SignalAlone) -> SignalFacts:
    position, finding = alone.mean_position, alone.finding
    is_mixed = abs(position.sum()) <= np.abs(position).sum() / 2
    changes: Changes
    if alone.turns:
        changes = "freely" if alone.separable else "slowly"
    else:
        changes = "with listings" if alone.book.turns else "never"
    missed: Missed | None = None
    if finding == "paper" and alone.lost_before_fill:
        missed = "fill", alone.at_close.edge
    elif finding == "paper":
        missed = "schedule", alone.on_every_bar.edge
    bias: Literal["long", "short"] = "long" if position.sum() > 0 else "short"
    return SignalFacts(
        finding,
        changes,
        "mixed" if is_mixed else bias,
        alone.bars,
        alone.years,
        alone.edge,
        alone.tilt,
        alone.timing,
        missed,
        over_cash=bool(alone.history.signal_cash_returns[1:].any()),
    )


def sizing_facts(growth: Decomposition) -> SizingFacts:
    shape = growth.estimate("shape")
    source: Literal["leverage", "weights", "side"] = "leverage"
    if growth.value("allocation") * shape.value > shape.value**2 / 2:
        source = "weights" if len(growth.history.symbols) > 1 else "side"
    return SizingFacts(
        total=growth.estimate("sizing"),
        shape=shape,
        shape_from=source,
        takes_more_risk=growth.bets.equal_risk < 1,
        bet_size=growth.value("bet_size"),
        overbetting=growth.value("overbetting"),
        kelly_multiple=growth.kelly_multiple,
        exposure=growth.bets.exposure,
    )


def friction_facts(growth: Decomposition, has_fee: bool) -> FrictionFacts:
    without_rules = growth.history.without_rules
    drag, costs, financing, cash, rest = map(
        growth.value, ("drag", "costs", "financing", "cash", "higher_order")
    )
    rules = None if without_rules is None else growth.rules_net
    saved = without_rules is not None and without_rules.ruined and not growth.ruined
    execution = growth.estimate("execution")
    taxes = growth.value("taxes")
    return FrictionFacts(
        drag, costs, financing, cash, rest, execution, rules, saved, taxes, has_fee
    )


def ruin_facts(growth: Decomposition) -> Ruin:
    history = growth.history
    last = history.weights[-2:], history.targets[-3:-1]
    exposure = max(gross_of(rows).max(initial=0.0) for rows in last)
    return Ruin(history.time[-1], exposure, at_first_fill=not len(growth.time))


def charges_ruined(growth: Decomposition) -> bool:
    """Whether charges took most of the account on its last bar, or trading over the bars before."""
    history, charges = growth.history, -growth.value("costs")
    at_the_end = history.costs[-1] + history.financing[-1] > history.opening[-1] / 2
    return bool(at_the_end or charges > max(-growth.value("total") / 2, math.log(2)))


def faults(
    alone: SignalAlone, growth: Decomposition, sizing: SizingFacts, friction: FrictionFacts
) -> Iterator[tuple[Cause, float]]:
    """Each fault, with the log growth that it cost at the size of the run's own bet."""
    bets = growth.bets
    multiple = 1 / (bets.equal_risk or 1.0)  # the targets' risk, over the signal's
    if sizing.shape.side < 0 and -sizing.shape.value > NEGLIGIBLE * years_of(growth.time):
        yield Cause.BAD_SHAPE, -sizing.shape.value * multiple
    if too_large := oversized(growth):
        best = max(growth.net_return, 0.0) ** 2 / (2 * bets.squares)
        yield too_large, best - (growth.net_return - bets.squares / 2)
    if alone.finding == "paper" and alone.lost_before_fill:
        yield Cause.LOST_BEFORE_FILL, (alone.at_close.total - alone.book.total) * multiple
    elif alone.finding in ("paper", "edge") and alone.lost_between_decisions:
        yield Cause.STALE, (alone.on_every_bar.total - alone.book.total) * multiple
    if alone.finding in GAINFUL:
        gain = max(bets.growth, bets.total / 2, bets.signal.total * multiple / 2)
        yield from costly_frictions(friction, gain, sizing.kelly_multiple)


def oversized(growth: Decomposition) -> Cause | None:
    """Whether the bet is surely past Kelly."""
    bets, earnings = growth.bets, growth.earnings
    if bets.squares <= growth.net_return:
        return None
    edge = total_of(bets.earned[1:] - earnings.financing[1:])
    is_sure = bets.squares > max(edge.value, 0.0) + edge.margin
    if is_sure and edge.side > 0:
        return Cause.PAST_KELLY
    # A smaller bet ends k times richer than one within Kelly with a chance under 1/k, whatever
    # the tails: the ratio of their wealths is a supermartingale.
    earned = earnings.gross - earnings.financing
    halving = (np.log1p(earned / 2) - np.log1p(earned)).sum()
    is_sure |= halving > math.log(20)
    return Cause.RECKLESS if is_sure and growth.value("overbetting") < 0 else None


def costly_frictions(
    friction: FrictionFacts, gain: float, multiple: float
) -> Iterator[tuple[Cause, float]]:
    """Those that took half of the gain, or a quarter of it by more than luck."""
    charges = Estimate(friction.costs + friction.financing, 0.0)
    # Interest on a bet past Kelly is mended by betting less, not by a cheaper broker.
    payer = (
        Cause.PAST_KELLY if multiple > 1 and friction.financing < friction.costs else Cause.COSTS
    )
    found = {Cause.DRIFT: friction.execution, Cause.RULES: friction.rules, payer: charges}
    for cause, loss in found.items():
        if loss is not None and -loss.value > gain / (4 if loss.side else 2):
            yield cause, -loss.value


def signal_cause(alone: SignalAlone, growth: Decomposition) -> Cause:
    """With no fault in the sizing or the friction, it is all down to the signal."""
    finding = alone.finding
    if finding == "edge":
        at_risk = alone.history.fill == "close" and alone.needs_the_close
        return Cause.NEEDS_THE_CLOSE if at_risk else Cause.NONE
    if finding == "paper":
        return Cause.LOST_BEFORE_FILL if alone.lost_before_fill else Cause.STALE
    settled = {"silent": Cause.SILENT, "tilt": Cause.ONLY_TILT, "undecided": Cause.UNDECIDED}
    if finding in settled:
        return settled[finding]
    if not alone.turns:
        return Cause.HOLDING_UNPAID
    costs = growth.value("costs") * growth.bets.equal_risk  # at the signal's risk, like the others
    worst = min(alone.tilt.value, alone.timing.value, growth.value("shape"), costs)
    if worst == alone.tilt.value and alone.separable and alone.tilt.side < 0:
        return Cause.HARMFUL_BIAS
    return Cause.COSTLY_NOISE if worst == costs < -abs(alone.edge.value) else Cause.NO_EDGE

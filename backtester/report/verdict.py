"""A diagnosis in plain sentences: the signal, the sizing, the friction, and what to work on."""

import html
from typing import NamedTuple

import numpy as np

from backtester.analysis.diagnosis import (
    NOTABLE,
    Cause,
    Depletion,
    Diagnosis,
    FrictionFacts,
    SignalFacts,
    SizingFacts,
)
from backtester.data.wording import counted
from backtester.report.formats import fixed, money, percent, plain
from backtester.report.rate_format import RateFormat

BIASES = {"long": "its long bias", "short": "its short bias", "mixed": "its average holdings"}
SHAPES = {
    "leverage": "varying the leverage",
    "weights": "choosing other weights",
    "side": "betting against it",
}
ADVICE = {
    Cause.RUINED_BY_LEVERAGE: "Work on the sizing: the account was ruined on {date} at an exposure "
    "of {exposure}, a loss that the account's rates above leave out.",
    Cause.RUINED_BY_CHARGES: "Work on the costs: they took most of the money, and the account was "
    "ruined on {date}.",
    Cause.BAD_SHAPE: "Work on the sizing: at the same risk, the signal did better without it.",
    Cause.PAST_KELLY: "Work on the sizing: the bet is too large for this edge, so bet less.",
    Cause.RECKLESS: "Work on the sizing: the bet is too large for any edge that the data allow, "
    "so bet less.",
    Cause.NEVER_BET: "Look at the sizing: the signal has an edge, and nothing was bet on it.",
    Cause.NEVER_FILLED: "Work on the execution: the sizer set targets, and none was filled.",
    Cause.LOST_BEFORE_FILL: "Work on the execution: much of the gain is gone by the time the "
    "orders fill.",
    Cause.DRIFT: "Work on the execution: much of the gain was lost by straying from the targets.",
    Cause.STALE: "Work on the rebalancing: most of the edge has gone stale between decisions.",
    Cause.RULES: "Work on the rules: they gave away much of what the signal earned.",
    Cause.COSTS: "Work on the costs: they took much of what the signal earned. Trade or borrow "
    "less.",
    Cause.SILENT: "Work on the signal: check its warm-up and its thresholds.",
    Cause.ONLY_TILT: "Work on the signal: it gained by what it held on average, and its timing is "
    "not proven.",
    Cause.HOLDING_UNPAID: "Work on the signal: simply holding these positions shows no gain "
    "beyond luck.",
    Cause.HARMFUL_BIAS: "Work on the signal, starting with {bias}, which did the harm.",
    Cause.COSTLY_NOISE: "Work on the signal first, and then on trading less: costs outweighed its "
    "result.",
    Cause.NO_EDGE: "Work on the signal: until it shows an edge, the sizing has nothing to work "
    "with.",
    Cause.UNDECIDED: "Test it on more data before changing anything.",
    Cause.NEEDS_THE_CLOSE: "Make sure you can trade at the close: most of the edge is gone by the "
    "next price.",
    Cause.NONE: "No part stands out as a fault: test it next on data that played no part in "
    "choosing it.",
}

LITTLE_INVESTED = (
    "Only {} of the account was invested on average: the default sizer takes a score of 1 as "
    "fully invested, and these scores are much smaller. To invest more, name a sizer: "
    "EqualWeight() bets the whole account on their signs, and Kelly() learns what they are worth. "
)

# A portfolio has no signal, so these take the place of the advice that speaks of one.
NO_FAULT = "No fault stands out: the result is that of the assets held."
PORTFOLIO_ADVICE = {
    Cause.BAD_SHAPE: "Work on the sizing: at the same risk, the portfolio did better without it.",
    Cause.NEVER_BET: "Look at the sizing: nothing was bought.",
    Cause.RULES: "Work on the rules: they gave away much of what the assets earned.",
    Cause.COSTS: "Work on the costs: they took much of what the assets earned. Trade or borrow "
    "less.",
}


class Verdict(NamedTuple):
    """Whether it was the signal or the sizing. docs/reference/verdict.md lists the values."""

    signal: str
    """What was found of the signal, such as "edge", "tilt" or "none"."""
    focus: str
    """What to work on, such as "signal", "sizing" or "costs"."""
    sentences: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in self.sentences)


def verdict(found: Diagnosis, is_portfolio: bool = False) -> Verdict:
    rates = RateFormat(found.years)
    plain_book = "the plain weights" if is_portfolio else "the signal"
    if found.friction is None:
        middle = ["The account never traded, so sizing, trading and financing played no part."]
    elif found.ruin and found.ruin.at_first_fill:
        middle = [
            on_sizing(None, rates, plain_book),
            "The costs of the first fill took the whole account.",
        ]
    else:
        sizing = on_sizing(found.sizing, rates, plain_book, found.little_invested)
        middle = [sizing, on_friction(found.friction, rates)]
    first = (on_portfolio if is_portfolio else on_signal)(found.signal, bool(found.ruin))
    sentences = (first, *middle, advice(found, is_portfolio))
    if found.depletion:
        sentences = (on_depletion(found.depletion, found.years), *sentences)
    return Verdict(found.signal.finding, found.cause.focus, sentences)


def on_depletion(depletion: Depletion, years: float) -> str:
    return (
        f"The money ran out on {plain(depletion.time)}, after {years:.1f} years and withdrawals of "
        f"{money(depletion.withdrawn)} in all. The rates that follow are those of the investments, "
        "not of the balance."
    )


def on_signal(signal: SignalFacts, past_ruin: bool) -> str:
    finding, rates = signal.finding, RateFormat(signal.years)
    lead = "traded alone without borrowing" + " and counted over cash" * signal.over_cash
    lead += ", up to the last bar and past the ruin," if past_ruin else ","
    whole = f"{lead} it {rates.earned(signal.edge)}"
    split = (
        f"{lead} its timing {rates.earned(signal.timing)} and {BIASES[signal.bias]} "
        f"{rates.earned(signal.tilt)}"
    )
    slow = "changes too slowly to tell its timing from what it held on average"
    if finding == "silent":
        return "The signal never took a side, so it has no edge to judge."
    if finding == "too_short":
        bars = counted(signal.bars, "bar")
        return f"With {bars} of returns, the data cannot tell whether the signal has an edge."
    if signal.missed:
        lost_to, ideal = signal.missed
        how = "from the close that produced it" if lost_to == "fill" else "if traded on every bar"
        return (
            f"The signal has an edge only on paper: {whole} as this run trades it, though it "
            f"{rates.earned(ideal)} {how}."
        )
    if signal.changes in ("never", "with listings"):
        return on_holding(signal, whole, rates)
    if finding == "edge":
        return f"The signal has an edge that can be told from luck: {split}."
    if finding == "harmful":
        return f"The signal's timing is worse than luck: {split}."
    if finding == "tilt":
        return f"The signal gained by what it held on average, with no proven timing: {split}."
    if finding == "undecided":
        caveat = f"it {slow}" if signal.changes == "slowly" else "its timing alone could be luck"
        return f"The data cannot tell whether the signal has an edge: {whole}, but {caveat}."
    if signal.changes == "slowly":
        return f"The signal shows no edge that can be told from luck: {whole}, and {slow}."
    caveat = ", but that timing fails the checks against hindsight" * (signal.timing.side > 0)
    return f"The signal shows no edge that can be told from luck: {split}{caveat}."


def on_portfolio(held: SignalFacts, past_ruin: bool) -> str:
    rates = RateFormat(held.years)
    if held.finding == "silent":
        return "The portfolio never held anything."
    if held.finding == "too_short":
        return "The run is too short to tell the assets' return from luck."
    span = ", up to the last bar and past the ruin," * past_ruin
    return (
        f"In their plain weights, without borrowing{span} and before volatility drag, the assets "
        f"{rates.earned(held.edge)}{' over cash' * held.over_cash}{on_luck(held, rates)}."
    )


def on_luck(signal: SignalFacts, rates: RateFormat) -> str:
    return {
        1: ", which is more than luck would explain",
        0: ", which could be luck",
        -1: ", which is more than bad luck would explain",
    }[signal.edge.side] * (not rates.is_nil(signal.edge.value))


def on_holding(signal: SignalFacts, whole: str, rates: RateFormat) -> str:
    luck = on_luck(signal, rates)
    if signal.changes == "never":
        return f"The signal's book never changes, so it has no timing to judge: {whole}{luck}."
    still = "changes only as assets are listed or delisted, so its timing term is no skill"
    return f"The signal {still}: {whole}{luck}."


def on_sizing(
    sizing: SizingFacts | None,
    rates: RateFormat,
    plain_book: str,
    little_invested: float | None = None,
) -> str:
    if sizing is None:
        return "No bet ran for a whole bar before the end, so the sizing cannot be judged."
    multiple = fixed(",.2f" if sizing.kelly_multiple < 1 else ",.1f")(sizing.kelly_multiple)
    size = (
        f"The bet was {multiple} times the hindsight Kelly bet, the size that would have grown "
        f"fastest.{on_borrowing(sizing.exposure / sizing.kelly_multiple)}"
    )
    if np.isnan(sizing.kelly_multiple):
        size = "In hindsight no bet on this book would have paid."
    parts = {}
    if not rates.is_nil(sizing.shape.value):
        luck = "more than luck would explain" if sizing.shape.side else "which could be luck"
        how = f"departing from {plain_book} (mostly by {SHAPES[sizing.shape_from]})"
        parts[how] = f"{rates.added(sizing.shape)} at equal risk, {luck}"
    if not rates.is_nil(sizing.bet_size):
        how = f"taking {'more' if sizing.takes_more_risk else 'less'} risk than {plain_book}"
        if little_invested:
            how = f"investing only {percent(little_invested)} of the account"
        parts[how] = rates.added(sizing.bet_size)
    if not rates.is_nil(sizing.overbetting):
        parts["overbetting"] = rates.added(sizing.overbetting)
    if not parts:
        return f"The sizing neither added nor cost anything. {size}"
    whole = f"The sizing {rates.added(sizing.total)}"
    if len(parts) == 1 and rates.is_nil(sizing.shape.value):
        return f"{whole}, by {next(iter(parts))}. {size}"
    return f"{whole}: {'; '.join(f'{how} {change}' for how, change in parts.items())}. {size}"


def on_borrowing(kelly_exposure: float) -> str:
    if not kelly_exposure > 1.005:
        return ""
    return (
        f" That size is {fixed(',.0%')(kelly_exposure)} of the account, so it means borrowing, "
        "with deeper falls and interest that a broker would charge."
    )


def on_friction(friction: FrictionFacts, rates: RateFormat) -> str:
    trading, financing = rates.paid(friction.costs), rates.paid(friction.financing)
    payer = "Trading and the management fee" if friction.has_fee else "Trading"
    clauses = [f"{payer} cost {trading} and financing cost {financing}"]
    if trading == financing == "nothing":
        clauses = ["Trading and financing cost nothing"]
    if friction.taxes:
        clauses.append(f"taxes cost {rates.paid(friction.taxes)}")
    if not rates.is_nil(friction.drag):
        clauses.append(f"volatility drag {rates.added(friction.drag)}")
    if not rates.is_nil(friction.execution.value):
        clauses.append(f"drifting from the targets {rates.added(friction.execution)}")
    if not rates.is_nil(friction.cash):
        clauses.append(f"the cash rate {rates.added(friction.cash)}")
    if abs(friction.higher_order) > NOTABLE * rates.years:
        clauses.append(f"the largest moves {rates.added(friction.higher_order)} more")
    if friction.saved_from_ruin:
        clauses.append("without its rules the account would have been ruined")
    elif friction.rules is not None:
        clauses.append(f"the rules {rates.added(friction.rules)}, net of costs")
    return "; ".join(clauses) + "."


def has_fault(found: Diagnosis) -> bool:
    """Whether something other than the signal, or too little data, needs work."""
    return found.cause.focus not in ("signal", "data", "nothing")


def advice(found: Diagnosis, is_portfolio: bool = False) -> str:
    text = ADVICE[found.cause]
    if is_portfolio and found.cause is not Cause.UNDECIDED:
        text = PORTFOLIO_ADVICE.get(found.cause, text) if has_fault(found) else NO_FAULT
    details = {"bias": BIASES[found.signal.bias]}
    if found.ruin:
        details |= {"date": plain(found.ruin.time), "exposure": percent(found.ruin.exposure)}
    caution = " Consider a smaller bet too: it was past Kelly, though luck could explain that."
    little = LITTLE_INVESTED.format(percent(found.little_invested)) if found.little_invested else ""
    return little + text.format_map(details) + caution * found.may_overbet

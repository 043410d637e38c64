"""The answer in plain sentences: the signal, the sizing, the friction, and what to work on."""

from typing import NamedTuple

import numpy as np

from backtester.analysis.diagnosis import GAINFUL, focus
from backtester.analysis.intervals import ROUNDING, Estimate
from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.analysis.stages import gross_of
from backtester.report.formats import fixed, percent, plain

UNSEEN = 5e-5  # rounds to 0.00%

ADVICE = {
    "signal": "Work on the signal: until it shows an edge, the sizing has nothing to work with.",
    "sizing": "Work on the sizing: it gave away much of what the signal earned.",
    "underbetting": "Look at the sizing: even the low end of this edge would have borne a larger "
    "bet, if the edge lasts.",
    "rebalancing": "Work on the rebalancing: most of the edge has gone stale between decisions.",
    "execution": "Work on the execution: much of the gain is gone by the time the orders fill.",
    "rules": "Work on the rules: they gave away much of what the signal earned.",
    "costs": "Work on the costs: they took much of what the signal earned. Trade or borrow less.",
    "data": "Test it on more data before changing anything.",
    "nothing": "No part stands out as a fault: test it next on data that played no part in "
    "choosing it.",
}


class Verdict(NamedTuple):
    signal: str
    """What was found of the signal: see `SignalAlone.finding`."""
    focus: str
    """What to work on: see `diagnosis.focus`."""
    sentences: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.sentences)


class Pace:
    """Says sums as so much a year, or as they are if the run is shorter than that."""

    def __init__(self, years: float) -> None:
        self.years, self.unit = (years, "a year") if years >= 1 else (1.0, "in all")

    def size(self, total: float) -> str:
        share = abs(total) / self.years
        return fixed(".2%")(share) if share < 0.01 else percent(share)

    def is_nil(self, total: float) -> bool:
        return abs(total) / self.years < UNSEEN

    def says(self, estimate: Estimate, gain: str = "earned", loss: str = "lost") -> str:
        if self.is_nil(estimate.value):
            return f"{gain} nothing"
        verb = gain if estimate.value > 0 else loss
        sure = np.isnan(estimate.margin) or self.is_nil(estimate.margin)
        doubt = "" if sure else f" (±{self.size(estimate.margin)})"
        return f"{verb} {self.size(estimate.value)} {self.unit}{doubt}"


def verdict(run: Analysis) -> Verdict:
    part, pace = focus(run), Pace(years_of(run.decompose().time))
    if run.history.traded.any():
        middle = [on_sizing(run, pace), on_friction(run, pace)]
    else:
        middle = ["The account never traded, so sizing, trading and financing played no part."]
    sentences = (on_signal(run), *middle, on_ruin(run, part) if run.ruined else advice(run, part))
    return Verdict(run.signal_alone.finding, part, sentences)


def on_signal(run: Analysis) -> str:
    alone, finding = run.signal_alone, run.signal_alone.finding
    over_cash = " and counted over cash" * bool(run.history.signal_cash_returns.any())
    pace, lead = Pace(alone.years), f"traded alone at 100% exposure{over_cash},"
    whole = f"{lead} it {pace.says(alone.edge)}"
    split = f"{lead} its timing {pace.says(alone.timing)} and {bias(run)} {pace.says(alone.tilt)}"
    if finding == "silent":
        return "The signal never took a side, so it has no edge to judge."
    if finding == "too_short":
        bars = f"{alone.bars} bar{'s' * (alone.bars != 1)}"
        return f"With {bars} of returns, the data cannot tell whether the signal has an edge."
    if not alone.turns:
        luck = "is more than luck would explain" if finding == "tilt" else "could be luck"
        luck = "is more than bad luck would explain" if alone.edge.side < 0 else luck
        luck = "" if pace.is_nil(alone.edge.value) else f", which {luck}"
        if pace.is_nil(alone.timing.value):
            return f"The signal never changes, so it has no timing to judge: {whole}{luck}."
        still = "changes only as assets are listed or delisted, so its timing term is no skill"
        return f"The signal {still}: {whole}{luck}."
    if finding == "edge":
        return f"The signal has an edge that can be told from luck: {split}."
    if finding == "paper":
        late = pace.says(alone.at_next_price)
        return (
            f"The signal has an edge only on paper: {whole} from the close that produced it, "
            f"but it {late} from the next price."
        )
    if finding == "harmful":
        return f"The signal's timing is worse than luck: {split}."
    if finding == "tilt":
        return f"The signal gained by what it held on average, with no proven timing: {split}."
    slow = "changes too slowly to tell its timing from what it held on average"
    if finding == "undecided":
        doubt = "its timing alone could be luck" if alone.separable else f"it {slow}"
        return f"The data cannot tell whether the signal has an edge: {whole}, but {doubt}."
    if not alone.separable:
        return f"The signal shows no edge that can be told from luck: {whole}, and {slow}."
    doubt = ", but that timing fails the checks against hindsight" if alone.timing.side > 0 else ""
    return f"The signal shows no edge that can be told from luck: {split}{doubt}."


def bias(run: Analysis) -> str:
    position = run.signal_alone.mean_position
    if abs(position.sum()) <= np.abs(position).sum() / 2:
        return "its average holdings"
    return "its long bias" if position.sum() > 0 else "its short bias"


def on_sizing(run: Analysis, pace: Pace) -> str:
    growth = run.decompose()
    if len(growth.time) < 2 or growth.bets.exposure < ROUNDING:
        return "No bet ran for a whole bar before the end, so the sizing cannot be judged."
    sizing, terms = growth.estimate("sizing"), growth.terms
    worth = pace.says(Estimate(growth.groups["signal"], np.nan))
    if not pace.is_nil(terms["drag"]):
        worth += f", less {pace.size(terms['drag'])} of volatility drag"
    lead = f"At {exposure(run)} the signal {worth}"
    if pace.is_nil(sizing.value):
        return f"{lead}, and the sizing neither added nor cost anything."
    causes = {
        "overbetting": f"betting {growth.kelly_multiple:,.1f} times the hindsight Kelly bet"
        if growth.kelly_multiple > 1
        else "taking risk on a signal that did not pay",
        "leverage_timing": "varying the leverage",
        "allocation": "choosing other weights than the signal's"
        if len(run.history.symbols) > 1
        else "betting against the signal",
    }
    cause = max(causes, key=lambda name: terms[name] * sizing.value)
    mostly = "" if pace.is_nil(sizing.value - terms[cause]) else "mostly "
    luck = "" if sizing.side else "; that could be luck"
    change = pace.says(sizing, "added", "cost")
    return f"{lead}, and the sizing {change}, {mostly}by {causes[cause]}{luck}."


def exposure(run: Analysis) -> str:
    """Idle dividends, drift and stops can leave the account far from its targets."""
    growth = run.decompose()
    wanted, held = growth.bets.exposure, gross_of(run.history.weights[1 : len(growth.time)]).mean()
    apart = f" (the account held {percent(held)})" if abs(held / wanted - 1) > 0.05 else ""
    return f"the sizer's average exposure of {percent(wanted)}{apart}"


def on_friction(run: Analysis, pace: Pace) -> str:
    growth = run.decompose()
    trading, financing = (
        "nothing"
        if not paid
        else "next to nothing"
        if pace.is_nil(paid)
        else f"{pace.size(paid)} {pace.unit}"
        for paid in growth.terms[["costs", "financing"]]
    )
    if run.ruined and not len(growth.time):
        return "The costs of the first fill took the whole account."
    clauses = [f"Trading cost {trading} and financing cost {financing}"]
    if trading == financing == "nothing":
        clauses = ["Trading and financing cost nothing"]
    if not pace.is_nil(growth.terms["execution"]):
        change = pace.says(growth.estimate("execution"), "added", "cost")
        clauses.append(f"waiting for fills and drifting from the targets {change}")
    if not pace.is_nil(cash := growth.terms["cash"]):
        clauses.append(f"the cash rate {pace.says(Estimate(cash, np.nan), 'added', 'cost')}")
    unruled = run.history.without_rules
    if unruled is not None and unruled.ruined and not run.ruined:
        clauses.append("without its rules the account would have been ruined")
    elif unruled is not None:
        clauses.append(f"the rules {pace.says(growth.rules_net, 'added', 'cost')}, net of costs")
    return "; ".join(clauses) + "."


def on_ruin(run: Analysis, part: str) -> str:
    history = run.history
    ruin = f"the account was ruined on {plain(history.time[-1])}"
    if part == "costs":
        return f"Work on the costs: they took most of the money, and {ruin}."
    leverage = max(gross_of(rows[-2:]).max() for rows in (history.weights, history.targets[:-1]))
    return (
        f"Work on the sizing: {ruin} at an exposure of {percent(leverage)}, "
        "a loss that the account's rates above leave out."
    )


def advice(run: Analysis, part: str) -> str:
    alone, growth = run.signal_alone, run.decompose()
    gained = alone.finding in GAINFUL
    if part == "sizing" and growth.terms["overbetting"] < growth.groups["sizing"] / 2:
        edge = "this edge" if gained else "any edge that the data allow"
        return f"Work on the sizing: the bet is too large for {edge}, so bet less."
    if part == "sizing" and not gained:
        return "Work on the sizing first: it lost heavily, whatever the signal is worth."
    if part == "execution" and alone.finding == "paper":
        return ADVICE[part]
    if part == "execution" and not run.history.traded.any():
        return "Work on the execution: the sizer set targets, and none was filled."
    if part == "signal" and alone.finding == "silent":
        return "Work on the signal: check its warm-up and its thresholds."
    if part == "signal" and alone.finding == "tilt":
        return "To do better than holding these assets, work on the signal."
    if part == "signal" and not alone.turns:
        return "Work on the signal: simply holding these positions shows no gain beyond luck."
    harms = {name: growth.estimate(name).value for name in ("tilt", "timing", "sizing", "costs")}
    worst = min(harms, key=harms.__getitem__)
    if part == "signal" and alone.separable and alone.tilt.side < 0 and worst == "tilt":
        return f"Work on the signal, starting with {bias(run)}, which did the harm."
    if part == "signal" and worst == "costs" and -harms["costs"] > abs(growth.groups["signal"]):
        return "Work on the signal first, and then on trading less: costs outweighed its result."
    if part in ("nothing", "underbetting") and run.history.fill == "close" and alone.fleeting:
        return "Make sure you can trade at the close: most of the edge is gone by the next price."
    return ADVICE[part]

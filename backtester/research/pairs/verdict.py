"""Whether a pair is worth trading, and why, in words."""

import math
from collections.abc import Iterator

from backtester.contracts.costs import BASIS_POINT
from backtester.market.calendar import bar_name
from backtester.report.formats import chance, decimal, fixed, p_value, percent, signed_percent
from backtester.research.pairs.evidence import (
    MAX_DIVERGENCE,
    MIN_CHANCE,
    ExcessGrowth,
    PairEvidence,
)

BID_ASK_BOUNCE = -0.2  # of the spread's changes' autocorrelation; a half-life of 10 gives -0.03

one_place = fixed(",.1f")


def quoting(pair: PairEvidence) -> tuple[float, str]:
    """What to multiply a yearly figure by, and its unit. Under a year, nothing is annualised."""
    return (1.0, "a year") if pair.earnings.years >= 1 else (pair.earnings.years, "in all")


def rate(pair: PairEvidence, growth: float) -> str:
    scale, unit = quoting(pair)
    return f"{signed_percent(growth * scale)} {unit}"


def rule_meaning(pair: PairEvidence, name: str) -> str:
    """As a trader would describe it."""
    meanings = {
        "forecast": "betting as far as the spread has been seen to revert",
        "zscore": "betting in proportion to the z-score",
        "sign": "always in, against the spread",
        "bands": f"in at a z-score of ±{pair.signal.entry:g}, out at {pair.signal.exit:g}",
    }
    return meanings.get(name) or f"your rule{name.removeprefix('own')}"


def rule_name(pair: PairEvidence, name: str) -> str:
    meaning = rule_meaning(pair, name)
    return meaning if name.startswith("own") else f'"{name}" ({meaning})'


def answer(pair: PairEvidence) -> str:
    if pair.tradable:
        return f"{pair.name} is tradable, on this evidence."
    if pair.has_edge:
        return f"{pair.name} is not tradable: it had an edge, but has broken down."
    if pair.best_rule in pair._idle:
        rules = "the rules" if len(pair._idle) > 1 else "the rule"
        return f"{pair.name} is not tradable by {rules} tried, which hardly bet."
    return f"{pair.name} is not tradable: it shows no edge that can be told from luck."


def advice(pair: PairEvidence) -> str:
    zscore, when = pair.path["zscore"].iloc[-1], bar_name(pair.path.index[-1])
    level = "near its usual level" if abs(zscore) < 1 else "expensive" if zscore > 0 else "cheap"
    state = (
        f"At the close of {when} the z-score (the spread in standard deviations) is {zscore:+.2f}: "
        f"{pair.y} is {level} against {' and '.join(pair.hedges)}."
    )
    if not pair.tradable:
        return f"Today: stay out. {state}"
    if not pair.today.any():
        return f"Today: hold no position, and wait for the rule's entry. {state}"
    legs = [
        f"{'long' if w > 0 else 'short'} {percent(abs(w))} in {s}" for s, w in pair.today.items()
    ]
    return f"Today: be {' and '.join(legs)}, as shares of the account. {state}"


def reasons(pair: PairEvidence) -> Iterator[str]:
    yield growth_sentence(pair)
    if pair.earnings.t_statistic >= pair.needed_t_statistic and not pair.has_edge:
        yield (
            "But that rule is mostly on one side, and its gain came from holding the legs. Against "
            f"holding its mean weights, its t-statistic is {decimal(pair._t_statistic)}."
        )
    if pair.earnings.turnover:
        yield costs_sentence(pair.earnings)
    if pair._idle and pair.best_rule not in pair._idle:
        yield idle_sentence(pair)
    if pair.earnings.t_statistic < pair.needed_t_statistic and pair._at_close:
        ideal = max(pair._at_close.values(), key=lambda earned: earned.t_statistic)
        if ideal.t_statistic >= pair.needed_t_statistic:
            yield closing_fill_sentence(pair, ideal)
    yield cointegration_sentence(pair) if len(pair.hedges) == 1 else johansen_sentence(pair)
    yield stability_sentence(pair)
    if pair.tradable:
        yield "If it was picked from many, luck can do this too: judge it on other dates."


def choice_sentence(pair: PairEvidence) -> str:
    """Which rule speaks for the pair, and among how many."""
    name = rule_name(pair, pair.best_rule)
    growths = [trial.earnings.growth for n, trial in pair._trials.items() if n not in pair._idle]
    rules = f"the {len(growths)} rules that bet" if pair._idle else f"{len(growths)} rules"
    if len(growths) < 2:
        return f"It was judged by {name}."
    if max(growths) <= 0:
        return f"None of {rules} beat cash after costs. The least bad was {name}."
    return f"The best of {rules}, for its risk, was {name}."


def idle_sentence(pair: PairEvidence) -> str:
    names = [rule_meaning(pair, n) if n.startswith("own") else f'"{n}"' for n in pair._idle]
    return f"Left out, for having hardly bet: {' and '.join(names)}."


def growth_sentence(pair: PairEvidence) -> str:
    earned, tries, which = pair.earnings, len(pair.results), choice_sentence(pair)
    if pair.result.ruined:
        return f"{which} Traded at the next price, after costs, it ruined the account."
    if not earned.turnover:
        return f"{which} It never saw a trade worth making, so nothing was traded."
    allowing = f", allowing for {tries} tries" * (tries > 1)
    return (
        f"{which} At the next price, after costs and borrow fees, its growth over cash was "
        f"{rate(pair, earned.growth)}. Its t-statistic (that gain over its standard error) is "
        f"{decimal(earned.t_statistic)}, and an edge needs {decimal(pair.needed_t_statistic)}"
        f"{allowing}."
    )


def costs_sentence(earned: ExcessGrowth) -> str:
    if not earned.break_even_bps:
        return "That rule made nothing even before trading costs."
    paid = earned.costs.sum() / earned.turnover / BASIS_POINT
    return (
        f"Its gain vanishes at a trading cost of {one_place(earned.break_even_bps)} bp (hundredths "
        f"of a percent), and it paid {one_place(paid)}."
    )


def closing_fill_sentence(pair: PairEvidence, ideal: ExcessGrowth) -> str:
    cause = "no account trades for free, or at a price that it has already seen"
    if pair.path["spread"].diff().autocorr() < BID_ASK_BOUNCE:
        cause = "that is noise in the closing prints, which is gone by the next price"
    return (
        f"Filled for free at the very close that it saw, a rule would make "
        f"{rate(pair, ideal.growth)}, but {cause}."
    )


def cointegration_sentence(pair: PairEvidence) -> str:
    p, alone = (float(pair.tests["p_value"][test]) for test in ("engle_granger", "adf_y"))
    evidence = f"(Engle–Granger p-value {p_value(p)})"
    if p >= 0.05:
        return f"Over the whole period the two prices are not shown to be cointegrated {evidence}."
    doubt = f" But {pair.y} reverts by itself, so it would pass with any partner." * (alone < 0.01)
    return (
        f"The two prices are cointegrated {evidence}, and a gap from their long-run line "
        f"halves in {one_place(pair.ou.half_life)} bars.{doubt}"
    )


def johansen_sentence(pair: PairEvidence) -> str:
    test, legs = pair.johansen, len(pair.hedges) + 1
    evidence = (
        f"(trace {one_place(test.trace)}, against {one_place(test.critical_values[1])} at 5%)"
    )
    if not test.rank:
        return f"Johansen's test does not show the {legs} prices to be cointegrated {evidence}."
    mixes = "one mix" if test.rank == 1 else f"{test.rank} mixes"
    return f"Johansen's test finds {mixes} of the {legs} prices to revert {evidence}."


def stability_sentence(pair: PairEvidence) -> str:
    lately = pair.lately
    belief = f"the signal puts the chance that trading the spread pays at {chance(lately.chance)}"
    distance = (
        f"over the last {lately.bars:,} bars the prices lay {one_place(lately.straying)} times "
        "their usual distance from their earlier line"
    )
    if lately.has_strayed:
        return f"The relationship has broken down: {distance}. Lately {belief}."
    if lately.has_faded:
        return f"The relationship has broken down: it used to pay before costs, but now {belief}."
    if lately.paid_before:
        return f"The relationship has not broken down. Lately {belief}."
    if math.isnan(lately.straying):
        return (
            f"Before the last {lately.bars:,} bars they were not shown to be cointegrated at the "
            f"stricter 1% level, so there is no line to measure a breakdown from. Lately {belief}."
        )
    kept = f"The legs have kept together: {distance}, and a breakdown takes {MAX_DIVERGENCE:g}."
    if lately.chance < MIN_CHANCE:
        return f"{kept} But keeping together is not paying: lately {belief}."
    return f"{kept} Lately {belief}."

"""Whether a pair is worth trading, and why, in words."""

import math
from collections.abc import Iterator

from backtester.contracts.costs import BASIS_POINT
from backtester.report.formats import chance, decimal, fixed, p_value, percent, signed_percent
from backtester.research.pairs.evidence import MIN_T_STATISTIC, ExcessGrowth, PairEvidence

BID_ASK_BOUNCE = (
    -0.2
)  # the autocorrelation of the spread's changes; a half-life of 10 bars gives -0.03

one_place = fixed(",.1f")


def answer(pair: PairEvidence) -> str:
    if pair.tradable:
        return f"{pair.name} is tradable, on this evidence."
    if pair.has_edge:
        return f"{pair.name} is not tradable: it had an edge, but has broken down."
    return f"{pair.name} is not tradable: it shows no edge that can be told from luck."


def reasons(pair: PairEvidence) -> Iterator[str]:
    yield growth_sentence(pair)
    if pair.earnings.turnover:
        yield costs_sentence(pair.earnings)
    if (
        not pair.has_edge
        and (ideal := pair.ideal_earnings)
        and ideal.t_statistic >= MIN_T_STATISTIC
    ):
        yield closing_fill_sentence(pair, ideal)
    yield cointegration_sentence(pair)
    yield stability_sentence(pair)
    if pair.tradable:
        yield "If it was picked from many, luck can do this too: judge it on other dates."


def growth_sentence(pair: PairEvidence) -> str:
    earned = pair.earnings
    if pair.result.ruined:
        return "Traded at the next price, after costs and borrow fees, it ruined the account."
    if not earned.turnover:
        return "It never expected enough to be worth its borrow fees, so nothing was traded."
    return (
        "Traded at the next price, after costs and borrow fees, its log growth over cash was "
        f"{signed_percent(earned.growth)} a year. That is a t-statistic of "
        f"{decimal(earned.t_statistic)}, and an edge needs {MIN_T_STATISTIC:g}."
    )


def costs_sentence(earned: ExcessGrowth) -> str:
    if not earned.break_even_bps:
        return "It made nothing even before trading costs."
    paid = earned.costs.sum() / earned.turnover / BASIS_POINT
    return (
        f"Its gain vanishes at a trading cost of {one_place(earned.break_even_bps)} bp, and it "
        f"paid {one_place(paid)}."
    )


def closing_fill_sentence(pair: PairEvidence, ideal: ExcessGrowth) -> str:
    cause = "no account trades for free, or at a price that it has already seen"
    if pair.path["spread"].diff().autocorr() < BID_ASK_BOUNCE:
        cause = "that is noise in the closing prints, which is gone by the next price"
    return (
        f"Filled for free at the very close that it saw, it would make {percent(ideal.growth)} a "
        f"year, but {cause}."
    )


def cointegration_sentence(pair: PairEvidence) -> str:
    p, alone = (float(pair.tests["p_value"][test]) for test in ("engle_granger", "adf_y"))
    evidence = f"(Engle–Granger p-value {p_value(p)})"
    if p >= 0.05:
        return f"Over the whole period the two prices are not shown to be cointegrated {evidence}."
    doubt = f" But {pair.y} reverts by itself, so it would pass with any partner." * (alone < 0.01)
    return (
        f"The two prices are cointegrated {evidence}, and their spread has a half-life of "
        f"{one_place(pair.ou.half_life)} bars.{doubt}"
    )


def stability_sentence(pair: PairEvidence) -> str:
    lately = pair.lately
    belief = f"the signal puts the chance that trading the spread pays at {chance(lately.chance)}"
    if lately.has_strayed:
        return (
            f"The relationship has broken down: over the last {lately.bars:,} bars the spread lay "
            f"{one_place(lately.straying)} times its usual distance from the earlier line, and "
            f"{belief}."
        )
    if lately.has_faded:
        return f"The relationship has broken down: it used to pay, but now {belief}."
    if math.isnan(lately.straying) and not lately.paid_before:
        return f"The relationship was never firm enough to break down. Lately {belief}."
    return f"The relationship has not broken down. Lately {belief}."

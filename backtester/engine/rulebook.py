"""A run's rules and uneven costs, as the arrays that the accountant reads."""

import numpy as np

from backtester import rules
from backtester.arrays import Floats, Records
from backtester.contracts.config import RunConfig
from backtester.contracts.costs import BASIS_POINT
from backtester.engine.state import CONTRACT, RULES
from backtester.market.tape import Tape
from backtester.schedules import period_starts

STOPS = {
    rules.StopLoss: "stop_loss",
    rules.TrailingStop: "trailing_stop",
    rules.TakeProfit: "take_profit",
}
OVERRULING = (rules.Stop, rules.NoTradeBand, rules.MaintenanceMargin)  # the sizer's targets


def terms_of(given: tuple[rules.Rule, ...]) -> Records:
    terms = np.zeros(1, RULES)
    terms[[*STOPS.values(), "band", "margin", "volume_cap"]] = np.nan
    for rule in given:
        for place, (kind, name) in enumerate(STOPS.items()):
            if isinstance(rule, kind):
                terms[name] = rule.distance
                terms["cooldowns"][0, place] = np.inf if rule.cooldown is None else rule.cooldown
        match rule:
            case rules.NoTradeBand():
                terms["band"] = rule.width
            case rules.MaintenanceMargin():
                terms["margin"] = rule.share
            case rules.VolumeCap():
                terms["volume_cap"] = rule.share
            case rules.WholeShares():
                terms["whole_shares"] = True
    return terms


def contracts_of(terms: RunConfig, symbols: tuple[str, ...]) -> Records:
    contracts, costs = np.zeros(len(symbols), CONTRACT), terms.costs
    for name in ("commission", "slippage", "impact"):
        contracts[name] = costs.by_asset(f"{name}_bps", symbols) * BASIS_POINT
    contracts["per_contract"] = costs.by_asset("commission_per_share", symbols)
    contracts["minimum"] = costs.by_asset("min_commission", symbols)
    contracts["borrow_fee"] = costs.by_asset("borrow_fee", symbols)
    contracts["multiplier"] = rules.multipliers_of(terms.rules, symbols)
    contracts[["stop", "trail", "take"]] = np.nan
    return contracts


def need_volume(terms: RunConfig, symbols: tuple[str, ...]) -> list[int]:
    """The assets that cannot trade on a bar without volume."""
    if any(isinstance(rule, rules.VolumeCap) for rule in terms.rules):
        return list(range(len(symbols)))
    if terms.costs.are_flat:
        return []
    return np.flatnonzero(terms.costs.by_asset("impact_bps", symbols)).tolist()


def deposits_due(given: tuple[rules.Rule, ...], tape: Tape, opened: int, bars: slice) -> Floats:
    """The money that arrives on each of these bars, of an account that opened on bar `opened`."""
    amounts, first = np.zeros(bars.stop - bars.start), max(bars.start, opened + 1)
    for rule in given:
        if not isinstance(rule, rules.Deposits) or first >= bars.stop:
            continue
        if rule.running_total is None:
            amounts[period_starts(rule.every, tape, opened, first, bars.stop) - bars.start] += (
                rule.amount
            )
        else:
            instants = tape.instants[first - 1 : bars.stop]  # money comes on its own day
            total = np.nan_to_num(rule.running_total.known(instants, tape.zone, False)[:, 0])
            total[0] *= first > opened + 1  # what was due before the account opened comes now
            amounts[first - bars.start :] += np.diff(total)
    return amounts

"""A strategy in plain words, from the calls that a result keeps as text."""

import re
from collections.abc import Mapping
from typing import Any

WEIGHTS = re.compile(r"-?[\d.e+-]+% ")  # as in "60% SPY, 40% AGG"
PLAIN_SIZERS = ("AsWeights()", "Proportional()")
PHRASES = {
    "Basket": "{signal}, as one position",
    "Blend": "a blend of {signals}",
    "Drift": "the average return so far",
    "Expected": "your expected returns",
    "Fallback": "{signal}, else {to}",
    "Filter": "{signal}, filtered by {when}",
    "Hold": "all assets",
    "MovingAverage": "the {months}-month average",
    "Neutral": "{signal}, neutralised",
    "PairsSpread": "the spread of {y} and {x}",
    "Precomputed": "a table of scores",
    "RSI": "{period}-bar RSI",
    "Trades": "entry and exit rules",
    "HRP": "hierarchical risk parity",
    "MaxSharpe": "maximum Sharpe ratio",
    "MinCVaR": "minimum expected shortfall",
    "MinVariance": "minimum variance",
    "VolatilityTarget": "{sizer} with a volatility target",
}
SCHEDULES = {
    "bands": "rebalanced by bands",
    "on_change": "traded on a change of view",
    "once": "bought and held",
}
KELLY_FRACTIONS = {"1": "full", "0.5": "half", "0.25": "quarter"}


def is_portfolio(assumptions: Mapping[str, Any]) -> bool:
    """Whether the run only holds assets, and so has no signal to speak of."""
    return assumptions["signal"] == "Hold()" or bool(WEIGHTS.match(assumptions["signal"]))


def title_of(assumptions: Mapping[str, Any], assets: str) -> str:
    """`assets` names what a portfolio without stated weights holds."""
    signal, sizer = assumptions["signal"], assumptions["sizer"]
    if "walk_forward" in assumptions:
        return str(signal)
    if signal != "Hold()":
        title = strategy_name(signal, sizer)
    elif sizer not in PLAIN_SIZERS:
        title = f"{assets}, weighted by {in_words(sizer)}"
    else:
        title = f"{assets} in equal weights" if " " in assets else f"Holding {assets}"
    rebalance = assumptions["rebalance"]
    is_one_asset = title.startswith("Holding ") or re.fullmatch(r"100% \S+", title)
    if not is_portfolio(assumptions) or (is_one_asset and rebalance in ("bar", 1)):
        return title
    return f"{title}, {rebalancing(rebalance)}"


def rebalancing(schedule: str | int) -> str:
    """A schedule's label in words. `Monthly(day=5)` is monthly; the assumptions have the day."""
    if schedule in ("bar", 1):
        return "rebalanced every bar"
    if isinstance(schedule, int):
        return f"rebalanced every {schedule} bars"
    name = schedule.partition("(")[0].lower()
    return SCHEDULES.get(name, f"rebalanced {name}")


def strategy_name(signal: str, sizer: str = PLAIN_SIZERS[0]) -> str:
    """As in "Top 3 by 12-month momentum, sized by half Kelly"."""
    name = in_words(signal) + f", sized by {in_words(sizer)}" * (sizer not in PLAIN_SIZERS)
    return name[:1].upper() + name[1:]


def in_words(call: str) -> str:
    """A class without a phrase of its own is named by its words, without its arguments."""
    if call.startswith("[") and call.endswith("]"):
        return " and ".join(map(in_words, top_level_parts(call[1:-1])))
    if not (found := re.fullmatch(r"(\w+)\((.*)\)", call, re.DOTALL)):
        return "a custom rule" if call.startswith("<lambda>") else call.strip("'").replace("_", " ")
    name, parts = found[1], top_level_parts(found[2])
    given = {key: value for key, _, value in (part.partition("=") for part in parts)}
    if name in ("Vectorized", "Weights") and parts:
        return in_words(parts[0])
    if phrase := phrase_of(name, given):
        return phrase
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).split()
    text = " ".join(word if word.isupper() or word == "Kelly" else word.lower() for word in words)
    if name.endswith("Kelly") and (fraction := given.get("fraction", "").removesuffix(".0")):
        return f"{KELLY_FRACTIONS.get(fraction, f'{fraction} ×')} {text}"
    return f"sleeves of {found[2]}" if name == "Sleeves" else text


def phrase_of(name: str, given: dict[str, str]) -> str:
    if name == "Momentum" and "months" in given:
        return f"{given['months'].strip('[]()').replace(', ', '/')}-month momentum"
    if name == "Momentum" and "lookback" in given:
        return f"{given['lookback']}-bar momentum"
    if name == "Rank" and "signal" in given:
        counts = {end: given.get(end, "0") for end in ("top", "bottom")}
        ends = [
            f"{end} {f'{100 * float(count):g}%' if count.startswith('0.') else count}"
            for end, count in counts.items()
            if count != "0"
        ]
        return f"{' against '.join(ends) or 'ranked'} by {in_words(given['signal'])}"
    phrase = PHRASES.get(name, "")
    fields = re.findall(r"{(\w+)}", phrase)
    if not given.keys() >= set(fields):  # a user's own class may have the same name
        return ""
    return phrase.format_map({field: in_words(given[field]) for field in fields})


def top_level_parts(arguments: str) -> list[str]:
    """Split at the commas outside any bracket. A call may hold text that is not Python."""
    parts, depth = [""], 0
    for letter in arguments:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]

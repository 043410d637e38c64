"""A comparison in words: the ranking, and whether each difference could be luck."""

import numpy as np
import pandas as pd

from backtester.analysis.comparison import SideBySide
from backtester.analysis.metrics import years_of
from backtester.report import formats
from backtester.report.answer import borrowing
from backtester.report.formats import percent, plain, signed_rate
from backtester.report.metrics import return_measure

MOST_NAMED = 6  # runs in the ranking's sentence, and with a chart of their weights


def unit_of(runs: SideBySide) -> tuple[str, float]:
    """How rates are stated, and the years that turn an annual rate into one so stated."""
    if return_measure(runs.runs.values()) == "cagr":
        return "a year", 1.0
    return "in all", min(years_of(run.history.time) for run in runs.runs.values())


def ranked(runs: SideBySide) -> pd.Series:
    """Each run's return, the highest first."""
    measure = return_measure(runs.runs.values())
    returns = pd.Series({name: run.metrics[measure] for name, run in runs.runs.items()})
    return returns.sort_values(ascending=False, kind="stable")


def answer(runs: SideBySide) -> list[str]:
    """The ranking, the winner, and whether that could be luck."""
    returns, unit = ranked(runs), unit_of(runs)[0]
    winner, second = returns.index[:2]
    order = [f"{name} ({signed_rate(x)})" for name, x in returns.head(MOST_NAMED).items()]
    more = f"; and {len(returns) - MOST_NAMED} more" * (len(returns) > MOST_NAMED)
    falls = {name: -run.metrics["max_drawdown"] for name, run in runs.runs.items()}
    safest = min(returns.index, key=falls.__getitem__)
    mildest = f"; the mildest was {percent(falls[safest])}, for {safest}"
    lines = [
        f"By return {unit}: {'; '.join(order)}{more}.",
        f"The worst fall of {winner} was {percent(falls[winner])}"
        f"{', the mildest' if safest == winner else mildest}."
        f"{borrowing(runs.runs[winner], winner)}",
        *endings(runs),
    ]
    if np.isclose(returns[winner], returns[second], rtol=0, atol=1e-9):
        return [*lines, f"{winner} and {second} tie for first."]
    if runs.runs[second].ruined:
        return [*lines, f"{winner} comes first."]
    luck = {
        True: "by more than luck would explain",
        False: "but that could be luck",
        None: "but there is too little data to rule out luck",
    }[runs.is_clear_lead(winner, second)]
    lead = signed_rate(returns[winner] - returns[second]).lstrip("+")
    return [*lines, f"{winner} comes first, {lead} {unit} ahead of {second}, {luck}."]


def endings(runs: SideBySide) -> list[str]:
    return [
        f"{f'{name} was ruined' if run.ruined else f'The money of {name} ran out'} on "
        f"{plain(run.history.time[-1])}."
        for name, run in runs.runs.items()
        if run.ruined or run.depleted_on is not None
    ]


def sentences(runs: SideBySide) -> list[str]:
    """Each run against the first."""
    lines, unit, differences = endings(runs), unit_of(runs)[0], shown_differences(runs)
    for name, run in runs.runs.items():
        if name == runs.baseline:
            continue
        edge, growth = (row for _, row in differences.xs(name).iterrows())
        if run.ruined or runs.runs[runs.baseline].ruined:
            grew = f"The return of {name} cannot be set against that of {runs.baseline} after ruin"
        elif np.isnan(growth["mean"]):
            lines.append(f"There is too little data to tell {name} from {runs.baseline}.")
            continue
        else:
            grew = f"Against {runs.baseline}, the return of {name} {gap(growth, unit)}"
        # A second test of each run would double the false claims, so it only follows the first.
        if is_clear(edge) and (is_clear(growth) or np.isnan(growth["mean"])):
            grew += f". Before costs and at the same exposure, its return {gap(edge, unit)}"
        lines.append(f"{grew}.")
    growths = runs.differences.xs("growth", level="of")
    ruined = [name for name, run in runs.runs.items() if run.ruined]
    faster, slower = (
        growths.index[clear].difference(ruined)
        for clear in (growths["low"] > 0, growths["high"] < 0)
    )
    if ruined:
        lines.append(f"Ruined: {', '.join(ruined)}.")
    elif len(faster):
        lines.append(f"Faster than {runs.baseline} by more than luck: {', '.join(faster)}.")
    elif len(slower) == len(growths):
        lines.append(f"{runs.baseline} grew fastest, by more than luck would explain.")
    else:
        lines.append("The data cannot tell which of these would grow fastest.")
    return lines


def is_clear(difference: pd.Series) -> bool:
    return bool(difference["low"] > 0 or difference["high"] < 0)


def shown_differences(runs: SideBySide) -> pd.DataFrame:
    """With those of log growth turned into differences between the returns that a page states."""
    table, ends = runs.differences.copy(), ["mean", "low", "high"]
    table[ends] *= unit_of(runs)[1]
    is_growth = table.index.get_level_values("of") == "growth"
    table.loc[is_growth, ends] = as_return(runs, table.loc[is_growth, ends].to_numpy())
    return table


def as_return(runs: SideBySide, log_difference: np.ndarray) -> np.ndarray:
    return np.asarray((1 + ranked(runs)[runs.baseline]) * np.expm1(log_difference))


def gap(row: pd.Series, unit: str) -> str:
    if row["low"] == row["high"] == 0:
        return "was the same"
    size = formats.percent(abs(row["mean"]))
    half_width = formats.percent((row["high"] - row["low"]) / 2)
    way = "higher" if row["mean"] > 0 else "lower"
    change = f"was {size} a year {way}" if unit == "a year" else f"was {size} {way} in all"
    if row["low"] == row["high"]:
        return change
    luck = "which could be luck" if row["low"] < 0 < row["high"] else "more than luck would explain"
    return f"{change} (±{half_width}), {luck}"

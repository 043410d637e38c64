"""A run's page, led by the choices that walk-forward made."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from backtester.report.formats import plain
from backtester.report.metrics import METRICS
from backtester.report.page import Page, Section, Table
from backtester.report.run_page import run_page
from backtester.report.style import Chart
from backtester.report.summary import short_page
from backtester.research.sweeps.grid import Grid
from backtester.research.sweeps.page import (
    HAS_ALPHA,
    as_labels,
    before_and_after,
    confidence,
    grid_map,
    tested,
)
from backtester.run import Result

PRINTED_WINDOWS = 12


def short_walk_page(run: Result, choices: pd.DataFrame, grid: Grid, means: pd.Series) -> Page:
    page = with_choices(short_page(run), run, choices, grid, means)
    table = Section("", [choices_table(run, choices, PRINTED_WINDOWS)], record(run, choices))
    return replace(page, sections=[table, *page.sections])


def walk_page(run: Result, choices: pd.DataFrame, grid: Grid, means: pd.Series) -> Page:
    """`means` is each setting's mean score in training."""
    page, choose = (
        with_choices(run_page(run), run, choices, grid, means),
        run.assumptions["walk_forward"]["choose"],
    )
    caption = "Each point is a window. On the dotted line, the choice did as well as it had."
    items: list[Chart | Table] = [
        grid_map(f"{METRICS[choose][0]}, mean in training", grid, means, "max"),
        before_and_after("Each window's choice", whole_windows(run, choices), choose, caption),
        choices_table(run, choices, len(choices)),
    ]
    return replace(
        page,
        sections=[
            page.sections[0],
            Section("The choices", items, record(run, choices)),
            *page.sections[1:],
        ],
    )


def with_choices(
    page: Page, run: Result, choices: pd.DataFrame, grid: Grid, means: pd.Series
) -> Page:
    plan, last = run.assumptions["walk_forward"], choices.iloc[-1]
    current = "cash" if pd.isna(last["row"]) else grid.name(int(last["row"]))
    best = f" On average the best was {grid.name(int(means.argmax()))}." if means.count() else ""
    opening = [
        f"This tested {tested(grid)}. In each of {len(choices):,} windows it traded the setting "
        f"that had done best before, so no return here was known when its setting was chosen.",
        f"The current setting, chosen for {plain(last['test_start'])}, is {current}.{best}",
        *page.opening[:-1],
        *confidence_sentence(run),
        page.opening[-1],
    ]
    kind = "anchored, from" if plan["anchored"] else "rolling,"
    windows = f"Train {kind} {plan['train']:,} bars; gap {plan['gap']:,}; test {plan['test']:,}"
    subtitle = f"Latest: {plan['latest']}; {page.subtitle}"
    facts = {"Windows": windows, **page.facts}
    return replace(page, subtitle=subtitle, opening=opening, facts=facts)


def confidences(run: Result) -> dict[str, float]:
    """That the Sharpe ratio and the alpha are above zero. One run was made, so none is deflated."""
    metrics, normal = run.metrics, NormalDist()
    estimates = {
        "beats_cash": (metrics["sharpe"], metrics["sharpe_high"] - metrics["sharpe"]),
        "has_alpha": (metrics["alpha"], metrics["alpha_margin"]),
    }
    return {
        name: normal.cdf(value / margin * normal.inv_cdf(0.975)) if margin > 1e-12 else np.nan
        for name, (value, margin) in estimates.items()
    }


def confidence_sentence(run: Result) -> list[str]:
    cash, market = confidences(run).values()
    if run.ruined or np.isnan(cash):
        return []
    also = f", and {HAS_ALPHA} {confidence(market)}"
    return [f"The confidence that it beats cash is {confidence(cash)}{also * (market >= 0)}."]


def record(run: Result, choices: pd.DataFrame) -> str:
    plan = run.assumptions["walk_forward"]
    name, show = METRICS[plan["choose"]]
    name = name if "ratio" in name else name[0].lower() + name[1:]
    before, after = map(show, whole_windows(run, choices)[["in_sample", "out_of_sample"]].median())
    switches = np.count_nonzero(np.diff(choices["row"].fillna(-1).to_numpy(int)))
    return (
        f"The choice changed in {switches:,} of {len(choices):,} windows. Its median {name} was "
        f"{before} where it was chosen (in sample) and {after} where it was traded (out of "
        f"sample), and over the whole run it was {show(run.metrics[plan['choose']])}."
    )


def whole_windows(run: Result, choices: pd.DataFrame) -> pd.DataFrame:
    """The last may be a few bars, whose ratios would swamp the rest."""
    is_cut = (len(run.history.time) - 1) % run.assumptions["walk_forward"]["test"]
    return choices.iloc[:-1] if is_cut and len(choices) > 1 else choices


def choices_table(run: Result, choices: pd.DataFrame, rows: int) -> Table:
    name, show = METRICS[run.assumptions["walk_forward"]["choose"]]
    some = f", the last {rows} of {len(choices):,}" * (rows < len(choices))
    choices = choices.tail(rows)[::-1]
    settings = choices.loc[:, "test_end":"row"].iloc[:, 1:-1]
    scores = {"In sample": choices["in_sample"], "Out of sample": choices["out_of_sample"]}
    frame = pd.concat([as_labels(settings), pd.DataFrame(scores).map(show)], axis=1)
    frame.index = pd.Index(choices["test_start"].map(plain), name="Traded from")
    return Table(
        f"{name} by window{some}", frame, caption="Newest first.", shown=12, most_rows=rows
    )

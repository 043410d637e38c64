"""A run's page, led by the choices that walk-forward made."""

from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.report.formats import plain
from backtester.report.page import Page, Section, Table
from backtester.report.run_page import run_page
from backtester.report.style import Chart
from backtester.report.summary import METRICS, short_page
from backtester.research.sweeps.grid import Grid
from backtester.research.sweeps.page import as_labels, before_and_after, grid_map
from backtester.run import Result

PRINTED_WINDOWS = 30


def short_walk_page(run: Result, choices: pd.DataFrame) -> Page:
    page = with_choices(short_page(run), run, choices)
    table = Section("", [choices_table(run, choices, PRINTED_WINDOWS)])
    return replace(page, sections=[table, *page.sections])


def walk_page(run: Result, choices: pd.DataFrame, grid: Grid, means: pd.Series) -> Page:
    """`means` is each setting's mean score in training."""
    page, choose = (
        with_choices(run_page(run), run, choices),
        run.assumptions["walk_forward"]["choose"],
    )
    caption = "Each point is a window. On the dotted line, the choice did as well as it had."
    items: list[Chart | Table] = [
        grid_map(f"{METRICS[choose][0]}, mean in training", grid, means, "max"),
        before_and_after("Each window's choice", whole_windows(run, choices), choose, caption),
        choices_table(run, choices, len(choices)),
    ]
    return replace(
        page, sections=[page.sections[0], Section("The choices", items), *page.sections[1:]]
    )


def with_choices(page: Page, run: Result, choices: pd.DataFrame) -> Page:
    plan = run.assumptions["walk_forward"]
    name, show = METRICS[plan["choose"]]
    name = name if "ratio" in name else name[0].lower() + name[1:]
    before, after = map(show, whole_windows(run, choices)[["in_sample", "out_of_sample"]].median())
    switches = np.count_nonzero(np.diff(choices["row"].fillna(-1).to_numpy(int)))
    sentence = (
        f"The choice changed in {switches:,} of {len(choices):,} windows. Its median {name} was "
        f"{before} where it was chosen and {after} where it was traded, and over the whole run it "
        f"was {show(run.metrics[plan['choose']])}."
    )
    kind = "anchored, from" if plan["anchored"] else "rolling,"
    windows = f"Train {kind} {plan['train']:,} bars; gap {plan['gap']:,}; test {plan['test']:,}"
    return replace(
        page,
        title=run.assumptions["signal"],
        opening=[sentence, *page.opening],
        facts={"Windows": windows, **page.facts},
    )


def whole_windows(run: Result, choices: pd.DataFrame) -> pd.DataFrame:
    """The last may be a few bars, whose ratios would swamp the rest."""
    is_cut = (len(run.history.time) - 1) % run.assumptions["walk_forward"]["test"]
    return choices.iloc[:-1] if is_cut and len(choices) > 1 else choices


def choices_table(run: Result, choices: pd.DataFrame, rows: int) -> Table:
    name, show = METRICS[run.assumptions["walk_forward"]["choose"]]
    some = f", the last {rows} of {len(choices):,}" * (rows < len(choices))
    choices = choices.tail(rows)
    settings = choices.loc[:, "test_end":"row"].iloc[:, 1:-1]
    scores = {"In sample": choices["in_sample"], "Out of sample": choices["out_of_sample"]}
    frame = pd.concat([as_labels(settings), pd.DataFrame(scores).map(show)], axis=1)
    frame.index = pd.Index(choices["test_start"].map(plain), name="Traded from")
    return Table(f"{name} by window{some}", frame)

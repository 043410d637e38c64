"""Simulated futures in words, charts and tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from backtester.data.wording import counted
from backtester.report import charts, style
from backtester.report.formats import by_row, chance, fixed, money
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart, axis, translucent
from backtester.research.simulation.outcomes import summary_of
from backtester.research.simulation.preparation import Description
from backtester.sizers import Kelly

Outcomes = Mapping[str, pd.DataFrame]  # by strategy

FLOOR = 0.02  # of the capital: the foot of a logarithmic axis, where wealth may be nothing
MOST_ROWS = 11  # of the table by year


def share(value: float) -> str:
    """A share of the paths. Unlike a chance, it may be exactly 0% or 100%."""
    return f"{value:.0%}" if value in (0, 1) else chance(value)


def fall(value: float) -> str:
    return fixed(".0%")(-value)


def roughly(value: float) -> str:
    """To three digits, since the rest would change with the seed."""
    return money(float(f"{value:.3g}")) if value else "0"


FIGURES = {
    "success_rate": ("Money lasts", share),
    "low_final": ("Bad outcome", roughly),
    "median_final": ("Typical outcome", roughly),
    "high_final": ("Good outcome", roughly),
    "median_drawdown": ("Typical worst fall", fall),
    "bad_drawdown": ("Bad worst fall", fall),
    "chance_of_halving": ("Chance of halving", share),
}
HEADINGS = {name: heading for name, (heading, _) in FIGURES.items()}
FORMATS = dict(FIGURES.values())
KEY = (
    "Outcomes are final wealth after inflation. Typical is the median. One path in twenty is worse "
    "than bad, and one is better than good. Falls and halving leave deposits and withdrawals out; "
    "to halve is to lose half of the opening value, after inflation, at any time."
)


def paths_named(about: Description, paths: int) -> str:
    noun = "simulated future" if about.settings.method == "bootstrap" else "real period"
    return counted(paths, noun)


def real_money(about: Description) -> str:
    return "in today's money" if about.settings.method == "bootstrap" else "after inflation"


def sentences(about: Description, outcomes: pd.DataFrame) -> list[str]:
    figures, horizon = summary_of(outcomes), about.settings.horizon
    low, typical, high = (roughly(figures[f"{x}_final"]) for x in ("low", "median", "high"))
    paths, ended = paths_named(about, len(outcomes)), outcomes["depleted_after"].dropna()
    account = "the account" if about.has_flows else money(about.capital)
    wealth = (
        f"After {horizon}, {account} is typically worth {typical} {real_money(about)}. Nine paths "
        f"in ten end between {low} and {high}."
    )
    lasts = f"The money lasts {horizon} in {share(figures['success_rate'])} of {paths}."
    if len(ended):
        lasts += f" Where it runs out, that is typically in year {int(ended.median()) + 1}."
    falls = (
        f"On the way, the investments' worst fall is typically {fall(figures['median_drawdown'])}, "
        f"and one time in twenty {fall(figures['bad_drawdown'])} or more."
    )
    bad = f"One time in twenty, {low} or less is left."
    if len(ended) > 0.05 * len(outcomes):
        year = int(np.sort(ended)[int(0.05 * len(outcomes))]) + 1
        bad = f"One time in twenty, the money is gone by year {year}."
    return [*[lasts] * (about.withdraws or len(ended) > 0), wealth, falls, about.evidence, bad]


def simulation_page(
    about: Description, outcomes: pd.DataFrame, percentiles: pd.DataFrame, more: Sequence[Section]
) -> Page:
    figures, named = summary_of(outcomes), {"Paths": outcomes}
    can_fail = about.withdraws or figures["success_rate"] < 1
    first = "success_rate" if can_fail else "chance_of_halving"
    shown = ["median_final", "low_final", "high_final", "median_drawdown"]
    shown.insert(0 if can_fail else len(shown), first)
    items = [fan_chart(about, percentiles), drawdown_chart(named)]
    items.append(survival_chart(about, named) if can_fail else loss_chart(about, named))
    return Page(
        f"{about.settings.horizon} of {about.strategy}",
        about.subtitle,
        sentences(about, outcomes),
        about.facts,
        about.notes,
        headline={HEADINGS[name]: FIGURES[name][1](figures[name]) for name in shown},
        sections=[Section("", [*items, yearly_table(percentiles)]), *more],
    )


def yearly_table(percentiles: pd.DataFrame) -> Table:
    last = len(percentiles) - 1
    step = next(x for x in (1, 2, 3, 5, 10) if last / x < MOST_ROWS - 1 or x == 10)
    table = percentiles.iloc[sorted({*range(step, last, step), last})]
    table = table.set_axis(["Bad (5%)", "25%", "Typical", "75%", "Good (95%)"], axis=1)
    unit, per_year = ("Year", 1) if percentiles.index[1] == 1 else ("Month", 12)
    table = table.set_axis(pd.Index([f"{x * per_year:.3g}" for x in table.index], name=unit))
    return Table("Wealth after inflation", table, roughly, KEY, wide=True)


def fan_chart(about: Description, percentiles: pd.DataFrame) -> Chart:
    floor = FLOOR * about.capital
    wealth = percentiles.clip(lower=floor)
    chart = wealth_chart(
        {"Typical": wealth[50]},
        {"9 paths in 10": (wealth[5], wealth[95]), "Half of the paths": (wealth[25], wealth[75])},
        floor if percentiles.to_numpy().min() < floor else 0,
    )
    for trace, opacity in zip(chart.traces[1:4:2], (0.13, 0.25), strict=True):
        trace["fillcolor"] = translucent(style.BLUE, opacity)
    return chart


def wealth_chart(lines: charts.Lines, bands: charts.ShadedRanges, floor: float) -> Chart:
    foot = f" Anything under {roughly(floor)}, or nothing, is drawn at the foot." * (floor > 0)
    return charts.lines(
        "Wealth after inflation",
        lines,
        bands=bands,
        x_title="Years",
        log_y=True,
        caption=f"Equal steps up the scale are equal multiples.{foot}",
        wide=True,
        height=380,
        name="wealth",
    )


def survival_chart(about: Description, outcomes: Outcomes) -> Chart:
    years = np.arange(about.settings.months + 1) / 12
    lines = {
        name: pd.Series(
            1 - np.sort(x["depleted_after"]).searchsorted(years, "right") / len(x), years
        )
        for name, x in outcomes.items()
    }
    title = "The chance that money is left"
    chart = charts.lines(title, lines, x_title="Years", y_format="%", name="success")
    chart.layout["yaxis"]["range"] = [0, 1.02]
    return chart


def shares_below(outcomes: Outcomes, column: str, top: float = 1.0) -> dict[str, pd.Series]:
    """For each strategy, the share of paths at or below each value."""
    chances = np.linspace(0, top, 101)
    return {name: pd.Series(chances, x[column].quantile(chances)) for name, x in outcomes.items()}


def drawdown_chart(outcomes: Outcomes) -> Chart:
    lines = shares_below(outcomes, "max_drawdown")
    return charts.lines(
        "The chance of a fall at least this deep",
        {name: line.set_axis(-line.index) for name, line in lines.items()},
        x_title="The worst fall from a peak",
        x_format="%",
        y_format="%",
        name="drawdowns",
    )


def loss_chart(about: Description, outcomes: Outcomes) -> Chart:
    return charts.lines(
        "The chance of ending with less than this",
        shares_below(outcomes, "final", top=0.75),
        marks={"The capital": about.capital},
        x_title="Wealth after inflation",
        y_format="%",
        name="final",
    )


def sizing_text(trade_off: pd.DataFrame, kelly: Kelly | None) -> str:
    """Near its peak the median is flat and noisy, so this names the least size near it."""
    wealth, risk = trade_off["median_final"], trade_off["chance_of_halving"]
    enough = wealth.index[wealth >= 0.9 * wealth.max()][0]

    def outcome(size: float) -> str:
        return f"{roughly(wealth[size])}, with a chance of halving of {share(risk[size])}"

    text = (
        f"Of these sizes, {enough:g} times {'the Kelly bet' if kelly else 'the weights'} is the "
        f"smallest that comes within a tenth of the highest typical wealth: {outcome(enough)}."
    )
    if len(smaller := wealth.index[wealth.index <= enough / 2]):
        text += f" At {smaller[-1]:g} it is {outcome(smaller[-1])}."
    if kelly and kelly.max_leverage is not None:
        text += f" Leverage is held to {kelly.max_leverage:g} throughout, which tames large bets."
    return text


def sizing(trade_off: pd.DataFrame, kelly: Kelly | None) -> Section:
    """Median wealth against the chance of halving, by fraction."""
    wealth, risk = trade_off["median_final"], trade_off["chance_of_halving"]
    points = {
        "type": "scatter",
        "mode": "lines+markers+text",
        "x": risk.to_numpy(),
        "y": wealth.to_numpy(),
        "text": [f"{fraction:g}" for fraction in trade_off.index],
        "textposition": "top center",
        "cliponaxis": False,
        "hovertemplate": "%{text}: %{y:,.3~r}, %{x:.1%}<extra></extra>",
    }
    layout = {"xaxis": axis("The chance of halving", "%"), "yaxis": axis("Typical wealth")}
    chart = Chart("Wealth against risk, by size", [points], layout, wide=True, name="trade_off")
    table = trade_off.rename(columns=HEADINGS, index="{:g}".format).rename_axis("Size")
    title = "By fraction of Kelly" if kelly else "By multiple of the weights"
    items: list[Chart | Table] = [chart, Table(title, table, FORMATS, wide=True)]
    return Section("How much to bet", items, sizing_text(trade_off, kelly))


def comparison_page(about: Description, outcomes: Outcomes, percentiles: pd.DataFrame) -> Page:
    figures = pd.DataFrame({name: summary_of(each) for name, each in outcomes.items()})
    can_fail = about.withdraws or bool(figures.loc["success_rate"].to_numpy().min() < 1)
    floor = FLOOR * about.capital
    wealth = percentiles.clip(lower=floor)
    items: list[Chart | Table] = [
        Table("Side by side", by_row(figures.rename(HEADINGS), FORMATS), caption=KEY, wide=True),
        wealth_chart(
            {name: wealth[name, 50] for name in outcomes},
            {name: (wealth[name, 5], wealth[name, 95]) for name in outcomes if len(outcomes) < 4},
            floor if percentiles.to_numpy().min() < floor else 0,
        ),
        drawdown_chart(outcomes),
        survival_chart(about, outcomes) if can_fail else loss_chart(about, outcomes),
    ]
    return Page(
        f"{about.settings.horizon} of {len(outcomes)} strategies, on the same paths",
        about.subtitle,
        comparison_sentences(about, outcomes, figures, can_fail),
        {name: fact for name, fact in about.facts.items() if name != "Signal"},
        about.notes,
        sections=[Section("", items)],
    )


def comparison_sentences(
    about: Description, outcomes: Outcomes, figures: pd.DataFrame, can_fail: bool
) -> list[str]:
    def listed(row: str) -> str:
        ranked = figures.T[row].sort_values(ascending=False, kind="stable")
        return "; ".join(f"{FIGURES[row][1](x)} with {name}" for name, x in ranked.items())

    (first, baseline), *others = outcomes.items()
    horizon, paths = about.settings.horizon, paths_named(about, len(baseline))
    ahead = "; ".join(
        f"{name} ends ahead of {first} on {share((each['final'] > baseline['final']).mean())} of "
        f"them, and behind on {share((each['final'] < baseline['final']).mean())}"
        for name, each in others
    )
    lasts = f"Of {paths}, the money lasts {horizon} in {listed('success_rate')}."
    return [
        *[lasts] * can_fail,
        f"After {horizon}, typical wealth {real_money(about)} is {listed('median_final')}.",
        about.evidence,
        f"On the same paths, {ahead}.",
    ]

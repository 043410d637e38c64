"""A pair's HTML page."""

import numpy as np
import pandas as pd

from backtester.report.blocks import bars
from backtester.report.charts import lines
from backtester.report.formats import signed_percent
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart
from backtester.report.trade_chart import with_trips
from backtester.research.pairs import text, verdict
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.verdict import one_place


def page_of(pair: PairEvidence) -> Page:
    scale, unit = verdict.quoting(pair)
    headline = {
        "Tradable": "Yes" if pair.tradable else "No",
        "Best rule": pair.best_rule,
        f"Its growth {unit}": signed_percent(pair.earnings.growth * scale),
        "Break-even cost": f"{one_place(pair.break_even_bps)} bp",
        "Z-score now": f"{pair.path['zscore'].iloc[-1]:+.2f}",
    }
    paying: list[Chart | Table] = [text.growth_table(pair), earnings(pair), belief(pair)]
    trading = [trades(pair), zscore(pair), prices(pair), hedge_ratio(pair)]
    tables = text.tests_table(pair), text.hedge_table(pair), text.fit_table(pair)
    spread = (
        f"The spread is how far {pair.y} lies above what its hedge implies, as known at each "
        "close. Its z-score is that distance in standard deviations."
    )
    hindsight = "Fitted to the whole period, with hindsight."
    return Page(
        text.title(pair),
        text.period(pair),
        opening=[verdict.answer(pair), verdict.advice(pair)],
        facts=text.terms(pair),
        notes=pair.result.notes,
        headline=headline,
        beside={
            "Best rule": verdict.rule_meaning(pair, pair.best_rule),
            f"Its growth {unit}": "over cash, after costs",
            "Break-even cost": "1 bp is 0.01% of a trade",
            "Z-score now": "the spread, in standard deviations",
        },
        emphasis=0,
        sections=[
            Section("Does it pay?", paying, " ".join(verdict.reasons(pair))),
            Section("The spread and the trades", trading, spread),
            Section("Does it revert?", [*tables, memory(pair), outlook(pair)], hindsight),
        ],
    )


def earnings(pair: PairEvidence) -> Chart:
    paths = {}
    for name, trial in pair._trials.items():
        path = pd.Series(trial.earnings.logs.cumsum(), trial.result.equity.index)
        paths[name] = path[path > -np.inf]
    return lines("Log growth over cash", paths, y_format=".1~%", caption="By rule, after costs.")


def belief(pair: PairEvidence) -> Chart:
    caption = "Learned from what the basket returned, fill to fill, before costs. It starts at 5%."
    series = {"Chance": pair.path["chance"]}
    title = "The chance that trading the spread pays"
    return lines(title, series, filled=["Chance"], y_format=".0%", caption=caption)


def prices(pair: PairEvidence) -> Chart:
    worth = pair.log_prices.sub(pair.log_prices.iloc[0]).apply(np.exp)
    return lines("The worth of 1 in each leg", worth, log_y=True)


def hedge_ratio(pair: PairEvidence) -> Chart:
    def column(name: str, hedge: str) -> pd.Series:
        return pair.path[pair._column(name, hedge)]

    series = {hedge: column("beta", hedge) for hedge in pair.hedges}
    bands = {hedge: (column("low", hedge), column("high", hedge)) for hedge in pair.hedges}
    hedges = " and ".join(pair.hedges)
    caption = f"The value of {hedges} to sell for each 1 of {pair.y} bought, with its 95% band."
    return lines("Hedge ratio", series, bands=bands, caption=caption)


def trades(pair: PairEvidence) -> Chart:
    spread, result = pair.spread.rename("Spread"), pair.result
    chart = with_trips("Spread", spread, result.round_trips, result.trades, y_format=".2~%")
    chart.caption = f"The trades of {verdict.rule_name(pair, pair.best_rule)}. {chart.caption}"
    return chart


def zscore(pair: PairEvidence) -> Chart:
    score, entry = pair.path["zscore"], pair.signal.entry
    band = {f"±{entry:g}": (0 * score - entry, 0 * score + entry)}
    return lines("Z-score", {"Z-score": score}, bands=band, wide=True, height=240)


def memory(pair: PairEvidence) -> Chart:
    caption = (
        "The filter pulls its own spread towards zero, so even unrelated prices show a first lag "
        "a little under 1. That is no evidence of an edge."
    )
    table = pair.partial_autocorrelation.to_frame("Partial autocorrelation")
    title = "Partial autocorrelation of the spread"
    return bars(title, table, x_title="Lag, in bars", caption=caption, height=240)


def outlook(pair: PairEvidence) -> Chart:
    ahead = pair.forecast(int(np.clip(3 * pair.half_life, 20, 250)))
    past = pair.residual.iloc[-3 * len(ahead) :]
    mean, margin = ahead["mean"], 1.96 * ahead["variance"] ** 0.5
    test = "Johansen" if pair.hedges[1:] else "Engle–Granger"
    doubt = f" The {test} test does not show that, and such a fit finds reversion in any residual."
    doubt *= not pair.tests["reverts"]["johansen" if pair.hedges[1:] else "engle_granger"]
    return lines(
        "The long-run residual, and its forecast",
        {"Residual": past.set_axis(range(1 - len(past), 1)), "Forecast": mean},
        bands={"Forecast": (mean - margin, mean + margin)},
        x_title="Bars from the last",
        y_format=".2~%",
        caption=f"The band holds 95% of outcomes if the Ornstein–Uhlenbeck fit is true.{doubt}",
        wide=True,
    )

"""The sections of a run's page on the posterior of its edge, and on the cone of its growth."""

import numpy as np
import pandas as pd

from backtester.analysis.holdings import most_held
from backtester.analysis.run import Analysis
from backtester.models.growth import Cone
from backtester.report import charts, formats
from backtester.report.formats import fixed, percent, plain, signed_percent
from backtester.report.page import Section, Table
from backtester.report.rate_format import RateFormat
from backtester.report.style import Chart


def game_section(run: Analysis) -> Section:
    items: list[Chart | Table] = [*strategy_charts(run)] if run.game.played else []
    if table := game_table(run):
        items.append(table)
    return Section(
        "How much to bet",
        items,
        "The edge is the mean return over cash, here after financing and before trading costs. "
        "The Kelly bet is the size that would have grown fastest, in hindsight; twice that earns "
        "no more than cash. A Kelly bet above 100% of the account means borrowing."
        + " The charts leave out the bar that ruined the account."
        * run.ruined,
    )


def strategy_charts(run: Analysis) -> list[Chart]:
    """Both are at the size of the run's own bet, so the curve peaks where the verdict says."""
    game, growth = run.game, run.decompose()
    rates = RateFormat.of(growth.time)
    years = rates.years
    edge = game.posterior.edge.times(game.bet * game.posterior.bars / years)
    return [
        charts.lines(
            "How large the edge may be",
            {"Likelihood": charts.density(edge)},
            filled=["Likelihood"],
            marks={"No edge": 0},
            x_title=f"Return over cash {rates.unit}, at this run's bet",
            x_format=".0%",
            y_title="Density",
            name="edge",
            caption=f"The chance that it is positive is {formats.chance(edge.chance_positive)}.",
        ),
        charts.growth_curve(
            "Growth at each size of bet",
            growth.net_return / years,
            growth.bets.squares / years,
            {"This run": 1.0},
            mean_interval=edge.interval(),
            x_title="Multiple of this run's bet",
            y_title=f"Growth over cash, {rates.unit}",
            y_format=".0%",
            name="growth_curve",
            caption="The band is 95%. A negative multiple is the opposite trade."
            + borrowing_at_the_peak(run),
        ),
    ]


def borrowing_at_the_peak(run: Analysis) -> str:
    growth = run.decompose()
    if not (exposure := growth.bets.exposure / growth.kelly_multiple) > 1.005:
        return ""
    return (
        f" The peak is at {fixed(',.0%')(exposure)} of the account, which means borrowing. The "
        "curve leaves out what a broker would charge for more of that, and its margin calls."
    )


def game_table(run: Analysis) -> Table | None:
    places, rates = most_held(run.history), RateFormat.of(run.history.time)
    figures = run.game.of_assets(places).dropna(subset="edge").rename_axis(None)
    if not rates.is_annual:
        bars = len(run.history.time) - 1
        figures[["edge", "edge_low", "edge_high"]] *= bars / run.game.per_year

    def ranged(name: str, show: formats.Format) -> list[str]:
        ends = figures[[name, f"{name}_low", f"{name}_high"]].map(show)
        return [f"{mid} ({low} to {high})" for mid, low, high in ends.to_numpy()]

    columns = {
        f"Edge {rates.unit}": ranged("edge", signed_percent),
        "Chance positive": figures["chance_positive"].map(formats.chance).to_numpy(),
        "Volatility": ranged("volatility", percent),
        "Kelly bet": ranged("kelly", fixed(",.0%")),
        "Years to learn": [
            ">100" if t > 100 else fixed(".1f")(t) for t in figures["learning_years"]
        ],
    }
    caption = (
        "Ranges are 95%. Years to learn is how much history it "
        "takes before a Kelly bet on the estimated edge is expected to pay."
    )
    if (figures["kelly"].abs() > 1).any():
        caption += " A Kelly bet beyond 100% means borrowing, at a cost that it leaves out."
    if len(places) < len(run.history.symbols):
        caption += f" These are the {len(places)} assets most held."
    frame = pd.DataFrame(columns, figures.index)
    return Table("Each asset, held", frame, caption=caption, wide=True) if len(frame) else None


def cone_section(run: Analysis) -> Section:
    cone, items = run.cone, []
    if len(cone) > 1:
        names = ["realised", "expected", "low", "high"]
        realised, *band = (np.exp(cone[name].to_numpy().clip(-700, 700)) for name in names)
        marks = {"First outside": cone["outside"].idxmax()} if cone["outside"].any() else {}
        items = [
            charts.cone(
                "Realised against expected",
                {"Realised": pd.Series(realised, cone.index, copy=False)},
                Cone(*band),
                marks=marks,
                y_title="Growth of 1, log scale",
                log_y=True,
                wide=True,
                name="cone",
                caption=cone_story(run),
                height=340,
            )
        ]
    own = not np.isnan(run.history.promised).all()
    source = "the forecasts that were bet on" if own else "the edge learned from the bars before it"
    return Section(
        "Did it grow as forecast?",
        items,
        f"Each bar's expected growth comes from the targets, {source}, and recent volatility. "
        "The cone is the range that luck should keep it in.",
    )


def cone_story(run: Analysis) -> str:
    outside = run.cone["outside"]
    if run.ruined:
        return "The chart stops at the bar before ruin, which is below any cone."
    band = "If the forecasts are right, 95% of paths stay inside it from start to end."
    if not outside.any():
        return f"Growth stayed inside the cone. {band}"
    first, share = plain(outside.idxmax()), formats.chance(outside.mean())
    return f"Growth first left the cone on {first}, and was outside on {share} of the bars. {band}"


def cone_warning(run: Analysis) -> list[str]:
    outside = run.cone[run.cone["outside"]]
    if run.ruined or not len(outside):
        return []
    side = "above" if outside["realised"].iloc[-1] > outside["expected"].iloc[-1] else "below"
    went = "ended" if run.cone["outside"].iloc[-1] else "strayed"
    return [f"The account {went} {side} the 95% cone of growth that was forecast at the time."]

"""The sections of a run's page on the posterior of its edge, and on the cone of its growth."""

import numpy as np
import pandas as pd

from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.models.growth import Cone
from backtester.models.posterior import Mixture
from backtester.report import charts, formats
from backtester.report.formats import decimal, fixed, percent, plain, signed_percent
from backtester.report.growth_section import MOST_ASSETS
from backtester.report.page import Section, Table
from backtester.report.style import Chart


def game_section(run: Analysis) -> Section:
    items: list[Chart | Table] = [*strategy_charts(run)] if run.game.played else []
    if table := game_table(run):
        items.append(table)
    return Section(
        "How much to bet",
        items,
        "What the record says of the sizer's book, after financing and before trading costs. The "
        "Kelly bet maximises growth; twice that earns none."
        + " The charts leave out the bar that ruined the account."
        * run.ruined,
    )


def strategy_charts(run: Analysis) -> list[Chart]:
    """Both are at the size of the run's own bet, so the curve peaks where the verdict says."""
    game, growth = run.game, run.decompose()
    years = years_of(growth.time)
    edge = game.posterior.edge.times(game.bet * game.posterior.bars / years)
    return [
        charts.lines(
            "The strategy's edge",
            {"Posterior": density(edge)},
            filled=["Posterior"],
            marks={"No edge": 0},
            x_title="Return over cash a year, at this run's bet",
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
            y_title="Log growth over cash, a year",
            y_format=".0%",
            name="growth_curve",
            caption="The band is 95%. A negative multiple is the opposite trade.",
        ),
    ]


def density(mixture: Mixture) -> pd.Series:
    at = np.linspace(*mixture.interval(0.999), 201)
    return pd.Series(mixture.density(at), at)


def game_table(run: Analysis) -> Table | None:
    places = most_held(run)
    figures = run.game.of_assets(places).dropna(subset="edge").rename_axis(None)

    def ranged(name: str, show: formats.Format) -> list[str]:
        ends = figures[[name, f"{name}_low", f"{name}_high"]].map(show)
        return [f"{mid} ({low} to {high})" for mid, low, high in ends.to_numpy()]

    columns = {
        "Edge a year": ranged("edge", signed_percent),
        "Chance positive": figures["chance_positive"].map(formats.chance).to_numpy(),
        "Volatility": ranged("volatility", percent),
        "Kelly fraction": ranged("kelly", decimal),
        "Years to learn": [
            ">100" if t > 100 else fixed(".1f")(t) for t in figures["learning_years"]
        ],
    }
    caption = (
        "Ranges are 95%. Years to learn is how much history it "
        "takes before a Kelly bet on the estimated edge is expected to pay."
    )
    if len(places) < len(run.history.symbols):
        caption += f" These are the {len(places)} assets most held."
    frame = pd.DataFrame(columns, figures.index)
    return Table("Each asset, held", frame, caption=caption, wide=True) if len(frame) else None


def most_held(run: Analysis) -> list[int]:
    held = np.abs(run.history.weights).sum(axis=0)
    return sorted(np.argsort(-held, kind="stable")[:MOST_ASSETS].tolist())


def cone_section(run: Analysis) -> Section:
    cone, items = run.cone, []
    if len(cone) > 1:
        outside = cone.index[cone["outside"]]
        band = Cone(*(cone[name].to_numpy() for name in ("expected", "low", "high")))
        marks = {"First outside": outside[0]} if len(outside) else {}
        items = [
            charts.cone(
                "Realised against expected",
                {"Realised": cone["realised"]},
                band,
                marks=marks,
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
        f"Each bar's expected growth comes from the targets, {source}, and recent volatility.",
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

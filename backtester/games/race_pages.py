"""Races in words, tables and charts: for a page, and for the terminal."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.games.race import has_take, race_growth, race_kelly
from backtester.games.replays import Replay
from backtester.report import charts, formats
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart

SMALL = formats.fixed(".2%")
WEALTH = {
    "log_wealth": "Log wealth",
    "chance_of_loss": "Ends down",
    "regret": "Regret",
    "regret_error": "Its error",
    "regret_exact": "In theory",
}
LEARNING = {
    "learning_time": "Measured",
    "learning_time_low": "95% from",
    "learning_time_high": "to",
    "learning_time_exact": "Exact",
    "learning_time_formula": "Formula",
}
HORSES = {"Odds": formats.decimal, "Wins": formats.count, "Chance": SMALL, "Stake": SMALL}


def race_page(
    p: Floats,
    odds: Floats,
    trials: int,
    table: pd.DataFrame,
    *,
    log_wealth: pd.DataFrame,
    regret: pd.DataFrame,
    next_growth: pd.DataFrame,
) -> Page:
    """`table` has a row a gambler, with Kelly first, and the curves are race × gambler."""
    learners, races = table.iloc[1:], int(log_wealth.index[-1])
    growth, take = race_growth(p, odds), 1 - 1 / (1 / odds).sum()
    opening = [
        f"Kelly, who knows the chances, grows {growth:.3%} a race."
        if growth > 1e-12
        else "These odds leave no edge, even for Kelly, who knows the chances."
    ]
    if len(learners):
        best = str(learners["regret"].idxmin())
        opening.append(
            f"Learning costs {best} least: its regret is "
            f"{formats.decimal(table['regret'][best])} in log wealth, and it ends down in "
            f"{formats.percent(table['chance_of_loss'][best])} of trials."
        )
    horses = pd.DataFrame(
        {"Chance": p, "Odds": odds, "Stake": race_kelly(p, odds)},
        pd.RangeIndex(1, len(p) + 1, name="Horse"),
    )
    tables = [
        Table(
            f"After {races:,} races",
            table[list(WEALTH)].dropna(axis=1, how="all").rename(columns=WEALTH),
            dict.fromkeys(WEALTH.values(), formats.decimal) | {"Ends down": formats.percent},
            "Regret is Kelly's log wealth less the gambler's, on the same races.",
        )
    ]
    times = learners[list(LEARNING)].dropna(axis=1, how="all").rename(columns=LEARNING)
    if len(times.columns):
        caption = "From then on a bet is expected to gain. n/a: not reached, or no theory."
        tables.append(Table("Learning time, in races", times, formats.count, caption))
    elif len(learners):
        opening.insert(1, "No learner's bets are yet expected to gain.")
    drawn = [
        charts.lines(title, curves, muted=["Kelly"], x_title="Races", height=380)
        for title, curves in {
            "Mean log wealth": log_wealth,
            "Regret": regret,
            "Expected growth in the next race": next_growth[next_growth.index >= races / 20],
        }.items()
    ]
    return Page(
        "The horse race",
        f"{trials:,} trials of {races:,} races with {len(p)} horses",
        opening,
        {"Track take": SMALL(take)},
        ["The formulas hold only without a take."] if has_take(odds) else [],
        sections=[
            Section("The gamblers", tables),
            Section(
                "Race by race", [*drawn, Table("The field, and Kelly's stakes", horses, HORSES)]
            ),
        ],
    )


def record_page(replays: Mapping[str, Replay], odds: "pd.Series[float]", at: str) -> Page:
    """The stakes are for a race at `odds`, which `at` describes."""
    first, run = next(iter(replays.items()))
    wealth = pd.DataFrame({name: one.log_wealth for name, one in replays.items()})
    final, wins = wealth.iloc[-1], run.next_race(odds)
    stakes = pd.DataFrame({name: one.next_stakes(odds) for name, one in replays.items()})
    lowest = (1 / pd.concat([run.record.odds, odds.to_frame().T])).sum(axis=1).min()
    notes = ["Each learner takes a horse's chance to be the same in every race."]
    if lowest < 0.99:
        notes.append(
            f"In one race 1/odds sums to only {lowest:.2f}, which is a sure profit. Check that no "
            "horse is missing, and that the odds are decimal."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        results = {"Log wealth": final, "Return": np.expm1(final)}
        results["Worst drawdown"] = np.expm1((wealth - wealth.cummax()).min())
    shown = dict.fromkeys(results, formats.signed_percent) | {"Log wealth": formats.signed}
    staked = stakes[first].sum()
    advice = f"stakes {SMALL(staked)} of wealth" if staked > 1e-9 else "stays out"
    if (safe := (stakes[first] * odds).min()) > 1e-9:
        advice += f", and gets back at least {SMALL(safe)} of wealth whichever horse wins"
    items: list[Chart | Table] = [
        Table("On the record", pd.DataFrame(results), shown),
        charts.lines("Log wealth", wealth.replace(-math.inf, math.nan), x_title="Races"),
        Table(f"{first} at {at}", wins.rename(columns=formats.words).rename_axis("Horse"), HORSES),
        Table("Each learner's stakes", stakes.T, SMALL, "Full Kelly, as shares of wealth."),
    ]
    return Page(
        "A record of races",
        f"{len(run.stakes):,} races with {len(odds)} horses",
        [f"At {at}, {first} {advice}."],
        notes=notes,
        sections=[Section("The learners", items[: 4 if len(replays) > 1 else 3])],
    )

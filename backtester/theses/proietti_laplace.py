"""Proietti ch. 1, §2.1 and the appendices: Kelly's race, and the Laplace gamblers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from backtester.arrays import Floats
from backtester.games import (
    Laplace,
    ModifiedLaplace,
    RaceComparison,
    best_tau,
    bookmaker,
    expected_growth,
    expected_regret,
    kl_divergence,
    learning_time,
    null_strategy,
    prior_mean,
    race_growth,
    random_field,
    simulate_races,
)
from backtester.report import charts
from backtester.report.style import Chart
from backtester.theses.findings import Experiment, Finding, listed

# The thesis gives neither its field nor its horizon. Ours is the first field drawn.
HORSES, RACES, FIELDS = 10, 2_000, 50
P = random_field(HORSES)
BEST = "Modified, best τ"


def tuned(p: Floats, odds: Floats) -> ModifiedLaplace:
    """The thesis finds its τ numerically, and does not print it."""
    return ModifiedLaplace(round(best_tau(p, odds, RACES)))


def wealth_chart(title: str, run: RaceComparison, **options: Any) -> Chart:
    options = {"x_title": "Races", "y_title": "Mean log wealth", **options}
    return charts.lines(title, run.log_wealth, muted=["Kelly"], **options)


def track_take() -> Experiment:
    fields = [random_field(HORSES, seed) for seed in range(2_000)]
    races = [(p, bookmaker(p, 0.3, take=1 - 1 / 1.15, seed=i)) for i, p in enumerate(fields)]
    ours, his = np.array([(race_growth(*race), printed_growth(*race)) for race in races]).T
    example = np.array([0.5, 0.3, 0.2]), np.array([2.4, 3.2, 3])
    printed, best = printed_growth(*example), race_growth(*example)
    skipped = (his[ours > 0] == 0).mean()
    findings = [
        Finding(
            "Eq. 1.12",
            "The best growth for chances 0.5, 0.3, 0.2 at odds 2.4, 3.2, 3",
            f"{printed:.6f}",
            f"{best:.6f}",
            math.isclose(printed, best),
        ),
        Finding(
            "§1.0.2",
            "Profitable races that its rule skips, of 2,000 with R = 1.15 and ε = 0.3",
            "none",
            f"{skipped:.0%}",
            skipped == 0,
        ),
    ]
    text = "The thesis backs every horse but the worst. Kelly's rule backs only the best-priced."
    return Experiment("Proietti ch. 1: a track take", text, [], findings)


def printed_growth(p: Floats, odds: Floats) -> float:
    total = (1 / odds).sum()
    k = total * (p * odds).min()
    return max(kl_divergence(p, null_strategy(odds)) - math.log(total * (1 - k) + k), 0)


def laplace() -> Experiment:
    odds = bookmaker(P, 0.3)
    run = simulate_races(P, odds, {"Laplace": Laplace()}, races=500, trials=1_000)
    edge, kelly = race_growth(P, odds), run.table.loc["Kelly"]
    time = learning_time(P, odds, Laplace())
    shortfall = edge - run.growth["Laplace"].iloc[-1]
    regrets = [expected_regret(P, odds, Laplace(), races) for races in (10**3, 10**5, 10**7)]
    findings = [
        Finding(
            "Fig. 2.1",
            "Kelly's growth is KL(p ‖ r)",
            f"{edge:.4f}",
            f"{kelly['log_wealth'] / run.races:.4f}",
            abs(kelly["log_wealth"] - edge * run.races) < 3 * kelly["log_wealth_error"],
        ),
        compare_learning_time("Fig. 2.1", run, "Laplace"),
        Finding(
            "§2.1.1",
            "KL(p ‖ estimate) is (M − 1)/2t, at t = 500",
            f"{(HORSES - 1) / 1000:.4f}",
            f"{shortfall:.4f}",
            math.isclose(shortfall, (HORSES - 1) / 1000, rel_tol=0.1),
        ),
        Finding(
            "Eq. 2.8",
            "Regret after 10³, 10⁵ and 10⁷ races",
            "has a limit",
            listed(regrets, ".1f"),
            regrets[2] - regrets[1] < 1,
        ),
    ]
    figure = wealth_chart("Fig. 2.1: ε = 0.3", run, marks={"Learning time": time})
    text = f"Every figure has the same {HORSES} horses, with chances {listed(list(P))}."
    return Experiment("Proietti §2.1.1: Laplace", text, [figure], findings)


def modified_laplace() -> Experiment:
    figures, findings = [], []
    for number, epsilon in enumerate((0.01, 0.1, 0.3, 0.5), 2):
        odds, place = bookmaker(P, epsilon), f"Fig. 2.{number}"
        best = tuned(P, odds)
        learners = {"Laplace": Laplace(), BEST: best, "Modified, τ = 100": ModifiedLaplace(100)}
        run = simulate_races(P, odds, learners, races=RACES, trials=1_000)
        caption = f"The best τ is {best.tau:,.0f}."
        figures.append(wealth_chart(f"{place}: ε = {epsilon}", run, caption=caption))

        others = [
            (p := random_field(HORSES, i), bookmaker(p, epsilon, seed=i)) for i in range(FIELDS)
        ]
        loses, leads = np.array([burn_in_and_lead(*race) for race in others]).T
        claims: Mapping[str, tuple[bool, Any]] = {
            "Modified Laplace loses at first": (epsilon == 0.01, loses),
            "It beats Laplace": (epsilon != 0.5, leads),
        }
        findings += [
            Finding(
                place,
                f"{claim}, at ε = {epsilon}",
                "yes" if claimed else "no",
                f"in {found.sum()} of {FIELDS} fields",
                claimed == (found.mean() > 0.5),
            )
            for claim, (claimed, found) in claims.items()
        ]
    text = (
        f"Fig. 2.6 is these four together. The claims are judged at the best τ for {RACES:,} "
        f"races, exactly, on {FIELDS} random fields."
    )
    return Experiment("Proietti §2.1.2: modified Laplace", text, figures, findings)


def burn_in_and_lead(p: Floats, odds: Floats) -> tuple[bool, bool]:
    best = tuned(p, odds)
    regrets = [expected_regret(p, odds, learner, RACES) for learner in (best, Laplace())]
    return expected_growth(p, odds, best, seen=1) < 0, regrets[0] < regrets[1]


def appendices() -> Experiment:
    odds, learners = bookmaker(P, 0.1), {"Laplace": Laplace(), "Modified": ModifiedLaplace(100)}
    run = simulate_races(P, odds, learners, races=RACES, trials=4_000)
    marks = {name: learning_time(P, odds, learner) for name, learner in learners.items()}
    findings = [compare_learning_time("Fig. C.1", run, name) for name in learners]
    for implied, epsilon in ([0.5, 0.3, 0.2], 0.1), ([0.7, 0.25, 0.05], 0.3):
        his, ours = (np.array(implied) - epsilon / 3) / (1 - epsilon), prior_mean(implied, epsilon)
        claim = f"The prior mean for r = {listed(implied)} and ε = {epsilon}"
        findings.append(
            Finding(
                "Eq. B.12",
                claim,
                listed(list(his), ".3f"),
                listed(ours, ".3f"),
                np.allclose(his, ours),
            )
        )
    figure = wealth_chart("Fig. C.1: learning times at ε = 0.1, τ = 100", run, marks=marks)
    text = "The thesis gives no ε or τ for Fig. C.1. Eq. B.12 needs every r to be ε or more."
    return Experiment(
        "Proietti's appendices: the prior and the learning time", text, [figure], findings
    )


def compare_learning_time(place: str, run: RaceComparison, name: str) -> Finding:
    """The formula is right to leading order, which leaves an error of a few times M."""
    row = run.table.loc[name]
    formula, exact = row["learning_time_formula"], row["learning_time_exact"]
    ours = f"{row['learning_time']:.0f} measured, {exact:.0f} exactly"
    near = abs(formula - exact) < 3 * HORSES
    return Finding(place, f"The learning time of {name}", f"{formula:.0f}", ours, near)

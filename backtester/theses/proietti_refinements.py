"""Proietti §2.1.3 to §2.3: waiting, model selection, and the mean-variance choice of τ."""

import numpy as np
import pandas as pd

from backtester.games import (
    Laplace,
    MeanVariance,
    ModelSelection,
    ModifiedLaplace,
    TauMixture,
    Waiting,
    bookmaker,
    learning_time,
    null_strategy,
    race_growth,
    random_field,
    simulate_races,
)
from backtester.report import charts
from backtester.report.style import Chart
from backtester.theses.findings import Experiment, Finding, listed
from backtester.theses.proietti_laplace import BEST, HORSES, RACES, P, tuned, wealth_chart

PLACES = {0.1: "Fig. 2.7", 0.03: "Fig. 2.8", 0.5: "Fig. 2.9"}
AVERSIONS = {0.02: 0.4, 0.1: 0.3, 0.3: 0.1, 0.5: 0.05}  # his b, by ε


def waiting() -> Experiment:
    figures, findings = [], []
    for epsilon, place in PLACES.items():
        odds = bookmaker(P, epsilon)
        plain = {"Laplace": Laplace(), "Modified": tuned(P, odds)}
        patient = {f"{name}, waiting": Waiting(learner) for name, learner in plain.items()}
        run = simulate_races(P, odds, plain | patient, races=RACES, trials=1_000)
        figures.append(wealth_chart(f"{place}: ε = {epsilon}", run))
        gains = [(run.final[f"{name}, waiting"] - run.final[name]).mean() for name in plain]
        claim = f"Log wealth gained by waiting, Laplace and modified, at ε = {epsilon}"
        findings.append(
            Finding(place, claim, "none", listed(gains, "+.2f"), np.abs(gains).max() < 0.5)
        )
        if epsilon == 0.1:
            spreads = list(run.final[["Laplace, waiting", "Laplace"]].std())
            claim = "The deviation of Laplace's log wealth, waiting and not"
            findings.append(
                Finding(
                    "§2.1.3", claim, "the first is less", listed(spreads), spreads[0] < spreads[1]
                )
            )
            estimates, finding = estimated_edge(run.claimed_growth[list(plain)], epsilon)
            figures += estimates
            findings.append(finding)
    text = "Fig. 2.10 is Figs. 2.8 and 2.9 together. A gambler who has begun to play plays on."
    return Experiment("Proietti §2.1.3: waiting for the learning time", text, figures, findings)


def estimated_edge(means: pd.DataFrame, epsilon: float) -> tuple[list[Chart], Finding]:
    odds = bookmaker(P, epsilon)
    edge, time = race_growth(P, odds), learning_time(P, odds, Laplace())
    runs = {"Mean": means["Laplace"]}
    for seed in (1, 2, 3):
        run = simulate_races(P, odds, Laplace(), races=RACES, trials=1, seed=seed)
        runs[f"Run {seed}"] = run.claimed_growth["Laplace()"]
    panels = {
        "the mean estimate of KL(p ‖ r)": means,
        "Laplace's, in three runs": pd.DataFrame(runs),
    }
    figures = [
        charts.lines(
            f"Fig. 2.7: {title}",
            curves.assign(Truth=edge).loc[20:],
            muted=["Truth"],
            marks={"Learning time": time},
            x_title="Races",
            log_y=True,
        )
        for title, curves in panels.items()
    ]
    ratio = np.interp(time, means.index, means["Laplace"]) / edge
    claim = "Laplace's estimate of the edge over the truth, at the learning time"
    return figures, Finding("Fig. 2.7", claim, "about 1", f"{ratio:.2f}", ratio < 1.25)


def model_selection() -> Experiment:
    figures, findings = [], []
    for horses, epsilon, trials in (HORSES, 0.01, 500), (HORSES, 0.5, 100), (20, 0.01, 100):
        p = random_field(horses)
        odds = bookmaker(p, epsilon)
        learners = {
            "Laplace": Laplace(),
            BEST: tuned(p, odds),
            "Selection, greedy": ModelSelection("greedy"),
            "Selection, exact": ModelSelection("exact"),
        }
        run = simulate_races(p, odds, learners, races=RACES, trials=trials)
        setting = f"M = {horses}, ε = {epsilon}"
        figures.append(wealth_chart(f"Fig. 2.11: {setting}", run))
        regrets = list(run.regret.iloc[-1][list(learners)])
        claim = f"Regret of Laplace, modified, greedy and exact selection, at {setting}"
        worst = regrets[2] > max(regrets[:2])
        findings.append(
            Finding("Fig. 2.11", claim, "selection's is most", listed(regrets, ".1f"), worst)
        )

    random = np.random.default_rng(0)
    samples = random.multinomial(50, random.dirichlet(np.ones(HORSES), 1_000))
    greedy, exact = (
        np.array([ModelSelection(method).partition(wins).log_evidence for wins in samples])
        for method in ("greedy", "exact")
    )
    found = (greedy > exact - 1e-9).mean()
    claim = "The greedy merge finds the best partition of 50 races"
    findings.append(Finding("§2.2.2", claim, "always", f"in {found:.0%} of samples", found == 1))
    text = "The thesis draws the first, and says that other ε and M change nothing."
    return Experiment("Proietti §2.2: model selection", text, figures, findings)


def mean_variance() -> Experiment:
    odds = bookmaker(P, 0.03)
    bold = simulate_races(P, odds, {"τ = 0": ModifiedLaplace(0)}, races=500, trials=500)
    rates = pd.DataFrame(
        {"Estimated": bold.claimed_growth["τ = 0"], "Actual": bold.growth["τ = 0"]}
    )
    figures = [charts.lines("Fig. 2.12: growth at τ = 0, ε = 0.03", rates, x_title="Races")]
    random = np.random.default_rng(0)
    samples = random.multinomial(random.integers(1, 500, 5_000), P)
    taus = [MeanVariance(b).best_tau(samples, null_strategy(odds)).max() for b in (0, 0.4)]
    believed, actual = rates.iloc[-1]
    findings = [
        Finding("§2.3", "The τ of highest expected growth", "0", f"{taus[0]:g}", taus[0] == 0),
        Finding(
            "Fig. 2.12",
            "Estimated and actual growth after 500 races",
            "far apart",
            listed([believed, actual], "+.4f"),
            believed > 0 > actual,
        ),
        Finding(
            "Eq. 2.22",
            "The largest τ chosen at b = 0.4, in 5,000 samples",
            "large at first",
            f"{taus[1]:g}",
            taus[1] > 0,
        ),
    ]
    for epsilon, aversion in AVERSIONS.items():
        odds = bookmaker(P, epsilon)
        learners = {
            "Mean-variance": MeanVariance(aversion, memory=0.5),
            BEST: tuned(P, odds),
            "Mixture over τ": TauMixture(),
        }
        run = simulate_races(P, odds, learners, races=RACES, trials=2_000)
        figures.append(wealth_chart(f"Fig. 2.13: ε = {epsilon}, b = {aversion}", run))
        regrets, claimed = list(run.regret.iloc[-1][list(learners)]), epsilon == 0.02
        findings.append(
            Finding(
                "Fig. 2.13",
                f"Regret of mean-variance, the best τ and the mixture, at ε = {epsilon}",
                f"the first is {'less' if claimed else 'no less'} than the second",
                listed(regrets),
                claimed == (regrets[0] < regrets[1]),
            )
        )
    text = "The best τ takes knowing the truth. The mixture over τ, which does not, is ours."
    return Experiment("Proietti §2.3: the mean-variance choice of τ", text, figures, findings)

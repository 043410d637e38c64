"""Tang §2.1 to §2.5: a coin with an edge, and finding the edge behind a bankroll."""

import numpy as np

from backtester.games import Bet, recover_edge
from backtester.games.bet_pages import density_chart, growth_chart, spread_chart
from backtester.models.growth import growth_cone, growth_rate
from backtester.report import charts
from backtester.theses.findings import Experiment, Finding, listed, published

BETS, STAKE, PATHS = 10_000, 0.04, 200


def coin_toss() -> Experiment:
    coin, loaded = Bet.binary(0.51), {p: Bet.binary(p) for p in (0.51, 0.7, 0.9)}
    paths = {
        name: coin.simulate(stake, BETS, log=True)[0]
        for name, stake in coin.label_fractions([0.01, 0.02, 0.04, 0.05]).items()
    }
    figures = [
        growth_chart("Fig. 2.1, left: growth of a 51% coin", coin),
        charts.lines("Fig. 2.1, right: one run", paths, x_title="Bets", y_title="Log wealth"),
        *(growth_chart(f"Fig. 2.2: a {p:.0%} coin", bet) for p, bet in loaded.items()),
    ]
    excess = [bet.approximate_kelly / bet.kelly for bet in loaded.values()]
    findings = [
        published("§2.1", "Kelly's stake on a 51% coin", "2%", coin.kelly),
        published("§2.1", "The stake at which growth ends", "4%", coin.break_even),
        Finding(
            "Fig. 2.2",
            "Approximate over exact Kelly, at 51%, 70% and 90%",
            "above 1, and rising",
            listed(excess, ".4f"),
            1 < excess[0] < excess[1] < excess[2],
        ),
        published("§3.4", "Kelly's growth at a Sharpe ratio of 1", "50%", growth_rate(1, 1, 1)),
    ]
    text = "The thesis does not name the second and third coins of Fig. 2.2."
    return Experiment("Tang §2.1–2.3: the coin toss", text, figures, findings)


def hidden_edge() -> Experiment:
    first, second = Bet.binary(0.47, 1.2), Bet.binary(0.51)
    bankrolls = [
        game.simulate(STAKE, BETS, PATHS, seed) for seed, game in enumerate([first, second])
    ]
    ones, twos = ([recover_edge(path, STAKE) for path in b.to_numpy().T] for b in bankrolls)
    gaps = [one.edge.minus(two.edge) for one, two in zip(ones, twos, strict=True)]
    ends = [bankroll.iloc[-1] for bankroll in bankrolls]
    shown = int((ends[0] - 0.1).abs().where(ends[1] > ends[0]).argmin())

    law = np.full(BETS, first.growth(STAKE)), np.full(BETS, STAKE**2 * first.variance)
    paths = {f"Strategy {i}": b[shown].iloc[1:].apply(np.log) for i, b in enumerate(bankrolls, 1)}
    figures = [
        charts.cone("Fig. 2.3: bankrolls at a 4% stake", paths, growth_cone(*law), x_title="Bets"),
        density_chart("Fig. 2.4: Strategy 1's edge", ones[shown].edge, {"Truth": first.mean}),
        spread_chart("Fig. 2.4: Strategy 1's variance", ones[shown], {"Truth": first.variance}),
        density_chart(
            "Fig. 2.5: Strategy 1's edge less Strategy 2's",
            gaps[shown],
            {"Zero": 0, "Truth": first.mean - second.mean},
        ),
    ]
    covered = np.mean([0.025 < one.edge.cdf(first.mean) < 0.975 for one in ones])
    undecided = np.mean([0.025 < gap.chance_positive < 0.975 for gap in gaps])
    growths = [first.growth(STAKE), second.growth(STAKE)]
    findings = [
        published("§2.5.1", "Strategy 1's edge", "0.034", first.mean),
        published("§2.5.1", "Its variance", "1.206", first.variance),
        published(
            "§2.5.1", "Its Kelly stake, as edge / variance", "2.82%", first.approximate_kelly
        ),
        published("§2.5.1", "Its Kelly stake, exactly", "2.82%", first.kelly),
        published("§2.5.1", "Strategy 2's edge", "0.02", second.mean),
        published("§2.5.1", "Its variance", "1.0", second.variance),
        published("§2.5.1", "The difference of the edges", "0.014", first.mean - second.mean),
        Finding(
            "Fig. 2.3",
            "Strategy 1's chance of a loss after 10,000 bets",
            "one run, which loses",
            f"{first.chance_of_loss(STAKE, BETS):.2%}",
            None,
        ),
        Finding(
            "Fig. 2.4",
            "The 95% interval holds the true edge",
            "in one run",
            f"in {covered:.1%} of {PATHS} runs",
            covered > 0.9,
        ),
        Finding(
            "Fig. 2.5",
            "The two edges cannot be told apart",
            "in one run",
            f"in {undecided:.1%} of {PATHS} runs",
            undecided > 0.5,
        ),
        Finding(
            "§2.5.1",
            "The strategy to prefer at a 4% stake",
            "Strategy 2",
            f"Strategy {np.argmax(growths) + 1}: growth {listed(growths, '.3e')}",
            growths[1] > growths[0],
        ),
    ]
    text = (
        f"The thesis shows an unlucky run. Of {PATHS}, ours is the one in which Strategy 1 comes "
        "nearest to losing nine tenths while Strategy 2 does better. The cone is Strategy 1's."
    )
    return Experiment("Tang §2.5: the edge behind a bankroll", text, figures, findings)

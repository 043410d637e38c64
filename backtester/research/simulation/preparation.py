"""Trying strategies on the real prices, before any path is run."""

import warnings
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from backtester.contracts import AsOf
from backtester.data import load
from backtester.data.wording import counted
from backtester.engine.clock import Clock
from backtester.errors import BacktestWarning, DataError, ParameterError
from backtester.market.dated import span_of
from backtester.report.assumptions import facts
from backtester.report.formats import count, plain
from backtester.report.summary import run_title, universe
from backtester.research.simulation.bootstrap import Bootstrap
from backtester.research.simulation.paths import PathSettings, years_between
from backtester.research.simulation.runner import Candidate, PathRunner
from backtester.rules.cash_flows import CashFlows
from backtester.run.named_assets import NamedAssets
from backtester.run.notes import cautions
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.signals import Precomputed

# Those of a backtest's facts that do not depend on how it went.
SHARED_FACTS = {"Signal", "Fills", "Rebalance", "Costs", "Cash rate", "Dividends", "Capital"}
SHARED_FACTS |= {"Watched", "Universe"}
SLOW = 0.2  # of a block: a signal that looks back further often spans two blocks


class Description(NamedTuple):
    """What a page says of one strategy's simulation, other than its outcomes."""

    strategy: str
    subtitle: str
    evidence: str  # how much history stands behind the paths
    facts: dict[str, str]
    notes: list[str]
    settings: PathSettings
    options: Mapping[str, Any]  # as the user gave them
    capital: float
    withdraws: bool
    has_flows: bool


def prepare(
    prices: Any,
    strategies: Mapping[str, tuple[Any, Any]],
    settings: PathSettings,
    options: Mapping[str, Any],
) -> tuple[PathRunner, list[Candidate], list[Description]]:
    """Whatever is wrong with the strategies, the options or the history is refused here."""
    if options.get("benchmark") is not None:
        raise ParameterError(
            "A simulation has no benchmark. Give several strategies, to run on the same paths."
        )
    prices, checked = load(prices), Options(**options)
    named = reduce(NamedAssets.with_those_of, starmap(NamedAssets.of, strategies.values()))
    past = Setup.of(prices, checked, named)
    past.refuse_ended(past.stop)
    flows = cash_flows(checked)
    others = tuple(rule for rule in checked.config.rules if rule not in flows)
    past.tape.config = past.tape.config._replace(rules=others)
    clocks = [run_on_past(past, *strategy, settings) for strategy in strategies.values()]
    ready = max(clock.account.first for clock in clocks if clock.account)
    runner = PathRunner(prices, checked, named, settings, ready)
    shared = past.data_notes + past.notes + runner.source.notes + flow_notes(past, flows)
    about = [described(runner, past, clock, options, shared) for clock in clocks]
    for note in dict.fromkeys(note for each in about for note in each.notes):
        if note not in past.data_notes:
            warnings.warn(note, BacktestWarning, stacklevel=3)
    pairs = zip(strategies.values(), clocks, strict=True)
    return runner, [Candidate(*pair, clock.first_view or 0) for pair, clock in pairs], about


def cash_flows(options: Options) -> list[CashFlows]:
    return [rule for rule in options.config.rules if isinstance(rule, CashFlows)]


def run_on_past(past: Setup, signal: object, sizer: object, settings: PathSettings) -> Clock:
    clock = past.clock(signal, sizer)
    if settings.method == "bootstrap":
        for part in parts_of(clock.signal):
            if isinstance(part, Precomputed):
                raise ParameterError(
                    "A table of scores or weights by date has no rows for a simulated future. Give "
                    'the signal that made it, or use method="history".'
                )
    clock.run(past.first, past.stop)
    if clock.account is None:
        clock.history(past.first)  # refuses a warm-up that is longer than the prices
        raise DataError(f"{clock.signal!r} never had a view on these prices, so it cannot be run.")
    return clock


def parts_of(signal: object) -> Iterator[object]:
    yield signal
    for part in getattr(signal, "parts", ()):
        yield from parts_of(part)


def flow_notes(past: Setup, flows: list[CashFlows]) -> list[str]:
    notes, last = [rule.remark for rule in flows if rule.remark], past.tape.local[past.stop - 1]
    opens = f"the account opens on {past.tape.bar_name(past.stop - 1)}, where the prices end"
    for rule in flows:
        dates = rule.running_total.stamps if rule.running_total else np.array([2**62])
        if min(span_of(rule.start, rule.end, None)[1], dates[-1]) < last:
            raise ParameterError(
                f"{rule!r} would be over before it began: {opens}. Date it later, or set end=."
            )
        if dates[0] < last:
            notes.append(f"Some {type(rule).__name__} are left out, since {opens}.")
    return notes


def described(
    runner: PathRunner, past: Setup, clock: Clock, options: Mapping[str, Any], shared: list[str]
) -> Description:
    tape, settings, source = past.tape, runner.settings, runner.source
    flows = cash_flows(past.options)
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        run = past.result(clock)
    entries = {name: x for name, x in facts(run).items() if name in SHARED_FACTS}
    if rules := ", ".join(map(repr, past.options.config.rules)):
        entries["Rules"] = rules
    entries["Inflation"] = stated_inflation(past.options.config.inflation.stated)
    notes = shared + cautions(clock) + past.rates.notes(tape.instants[source.bars])
    dates = f"{tape.bar_name(source.bars[0])} to {tape.bar_name(source.bars[-1])}"
    if isinstance(source, Bootstrap):
        block = f"{settings.block_years:g} year{'s' * (settings.block_years != 1)}"
        entries["Futures"] = f"Real bars in blocks of {block} on average; seed {settings.seed}"
        subtitle = f"{count(settings.paths)} futures, resampled from {dates}"
        evidence, notes = mean_evidence(source), notes + block_notes(clock, settings)
    else:
        subtitle = f"{count(len(source.labels))} real periods, from {dates}"
        years = years_between(tape, source.bars[0], source.bars[-1])
        apart = counted(max(int(years / settings.years), 1), "independent period")
        evidence = (
            f"The periods overlap: {years:.0f} years hold only {apart} of {settings.horizon}, "
            "so the future can be worse than any."
        )
    return Description(
        run_title(run),
        f"{universe(tape.symbols)}; {subtitle}",
        evidence,
        entries,
        list(dict.fromkeys(notes)),
        settings,
        options,
        past.options.capital,
        any(rule.share or np.min(rule.sign * rule.amount) < 0 for rule in flows),
        bool(flows),
    )


def stated_inflation(stated: float | str) -> str:
    return stated if isinstance(stated, str) else f"{stated:.2%} a year"


def mean_evidence(source: Bootstrap) -> str:
    history = f"The futures are made from {source.years:.0f} years of history"
    if not source.settings.uncertain_mean:
        return f"{history}, whose average return is taken as certain. The true range is wider."
    errors = np.linalg.norm(source.mean_error, axis=1) * len(source.bars) / source.years
    symbol = source.setup.tape.symbols[errors.argmax()]
    return (
        f"{history}, which tell the average yearly return of {plain(symbol)} only to within "
        f"{1.645 * errors.max():.1%} either way. Each future has its own average, so the range "
        "allows for that."
    )


def block_notes(clock: Clock, settings: PathSettings) -> list[str]:
    """Cautions on what resampling in blocks loses for this signal."""
    tape, notes = clock.tape, []
    lookback = years_between(tape, int(tape.first_priced.min()), clock.first_view or 0)
    if any(views.legs for views in clock.views):
        notes.append(
            "Resampled blocks, each future with its own mean, let a spread drift apart where the "
            'real one came back. Use method="history" for pairs and baskets.'
        )
    elif lookback > SLOW * settings.block_years:
        notes.append(
            f"The signal looks back {12 * lookback:.0f} months, and blocks of "
            f"{12 * settings.block_years:.3g} months keep only the trends shorter than they are, "
            'so its edge may be understated. Compare a longer block_years, or method="history".'
        )
    if any(isinstance(data, AsOf) for data in tape.outside):
        notes.append(
            "Outside data is not resampled. It keeps its last value in every future. "
            'method="history" uses its real values.'
        )
    return notes

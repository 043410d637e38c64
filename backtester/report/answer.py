"""What a reader wants first: what the money became, and whether by the signal or the sizing."""

from backtester.analysis.periods import extreme_years
from backtester.analysis.run import Analysis
from backtester.report.balance import cash_moved
from backtester.report.formats import money, percent, plain, signed_percent, signed_rate
from backtester.report.growth_terms import growth_rates
from backtester.report.metrics import METRICS, return_measure
from backtester.report.rate_format import RateFormat
from backtester.report.titles import is_portfolio
from backtester.report.verdict import advice, has_fault

BORROWS_ABOVE = 1.05  # of mean gross exposure; drift alone can take it a little past 1


def answer(run: Analysis) -> list[str]:
    """The last sentence is advice, unless the run is a portfolio without a fault."""
    sentences, found = [what_it_became(run), beside_the_benchmark(run)], run.diagnosis
    if not is_portfolio(run.assumptions):
        return [*sentences, *signal_or_sizing(run), advice(found)]
    return sentences + [advice(found, is_portfolio=True)] * has_fault(found)


def what_it_became(run: Analysis) -> str:
    history, rates = run.history, RateFormat.of(run.history.time)
    start, after = money(run.capital), " and ".join(cash_moved(run))
    after = f", with {after} along the way" * bool(after)
    period = f"in {rates.years:.1f} years" if rates.is_annual else f"by {plain(history.time[-1])}"
    if run.ruined:
        return (
            f"The account began with {start}, and was ruined on {plain(history.time[-1])}{after}."
        )
    if run.depleted_on is not None:
        return f"The money ran out on {plain(run.depleted_on)}: it began as {start}{after}."
    return f"{start} became {money(history.equity[-1])} {period}{after}."


def beside_the_benchmark(run: Analysis) -> str:
    measure, unit = return_measure([run]), RateFormat.of(run.history.time).unit
    subject = "The investments" if run.history.deposits.any() else "It"
    after, before = (" after tax", " untaxed") if run.taxes is not None else ("", "")
    own, other = (
        (signed_rate(metrics[measure]), percent(-metrics["max_drawdown"]))
        for metrics in (run.metrics, run.benchmark_metrics)
    )
    return (
        f"{subject} returned {own[0]} {unit}{after}, and at worst fell {own[1]} from a peak. The "
        f"benchmark ({benchmark_name(run)}) returned {other[0]}{before}, and fell {other[1]}."
        f"{borrowing(run, 'The portfolio' if is_portfolio(run.assumptions) else 'The strategy')}"
    )


def borrowing(run: Analysis, subject: str) -> str:
    """A return that was earned with borrowed money or shares must not pass for an ordinary one."""
    if not (exposure := run.metrics["leverage"]) > BORROWS_ABOVE:
        return ""
    return f" {subject} borrowed: on average its positions came to {exposure:,.0%} of the account."


def benchmark_name(run: Analysis) -> str:
    name = str(run.assumptions["benchmark"])
    return "the same assets in equal weights" if name == "equal weights" else name


def signal_or_sizing(run: Analysis) -> list[str]:
    if not run.history.traded.any() or len(run.decompose().time) < 2:
        return []
    figures, rates = growth_rates(run)["value"], RateFormat.of(run.decompose().time)
    signal, sizing, total = (figures[name] for name in ("signal", "sizing", "total"))
    whole = "Up to the ruin" if run.ruined else f"Of that {signed_rate(total)}"
    unit = f" {rates.unit}" * run.ruined + " over cash" * run.diagnosis.signal.over_cash
    timing = f" (its timing {signed_rate(figures['timing'])})" * bool(run.signal_alone.turns)
    return [
        f"{whole}, the signal gave {signed_rate(signal)}{unit}{timing}, the sizing "
        f"{signed_rate(sizing)}, and the cash rate, volatility and costs together "
        f"{signed_rate(total - signal - sizing)}."
    ]


def headline(run: Analysis) -> tuple[dict[str, str], dict[str, str]]:
    """The figures to set large, and the line under each."""
    figures, beside = {"Final value": money(run.history.equity[-1])}, {}
    if run.depleted_on is not None:
        figures = {"Money ran out": plain(run.depleted_on)}
    elif not run.history.deposits.any():
        beside["Final value"] = f"Benchmark {money(run.benchmark.iloc[-1])}"
    for metric in (return_measure([run]), "max_drawdown"):
        name, show = METRICS[metric]
        figures[name] = show(run.metrics[metric])
        beside[name] = f"Benchmark {show(run.benchmark_metrics[metric])}"
    for key, found in extreme_years(run.annual_returns).items():
        name, year = key.replace("_", " ").capitalize(), int(found["year"])
        figures[name] = signed_percent(found["return"])
        beside[name] = f"{year}; benchmark {signed_percent(run.annual_returns['benchmark'][year])}"
    return figures, beside

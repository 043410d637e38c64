import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data import Prices
from backtester.errors import DataError
from backtester.theses import markets, reproduce
from backtester.theses.findings import published
from backtester.theses.reproduction import SCRIPTS
from tests.report.browser import check_page

MANUAL = (Path(__file__).parents[2] / "docs/reference/theses.md").read_text("utf-8")
ON_PRICES = [place for place, (_, _, symbols) in enumerate(SCRIPTS) if symbols]


def walks(symbols, start=markets.START, end=markets.END):
    days = pd.bdate_range(start, end)
    steps = np.random.default_rng(0).normal(4e-4, 0.01, (len(days), len(symbols)))
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), days.rename("Date"), list(symbols))


@pytest.fixture(scope="module")
def whole():
    """With random walks in Yahoo's place."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markets, "yahoo", lambda *asked: Prices(walks(*asked)))
        return reproduce()


@pytest.fixture(scope="module")
def on_real_prices(real_prices):
    scripts = [SCRIPTS[place] for place in ON_PRICES]
    return [
        run(markets.thesis_prices(symbols, real_prices / "market")) for run, _, symbols in scripts
    ]


def as_markdown(part):
    rows = [f"| {' | '.join([*finding[:4], finding.verdict])} |" for finding in part.findings]
    header = "| Place | Claim | Thesis | Ours | Holds |\n|---|---|---|---|---|"
    return "\n".join([f"### {part.title}\n", header, *rows, "\n"])


def test_the_manual_holds_the_simulated_numbers(whole):
    assert len(whole.parts) == MANUAL.count("\n### ")
    for place, part in enumerate(whole.parts):
        assert place in ON_PRICES or as_markdown(part) in MANUAL


def test_the_manual_holds_the_market_numbers(on_real_prices):
    for part in on_real_prices:
        assert as_markdown(part) in MANUAL


def test_tangs_market_numbers(on_real_prices):
    """Worked out apart from this package, on Yahoo's Adj Close and Close."""
    ours = {finding.claim: finding.ours for part in on_real_prices for finding in part.findings}
    for claim, values, within in [
        (
            "The same, read as half Kelly",
            [0.7966, 1.5172, -0.3889, -0.5203, 1.1797, 0.7473, -0.7347],
            0,
        ),
        ("Minimum-variance weights", [0.1154, 0.925, 0.0224, -0.1576, -0.1454, 0.2889, -0.0487], 0),
        ("RSI's return, without dividends", [10.78], 0),
        ("RSI's return, paying them", [4.74], 0),
        ("Its Kelly fraction", [4.08], 0),
        # These two intervals were normal approximations, and ours are the posterior's own.
        ("The fraction's 95% interval", [0.97, 7.19], 0.011),
        ("The fraction and its interval, with dividends", [4.70, 1.59, 7.81], 0.011),
        ("The signal did the harm", [-0.134, -0.2437, 0.3077, 0.446], 0),
        ("The spread's lag-one coefficient", [0.988], 0),
        ("The profit of trading against it", [-1.3], 0),
    ]:
        found = [float(number) for number in re.findall(r"-?\d+\.\d+", ours[claim])]
        assert found == pytest.approx(values, abs=within)


def test_every_figure_is_drawn(whole, tmp_path):
    def figures(author):
        parts = [part for part in whole.parts if part.title.startswith(author)]
        titles = " ".join(figure.title for part in parts for figure in part.figures)
        return set(re.findall(r"Fig\. (\w\.\d+)", titles))

    assert figures("Tang") == {*(f"2.{n}" for n in range(1, 8)), "3.1", "3.2", "4.1"}
    # Figs. 2.6 and 2.10 are only captions for the panels before them.
    assert figures("Proietti") == {*(f"2.{n}" for n in range(1, 14) if n not in (6, 10)), "C.1"}
    assert not whole.missing
    assert check_page(whole.report(tmp_path / "theses.html")).charts == len(whole._page().charts)


def test_a_folder_is_searched_by_symbol(tmp_path):
    for name, start in {"a/SPY": "2015", "b/c/spy.us": "2009", "b/c/qqq_daily": "2009"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        walks(["Close"], start).to_csv(tmp_path / f"{name}.csv")
    closes = markets.closes_of(markets.thesis_prices(("QQQ", "SPY"), tmp_path))
    assert list(closes) == ["QQQ", "SPY"]
    assert closes.index[0] == pd.Timestamp(markets.START)
    with pytest.raises(DataError, match="needs SPY's daily prices from 2010-01-04"):
        markets.thesis_prices(("SPY",), tmp_path / "a")


def test_a_published_number_holds_to_its_last_digit():
    verdicts = [published("", "", "2.82%", ours).verdict for ours in (0.02824, 0.02826)]
    assert verdicts == ["yes", "NO"]


def test_closes_follow_yahoos_adjustment_through_a_split_and_a_dividend():
    close, splits, dividends = (
        pd.DataFrame({"VOO": values}, pd.bdate_range("2013-10-23", periods=3))
        for values in ([50.0, 110, 108], [1, 0.5, 1], [0, 0, 10.0])
    )
    prices = Prices(close, splits=splits, dividends=dividends)
    assert markets.closes_of(prices)["VOO"].tolist() == pytest.approx([1, 1.1, 1.1 * 1.08])
    bare = markets.closes_of(prices, dividends=False)
    assert bare["VOO"].tolist() == pytest.approx([1, 1.1, 1.08])

"""The efficient frontier, from Python and the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from backtester import frontier
from backtester.cli import app_for
from backtester.data import load
from backtester.errors import DataError, ParameterError
from tests.sizers.markets import closes_of, random_returns

RETURNS = random_returns(500, 4, 1).pipe(lambda r: r - r.mean() + [2e-4, 3e-4, 4e-4, 6e-4])
CLOSES = closes_of(RETURNS)


def found_on(closes=CLOSES, **options):
    return frontier(load(closes, adjusted=True), **{"cash_rate": 0.02} | options)


def test_each_point_has_the_least_variance_for_its_mean():
    cp = pytest.importorskip("cvxpy")
    found, w = found_on(points=5, max_weight=0.6), cp.Variable(4)
    assert (found.weights @ RETURNS.mean()).iloc[-1] == approx(0.6 * 6e-4 + 0.4 * 4e-4)
    for ours in found.weights.to_numpy()[:-1]:
        rules = [sum(w) == 1, w >= 0, w <= 0.6, 1e4 * RETURNS.mean().to_numpy() @ (w - ours) == 0]
        cp.Problem(cp.Minimize(cp.quad_form(w, 1e4 * RETURNS.cov().to_numpy())), rules).solve()
        assert ours == approx(w.value, abs=1e-5)
    assert np.diff(found.table["mean"], 2) == approx(0, abs=1e-9)


def test_without_binding_limits_the_kelly_portfolios_are_the_tangency_portfolio_scaled():
    found = found_on(long_only=False, max_leverage=50)
    per_year = found.assets["mean"].A0 / 2e-4
    kelly = np.linalg.solve(RETURNS.cov(), RETURNS.mean() - 0.02 / per_year)
    weights, figures = found.portfolio_weights, found.portfolios
    assert 250 < per_year < 263
    assert weights.loc["Kelly"].tolist() == approx(kelly)
    assert weights.loc["Half Kelly"].tolist() == approx(kelly / 2)
    assert weights.loc["Maximum Sharpe"].tolist() == approx(kelly / kelly.sum())
    assert figures.growth["Kelly"] == approx(0.02 + figures.sharpe.max() ** 2 / 2)
    assert figures.cash["Kelly without borrowing"] == 0


def test_every_form_says_that_it_is_in_sample(tmp_path):
    found = found_on(CLOSES.rename(columns={"A0": "<b>"}))
    page = found.report(tmp_path / "frontier.html").read_text()
    for text in (repr(found), found._repr_html_(), page, json.dumps(found.to_dict())):
        assert "This is in-sample" in text
    assert "<b>" not in found._repr_html_()
    marks = {trace.name: trace for trace in found.figures["frontier"].data}
    assert marks["Half Kelly"].x[0] == found.portfolios.volatility["Half Kelly"]


def test_a_late_listing_shortens_the_period_and_is_named():
    late = CLOSES.assign(A2=CLOSES.A2[200:])
    pd.testing.assert_frame_equal(found_on(late).table, found_on(CLOSES[200:]).table)
    assert "as the prices of A2 do" in found_on(late).notes[-1]
    with pytest.raises(DataError, match="A2 has the fewest"):
        found_on(CLOSES.assign(A2=CLOSES.A2[-5:]))


def test_one_asset_duplicates_and_nothing_above_cash():
    assert found_on(CLOSES[["A0"]]).weights.A0.tolist() == approx([1])
    twins = found_on(CLOSES.assign(twin=CLOSES.A3))
    assert twins.weights.twin.tolist() == approx(twins.weights.A3.tolist(), abs=1e-3)
    assert "singular" in twins.notes[-1]
    losing = found_on(cash_rate=0.4)
    assert "beat cash" in repr(losing)
    assert losing.portfolios.cash["Kelly"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"max_weight": 0.1}, "cannot all be met"), ({"pionts": 3}, "no option 'pionts'")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ParameterError, match=message):
        found_on(**options)


def test_the_command_gives_what_python_does(tmp_path):
    CLOSES.rename_axis("Date").to_csv(prices := tmp_path / "prices.csv")
    limits = ["--max-weight", "A3=0.3", "--groups", "{'g': (['A0', 'A1'], (0.2, None))}"]
    flags = ["--adjusted", "--cash-rate", "2%", "--csv", str(tmp_path / "out.csv"), "--json"]
    output = CliRunner().invoke(app_for(), ["frontier", str(prices), *limits, *flags]).stdout
    found = found_on(max_weight={"A3": 0.3}, groups={"g": (["A0", "A1"], (0.2, None))})
    kelly = found.portfolio_weights.loc["Kelly"].to_dict()
    assert json.loads(output)["portfolios"]["Kelly"]["weights"] == approx(kelly)
    assert pd.read_csv(tmp_path / "out.csv", index_col=0).A3["Kelly"] == approx(0.3)

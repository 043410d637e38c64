import json

import pandas as pd
import pytest

from backtester import Costs, data, evaluate_pair, screen_pairs
from backtester.sizers import Kelly
from tests.models.planted import pair, universe

PAIR = pair(0, 0.85, 700)


@pytest.fixture(autouse=True)
def price_files(tmp_path):
    PAIR.to_csv(tmp_path / "both.csv", index_label="Date")
    for symbol in PAIR:
        PAIR[symbol].rename("Close").to_csv(tmp_path / f"{symbol}.csv", index_label="Date")


def test_symbols_files_and_yahoo_give_one_verdict(cli, monkeypatch):
    asked = []

    def yahoo(symbols, *_, **__):
        asked.append(symbols)
        return data.load(PAIR[symbols.split(",")])

    monkeypatch.setattr(data, "yahoo", yahoo)
    ways = [("Y", "X", "both.csv"), ("y", "x", "X.csv", "Y.csv"), ("Y.csv", "X.csv")]
    ways += [("Y", "X", "--yahoo"), ("Y", "X", "--yahoo", "Y,X"), ("Y", "X", "Y.csv", "--yahoo")]
    for way in ways:
        code, printed, _ = cli("pair", *way)
        assert code == 0
        assert printed.startswith(evaluate_pair(PAIR, "Y", "X").summary())
        assert max(map(len, printed.splitlines())) <= 80
    assert asked == ["Y,X", "Y,X", "X"]


def test_options_reach_the_evaluation_and_json_stays_clean_beside_a_report(cli, tmp_path):
    options = ["--half-life", "40", "--sizer", "Kelly(0.25)", "--costs", "Costs(slippage_bps=9)"]
    options += ["--start", "2011", "--json", "--report", "page.html", "--title", "My pair"]
    answer = json.loads(cli("pair", "Y.csv", "X.csv", *options)[1], parse_constant=pytest.fail)
    ours = evaluate_pair(
        PAIR, "Y", "X", half_life=40, sizer=Kelly(0.25), costs=Costs(0, 9), start="2011"
    )
    assert answer["tradable"] is ours.tradable
    assert answer["growth"][ours.best_rule]["earned"] == pytest.approx(ours.earnings.growth)
    assert answer["tests"]["johansen"]["p_value"] is None
    assert "<h1>My pair" in (tmp_path / "page.html").read_text("utf-8")


def test_a_basket_and_a_rule_are_named_on_the_command_line(cli):
    prices = universe(0, 2, 1, 400)
    prices.to_csv("three.csv", index_label="Date")
    own = "PairsSpread('P0', ['W0', 'W1'], rule='sign')"
    options = "--rule", "bands", "--rule", own, "--entry", "1", "--stop", "2", "--max-bars", "9"
    answer = json.loads(cli("pair", "P0", "W0,W1", "three.csv", *options, "--json")[1])
    ours = evaluate_pair(prices, "P0", ["W0", "W1"], rule="bands", entry=1, stop=2, max_bars=9)
    assert list(answer["growth"]) == ["bands", "own"]
    assert answer["growth"]["bands"]["earned"] == pytest.approx(ours.earnings.growth)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("pair", "KO", "PEP"), "add --yahoo"),
        (("pair", "both.csv", "X.csv"), "backtester pair Y X both.csv"),
        (("pair", "Y", "Q", "both.csv"), "no prices for 'Q'"),
        (("pair", "Y.csv", "Y.csv"), "two different assets"),
        (("pair", "Y.csv", "X.csv", "--end", "2010-03"), "judging a pair takes 120"),
        (("screen", "Y.csv"), "not 1"),
        (("screen", "both.csv", "--formation", "half"), "formation must be a date"),
    ],
)
def test_a_mistake_is_one_message(cli, arguments, message):
    code, printed, errors = cli(*arguments)
    assert (code, printed) == (1, "")
    assert message in errors


def test_the_screen_prints_the_best_and_writes_every_row_safely(cli):
    prices = universe(0, 6, 1, 800, 0.8).rename(columns={"P0": "=cmd()", "W0": "[red]W0"})
    prices.to_csv("many.csv", index_label="Date")
    _, printed, errors = cli("screen", "many.csv", "--top", "3", "--csv", "out.csv")
    assert "Testing 21 pair(s)" in errors
    assert "1 of 21 pair(s) tested as cointegrated" in " ".join(printed.split())
    assert "The best 3 of 21" in printed
    assert "[red]W0" in printed
    written = pd.read_csv("out.csv")
    assert written.p_value.values == pytest.approx(screen_pairs(prices).p_value.values)
    assert "'=cmd()" in {*written.y, *written.x}


def test_groups_are_a_file_or_a_dict(cli, tmp_path):
    universe(0, 4, bars=200).to_csv("many.csv", index_label="Date")
    (tmp_path / "groups.csv").write_text("symbol,sector\nW0,a\nW1,b\nW2,a\nW3,b\n")
    for groups in ("groups.csv", "{'a': ['W0', 'W2'], 'b': ['W1', 'W3']}"):
        printed = cli("screen", "many.csv", "--groups", groups, "--method", "distance", "--json")[1]
        assert sorted(row["group"] for row in json.loads(printed)["pairs"]) == ["a", "b"]


@pytest.mark.parametrize(("text", "last"), [("2011", "2011-12-30"), ("50%", "2011-05-06")])
def test_the_formation_is_a_date_or_a_share(cli, text, last):
    answer = json.loads(cli("screen", "both.csv", "--formation", text, "--lags", "2", "--json")[1])
    assert answer["formation"] == ["2010-01-04", last]
    assert [row["lags"] for row in answer["pairs"]] == [2]

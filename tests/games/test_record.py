import math

import numpy as np
import pandas as pd
import pytest

from backtester.errors import DataError, ParameterError
from backtester.games import (
    Laplace,
    MeanVariance,
    ModelSelection,
    ModifiedLaplace,
    TauMixture,
    Waiting,
    draw_winners,
    race_kelly,
    read_races,
    replay,
    simulate_races,
)

RECORD = "winner,Ash,Bay\nAsh,2,2\nBay,1.25,5\nAsh,4,1.5\n,2.5,1.5\n"
RUNNERS = "1,Ash,2,{0}\n1,Bay,2,{1}\n2,Bay,5,{2}\n2,Ash,1.25,{3}\n3,Ash,4,{0}\n3,Bay,1.5,{1}\n"
RUNNERS += "4,Ash,2.5,\n4,Bay,1.5,\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "races.csv").write_text(text)
        return tmp_path / "races.csv"

    return save


def test_a_record_by_hand(saved):
    run = replay(saved(RECORD), Laplace())
    assert run.stakes.to_numpy() == pytest.approx(
        np.array([[1 / 2, 1 / 2], [2 / 3, 1 / 3], [1 / 2, 1 / 2]])
    )
    assert np.exp(run.log_wealth).tolist() == pytest.approx([1, 1, 5 / 3, 10 / 3])
    assert run.next_stakes().to_dict() == pytest.approx({"Ash": 0.6 - 0.4 / 1.5, "Bay": 0})
    assert run.next_stakes({"Bay": 3, "Ash": 1.5}).tolist() == pytest.approx([0.6, 0.4])


def test_the_modified_prior_follows_each_races_odds(saved):
    run = replay(saved(RECORD), ModifiedLaplace(8))
    assert run.chances.loc[2].tolist() == pytest.approx([9 / 11, 2 / 11])
    chances = (np.array([2, 1]) + 10 * np.array([0.375, 0.625])) / 13
    assert run.next_stakes().tolist() == pytest.approx(race_kelly(chances, [2.5, 1.5]))


@pytest.mark.parametrize(
    "text",
    [
        "Date;Track;Ash odds;Bay odds;Going;Winner\n2024-01-02;Ayr;2;2;7;ash\n"
        "2024-01-03;Ayr;1,25;5;7; Bay\n2024-01-04;Ayr;4;1,5;8;ASH\n2024-01-05;Ayr;2,5;1,5;7;\n",
        "date,winner,Ash,Bay\n13/02/2024,,2.5,1.5\n05/02/2024,Ash,4,1.5\n"
        "09/01/2024,Bay,1.25,5\n08/01/2024,Ash,2,2\n",
        "race,winner,Ash,Bay\n4,,2.5,1.5\n3,Ash,4,1.5\n2,Bay,1.25,5\n1,Ash,2,2\n",
        "winner,Ash,Bay\nAsh,evens,1/1\nBay,1/4,4/1\nAsh,3/1,1/2\n,6/4,1/2\n",
        "race,horse,odds,won\n" + RUNNERS.format(1, 0, 1, 0),
        "race,horse,odds,position\n" + RUNNERS.format(1, 2, 1, 2),
        "race,horse,odds,winner\n" + RUNNERS.format("Ash", "Ash", "Bay", "Bay"),
        "race,horse,odds,won\n" + RUNNERS.format("Yes", "", "Yes", "No"),
        "race,horse,odds,won\n" + RUNNERS.format(1, 0, 1, 0).replace("3,Ash", "3,ASH"),
    ],
)
def test_records_as_people_keep_them(text, saved):
    record = read_races(saved(text))
    assert record.odds[["Ash", "Bay"]].to_numpy().tolist() == [[2, 2], [1.25, 5], [4, 1.5]]
    assert record.odds.columns[record.winners].tolist() == ["Ash", "Bay", "Ash"]
    assert record.next_odds.to_dict() == {"Ash": 2.5, "Bay": 1.5}


def test_an_accent_is_the_same_however_it_is_stored():
    record = pd.DataFrame({"winner": ["Be\u0301la", "Zo\xeb"], "B\xe9la": 2, "Zoe\u0308": 2})
    assert read_races(record).winners.tolist() == [0, 1]


def test_a_column_of_other_numbers_is_not_taken_for_a_horse():
    record = pd.DataFrame({"winner": ["Ash", "Bay"], "Ash": 1.9, "Bay": 1.9, "Celsius": 15})
    with pytest.raises(DataError, match="'Celsius' never wins"):
        read_races(record)
    assert list(read_races(record, ["Ash", "Bay"]).odds) == ["Ash", "Bay"]
    assert read_races(record.assign(Ash=2.2, Bay=2.2)).odds.shape == (2, 3)


@pytest.mark.parametrize("horses", [(1, 2), ("odds_1", "odds_2"), ("Horse 1", "Horse 2")])
def test_numbered_horses(horses, saved):
    table = pd.DataFrame({horses[0]: [2, 3, 4], horses[1]: 1.8, "winner": [2, 1, math.nan]})
    for source in (table, saved(table.to_csv(index=False))):
        assert read_races(source).winners.tolist() == [1, 0]


@pytest.mark.parametrize(
    "learner", [Laplace(), Waiting(), ModelSelection(), MeanVariance(), TauMixture()], ids=repr
)
def test_a_record_is_one_trial_and_never_sees_ahead(learner):
    p, odds = (0.5, 0.3, 0.2), [2.6, 2.9, 3.0]
    table = pd.DataFrame([odds] * 80).assign(winner=draw_winners(p, races=80)[:, 0])
    run = replay(table, learner)
    simulated = simulate_races(p, odds, learner, races=80, trials=1, points=80)
    assert run.log_wealth.tolist() == pytest.approx(simulated.log_wealth.iloc[:, 1].tolist())
    earlier = replay(table[:50], learner)
    earlier.next_stakes([20, 1.1, 20])
    assert earlier.next_stakes(odds).tolist() == pytest.approx(run.stakes.loc[51].tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            RECORD.replace("Bay,1.25", "Bey,1.25"),
            "row 3: the winner 'Bey' is unknown.*'Ash', 'Bay'",
        ),
        (RECORD.replace("Bay,1.25", ",1.25"), "row 3: only the last race"),
        (RECORD.replace("1.25", "0"), "row 3, column 'Ash': '0' is not positive odds"),
        (RECORD.replace("1.25", "-110"), "'-110' is not positive odds"),
        (RECORD.replace("1.25", ""), "Every horse needs odds in every race"),
        (RECORD.replace("1.25", "l.25"), "row 3, column 'Ash': 'l.25'"),
        (RECORD.replace("1.25", "1/4"), "could be decimal or fractional"),
        (RECORD.replace("winner", "first"), "one column headed 'winner'"),
        ("winner,Ash\nAsh,2\n", "2 to 1,000 horses"),
        ("race,horse,odds,won\n" + RUNNERS.format(1, 1, 1, 0), "row 3: this race has two winners"),
        ("race,horse,odds,won\n1,A,2,1\n1,B,2,0\n2,A,2,1\n2,C,2,0\n", "row 2: this race lacks 'C'"),
        (
            "date,winner,A,B\n2024-01-02,A,2,2\n2024-01-09,A,2,2\n2024-01-05,B,2,2\n",
            "out of order",
        ),
    ],
)
def test_bad_records_are_refused(text, message, saved):
    with pytest.raises(DataError, match=message):
        read_races(saved(text))


def test_the_next_race_needs_its_odds(saved):
    run = replay(saved(RECORD.removesuffix(",2.5,1.5\n")))
    with pytest.raises(ParameterError, match="Give the next race's odds"):
        run.next_stakes()
    with pytest.raises(ParameterError, match="odds for each of"):
        run.next_stakes([2, 3, 4])


@pytest.mark.parametrize(
    "dates",
    [["Feb-15", "Jan-15", "Dec-14"], ["3 Okt 2014", "3 Mai 2014", "3 Mär 2014"]],
)
def test_the_newest_race_may_be_first_however_it_is_dated(dates):
    record = pd.DataFrame({"date": dates, "winner": ["A", "A", "B"], "A": 2.0, "B": 2.0})
    assert read_races(record).winners.tolist() == [1, 0, 0]

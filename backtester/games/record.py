"""A user's record of races, from a file or a table."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.arrays import Ints
from backtester.data import read_table
from backtester.data.readers.month_names import UNKNOWN, in_english
from backtester.data.readers.vocabulary import plain
from backtester.errors import DataError
from backtester.games import inputs

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

MAX_RACES = 100_000
FULL_BOOK = 0.99  # the sum of 1/odds, allowing for their rounding
WINNER = ("winner", "won", "win", "winninghorse", "result", "position", "place", "finish")
HORSE = ("horse", "runner", "horsename", "name")
ODDS = ("odds", "decimalodds", "price", "sp")
DATE = ("date", "racedate", "day", "datetime", "timestamp")
RACE = ("race", "raceid", "raceno", "racenumber", "round", "time", "id", "no", "number", "")
OTHER = ("track", "course", "venue", "distance", "stake", "bet", "profit", "bankroll", "notes")
WON = ("1", "1st", "true", "yes", "y", "won", "win", "w", "x")
FRACTIONAL = re.compile(r"(\d+(?:\.\d+)?)\s*/\s*(\d+)|evens|evs", re.IGNORECASE)
ODDS_IN_HEADER = re.compile(r"^odds[\W_]*(?=.)|(?<=.)[\W_]+odds\W*$", re.IGNORECASE)


class RaceRecord(NamedTuple):
    """Races among the same horses, oldest first, as `read_races` returns them.

    Args:
        odds: Decimal odds, as race × horse.
        winners: The winner's column in each race.
        next_odds: Those of a last race that has no winner yet, or None.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import read_races
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> read_races(record).winners.tolist()
        [0, 0, 1]
    """

    odds: pd.DataFrame
    winners: Ints
    next_odds: "pd.Series[float] | None"


def read_races(source: Source, horses: Sequence[str] | None = None, **options: Any) -> RaceRecord:
    """Read a record of races. Its odds are all decimal (3.5) or all fractional (5/2).

    Args:
        source: A file or a DataFrame, with a row a race (`winner`, and each horse's odds) or a row
            a runner (`race`, `horse`, `odds`, `won`).
        horses: The columns of odds. By default, every column of numbers with no other known
            meaning.
        options: `decimal`, `sheet` and `encoding`, as `read_table` takes them.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import read_races
        >>> record = pd.DataFrame({"winner": ["Ash"], "Ash": ["1/2"], "Bay": ["3/2"]})
        >>> read_races(record).odds.iloc[0].to_dict()
        {'Ash': 1.5, 'Bay': 2.5}
    """
    if isinstance(source, pd.DataFrame):
        name, table = "The record", source.reset_index(drop=source.index.name is None)
        table = table.set_axis(range(1, len(table) + 1))
    elif isinstance(source, str | os.PathLike):
        name, table = str(source), read_table(source, **options)
    else:
        raise DataError(f"A record of races is a file or a DataFrame, not {source!r:.60}.")
    table = table.rename(columns=cell_text)
    if (winner := _column(table, WINNER)) is None or table.empty or not table.columns.is_unique:
        raise DataError(
            f"{name} needs a row a race, with one column headed 'winner' and one of odds for each "
            f"horse. It has {len(table):,} rows and the columns {list(table.columns)}."
        )
    table = oldest_first(name, table)
    by_runner = _column(table, HORSE) and _column(table, ODDS)
    odds, winners = (
        _by_runner(name, table, winner) if by_runner else _by_race(name, table, winner, horses)
    )
    if not 2 <= odds.shape[1] <= inputs.MAX_HORSES or len(odds) > MAX_RACES:
        raise DataError(
            f"{name} holds {len(odds):,} races of {odds.shape[1]:,} horses. A record takes up to "
            f"{MAX_RACES:,} races, with odds for 2 to {inputs.MAX_HORSES:,} horses."
        )
    run = len(odds) - (winners.iloc[-1] == "")
    places = _places(name, winners.iloc[:run], list(odds.columns))
    if not (by_runner or horses or any(map(ODDS_IN_HEADER.search, table.columns))):
        _refuse_other_numbers(name, odds, places)
    odds = odds.set_axis(pd.RangeIndex(1, len(odds) + 1, name="race"))
    return RaceRecord(odds.iloc[:run], places, odds.iloc[-1] if run < len(odds) else None)


def _by_race(
    name: str, table: pd.DataFrame, winner: str, horses: Sequence[str] | None
) -> tuple[pd.DataFrame, "pd.Series[str]"]:
    winners = table[winner].map(cell_text)
    if horses is None:
        others = {*WINNER, *DATE, *RACE, *OTHER} - set(map(plain, set(winners) - {""}))
        horses = [header for header in table.columns if ODDS_IN_HEADER.search(header)] or [
            header
            for header in table.columns
            if plain(header) not in others and table[header].map(_decimal).notna().any()
        ]
    horses = [cell_text(horse) for horse in horses]
    for horse in (horse for horse in horses if horse not in table):
        raise DataError(f"{name} has no column {horse!r}. It has {list(table.columns)}.")
    odds = _odds(name, table[list(horses)])
    return odds.rename(columns=lambda h: ODDS_IN_HEADER.sub("", h)), winners


def _by_runner(
    name: str, table: pd.DataFrame, winner: str
) -> tuple[pd.DataFrame, "pd.Series[str]"]:
    keys = [header for header in table if plain(header) in (*DATE, *RACE[:6])]
    if not keys:
        raise DataError(f"{name} has a row a runner, so it needs a column headed 'race'.")
    race = table.groupby(keys, sort=False, dropna=False).ngroup()
    horse, result = table[_column(table, HORSE)].map(cell_text), table[winner].map(cell_text)
    horse = horse.groupby(horse.str.casefold()).transform("first")
    runs = pd.DataFrame({"race": race, "horse": horse})
    for row in runs.index[runs.duplicated()][:1]:
        raise DataError(f"{name}, row {row}: {horse[row]!r} runs twice in one race.")
    runs["odds"] = _odds(name, table[[_column(table, ODDS)]]).iloc[:, 0]
    odds = runs.pivot(index="race", columns="horse", values="odds")[horse.unique()]
    rows = table.index.to_series().groupby(race).first()
    for place, absent in np.argwhere(odds.isna())[:1]:
        raise DataError(
            f"{name}, row {rows[place]}: this race lacks {odds.columns[absent]!r}, and has "
            f"{list(horse[race == place])}. The learners need the same horses (or stalls, or "
            "ranks in the betting) in every race."
        )
    won = result.str.casefold() == horse.str.casefold()
    if (result.groupby(race).nunique() > 1).any():  # marks or places, not the winner's name
        won = (won & ~result.str.isdigit()) | result.str.lower().isin(WON)
    for row in race[won].index[race[won].duplicated()][:1]:
        raise DataError(f"{name}, row {row}: this race has two winners. Leave dead heats out.")
    stated = result.groupby(race).first()  # what is named, or blank, where no runner won
    winners = horse[won].set_axis(race[won]).reindex(odds.index).fillna(stated)
    return odds.rename_axis(columns=None), winners.set_axis(rows)


def _refuse_other_numbers(name: str, odds: pd.DataFrame, winners: Ints) -> None:
    """Refuse a column that never wins if the other odds make a full book: it may be no horse."""
    proven = odds.iloc[:, np.unique(winners)]
    if (1 / proven).sum(axis=1).median() > FULL_BOOK:
        for header in odds.columns.difference(proven.columns)[:1]:
            raise DataError(
                f"{name}: {header!r} never wins, and the other odds make a whole book, so it may "
                f"be no horse. Head each horse's column as in '{proven.columns[0]} odds', or name "
                "them with horses= (--columns)."
            )


def _odds(name: str, cells: pd.DataFrame) -> pd.DataFrame:
    odds, texts = cells.map(_decimal).astype(float), cells.map(cell_text)
    fractional = texts.map(lambda text: bool(FRACTIONAL.fullmatch(text))).to_numpy(bool)
    faults = {
        f"is not positive odds. {inputs.ODDS} Every horse needs odds in every race.": (
            ~inputs.are_odds(odds.to_numpy())
        ),
        "could be decimal or fractional odds, since others are fractions. Write 3 to 1 as 3/1.": (
            ~fractional & fractional.any()
        ),
    }
    for fault, found in faults.items():
        # One typo leaves a column of decimal commas unread, so blame words before numbers.
        places = sorted(map(tuple, np.argwhere(found)), key=lambda at: "," in str(texts.iat[at]))
        for row, column in places[:1]:
            raise DataError(
                f"{name}, row {cells.index[row]}, column {cells.columns[column]!r}: "
                f"{texts.iat[row, column]!r} {fault}"
            )
    return odds


def _places(name: str, winners: "pd.Series[str]", horses: list[str]) -> Ints:
    known = {re.sub(r"^horse[\W_]*", "", h.casefold()): i for i, h in enumerate(horses)}
    known |= {h.casefold(): i for i, h in enumerate(horses)}
    if len(set(known.values())) < len(horses):
        raise DataError(f"{name} has two horses of one name, among {horses}.")
    places = winners.map(lambda winner: known.get(winner.casefold(), -1) if winner else -1)
    for row in winners.index[places < 0][:1]:
        if not winners[row]:
            raise DataError(f"{name}, row {row}: only the last race may have no winner.")
        raise DataError(
            f"{name}, row {row}: the winner {winners[row]!r} is unknown. "
            f"The horses with odds are {', '.join(map(repr, horses))}."
        )
    return places.to_numpy(np.int64)


def oldest_first(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table in order of time, so that no learner sees a later race first."""
    if date := _column(table, DATE):
        given = table[date].map(cell_text)
        english = pd.Series(in_english(pa.array(given, pa.string())).to_pylist(), given.index)
        texts = english.where(english != UNKNOWN, given)
        texts = texts.str.replace(r"^([A-Za-z]{3})[-\s]+(\d\d)$", r"1 \1 \2", regex=True)  # Jan-14
        clocks = [
            pd.to_datetime(texts, errors="coerce", format=form, dayfirst=day, utc=True).dropna()
            for form, day in (("ISO8601", False), ("mixed", False), ("mixed", True))
        ]
        clocks = clocks[:1] if len(clocks[0]) else clocks[1:]
        if not any(c.is_monotonic_increasing or c.is_monotonic_decreasing for c in clocks):
            raise DataError(f"{name}: the dates in {date!r} are out of order. Sort the races.")
        if clocks[0].nunique() > 1:
            return table if any(c.is_monotonic_increasing for c in clocks) else table[::-1]
    numbers = pd.to_numeric(table.get(_column(table, RACE[:5]), pd.Series()), errors="coerce")
    return table[::-1] if numbers.nunique() > 1 and numbers.is_monotonic_decreasing else table


def _column(table: pd.DataFrame, meanings: Sequence[str]) -> Any:
    """The header with the earliest of the meanings, or None."""
    return next((h for meaning in meanings for h in table if plain(h) == meaning), None)


def cell_text(cell: Any) -> str:
    """An accent may be stored with its letter or after it, and both are the same name."""
    text = "" if pd.isna(cell) else f"{cell:.12g}" if isinstance(cell, float) else str(cell)
    return unicodedata.normalize("NFC", text.strip())


def _decimal(cell: Any) -> float:
    """Odds as the whole payout on a stake of 1, or NaN."""
    try:
        if isinstance(cell, str) and (match := FRACTIONAL.fullmatch(cell.strip())):
            return 1 + float(match[1] or 1) / float(match[2] or 1)
        return float(cell)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan

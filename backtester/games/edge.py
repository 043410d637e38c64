"""A bet's edge, estimated from a bankroll and its stakes (Tang §2.5)."""

import os
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data import read_table
from backtester.data.readers.vocabulary import plain
from backtester.errors import DataError, number
from backtester.games import inputs
from backtester.games.record import cell_text, oldest_first
from backtester.models.growth import growth_rate
from backtester.models.posterior import VAGUE, GamePosterior, GamePrior, game_posterior

TINY_STAKE = 2.0**-60
FRACTION = "A stake is a fraction of the bankroll, up to 20 with leverage: 4% is 0.04."


def recover_edge(
    bankroll: inputs.Numbers, stakes: "float | inputs.Numbers", prior: GamePrior = VAGUE
) -> GamePosterior:
    """The posterior of the edge and the variance of a bet, per unit staked.

    Nothing may be paid in or taken out, except where the stake is zero.

    Args:
        bankroll: The money before each bet, and then what is left.
        stakes: The fraction of the bankroll always bet, or one for each bet.
        prior: A `GamePrior` on the edge and the variance. The default is vague.

    Example:
        >>> from backtester.games import Bet, recover_edge
        >>> bankroll = Bet.binary(0.6).simulate(0.05, bets=2000)[0]
        >>> low, high = recover_edge(bankroll, stakes=0.05).edge.interval()
        >>> bool(low < 0.2 < high)
        True
    """
    if isinstance(bankroll, pd.DataFrame) and bankroll.shape[1] == 1:
        bankroll = bankroll.iloc[:, 0]
    names = list(bankroll.index) if isinstance(bankroll, pd.Series) else None
    values = inputs.vector("bankroll", bankroll.to_numpy() if names else bankroll)  # type: ignore[union-attr]
    rule = "A bankroll is a sum of money, zero or more."
    inputs.check_each("bankroll", values, np.isfinite(values) & (values >= 0), rule, names)
    if names and isinstance(stakes, pd.Series) and not stakes.index.equals(pd.Index(names)):
        stakes = stakes.reindex(names[:-1])
    staked = _stake_per_bet(stakes, len(values) - 1, names)
    played = (staked != 0) & (values[:-1] > 0)
    if played.sum() < 2:
        raise DataError(f"An edge takes two bets or more to estimate, not {played.sum()}.")
    outcomes = np.diff(values)[played] / (values[:-1] * staked)[played]
    # Tang's normal law for log returns is biased at large stakes. A bankroll shows each outcome
    # exactly, so the bets are restated at a stake so small that the bias is gone.
    return game_posterior(TINY_STAKE * outcomes, TINY_STAKE, prior)


def read_bankroll(
    path: str | os.PathLike[str], **options: Any
) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """The bankroll and the fractions staked, for `recover_edge`, from a file with a row a bet.

    Args:
        path: A CSV, Excel or Parquet file. Its column `bankroll` is the money before each bet, and
            a last row holds what is left. The bet is a `fraction` of it, or a `stake` in money.
        options: `decimal`, `sheet` and `encoding`, as `read_table` takes them.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import mkdtemp
        >>> from backtester.games import read_bankroll
        >>> path = Path(mkdtemp(), "bets.csv")
        >>> _ = path.write_text("bankroll,stake\\n100,25\\n125,25\\n100,\\n")
        >>> read_bankroll(path)[1].tolist()
        [0.25, 0.2, 0.0]
    """
    table = read_table(path, **options).rename(columns=plain)
    size = "fraction" if "fraction" in table else "stake"
    if not {"bankroll", size} <= set(table) or not table.columns.is_unique:
        raise DataError(
            f"{path} needs one column headed 'bankroll', and one headed 'fraction' or 'stake'. "
            f"It has {list(table.columns)}."
        )
    table = oldest_first(str(path), table)
    values = table[["bankroll", size]].apply(pd.to_numeric, errors="coerce")
    values.iloc[-1, 1] = 0  # its outcome is not known yet
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        place, header = table.index[row], values.columns[column]
        cell = cell_text(table[header][place])
        raise DataError(f"{path}, row {place}: the {header} must be a number, not {cell!r}.")
    bankroll = values["bankroll"].rename(lambda row: f"row {row}")
    stakes = values[size].set_axis(bankroll.index)
    money = stakes * bankroll if size == "fraction" else stakes
    for row in bankroll.index[(money > 0) & (bankroll.diff(-1) > 1.01 * money + 0.01)][:1]:
        raise DataError(
            f"{path}, {row}: more is lost than the {money[row]:,.6g} staked. The bankroll must be "
            "the money before the bet, and a share of it goes under 'fraction', not 'stake'."
        )
    return bankroll, (money / bankroll).fillna(0)


def edge_likelihood(
    log_returns: inputs.Numbers, stakes: "float | inputs.Numbers", edge: float, volatility: float
) -> float:
    """Tang's log likelihood, in which a stake f earns N(f·edge − f²s²/2, f²s²).

    Args:
        log_returns: The change in log wealth at each bet.
        stakes: The fraction f of wealth always bet, or one for each bet.
        edge: The mean profit on a stake of 1.
        volatility: The standard deviation s of that profit.

    Example:
        >>> from backtester.games import edge_likelihood
        >>> round(edge_likelihood([0.02, -0.01], stakes=0.02, edge=0.1, volatility=1), 3)
        5.398
    """
    earned = inputs.vector("log_returns", log_returns)
    staked = _stake_per_bet(stakes, len(earned))
    earned, staked = earned[staked != 0], staked[staked != 0]
    variance = number("volatility", volatility, above=0) ** 2
    misses = earned - growth_rate(staked, number("edge", edge), variance)
    spreads = staked**2 * variance
    return float(-(np.log(2 * np.pi * spreads) + misses**2 / spreads).sum() / 2)


def fit_edge(log_returns: inputs.Numbers, stake: float) -> tuple[float, float]:
    """The maximum-likelihood edge and variance of a bet, per unit staked.

    Args:
        log_returns: The change in log wealth at each bet.
        stake: The fraction of wealth always bet.

    Example:
        >>> from backtester.games import fit_edge
        >>> [round(x, 3) for x in fit_edge([0.02, -0.02, 0.02, 0.02], stake=0.02)]
        [0.507, 0.75]
    """
    earned = inputs.vector("log_returns", log_returns)
    stake = number("stake", stake, above=0, at_most=20, hint=FRACTION)
    if len(earned) < 2 or not np.isfinite(earned).all():
        raise DataError("log_returns must be two finite numbers or more.")
    variance = float(earned.var()) / stake**2
    return float(earned.mean()) / stake + stake * variance / 2, variance


def _stake_per_bet(stakes: Any, bets: int, names: inputs.Names = None) -> Floats:
    if np.ndim(stakes) == 0:
        stake = number("stakes", stakes, at_least=-20, at_most=20, hint=FRACTION)
        return np.full(max(bets, 0), stake)
    row = inputs.vector("stakes", np.asarray(stakes))
    if len(row) not in (bets, bets + 1):
        raise DataError(f"There are {bets:,} bets but {len(row):,} stakes. Give one for each bet.")
    inputs.check_each("stakes", row[:bets], np.abs(row[:bets]) <= 20, FRACTION, names)
    return row[:bets]

"""A run's scores, recorded values and fills, as tables."""

from bisect import bisect_left
from collections import deque

import numpy as np
import pandas as pd

from backtester.analysis.baskets import FLAT, basket_name
from backtester.arrays import Flags, Floats, Ints, Records
from backtester.contracts.recorder import PAIR_STOPS
from backtester.contracts.trade_log import TradeEvent
from backtester.engine.claims import distinct_baskets
from backtester.engine.history import History
from backtester.engine.ledger_events import Category, names_in

FILLS = names_in(Category.TRADE, Category.FORCED_TRADE)
TRADING_COSTS = names_in(Category.TRADING_COST)
SIGNAL_EVENTS = [event.name.lower() for event in TradeEvent]
REASONS = ("entry", "add", "reduce", "reversal", "exit", "rebalance", "withdrawal")  # besides those


def scores(history: History) -> pd.DataFrame:
    """A column for each view: an asset, or a basket such as "KO:PEP". It may not be a copy."""
    score, _, _, legs, *_ = history.scored
    if legs is None:
        return pd.DataFrame(score, history.time, list(history.symbols), copy=False)
    baskets, which = distinct_baskets(legs)
    row, view = np.nonzero(~np.isnan(score) & legs.weight.any(axis=-1))  # the rest are padding
    used, column = np.unique(which[row, view], return_inverse=True)
    table = np.full((len(score), len(used)), np.nan)
    table[row, column] = 0.0
    np.add.at(table, (row, column), score[row, view])
    return pd.DataFrame(table, history.time, [basket_name(history, baskets[n]) for n in used])


def views_of(history: History, symbol: str) -> list[str]:
    """The names of the views that trade this asset. A sleeve's pairs have no scores, but count."""
    asset, scored = history.symbols.index(symbol), history.scored
    known = [views.legs for views in (scored, history.baskets) if views and views.legs]
    baskets = [basket for legs in known for basket in distinct_baskets(legs)[0] if asset in basket]
    alone = [symbol] * (scored.legs is None)
    return list(dict.fromkeys([*alone, *(basket_name(history, basket) for basket in baskets)]))


def own_records(history: History) -> dict[str, Floats]:
    """What the signal passed to `bars.record`."""
    return {name: rows for name, rows in history.records.items() if name not in PAIR_STOPS.values()}


def records(history: History) -> pd.DataFrame:
    """Columns are (name, symbol). The symbol is "" for one number a bar."""
    recorded = own_records(history)
    labels = [
        (name, symbol)
        for name, rows in recorded.items()
        for symbol in (history.symbols if rows.ndim > 1 else ("",))
    ]
    values = np.column_stack([np.empty((len(history.time), 0)), *recorded.values()])
    columns = pd.MultiIndex.from_tuples(labels, names=["name", "symbol"])
    return pd.DataFrame(values, history.time, columns)


def recorded_for(history: History, symbol: str) -> dict[str, Floats]:
    """What was recorded for this asset, or for none in particular."""
    asset, recorded = history.symbols.index(symbol), own_records(history)
    return {name: rows[:, asset] if rows.ndim > 1 else rows for name, rows in recorded.items()}


def non_members(history: History, row: int) -> set[str]:
    """The assets that are watched or outside the universe."""
    if history.members is None:
        return set()
    members = history.members[row]
    return {symbol for symbol, is_in in zip(history.symbols, members, strict=True) if not is_in}


def trades(history: History) -> pd.DataFrame:
    return fills_in(history, history.ledger, np.zeros(len(history.symbols) + 1))


def last_trades(
    history: History, most: int, rows: slice = slice(None), asset: int | None = None
) -> pd.DataFrame:
    """The last `most` of `trades`, of any bars or asset, without building the whole table."""
    first, stop, _ = rows.indices(len(history.time))
    held, parts, fills = np.zeros(len(history.symbols) + 1), deque[tuple[Records, int]](), 0
    for part in history.ledger_parts():
        part = part[: bisect_left(part["bar"], stop)]
        lines = part.take(
            np.arange(len(part)) if asset is None else np.flatnonzero(part["asset"] == asset)
        )
        count = int(np.count_nonzero(are_fills(history, lines[bisect_left(lines["bar"], first) :])))
        parts.append((lines, count))
        fills += count
        while len(parts) > 1 and (fills - parts[0][1] >= most or not parts[0][1]):
            passed, count = parts.popleft()
            np.add.at(held, passed["asset"], passed["shares"])
            fills -= count
    ledger = np.concatenate([lines for lines, _ in parts]) if len(parts) > 1 else parts[0][0]
    wanted = np.flatnonzero(are_fills(history, ledger) & (ledger["bar"] >= first))[-most:]
    start = int(wanted[0]) if len(wanted) else len(ledger)
    np.add.at(held, ledger["asset"][:start], ledger["shares"][:start])
    return fills_in(history, ledger[start:], held)


def are_fills(history: History, ledger: Records) -> Flags:
    is_fill: Flags = np.isin(history.events, FILLS).take(ledger["event"]) & (ledger["shares"] != 0)
    return is_fill


def fills_in(history: History, ledger: Records, held: Floats) -> pd.DataFrame:
    """`held` is each asset's position before these lines, and last a place for no asset."""
    is_fill = are_fills(history, ledger)
    is_cost = np.isin(history.events, TRADING_COSTS)[ledger["event"]]
    fills = ledger.compress(is_fill)
    cost = np.bincount(is_fill.cumsum()[is_cost] - 1, -ledger["cash"][is_cost], len(fills))
    after = pd.Series(ledger["shares"]).groupby(ledger["asset"]).cumsum().to_numpy()[is_fill]
    after += held[fills["asset"]]
    before = after - fills["shares"]
    before, after = (np.where(abs(x) > FLAT * abs(fills["shares"]), x, 0) for x in (before, after))
    reason, decided = causes(history, fills, before, after)
    columns = {
        "time": history.time[fills["bar"]],
        "symbol": pd.Categorical.from_codes(fills["asset"], pd.Index(history.symbols)),
        "reason": reason,
        "shares": fills["shares"].copy(),
        "price": fills["price"].copy(),
        "value": -fills["cash"],
        "cost": cost.astype(float),
        "position": after,
        "decided": history.time[decided].where(decided >= 0),
    }
    return pd.DataFrame(columns, copy=False)


def causes(
    history: History, fills: Records, before: Floats, after: Floats
) -> tuple["pd.Categorical[str]", Ints]:
    """Each fill's reason, and the row of the decision that it carried out, or −1."""
    names = sorted({*history.events, *SIGNAL_EVENTS, *PAIR_STOPS, *REASONS})
    code, bar = names.index, fills["bar"]
    event = np.array([code(name) for name in history.events])[fills["event"]]
    latest = bar - (history.fill != "close")
    decided = np.append(history.decisions, -1)[history.decisions.searchsorted(latest, "right") - 1]
    flow = np.where(decided < latest, history.deposits[bar], 0)
    kinds = {
        "entry": (before == 0) & (flow == 0),
        "reversal": before * after < 0,
        "deposit": flow > 0,
        "withdrawal": flow < 0,
        "exit": after == 0,
    }
    reason = np.select(list(kinds.values()), list(map(code, kinds)), code("rebalance"))
    if history.trade_log is not None:
        own, ordered, is_late = signal_causes(history, history.trade_log, fills)
        is_order, is_exit = own == TradeEvent.FILL, own > TradeEvent.FILL
        resized = np.where(abs(after) > abs(before), code("add"), code("reduce"))
        reason = np.where(is_order & (reason == code("rebalance")), resized, reason)
        reason[is_order & is_late] = code("max_bars")
        reason[is_exit] = np.take(list(map(code, SIGNAL_EVENTS)), own[is_exit])
        decided = np.select([is_order, is_exit], [ordered, -1], decided)
    for name in PAIR_STOPS:
        if (fired := last_pair_stops(history, name, decided, fills["asset"])) is not None:
            # A leg that other views hold too is only resized, as it would be at any later decision.
            is_resized = np.isin(reason, (code("rebalance"), code("reversal"))) & (fired == decided)
            reason[(fired >= 0) & (is_resized | (reason == code("exit")))] = code(name)
    is_trade = event == code("trade")
    is_decided = is_trade & (reason != code("deposit")) & (reason != code("withdrawal"))
    reasons = pd.Categorical.from_codes(np.where(is_trade, reason, event), pd.Index(names))
    return reasons.remove_unused_categories(), np.where(is_decided, decided, -1)


def last_pair_stops(history: History, reason: str, decided: Ints, assets: Ints) -> Ints | None:
    """For each decision and asset, the row on which that stop fired since the one before, or −1."""
    if (zscores := history.records.get(PAIR_STOPS[reason])) is None:
        return None
    rows = np.where(np.isnan(zscores), -1, np.arange(len(zscores))[:, None])
    fired = np.maximum.accumulate(rows)[decided, assets]
    before = np.append(-1, history.decisions)[history.decisions.searchsorted(decided)]
    return np.where((before < fired) & (decided >= 0), fired, -1)


def signal_causes(history: History, log: Records, fills: Records) -> tuple[Ints, Ints, Flags]:
    """Each fill's own event or −1, the row of its last order, and whether `max_bars` placed it."""
    lines = pd.DataFrame(log[log["bar"] < len(history.time)])
    for name, event in (("placed", TradeEvent.ORDER), ("overdue", TradeEvent.MAX_BARS)):
        lines[name] = lines["bar"].where(lines["event"] == event).groupby(lines["asset"]).ffill()
    lines = lines[lines["event"] >= TradeEvent.FILL]
    lines["asset"] %= len(history.symbols)  # from the columns of parts
    lines["buys"] = lines["after"] > lines["before"]
    lines["traded_at"] = lines["price"] / history.adjustment[lines["bar"], lines["asset"]]
    made = pd.DataFrame(fills[["bar", "asset", "price"]]).assign(buys=fills["shares"] > 0)
    pairs = made.reset_index().merge(lines, on=["bar", "asset", "buys"], suffixes=("", "_own"))
    pairs = pairs[np.isclose(pairs["price"], pairs["traded_at"], rtol=1e-9, atol=0)]
    found = pairs.drop_duplicates("index").set_index("index").reindex(made.index)
    own, placed, overdue = found[["event", "placed", "overdue"]].fillna(-1).to_numpy(int).T
    return own, placed, (overdue == placed) & (placed >= 0)


def own_lines(history: History, symbol: str) -> list[Records]:
    """The log of each signal that has entered and exited this asset. Several may be netted."""
    if (log := history.trade_log) is None:
        return []
    is_own = log["asset"] % len(history.symbols) == history.symbols.index(symbol)
    log = log[is_own & (log["event"] != TradeEvent.MADE_ROOM)]
    return [log[log["asset"] == column] for column in np.unique(log["asset"])]


def exit_levels(history: History, symbol: str) -> list[pd.DataFrame]:
    """The stop and target of each of those after each bar, on the scale of the signal's prices."""
    tables = []
    for log in own_lines(history, symbol):
        lines = pd.DataFrame(log[log["event"] != TradeEvent.ORDER])
        levels = lines.drop_duplicates("bar", keep="last").set_index("bar")
        levels = levels[["stop_price", "target_price"]].set_axis(["stop", "target"], axis=1)
        tables.append(levels.reindex(range(len(history.time)), method="ffill"))
    return [table.set_axis(history.time) for table in tables]


def rule_levels(history: History, symbol: str) -> list[pd.DataFrame]:
    """The same for the rules, if there are any."""
    if history.rule_levels is None:
        return []
    asset = history.symbols.index(symbol)
    levels = history.rule_levels[:, asset] * history.adjustment[:, [asset]]
    return [pd.DataFrame(levels, history.time, ["stop", "target"])]

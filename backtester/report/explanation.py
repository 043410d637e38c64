"""Why a run traded on a date, or did not: from score to target to rule to fill."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.baskets import STOPS
from backtester.analysis.run import Analysis
from backtester.analysis.trades import (
    exit_levels,
    last_pair_stops,
    non_members,
    own_lines,
    recorded_for,
    rule_levels,
    views_of,
)
from backtester.arrays import Records
from backtester.contracts.recorder import PAIR_STOPS
from backtester.contracts.trade_log import TradeEvent
from backtester.data.readers.dates import nanoseconds
from backtester.data.wording import some
from backtester.errors import ParameterError, unknown_symbol
from backtester.market.dated import When, span_of
from backtester.report.files import as_json
from backtester.report.formats import decimal, fixed, money, percent, plain, significant
from backtester.report.page import Page, Section, Table
from backtester.report.ranks import rank_sentences

MOST_TOLD = 12  # fills or assets that are put into words; the tables have them all

price = fixed(",.6g")
CAUSES = {
    "stop_loss": "the price reached the stop loss",
    "trailing_stop": "the price reached the trailing stop",
    "take_profit": "the price reached the profit target",
    "session_end": "the session for which the trade was held ended",
    "made_room": "it was the fallback, and an entry had filled on this bar",
    "max_bars": "the trade had been held for its max_bars",
    "margin_call": "equity fell below the maintenance margin",
    "sold_to_pay": "cash was needed for a payment",
    "reinvestment": "a dividend was reinvested",
    "cash_in_lieu": "a split left a fraction of a share",
    "delisting": "its prices ended, so it was settled as delisted",
    "relisting": "it traded again after being settled as delisted",
    "deposit": "a deposit was invested",
    "withdrawal": "cash was raised for a withdrawal",
}
RULES = {  # that cause a fill of that reason
    "stop_loss": "StopLoss",
    "trailing_stop": "TrailingStop",
    "take_profit": "TakeProfit",
    "margin_call": "MaintenanceMargin",
}
NOTICES = {
    "out_of_band": "Its weight was outside its band, which set off the rebalance.",
    "in_band": "NoTradeBand left it alone, as the weight was near enough.",
    "barred": "A stop had closed the position, and kept it out.",
    "cut": "The order was cut to the cash or the margin that there was.",
    "rejected": "The order was too small for a share or its commission, or the price overtook it.",
    "resting": "A limit or stop order was placed.",
    "expired": "Its order expired unfilled.",
    "cancelled": "Its resting order was withdrawn.",
    "wait": "The order was left waiting for a price or for volume.",
}
OF_THE_ACCOUNT = {
    "solver_failure": "The sizer's solver found no weights, so the book was held.",
    "cut": "The targets were cut to the margin, or to the exposure asked for before a stop.",
    "ruin": "The account was ruined, and the run ended.",
    "depleted": "A withdrawal took all that was left, and the run ended.",
}
FILL_FORMATS = {"shares": price, "price": price, "value": money, "cost": decimal}


class Explanation:
    """What `Result.explain` returns. Print it, or show it in a notebook."""

    def __init__(self, run: Analysis, date: When, symbol: str | None) -> None:
        self.run, self.history, self.symbol = run, run.history, symbol
        self.symbols = assets_in(run, symbol)
        self.rows, self.date = rows_on(run, date), plain(date)
        time, trades = run.history.time[self.rows], run.trades
        self.trades = trades[trades["time"].isin(time) & trades["symbol"].isin(self.symbols)]
        """The fills of that date, as in `Result.trades`."""
        self.sentences = list(self._told())
        """The explanation in words."""

    def to_dict(self) -> dict[str, Any]:
        trades = self.trades.to_dict("records")
        return dict(as_json({"date": self.date, "sentences": self.sentences, "trades": trades}))

    def page(self) -> Page:
        subject = self.symbol or ("it" if len(self.trades) else "nothing")
        verb = "did not trade" if self.symbol and not len(self.trades) else "traded"
        tables = [fills_table(self.trades)] if len(self.trades) > 1 else []
        if len(self.rows):
            tables.append(self._book())
        terms = self.run.assumptions
        facts = {"Signal": terms["signal"], "Sizer": terms["sizer"]}
        facts |= {"Rebalance": str(terms["rebalance"]), "Fill": terms["fill"]}
        facts |= {"Rules": ", ".join(terms["rules"])} if terms["rules"] else {}
        title = f"Why {subject} {verb} on {self.date}"
        return Page(title, opening=self.sentences, facts=facts, sections=[Section("", tables)])

    def __repr__(self) -> str:
        return self.page().text()

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()

    def _book(self) -> Table:
        run, row = self.run, self.rows[-1]
        names = ("score", run.scores), ("target", run.targets), ("weight", run.weights)
        book = pd.DataFrame({name: table.iloc[row] for name, table in names})
        if self.symbol:
            book = book[book.index.isin([*self._views(self.symbols[0]), *self.symbols])]
        if len(book) > MOST_TOLD:
            book = book[book[["target", "weight"]].any(axis=1)]
        formats = {"score": significant, "target": percent, "weight": percent}
        return Table(f"At the close of {self._day(row)}", book, formats)

    def _told(self) -> Iterator[str]:
        if not len(self.rows):
            yield "There is no bar on that date, so nothing could trade."
            return
        row, trades = int(self.rows[-1]), self.trades
        largest = trades.loc[trades["value"].abs().nlargest(MOST_TOLD).index].sort_index()
        yield from map(self._fill, largest.to_dict("records"))
        if len(trades) > MOST_TOLD:
            yield f"These are the largest {MOST_TOLD} of {len(trades):,} fills."
        traded = set(trades["symbol"][trades["reason"] != "reinvestment"])
        yield from self._why_not(row, traded)
        yield from (OF_THE_ACCOUNT[n] for n in self._notices(-1, row, row) if n in OF_THE_ACCOUNT)
        yield from self._decided_today(row)

    def _fill(self, fill: dict[Any, Any]) -> str:
        symbol, reason, row = fill["symbol"], fill["reason"], self._row(fill["time"])
        made = f"{'Bought' if fill['shares'] > 0 else 'Sold'} {price(abs(fill['shares']))} at "
        made += price(fill["price"]) + f" on {self._day(row)}" * (len(self.rows) > 1)
        made += f", for {money(abs(fill['value']))} and {decimal(fill['cost'])} in costs."
        own = self._own_fills(symbol, row, fill["price"])
        if len(own) > 1:
            made += f" That is the net of {len(own)} signals' orders at this price."
        stopped = self._pair_stop(symbol, reason, fill["decided"])
        if reason in CAUSES and not stopped:
            return f"{symbol}: {self._cause(symbol, reason, row, is_own=bool(own))} {made}"
        decided = self._row(fill["decided"])
        is_late = row - decided > self._delay
        waited = ["The order stood until it could fill."] * is_late
        notices = self._notice_words(symbol, decided, row)
        told = [self._decision(symbol, decided), *stopped, *notices, *waited, made]
        return f"{symbol}: {' '.join(told)}"

    def _pair_stop(self, symbol: str, reason: str, decided: pd.Timestamp) -> list[str]:
        """The sentence on a pair's own stop, if that is what this fill carried out."""
        if reason not in PAIR_STOPS or pd.isna(decided):
            return []
        history, asset = self.history, self.history.symbols.index(symbol)
        fired = last_pair_stops(history, reason, np.array([self._row(decided)]), np.array([asset]))
        if fired is None or (row := int(fired[0])) < 0:
            return []
        zscores = pd.Series(history.records[PAIR_STOPS[reason]][row], history.symbols)
        trips, now = self.run.round_trips, history.time[row]
        held = set(trips["symbol"][(trips["opened"] <= now) & ~(trips["closed"] < now)]) - {symbol}
        pairs = [view for view in views_of(history, symbol) if view in held]
        pairs = [pair for pair in pairs if zscores[assets_in(self.run, pair)].notna().all()]
        name = some(pairs) if pairs else "its pair"
        when = f" on {self._day(row)}" * (now != decided)
        if reason == "max_bars":
            return [f"The time stop fired{when}: {name} had been held for its max_bars."]
        return [f"The z-score stop fired{when}: {name} had reached {zscores[symbol]:+.2f}."]

    def _cause(self, symbol: str, reason: str, row: int, is_own: bool) -> str:
        """Of a fill that no decision ordered. `is_own` if the signal's own trade ended with it."""
        rules = [r for r in self.run.assumptions["rules"] if r.startswith(f"{RULES.get(reason)}(")]
        cause, by = CAUSES[reason], f", under {rules[0]}" if rules and not is_own else ""
        if reason not in STOPS:
            return f"{cause}{by}."
        if by and (baskets := self._baskets_closed(symbol, row)):
            return f"{cause.replace('the price', f'the profit of {some(baskets)} as a whole')}{by}."
        return f"{cause}{by}. {self._levels(symbol, row - 1, of_rules=bool(by))}".strip()

    def _baskets_closed(self, symbol: str, row: int) -> list[str]:
        if not (baskets := [view for view in views_of(self.history, symbol) if view != symbol]):
            return []
        trips = self.run.round_trips
        closed = set(trips["symbol"][trips["closed"] == self.history.time[row]])
        return [basket for basket in baskets if basket in closed and symbol not in closed]

    def _decision(self, symbol: str, row: int) -> str:
        """From the recorded values to the score, and from that to the target."""
        asset, history = self.history.symbols.index(symbol), self.history
        text, order = self._standing(symbol, row), self._last_order(asset, row)
        if order is not None and order["bar"] == row:
            side = "purchase" if order["after"] > order["before"] else "sale"
            near = price(order["price"] / history.adjustment[row, asset])
            is_forced = bool(self._outsiders(symbol, row))
            text += (
                f" {'That forced' if is_forced else 'The signal ordered'} a {side} at about {near}."
            )
        # A fill at the deciding close is already in that close's weights.
        fills = self.run.trades
        today = fills[(fills["time"] == history.time[row]) & (fills["decided"] == fills["time"])]
        bought = today["value"][today["symbol"] == symbol].sum() / history.equity[row]
        held = history.weights[row, asset] - bought
        held = percent(held * (abs(held) > 1e-3 * abs(bought)))
        return f"{text} The target was {percent(history.targets[row, asset])}, against {held} held."

    def _standing(self, symbol: str, row: int) -> str:
        """The score at this close, and the rank or the membership behind it."""
        text = f"at the close of {self._day(row)}, {self._score(symbol, row)}."
        if outsiders := self._outsiders(symbol, row):
            if symbol in self.run.assumptions.get("watch", ()):
                return f"{text} It is only watched, so it is never held."
            verb = "were" if len(outsiders) > 1 else "was"
            return f"{text} {some(outsiders)} {verb} outside the universe, and could not be held."
        asset = self.history.symbols.index(symbol)
        return " ".join([text, *rank_sentences(self.history.rankings, asset, row)])

    def _outsiders(self, symbol: str, row: int) -> list[str]:
        """The asset if it is no member, or else the legs whose leaving has ended its pairs."""
        if symbol in (outside := non_members(self.history, row)) or not outside:
            return [symbol] * bool(outside)
        decisions = self.history.decisions
        scores = self.run.scores.iloc[decisions[decisions < row][-1:]]
        held = [view for view in self._views(symbol) if scores[view].any()]
        return sorted(outside & {leg for view in held for leg in assets_in(self.run, view)})

    def _score(self, symbol: str, row: int) -> str:
        decisions, parts = self.history.decisions, []
        earlier = decisions[decisions < row][-1:]
        for view in self._views(symbol):
            score = self.run.scores[view].to_numpy()
            now, whose = score[row], "the score" if view == symbol else f"the score of {view}"
            was = score_text(score[earlier[0]] if len(earlier) else now)
            if was != score_text(now):
                parts.append(f"{whose} went from {was} to {score_text(now)}")
            elif not np.isnan(now):
                parts.append(f"{whose} was {significant(now)}")
        return (" and ".join(parts) or "the signal had no view of it") + self._recorded(symbol, row)

    def _recorded(self, symbol: str, row: int) -> str:
        """Beside an average of total-return prices, the price as traded would mislead."""
        values = {name: rows[row] for name, rows in recorded_for(self.history, symbol).items()}
        values = {name: value for name, value in values.items() if not np.isnan(value)}
        cell = row, self.history.symbols.index(symbol)
        close, is_adjusted = self.history.closes[cell], self.history.adjustment[cell] != 1
        if any(0.5 < value / close < 2 for value in values.values()):
            values = {"total-return close" if is_adjusted else "close": close} | values
        return f" ({', '.join(f'{n} {price(x)}' for n, x in values.items())})" * bool(values)

    def _why_not(self, row: int, traded: set[str]) -> Iterator[str]:
        history, deciding = self.history, row - self._delay
        if deciding < 0:
            yield "This is the run's first bar, so no order was waiting."
            return
        if not len(self.run.trades) and self.run.scores.isna().all(axis=None):
            yield "The signal never had a view, so nothing was traded."
            return
        common = self._no_decision(deciding)
        if common and not traded:
            yield common
        idle = [symbol for symbol in self.symbols if symbol not in traded]
        notices = {symbol: self._notice_words(symbol, deciding, row) for symbol in idle}
        idle = [s for s in idle if notices[s] or self.symbol or not (traded or common)]
        size = self.run.weights.iloc[row].abs()
        idle.sort(key=lambda symbol: (not notices[symbol], -size[symbol]))
        for symbol in idle[:MOST_TOLD]:
            if history.trade_log is not None and not notices[symbol]:
                yield f"{symbol}: {self._own_trade(symbol, deciding)}"
            else:
                decided = history.decisions[history.last_decision[deciding]]
                needless = ["There was nothing to trade."] * (not (common or notices[symbol]))
                told = [self._decision(symbol, decided), *notices[symbol], *needless]
                yield f"{symbol}: {' '.join(told)}"
        if len(idle) > MOST_TOLD:
            yield f"To ask about any of the other {len(idle) - MOST_TOLD:,} assets, name it."

    def _no_decision(self, row: int) -> str:
        """Why this close set off no rebalance, or nothing if it did."""
        history, due = self.history, self.run.decisions
        if history.trade_log is not None or history.time[row] in due:
            return ""
        schedule, close = str(self.run.assumptions["rebalance"]), f"the close of {self._day(row)}"
        if schedule.startswith("Bands") and row in history.decisions:
            gap = np.abs(history.weights[row] - history.targets[row])
            asset = int(gap.argmax())
            text = (
                f"At {close} every weight was within its band. The furthest from its target was "
                f"{history.symbols[asset]}, at {percent(history.weights[row, asset])} for "
                f"{percent(history.targets[row, asset])}."
            )
        elif schedule == "on_change":
            text = f"No score changed at {close}, so the shares were held."
        else:
            text = f"No decision was due at {close}, under the schedule {schedule}."
        place = int(due.searchsorted(history.time[row]))
        around = [f"The last rebalance was decided on {plain(due[place - 1])}."] if place else []
        around += [f"The next was on {plain(due[place])}."] if place < len(due) else []
        return " ".join([text, *around])

    def _own_trade(self, symbol: str, row: int) -> str:
        """Where a signal that enters and exits stood at this close."""
        history, asset = self.history, self.history.symbols.index(symbol)
        text = self._standing(symbol, row)
        if self._outsiders(symbol, row):
            return text
        if (order := self._last_order(asset, row)) is not None:
            near = price(order["price"] / history.adjustment[row, asset])
            if not history.targets[order["bar"], asset] and order["after"]:
                return f"{text} The signal had an order, and the sizer gave it no weight."
            return f"{text} Its order of {self._day(order['bar'])}, at {near}, did not fill."
        if history.weights[row, asset]:
            levels = self._levels(symbol, row)
            return f"{text} It was in a trade, with no order to exit. {levels}".strip()
        if self.run.scores[self._views(symbol)].iloc[row].any():
            return f"{text} The signal was in a trade that the account did not hold."
        return f"{text} It was flat, with no order to enter."

    def _decided_today(self, row: int) -> Iterator[str]:
        trades, now = self.run.trades, self.history.time[row]
        later = trades[(trades["decided"] == now) & (trades["time"] > now)]
        if len(later := later[later["symbol"].isin(self.symbols)]):
            when = plain(later["time"].iloc[0])
            count = f"{len(later):,} fill{'s' * (len(later) > 1)}"
            yield f"The decision at this close led to {count} on {when}. Explain that date for why."

    def _own_fills(self, symbol: str, row: int, paid: float) -> list[Records]:
        """The lines of each signal that enters and exits, and had a fill at this price."""
        paid *= self.history.adjustment[row, self.history.symbols.index(symbol)]
        logs = own_lines(self.history, symbol)
        fills = (log[(log["bar"] == row) & (log["event"] >= TradeEvent.FILL)] for log in logs)
        return [own for own in fills if np.isclose(own["price"], paid, rtol=1e-9).any()]

    def _last_order(self, asset: int, row: int) -> Any:
        """The signal's own order that stood at this close, or was placed and filled at it."""
        for log in own_lines(self.history, self.history.symbols[asset]):
            log = log[(log["bar"] <= row) & (log["event"] != TradeEvent.MOVED)]
            today = log[(log["bar"] == row) & (log["event"] == TradeEvent.ORDER)]
            last = today[-1:] if len(today) else log[-1:]
            if len(last) and last[0]["event"] == TradeEvent.ORDER:
                return last[0]
        return None

    def _levels(self, symbol: str, row: int, of_rules: bool = False) -> str:
        scale = self.history.adjustment[row, self.history.symbols.index(symbol)]
        tables = (
            (rule_levels if of_rules else exit_levels)(self.history, symbol) if row >= 0 else []
        )
        levels = [level for table in tables for level in table.iloc[row].dropna().items()]
        told = [f"{name} stood at {price(level / scale)}" for name, level in levels]
        return f"Its {' and its '.join(told)}." if told else ""

    def _notice_words(self, symbol: str, decided: int, row: int) -> list[str]:
        """What the ledger says became of a decision. An order always waits for the next bar."""
        asset = self.history.symbols.index(symbol)
        at_decision = ("out_of_band", "in_band", "barred", "cut", "resting")
        names = [name for name in self._notices(asset, decided, decided) if name in at_decision]
        since = self._notices(asset, decided + self._delay, row)
        names += [name for name in since if name not in at_decision or name == "cut"]
        return [NOTICES[name] for name in dict.fromkeys(names) if name in NOTICES]

    def _notices(self, asset: int, first: int, last: int) -> list[str]:
        ledger = self.history.ledger
        lines = ledger[slice(*ledger["bar"].searchsorted((first, last + 1)))]
        return [self.history.events[code] for code in lines["event"][lines["asset"] == asset]]

    def _views(self, symbol: str) -> list[str]:
        return [view for view in views_of(self.history, symbol) if view in self.run.scores]

    @property
    def _delay(self) -> int:
        """The bars from a decision to its fill."""
        return int(self.history.fill != "close")

    def _row(self, time: pd.Timestamp) -> int:
        return int(self.history.time.searchsorted(time))

    def _day(self, row: int) -> str:
        return plain(self.history.time[row])


def score_text(score: float) -> str:
    return "no view" if np.isnan(score) else significant(score)


def fills_table(trades: pd.DataFrame) -> Table:
    return Table(
        "Fills", trades.set_index("time")[["symbol", "reason", *FILL_FORMATS]], FILL_FORMATS
    )


def assets_in(run: Analysis, view: str | None) -> list[str]:
    """The asset of that name, the legs of the basket, or all the assets."""
    symbols = run.history.symbols
    if view is None or view in symbols:
        return [view] if view else list(symbols)
    legs = [
        symbol for symbol in symbols if symbol in view and view in views_of(run.history, symbol)
    ]
    if not legs:
        raise unknown_symbol(view, list(dict.fromkeys([*symbols, *run.scores])))
    return sorted(legs, key=view.index)


def rows_on(run: Analysis, date: When) -> Any:
    """The bars of a date, or the one at a time."""
    time = run.history.time
    try:
        begins, ends = span_of(str(date), str(date).removesuffix(" 00:00:00"), time.tz)
    except ParameterError:
        raise ParameterError(f"explain takes a date such as 2020-03-16, not {date!r}.") from None
    instants = nanoseconds(time)
    if ends < instants[0] or begins > instants[-1]:
        raise ParameterError(
            f"{plain(date)} is outside the run, which is from {plain(time[0])} to "
            f"{plain(time[-1])}. Bars before its start only warm the strategy up."
        )
    return np.arange(instants.searchsorted(begins), instants.searchsorted(ends, "right"))

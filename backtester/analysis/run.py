"""`Analysis`: a finished run's tables, each built when first read."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis import holdings, periods, tear_sheet, trades
from backtester.analysis.cone import cone
from backtester.analysis.decomposition import Decomposition, decompose
from backtester.analysis.diagnosis import Diagnosis, diagnose
from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.game import Game
from backtester.analysis.metrics import benchmark_growth, measure, metrics
from backtester.analysis.real import real_account, real_metrics
from backtester.analysis.round_trips import round_trips, trip_summary
from backtester.analysis.signal_alone import SignalAlone
from backtester.analysis.signal_book import SignalBook
from backtester.arrays import Floats
from backtester.engine.history import History
from backtester.memory import copy_of


class Analysis:
    """Tables by bar run from the first possible decision."""

    def __init__(self, history: History, assumptions: dict[str, Any], notes: list[str]) -> None:
        self.history = history
        self.assumptions = assumptions
        """The strategy and the run's options, as plain values."""
        self.notes = tuple(notes)
        """What a reader should know: warnings about the data, an early end, ruin."""

    @property
    def capital(self) -> float:
        """The opening cash."""
        return self.history.capital

    @property
    def ruined(self) -> bool:
        """Whether the run ended because losses took the equity to zero or below."""
        return self.history.ruined

    @property
    def depleted_on(self) -> pd.Timestamp | None:
        """When a withdrawal took all that was left, and ended the run. None if none did."""
        return self.history.time[-1] if self.history.depleted else None

    @cached_property
    def real(self) -> pd.DataFrame:
        """`equity`, `value`, `returns` and `deposits` in the first bar's money; `price_level`."""
        return real_account(self.history)

    @cached_property
    def real_metrics(self) -> pd.Series:
        """Total return, annual return, volatility and worst drawdown, after inflation."""
        return real_metrics(self.real["value"].to_numpy(), self.history)

    @cached_property
    def taxes(self) -> pd.DataFrame | None:
        """Each year's gains, income, tax, and the part of that paid. None without `Taxes`."""
        if self.history.tax_returns is None:
            return None
        return pd.DataFrame(self.history.tax_returns).set_index("year").drop(columns="tax_if_sold")

    @property
    def liquidation_value(self) -> float:
        """The final equity, less all the tax that would be left to pay if everything were sold."""
        returns = self.history.tax_returns
        unpaid = 0.0 if returns is None else returns["tax_if_sold"].sum()
        return float(self.history.equity[-1] - unpaid)

    @property
    def includes_dividends(self) -> bool | None:
        """Whether returns count dividends. None where the data does not say."""
        return self.assumptions["includes_dividends"]  # type: ignore[no-any-return]

    @cached_property
    def equity(self) -> pd.Series:
        """The account's value at each close."""
        return self._by_bar(copy_of(self.history.equity), "equity")

    @cached_property
    def value(self) -> pd.Series:
        """The time-weighted value: what the equity would be without deposits."""
        return self._by_bar(copy_of(self.history.value), "value")

    @cached_property
    def benchmark(self) -> pd.Series:
        """The same capital in the benchmark, without costs."""
        return self._by_bar(benchmark_growth(self.history) * self.capital, "benchmark")

    @cached_property
    def returns(self) -> pd.Series:
        """The account's return on each bar. The first is what the opening fill cost, if any."""
        return self._by_bar(self.history.closing / self.history.opening - 1, "returns")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The signal's score at each close, by asset or by basket. NaN is no view."""
        return trades.scores(self.history).copy()

    @cached_property
    def records(self) -> pd.DataFrame:
        """What the signal passed to `bars.record`, by name and then by symbol."""
        return trades.records(self.history)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """One row a fill: its reason, shares, price, value and cost, and when it was decided."""
        return trades.trades(self.history)

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The weights decided at each close, or at the last rebalance before it."""
        return self._by_asset(self.history.targets)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The weights held at each close."""
        return self._by_asset(self.history.weights)

    @property
    def sleeves(self) -> pd.DataFrame | None:
        """Under `Sleeves`, each one's profit by bar. With "shared", they sum to the account's."""
        return self.history.sleeves

    @cached_property
    def decisions(self) -> pd.DatetimeIndex:
        """The rebalance bars. Under `Bands`, those on which a weight was outside its band."""
        if str(self.assumptions["rebalance"]).startswith("Bands"):
            times = self.ledger.loc[self.ledger["event"] == "out_of_band", "time"]
            return self.history.time[self.history.time.isin(times)]
        return self.history.time[self.history.decisions]

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """Every event that moved cash or shares, or that kept them from moving."""
        entries = self.history.ledger
        columns = {
            "time": self.history.time[entries["bar"]],
            "event": pd.Categorical.from_codes(entries["event"], pd.Index(self.history.events)),
            "symbol": pd.Categorical.from_codes(entries["asset"], pd.Index(self.history.symbols)),
        }
        return pd.DataFrame(columns | {name: entries[name] for name in ("shares", "price", "cash")})

    @cached_property
    def metrics(self) -> pd.Series:
        """Returns, risks and their ratios, annualised."""
        return metrics(self.history)

    @cached_property
    def benchmark_metrics(self) -> pd.Series:
        """The benchmark's `metrics`."""
        return pd.Series(measure(self.benchmark.to_numpy(), self.history), name="benchmark")

    def decompose(self) -> Decomposition:
        """Split the log growth into signal, sizing and friction.

        Example:
            >>> import numpy as np
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> growth = np.log(result.equity.iloc[-1] / result.capital)
            >>> bool(np.isclose(result.decompose().terms.sum(), growth))
            True
        """
        return self._decomposition

    @cached_property
    def _decomposition(self) -> Decomposition:
        return decompose(self.history, self._signal_book)

    @cached_property
    def _signal_book(self) -> SignalBook:
        return SignalBook(self.history.scheduled_bets, FillReturns.of(self.history))

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The judgements and figures that `verdict` puts into words."""
        has_fee = any(r.startswith("ManagementFee") for r in self.assumptions.get("rules", ()))
        is_proportional = self.assumptions["sizer"] == "Proportional()"
        return diagnose(self.signal_alone, self.decompose(), has_fee, is_proportional)

    @cached_property
    def signal_alone(self) -> SignalAlone:
        """The signal's own record, the same whichever sizer ran on those dates."""
        return SignalAlone(self.history, self._signal_book)

    @cached_property
    def game(self) -> Game:
        """The posterior of edge, volatility and Kelly fraction: `.strategy` and `.assets`."""
        return Game(self.history, self.decompose())

    @cached_property
    def cone(self) -> pd.DataFrame:
        """Cumulative log growth, within the 95% band for its whole path, as forecast."""
        return cone(self.history, self.decompose())

    @cached_property
    def drawdown(self) -> pd.Series:
        """How far the account is below its peak."""
        return self._by_bar(tear_sheet.drawdown(self.history.value, self.capital), "drawdown")

    @cached_property
    def worst_drawdowns(self) -> pd.DataFrame:
        """The ten deepest spells below a peak, with their dates."""
        return tear_sheet.worst_drawdowns(self.drawdown)

    @cached_property
    def monthly_returns(self) -> pd.DataFrame:
        """Returns as fractions, year × month, with a column for each whole year."""
        return tear_sheet.monthly_returns(self.history)

    @cached_property
    def _periods(self) -> periods.Periods:
        paths = [self.history.value, self.benchmark.to_numpy()]
        return periods.Periods(self.history.time, paths, self.capital)

    @cached_property
    def annual_returns(self) -> pd.DataFrame:
        """By calendar year: `strategy`, `benchmark`, and whether the run has the `whole_year`."""
        return self._periods.annual()

    @cached_property
    def rolling_returns(self) -> pd.DataFrame:
        """By day, the return a year over the last 1, 3, 5 and 10 years, as in `strategy_3y`."""
        return self._periods.rolling()

    @cached_property
    def trailing_returns(self) -> pd.DataFrame:
        """The return a year over those that the run has of the last 1, 3, 5 and 10 years."""
        return periods.trailing_returns(self.rolling_returns)

    @cached_property
    def crises(self) -> pd.DataFrame:
        """The return and the benchmark's in each named crisis that the run covers."""
        return self._periods.crises()

    @cached_property
    def _ledger_totals(self) -> holdings.LedgerTotals:
        return holdings.ledger_totals(self.history)

    @property
    def _trade_count(self) -> int:
        return int(self._ledger_totals.moves[np.isin(self.history.events, trades.FILLS)].sum())

    @cached_property
    def holdings(self) -> pd.DataFrame:
        """Each asset held: its last weight and value, its profit, and shares of return and risk."""
        return holdings.holdings(self.history, self._ledger_totals)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Between the returns of the 20 assets most held."""
        return holdings.correlations(self.history)

    @cached_property
    def income(self) -> pd.DataFrame:
        """By year: `dividends`, `interest`, and the `dividend_yield` on the mean equity."""
        rebate = self.assumptions["short_rebate"]
        return holdings.income(self.history, self._ledger_totals, rebate)

    @cached_property
    def rolling(self) -> pd.DataFrame:
        """Sharpe ratio, volatility and turnover over a year, or a quarter of a shorter run."""
        return pd.concat([tear_sheet.rolling(self.history, x) for x in tear_sheet.ROLLING], axis=1)

    @cached_property
    def exposure(self) -> pd.DataFrame:
        """Gross and net weight, and turnover, by bar."""
        return tear_sheet.exposure(self.history)

    @cached_property
    def round_trips(self) -> pd.DataFrame:
        """Each asset, pair or basket from flat to flat, and its profit after fees and dividends."""
        return round_trips(self.history)

    @cached_property
    def trip_summary(self) -> pd.DataFrame:
        """The round trips' win rate, profit factor and length: all, long and short."""
        return trip_summary(self.round_trips)

    def _by_bar(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, self.history.time, name=name, copy=False)

    def _by_asset(self, rows: Floats) -> pd.DataFrame:
        return pd.DataFrame(rows, self.history.time, list(self.history.symbols), copy=True)

"""`Setup`: bars and options, prepared once for any number of strategies."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from functools import partial
from typing import Any

import pandas as pd

from backtester.analysis.currency import currency_returns
from backtester.arrays import Ints
from backtester.contracts import Bars
from backtester.data.cleaning.history import Origin
from backtester.data.prices import Prices, Quotes
from backtester.data.wording import some
from backtester.engine.clock import Clock
from backtester.engine.extras import need_volume
from backtester.engine.history import History
from backtester.errors import BacktestWarning, DataError, LookAheadError, ParameterError
from backtester.market.calendar import are_long_bars, bar_name, is_intraday
from backtester.market.tape import Tape
from backtester.run.benchmark import (
    benchmark_marks,
    benchmark_name,
    benchmark_terms,
    equal_weights_name,
    refuse_unconverted,
)
from backtester.run.fixed import fixed_portfolio, narrowed, on_own_bars
from backtester.run.named_assets import NONE_NAMED, NamedAssets, awaited_assets
from backtester.run.notes import cautions, settlements
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.run.sleeves import NettedSleeves, SleevesClock
from backtester.run.start import (
    Columns,
    FixedPortfolioClock,
    common_stop,
    default_start,
    ended,
    half_listed,
    late_start,
)
from backtester.signals import Hold, Sleeves
from backtester.signals.adapters.per_bar import as_block_signal
from backtester.signals.adapters.weights import FixedPortfolio
from backtester.sizers import AsWeights, Proportional
from backtester.sizers.adapters.per_bar import as_block_sizer

DEFAULT_SIZER = Proportional()
DEFAULT_SIZER.is_default = True


class Setup:
    """The account may open on bar `first`, and the run ends before bar `stop`."""

    includes_dividends: bool | None = None
    currency: str | None = None  # the account's, if the prices were converted to it
    time: pd.DatetimeIndex | None = None  # the prices' own index, if there is one

    def __init__(
        self,
        symbols: tuple[str, ...],
        zone: tzinfo | None,
        options: Options,
        origins: Mapping[str, Origin] | None = None,
        named: NamedAssets = NONE_NAMED,
    ) -> None:
        if options.universe is not None:
            options.universe.check(symbols)
        self.options, self.tape = options, Tape(symbols, zone, options.config)
        self.first = self.stop = 0
        self.named = named
        self.span = options.span(zone)
        self.exchange_rates: dict[str, pd.Series[float]] = {}
        self.notes: list[str] = []
        self.data_notes: list[str] = []
        self.take_currency(origins or {})

    @classmethod
    def of(
        cls,
        prices: Prices,
        options: Options,
        named: NamedAssets = NONE_NAMED,
        keep: Iterable[str] = (),
    ) -> "Setup":
        """Fixed portfolios run on their own assets, with those to `keep` beside them."""
        if named.are_fixed:
            fixed = sorted(named.tradable)
            symbols, options = narrowed(prices.symbols, options, fixed, keep)
            prices = on_own_bars(prices, symbols, fixed)
            if not len(prices):
                raise DataError(f"There are no prices for {some(fixed)}.")
        time = prices.time
        setup = cls(prices.symbols, time.tz, options, prices.origins, named)
        setup.describe(prices)
        setup.add(prices.instants, prices.quotes, not prices.has_gaps)
        setup.refuse_missing_volume()
        setup.time = time
        if options.universe is not None and not (setup.tape.eligible & setup.tape.listed).any():
            raise DataError(
                f"The universe has no listed member from {bar_name(time[0])} to "
                f"{bar_name(time[-1])}, where the prices are. Check its dates."
            )
        if options.start is None and setup.first >= setup.stop:  # half of them are never listed
            listed = setup.tape.first_priced[setup.tape.first_priced < setup.stop]
            setup.first = half_listed(listed) if len(listed) else 0
        if setup.first >= setup.stop:
            raise ParameterError(
                f"There are no bars from {options.start or 'the start'} to "
                f"{options.end or 'the end'}. "
                f"The prices run from {bar_name(time[0])} to {bar_name(time[-1])}."
            )
        if options.end is None and prices.has_gaps:
            setup.end_with_the_data()
        return setup

    @property
    def tradable(self) -> Columns:
        named = self.named.tradable
        return [i for i, symbol in enumerate(self.tape.symbols) if symbol in named] or slice(None)

    def end_with_the_data(self) -> None:
        tape, stop, cause = self.tape, self.stop, ""
        if self.first < (common := common_stop(tape, self.tradable)) < stop:
            stop, cause = common, "where most assets' data ends"
        for last, symbol in ended(tape, self.named.needed, stop)[:1]:
            if self.first <= last:
                stop, cause = last + 1, f"with the last price of {symbol}"
        if cause:
            self.stop, when = stop, tape.bar_name(stop - 1)
            self.notes.append(f"The run ends on {when}, {cause}. Set end= to go further.")

    def refuse_ended(self, stop: int) -> None:
        """Orders and futures must not leave out an asset that the strategy needs."""
        for last, symbol in ended(self.tape, self.named.needed, stop):
            raise DataError(
                f"The strategy needs {symbol}, whose prices end on {self.tape.bar_name(last)}. "
                "Load newer prices for it, or leave it out."
            )

    def take_currency(self, origins: Mapping[str, Origin]) -> None:
        """Keep any exchange rates. The default cash rate and inflation are for US dollars only."""
        tape, options = self.tape, self.options
        self.rates = options.rates.for_assets(tape.symbols, origins)
        inflation = options.config.inflation.for_assets(tape.symbols, origins)
        if inflation is not tape.config.inflation:
            tape.config = tape.config._replace(inflation=inflation)
        for symbol, origin in origins.items():
            if (rates := origin.exchange_rates) is not None:
                if symbol in self.exchange_rates:  # a stream is primed in parts
                    rates = rates.combine_first(self.exchange_rates[symbol])
                self.exchange_rates[symbol], self.currency = rates, origin.currency

    def describe(self, prices: Prices) -> None:
        """Take in what is known about these prices, other than their bars and currency."""
        config, universe = self.options.config, self.options.universe
        if prices.exchanges and len(set(prices.exchanges.values())) > 1:
            if config.fill == "close":
                refuse_staggered_closes(prices)
            self.tape.has_staggered_closes = True
        self.includes_dividends, notes = prices.includes_dividends, [*prices.notes]
        for rule in config.rules:
            traded = [s for s in prices.symbols if not (universe and s in universe.watch)]
            notes += rule.check_prices(prices, traded)
        for note in notes:
            if note not in self.data_notes:
                self.data_notes.append(note)

    def add(self, instants: Ints, quotes: Quotes, is_whole: bool = False) -> None:
        tape, rates, (begins, ends) = self.tape, self.rates, self.span
        intraday = rates.depends_on_bar_length and (
            tape.is_intraday or is_intraday(instants, tape.zone)
        )
        has_begun = self.first < tape.length
        tape.append(instants, quotes, rates.known(instants, tape.zone, intraday), is_whole)
        if self.options.start is not None:
            self.first += int(instants.searchsorted(begins))
        elif (tape.has_gaps or self.options.universe) and not has_begun:
            self.first = default_start(tape, self.tradable, self.first)
        self.stop += (
            len(instants) if self.options.end is None else int(instants.searchsorted(ends, "right"))
        )
        if not self.options.states_fill and (fill := default_fill(tape)) != tape.config.fill:
            tape.config = tape.config._replace(fill=fill)

    def redated(self, instants: Ints, zone: tzinfo | None) -> "Setup":
        """The same bars under other times."""
        setup = Setup(self.tape.symbols, zone, self.options, named=self.named)
        setup.includes_dividends, setup.data_notes = self.includes_dividends, self.data_notes
        setup.rates, setup.currency = self.rates, self.currency
        setup.tape.config = setup.tape.config._replace(inflation=self.tape.config.inflation)
        setup.exchange_rates = self.exchange_rates
        if len(instants):
            setup.add(instants, self.tape.quotes())
        return setup

    def refuse_missing_volume(self) -> None:
        for asset in need_volume(self.options.config, self.tape.symbols):
            volume = self.tape.quoted_or_empty("volume")
            is_priced = self.tape.first_priced[asset] < self.stop
            is_priced = is_priced and self.tape.eligible[:, asset].any()
            if is_priced and not (len(volume) and (volume[:, asset] > 0).any()):
                raise DataError(
                    f"VolumeCap and impact_bps need volumes, and {self.tape.symbols[asset]} has "
                    "none. Give prices that have them, or leave those out."
                )

    def clock(self, signal: object, sizer: object, is_live: bool = False) -> Clock:
        """A clock at its first bar, with copies of the signal and the sizer."""
        kind: type[Clock] = Clock
        if weights := fixed_portfolio(signal, sizer):
            sizer = AsWeights() if sizer is None or isinstance(signal, Hold) else sizer
            signal = FixedPortfolio(weights)
            if self.options.start is None and any(weights.values()):
                kind = FixedPortfolioClock
        elif isinstance(signal, Sleeves):
            signal = NettedSleeves(signal, partial(self.clock, is_live=is_live))
            sizer, kind = AsWeights() if sizer is None else sizer, SleevesClock
        block_signal = as_block_signal(signal)
        block_sizer = as_block_sizer(DEFAULT_SIZER if sizer is None else sizer)
        clock = kind(self.tape, block_signal, block_sizer, self.options.capital)
        if weights and isinstance(clock, FixedPortfolioClock):
            clock.assets = [self.tape.place[symbol] for symbol in weights if weights[symbol]]
        block_signal.preview(None if is_live else Bars(self.tape, self.stop))
        return clock

    def narrow_benchmark(self, history: History) -> str | None:
        """Leave out of the default benchmark what the strategy can never hold. Return its name."""
        tape, universe = self.tape, self.options.universe
        if len(tape.symbols) == 1 or self.options.benchmark is not None:
            return None
        named = self.named.tradable
        if not named or (universe and universe.table is not None):
            return None
        traded = [s for s in tape.symbols if not (universe and s in universe.watch)]
        kept = [symbol for symbol in traded if symbol in named]
        if not 0 < len(kept) < len(traded):
            return None
        columns = [tape.place[symbol] for symbol in kept]
        history.benchmark_marks = tape.last_close[history.signal_bars].take(columns, axis=1)
        return equal_weights_name(kept)

    def result(self, clock: Clock) -> Result:
        options, tape, history = self.options, self.tape, clock.history(self.first)
        bars = history.bars
        history.rankings = [log.ranking(bars.start) for log in clock.recorder.rankings if log.bars]
        if clock.recorder.tables:
            history.records = clock.recorder.between(bars.start, bars.stop)
        if self.time is not None:
            is_whole = bars.stop - bars.start == len(self.time)
            history.time = self.time.view() if is_whole else self.time[bars]
        if isinstance(clock, SleevesClock):
            history.sleeves = clock.signal.profits(history)
        notes = self.warn(clock, history)
        if self.currency:
            refuse_unconverted(options.benchmark, tape, self.currency)
            history.currency_returns = currency_returns(history, self.exchange_rates)
        if options.benchmark is not None:
            history.benchmark_marks = benchmark_marks(
                options.benchmark, tape, history.signal_bars, history.rows
            )
        assumptions = self.assumptions(clock, self.narrow_benchmark(history))
        notes = self.data_notes + notes + settlements(clock) + self.rates.notes(tape.instants[bars])
        return Result(history, assumptions, notes)

    def warn(self, clock: Clock, history: History) -> list[str]:
        """Of whatever in the run its user is unlikely to expect. Return the warnings' text."""
        options, tape, bars = self.options, self.tape, history.bars
        notes = self.notes + clock.notes() + cautions(clock)
        if bars.start and options.start is None:
            notes += late_start(clock, bars.start, self.first, awaited_assets(clock.signal))
        if options.universe is not None and not isinstance(clock.signal, FixedPortfolio):
            notes += options.universe.notes(tape, bars)
        if self.rates.depends_on_bar_length:
            notes += self.rates.check_cover(history.time, tape.instants[bars], tape.is_intraday)
        for note in notes:
            warnings.warn(note, BacktestWarning, stacklevel=4)
        return notes

    def assumptions(self, clock: Clock, own_benchmark: str | None) -> dict[str, Any]:
        options, config, tape = self.options, self.options.config, self.tape
        benchmark, universe = options.benchmark, options.universe
        assumptions = {
            "signal": repr(clock.signal),
            "sizer": repr(clock.sizer),
            "fill": tape.config.fill,
            "rebalance": config.rebalance.label,
            **vars(config.costs),
            "dividends": config.dividends,
            "rules": list(map(repr, config.rules)),
            "cash_rate": self.rates.stated,
            "inflation": tape.config.inflation.stated,
            "capital": options.capital,
            "benchmark": own_benchmark or benchmark_name(benchmark, tape.symbols, universe),
        }
        if benchmark is not None:
            assumptions |= benchmark_terms(benchmark)
        if universe:
            assumptions |= universe.assumptions()
        assumptions["includes_dividends"] = self.includes_dividends
        if self.currency:
            assumptions["currency"] = self.currency
        return assumptions


def default_fill(tape: Tape) -> str:
    """The real delay after a weekly or monthly close is hours, so the next one is too late."""
    return "close" if "open" not in tape.given and are_long_bars(tape.instants) else "next"


def refuse_staggered_closes(prices: Prices) -> None:
    """A decision taken at the later close cannot be filled at the earlier one."""
    first, second, *_ = {exchange: symbol for symbol, exchange in prices.exchanges.items()}.values()
    raise LookAheadError(
        f'{first} and {second} close at different times, so fill="close" would trade one on news '
        'that came after its close. Use fill="next".'
    )

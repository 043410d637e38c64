"""The base of every signal whose scores a user wrote, which tests them for look-ahead."""

from copy import copy

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Views
from backtester.data.prices import Quotes
from backtester.errors import BacktestError, LookAheadError
from backtester.market.tape import Tape
from backtester.signals.adapters.weights import WeightsCheck
from backtester.signals.checks.lookahead import MIN_ROWS, LookAheadTest, Predictor

MEND = (
    "Read prices only from what the signal is given, and date other data by when it was known. "
    "If the leak is meant, pass allow_lookahead=True (--allow-lookahead)."
)
SHIFT = 64  # bars; further than any move that is tested


class AuditedSignal(BlockSignal):
    """A backtest is tested at its end, and a stream whenever its length doubles."""

    name: str
    allow_lookahead = False

    def start(self, bars: Bars) -> None:
        self.is_trusted = self.allow_lookahead or bars.config.allow_lookahead
        self.blocks: list[Floats] = []
        self.weights_check = WeightsCheck(self.name)
        self.tested, self.last_bar = MIN_ROWS, 0
        self.suspicions: list[str] = []

    def preview(self, bars: Bars | None) -> None:
        self.last_bar = 0 if bars is None else len(bars)

    def views(self, bars: Bars, first: int) -> Views:
        raise NotImplementedError

    def audited(self, views: Views, bars: Bars) -> Floats:
        """What is tested of the latest `views`, time × asset."""
        return by_asset(views, bars)

    def on_block(self, bars: Bars, first: int) -> Views:
        views = self.views(bars, first)
        self.weights_check.read(views, bars)
        if not self.is_trusted:
            self.blocks.append(self.audited(views, bars))
            if len(bars) >= (self.last_bar or 2 * self.tested):
                self.audit(bars)
        return views

    def remarks(self, bars: Bars) -> list[str]:
        remarks = self.weights_check.remarks()
        if self.is_trusted:
            return [*remarks, f"Look-ahead is allowed, so {self.name} was not tested for it."]
        self.audit(bars)
        return remarks + self.suspicions

    def audit(self, bars: Bars) -> None:
        if len(bars) <= self.tested or not self.blocks:
            return
        score = self.scores_so_far(bars)
        test = LookAheadTest(score, len(bars) - len(score), bars.last_close)
        if (found := test.find()) and not self.is_explained_by_prices(bars, test, *found):
            raise LookAheadError(f"{describe(self.name, bars, test, *found)} {MEND}")
        self.suspicions = []
        if (found := test.suspect()) and not self.is_explained_by_prices(bars, test, *found):
            self.suspicions.append(
                f"{self.name} may look ahead: {prediction(bars, test, found[0])} with a "
                f"correlation of {found[1]:.2f}. Check that each score is dated when it was known. "
                'Look for resample("MS").last() or a centred window.'
            )
        self.tested = len(bars)
        if self.last_bar:
            self.blocks = []

    def scores_so_far(self, bars: Bars) -> Floats:
        return self.blocks[0] if len(self.blocks) == 1 else np.concatenate(self.blocks)

    def is_explained_by_prices(
        self, bars: Bars, test: LookAheadTest, found: Predictor, correlation: float
    ) -> bool:
        """Whether it predicts about as well when every price is moved to an earlier date.

        A signal that reads only its bars does, however strong it is. Data from elsewhere stays
        on its own dates, and so no longer predicts.
        """
        shifted, again = with_later_prices(bars), copy(self)
        try:
            again.start(shifted.until(0))
            again.preview(shifted)
            score = again.audited(again.views(shifted, 0), shifted).astype(float)
        except BacktestError:
            return False
        retest = LookAheadTest(score, 0, shifted.last_close, test.spans)
        return bool(retest.correlation[found] > 0.75 * correlation)


def with_later_prices(bars: Bars) -> Bars:
    """The same dates, each with the prices of some bars later."""
    shift = min(SHIFT, len(bars) // 4)
    return excerpt(bars, dates=slice(-shift), prices=slice(shift, None))


def excerpt(bars: Bars, dates: slice, prices: slice) -> Bars:
    """New bars, from some of the dates and as many of the prices."""
    fields = ("close", "open", "high", "low", "volume")
    quotes = Quotes(*(getattr(bars, field)[prices] for field in fields))
    tape = Tape(bars.symbols, bars.zone, bars.config)
    tape.append(bars.instants[dates], quotes, bars.cash_rate[prices])
    return Bars(tape, tape.length)


def by_asset(views: Views, bars: Bars) -> Floats:
    return views.score if views.legs is None else views.to_assets(views.score, len(bars.symbols))


def describe(
    name: str, bars: Bars, test: LookAheadTest, found: Predictor, correlation: float
) -> str:
    return (
        f"{name} looks ahead: {prediction(bars, test, found)} too well to have been known. "
        f"Their correlation is {correlation:.2f}."
    )


def prediction(bars: Bars, test: LookAheadTest, found: Predictor) -> str:
    begin, end = test.spans[found.span]
    when = f"over the next {end} bars" if end - begin > 1 else f"{end} bar(s) later"
    whose = (*bars.symbols, "the assets")[found.asset]
    return (
        f"{('its scores', 'the changes in its scores')[found.feature]} predict "
        f"the {'relative ' * found.relative}move of {whose} {when}"
    )

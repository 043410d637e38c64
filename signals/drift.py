"""Each asset's past mean return, shrunk towards the market's equilibrium."""

import numpy as np

from backtester.arrays import Flags, Floats, Record, Records
from backtester.compiled import kernel, step
from backtester.contracts import Bars, BlockSignal, Views
from backtester.errors import number
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe, posterior_sharpe

MIN_RETURNS, MIN_MONTHLY_RETURNS = 20, 12
HALF_LIFE = 0.25  # years, by default
SHORTEST_HALF_LIFE, LONGEST_HALF_LIFE = 12, 630  # bars, by default

# Totals, and discounted sums. `pending` is what has passed since the asset's last return.
ASSET = np.dtype(
    [
        *((name, "f8") for name in ("returns", "bars", "excess")),
        *((name, "f8") for name in ("weight", "squares", "market_squares", "products")),
        *((name, "f8") for name in ("pending_bars", "pending_cash", "pending_market")),
    ]
)
MARKET = np.dtype([(name, "f8") for name in ("returns", "weight", "squares", "bars", "earned")])


class Drift(BlockSignal):
    """Forecasts each asset's past mean return, shrunk towards its share of the market's premium.

    The market is equal weights in the listed assets. An asset's share is its beta.

    Args:
        prior_sharpe: The prior's standard deviation for the annual Sharpe ratio that the assets
            together offer beyond the market's. At the default of 0.5, a history counts for half
            once it has four years for each listed asset.
        half_life: The half-life of the variances and betas, in bars. The default, None, is a
            quarter of a year: 63 daily bars, and from 12 to 630 of other lengths.
        market_sharpe: The annual Sharpe ratio expected of the market before any of its returns
            are seen. Default 0.4.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Drift
        >>> from backtester.sizers import Kelly
        >>> result = backtest(sample()[["JPM", "KO"]], Drift(), Kelly(), rebalance="monthly")
        >>> bool(result.targets.iloc[-1].sum() > 0)
        True
    """

    warmup = MIN_RETURNS + 1

    def __init__(
        self,
        prior_sharpe: float = 0.5,
        half_life: float | None = None,
        *,
        market_sharpe: float = MARKET_SHARPE,
    ) -> None:
        number("Drift's prior_sharpe", prior_sharpe, at_least=1e-6, at_most=1e6)
        if half_life is not None:
            number("Drift's half_life", half_life, at_least=1)
        self.prior_sharpe, self.half_life = prior_sharpe, half_life
        self.market_sharpe = checked_market_sharpe(market_sharpe)

    def start(self, bars: Bars) -> None:
        self.assets, self.market = np.zeros(len(bars.symbols), ASSET), np.zeros(1, MARKET)

    def on_block(self, bars: Bars, first: int) -> Views:
        per_year, cash = bars.bars_per_year[first:], bars.rate_per_bar[first:]
        growth, settings = bars.growth(first), (float(self.prior_sharpe), self.market_sharpe)
        mean, variance = np.empty(growth.shape), np.empty(growth.shape)
        market = (growth, bars.last_close[first:], bars.eligible[first:], cash, per_year)
        state = (self.assets, self.market)
        forecast(market, *settings, float(self.half_life or 0), state, (mean, variance))
        return Views(mean / variance, mean + cash[:, None], variance)


@kernel
def forecast(
    data: tuple[Floats, Floats, Flags, Floats, Floats],
    prior_sharpe: float,
    market_sharpe: float,
    half_life: float,
    state: tuple[Records, Records],
    moments: tuple[Floats, Floats],
) -> None:
    """Fill in the excess means and the variances. A `half_life` of zero is the default."""
    growth, last_close, eligible, cash, per_year = data
    (assets, markets), (mean, variance) = state, moments
    market, year, decay = markets[0], 0.0, 0.0
    for bar in range(len(growth)):
        if per_year[bar] != year:
            year = per_year[bar]
            default = min(max(HALF_LIFE * year, SHORTEST_HALF_LIFE), LONGEST_HALF_LIFE)
            decay = 0.5 ** (1 / (half_life or default))
        listed, market_return = equal_weights(growth[bar], last_close[bar], eligible[bar], assets)
        market_excess = market_return - cash[bar] if listed else 0.0
        if listed:
            update_market(market, market_excess, decay)
        sharpe = posterior_sharpe(market_sharpe, market.earned, market.bars, year)
        premium = sharpe * np.sqrt(market.squares / market.weight)
        prior_bars = max(listed, 1) * year / prior_sharpe**2
        needed = min(max(round(year), MIN_MONTHLY_RETURNS), MIN_RETURNS)
        for place in range(len(assets)):
            asset = assets[place]
            update_asset(asset, growth[bar, place] - 1, cash[bar], market_excess, decay)
            mean[bar, place] = variance[bar, place] = np.nan
            is_ready = asset.returns >= needed and market.returns >= MIN_RETURNS
            if is_ready and asset.squares > 1e-20 and not np.isnan(last_close[bar, place]):
                prior = premium * asset.products / max(asset.market_squares, 1e-300)
                mean[bar, place] = (asset.excess + prior * prior_bars) / (asset.bars + prior_bars)
                variance[bar, place] = asset.squares / asset.weight


@step
def equal_weights(
    growth: Floats, last_close: Floats, eligible: Flags, assets: Records
) -> tuple[int, float]:
    """The number of eligible, listed assets with a return so far, and their mean return."""
    listed, total = 0, 0.0
    for place in range(len(assets)):
        if not eligible[place]:
            continue
        if not np.isnan(growth[place]):
            listed, total = listed + 1, total + growth[place] - 1
        elif assets[place].returns and not np.isnan(last_close[place]):
            listed += 1
    return listed, total / max(listed, 1)


@step
def update_market(market: Record, excess: float, decay: float) -> None:
    if market.returns >= MIN_RETURNS and market.squares > 1e-20:
        market.earned += excess / np.sqrt(market.squares / market.weight)
        market.bars += 1
    market.returns += 1
    market.squares = decay * market.squares + excess**2
    market.weight = decay * market.weight + 1


@step
def update_asset(asset: Record, latest: float, cash: float, market: float, decay: float) -> None:
    """A return counts for all the bars since the last, so moments are per unit of time."""
    if np.isnan(latest):
        if asset.returns:
            asset.pending_bars += 1
            asset.pending_cash += cash
            asset.pending_market += market
        return
    bars, excess = asset.pending_bars + 1, latest - cash - asset.pending_cash
    market += asset.pending_market
    if asset.pending_bars:
        decay **= bars
        asset.pending_bars = asset.pending_cash = asset.pending_market = 0.0
    asset.returns += 1
    asset.bars += bars
    asset.excess += excess
    asset.weight = decay * asset.weight + bars
    asset.squares = decay * asset.squares + excess**2
    asset.market_squares = decay * asset.market_squares + market**2
    asset.products = decay * asset.products + excess * market

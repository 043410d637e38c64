"""`backtest`: from prices, a signal and a sizer to a `Result`."""

from typing import Any, Unpack

from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import load
from backtester.options import RunOptions, lists_run_options
from backtester.run.named_assets import NamedAssets
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.run.setup import Setup


@lists_run_options
def backtest(
    prices: Any, signal: AnySignal, sizer: AnySizer | None = None, **options: Unpack[RunOptions]
) -> Result:
    """Trade `signal`, sized by `sizer`, through `prices`.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: What is expected: a `Signal`, a function of `bars`, or weights by symbol.
        sizer: How much to bet: a `Sizer`, or a function. The default is `Proportional()`.
        {options}

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> result = backtest(sample()[["KO", "PEP"]], Momentum(126), rebalance="monthly")
        >>> list(result.weights.columns)
        ['KO', 'PEP']
    """
    checked = Options(**options)
    setup = Setup.of(load(prices), checked, NamedAssets.of(signal, sizer))
    clock = setup.clock(signal, sizer)
    clock.run(setup.first, setup.stop)
    return setup.result(clock)

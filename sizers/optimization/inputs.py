"""Reading the moments that a user gives to `solve`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.risk import regularised


def read_inputs(
    mean: Any, cov: Any, rate: float, current: Any
) -> tuple[Moments, Floats, pd.Index | None, bool]:
    """The moments, the weights held, the labels if any, and whether `cov` is singular."""
    mean = pd.Series(mean) if isinstance(mean, Mapping) else mean
    labels = next((x.index for x in (mean, cov) if isinstance(x, pd.Series | pd.DataFrame)), None)
    if isinstance(cov, pd.DataFrame) and labels is not None:
        if not (labels.is_unique and set(labels) == set(cov.index) == set(cov.columns)):
            raise ParameterError("mean and both sides of cov must name the same assets, once each.")
        cov = cov.loc[labels, labels]
    covariance = finite("cov", cov, dimensions=2)
    assets = len(covariance)
    means = np.zeros(assets) if mean is None else finite("mean", mean, dimensions=1)
    held = weights_held(current, labels, assets)
    if not (
        assets and covariance.shape == (assets, assets) and means.shape == held.shape == (assets,)
    ):
        raise ParameterError(
            f"The sizes differ: mean is {means.shape}, cov is {covariance.shape} and current is "
            f"{held.shape}. For n assets they must be (n,), (n, n) and (n,)."
        )
    volatility, correlation, singular = split_covariance(covariance)
    known, rates = np.ones((1, assets), bool), np.array([number("rate", rate)])
    excess = means[None] - rates
    moments = Moments(known, excess, excess, rates, volatility[None], correlation, known * 1.0)
    return moments, held, labels, singular


def read_scenarios(returns: Any, probabilities: Any) -> tuple[Floats, Floats, pd.Index | None]:
    """The returns as outcome × asset, their probabilities, and the labels if any."""
    labels = returns.columns if isinstance(returns, pd.DataFrame) else None
    outcomes = finite("returns", returns, dimensions=1)
    if not outcomes.size or outcomes.ndim > 2:
        raise ParameterError("returns must have a row per outcome and a column per asset.")
    count = len(outcomes)
    outcomes = outcomes.reshape(count, -1)
    probabilities = np.ones(count) / count if probabilities is None else probabilities
    probabilities = finite("probabilities", probabilities, dimensions=1)
    if (
        probabilities.shape != (count,)
        or (probabilities < 0).any()
        or abs(probabilities.sum() - 1) > 1e-9
    ):
        raise ParameterError("Give each outcome a probability, such that they sum to one.")
    return outcomes, probabilities, labels


def symbols_of(labels: pd.Index | None, assets: int) -> list[str]:
    """Without labels, limits name assets by their place: 0, 1, and so on."""
    return [str(label) for label in (range(assets) if labels is None else labels)]


def weights_held(current: Any, labels: pd.Index | None, assets: int) -> Floats:
    if current is None:
        return np.zeros(assets)
    if isinstance(current, Mapping | pd.Series) and labels is not None:
        current = pd.Series(current, dtype=float)
        if len(unknown := current.index.difference(labels)):
            raise ParameterError(f"current holds {unknown[0]!r}, which mean and cov do not name.")
        current = current.reindex(labels, fill_value=0.0)
    return finite("current", current, dimensions=1)


def split_covariance(covariance: Floats) -> tuple[Floats, Floats, bool]:
    if (np.diag(covariance) <= 0).any():
        asset = np.diag(covariance).argmin()
        raise ParameterError(f"cov gives asset {asset} no variance. Leave it out: cash is `rate`.")
    volatility = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(volatility, volatility)
    try:
        if not np.allclose(correlation, correlation.T, atol=1e-8):
            raise np.linalg.LinAlgError
        correlation, singular = regularised(correlation[None])
    except np.linalg.LinAlgError:
        raise ParameterError(
            "cov is not symmetric and positive semi-definite. Estimate all of it on the same bars."
        ) from None
    return volatility, correlation, singular


def finite(name: str, values: Any, dimensions: int) -> Floats:
    try:
        array = np.array(values, dtype=float, ndmin=dimensions)
    except (TypeError, ValueError):
        raise ParameterError(f"{name} must hold numbers, not {values!r:.60}.") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ParameterError(f"{name} is missing or infinite at {place}. Leave that asset out.")
    return array

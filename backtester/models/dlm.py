"""The dynamic linear model with discounting and unknown variance (Tang, appendix B)."""

import math
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import kernel, step
from backtester.errors import DataError, ParameterError, number, whole

VAGUE_COVARIANCE = 1e4
VAGUE_DOF = 1e-9
# Discounting inflates without limit a coefficient that the data says nothing about, until
# rounding destroys the others. It stops at this multiple of the prior.
MAX_INFLATION = 1e6


def dlm_fields(size: int) -> list[tuple[Any, ...]]:
    """The state of a model with `size` coefficients, as fields of a record."""
    scalars = ("discount", "ceiling", "dof", "variance", "location", "inflation")
    vectors = ("mean", "regressors", "gain", "growth")
    return [
        *((name, "f8") for name in scalars),
        *((name, "f8", (size,)) for name in vectors),
        ("covariance", "f8", (size, size)),  # in units of `variance`
    ]


def set_prior(states: Records, discount: float, covariance: float = VAGUE_COVARIANCE) -> None:
    states["discount"], states["ceiling"] = discount, MAX_INFLATION * covariance
    states["covariance"] = covariance * np.eye(states["mean"].shape[-1])
    states["dof"], states["variance"], states["regressors"] = VAGUE_DOF, 1.0, 1.0


@step
def predict(dlm: Record) -> None:
    """Set the forecast's `location` and `inflation` (Tang's Q), given `regressors`."""
    size, root = len(dlm.mean), dlm.discount**-0.5
    for i in range(size):
        dlm.growth[i] = root if dlm.covariance[i, i] < dlm.ceiling else 1.0
    dlm.location, dlm.inflation = 0.0, 1.0
    for i in range(size):
        gain = 0.0
        for j in range(size):
            gain += dlm.covariance[i, j] * dlm.growth[j] * dlm.regressors[j]
        dlm.gain[i] = gain * dlm.growth[i]
        dlm.location += dlm.regressors[i] * dlm.mean[i]
        dlm.inflation += dlm.regressors[i] * dlm.gain[i]


@step
def correct(dlm: Record, observed: float) -> float:
    """Learn from what followed `predict`. Return the residual about the updated mean."""
    error, shrink = observed - dlm.location, 1 / dlm.inflation
    for i in range(len(dlm.mean)):
        dlm.mean[i] += dlm.gain[i] * error * shrink
        for j in range(len(dlm.mean)):
            grown = dlm.covariance[i, j] * (dlm.growth[i] * dlm.growth[j])
            dlm.covariance[i, j] = grown - dlm.gain[i] * dlm.gain[j] * shrink
    kept = dlm.discount * dlm.dof
    dlm.variance = (kept * dlm.variance + error * error * shrink) / (kept + 1)
    dlm.dof = kept + 1
    return float(error * shrink)


@kernel
def run_filter(
    states: Records, y: Floats, x: Floats, forecasts: Floats, means: Floats, deviations: Floats
) -> None:
    dlm = states[0]
    for row in range(len(y)):
        for i in range(1, len(dlm.mean)):
            dlm.regressors[i] = x[row, i - 1]
        predict(dlm)
        forecasts[0, row] = dlm.location
        forecasts[1, row] = np.sqrt(dlm.variance * dlm.inflation)
        forecasts[2, row] = dlm.discount * dlm.dof
        if not np.isnan(y[row] - dlm.location):
            correct(dlm, y[row])
        for i in range(len(dlm.mean)):
            means[row, i] = dlm.mean[i]
            deviations[row, i] = np.sqrt(dlm.variance * dlm.covariance[i, i])


class StudentT(NamedTuple):
    """A forecast as Student's t distribution, or an array of them.

    Args:
        location: The centre, in y's units.
        scale: The scale, in y's units.
        dof: The degrees of freedom.

    Example:
        >>> from backtester.models import StudentT
        >>> low, high = StudentT(location=0, scale=1, dof=10).interval()
        >>> round(float(high), 2)
        2.23
    """

    location: Any
    scale: Any
    dof: Any

    def interval(self, level: float = 0.95) -> Any:
        """The low and high ends of the central interval.

        Args:
            level: The probability that it holds. The default is 0.95.
        """
        from scipy.stats import t

        return t.interval(level, self.dof, self.location, self.scale)


class Filtered(NamedTuple):
    """For each observation, the forecast made before it and the coefficients after it."""

    forecast: StudentT
    mean: Floats  # observation × coefficient, the level first
    scale: Floats


class DLM:
    """y = level + x·slopes + noise, where the coefficients drift and the noise's size is unknown.

    With no `regressors` it is the local level model. An observation with a NaN changes nothing.

    Args:
        half_life: The observations over which the past loses half its weight. The default is 80.
        regressors: The count of x's columns. The default is 0.
        discount: The weight kept at each observation, in place of `half_life`. At 1 the model is
            least squares. The default, None, takes it from `half_life`.
        mean: The prior mean of the level and the slopes. The default is 0.
        covariance: The prior variance of each coefficient, as a multiple of the noise's. The
            default, 10,000, is vague.
        variance: The prior estimate of the noise's variance, in y's units squared. The default
            is 1.
        dof: The observations that this estimate is worth. The default is 1e-9.

    Example:
        >>> from backtester.models import DLM
        >>> dlm = DLM(regressors=1, discount=1)
        >>> _ = dlm.filter([3, 5, 7, 9], [1, 2, 3, 4])
        >>> dlm.mean.round(2).tolist(), round(dlm.forecast(5).location, 2)
        ([1.0, 2.0], 11.0)
    """

    def __init__(
        self,
        half_life: float = 80,
        regressors: int = 0,
        *,
        discount: float | None = None,
        mean: Any = 0.0,
        covariance: float = VAGUE_COVARIANCE,
        variance: float = 1.0,
        dof: float = VAGUE_DOF,
    ) -> None:
        self.regressors = whole("regressors", regressors, at_least=0, at_most=100)
        if discount is None:
            hint = "discount=1 forgets nothing."
            discount = 0.5 ** (1 / number("half_life", half_life, above=0.1, hint=hint))
        self.discount = number("discount", discount, above=0, at_most=1)
        self._states = np.zeros(1, np.dtype(dlm_fields(self.regressors + 1), align=True))
        set_prior(self._states, self.discount, number("covariance", covariance, above=0))
        self._states["variance"] = number("variance", variance, above=0)
        self._states["dof"] = number("dof", dof, above=0)
        means = [number("mean", each) for each in np.ravel(mean).tolist()]
        if len(means) not in (1, self.regressors + 1):
            raise ParameterError(f"mean takes the level, then {self.regressors} slope(s).")
        self._states["mean"] = means

    @property
    def mean(self) -> Floats:
        """The level, then the slopes."""
        return np.array(self._states["mean"][0], float)

    @property
    def covariance(self) -> Floats:
        """The scale matrix of the coefficients' Student-t posterior."""
        return np.array(self._states["covariance"][0] * self.variance, float)

    @property
    def variance(self) -> float:
        """The estimate of the noise's variance."""
        return float(self._states["variance"][0])

    @property
    def dof(self) -> float:
        """The observations that `variance` is worth."""
        return float(self._states["dof"][0])

    def forecast(self, x: Any = ()) -> StudentT:
        """The distribution of the next observation.

        Args:
            x: Its regressors. The default is none.
        """
        return self.update(math.nan, x)

    def update(self, y: float, x: Any = ()) -> StudentT:
        """Learn from one observation, and return the forecast that was made of it.

        Args:
            y: The observed value.
            x: Its regressors. The default is none.
        """
        return StudentT(*(float(part[0]) for part in self.filter([y], [x]).forecast))

    def filter(self, y: Any, x: Any = None) -> Filtered:
        """`update` with each observation in turn.

        Args:
            y: The observed values.
            x: Their regressors, a row for each. The default is none.
        """
        y, x = self._checked(y, x)
        forecasts, (means, scales) = np.empty((3, len(y))), np.empty((2, len(y), x.shape[1] + 1))
        run_filter(self._states, y, x, forecasts, means, scales)
        return Filtered(StudentT(*forecasts), means, scales)

    def _checked(self, y: Any, x: Any) -> tuple[Floats, Floats]:
        if hasattr(y, "reindex") and hasattr(x, "reindex"):  # pandas objects meet by label
            x = x.reindex(y.index)
        try:
            y, x = np.array(y, float), np.array(() if x is None else x, float, order="C")
        except (TypeError, ValueError):
            raise DataError("The DLM takes numbers, with NaN for one that is missing.") from None
        if y.ndim != 1 or x.size != len(y) * self.regressors or (x.size and len(x) != len(y)):
            raise DataError(
                f"This DLM takes one y and {self.regressors} regressor(s) an observation, not y of "
                f"shape {y.shape} with x of shape {x.shape}. Set regressors= to match."
            )
        if np.isinf(y).any() or np.isinf(x).any():
            raise DataError("The DLM was given infinity. Use NaN for a missing observation.")
        return y, x.reshape(len(y), self.regressors)

"""Common pointwise likelihoods, for `Observations` and `particle_filter`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from smoothda._utils.arrays import Floats, convert_to_floats, validate_positive
from smoothda._utils.labels import AxisLabels, broadcast_to_labels, get_axis_labels


def _validate_scale(name: str, values: ArrayLike) -> Floats:
    array = convert_to_floats(name, values)
    if (array <= 0).any() or np.isinf(array).any() or np.isnan(array).all():
        raise ValueError(f"{name} must be positive and finite, got {np.min(array):g}")
    return array


class _Normal:
    def __init__(self, variance: ArrayLike) -> None:
        self.scale = np.sqrt(_validate_scale("noise", variance))

    def __call__(self, values: Floats, prediction: Floats) -> Floats:
        return -0.5 * ((values - prediction) / self.scale) ** 2 - np.log(math.sqrt(2 * math.pi) * self.scale)

    def compute_log_cdf(self, errors: Floats) -> Floats:
        return special.log_ndtr(errors / self.scale)

    def rvs(self, prediction: Floats, random_state: np.random.Generator) -> Floats:
        return random_state.normal(prediction, self.scale)


class StudentT:
    """Errors with Student's t distribution, which outliers hardly influence.

    Parameters
    ----------
    degrees_of_freedom : float
        The smaller it is, the heavier are the tails. A common choice is 4.
    scale : float, or array of the values' shape
        The scale of the errors, which is close to their sd without the outliers.
    """

    def __init__(self, degrees_of_freedom: float, scale: ArrayLike) -> None:
        self.degrees_of_freedom = validate_positive("degrees_of_freedom", degrees_of_freedom)
        self.scale = _validate_scale("scale", scale)
        self._labelled_scale = scale
        self.has_labels = get_axis_labels(scale) is not None

    def align_to_axes(self, axes: list[AxisLabels]) -> StudentT:
        return StudentT(self.degrees_of_freedom, broadcast_to_labels("scale", self._labelled_scale, axes))

    def __call__(self, values: Floats, prediction: Floats) -> Floats:
        nu = self.degrees_of_freedom
        log_normaliser = special.betaln(nu / 2, 0.5) + np.log(math.sqrt(nu) * self.scale)
        return -(nu + 1) / 2 * np.log1p(((values - prediction) / self.scale) ** 2 / nu) - log_normaliser

    def compute_log_cdf(self, errors: Floats) -> Floats:
        return np.log(special.stdtr(self.degrees_of_freedom, errors / self.scale))

    def rvs(self, prediction: Floats, random_state: np.random.Generator) -> Floats:
        """Draw values given `prediction`. The name and the arguments are those of SciPy's distributions."""
        return prediction + self.scale * random_state.standard_t(self.degrees_of_freedom, prediction.shape)


class Censored:
    """Values that an instrument clips. A value at or beyond a bound says only that the bound was reached.

    Parameters
    ----------
    noise : float, array of the values' shape, or StudentT
        The variance of Gaussian errors, or the errors' distribution, before clipping.
    lower, upper : float, or array of the values' shape
        The bounds, such as a detection limit and a saturation level.
    """

    def __init__(self, noise: Any, lower: ArrayLike = -math.inf, upper: ArrayLike = math.inf) -> None:
        self._labelled_arguments = {"noise": noise, "lower": lower, "upper": upper}
        self.has_labels = getattr(noise, "has_labels", False) or any(
            map(get_axis_labels, (noise, lower, upper))
        )
        self._errors = noise if isinstance(noise, StudentT) else _Normal(noise)
        self.lower, self.upper = convert_to_floats("lower", lower), convert_to_floats("upper", upper)
        if not np.all(self.lower < self.upper):
            raise ValueError(f"lower must be below upper, got lower={self.lower} and upper={self.upper}")

    def align_to_axes(self, axes: list[AxisLabels]) -> Censored:
        arguments = {
            name: broadcast_to_labels(name, values, axes) for name, values in self._labelled_arguments.items()
        }
        if isinstance(self._errors, StudentT):
            arguments["noise"] = self._errors.align_to_axes(axes)
        return Censored(**arguments)

    def __call__(self, values: Floats, prediction: Floats) -> Floats:
        is_low = values <= self.lower
        # Both distributions are symmetric.
        bound_errors = np.where(is_low, self.lower - prediction, prediction - self.upper)
        is_censored = is_low | (values >= self.upper)
        log_probabilities = self._errors.compute_log_cdf(np.where(is_censored, bound_errors, 0))
        return np.where(is_censored, log_probabilities, self._errors(values, prediction))

    def rvs(self, prediction: Floats, random_state: np.random.Generator) -> Floats:
        """Draw values given `prediction`. The name and the arguments are those of SciPy's distributions."""
        return np.clip(self._errors.rvs(prediction, random_state), self.lower, self.upper)

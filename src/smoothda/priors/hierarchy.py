"""The hyperparameters θ of a problem, and the coordinates in which samplers update the free ones.

A *position* is unconstrained: a logarithm or a logit maps each support onto the real line. Unlike a quantile
level, it can represent values arbitrarily far into a tail.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from smoothda._utils.arrays import Floats
from smoothda.priors.hyperpriors import Hyperprior

_MAX_EXPONENT = 300.0  # keeps exp(position), and products of two such values, finite
_NORMAL_CDF_AT_ONE_SD = 0.8413
#: A hyperprior with a larger sd is vague, such as InverseGamma(0.001, 0.001), whose median is 1e298.
_MAX_POSITION_SD = 8.0


class Theta(NamedTuple):
    """A value of each hyperparameter. Those that a problem does not use keep their defaults."""

    alpha: Any = 0.0
    range: Any = 1.0
    amplitude: Any = 1.0  # scale factor of the prior covariance
    noise: Any = 1.0  # scale factor of the error covariance

    def split_draws(self, draw_count: int) -> list[Theta]:
        """Return one scalar `Theta` per draw, given free fields that are arrays of length `draw_count`."""
        columns = [np.full(draw_count, values).tolist() for values in self]
        return [Theta(*values) for values in zip(*columns, strict=True)]


#: The fields that determine the shape of the prior's spectrum. The others only scale covariances.
_SHAPE_FIELDS = ("alpha", "range")


def transform_to_support(position: Any, low: float, high: float) -> tuple[Any, Any]:
    """Return the value in (`low`, `high`) at the unconstrained `position`, and the log-Jacobian."""
    if math.isinf(low) and math.isinf(high):
        return position, 0.0
    position = np.minimum(np.maximum(position, -_MAX_EXPONENT), _MAX_EXPONENT)
    if math.isinf(high):
        return low + np.exp(position), position
    if math.isinf(low):
        return high - np.exp(position), position
    fraction = expit(position)
    return low + (high - low) * fraction, np.log((high - low) * fraction * expit(-position))


def transform_to_real_line(value: Any, low: float, high: float) -> Any:
    if math.isinf(low) and math.isinf(high):
        return value
    with np.errstate(divide="ignore"):
        if math.isinf(high):
            return np.log(value - low)
        if math.isinf(low):
            return np.log(high - value)
    return logit((value - low) / (high - low))


class Hierarchy:
    """The fixed and free hyperparameters of a problem.

    Parameters
    ----------
    theta_spec : Theta
        A fixed value or a hyperprior for each hyperparameter.
    amplitude_name : str
        The name of the field `amplitude` in results.
    prefix : str
        The start of the prior's names in results.
    """

    def __init__(self, theta_spec: Theta, amplitude_name: str, prefix: str = "") -> None:
        self.theta_spec = theta_spec
        names = Theta(f"{prefix}alpha", f"{prefix}range", f"{prefix}{amplitude_name}", "noise")._asdict()
        #: The hyperprior of each free field of `Theta`, in field order.
        self.hyperpriors = {
            field: spec for field, spec in theta_spec._asdict().items() if isinstance(spec, Hyperprior)
        }
        self.free_names = tuple(names[field] for field in self.hyperpriors)
        #: The value or hyperprior of each non-default field, keyed by its name in results.
        self.specs_by_name = {
            names[field]: spec
            for field, spec in theta_spec._asdict().items()
            if spec is not Theta._field_defaults[field]
        }
        self.free_count = len(self.hyperpriors)
        self.free_shape_count = sum(field in _SHAPE_FIELDS for field in self.hyperpriors)

    def get_free_values(self, theta: Theta) -> list[float]:
        """Return the free fields of `theta`, in the order of `free_names`."""
        return [getattr(theta, field) for field in self.hyperpriors]

    def compute_quantiles(self, probabilities: Sequence[Any] | Floats) -> Theta:
        """Return θ with each free field at the quantile given by its entry of `probabilities`."""
        pairs = zip(self.hyperpriors.items(), probabilities, strict=True)
        return self.theta_spec._replace(
            **{field: hyperprior.quantile(probability) for (field, hyperprior), probability in pairs}
        )

    def compute_central_values(self) -> Theta:
        """Return θ at the hyperpriors' medians. A vague hyperprior uses the mode of its position instead."""
        theta = self.compute_quantiles([0.5] * self.free_count)
        for (field, hyperprior), sd in zip(self.hyperpriors.items(), self.position_sd, strict=True):
            if sd == _MAX_POSITION_SD:
                median = self.transform_value_to_position(field, getattr(theta, field))
                positions = np.arange(-_MAX_EXPONENT, _MAX_EXPONENT)
                values, log_jacobians = transform_to_support(positions, *hyperprior.support)
                with np.errstate(all="ignore"):
                    log_densities = hyperprior.log_density(values) + log_jacobians
                # The small penalty selects the median of a plateau.
                index = np.nanargmax(log_densities - 1e-9 * np.abs(positions - median))
                if 0 < index < len(positions) - 1:
                    theta = theta._replace(**{field: values[index]})
        return theta

    def draw(self, generator: np.random.Generator) -> Theta:
        """Draw θ from the hyperpriors."""
        return self.compute_quantiles(generator.random(self.free_count))

    def transform_from_position(self, position: Floats) -> tuple[Theta, Any]:
        """Return θ and the log prior density of `position`, whose first axis indexes the free fields."""
        values = {}
        log_density = 0.0
        for (field, hyperprior), coordinate in zip(self.hyperpriors.items(), position, strict=True):
            values[field], log_jacobian = transform_to_support(coordinate, *hyperprior.support)
            log_density = log_density + hyperprior.log_density(values[field]) + log_jacobian
        return self.theta_spec._replace(**values), log_density

    @cached_property
    def position_sd(self) -> Floats:
        """Half the distance between each position's prior quantiles at ±1 sd, capped if it is vague."""
        low, high = (
            self.transform_to_position(self.compute_quantiles([probability] * self.free_count))
            for probability in (1 - _NORMAL_CDF_AT_ONE_SD, _NORMAL_CDF_AT_ONE_SD)
        )
        is_unbounded = [np.isinf(hyperprior.support).all() for hyperprior in self.hyperpriors.values()]
        # Only an unbounded position has the units of its hyperparameter.
        return np.minimum(np.abs(high - low) / 2, np.where(is_unbounded, np.inf, _MAX_POSITION_SD))

    def transform_value_to_position(self, field: str, value: Any) -> Any:
        """Return the unconstrained coordinate of `value`, for the free `field` of `Theta`."""
        return np.clip(
            transform_to_real_line(value, *self.hyperpriors[field].support), -_MAX_EXPONENT, _MAX_EXPONENT
        )

    def transform_to_position(self, theta: Theta) -> Floats:
        """Return the unconstrained coordinates of the free fields of `theta`."""
        return np.array(
            [self.transform_value_to_position(field, getattr(theta, field)) for field in self.hyperpriors]
        )

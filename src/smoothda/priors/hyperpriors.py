"""Distributions of scalar hyperparameters: uniform, inverse-gamma, and any continuous SciPy distribution."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from smoothda._utils.arrays import validate_finite_array, validate_positive


class Hyperprior(ABC):
    """Base class of the prior distribution of a scalar hyperparameter."""

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The lower and upper bounds of the support, which may be infinite."""

    @abstractmethod
    def log_density(self, value: Any) -> Any:
        """Return the log probability density.

        Parameters
        ----------
        value : float or array
            The hyperparameter values.

        Returns
        -------
        float or array
            Minus infinity outside the support.
        """

    @abstractmethod
    def quantile(self, probability: Any) -> Any:
        """Return the inverse of the cumulative distribution function.

        Parameters
        ----------
        probability : float or array
            Cumulative probabilities, from 0 to 1.

        Returns
        -------
        float or array
        """

    def compute_upper_quantile(self, probability: Any) -> Any:
        """Return the value that is exceeded with `probability`, which may be below the rounding of 1."""
        return self.quantile(1 - probability)


@dataclass(frozen=True)
class Uniform(Hyperprior):
    """The uniform distribution.

    Parameters
    ----------
    low, high : float
        The lower and upper bounds of the support.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"Uniform requires finite low < high, got low={self.low} and high={self.high}")

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def log_density(self, value: Any) -> Any:
        in_support = (self.low <= value) & (value <= self.high)
        if isinstance(value, float):
            return -math.log(self.high - self.low) if in_support else -math.inf
        return np.where(in_support, -math.log(self.high - self.low), -math.inf)[()]

    def quantile(self, probability: Any) -> Any:
        return self.low + (self.high - self.low) * probability


@dataclass(frozen=True)
class InverseGamma(Hyperprior):
    """The inverse-gamma distribution, with a density proportional to x^(-a-1) exp(-b/x).

    Parameters
    ----------
    shape, scale : float
        The shape a and the scale b.
    """

    shape: float
    scale: float

    def __post_init__(self) -> None:
        validate_positive("shape", self.shape)
        validate_positive("scale", self.scale)

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def log_density(self, value: Any) -> Any:
        in_support = np.greater(value, 0)
        x = np.where(in_support, value, 1.0)
        log_normalisation = self.shape * math.log(self.scale) - math.lgamma(self.shape)
        return np.where(
            in_support, log_normalisation - (self.shape + 1) * np.log(x) - self.scale / x, -math.inf
        )[()]

    def quantile(self, probability: Any) -> Any:
        # A small shape has quantiles beyond the largest float.
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale / special.gammainccinv(self.shape, probability)

    def compute_upper_quantile(self, probability: Any) -> Any:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale / special.gammaincinv(self.shape, probability)


class SciPyHyperprior(Hyperprior):
    """A frozen SciPy distribution, truncated to values above `lower_bound`."""

    def __init__(self, name: str, distribution: Any, lower_bound: float) -> None:
        if np.ndim(distribution.support()) > 1:
            raise ValueError(
                f"the distribution of {name} must have scalar parameters: for an array, use a prior"
            )
        low, high = map(float, distribution.support())
        if not low < high:
            raise ValueError(
                f"the hyperprior of {name} has invalid parameters: its support is ({low:g}, {high:g})"
            )
        self.distribution = distribution
        self._support = max(low, lower_bound), high
        self._truncated_mass = float(distribution.cdf(lower_bound)) if lower_bound > low else 0.0
        if self._truncated_mass > 0.5:
            raise ValueError(
                f"{name} must exceed {lower_bound:g}, but most of its hyperprior's mass "
                f"({self._truncated_mass:.0%}) is below that bound"
            )

    def __repr__(self) -> str:
        distribution = self.distribution
        return f"scipy.stats.{distribution.dist.name}(*{distribution.args}, **{distribution.kwds})"

    @property
    def support(self) -> tuple[float, float]:
        return self._support

    def log_density(self, value: Any) -> Any:
        log_density = self.distribution.logpdf(value) - math.log1p(-self._truncated_mass)
        return np.where(value >= self._support[0], log_density, -math.inf)[()]

    def quantile(self, probability: Any) -> Any:
        return self.distribution.ppf(self._truncated_mass + (1 - self._truncated_mass) * probability)

    def compute_upper_quantile(self, probability: Any) -> Any:
        return self.distribution.isf((1 - self._truncated_mass) * probability)


def is_distribution(value: Any) -> bool:
    """Return whether `value` is a `Hyperprior` or a SciPy distribution."""
    return isinstance(value, Hyperprior) or hasattr(value, "cdf")


def validate_hyperparameter(name: str, value: Any, lower_bound: float = 0.0) -> float | Hyperprior:
    """Return `value` as a float above `lower_bound`, or as a `Hyperprior` supported above it."""
    if isinstance(value, Hyperprior):
        if value.support[0] < lower_bound:
            raise ValueError(
                f"{name} must exceed {lower_bound:g}, "
                f"got a hyperprior whose support starts at {value.support[0]:g}"
            )
        return value
    if is_distribution(value):
        if not (hasattr(value, "dist") and hasattr(value.dist, "logpdf")):
            raise TypeError(
                f"the hyperprior of {name} must be a frozen, continuous SciPy distribution, such as "
                f"scipy.stats.lognorm(1), got {type(value).__name__}"
            )
        return SciPyHyperprior(name, value, lower_bound)
    number = float(validate_finite_array(name, value, ()))
    if not number > lower_bound:
        raise ValueError(f"{name} must exceed {lower_bound:g}, got {number:g}")
    return number


def validate_distribution(name: str, value: Any) -> Hyperprior:
    """Return `value`, a distribution of one real number, as a `Hyperprior`."""
    prior = validate_hyperparameter(name, value, -math.inf) if is_distribution(value) else None
    if not isinstance(prior, Hyperprior):
        raise TypeError(
            f"{name} must be a frozen SciPy distribution, such as scipy.stats.t(3), "
            f"got {type(value).__name__}"
        )
    return prior

"""Transforms between skewed or non-negative data y and a latent Gaussian field w.

none    y = w
log     y = exp w
power   y = max(w, 0)^p, so a zero is a censored observation w ≤ 0, as in Sigrist, Künsch and Stahel's spate
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import ndtri

from smoothda._utils.arrays import Floats

_CANDIDATE_POWERS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_MIN_ZERO_FRACTION = 0.01
_SKEWNESS_THRESHOLD = 1.0
_QUANTILE_LEVELS = (np.arange(200) + 0.5) / 200
_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = np.polynomial.legendre.leggauss(32)
_MAX_Z_SCORE = 7.0  # the truncation of the quadrature


@dataclass(frozen=True)
class Transform:
    """A transform of `kind` "none", "log" or "power". `power` is the exponent p."""

    kind: str = "none"
    power: float = 1.0

    def __str__(self) -> str:
        description = f"zeros are censored, and the rest is a Gaussian field to the power {self.power:g}"
        return {"none": "none", "log": "logarithm", "power": description}[self.kind]

    def map_to_latent(self, values: Floats) -> Floats:
        """Return w for the data `values`. A censored zero maps to the threshold 0."""
        return np.log(values) if self.kind == "log" else values ** (1 / self.power)

    def map_to_observed(self, latent: Floats) -> Floats:
        """Return y for the values `latent` of w."""
        if self.kind == "power":
            return np.maximum(latent, 0) ** self.power
        return np.exp(latent) if self.kind == "log" else latent

    def compute_moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the sd of y for w ~ N(`mean`, `variance`)."""
        if self.kind == "log":
            expectation = np.exp(mean + variance / 2)
            return expectation, expectation * np.sqrt(np.expm1(variance))
        if self.kind == "none":
            return mean, np.sqrt(variance)
        # Gauss-Legendre quadrature over the z-scores at which w is positive.
        sd = np.sqrt(variance + np.finfo(float).tiny)[..., None]
        z_min = np.clip(-mean[..., None] / sd, -_MAX_Z_SCORE, _MAX_Z_SCORE)
        z = z_min + (_MAX_Z_SCORE - z_min) * (_QUADRATURE_NODES + 1) / 2
        weights = (
            (_MAX_Z_SCORE - z_min) / 2 * _QUADRATURE_WEIGHTS * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        )
        values = self.map_to_observed(mean[..., None] + sd * z)
        expectation = (weights * values).sum(axis=-1)
        zero_probability = np.maximum(1 - weights.sum(axis=-1), 0)
        return expectation, np.sqrt(
            (weights * (values - expectation[..., None]) ** 2).sum(axis=-1)
            + zero_probability * expectation**2
        )

    def format_latent_unit(self, data_unit: str) -> str:
        """Return the unit of w, for y in `data_unit`."""
        if self.kind == "log":
            return f"log({data_unit})"
        return data_unit if self.power == 1 else f"({data_unit})^(1/{self.power:g})"


def has_mass_at_zero(values: Floats) -> bool:
    """Return whether `values` are non-negative and zero-inflated, with non-constant positive values."""
    return (
        values.min(initial=1) == 0
        and (values == 0).mean() > _MIN_ZERO_FRACTION
        and len(np.unique(values[values > 0][:1000])) > 1
    )


def fit_normal_qq_line(latent: Floats, censored: bool) -> tuple[float, float, float]:
    """Return the intercept (mean), slope (sd) and correlation of the normal Q-Q plot of `latent`.

    If `censored` is true, zeros are left-censored and only the positive values are fitted.
    """
    zero_fraction = (latent == 0).mean() if censored else 0.0
    z_scores = ndtri(zero_fraction + (1 - zero_fraction) * _QUANTILE_LEVELS)
    quantiles = np.quantile(latent[latent > 0] if censored else latent, _QUANTILE_LEVELS)
    sd, mean = np.polyfit(z_scores, quantiles, deg=1)
    return mean, sd, np.corrcoef(z_scores, quantiles)[0, 1]


def _compute_skewness(values: Floats) -> float:
    return float(np.mean((values - values.mean()) ** 3) / values.std() ** 3)


def is_skewed(values: Floats) -> bool:
    """Return whether the sample skewness of `values` exceeds _SKEWNESS_THRESHOLD."""
    return bool(np.ptp(values) > 0) and _compute_skewness(values) > _SKEWNESS_THRESHOLD


def _select_power_transform(values: Floats) -> Transform:
    """Return the candidate power transform with the highest normal Q-Q correlation."""
    candidates = [Transform("power", power) for power in _CANDIDATE_POWERS]
    return max(
        candidates,
        key=lambda transform: fit_normal_qq_line(transform.map_to_latent(values), censored=True)[2],
    )


def _infer_transform(values: Floats) -> Transform:
    if has_mass_at_zero(values):
        return _select_power_transform(values)
    if values.min() < 0 or not is_skewed(values):
        return Transform()
    if values.min() == 0:
        return _select_power_transform(values)
    # Use the better of the logarithm and the square root, if it at least halves the skewness.
    candidate = min(
        (Transform("log"), Transform("power", 2.0)),
        key=lambda transform: abs(_compute_skewness(transform.map_to_latent(values))),
    )
    return (
        candidate
        if abs(_compute_skewness(candidate.map_to_latent(values))) < _compute_skewness(values) / 2
        else Transform()
    )


def select_transform(values: Floats, requested: str | float) -> Transform:
    """Return the transform for the observed `values`.

    `requested` is "auto", "none", "log", or the power of a censored model.
    """
    if requested == "auto":
        return _infer_transform(values)
    if requested == "none":
        return Transform()
    if requested != "log" and not (isinstance(requested, Real) and 1 <= float(requested) <= 10):
        raise ValueError(f"transform must be auto, none, log or a power from 1 to 10, got {requested!r}")
    if values.min() < 0 or (requested == "log" and values.min() == 0):
        raise ValueError(
            f"transform={requested!r} is undefined for the data's minimum {values.min():g}: "
            "use --transform none"
        )
    return Transform("log") if requested == "log" else Transform("power", float(requested))

"""Gaussian errors with a known covariance, or with an unknown variance for each group of values."""

import math
from functools import cached_property

import numpy as np
from scipy import linalg

from smoothda._utils.arrays import Floats, split_last_axis
from smoothda.covariances import Covariance, White
from smoothda.priors.base import LinearMap

_MAX_DENSE_SIZE = 1024  # of correlated errors whose pointwise densities and draws are computed
#: Below the logarithm of any variance that the quantile map can return.
_MIN_LOG_VARIANCE = -301.0


def _compute_normal_log_densities(errors: Floats, variances: Floats) -> Floats:
    return -0.5 * (errors**2 / variances + np.log(2 * math.pi * variances))


class GaussianErrors:
    def __init__(self, values: Floats, covariance: Covariance) -> None:
        self._values = values
        self._covariance = covariance

    def compute_residuals(self, outputs: Floats) -> Floats:
        return self._covariance.whiten(outputs - self._values)

    def linearise_residual(self, outputs: Floats) -> LinearMap:
        return LinearMap(self._covariance.whiten, self._covariance.whiten_transpose)

    @cached_property
    def _precision(self) -> Floats | None:
        if len(self._values) > _MAX_DENSE_SIZE:
            return None
        return self._covariance.whiten_transpose(self._covariance.whiten(np.eye(len(self._values))))

    def compute_log_densities(self, outputs: Floats, noise: Floats) -> Floats | None:
        errors = outputs - self._values
        if isinstance(self._covariance, White):
            return _compute_normal_log_densities(errors, noise[:, None] * self._covariance.variance)
        if self._precision is None:
            return None
        variances = 1 / np.diag(self._precision)
        return _compute_normal_log_densities(errors @ self._precision * variances, noise[:, None] * variances)

    def simulate_values(
        self, generator: np.random.Generator, outputs: Floats, noise: Floats
    ) -> Floats | None:
        normals = np.sqrt(noise)[:, None] * generator.standard_normal(outputs.shape)
        if isinstance(self._covariance, White):
            return outputs + self._covariance.scales * normals
        if self._precision is None:
            return None
        return outputs + linalg.solve_triangular(linalg.cholesky(self._precision), normals.T).T


class GroupedErrors:
    """Independent errors. `membership` (free group, value) is 1 where `fixed_variances` (value) is 0.

    The residual has an extra entry for each free variance, whose square is that group's normalising term. Its
    large offset keeps that term positive, and its curvature negligible.
    """

    def __init__(self, values: Floats, membership: Floats, fixed_variances: Floats) -> None:
        self._values = values
        self._membership = membership
        self._fixed_variances = fixed_variances
        self._counts = self._membership.sum(axis=1)
        #: The part of |r|² that is not -2 log L.
        self.misfit_offset = -_MIN_LOG_VARIANCE * float(self._counts.sum())

    def _split_outputs(self, outputs: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the predictions, the free variances, and the variance of each value."""
        predictions, free_variances = split_last_axis(outputs, len(self._values))
        return predictions, free_variances, free_variances @ self._membership + self._fixed_variances

    def compute_residuals(self, outputs: Floats) -> Floats:
        predictions, free_variances, variances = self._split_outputs(outputs)
        with np.errstate(all="ignore"):
            normalising_terms = self._counts * (np.log(free_variances) - _MIN_LOG_VARIANCE)
            return np.concatenate(
                [(predictions - self._values) / np.sqrt(variances), np.sqrt(normalising_terms)], axis=-1
            )

    def linearise_residual(self, outputs: Floats) -> LinearMap:
        _, free_variances, variances = self._split_outputs(outputs)
        residuals, normalising_roots = split_last_axis(self.compute_residuals(outputs), len(self._values))
        diagonal = np.append(variances**-0.5, self._counts / (2 * free_variances * normalising_roots))
        rows = np.pad(-0.5 * self._membership * residuals / variances, [(0, 0), (0, len(free_variances))])

        def apply_transpose(cotangents: Floats) -> Floats:
            products = diagonal * cotangents
            products[..., len(self._values) :] += cotangents @ rows.T
            return products

        return LinearMap(
            lambda changes: diagonal * changes + changes[..., len(self._values) :] @ rows, apply_transpose
        )

    def compute_log_densities(self, outputs: Floats, noise: Floats) -> Floats:
        predictions, _, variances = self._split_outputs(outputs)
        return _compute_normal_log_densities(predictions - self._values, variances)

    def simulate_values(self, generator: np.random.Generator, outputs: Floats, noise: Floats) -> Floats:
        predictions, _, variances = self._split_outputs(outputs)
        return generator.normal(predictions, np.sqrt(variances))

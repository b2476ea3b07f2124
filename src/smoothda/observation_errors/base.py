"""The interface of an error model."""

from typing import Protocol

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.priors.base import LinearMap


class ErrorModel(Protocol):
    """Its `outputs` are the predictions of the non-missing values, then any variances that are in the state.

    `noise` is the factor of the error covariance in θ.
    """

    def compute_residuals(self, outputs: Floats) -> Floats:
        """Return r for one vector of outputs, or for each row."""

    def linearise_residual(self, outputs: Floats) -> LinearMap:
        """Return the derivative of r at one vector of outputs."""

    def compute_log_densities(self, outputs: Floats, noise: Floats) -> Floats | None:
        """Return the log density of each value given the others, for each row, or None if too expensive."""

    def simulate_values(
        self, generator: np.random.Generator, outputs: Floats, noise: Floats
    ) -> Floats | None:
        """Return new values for each row, or None if that is not possible."""

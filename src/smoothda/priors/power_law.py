"""The prior N(m, β²A^-α) of Simandoux, Kantas and Crisan, in the eigenbasis of an operator A.

If A is minus the Laplacian in d dimensions, the prior converges under mesh refinement only for α > d/2.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, validate_finite_array, validate_positive
from smoothda._utils.labels import get_axis_labels
from smoothda.priors.base import Prior
from smoothda.priors.gaussian import GaussianPrior
from smoothda.priors.hierarchy import Theta
from smoothda.priors.hyperpriors import Hyperprior, validate_hyperparameter

_MIN_RELATIVE_SCALE = 1e-3  # of a finite-difference step, relative to the largest


class PowerLawPrior(Prior):
    """Independent coordinates with variance `weight` · β² · eigenvalue^-α.

    Parameters
    ----------
    eigenvalues : array, shape (dimension,)
        The eigenvalues of A, one per coordinate.
    alpha, beta2 : float or hyperprior
        The smoothness and the amplitude. A hyperprior is a `Uniform`, an `InverseGamma` or a frozen SciPy
        distribution.
    weight : float
        A factor of every variance. Use 0.5 for a Navier-Stokes state, in which the real and imaginary parts
        of a complex coefficient each have half of its variance.
    mean : array, shape (dimension,), optional
        The prior mean m. It is zero by default.
    """

    amplitude_name = "beta2"

    def __init__(
        self,
        eigenvalues: ArrayLike,
        alpha: Any,
        beta2: Any,
        weight: float = 1.0,
        mean: ArrayLike | None = None,
    ) -> None:
        self.axis_labels = get_axis_labels(eigenvalues)
        eigenvalues = validate_finite_array("eigenvalues", eigenvalues, (None,))
        if not len(eigenvalues) or (eigenvalues <= 0).any():
            raise ValueError(
                "eigenvalues must be one or more positive numbers, "
                f"got {eigenvalues.min() if len(eigenvalues) else 'an empty array'}"
            )
        self.log_eigenvalues = np.log(eigenvalues)
        # A shell is a set of coordinates with equal eigenvalues. A grid has far fewer shells than points.
        self._shell_log_eigenvalues, self._shell_indices = np.unique(
            self.log_eigenvalues, return_inverse=True
        )
        self.shape = eigenvalues.shape
        self.dimension = self.coefficient_count = len(eigenvalues)
        self.alpha = validate_hyperparameter("alpha", alpha, lower_bound=-math.inf)
        self.beta2 = validate_hyperparameter("beta2", beta2)
        self.theta_spec = Theta(alpha=self.alpha, amplitude=self.beta2)
        self.weight = validate_positive("weight", weight)
        self.mean = np.zeros(self.shape) if mean is None else self.validate_state("mean", mean)

    def compute_spectrum(self, theta: Theta) -> Floats:
        shell_variances = self.weight * np.exp(-theta.alpha * self._shell_log_eigenvalues)
        return shell_variances.take(self._shell_indices)

    def sum_squares_by_shell(self, state: Floats) -> Floats:
        """Return Σ (u - m)² / weight over each shell, a sufficient statistic for the hyperparameters."""
        return np.bincount(self._shell_indices, (state - self.mean) ** 2) / self.weight

    def compute_shell_powers(self, alpha: float) -> Floats:
        """Return eigenvalue^α for each shell."""
        return np.exp(alpha * self._shell_log_eigenvalues)

    def compute_difference_scale(self, theta: Theta) -> Floats:
        sd = self.compute_marginal_sd(theta)
        if isinstance(self.alpha, Hyperprior):
            # A mode that is negligible at this α can be significant at another.
            return np.maximum(sd, _MIN_RELATIVE_SCALE * sd.max())
        return sd

    def std(self, alpha: float, beta2: float) -> Floats:
        """Return the standard deviation of each coordinate.

        Parameters
        ----------
        alpha, beta2 : float
            The smoothness and the amplitude.

        Returns
        -------
        array, shape (dimension,)
        """
        return self.compute_coefficient_sd(Theta(alpha=alpha, amplitude=beta2))

    def hyperparameters(self, alpha_probability: float, beta2_probability: float) -> tuple[float, float]:
        """Return α and β² at given quantiles of their hyperpriors.

        Parameters
        ----------
        alpha_probability, beta2_probability : float
            Cumulative probabilities, from 0 to 1. A fixed hyperparameter ignores its probability.

        Returns
        -------
        alpha, beta2 : float
        """
        hierarchy = self.build_hierarchy()
        probabilities = {"alpha": alpha_probability, "amplitude": beta2_probability}
        theta = hierarchy.compute_quantiles([probabilities[field] for field in hierarchy.hyperpriors])
        return theta.alpha, theta.amplitude

    def given(self, alpha: float, beta2: float) -> GaussianPrior:
        """Return the prior with its hyperparameters fixed.

        Parameters
        ----------
        alpha, beta2 : float
            The smoothness and the amplitude.

        Returns
        -------
        GaussianPrior
        """
        prior = GaussianPrior(self.mean, self.std(alpha, beta2) ** 2)
        prior.axis_labels = self.axis_labels
        return prior

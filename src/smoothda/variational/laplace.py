"""The Gaussian approximation at a minimum.

With the whitened Jacobian J = U S Vᵀ, the linearised problem's posterior covariance is

    C^½ (P + V (1 + S²)⁻¹ Vᵀ) C^½ᵀ,    P = I - VVᵀ

Both terms are positive semi-definite, so their sum stays accurate for arbitrarily small observation errors.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, convert_to_floats, validate_integer
from smoothda._utils.labels import align_to_labels
from smoothda.problem import InverseProblem
from smoothda.variational.cost import CostFunction
from smoothda.variational.directions import compute_informed_directions

#: A difference below this fraction of its terms is recomputed without subtraction.
_CANCELLATION_THRESHOLD = 1e-6


class Laplace:
    """The Gauss-Newton Gaussian approximation to a posterior.

    Under a prior that is not Gaussian, it approximates the standard normals of which the state is a function.

    Parameters
    ----------
    problem : InverseProblem
        The inverse problem. It must have no free hyperparameters.
    state : array of the state's shape, or a dict of blocks
        The mean of the approximation, at which the model is linearised: usually a MAP estimate.
    rank : int, optional
        The maximum number of directions to update, by default all. The others keep the prior variance.

    Attributes
    ----------
    eigenvalues : array, shape (directions,)
        The ratio of data precision to prior precision along each informed direction.
    """

    def __init__(self, problem: InverseProblem, state: ArrayLike, rank: int | None = None) -> None:
        rank = None if rank is None else validate_integer("rank", rank)
        self._cost = cost = CostFunction(problem)
        if not problem.prior.is_invertible:
            raise TypeError(
                "Laplace cannot use a HeavyTailedPrior on a Matérn basis, whose coefficients a state does "
                "not determine: use posterior"
            )
        self._whitened_state = whitened_state = cost.whiten_state("state", state)
        self._flat_mean = problem.prior.flatten_state("state", state)
        self._layout = problem.prior.layout
        self.mean = self._layout.unflatten_states(self._flat_mean)
        self._root = cost.linearise_state(whitened_state)
        cost.check_derivatives(whitened_state)
        directions = compute_informed_directions(cost, whitened_state, rank)
        cost.check_precision()
        self._direction_vectors = directions.vectors
        self.eigenvalues: Floats = directions.singular_values**2

    def _project_onto_uninformed(self, whitened_vectors: Floats) -> Floats:
        """Apply the projection P along the last axis. The second pass removes the first's rounding error."""
        for _ in range(2):
            whitened_vectors = (
                whitened_vectors - whitened_vectors @ self._direction_vectors.T @ self._direction_vectors
            )
        return whitened_vectors

    def variance(self) -> Any:
        """Return the marginal variance of each coordinate.

        Returns
        -------
        array of the state's shape, or a dict of blocks
        """
        prior = self._cost.prior
        prior_variance = prior.compute_linearised_variances(
            self._cost.sd * self._whitened_state, self._cost.theta
        )
        squared_directions = self._root.apply(self._direction_vectors) ** 2
        uninformed_variance = prior_variance - squared_directions.sum(axis=0)
        for index in np.flatnonzero(uninformed_variance < _CANCELLATION_THRESHOLD * prior_variance):
            unit_vector = np.eye(1, len(prior_variance), index)[0]
            uninformed_variance[index] = np.sum(
                self._project_onto_uninformed(self._root.apply_transpose(unit_vector)) ** 2
            )
        return self._layout.unflatten_states(
            uninformed_variance + 1 / (1 + self.eigenvalues) @ squared_directions
        )

    def covariance_product(self, vectors: Floats) -> Floats:
        """Multiply `vectors` by the covariance matrix.

        Parameters
        ----------
        vectors : array, shape (..., dimension)
            Flattened states.

        Returns
        -------
        array, of the same shape
        """
        vectors = align_to_labels("vectors", vectors, self._cost.prior.axis_labels)
        whitened_vectors = self._root.apply_transpose(convert_to_floats("vectors", vectors))
        informed_component = (
            whitened_vectors @ self._direction_vectors.T / (1 + self.eigenvalues) @ self._direction_vectors
        )
        return self._root.apply(self._project_onto_uninformed(whitened_vectors) + informed_component)

    def draw(self, generator: np.random.Generator, count: int = 1) -> Any:
        """Draw from the approximation.

        Parameters
        ----------
        generator : numpy.random.Generator
            The random number generator.
        count : int
            The number of states.

        Returns
        -------
        array of shape (count, *the state's shape), or a dict of such blocks
        """
        whitened_vectors = generator.standard_normal((validate_integer("count", count), len(self._cost.sd)))
        informed_component = (
            whitened_vectors
            @ self._direction_vectors.T
            / np.sqrt(1 + self.eigenvalues)
            @ self._direction_vectors
        )
        deviations = self._project_onto_uninformed(whitened_vectors) + informed_component
        # The draws pass through a nonlinear prior, so that they stay in its support.
        states = self._cost.compute_state(self._whitened_state + deviations)
        return self._layout.unflatten_states(
            states + (self._flat_mean - self._cost.compute_state(self._whitened_state))
        )

"""The data-informed directions: the singular vectors of the whitened Jacobian J = U S Vᵀ."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from smoothda._utils.arrays import Floats, check_memory
from smoothda.execution.context import Execution
from smoothda.problem import MAX_JACOBIAN_BYTES, Derivative
from smoothda.variational.cost import CostFunction


class InformedDirections(NamedTuple):
    """The singular value decomposition of J, with the residual r in its basis."""

    vectors: Floats  # Vᵀ (direction, coefficient)
    singular_values: Floats  # S; S² is the ratio of data precision to prior precision
    residual: Floats  # Uᵀr
    orthogonal_misfit: float  # squared norm of the component of r orthogonal to U
    derivative: Derivative

    def compute_step(self, whitened_state: Floats, residual: Floats, damping: float) -> Floats:
        """Return the p that minimises |residual + Jp|² + |whitened_state + p|² + damping · |p|²."""
        prior_gradient = self.vectors @ whitened_state
        data_gradient = self.vectors @ self.derivative.adjoint(residual)
        # The data gradient can be 1e16 times the prior's, so confine it to the informed directions.
        informed_step = (prior_gradient + data_gradient) / (1 + damping + self.singular_values**2)
        correction = (prior_gradient / (1 + damping) - informed_step) @ self.vectors
        return correction - whitened_state / (1 + damping)

    def compute_posterior_norm(self, perturbation: Floats) -> float:
        """Return the norm of a `perturbation` of z, in sd of the linearised posterior."""
        return float(
            np.hypot(
                np.linalg.norm(perturbation),
                np.linalg.norm(self.singular_values * (self.vectors @ perturbation)),
            )
        )


def _compress_jacobian(
    execution: Execution, derivative: Derivative, column_count: int
) -> tuple[Floats, Floats]:
    """Return QᵀJ and Qᵀr for an orthonormal basis Q of the range of a tall J, storing J only once."""
    augmented_matrix = np.empty((len(derivative.residual), column_count + 1), order="F")

    def compute_column(column_index: int) -> None:
        augmented_matrix[:, column_index] = derivative.tangent(np.eye(1, column_count, column_index)[0])

    if derivative.matrix is None:
        execution.map_tasks(compute_column, range(column_count))
    else:
        augmented_matrix[:, :-1] = derivative.matrix
    augmented_matrix[:, -1] = derivative.residual
    _, triangular_factor = linalg.qr(augmented_matrix, mode="raw", overwrite_a=True, check_finite=False)
    return triangular_factor[:column_count, :-1], triangular_factor[:column_count, -1]


def compute_informed_directions(
    cost: CostFunction, whitened_state: Floats, rank: int | None = None
) -> InformedDirections:
    """Return the SVD of the Jacobian at z = `whitened_state`.

    If `rank` is below the Jacobian's rank, a randomised range finder selects `rank` directions.
    """
    derivative = cost.compute_derivative(whitened_state)
    execution = cost.problem.execution
    residual = derivative.residual
    observation_count = len(residual)
    rank = min(
        observation_count,
        len(whitened_state),
        cost.prior.dimension,
        observation_count if rank is None else rank,
    )
    check_memory(
        f"{rank} directions",
        rank * max(observation_count, len(whitened_state)),
        MAX_JACOBIAN_BYTES,
        "reduce rank",
    )

    if observation_count == rank:
        if derivative.matrix is None:
            jacobian = np.reshape(
                execution.map_tasks(derivative.adjoint, np.eye(observation_count)),
                (observation_count, len(whitened_state)),
            )
            derivative = Derivative.from_matrix(residual, jacobian)
        reduced_jacobian, reduced_residual = derivative.matrix, residual
    elif len(whitened_state) == rank:
        reduced_jacobian, reduced_residual = _compress_jacobian(execution, derivative, rank)
    else:
        probes = np.random.default_rng(0).standard_normal((rank, len(whitened_state)))
        basis = linalg.qr(np.array(execution.map_tasks(derivative.tangent, probes)).T, mode="economic")[0]
        reduced_jacobian = np.array(execution.map_tasks(derivative.adjoint, basis.T))
        reduced_residual = residual @ basis

    assert reduced_jacobian is not None
    if not np.isfinite(reduced_jacobian).all():
        raise FloatingPointError("the forward model's derivative is not finite")
    right_vectors, singular_values, left_vectors = linalg.svd(
        reduced_jacobian.T, full_matrices=False, check_finite=False
    )
    orthogonal_misfit = max(float(residual @ residual - reduced_residual @ reduced_residual), 0.0)
    return InformedDirections(
        right_vectors.T, singular_values, left_vectors @ reduced_residual, orthogonal_misfit, derivative
    )

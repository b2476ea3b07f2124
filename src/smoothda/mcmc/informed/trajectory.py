"""Hamiltonian trajectories of the state and, optionally, of the hyperparameters θ.

The coordinates are the position of θ and the standard normals ξ that `ConditionalGaussian` maps to the
coefficients x. A change of θ at fixed ξ keeps the informed directions, and rescales the others with the
prior. With q the linearised posterior of x, the potential is

    ½|ξ|² + V,    V = -log p(θ) - log L(x, θ) + log dq/d prior

The flow of the first term is a rotation, and is integrated exactly. The force of V is the linearisation's
error, which is smooth, so the step size does not shrink with the mesh. One rotation without forces is pCN
around q, which needs no adjoint.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.mcmc.informed.conditional import ConditionalGaussian
from smoothda.problem import InverseProblem

_DIFFERENCE_STEP = 1e-5  # of the position of θ. Its error only affects the acceptance rate

#: Maps positions of θ (row, hyperparameter) to their log prior density and the Gaussians at them.
type ConditioningFunction = Callable[[Floats], tuple[Floats, ConditionalGaussian]]


class MisfitGradient(NamedTuple):
    """The misfit |r|² at a state, and the gradient of |r|² / 2 in the coefficients. Neither depends on θ."""

    misfit: float
    gradient: Floats


class DivergenceLimits(NamedTuple):
    velocity_update: float  # tested before a solve, because a long step can leave the model's domain
    energy_range: float = math.inf  # of the Hamiltonian along the trajectory


class TrajectoryPoint(NamedTuple):
    normals: Floats  # ξ
    position: Floats  # empty if θ does not move
    coefficients: Floats
    misfit_gradient: MisfitGradient | None  # None if the model has no adjoint
    energy: float  # the potential, without the likelihood
    log_likelihood: float  # 0 if the model has no adjoint
    force: Floats  # -∇V, for ξ and then for the position


class TrajectoryEnd(NamedTuple):
    point: TrajectoryPoint
    velocity: Floats
    log_ratio: float  # of acceptance, without the likelihood


def compute_misfit_gradient(problem: InverseProblem, coefficients: Floats) -> MisfitGradient:
    prior = problem.prior
    derivative = problem.compute_exact_derivative(prior.compute_state(coefficients))
    residual = derivative.residual
    return MisfitGradient(
        float(residual.dot(residual)),
        prior.linearise_state(coefficients).apply_transpose(derivative.adjoint(residual)),
    )


class Dynamics:
    """The dynamics in which the position of θ has the inverse mass `position_factor` times its transpose."""

    def __init__(
        self, problem: InverseProblem, condition: ConditioningFunction, position_factor: Floats
    ) -> None:
        self._problem = problem
        self._condition = condition
        self._position_factor = position_factor
        self._has_forces = problem.has_derivatives
        free_count = len(position_factor)
        self._stencil = _DIFFERENCE_STEP * np.eye(1 + free_count, free_count, k=-1)

    def build_point(
        self, normals: Floats, position: Floats, misfit_gradient: MisfitGradient | None = None
    ) -> TrajectoryPoint:
        """Return the point at ξ = `normals`. It takes two solves, unless its `misfit_gradient` is given."""
        log_priors, gaussian = self._condition(position + self._stencil)
        coefficients = gaussian.transform_normals(normals[None])
        energies = gaussian.compute_log_density(coefficients) - log_priors
        energy = float(energies[0] + normals @ normals / 2)
        if not self._has_forces:
            return TrajectoryPoint(normals, position, coefficients[0], None, energy, 0.0, np.zeros(1))
        misfit, gradient = misfit_gradient = misfit_gradient or compute_misfit_gradient(
            self._problem, coefficients[0]
        )
        misfits = misfit + 2 * (coefficients - coefficients[0]) @ gradient
        log_likelihoods = self._problem.convert_misfit_to_log_likelihood(misfits, gaussian.noise)
        potentials = energies - log_likelihoods
        state_gradients = gradient / gaussian.noise[:, None] + gaussian.compute_log_density_gradient(
            coefficients
        )
        force = -np.concatenate(
            [
                gaussian.apply_transform_transpose(state_gradients)[0],
                (potentials[1:] - potentials[0]) / _DIFFERENCE_STEP @ self._position_factor,
            ]
        )
        return TrajectoryPoint(
            normals, position, coefficients[0], misfit_gradient, energy, log_likelihoods[0], force
        )

    def integrate(
        self,
        point: TrajectoryPoint,
        velocity: Floats,
        angle: float,
        step_count: int,
        limits: DivergenceLimits,
    ) -> TrajectoryEnd | None:
        """Return the end of `step_count` steps of `angle`, or None if the trajectory diverges.

        Both tests of divergence give the same answer in reverse, so they preserve reversibility.
        Raises FloatingPointError if a solve fails.
        """
        cosine, sine = math.cos(angle), math.sin(angle)
        max_force = limits.velocity_update / (angle / 2)
        normal_count = len(point.normals)
        initial_energy = energy = point.energy + velocity @ velocity / 2
        min_hamiltonian = max_hamiltonian = initial_energy - point.log_likelihood
        if not np.linalg.norm(point.force) < max_force:
            return None
        for _ in range(step_count):
            velocity = velocity + angle / 2 * point.force
            normals = cosine * point.normals + sine * velocity[:normal_count]
            velocity[:normal_count] = cosine * velocity[:normal_count] - sine * point.normals
            point = self.build_point(
                normals, point.position + angle * self._position_factor @ velocity[normal_count:]
            )
            velocity += angle / 2 * point.force
            energy = point.energy + velocity @ velocity / 2
            if self._has_forces:
                min_hamiltonian = min(min_hamiltonian, energy - point.log_likelihood)
                max_hamiltonian = max(max_hamiltonian, energy - point.log_likelihood)
            if (
                not np.linalg.norm(point.force) < max_force
                or max_hamiltonian - min_hamiltonian > limits.energy_range
            ):
                return None
        return TrajectoryEnd(point, velocity, float(initial_energy - energy))

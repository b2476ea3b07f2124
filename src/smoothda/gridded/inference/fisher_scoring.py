"""Fisher scoring, which finds the posterior mode in tens of likelihood evaluations."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.gridded.inference.parameters import UnconstrainedPrior
from smoothda.gridded.vecchia.likelihood import LikelihoodValue, VecchiaLikelihood

_INFORMATION_BLOCK_COUNT = 40
_MAX_SECANT_COUNT = 4
_LINE_SEARCH_FRACTIONS = (1, 0.4, 0.15, 0.04)
_ZERO_LIKELIHOOD = LikelihoodValue(-math.inf, np.empty(0), np.empty((0, 0)))


class ScoringIterate(NamedTuple):
    """A position of the optimiser, with the likelihood there."""

    prior: UnconstrainedPrior
    position: Floats
    likelihood_value: LikelihoodValue
    predicted_improvement: float = math.inf  # in log density, by the quadratic model of the last step

    @property
    def theta(self) -> Floats:
        return self.prior.compute_theta(self.position)

    @property
    def log_posterior(self) -> float:
        return self.likelihood_value.log_likelihood + self.prior.compute_log_density(self.position)


def evaluate_iterate(
    likelihood: VecchiaLikelihood, prior: UnconstrainedPrior, position: Floats
) -> ScoringIterate:
    """Return the iterate at `position`. Its log-likelihood is -∞ if the covariance is singular."""
    try:
        return ScoringIterate(prior, position, likelihood.evaluate(prior.compute_theta(position)))
    except np.linalg.LinAlgError:
        return ScoringIterate(prior, position, _ZERO_LIKELIHOOD)


def _apply_bfgs_updates(curvature: Floats, secants: list[tuple[Floats, Floats]]) -> Floats:
    """Correct the expected `curvature` towards the observed one, which differs under misspecification."""
    for step, gradient_change in secants[-_MAX_SECANT_COUNT:]:
        predicted_change = curvature @ step
        if 0.1 < step @ gradient_change / (step @ predicted_change) < 10:
            curvature = (
                curvature
                + np.outer(gradient_change, gradient_change) / (step @ gradient_change)
                - np.outer(predicted_change, predicted_change) / (step @ predicted_change)
            )
    return curvature


def _compute_damped_step(gradient: Floats, curvature: Floats, max_steps: Floats) -> Floats:
    """Return a Levenberg-Marquardt step, damped until no component exceeds `max_steps`."""
    damping = 0.0
    while True:
        step = np.linalg.solve(curvature + np.diag(damping / max_steps**2), gradient).astype(float)
        if not (np.abs(step) > max_steps).any():
            return step
        damping = 2 * damping + 0.5


def maximise_posterior(
    likelihood: VecchiaLikelihood,
    prior: UnconstrainedPrior,
    position: Floats,
    tolerance: float,
    max_iteration_count: int,
    report_progress: Callable[[], object],
) -> ScoringIterate:
    """Iterate from `position` until the predicted improvement in log density is below `tolerance`.

    `report_progress` is called once per iteration.
    """
    iterate = evaluate_iterate(likelihood, prior, position)
    if not math.isfinite(iterate.log_posterior):
        raise FloatingPointError(
            f"the covariance matrix of the data is singular (log posterior = {iterate.log_posterior}): "
            "the data may be noise-free and very smooth"
        )
    secants: list[tuple[Floats, Floats]] = []
    previous: tuple[Floats, Floats] | None = None  # position and gradient
    for _ in range(max_iteration_count):
        derivatives = likelihood.compute_derivatives(
            iterate.theta, iterate.likelihood_value, _INFORMATION_BLOCK_COUNT
        )
        gradient, curvature = prior.compute_posterior_derivatives(iterate.position, *derivatives)
        report_progress()
        if previous:
            secants.append((iterate.position - previous[0], previous[1] - gradient))
        previous = iterate.position, gradient
        step = _compute_damped_step(gradient, _apply_bfgs_updates(curvature, secants), prior.max_steps)
        predicted_improvement = float(gradient @ step) / 2
        for fraction in _LINE_SEARCH_FRACTIONS:
            trial = evaluate_iterate(likelihood, prior, iterate.position + fraction * step)
            if trial.log_posterior > iterate.log_posterior:
                iterate = trial
                break
        else:
            if not secants:
                return iterate._replace(predicted_improvement=predicted_improvement)
            secants.clear()
            previous = None
        iterate = iterate._replace(predicted_improvement=predicted_improvement)
        if predicted_improvement < tolerance:
            break
    return iterate

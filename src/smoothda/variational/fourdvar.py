"""Strong-constraint 4D-Var: the minimiser of I(x) = ½|G(x) - y|²_R + ½|x - x_b|²_C."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, validate_integer, validate_positive
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.threads import limit_blas_threads
from smoothda.problem import InverseProblem
from smoothda.variational.basins import BasinRegistry
from smoothda.variational.cost import CostFunction, Minimum
from smoothda.variational.descent import minimise_cost

_START_PERTURBATION = 1e-3  # in prior sd
_DEFAULT_TOLERANCE = 1e-9
_DEFAULT_MAX_ITERATIONS = 5000
_SAME_MINIMUM_DISTANCE = 0.1  # minima within this distance, in posterior sd, are equivalent


def compute_default_start(cost: CostFunction) -> Floats:
    """Return z for a small perturbation of the prior mean, which symmetry can make a stationary point."""
    return _START_PERTURBATION * np.random.default_rng(0).standard_normal(cost.prior.coefficient_count)


def is_same_minimum(
    cost: CostFunction, known: Minimum, new: Minimum, distance: float = _SAME_MINIMUM_DISTANCE
) -> bool:
    """Return whether two minima are within `distance`, in sd of the posterior linearised at `new`."""
    state_difference = known.white - new.white
    if np.linalg.norm(state_difference) > distance:
        return False
    residual_difference = cost.compute_derivative(new.white).tangent(state_difference)
    max_squared_distance = distance**2 + 8 * cost.compute_resolution(new.cost)
    return (
        float(state_difference @ state_difference + residual_difference @ residual_difference)
        <= max_squared_distance
    )


@limit_blas_threads
def four_d_var(
    problem: InverseProblem,
    start: ArrayLike | None = None,
    method: str | None = None,
    tolerance: float = _DEFAULT_TOLERANCE,
    max_iterations: int = _DEFAULT_MAX_ITERATIONS,
) -> Minimum:
    """Return a MAP estimate: a local minimiser of the cost I.

    Under a prior that is not Gaussian, it is the mode of the standard normals of which the state is a
    function. That estimate does not depend on whether a parameter or its logarithm is given a prior.

    Parameters
    ----------
    problem : InverseProblem
        The inverse problem. It must have no free hyperparameters.
    start : array of the state's shape, optional
        The initial guess. The default is the prior mean.
    method : {"l-bfgs", "gauss-newton"}, optional
        The minimiser. The default is L-BFGS if the model has `linearise`, otherwise Gauss-Newton, with a
        switch to the other method if the first does not converge.
    tolerance : float
        The convergence threshold on the predicted decrease in I. For a low-precision model it is raised to
        the smallest decrease that the model can resolve.
    max_iterations : int
        The iteration limit of the minimiser.

    Returns
    -------
    Minimum
        The `state`, its whitened coordinates `white`, its `cost` I and the `iterations` taken.

    Raises
    ------
    NotConvergedError
        If the minimiser does not converge. Its `result` is the iterate with the lowest cost.
    ValueError
        If the model's derivatives are incorrect, or its precision is too coarse for finite differences.
    """
    tolerance = validate_positive("tolerance", tolerance)
    max_iterations = validate_integer("max_iterations", max_iterations)
    cost = CostFunction(problem)
    whitened_start = compute_default_start(cost) if start is None else cost.whiten_state("start", start)
    cost.check_derivatives(whitened_start)
    minimum = minimise_cost(cost, whitened_start, method, tolerance, max_iterations)
    cost.check_derivatives_near(minimum)
    return minimum


@limit_blas_threads
def multistart(
    problem: InverseProblem, starts: int = 8, seed: Seed = 0, method: str | None = None
) -> list[Minimum]:
    """Return the distinct minima that `four_d_var` reaches from the prior mean and from prior draws.

    Parameters
    ----------
    problem : InverseProblem
        The inverse problem. It must have no free hyperparameters.
    starts : int
        The number of initial guesses.
    seed : int, numpy.random.Generator or None
        The seed of the initial guesses. None uses operating system entropy.
    method : {"l-bfgs", "gauss-newton"}, optional
        As for `four_d_var`.

    Returns
    -------
    list of Minimum
        Sorted by increasing cost.
    """
    cost = CostFunction(problem)
    generator = np.random.default_rng(resolve_seed(seed))
    prior_draws = [
        generator.standard_normal(len(cost.sd)) for _ in range(validate_integer("starts", starts) - 1)
    ]
    cost.check_derivatives(compute_default_start(cost))
    minimise_from = partial(
        minimise_cost,
        cost,
        method=method,
        tolerance=_DEFAULT_TOLERANCE,
        max_iterations=_DEFAULT_MAX_ITERATIONS,
    )
    minima = BasinRegistry(minimise_from, partial(is_same_minimum, cost)).find_minima(
        [compute_default_start(cost), *prior_draws]
    )
    cost.check_derivatives_near(minima[0])
    return minima

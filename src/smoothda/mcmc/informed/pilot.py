"""The first mode of a search, and the hyperparameters at which the search minimises the cost."""

from functools import partial

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.errors import NotConvergedError
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.mcmc.informed.screening import draw_from_prior
from smoothda.problem import InverseProblem
from smoothda.variational.basins import BasinRegistry
from smoothda.variational.cost import CoarseModelError, CostFunction, Minimum
from smoothda.variational.descent import minimise_cost
from smoothda.variational.fourdvar import compute_default_start

MAX_ITERATION_COUNT = 1000
_MAX_PILOT_ROUND_COUNT = 4
_PILOT_TOLERANCE = 3.0  # in sd of the hyperparameters' posterior
_MAX_PILOT_START_COUNT = 16
_FINE_TOLERANCE = 1e-11  # for a mode that is used as a proposal, so that processors agree on it


def minimise_accurately(cost: CostFunction, start: Floats) -> Minimum:
    try:
        return minimise_cost(cost, start, None, _FINE_TOLERANCE, MAX_ITERATION_COUNT)
    except CoarseModelError as error:
        raise NotConvergedError(str(error)) from None


def _find_first_minimum(cost: CostFunction, start: Floats, generator: np.random.Generator) -> Minimum:
    basins = BasinRegistry(partial(minimise_accurately, cost), lambda known_minimum, new_minimum: True)
    basins.minimise_from(start)
    while not basins.entries and basins.start_count < _MAX_PILOT_START_COUNT:
        basins.minimise_from(draw_from_prior(cost, generator)[0])
    return basins.find_minima()[0]


def run_pilot_search(
    problem: InverseProblem, max_rank: int, generator: np.random.Generator
) -> tuple[CostFunction, LinearisedMode]:
    """Return the cost at the hyperparameters that a first mode suggests, and that mode."""
    hierarchy = problem.hierarchy
    cost = CostFunction(problem, hierarchy.compute_central_values())
    cost.check_derivatives(0.1 * generator.standard_normal(len(cost.sd)))
    mode = LinearisedMode(cost, _find_first_minimum(cost, compute_default_start(cost), generator), max_rank)
    for round_index in range(_MAX_PILOT_ROUND_COUNT if hierarchy.free_count else 0):
        theta_distance = np.linalg.norm(
            mode.tables[0].frame.transform_to_offsets(hierarchy.transform_to_position(cost.theta))
        )
        if round_index and theta_distance < _PILOT_TOLERANCE:
            break
        coefficients = cost.sd * mode.minimum.white
        cost = CostFunction(problem, mode.get_typical_theta())
        start = np.divide(coefficients, cost.sd, out=np.zeros_like(coefficients), where=cost.sd > 0)
        mode = LinearisedMode(cost, _find_first_minimum(cost, start, generator), max_rank)
    cost.check_derivatives_near(mode.minimum)
    return cost, mode

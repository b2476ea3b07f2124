"""Starting points for the mode search: prior draws, and the best of a large sample of points.

A basin that is too small for the regular starts has significant mass only if the posterior density is much
higher in it than at the known mode. It must then fit the data better, or lie closer to the prior mean. So the
number of points to screen depends on what the known mode leaves to gain.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from smoothda._utils.arrays import Floats
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.variational.cost import CostFunction

COVERAGE_MARGIN = 3.0  # a significant difference in cost, or in sd of the posterior
_POOR_FIT_P_VALUE = 0.01  # a misfit with a smaller p-value suggests a better mode elsewhere
_MIN_PRIOR_VOLUME = 1e-6  # the smallest prior mass of a mode that prior draws can hit
_DRAWS_PER_LIKELIHOOD_RATIO = 10  # a basin that these draws miss has about a tenth of the known mode's mass
_LINE_POINT_COUNT = 1024
_MAX_LINE_COUNT = 4
_MAX_LINE_COSINE = 0.7  # between two lines
_LINEARITY_DRAW_COUNT = 9
_MAX_BATCH_SIZE = 64
_MAX_BATCH_FLOAT_COUNT = 2**20
_CANDIDATE_FRACTION = 0.125  # the maximum number of candidates, relative to selected_count

#: Returns rows of whitened coordinates, the same at every call, because the points are too many to store.
type _BatchSource = Callable[[], Floats]


class SearchStart(NamedTuple):
    whitened: Floats
    #: Whether a step with the known Jacobian is predicted to beat the known mode's cost. That prediction
    #: excludes the misfit that the step removes, so that the other data cannot mask a feature of the model.
    is_candidate: bool = False


def draw_from_prior(cost: CostFunction, generator: np.random.Generator, draw_count: int = 1) -> Floats:
    """Return prior draws as rows in the whitened coordinates of `cost`, all for a single draw of θ."""
    sd = cost.prior.compute_coefficient_sd(cost.problem.hierarchy.draw(generator))
    scale = np.divide(sd, cost.sd, out=np.zeros_like(sd), where=cost.sd > 0)
    return scale * generator.standard_normal((draw_count, len(sd)))


def _score_draws(cost: CostFunction, mode: LinearisedMode, whitened_draws: Floats) -> Floats:
    """Return each draw's misfit, and its cost after a Gauss-Newton step with the Jacobian of `mode`."""
    directions = mode.directions
    residuals = cost.problem.compute_residuals(cost.compute_state(whitened_draws)) / cost.error_sd
    misfits = np.sum(residuals**2, axis=1)
    projections = whitened_draws @ directions.vectors.T
    cost_reductions = (projections + residuals @ mode.jacobian_products.T) ** 2 / (
        1 + directions.singular_values**2
    )
    costs = 0.5 * (misfits + np.sum(projections**2 - cost_reductions, axis=1))
    return np.where(np.isfinite(misfits), [misfits, costs], np.inf)


def _is_nearly_linear(cost: CostFunction, mode: LinearisedMode) -> bool:
    """Return whether one step takes most prior draws close to the cost of `mode`."""
    _, costs = _score_draws(
        cost, mode, draw_from_prior(cost, np.random.default_rng(0), _LINEARITY_DRAW_COUNT)
    )
    return bool(np.median(np.abs(costs - mode.minimum.cost)) < COVERAGE_MARGIN)


def _count_prior_draws(cost: CostFunction, mode: LinearisedMode, max_count: int) -> int:
    """Return how many prior draws to screen for a basin that fits the data better than `mode`."""
    problem, noise = cost.problem, cost.theta.noise
    residual = mode.directions.derivative.residual
    squared_residuals = residual[: problem.observations.size] ** 2
    misfit = squared_residuals.sum()
    log_volume = mode.log_mass - problem.convert_misfit_to_log_likelihood(
        noise * (residual @ residual), noise
    )
    if log_volume > math.log(_MIN_PRIOR_VOLUME) or misfit > chdtri(len(squared_residuals), _POOR_FIT_P_VALUE):
        return max_count
    # No draw fits such informative data, unless the known Jacobian removes its misfit.
    if not _is_nearly_linear(cost, mode):
        return 0
    return int(min(_DRAWS_PER_LIKELIHOOD_RATIO * np.exp(squared_residuals.max() / 2), max_count))


def _list_tail_directions(cost: CostFunction, mode: LinearisedMode) -> list[Floats]:
    """Return unit vectors along which `mode` is in the prior's tail: informed directions and coordinates."""
    whitened, vectors = mode.minimum.white, mode.directions.vectors
    marginal_sd = np.maximum(cost.prior.compute_marginal_sd(cost.theta), np.finfo(float).tiny)
    deviations = cost.compute_state(whitened) - cost.prior.mean
    z_scores = np.abs(np.concatenate([vectors @ whitened, deviations / marginal_sd]))
    directions: list[Floats] = []
    for index in np.argsort(-z_scores, kind="stable"):
        if z_scores[index] ** 2 / 2 < COVERAGE_MARGIN or len(directions) == _MAX_LINE_COUNT:
            break
        if index < len(vectors):
            direction = vectors[index]
        else:
            direction = cost.linearise_state(whitened).apply_transpose(
                np.eye(1, len(marginal_sd), index - len(vectors))[0]
            )
            direction /= np.linalg.norm(direction)
        if all(abs(direction @ other) < _MAX_LINE_COSINE for other in directions):
            directions.append(direction)
    return directions


def _build_line_points(mode: LinearisedMode, direction: Floats, coordinates: Floats) -> Floats:
    return mode.minimum.white + np.outer(coordinates - direction @ mode.minimum.white, direction)


def _select_starts(
    cost: CostFunction, mode: LinearisedMode, batches: list[_BatchSource], selected_count: int
) -> Iterator[SearchStart]:
    """Yield the `selected_count` points of lowest misfit, and the candidates."""
    if not batches:
        return
    scores = [_score_draws(cost, mode, build_batch()) for build_batch in batches]
    misfits, costs = np.hstack(scores)
    lowest_cost_indices = np.argsort(costs)[: math.ceil(selected_count * _CANDIDATE_FRACTION)]
    candidate_indices = lowest_cost_indices[costs[lowest_cost_indices] < mode.minimum.cost - COVERAGE_MARGIN]
    for index in np.union1d(np.argsort(misfits)[:selected_count], candidate_indices):
        batch_index, row_index = divmod(index, scores[0].shape[1])
        yield SearchStart(batches[batch_index]()[row_index].copy(), index in candidate_indices)


def screen_starts(
    cost: CostFunction, mode: LinearisedMode, max_draw_count: int, selected_count: int, seed: int
) -> Iterator[SearchStart]:
    """Yield starts that may lie in small basins: the best prior draws, and the best points on lines.

    The lines pass through `mode`, and their points are equally spaced in prior probability.
    """
    batch_size = int(np.clip(_MAX_BATCH_FLOAT_COUNT // len(cost.sd), 1, _MAX_BATCH_SIZE))

    def draw_batch(batch_index: int) -> Floats:
        return draw_from_prior(cost, np.random.default_rng([seed, batch_index]), batch_size)

    draw_count = _count_prior_draws(cost, mode, max_draw_count)
    batches: list[_BatchSource] = [
        partial(draw_batch, batch_index) for batch_index in range(math.ceil(draw_count / batch_size))
    ]
    yield from _select_starts(cost, mode, batches, math.ceil(selected_count * draw_count / max_draw_count))

    point_count = batch_size * math.ceil(min(_LINE_POINT_COUNT, max_draw_count) / batch_size)
    coordinate_batches = ndtri((np.arange(point_count) + 0.5) / point_count).reshape(-1, batch_size)
    for direction in _list_tail_directions(cost, mode):
        batches = [partial(_build_line_points, mode, direction, row) for row in coordinate_batches]
        yield from _select_starts(cost, mode, batches, math.ceil(selected_count / _MAX_LINE_COUNT))

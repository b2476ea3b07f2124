"""A proposal for the positions of up to four hyperparameters: a table of their approximate posterior.

A *frame* is a centre and a Cholesky factor, which map standardised offsets to positions. The offsets have
independent logistic distributions, partitioned into cells, and each cell is reweighted to its mass under the
target. The table therefore follows a skewed or curved posterior, has heavy tails, and has an exact density.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp
lazy from scipy import ndimage
lazy from scipy.optimize import minimize

from smoothda._utils.arrays import Floats, Integers

#: Maps positions (hyperparameter, cell, ..., cell) to their log density, up to a constant.
GridLogDensity = Callable[[Floats], Floats]

#: Cells per axis, by dimension. Coarse tables locate the posterior, and fine tables are proposals.
_COARSE_CELL_COUNTS = {1: 24, 2: 20, 3: 14, 4: 10}
_FINE_CELL_COUNTS = {1: 64, 2: 40, 3: 32, 4: 22}
_INNER_RADIUS = 3.6  # of the inner cells, in sd
_LOGISTIC_SCALE = 0.6  # gives an sd of 1.1
_DEFENSIVE_WEIGHT = 0.003  # of the unweighted logistic distribution, so that every cell has mass
_MIN_RESOLVED_SD = 0.6  # the smallest sd of a posterior that the cells resolve, in cells
_MAX_OUTER_MASS = 0.03  # the fraction of a resolved posterior in the outer cells
_REFIT_COUNT = 2
_MAX_MODE_COUNT = 4
_SAME_MODE_DISTANCE = 3.0  # in sd
_MAX_LOG_MASS_DEFICIT = 12.0  # relative to the largest mode
_CURVATURE_STEP = 0.01
_PROBABILITY_MARGIN = 1e-15


class AffineFrame(NamedTuple):
    """The affine map position = centre + cholesky_factor · offset."""

    centre: Floats
    cholesky_factor: Floats  # lower triangular, so the first positions depend on the first offsets alone

    def transform_to_positions(self, offsets: Floats) -> Floats:
        return (offsets.T @ self.cholesky_factor.T + self.centre).T

    def transform_to_offsets(self, positions: Floats) -> Floats:
        return ((positions.T - self.centre) @ np.linalg.inv(self.cholesky_factor).T).T


def _compute_cdf(masses: Floats) -> Floats:
    cumulative_masses = np.insert(np.cumsum(masses, axis=-1), 0, 0.0, axis=-1)
    return cumulative_masses / cumulative_masses[..., -1:]


class ProposalTable:
    """A logistic distribution in `frame`, reweighted cell by cell to the target density."""

    def __init__(
        self, frame: AffineFrame, compute_log_target: GridLogDensity, use_fine_grid: bool = False
    ) -> None:
        self.frame = frame
        self.dimension = dimension = len(frame.centre)
        cell_count = (_FINE_CELL_COUNTS if use_fine_grid else _COARSE_CELL_COUNTS)[dimension]
        self._cell_width = 2 * _INNER_RADIUS / (cell_count - 2)
        inner_edges = expit(np.linspace(-_INNER_RADIUS, _INNER_RADIUS, cell_count - 1) / _LOGISTIC_SCALE)
        edges = np.concatenate([[0], inner_edges, [1]])
        self._edges = edges
        self._log_volume = dimension * math.log(_LOGISTIC_SCALE) + float(
            np.log(np.diag(frame.cholesky_factor)).sum()
        )

        midpoints = np.array(np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * dimension, indexing="ij"))
        self._offsets = _LOGISTIC_SCALE * logit(midpoints)
        self.log_targets = np.nan_to_num(
            compute_log_target(frame.transform_to_positions(self._offsets)), nan=-np.inf, neginf=-np.inf
        )
        log_ratios = self.log_targets - np.log(midpoints * (1 - midpoints)).sum(axis=0) + self._log_volume
        cell_volumes = reduce(np.multiply.outer, [np.diff(edges)] * dimension)
        #: The logarithm of the target's integral.
        self.log_mass = float(logsumexp(log_ratios, b=cell_volumes))
        if not math.isfinite(self.log_mass):
            raise FloatingPointError(
                f"the hyperparameter posterior has log_mass={self.log_mass} in the frame at {frame.centre}"
            )
        self._masses = np.exp(log_ratios - self.log_mass) * cell_volumes
        defensive_masses = (1 - _DEFENSIVE_WEIGHT) * self._masses + _DEFENSIVE_WEIGHT * cell_volumes
        self._log_ratios = np.log(defensive_masses / cell_volumes)
        #: For each axis, the CDF over its cells, given the cells of the preceding axes.
        self._conditional_cdfs = [
            _compute_cdf(defensive_masses.sum(axis=tuple(range(i + 1, dimension)))) for i in range(dimension)
        ]

    def draw(self, uniforms: Floats) -> Floats:
        """Return positions (hyperparameter, draw), an almost continuous function of `uniforms`."""
        draw_indices = np.arange(uniforms.shape[1])
        cell_indices: tuple[Integers, ...] = ()
        probabilities = []
        for cdf, uniform in zip(self._conditional_cdfs, uniforms, strict=True):
            draw_cdfs = np.broadcast_to(cdf[cell_indices], (len(draw_indices), len(self._edges)))
            cell_index = np.sum(draw_cdfs[:, 1:-1] <= uniform[:, None], axis=1)
            cell_fraction = (uniform - draw_cdfs[draw_indices, cell_index]) / (
                draw_cdfs[draw_indices, cell_index + 1] - draw_cdfs[draw_indices, cell_index]
            )
            probabilities.append(
                self._edges[cell_index]
                + cell_fraction * (self._edges[cell_index + 1] - self._edges[cell_index])
            )
            cell_indices += (cell_index,)
        return self.frame.transform_to_positions(
            _LOGISTIC_SCALE * logit(np.clip(probabilities, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN))
        )

    def compute_log_density(self, positions: Floats) -> Floats:
        scaled_offsets = self.frame.transform_to_offsets(positions) / _LOGISTIC_SCALE
        cell_indices = np.searchsorted(self._edges[1:-1], expit(scaled_offsets), side="right")
        logistic_log_density = (log_expit(scaled_offsets) + log_expit(-scaled_offsets)).sum(axis=0)
        return self._log_ratios[tuple(cell_indices)] + logistic_log_density - self._log_volume

    def draw_latin_hypercube(self, draw_count: int) -> Floats:
        """Return a stratified sample of positions (hyperparameter, draw), identical at every call."""
        generator = np.random.default_rng(0)
        strata = np.array([generator.permutation(draw_count) for _ in range(self.dimension)])
        return self.draw((strata + 0.5) / draw_count)

    def fit_frame(self) -> AffineFrame:
        """Return the frame with the table's mean and covariance."""
        offsets = self._offsets.reshape(self.dimension, -1)
        masses = self._masses.ravel()
        mean = offsets @ masses
        deviations = offsets - mean[:, None]
        within_cell_variance = self._cell_width**2 / 12
        covariance = (deviations * masses) @ deviations.T + within_cell_variance * np.eye(self.dimension)
        return AffineFrame(
            self.frame.transform_to_positions(mean),
            self.frame.cholesky_factor @ np.linalg.cholesky(covariance),
        )

    def is_resolved(self) -> bool:
        """Return whether the mass is spread over several inner cells in every direction."""
        min_sd = np.linalg.svd(
            np.linalg.solve(self.frame.cholesky_factor, self.fit_frame().cholesky_factor), compute_uv=False
        )[-1]
        inner_mass = self._masses[(slice(1, -1),) * self.dimension].sum()
        return min_sd > _MIN_RESOLVED_SD * self._cell_width and inner_mass > 1 - _MAX_OUTER_MASS

    def find_local_maxima(self) -> list[Floats]:
        """Return the positions of the cells that are local maxima, in order of decreasing density."""
        is_local_maximum = self.log_targets == ndimage.maximum_filter(
            self.log_targets, size=3, mode="nearest"
        )
        is_local_maximum &= np.isfinite(self.log_targets)
        order = np.argsort(-self.log_targets[is_local_maximum], kind="stable")
        return list(
            self.frame.transform_to_positions(self._offsets[:, is_local_maximum]).T[order[:_MAX_MODE_COUNT]]
        )


def fit_table(frame: AffineFrame, compute_log_target: GridLogDensity) -> ProposalTable:
    """Return a table whose frame has been iteratively matched to the target's mean and covariance."""
    table = ProposalTable(frame, compute_log_target)
    for _ in range(_REFIT_COUNT):
        table = ProposalTable(table.fit_frame(), compute_log_target)
    return table


def _fit_laplace_frame(
    start: Floats, compute_log_target: GridLogDensity, prior_frame: AffineFrame
) -> AffineFrame:
    dimension = len(start)

    def compute_cost(position: Floats) -> float:
        cost = -compute_log_target(position.reshape(dimension, *[1] * dimension)).item()
        return cost if cost < math.inf else np.finfo(float).max ** 0.25

    centre = minimize(compute_cost, start, method="L-BFGS-B", options={"eps": 1e-6}).x
    steps = _CURVATURE_STEP * prior_frame.cholesky_factor.T
    curvature = np.empty((dimension, dimension))
    for i, j in zip(*np.tril_indices(dimension), strict=True):
        forward, backward = centre + steps[i], centre - steps[i]
        same_sign_sum = compute_cost(forward + steps[j]) + compute_cost(backward - steps[j])
        opposite_sign_sum = compute_cost(forward - steps[j]) + compute_cost(backward + steps[j])
        curvature[i, j] = curvature[j, i] = (same_sign_sum - opposite_sign_sum) / (2 * _CURVATURE_STEP) ** 2
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    covariance = eigenvectors / np.maximum(eigenvalues, 1) @ eigenvectors.T
    return AffineFrame(centre, prior_frame.cholesky_factor @ np.linalg.cholesky(covariance))


def build_mode_tables(
    prior_frame: AffineFrame,
    compute_log_target: GridLogDensity,
    find_distant_starts: Callable[[list[Floats]], list[Floats]] = lambda known_centres: [],
) -> list[ProposalTable]:
    """Return a table for each distinct mode of the target, in order of decreasing mass.

    The search covers `prior_frame`, and then the starts that `find_distant_starts` returns for the centres of
    the modes that it has found.
    """
    tables: list[ProposalTable] = []

    def is_new(frame: AffineFrame) -> bool:
        return all(
            np.linalg.norm(table.frame.transform_to_offsets(frame.centre)) > _SAME_MODE_DISTANCE
            for table in tables
        )

    def add_modes(starts: list[Floats]) -> None:
        for start in starts:
            if is_new(frame := _fit_laplace_frame(start, compute_log_target, prior_frame)):
                tables.append(fit_table(frame, compute_log_target))

    prior_table = ProposalTable(prior_frame, compute_log_target)
    if prior_table.is_resolved():
        tables.append(ProposalTable(prior_table.fit_frame(), compute_log_target))
    else:
        add_modes(prior_table.find_local_maxima())
    add_modes(find_distant_starts([table.frame.centre for table in tables]))
    max_log_mass = max(table.log_mass for table in tables)
    tables = [table for table in tables if table.log_mass > max_log_mass - _MAX_LOG_MASS_DEFICIT]
    return sorted(tables, key=lambda table: -table.log_mass)

"""Localisation: the weight of each observation for each state variable, which tapers with their distance."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy from scipy.spatial import KDTree

from smoothda._utils.arrays import (
    GIB,
    Floats,
    Mask,
    check_memory,
    validate_finite_array,
    validate_positive,
)
from smoothda.filters.state_space import evaluate_at_cycle
from smoothda.generalized import Period, validate_periods

MAX_TAPER_BYTES = 2 * GIB
_FLOATS_PER_PAIR = 5


def _evaluate_gaspari_cohn(z: Floats) -> Floats:
    """Return the compactly supported Gaspari-Cohn taper, for 0 ≤ `z` ≤ 2."""
    inner_branch = np.polyval([-1 / 4, 1 / 2, 5 / 8, -5 / 3, 0, 1], z)
    outer_branch = np.polyval([1 / 12, -1 / 2, 5 / 8, 5 / 3, -5, 4], z) - 2 / (3 * np.maximum(z, 1))
    return np.maximum(np.where(z < 1, inner_branch, outer_branch), 0)


def _validate_coordinates(name: str, points: ArrayLike) -> Floats:
    """Return `points` as a finite array of shape (point, dimension)."""
    coordinates = validate_finite_array(name, points, (None,) * min(max(np.ndim(points), 1), 2))
    return coordinates[:, None] if coordinates.ndim == 1 else coordinates


class Localisation:
    """The locations of a model's state variables and observations, for a local filter.

    Parameters
    ----------
    radius : float
        The distance at which an observation's weight has tapered smoothly to zero.
    states : array, shape (state,) or (state, dimensions)
        The coordinates of each state variable.
    observations : array, or a function of the cycle index that returns one, optional
        The coordinates of each observation. By default they equal `states`.
    period : float or sequence, optional
        A common period, or a period or None for each axis. By default no axis is periodic.
    """

    def __init__(
        self,
        radius: float,
        states: ArrayLike,
        observations: ArrayLike | Callable[[int], ArrayLike] | None = None,
        period: Period = None,
    ) -> None:
        self.radius = validate_positive("radius", radius)
        self.states = _validate_coordinates("states", states)
        self.observations = self.states if observations is None else observations
        self.periods = np.array(
            [axis_period or 0.0 for axis_period in validate_periods(period, list(self.states.T))]
        )


class TaperBuilder:
    """Builds the tapers of one filter run, and reuses the taper of fixed observations."""

    def __init__(self, localisation: Localisation, dimension: int) -> None:
        if not isinstance(localisation, Localisation):
            raise TypeError(f"localisation must be a Localisation, got {type(localisation).__name__}")
        self._localisation = localisation
        self._dimension = dimension
        self._state_tree = self._build_kd_tree(localisation.states)
        self._fixed_taper = (
            None if callable(localisation.observations) else self._build_taper(localisation.observations)
        )

    def _build_kd_tree(self, points: Floats) -> KDTree:
        periods = self._localisation.periods
        is_periodic = periods > 0
        wrapped_points = points.copy()
        # Reduce twice, because a tiny negative coordinate modulo the period rounds to the period itself.
        wrapped_points[:, is_periodic] = points[:, is_periodic] % periods[is_periodic] % periods[is_periodic]
        return KDTree(wrapped_points, boxsize=periods if is_periodic.any() else None)

    def _build_taper(self, observation_points: ArrayLike) -> sparse.csr_array:
        """Return the weight of each log-likelihood, with the shape (variable, observation)."""
        radius = self._localisation.radius
        points = _validate_coordinates("observations", observation_points)
        if points.shape[1] != self._state_tree.m:
            raise ValueError(
                f"observations must have as many coordinates per point as states ({self._state_tree.m}), "
                f"got {points.shape[1]}"
            )
        observation_tree = self._build_kd_tree(points)
        pair_count = self._state_tree.count_neighbors(observation_tree, radius)
        check_memory(
            f"the localisation weights for radius={radius:g}",
            _FLOATS_PER_PAIR * pair_count,
            MAX_TAPER_BYTES,
            "use a smaller radius",
        )
        pairs = self._state_tree.sparse_distance_matrix(observation_tree, radius, output_type="ndarray")
        weights = _evaluate_gaspari_cohn(2 * pairs["v"] / radius)
        return sparse.csr_array((weights, (pairs["i"], pairs["j"])), shape=(self._state_tree.n, len(points)))

    def get_taper(self, cycle: int, present: Mask) -> sparse.csr_array:
        """Return the weights (variable, observation) of the `present` observations."""
        taper = self._fixed_taper
        if taper is None:
            taper = self._build_taper(evaluate_at_cycle(self._localisation.observations, cycle))
        if taper.shape != (self._dimension, len(present)):
            raise ValueError(
                f"localisation has {taper.shape[0]} variables and {taper.shape[1]} observations, but "
                f"model has {self._dimension} and {len(present)}"
            )
        return taper if present.all() else taper[:, present]

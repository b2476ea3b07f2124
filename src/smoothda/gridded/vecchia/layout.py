"""Cell geometry, periodicity and thread count, shared by the likelihood and the kriging."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers
from smoothda.gridded.vecchia.covariance_table import compute_drift_in_cells


class GridLayout(NamedTuple):
    """A grid divided into regions of similar cell shape, each with its own covariance table.

    A plane grid with uniform spacing has one region. On a sphere the cell shape varies.
    """

    regions: Integers  # (x, y): region index of each cell
    jacobians: Floats  # (region, 2, 2): columns are displacements per index step, in typical cell lengths
    periods: tuple[int, int]  # in cells, or 0 for a non-periodic axis
    thread_count: int

    def map_in_threads[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        if self.thread_count == 1:
            return list(map(function, items))
        with ThreadPoolExecutor(self.thread_count) as pool:
            return list(pool.map(function, items))

    @property
    def typical_jacobian(self) -> Floats:
        """The Jacobian of the region with the most cells."""
        return self.jacobians[np.bincount(self.regions.ravel()).argmax()]

    def compute_max_lags(self, region: int, theta: Floats, radius: int, time_lag: int) -> tuple[int, int]:
        """Return `radius` plus the drift over `time_lag` steps, in cells per axis, limited by the grid."""
        displacement = np.abs(compute_drift_in_cells(theta, self.jacobians[region])) * time_lag
        # On a periodic axis, the cells of a tile may be indexed from either side of the boundary.
        grid_limits = np.add(self.regions.shape, self.periods) - 1
        max_lag1, max_lag2 = np.minimum(radius + np.minimum(displacement, 2 * radius), grid_limits)
        return int(max_lag1), int(max_lag2)

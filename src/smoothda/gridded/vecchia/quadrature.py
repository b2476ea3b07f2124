"""Quadrature rules for averaging a spectrum over the wavenumbers of a grid, which lie in [-π, π]².

Any positive weights give a valid covariance. These rules resolve both large lags and a sharp maximum at
k = 0, so the model needs neither a periodic domain nor padding.
"""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats

#: Edges of the Gauss-Legendre panels, graded geometrically towards k = 0.
_PANEL_EDGES = np.pi * np.r_[0, 4.0 ** np.arange(-5, 1)]
_EXTRA_NODE_COUNT = 5  # per panel, in addition to those that resolve the oscillation at the maximum lag


class WavenumberQuadrature(NamedTuple):
    """A tensor-product rule over the half plane k2 ≥ 0, which suffices as a real field's spectrum is even."""

    k1: Floats
    k2: Floats
    weights: Floats  # (k1, k2), flattened; they sum to 1

    def map_to_physical_space(self, jacobian: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the two components of each physical wavenumber κ, and the weights for a density over κ.

        Column i of `jacobian` is the physical displacement per unit step of grid index i.
        """
        k = np.stack(np.meshgrid(self.k1, self.k2, indexing="ij")).reshape(2, -1)
        kappa1, kappa2 = np.linalg.solve(jacobian.T, k)
        return kappa1, kappa2, self.weights / abs(np.linalg.det(jacobian))


@cache
def _build_half_axis_rule(max_lag: int, period: int, extra_node_count: int) -> tuple[Floats, Floats]:
    """Return nodes in [0, π] and weights that sum to 1."""
    if period:
        mode_indices = np.arange(period // 2 + 1)
        return 2 * np.pi * mode_indices / period, np.where(2 * mode_indices % period == 0, 1, 2) / period
    nodes = []
    weights = []
    for lower, upper in pairwise(_PANEL_EDGES):
        legendre_nodes, legendre_weights = np.polynomial.legendre.leggauss(
            math.ceil((upper - lower) * max_lag / 4) + extra_node_count
        )
        nodes.append(lower + (upper - lower) * (legendre_nodes + 1) / 2)
        weights.append((upper - lower) * legendre_weights / (2 * np.pi))
    return np.concatenate(nodes), np.concatenate(weights)


def build_quadrature(
    max_lags: tuple[int, int], periods: tuple[int, int] = (0, 0), extra_node_count: int = _EXTRA_NODE_COUNT
) -> WavenumberQuadrature:
    """Return a rule that resolves lags up to `max_lags` cells. A periodic axis uses its exact DFT modes."""
    k1, weights1 = _build_half_axis_rule(max_lags[0], periods[0], extra_node_count)
    k2, weights2 = _build_half_axis_rule(max_lags[1], periods[1], extra_node_count)
    weights = np.outer(np.r_[weights1[::-1], weights1] / 2, weights2)
    return WavenumberQuadrature(np.r_[-k1[::-1], k1], k2, weights.ravel())

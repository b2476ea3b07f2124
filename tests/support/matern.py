"""The closed-form Matérn correlation, as a reference for `MaternPrior`."""

import numpy as np
from scipy import special


def compute_matern_correlation(distance, nu, length_scale):
    scaled_distance = np.maximum(distance / length_scale, 1e-30 ** (1 / max(nu, 1)))
    return scaled_distance**nu * special.kv(nu, scaled_distance) / (2 ** (nu - 1) * special.gamma(nu))


def get_grid_points(prior):
    """Return the coordinates of the prior's grid, with the shape (point, axis)."""
    return np.stack(np.meshgrid(*prior.axes.values(), indexing="ij"), axis=-1).reshape(prior.dimension, -1)

"""The model's covariance function, tabulated by time lag t and spatial lag h.

    C(t, h) = mean over k of [f exp(-λ|t|) / 2λ · cos k·(h - μt) + pattern · cos k·h] + τ² at zero lag

The quadrature nodes form a tensor-product grid, so each time lag costs two small matrix products.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, Integers
from smoothda.gridded.vecchia.quadrature import build_quadrature
from smoothda.gridded.vecchia.spectrum import DRIFT_X, DRIFT_Y, LOG_NOISE_VARIANCE, compute_spectra

_MAX_RESOLVED_LAG = 600  # cells
_MAX_DECAY_EXPONENT = 50.0  # exp(-50) is negligible


class CovarianceTable(NamedTuple):
    """The covariance at lag (t, i, j) is values[origins[t] + i · row_stride + j], for t of either sign."""

    values: Floats
    origins: Integers  # index of the zero spatial lag, by time lag
    row_stride: int
    max_lags: tuple[int, int]  # maximum |i| and |j|


def compute_drift_in_cells(theta: Floats, jacobian: Floats) -> Floats:
    """Return the drift along the two grid indices, in cells per step."""
    return np.linalg.solve(jacobian, theta[[DRIFT_X, DRIFT_Y]]).astype(float)


class CovarianceTabulator:
    """A map from θ to the covariance table of one cell geometry.

    The constructor uses only the drift in `theta`, to bound the lags that the quadrature must resolve.
    """

    def __init__(
        self,
        jacobian: Floats,
        periods: tuple[int, int],
        time_lags: ArrayLike,
        max_lags: tuple[int, int],
        theta: Floats,
    ) -> None:
        self._jacobian = jacobian
        self._time_lags = np.union1d(np.abs(time_lags), [0])
        self._max_lags = max_lags
        displacement = 1.25 * np.abs(compute_drift_in_cells(theta, jacobian)) * self._time_lags[-1]
        resolved_lag1, resolved_lag2 = (
            min(math.ceil(lag), _MAX_RESOLVED_LAG) + 2 for lag in np.add(max_lags, displacement)
        )
        self._quadrature = build_quadrature((resolved_lag1, resolved_lag2), periods)
        self._kappa1, self._kappa2, self._weights = self._quadrature.map_to_physical_space(jacobian)
        self._fourier_basis1 = np.exp(
            1j * np.outer(np.arange(-max_lags[0], max_lags[0] + 1), self._quadrature.k1)
        )
        # With both factors viewed as floats, the matrix product is the real part of the complex product.
        self._fourier_basis2 = (
            np.exp(-1j * np.outer(np.arange(-max_lags[1], max_lags[1] + 1), self._quadrature.k2))
            .view(float)
            .T
        )

        # The table has one layer per signed time lag, in ascending order.
        self._row_stride = 2 * max_lags[1] + 1
        layer_size = (2 * max_lags[0] + 1) * self._row_stride
        signed_lags = np.r_[-self._time_lags[:0:-1], self._time_lags]
        self._origins = np.zeros(2 * self._time_lags[-1] + 1, dtype=np.int64)
        self._origins[signed_lags] = layer_size * np.arange(len(signed_lags)) + layer_size // 2

    def __call__(self, theta: Floats) -> CovarianceTable:
        node_shape = len(self._quadrature.k1), len(self._quadrature.k2)
        forcing, decay_rate, pattern = compute_spectra(theta, self._kappa1, self._kappa2)
        mode_variance = (self._weights * forcing / (2 * decay_rate)).reshape(node_shape)
        pattern_variance = (self._weights * pattern).reshape(node_shape)
        drift1, drift2 = compute_drift_in_cells(theta, self._jacobian)

        layers = np.empty((2 * len(self._time_lags) - 1, len(self._fourier_basis1), self._row_stride))
        non_negative_layers = layers[len(self._time_lags) - 1 :]
        for layer, lag in zip(non_negative_layers, self._time_lags, strict=True):
            decay = np.exp(-np.minimum(lag * decay_rate, _MAX_DECAY_EXPONENT)).reshape(node_shape)
            phase_shift = np.outer(
                np.exp(-1j * lag * drift1 * self._quadrature.k1),
                np.exp(-1j * lag * drift2 * self._quadrature.k2),
            )
            layer[:] = (self._fourier_basis1 @ (mode_variance * decay * phase_shift + pattern_variance)).view(
                float
            ) @ self._fourier_basis2
        non_negative_layers[0, self._max_lags[0], self._max_lags[1]] += math.exp(theta[LOG_NOISE_VARIANCE])
        layers[: len(self._time_lags) - 1] = non_negative_layers[:0:-1, ::-1, ::-1]
        return CovarianceTable(layers.ravel(), self._origins, self._row_stride, self._max_lags)

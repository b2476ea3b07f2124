"""The problem linearised at a mode, with the state integrated out for the hyperparameters θ.

Write x for the prior's coefficients, S for their covariance at θ, and σ² for the factor of the noise. The
likelihood's informed part is exp(-|Jx - d|² / 2σ²). With A = σ²I + J S Jᵀ, its evidence is

    Z(θ) = |A / σ²|^-½ exp(-½ dᵀA⁻¹d)

The rows of J are orthogonal under the S of the mode's own θ, so A is nearly diagonal. Its diagonal alone
gives a cheap estimate of Z, and its Cholesky factor stays accurate for arbitrarily precise data.

Along a direction that the data inform weakly, the log-likelihood is nearly linear. All such directions are
combined in one linear term gᵀx / σ², which only shifts the prior's mean. A then has a row and a column for
each remaining direction.
"""

import math
from itertools import batched
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import GIB, Floats
from smoothda._utils.stream import RandomStream
from smoothda.priors.hierarchy import Theta
from smoothda.variational.cost import CostFunction

_MAX_OMITTED_VARIANCE = 0.03  # of the log-likelihood's terms that the linear term omits
_BASIS_OPERATION_THRESHOLD = 1e5  # a basis is built only if forming J S Jᵀ takes this many operations
_MAX_BASIS_SIZE = 28
_MAX_BASIS_FLOAT_COUNT = GIB // 8
_MAX_REGRESSOR_COUNT = 6
_REGRESSOR_CUTOFF = 0.01  # relative to the largest principal component of the variances
_MAX_BATCH_FLOAT_COUNT = 2**22
_SINGULAR_VALUE_CUTOFF = 1e-6
_MAX_SPECTRUM_ERROR = 0.05  # the sum of a fitted spectrum's squared relative errors


class _SpectrumBasis(NamedTuple):
    """A few spectra that span those of the likely θ, so that J S Jᵀ is a short sum of stored matrices."""

    reference_spectrum: Floats
    basis_vectors: Floats  # orthonormal rows, relative to the reference spectrum
    gram_matrices: Floats  # J S Jᵀ for each basis vector, flattened


class LinearisedSurrogate:
    """The problem linearised at z = `whitened`. The other arguments are as in `InformedDirections`."""

    def __init__(
        self,
        cost: CostFunction,
        whitened: Floats,
        vectors: Floats,
        singular_values: Floats,
        residual: Floats,
        orthogonal_misfit: float = 0.0,
    ) -> None:
        self.problem = cost.problem
        self.prior = cost.prior
        self._mode_sd = cost.sd
        self._singular_values = cost.error_sd * singular_values
        residual = cost.error_sd * residual
        inverse_sd = np.divide(1, cost.sd, out=np.zeros_like(cost.sd), where=cost.sd > 0)
        self.jacobian = np.multiply(self._singular_values[:, None] * inverse_sd, vectors, order="C")  # J
        self.data = self._singular_values * (vectors @ whitened) - residual  # d
        self._residual_misfit = cost.theta.noise * orthogonal_misfit  # independent of x
        self._squared_jacobian = self.jacobian**2
        self._all_data = self.data
        self._is_weak = np.full(len(self.data), False)
        self.linear_term = np.zeros(self.prior.coefficient_count)  # g
        self._basis: _SpectrumBasis | None = None
        self._data_regression: tuple[Floats, Floats, Floats] | None = None

    def fit_data_to_variances(self, variances: Floats, coefficients: Floats, gradients: Floats) -> None:
        """Let d depend on S, so that the misfit's `gradients` at posterior draws are matched at every θ.

        The variance outside the informed directions shifts a nonlinear model's mean prediction, in proportion
        to S. Without this term, a move of θ at fixed ξ would have to wait for the informed directions.
        """
        mean_variances = variances.mean(axis=0)
        scores, singular_values, axes = np.linalg.svd(variances - mean_variances, full_matrices=False)
        count = np.sum(singular_values[:_MAX_REGRESSOR_COUNT] > _REGRESSOR_CUTOFF * singular_values[0])
        residuals = (
            ((gradients + self.linear_term) * self._mode_sd**2) @ self.jacobian.T / self._singular_values**2
        )
        data = coefficients @ self.jacobian.T - residuals
        self.data = data.mean(axis=0)
        slopes = (scores[:, :count] / singular_values[:count]).T @ (data - self.data)
        self._data_regression = mean_variances, axes[:count].T.copy(), slopes

    def compute_data(self, variances: Floats) -> Floats:
        """Return d for each row of `variances`, or for all."""
        if self._data_regression is None:
            return self.data
        mean_variances, axes, slopes = self._data_regression
        return self.data + (variances - mean_variances) @ axes @ slopes

    def specialise_to_thetas(self, thetas: list[Theta]) -> None:
        """Move the directions that are weak at `thetas` into g, and build a spectrum basis for `thetas`."""
        spectra = np.array([self.prior.compute_variances(theta) for theta in thetas])
        signal_variances = spectra @ self._squared_jacobian.T / np.array([[theta.noise] for theta in thetas])
        omitted_variances = 0.5 * np.mean(signal_variances**2, axis=0)
        ascending_indices = np.argsort(omitted_variances)[:-1]
        self._is_weak[ascending_indices] = (
            np.cumsum(omitted_variances[ascending_indices]) < _MAX_OMITTED_VARIANCE
        )
        self.linear_term = self.data[self._is_weak] @ self.jacobian[self._is_weak]
        self.jacobian = self.jacobian[~self._is_weak]
        self.data = self.data[~self._is_weak]
        self._singular_values = self._singular_values[~self._is_weak]

        rank = len(self.data)
        if (
            len(thetas) == 1
            or rank**2 * self.prior.coefficient_count < _BASIS_OPERATION_THRESHOLD
            or not (spectra > 0).all()
        ):
            return
        reference_spectrum = np.exp(np.log(spectra).mean(axis=0))
        relative_spectra = spectra / reference_spectrum
        relative_spectra /= np.linalg.norm(relative_spectra, axis=1, keepdims=True)
        _, singular_values, vectors = np.linalg.svd(relative_spectra, full_matrices=False)
        basis_size = min(
            np.sum(singular_values > _SINGULAR_VALUE_CUTOFF),
            _MAX_BASIS_SIZE,
            max(_MAX_BASIS_FLOAT_COUNT // rank**2, 1),
        )
        # A symmetric product takes half the time but needs positive weights, so 1 is added to each vector
        # and the reference's product is subtracted.
        reference_gram = self._compute_gram(reference_spectrum)
        gram_matrices = [
            (self._compute_gram(reference_spectrum * (1 + vector)) - reference_gram).ravel()
            for vector in vectors[:basis_size]
        ]
        self._basis = _SpectrumBasis(reference_spectrum, vectors[:basis_size], np.array(gram_matrices))

    def _compute_gram(self, variances: Floats) -> Floats:
        """Return J S Jᵀ for S = diag(`variances`)."""
        scaled_jacobian = self.jacobian * np.sqrt(variances)
        return scaled_jacobian @ scaled_jacobian.T

    def compute_grams(self, variances: Floats) -> tuple[Floats, Floats]:
        """Return, for each row of `variances`, a diagonal S equal or close to it, and J S Jᵀ."""
        rank = len(self.data)
        if self._basis is None:
            return variances, np.array([self._compute_gram(variance_row) for variance_row in variances])
        requested_spectra = variances / self._basis.reference_spectrum
        weights = requested_spectra @ self._basis.basis_vectors.T
        fitted_spectra = weights @ self._basis.basis_vectors
        fit_errors = np.sum((fitted_spectra / requested_spectra - 1) ** 2, axis=1)
        fitted_spectra *= self._basis.reference_spectrum
        gram_matrices = (weights @ self._basis.gram_matrices).reshape(-1, rank, rank)
        for i in np.flatnonzero(~(fit_errors < _MAX_SPECTRUM_ERROR)):
            fitted_spectra[i] = variances[i]
            gram_matrices[i] = self._compute_gram(variances[i])
        return fitted_spectra, gram_matrices

    def combine_normals(self, whitened: Floats, extra_normals: Floats) -> Floats:
        """Return rows of ξ, given two standard normals for each coefficient.

        Rounding can rotate rows of J with nearly equal singular values among themselves. Their normals rotate
        with them, so every processor draws the same state.
        """
        errors = (self._mode_sd * extra_normals) @ self.jacobian.T
        return np.hstack([whitened, errors / np.maximum(self._singular_values, np.finfo(float).tiny)])

    def draw_normals(self, stream: RandomStream) -> Floats:
        """Return one row of ξ."""
        count = self.prior.coefficient_count
        return self.combine_normals(stream.draw_normals(count)[None], stream.draw_normals(count)[None])

    def compute_omitted_log_evidence(self, theta: Theta) -> float:
        """Return the expected log-evidence terms that g and the strong directions omit."""
        weak_signal_variance = (self._squared_jacobian @ self.prior.compute_variances(theta))[
            self._is_weak
        ].sum()
        misfit = self._residual_misfit + np.sum(self._all_data[self._is_weak] ** 2) + weak_signal_variance
        return self.problem.convert_misfit_to_log_likelihood(misfit, theta.noise)

    def estimate_scale_intervals(self, theta: Theta) -> tuple[Floats, Floats]:
        """Return the extreme amplitudes and noise variances that the data suggest, at the shape of `theta`.

        They are the values at which either term alone explains the data, on average or in one direction.
        """
        signal_variances = self._squared_jacobian @ self.prior.compute_spectrum(theta)
        squares = self._all_data**2
        is_informed = signal_variances > _SINGULAR_VALUE_CUTOFF**2 * signal_variances.max()
        amplitudes = squares[is_informed] / signal_variances[is_informed] if is_informed.any() else np.ones(1)
        mean_square = (squares.sum() + self._residual_misfit) / self.problem.observations.size
        return np.quantile(amplitudes, [0.1, 0.9]), np.array(
            [min(np.quantile(squares, 0.1), mean_square), mean_square]
        )

    def approximate_log_evidence(self, theta: Theta, grid_shape: tuple[int, ...]) -> Floats:
        """Return the log evidence estimated from A's diagonal, on a grid of θ.

        Only the leading axes of `grid_shape` may change the shape of the spectrum.
        """
        shape_count = math.prod(grid_shape[: self.problem.hierarchy.free_shape_count])
        alpha, length, amplitude, noise = (
            np.broadcast_to(values, grid_shape).reshape(shape_count, -1) for values in theta
        )
        shapes = zip(alpha[:, 0], length[:, 0], strict=True)
        signal_variances = np.vstack(
            [
                np.array([self.prior.compute_spectrum(Theta(*shape)) for shape in batch])
                @ self._squared_jacobian.T
                for batch in batched(
                    shapes, _MAX_BATCH_FLOAT_COUNT // self.prior.coefficient_count + 1, strict=False
                )
            ]
        )
        fixed_variances = self.prior.fixed_variances
        fixed_signal_variance = self._squared_jacobian @ fixed_variances if np.ndim(fixed_variances) else 0.0
        log_evidence = self.problem.convert_misfit_to_log_likelihood(self._residual_misfit, noise)
        for i, signal_variance in enumerate(signal_variances):
            variance_ratios = (
                1 + (np.outer(amplitude[i], signal_variance) + fixed_signal_variance) / noise[i, :, None]
            )
            log_evidence[i] -= 0.5 * (
                np.log(variance_ratios).sum(axis=1) + (1 / variance_ratios) @ self._all_data**2 / noise[i]
            )
        return log_evidence.reshape(grid_shape)

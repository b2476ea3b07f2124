"""The linearised posterior of the prior's coefficients x, given the hyperparameters.

In the notation of `surrogate`, a draw is

    x = x₀ + S Jᵀ A⁻¹ (d + ε - J x₀),    x₀ ~ N(Sg / σ², S),  ε ~ N(0, σ²I)

Arrays have a row for each θ of a batch, so that products with J are products of matrices. A batch of one θ
broadcasts to any number of rows.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from smoothda._utils.arrays import Floats
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate


def _compute_row_dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("...j,...j->...", left, right)


class ConditionalGaussian:
    """The Gaussian posterior of x under the linearisation `surrogate`, for a batch of θ.

    `variances` (θ, coefficient) are the prior variances of x, and `noise` (θ,) is the noise factor σ².
    """

    def __init__(self, surrogate: LinearisedSurrogate, variances: Floats, noise: Floats) -> None:
        self.surrogate = surrogate
        self.jacobian = surrogate.jacobian
        self.data = surrogate.compute_data(variances)
        self.noise = noise
        self.prior_variances = variances
        self.variances, gram_matrices = surrogate.compute_grams(variances)
        self.sd = np.sqrt(self.variances)
        diagonals = np.einsum("tii->ti", gram_matrices)
        diagonals += noise[:, None]
        # A is symmetric, and its transpose is in Fortran order, which LAPACK factorises in place.
        self._cholesky_factors = gram_matrices.swapaxes(1, 2)
        for factor in self._cholesky_factors:
            _, lapack_status = dpotrf(factor, lower=True, overwrite_a=True, clean=False)
            if lapack_status:
                factor[:] = np.nan
        log_determinants = 2 * np.log(diagonals).sum(axis=1) - len(self.jacobian) * np.log(noise)
        self.information_vector = surrogate.linear_term / noise[:, None]
        self._shifted_prior_mean = self.variances * self.information_vector
        self._innovations = self.data - self._shifted_prior_mean @ self.jacobian.T
        quadratic_forms = _compute_row_dots(
            self._innovations, self._solve_innovation_system(self._innovations)
        )
        self.log_evidence = 0.5 * (
            _compute_row_dots(self.information_vector, self._shifted_prior_mean)
            - quadratic_forms
            - log_determinants
        )

    def _solve_innovation_system(self, vectors: Floats) -> Floats:
        """Apply A⁻¹ to each row of `vectors`."""
        if len(self._cholesky_factors) == 1:
            return dpotrs(self._cholesky_factors[0], vectors.T, lower=True)[0].T
        pairs = zip(self._cholesky_factors, vectors, strict=True)
        return np.array([dpotrs(factor, vector, lower=True)[0] for factor, vector in pairs])

    def apply_gain(self, residuals: Floats) -> Floats:
        """Apply the Kalman gain S Jᵀ A⁻¹ to each row of `residuals`."""
        return self.variances * (self._solve_innovation_system(residuals) @ self.jacobian)

    def _split_normals(self, normals: Floats) -> tuple[Floats, Floats]:
        return normals[:, : self.sd.shape[1]], normals[:, self.sd.shape[1] :]

    def transform_normals(self, normals: Floats) -> Floats:
        """Return the draw for ξ = `normals`, which has a column for each coefficient and each row of J."""
        whitened, errors = self._split_normals(normals)
        prior_draw = self.sd * whitened
        residuals = np.sqrt(self.noise)[:, None] * errors - prior_draw @ self.jacobian.T
        return self._shifted_prior_mean + prior_draw + self.apply_gain(residuals + self._innovations)

    def apply_transform_transpose(self, cotangents: Floats) -> Floats:
        """Apply the transpose of the derivative of `transform_normals`."""
        weights = self._solve_innovation_system((self.variances * cotangents) @ self.jacobian.T)
        return np.hstack(
            [self.sd * (cotangents - weights @ self.jacobian), np.sqrt(self.noise)[:, None] * weights]
        )

    def condition_normals(self, coefficients: Floats, normals: Floats) -> Floats:
        """Return the point nearest to `normals` that `transform_normals` maps to `coefficients`.

        For standard `normals`, that is a draw of ξ given the coefficients.
        """
        difference = coefficients - self.transform_normals(normals)
        whitened = np.divide(difference, self.sd, out=np.zeros_like(difference), where=self.sd > 0)
        return normals + np.hstack([whitened, difference @ self.jacobian.T / np.sqrt(self.noise)[:, None]])

    def transport(
        self, target: ConditionalGaussian, coefficients: Floats, normals: Floats
    ) -> tuple[Floats, float]:
        """Return `coefficients` at the θ of `target` and the same ξ, and their log acceptance ratio."""
        transported = target.transform_normals(self.condition_normals(coefficients, normals))
        log_ratio = self.compute_log_density(coefficients) - target.compute_log_density(transported)
        return transported, log_ratio.item()

    def compute_log_density_gradient(self, coefficients: Floats) -> Floats:
        """Return the gradient of `compute_log_density`, without the small term of a fitted spectrum."""
        residuals = (coefficients @ self.jacobian.T - self.data) / self.noise[:, None]
        return self.information_vector - residuals @ self.jacobian

    def compute_log_density(self, coefficients: Floats) -> Floats:
        """Return the log density of `coefficients` with respect to the prior at θ."""
        residuals = coefficients @ self.jacobian.T - self.data
        log_density = (
            _compute_row_dots(self.information_vector, coefficients)
            - 0.5 * _compute_row_dots(residuals, residuals) / self.noise
            - self.log_evidence
        )
        if self.variances is not self.prior_variances:
            variance_ratios = self.prior_variances / self.variances
            log_density += 0.5 * (
                np.log(variance_ratios) + coefficients**2 / self.prior_variances * (1 - variance_ratios)
            ).sum(axis=1)
        return log_density

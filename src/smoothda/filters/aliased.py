"""The exact Kalman filter for independent Fourier modes observed on a uniform grid of p points.

The modes k ≡ j (mod p) form the alias class j, of which only the sum is observed, and stationary errors are
independent between classes. So the Riccati equation splits into p small blocks with one observation each.
Arrays over modes have the shape (class, alias), zero-padded for classes with fewer aliases.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Complexes, Floats, validate_choice, validate_finite_array
from smoothda.errors import NotConvergedError
from smoothda.models.linear_spde import LinearSPDE

_MAX_CYCLES = 100_000


class _RiccatiIterate(NamedTuple):
    forecast_covariance: Complexes  # (class, alias, alias)
    gain: Complexes  # (class, alias)
    analysis_covariance: Complexes


class SteadyState(NamedTuple):
    """The fixed point of the Riccati equation."""

    forecast: Complexes  # covariance (class, alias, alias)
    analysis: Complexes  # covariance (class, alias, alias)
    changes: Floats  # relative change of the forecast covariance in each iteration


class SignalVariance(NamedTuple):
    """The two terms of each alias class's steady-state forecast variance, in units of R."""

    inherited: Floats  # propagated from the previous analysis
    fresh: Floats  # added by the process noise of one step


def snyder_tau2(eigenvalues: ArrayLike) -> float:
    """Return Snyder's τ² = Σ λ²(3λ²/2 + 1). A particle filter needs of the order of exp(τ²/2) particles.

    Parameters
    ----------
    eigenvalues : array
        The values λ². For the standard proposal, they are the eigenvalues of the covariance of R^-½ Hx.

    Returns
    -------
    float
    """
    squares = np.asarray(eigenvalues, dtype=float)
    return float((squares * (1.5 * squares + 1)).sum())


def compute_proposal_tau2(signal: SignalVariance, proposal: str) -> float:
    """Return Snyder's τ² of `signal` for the "standard" or "optimal" `proposal`."""
    if validate_choice("proposal", proposal, ("standard", "optimal")) == "standard":
        return snyder_tau2(signal.inherited + signal.fresh)
    return snyder_tau2(signal.inherited / (1 + signal.fresh))


class AliasedKalman:
    """The Kalman filter of a `LinearSPDE`, initialised at its stationary distribution.

    Parameters
    ----------
    model : LinearSPDE
        The model, with p observations.
    spectrum : array, shape (p,)
        The eigenvalues of the circulant R that the filter assumes, in FFT order.
    """

    def __init__(self, model: LinearSPDE, spectrum: ArrayLike) -> None:
        self.point_count = len(model.points)
        self._error_variances = (
            validate_finite_array("spectrum", spectrum, (self.point_count,)) / self.point_count
        )
        if (self._error_variances <= 0).any():
            raise ValueError(f"spectrum must be positive, got {np.asarray(spectrum).min():g}")
        signed_wavenumbers = np.concatenate([model.wavenumbers, -model.wavenumbers])
        order = np.argsort(signed_wavenumbers % self.point_count, kind="stable")
        class_indices = signed_wavenumbers[order] % self.point_count
        alias_indices = np.arange(len(signed_wavenumbers)) - np.searchsorted(class_indices, class_indices)

        def group_by_alias_class(positive_modes: np.ndarray, negative_modes: np.ndarray) -> Complexes:
            table = np.zeros((self.point_count, alias_indices.max() + 1), positive_modes.dtype)
            table[class_indices, alias_indices] = np.concatenate([positive_modes, negative_modes])[order]
            return table

        self.wavenumbers = group_by_alias_class(model.wavenumbers, -model.wavenumbers)
        self._propagator = group_by_alias_class(model.propagator, model.propagator.conj())
        self._process_variances = group_by_alias_class(model.innovation, model.innovation)
        self._stationary_variances = group_by_alias_class(model.variance, model.variance)

    def _iterate_riccati_equation(self) -> Iterator[_RiccatiIterate]:
        identity = np.eye(self.wavenumbers.shape[1], dtype=complex)
        covariance_propagator = self._propagator[:, :, None] * self._propagator[:, None].conj()
        process_covariance = self._process_variances[:, None] * identity
        forecast_covariance = self._stationary_variances[:, None] * identity
        while True:
            cross_covariance = forecast_covariance.sum(axis=2)  # of each mode with the sum of its class
            gain = cross_covariance / (cross_covariance.sum(axis=1).real + self._error_variances)[:, None]
            analysis_covariance = forecast_covariance - gain[:, :, None] * cross_covariance[:, None].conj()
            yield _RiccatiIterate(forecast_covariance, gain, analysis_covariance)
            forecast_covariance = covariance_propagator * analysis_covariance + process_covariance

    def steady(self, tolerance: float = 1e-13) -> SteadyState:
        """Iterate the Riccati equation to its steady state.

        Parameters
        ----------
        tolerance : float
            The iteration stops once the relative change of the forecast covariance is below this.

        Returns
        -------
        SteadyState
            The `forecast` and `analysis` covariances (class, alias, alias), and the relative `changes`
            (cycle,).
        """
        changes = []
        for previous, current in islice(pairwise(self._iterate_riccati_equation()), _MAX_CYCLES):
            changes.append(
                np.abs(current.forecast_covariance - previous.forecast_covariance).max()
                / np.abs(current.forecast_covariance).max()
            )
            if changes[-1] < tolerance:
                return SteadyState(
                    current.forecast_covariance, current.analysis_covariance, np.array(changes)
                )
        partial_result = SteadyState(
            current.forecast_covariance, current.analysis_covariance, np.array(changes)
        )
        raise NotConvergedError(
            f"the Riccati equation did not converge in {_MAX_CYCLES} cycles: "
            f"the relative change is {changes[-1]:.3g} and tolerance is {tolerance:g}",
            partial_result,
        )

    def signal(self) -> SignalVariance:
        """Return the steady-state forecast variance of each alias class, in units of R.

        Returns
        -------
        SignalVariance
            Two terms of shape (p,): `inherited`, which is propagated from the previous analysis, and `fresh`,
            which is the process noise of one step.
        """
        total_variance = self.steady().forecast.sum(axis=(1, 2)).real
        process_variance = self._process_variances.sum(axis=1).real
        return SignalVariance(
            (total_variance - process_variance) / self._error_variances,
            process_variance / self._error_variances,
        )

    def tau2(self, proposal: str = "standard") -> float:
        """Return Snyder's τ² in the steady state.

        Parameters
        ----------
        proposal : {"standard", "optimal"}
            The particle filter's proposal distribution.

        Returns
        -------
        float
        """
        return compute_proposal_tau2(self.signal(), proposal)

    def run(self, data: ArrayLike, points: Floats) -> tuple[Floats, Floats]:
        """Filter data that have no missing values.

        Parameters
        ----------
        data : array, shape (cycles, p)
            The observations.
        points : array, shape (points,)
            The coordinates at which to evaluate the field.

        Returns
        -------
        mean, variance : array, shape (cycles, points)
            The analysis mean and variance of each cycle.
        """
        data_spectra = np.fft.fft(
            validate_finite_array("data", data, (None, self.point_count)), norm="forward"
        )
        basis = np.exp(1j * self.wavenumbers[:, :, None] * points)
        modes = np.zeros_like(self._propagator)
        means = []
        variances = []
        for data_spectrum, iterate in zip(data_spectra, self._iterate_riccati_equation(), strict=False):
            modes = modes * self._propagator
            modes = modes + iterate.gain * (data_spectrum - modes.sum(axis=1))[:, None]
            means.append(np.tensordot(modes, basis).real)
            variances.append((basis * (iterate.analysis_covariance @ basis.conj())).sum(axis=(0, 1)).real)
        return np.array(means), np.array(variances)

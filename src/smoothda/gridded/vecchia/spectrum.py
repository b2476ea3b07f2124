"""Spectrum of the advection-diffusion model on an unbounded grid, as a function of the parameter vector θ.

The Fourier mode with wavenumber κ decays at the rate λ = ζ + κᵀΣκ, is advected by the drift μ, and is forced
with the spectral density f ∝ (1 + ρ0²|κ|²)^-α. Wavelengths below two cells are omitted. Lengths are in cells
and times in steps.

The components of θ are chosen to be separately identifiable. σ² is replaced by the innovation variance of a
mode with |κ| = 1 over one step. Σ is parametrised by the geometric mean of its eigenvalues and by the
anisotropy vector log γ · (cos 2ψ, sin 2ψ), which is smooth at γ = 1.
"""

import math
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached, compile_internal

# Indices into θ.
(
    ALPHA,
    LOG_RANGE,
    LOG_VARIANCE,
    LOG_DAMPING,
    LOG_DIFFUSION,
    ANISOTROPY_COS,
    ANISOTROPY_SIN,
    DRIFT_X,
    DRIFT_Y,
    LOG_NOISE_VARIANCE,
    # A time-invariant pattern has a spectrum of the same form. Without a pattern, θ omits these components.
    PATTERN_ALPHA,
    PATTERN_LOG_RANGE,
    PATTERN_LOG_VARIANCE,
) = range(13)
THETA_SIZE_WITHOUT_PATTERN = PATTERN_ALPHA
THETA_SIZE_WITH_PATTERN = PATTERN_LOG_VARIANCE + 1


class WavenumberSpectra(NamedTuple):
    """Spectral quantities, each with one entry per wavenumber."""

    forcing: Floats  # f
    decay_rate: Floats  # λ
    pattern: Floats  # spectral density of the time-invariant pattern


@compile_internal
def _compute_matern_spectrum(squared_wavenumbers: Floats, alpha: float, log_range: float) -> Floats:
    """Return the Matérn spectral density, normalised to 1 at |κ| = 1."""
    squared_range = math.exp(2 * log_range)
    return np.exp(-alpha * np.log((1 + squared_range * squared_wavenumbers) / (1 + squared_range)))


@compile_cached
def compute_spectra(theta: Floats, kappa1: Floats, kappa2: Floats) -> WavenumberSpectra:
    """Return the spectra at the physical wavenumbers κ = (`kappa1`, `kappa2`)."""
    damping = math.exp(theta[LOG_DAMPING])
    diffusivity = math.exp(2 * theta[LOG_DIFFUSION])
    log_gamma = max(math.hypot(theta[ANISOTROPY_COS], theta[ANISOTROPY_SIN]), 1e-12)
    squared_wavenumbers = kappa1**2 + kappa2**2
    anisotropic_term = (
        theta[ANISOTROPY_COS] * (kappa1**2 - kappa2**2) + 2 * theta[ANISOTROPY_SIN] * kappa1 * kappa2
    )
    # Σ = diffusivity · exp(S), where S is the traceless symmetric matrix of the anisotropy vector.
    decay_rate = damping + diffusivity * (
        math.cosh(log_gamma) * squared_wavenumbers + math.sinh(log_gamma) / log_gamma * anisotropic_term
    )

    reference_rate = damping + diffusivity
    forcing_scale = math.exp(theta[LOG_VARIANCE]) * 2 * reference_rate / -math.expm1(-2 * reference_rate)
    forcing = forcing_scale * _compute_matern_spectrum(squared_wavenumbers, theta[ALPHA], theta[LOG_RANGE])
    pattern = np.zeros_like(squared_wavenumbers)
    if len(theta) == THETA_SIZE_WITH_PATTERN:
        normalised_pattern = _compute_matern_spectrum(
            squared_wavenumbers, theta[PATTERN_ALPHA], theta[PATTERN_LOG_RANGE]
        )
        pattern = math.exp(theta[PATTERN_LOG_VARIANCE]) * normalised_pattern
    return WavenumberSpectra(forcing, decay_rate, pattern)

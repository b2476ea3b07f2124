"""The dynamics of each Fourier mode of the advection-diffusion equation.

One step multiplies a mode by G = exp(-λ - iμ·k), with λ = kᵀΣk + ζ, and adds noise of variance
Q = f (1 - exp(-2λ)) / 2λ. The spectrum f ∝ (ρ0⁻² + |k|²)^-α has mean σ². Where the paper of Simandoux, Kantas
and Crisan differs from spate (Sigrist, Künsch and Stahel), which it used, this module follows spate: ρ0 is a
range, and a real mode has half the spectrum and is not advected.
"""

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Complexes, Floats, Integers, validate_non_negative, validate_positive
from smoothda._utils.jit import compile_cached, compile_internal, multiply_complex
from smoothda.models.advection_diffusion import modal

#: The order of a parameter vector θ.
PARAMETER_NAMES = ("alpha", "rho0", "sigma2", "zeta", "rho1", "gamma", "psi", "mu1", "mu2", "tau2")
ALPHA, RHO0, SIGMA2, ZETA, RHO1, GAMMA, PSI, MU1, MU2, TAU2 = range(len(PARAMETER_NAMES))

_MAX_DECAY_RATE = 37  # above this rate G is below rounding error; setting G = 0 avoids slow subnormals
_EXPM1_RATE_THRESHOLD = 0.1  # below this rate, 1 - |G|² needs expm1 to avoid cancellation


class FourierModes(NamedTuple):
    """The entries of a flattened real 2-D FFT. Arrays other than `squared_wavenumbers` are per entry."""

    k1: Floats
    k2: Floats
    weights: Floats  # number of real coordinates that the entry represents: 1 or 2
    spectrum_factors: Floats  # ½ for a real mode, otherwise 1
    phase_indices1: Integers  # phase advance, in periods, per unit of the drift μ1; 0 for a real mode
    phase_indices2: Integers  # the same for μ2
    ring_indices: Integers  # index into `squared_wavenumbers`
    squared_wavenumbers: Floats  # the distinct values of |k|², sorted
    stationary: bool  # whether the initial state has the stationary distribution


def build_torus_modes(shape: tuple[int, int], lengths: Floats, stationary: bool) -> FourierModes:
    """Return the Fourier modes of a periodic grid with `shape` cells and side `lengths`."""
    n1, n2 = shape
    index1, index2 = np.mgrid[:n1, : n2 // 2 + 1].reshape(2, -1)
    index1 = np.where(2 * index1 > n1, index1 - n1, index1)
    is_edge = 2 * index2 % n2 == 0
    # An edge column holds both members of a conjugate pair, whose wavenumbers must be opposite.
    index2 = np.where(is_edge & (index1 < 0), -index2, index2)
    is_real = is_edge & (2 * index1 % n1 == 0)
    k1 = 2 * np.pi * index1 / lengths[0]
    k2 = 2 * np.pi * index2 / lengths[1]
    squared_wavenumbers, ring_indices = np.unique(k1**2 + k2**2, return_inverse=True)
    return FourierModes(
        k1=k1,
        k2=k2,
        weights=np.where(is_edge, 1.0, 2.0),
        spectrum_factors=np.where(is_real, 0.5, 1.0),
        phase_indices1=np.where(is_real, 0, index1),
        phase_indices2=np.where(is_real, 0, index2),
        ring_indices=ring_indices,
        squared_wavenumbers=squared_wavenumbers,
        stationary=stationary,
    )


def build_parameter_vector(parameters: Mapping[str, float]) -> Floats:
    """Validate the ten parameters and return them in the order of `PARAMETER_NAMES`."""
    if invalid_names := sorted(set(parameters) ^ set(PARAMETER_NAMES)):
        raise ValueError(
            f"missing or unknown names: {', '.join(invalid_names)}; expected {', '.join(PARAMETER_NAMES)}"
        )
    for name, value in parameters.items():
        if name == "rho1":
            validate_non_negative(name, value)
        elif name not in ("psi", "mu1", "mu2"):
            validate_positive(name, value)
        elif not (isinstance(value, Real) and math.isfinite(value)):
            raise ValueError(f"{name} must be a finite number, got {value!r}")
    return np.array([parameters[name] for name in PARAMETER_NAMES], dtype=float)


@compile_cached
def compute_decay_rates(k1: Floats, k2: Floats, zeta: float, rho1: float, gamma: float, psi: float) -> Floats:
    """Return λ = kᵀΣk + ζ, for diffusivity ρ1² along the angle ψ and ρ1²/γ² perpendicular to it."""
    cosine = math.cos(psi)
    sine = math.sin(psi)
    rates = np.empty(len(k1))
    for k in range(len(k1)):
        k_parallel = cosine * k1[k] + sine * k2[k]
        k_perpendicular = (cosine * k2[k] - sine * k1[k]) / gamma
        rates[k] = zeta + rho1**2 * (k_parallel**2 + k_perpendicular**2)
    return rates


@compile_internal
def _tabulate_phases(angle: float, max_index: int | np.int64) -> Complexes:
    """Return exp(i·angle·j) for |j| ≤ `max_index`, indexed by j, which may be negative."""
    phases = np.ones(2 * max_index + 1, np.complex128)
    unit_phase = complex(math.cos(angle), math.sin(angle))
    for j in range(1, max_index + 1):
        phases[j] = multiply_complex(phases[j - 1], unit_phase)
        phases[-j] = phases[j].conjugate()
    return phases


@compile_cached
def compute_forcing_spectrum(modes: FourierModes, alpha: float, rho0: float, sigma2: float) -> Floats:
    """Return the forcing spectrum f of each mode, normalised to mean `sigma2`."""
    ring_spectrum = np.exp(-alpha * np.log(1 + rho0**2 * modes.squared_wavenumbers))
    spectrum = np.empty(len(modes.ring_indices))
    spectrum_sum = 0.0
    for k in range(len(spectrum)):
        spectrum[k] = modes.spectrum_factors[k] * ring_spectrum[modes.ring_indices[k]]
        spectrum_sum += modes.weights[k] * spectrum[k]
    spectrum *= sigma2 * modes.weights.sum() / spectrum_sum
    return spectrum


@compile_cached
def compute_forced_dynamics(modes: FourierModes, spectrum: Floats, theta: Floats) -> modal.ModeDynamics:
    """Return G, Q and the initial variance for the forcing `spectrum` f and the other parameters in θ."""
    rates = compute_decay_rates(modes.k1, modes.k2, theta[ZETA], theta[RHO1], theta[GAMMA], theta[PSI])
    phases1 = _tabulate_phases(-2 * math.pi * theta[MU1], modes.phase_indices1.max())
    phases2 = _tabulate_phases(-2 * math.pi * theta[MU2], modes.phase_indices2.max())
    initial_variance = spectrum / (2 * rates)
    process_variance = initial_variance.copy()
    propagator = np.zeros(len(rates), np.complex128)
    for k in range(len(rates)):
        if rates[k] < _MAX_DECAY_RATE:
            decay = math.exp(-rates[k])
            propagator[k] = multiply_complex(
                multiply_complex(decay, phases1[modes.phase_indices1[k]]), phases2[modes.phase_indices2[k]]
            )
            process_variance[k] *= (
                1 - decay**2 if rates[k] > _EXPM1_RATE_THRESHOLD else -math.expm1(-2 * rates[k])
            )
            if not modes.stationary:
                # The state has variance Q one step before the first.
                initial_variance[k] = (1 + decay**2) * process_variance[k]
    return modal.ModeDynamics(propagator, process_variance, initial_variance, theta[TAU2])


@compile_cached
def compute_mode_dynamics(modes: FourierModes, theta: Floats) -> modal.ModeDynamics:
    """Return G, Q and the initial variance for the parameter vector θ."""
    return compute_forced_dynamics(
        modes, compute_forcing_spectrum(modes, theta[ALPHA], theta[RHO0], theta[SIGMA2]), theta
    )


@compile_cached
def compute_marginal_log_likelihood(modes: FourierModes, series: modal.BlockedSeries, theta: Floats) -> float:
    """Return the log-likelihood of θ, with the field integrated out."""
    return modal.compute_log_likelihood(compute_mode_dynamics(modes, theta), series)

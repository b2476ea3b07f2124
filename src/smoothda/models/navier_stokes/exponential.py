"""Exponential Runge-Kutta tableaus for du/dt = -rate u + N(u), after Cox and Matthews.

From U_0 = u, stage s gives U_{s+1} = decay[s] u + Σ_j weights[s, j] N(U_j). The last stage is the new state.
"""

import math

import numpy as np

from smoothda._utils.arrays import Floats, validate_choice

SCHEMES = ("euler", "etdrk4")
_SERIES_TERM_COUNT = 20


def _compute_phi(order: int, z: Floats) -> Floats:
    """Return φ(z) = Σ z^j / (j + order)!, by its series for |z| < 1, where the closed form cancels."""
    is_small = np.abs(z) < 1
    large_z = np.where(is_small, 1.0, z)
    taylor_polynomial = sum(large_z**j / math.factorial(j) for j in range(order))
    closed_form = (np.exp(large_z) - taylor_polynomial) / large_z**order
    coefficients = [1 / math.factorial(j + order) for j in range(_SERIES_TERM_COUNT)]
    series = np.polynomial.polynomial.polyval(np.where(is_small, z, 0.0), coefficients)
    return np.where(is_small, series, closed_form)


def build_tableau(scheme: str, decay_rate: Floats, dt: float) -> tuple[Floats, Floats]:
    """Return the coefficients `decay` (stages, modes) and `weights` (stages, stages, modes) of `scheme`."""
    z = -decay_rate * dt
    full_step_decay = np.exp(z)
    phi1 = _compute_phi(1, z)
    if validate_choice("scheme", scheme, SCHEMES) == "euler":
        return np.array([full_step_decay]), dt * np.array([[phi1]])
    half_step_decay = np.exp(z / 2)
    phi2 = _compute_phi(2, z)
    phi3 = _compute_phi(3, z)
    half_step_weight = _compute_phi(1, z / 2) / 2
    midpoint_weight = 2 * phi2 - 4 * phi3
    zero = np.zeros_like(z)
    weights = [
        [half_step_weight, zero, zero, zero],
        [zero, half_step_weight, zero, zero],
        [(half_step_decay - 1) * half_step_weight, zero, 2 * half_step_weight, zero],
        [phi1 - 3 * phi2 + 4 * phi3, midpoint_weight, midpoint_weight, 4 * phi3 - phi2],
    ]
    return np.array([half_step_decay, half_step_decay, full_step_decay, full_step_decay]), dt * np.array(
        weights
    )

"""The Lorenz-96 model: dx_i/dt = (x_i+1 - x_i-2) x_i-1 - x_i + F on a ring, by fourth-order Runge-Kutta."""

import math

import numpy as np

from smoothda._utils.arrays import Floats, validate_finite_array, validate_integer, validate_positive
from smoothda._utils.jit import compile_cached, compile_inlined

_MAX_TIME_STEP = 0.05
_SPIN_UP_TIME = 10.0  # model time for a state near the fixed point to reach the attractor


# Inlined, because a separate function is rounded differently when compiled and when loaded from the cache.
@compile_inlined
def _compute_tendency(x: Floats, forcing: float, tendency: Floats) -> None:
    """Write dx/dt to `tendency`."""
    last_index = len(x) - 1
    tendency[0] = (x[1] - x[last_index - 1]) * x[last_index] - x[0] + forcing
    tendency[1] = (x[2] - x[last_index]) * x[0] - x[1] + forcing
    for i in range(last_index - 2):
        tendency[i + 2] = (x[i + 3] - x[i]) * x[i + 1] - x[i + 2] + forcing
    tendency[last_index] = (x[0] - x[last_index - 2]) * x[last_index - 1] - x[last_index] + forcing


@compile_cached
def _integrate_rk4(particles: Floats, forcing: float, duration: float) -> Floats:
    """Return the particles advanced by `duration`, in RK4 steps of at most `_MAX_TIME_STEP`."""
    step_count = math.ceil(duration / _MAX_TIME_STEP - 1e-9)
    dt = duration / step_count
    size = particles.shape[1]
    states = particles.copy()
    stage_state = np.empty(size)
    tendency = np.empty(size)
    weighted_sum = np.empty(size)
    for x in states:
        for _ in range(step_count):
            _compute_tendency(x, forcing, tendency)
            for i in range(size):
                weighted_sum[i] = tendency[i]
            for step_fraction, weight in ((0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
                for i in range(size):
                    stage_state[i] = x[i] + step_fraction * dt * tendency[i]
                _compute_tendency(stage_state, forcing, tendency)
                for i in range(size):
                    weighted_sum[i] += weight * tendency[i]
            for i in range(size):
                x[i] += dt / 6 * weighted_sum[i]
    return states


class Lorenz96:
    """The deterministic model, with every variable observed. It implements the three `StateSpace` functions.

    Initial states are independent draws from its attractor.

    Parameters
    ----------
    size : int
        The number of variables. Their locations are 0 to `size` - 1, with period `size`.
    forcing : float
        The constant forcing F.
    dt : float
        The time between observations.
    """

    def __init__(self, size: int = 40, forcing: float = 8.0, dt: float = 0.05) -> None:
        self.size = validate_integer("size", size, minimum=4)
        self.forcing = float(validate_finite_array("forcing", forcing, ()))
        self.dt = validate_positive("dt", dt)

    def initial(self, generator: np.random.Generator, count: int) -> Floats:
        """Draw `count` independent states from the attractor."""
        return _integrate_rk4(
            generator.normal(self.forcing, 1, (count, self.size)), self.forcing, _SPIN_UP_TIME
        )

    def propagate(self, generator: np.random.Generator, particles: Floats) -> Floats:
        """Return each particle advanced by `dt`. `generator` is unused."""
        if np.ndim(particles) != 2 or particles.shape[1] != self.size:
            raise ValueError(f"particles must have shape (any, {self.size}), got {np.shape(particles)}")
        return _integrate_rk4(np.ascontiguousarray(particles, dtype=float), self.forcing, self.dt)

    def observe(self, particles: Floats) -> Floats:
        """Return `particles`, because the observation operator is the identity."""
        return particles

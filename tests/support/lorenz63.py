"""The Lorenz-63 twin experiment of Sakov, Oliver and Bertino, as DAPPER sets it up."""

import numpy as np

from smoothda.filters import StateSpace

_TIME_STEP = 0.01
_STEPS_PER_CYCLE = 25


def _compute_tendency(states):
    x, y, z = states
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def _propagate_states(generator, particles):
    states = np.array(particles.T, order="C")
    for _ in range(_STEPS_PER_CYCLE):
        k1 = _compute_tendency(states)
        k2 = _compute_tendency(states + _TIME_STEP / 2 * k1)
        k3 = _compute_tendency(states + _TIME_STEP / 2 * k2)
        k4 = _compute_tendency(states + _TIME_STEP * k3)
        states = states + _TIME_STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return states.T


LORENZ63 = StateSpace(
    initial=lambda generator, count: generator.normal([1.509, -1.531, 25.46], 2**0.5, (count, 3)),
    propagate=_propagate_states,
    observe=np.copy,
)

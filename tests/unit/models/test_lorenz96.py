import numpy as np
from scipy import integrate

from smoothda.models import Lorenz96


def test_propagate_matches_ode_solver():
    initial_states = Lorenz96(7).initial(np.random.default_rng(0), 1)

    def compute_tendency(_, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

    expected = integrate.solve_ivp(compute_tendency, (0, 0.01), initial_states[0], rtol=1e-12, atol=1e-12).y[
        :, -1
    ]
    np.testing.assert_allclose(Lorenz96(7, dt=0.01).propagate(None, initial_states)[0], expected, atol=1e-5)

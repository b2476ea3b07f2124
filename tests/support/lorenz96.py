"""The Lorenz-96 twin experiment for the filter tests."""

import numpy as np

from smoothda.filters import simulate
from smoothda.models import Lorenz96


def simulate_twin_experiment(cycle_count, seed=5):
    """Return the model, observations with unit error variance, and the true trajectory."""
    model, generator = Lorenz96(), np.random.default_rng(seed)
    truth = simulate(model, cycle_count, generator)
    return model, generator.normal(truth, 1), truth

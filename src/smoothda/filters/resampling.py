"""Resampling schemes, which map normalised weights to the ancestor index of each new particle."""

import numpy as np

from smoothda._utils.arrays import Floats, Integers


def _invert_cdf(weights: Floats, probabilities: Floats) -> Integers:
    # Probabilities in (0, 1] never select a particle of zero weight.
    cumulative_weights = np.cumsum(weights)
    return np.searchsorted(cumulative_weights, probabilities * cumulative_weights[-1])


def draw_multinomial_ancestors(weights: Floats, generator: np.random.Generator) -> Integers:
    return _invert_cdf(weights, np.sort(1 - generator.random(len(weights))))


def draw_systematic_ancestors(weights: Floats, generator: np.random.Generator) -> Integers:
    return _invert_cdf(weights, (np.arange(1, len(weights) + 1) - generator.random()) / len(weights))


RESAMPLING_SCHEMES = {"multinomial": draw_multinomial_ancestors, "systematic": draw_systematic_ancestors}

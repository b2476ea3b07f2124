"""Kalman, particle and transfer-operator filters."""

from smoothda.filters.aliased import AliasedKalman, snyder_tau2
from smoothda.filters.ensemble_kalman import ensemble_kalman_filter
from smoothda.filters.kalman import kalman_filter, kalman_smoother
from smoothda.filters.localisation import Localisation
from smoothda.filters.particle import analyses, particle_filter
from smoothda.filters.state_space import LinearGaussian, StateSpace, simulate
from smoothda.filters.transfer import log_ball_mass, posterior_paths

__all__ = [
    "AliasedKalman",
    "LinearGaussian",
    "Localisation",
    "StateSpace",
    "analyses",
    "ensemble_kalman_filter",
    "kalman_filter",
    "kalman_smoother",
    "log_ball_mass",
    "particle_filter",
    "posterior_paths",
    "simulate",
    "snyder_tau2",
]

"""The slides' model, observation error covariances R, and synthetic data."""

import math

import numpy as np
from scipy.linalg import circulant

from smoothda._utils.arrays import Floats
from smoothda.filters.state_space import simulate
from smoothda.generalized import Generalized
from smoothda.models.linear_spde import LinearSPDE
from smoothda_replication.pipeline.jobs.context import RunContext
from smoothda_replication.studies.particle_collapse.settings import ParticleSettings

PROPOSALS = ("standard", "optimal")
PERIOD = 2 * np.pi


def build_spectral_model(
    settings: ParticleSettings, observation_count: int, resolution: int | None = None
) -> LinearSPDE:
    """Return the slides' SPDE in Fourier space, observed at `observation_count` evenly spaced points."""
    return LinearSPDE(
        settings.modes,
        observation_count,
        settings.dt,
        settings.damping,
        settings.speed,
        settings.diffusivity,
        settings.force_mean,
        resolution,
    )


def build_generalized_covariance(settings: ParticleSettings, points: Floats, length2: float) -> Generalized:
    """Return the generalized R with ℓ² = `length2`, at `points` on the circle."""
    return Generalized(settings.noise, length2, points, period=PERIOD)


def compute_generalized_spectrum(settings: ParticleSettings, points: Floats, length2: float) -> Floats:
    """Return the eigenvalues of the generalized R, in FFT order."""
    return np.asarray(build_generalized_covariance(settings, points, length2).spectrum)


def compute_true_covariance_row(settings: ParticleSettings, points: Floats) -> Floats:
    """Return the first row of the true R, which is circulant."""
    return settings.noise * np.exp(-np.minimum(points, PERIOD - points) / settings.true_length)


def compute_true_spectrum(settings: ParticleSettings, points: Floats) -> Floats:
    """Return the eigenvalues of the true R, in FFT order."""
    return np.fft.fft(compute_true_covariance_row(settings, points)).real


def compute_error_spectra(settings: ParticleSettings, points: Floats) -> dict[str, Floats]:
    """Return the eigenvalues of each of the slides' three error covariances, by name."""
    return {
        "true": compute_true_spectrum(settings, points),
        "white": compute_generalized_spectrum(settings, points, 0.0),
        "generalized": compute_generalized_spectrum(settings, points, settings.length2),
    }


class FilteringCase:
    """A simulated true trajectory and its noisy observations at `observation_count` points.

    The trajectory and the scoring grid are the same for every `observation_count`.
    """

    def __init__(self, run: RunContext[ParticleSettings], observation_count: int, truth_index: int) -> None:
        settings = run.settings
        resolution = math.lcm(*settings.swept_observation_counts)
        self.model = build_spectral_model(settings, observation_count, resolution)
        self.grid = PERIOD * np.arange(resolution) / resolution
        self.evaluation_matrix = self.model.evaluation(self.grid)
        states = simulate(self.model, settings.cycles, run.create_generator("truth", truth_index))
        self.truth = states @ self.evaluation_matrix
        white_noise = run.create_generator("errors", truth_index, observation_count).standard_normal(
            (settings.cycles, observation_count)
        )
        cholesky_factor = np.linalg.cholesky(
            circulant(compute_true_covariance_row(settings, self.model.points))
        )
        self.data = self.model.observe(states) + white_noise @ cholesky_factor.T

"""Benchmark problems, with true states that differ from those of the studies."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage, stats

from smoothda.models import NavierStokes
from smoothda.observations import Observations
from smoothda.priors import InverseGamma, MaternPrior, PowerLawPrior, Uniform
from smoothda.problem import InverseProblem

#: Viscosity, time step, observation interval, and the prior's variance weight.
FLOW_REGIMES = {
    "stationary": (0.1, 0.05, 1.0, 0.5),
    "chaotic": (0.02, 0.02, 0.02, 0.5),
    "wide prior": (0.02, 0.02, 0.02, 0.5 * 4.9**2),
}
SENSOR_LOCATIONS = (np.mgrid[:4, :4].reshape(2, -1).T + 0.5) * np.pi / 2
VISCOSITY, DT = 0.1, 0.001  # for the time-step benchmark
SPDE_PARAMETERS = {"alpha": 2, "rho0": 0.1, "sigma2": 0.2, "zeta": 0.5, "rho1": 0.1, "gamma": 2}
SPDE_PARAMETERS |= {"psi": np.pi / 4, "mu1": 0.2, "mu2": -0.2, "tau2": 0.01}
BLUR_MATRIX = ndimage.gaussian_filter1d(np.eye(32), 1.5, axis=0)


def build_smoothda_integrator(n: int, step_count: int) -> Callable[[], object]:
    """Return a function that takes `step_count` Navier-Stokes time steps at resolution `n`."""
    flow = NavierStokes(n, VISCOSITY, DT)
    state = np.random.default_rng(0).normal(size=flow.dimension) / flow.eigenvalues
    return partial(flow.observe([step_count * flow.dt], SENSOR_LOCATIONS), state)


def build_flow_problem(
    regime: str, seed: int, hierarchical: bool = True, n: int = 32, sensors: np.ndarray = SENSOR_LOCATIONS
) -> InverseProblem:
    """Return a Navier-Stokes inverse problem. α and β² are unknown if `hierarchical` is true."""
    viscosity, dt, interval, weight = FLOW_REGIMES[regime]
    flow, generator = NavierStokes(n, viscosity, dt), np.random.default_rng([7, seed])
    forward, true_prior = (
        flow.observe(interval * np.arange(1, 6), sensors),
        PowerLawPrior(flow.eigenvalues, 2.2, 1.2, weight),
    )
    data = generator.normal(forward(true_prior.given(2.2, 1.2).draw(generator)), 0.2**0.5)
    prior = (
        PowerLawPrior(flow.eigenvalues, Uniform(1, 4), InverseGamma(1.5, 2.5), weight)
        if hierarchical
        else true_prior
    )
    return InverseProblem(forward, Observations(data, 0.2), prior)


def blur_image(image: np.ndarray) -> np.ndarray:
    return BLUR_MATRIX @ image @ BLUR_MATRIX.T


def build_deblurring_problem(seed: int) -> InverseProblem:
    """Return a 32 × 32 deblurring problem with unknown smoothness, range, variance and noise variance."""
    generator = np.random.default_rng([8, seed])
    truth = MaternPrior((32, 32), alpha=2, range=0.1, variance=1).draw(generator)
    data = generator.normal(blur_image(truth), 0.05)
    prior = MaternPrior((32, 32), Uniform(1.1, 4), stats.loguniform(0.02, 0.5), InverseGamma(2, 1))
    return InverseProblem(blur_image, Observations(data, InverseGamma(2, 0.01)), prior)

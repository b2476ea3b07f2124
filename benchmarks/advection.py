"""Time the advection-diffusion likelihood and MCMC iteration against a vectorised NumPy Kalman filter."""

from functools import partial

from timing import measure_min_seconds, measure_peak_megabytes, print_table

# isort: split
import numpy as np
from problems import SPDE_PARAMETERS

from smoothda.mcmc import AdaptiveMetropolis, sample
from smoothda.models import AdvectionDiffusion
from smoothda.spde import ParameterPosterior


def compute_numpy_log_likelihood(
    model: AdvectionDiffusion, data: np.ndarray, theta: dict[str, float]
) -> float:
    """Return the log-likelihood from smoothda's inputs: transformed `data` and the half plane of modes."""
    k1, k2, weights, spectrum_fractions, index1, index2, *_ = model.modes
    cosine, sine = np.cos(theta["psi"]), np.sin(theta["psi"])
    rate = theta["zeta"] + theta["rho1"] ** 2 * (
        (cosine * k1 + sine * k2) ** 2 + ((cosine * k2 - sine * k1) / theta["gamma"]) ** 2
    )
    spectrum = spectrum_fractions * (theta["rho0"] ** -2 + k1**2 + k2**2) ** -theta["alpha"]
    q = spectrum * theta["sigma2"] * weights.sum() / (weights @ spectrum) * -np.expm1(-2 * rate) / (2 * rate)
    propagator, variance_decay = (
        np.exp(-rate - 2j * np.pi * (theta["mu1"] * index1 + theta["mu2"] * index2)),
        np.exp(-2 * rate),
    )
    mean, variance, deviance = 0, q, 0
    for y in data:
        mean, variance = propagator * mean, variance_decay * variance + q
        innovation_variance, innovation = variance + theta["tau2"], y - mean
        deviance += weights @ (
            np.log(2 * np.pi * innovation_variance) + np.abs(innovation) ** 2 / innovation_variance
        )
        mean, variance = (
            mean + variance / innovation_variance * innovation,
            variance * theta["tau2"] / innovation_variance,
        )
    return -deviance / 2


rows = []
SIZES = (16, 20), (32, 20), (50, 20), (32, 200), (128, 20), (256, 20), (256, 200)
# With the paper's ρ1 = 0.1, most modes of a fine grid decorrelate within a step. With 0.002, none does.
for n, time_count, rho1 in [*((*size, 0.1) for size in SIZES), *((*size, 0.002) for size in SIZES[3:])]:
    model, truth = AdvectionDiffusion(n), SPDE_PARAMETERS | {"rho1": rho1}
    _, y = model.simulate(time_count, np.random.default_rng(0), **truth)
    run_smoothda = partial(model.likelihood(y), **truth)
    run_numpy = partial(compute_numpy_log_likelihood, model, model.transform(y), truth)
    np.testing.assert_allclose(run_smoothda(), run_numpy(), rtol=1e-9)
    seconds, numpy_seconds = measure_min_seconds(run_smoothda, 0.2), measure_min_seconds(run_numpy, 0.2)
    rows.append(
        [
            n,
            time_count,
            rho1,
            1e6 * seconds,
            1e9 * seconds / y.size,
            1e6 * numpy_seconds,
            numpy_seconds / seconds,
            measure_peak_megabytes(run_smoothda),
        ]
    )
    if (n, time_count) == (32, 20):
        run_chain = partial(
            sample, AdaptiveMetropolis(ParameterPosterior(model, y)), 20000, chains=1, thin=10
        )
        iteration_seconds = min(run_chain().attrs["cpu_seconds"] for _ in range(4)) / 20000
        print_table(
            "MCMC iteration at n = 32, T = 20",
            ["µs", "speed-up over the NumPy likelihood"],
            [[1e6 * iteration_seconds, numpy_seconds / iteration_seconds]],
        )
print_table(
    "Likelihood evaluation", ["n", "T", "ρ1", "µs", "ns per value", "NumPy, µs", "speed-up", "peak MB"], rows
)

"""Compare the minimum ESS per second, including set-up, of four unknown deblurring hyperparameters."""

import contextlib
import io
import time

from timing import print_table

# isort: split
import blackjax
import cuqi
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from problems import BLUR_MATRIX, build_deblurring_problem

from smoothda.mcmc import posterior
from smoothda.mcmc.diagnostics import compute_diagnostics

HYPERPARAMETER_NAMES = ("alpha", "range", "variance", "noise")
NUTS_WARM_UP_COUNT = 200
NUTS_DRAW_COUNT = 300
GIBBS_SWEEP_COUNT = 60
#: The reference samplers embed the image in a periodic grid with twice the side length.
SQUARED_WAVENUMBERS = np.add.outer(*[(2 * np.pi * np.fft.fftfreq(64, 1 / 32)) ** 2] * 2)
PROBLEM = build_deblurring_problem(0)
DATA = PROBLEM.observations.values
type Draws = dict[str, np.ndarray]  # each (chain, draw)


def sample_with_smoothda() -> Draws:
    draws = posterior(PROBLEM, progress=False)["posterior"]
    return {name: draws[name].to_numpy() for name in HYPERPARAMETER_NAMES}


def sample_with_nuts() -> Draws:
    """Run BlackJAX's NUTS on the non-centred model, starting at the true hyperparameters."""

    def constrain_hyperparameters(unconstrained: jax.Array) -> tuple[jax.Array, ...]:
        alpha = 1.1 + 2.9 * norm.cdf(unconstrained[0])
        length = 0.02 * 25 ** norm.cdf(unconstrained[1])
        return alpha, length, jnp.exp(unconstrained[2]), jnp.exp(unconstrained[3])

    def compute_log_density(position: dict[str, jax.Array]) -> jax.Array:
        unconstrained, whitened = position["unconstrained"], position["whitened"]
        alpha, length, variance, noise = constrain_hyperparameters(unconstrained)
        spectrum = (1 + length**2 * SQUARED_WAVENUMBERS) ** -alpha
        sd = jnp.sqrt(variance * spectrum / spectrum.mean())[:, :33]
        image = jnp.fft.irfft2(sd * jnp.fft.rfft2(whitened))[:32, :32]
        misfit = (
            jnp.sum((BLUR_MATRIX @ image @ BLUR_MATRIX.T - DATA) ** 2) / noise + DATA.size * unconstrained[3]
        )
        log_hyperprior = -2 * unconstrained[2] - 1 / variance - 2 * unconstrained[3] - 0.01 / noise
        return log_hyperprior - (misfit + jnp.sum(whitened**2) + jnp.sum(unconstrained[:2] ** 2)) / 2

    initial_position = {
        "unconstrained": jnp.array([-0.5, 0, 0, np.log(0.05**2)]),
        "whitened": jnp.zeros((64, 64)),
    }
    warm_up = blackjax.window_adaptation(blackjax.nuts, compute_log_density)
    (state, tuned_parameters), _ = warm_up.run(jax.random.key(0), initial_position, NUTS_WARM_UP_COUNT)
    kernel = blackjax.nuts(compute_log_density, **tuned_parameters)

    def advance_chain(state: object, key: jax.Array) -> tuple[object, tuple[jax.Array, ...]]:
        state, _ = kernel.step(key, state)
        return state, constrain_hyperparameters(state.position["unconstrained"])

    draws = jax.lax.scan(advance_chain, state, jax.random.split(jax.random.key(1), NUTS_DRAW_COUNT))[1]
    return {name: np.asarray(values)[None] for name, values in zip(HYPERPARAMETER_NAMES, draws, strict=True)}


def sample_with_cuqipy() -> Draws:
    """Run CUQIpy's Gibbs sampler from the true hyperparameters, with the two variances as precisions."""
    cell_indices = np.indices((32, 32)).reshape(2, -1)
    lags = tuple(cell_indices[:, :, None] - cell_indices[:, None])

    def compute_precision_root(alpha: np.ndarray, length: np.ndarray, precision: np.ndarray) -> np.ndarray:
        spectrum = (1 + np.square(length) * SQUARED_WAVENUMBERS) ** -np.asarray(alpha)
        correlation = np.fft.ifft2(spectrum / spectrum.mean()).real[lags]
        return np.sqrt(np.asarray(precision)) * np.linalg.cholesky(np.linalg.inv(correlation)).T

    distributions = cuqi.distribution
    x = distributions.Gaussian(np.zeros(1024), sqrtprec=compute_precision_root, name="x")
    model = cuqi.model.LinearModel(np.kron(BLUR_MATRIX, BLUR_MATRIX))
    joint = distributions.JointDistribution(
        distributions.Uniform(1.1, 4, name="alpha"),
        distributions.Uniform(0.02, 0.5, name="length"),
        distributions.Gamma(2, 1, name="precision"),
        distributions.Gamma(2, 0.01, name="noise_precision"),
        x,
        distributions.Gaussian(model @ x, prec=lambda noise_precision: noise_precision, name="y"),
    )
    metropolis = cuqi.sampler.MH
    samplers = {
        "x": cuqi.sampler.LinearRTO(maxit=200),
        "alpha": metropolis(scale=0.03, initial_point=np.array([2.0])),
        "length": metropolis(scale=0.005, initial_point=np.array([0.1])),
        "precision": metropolis(scale=0.1, initial_point=np.array([1.0])),
        "noise_precision": cuqi.sampler.Conjugate(initial_point=np.array([400.0])),
    }
    with contextlib.redirect_stderr(io.StringIO()):
        samples = (
            cuqi.sampler.HybridGibbs(joint(y=DATA.ravel()), samplers).sample(GIBBS_SWEEP_COUNT).get_samples()
        )
    return {name: samples[name].samples.reshape(1, -1) for name in samplers if name != "x"}


if __name__ == "__main__":
    rows = []
    for name, run_sampler in {
        "smoothda": sample_with_smoothda,
        "BlackJAX NUTS": sample_with_nuts,
        "CUQIpy Gibbs": sample_with_cuqipy,
    }.items():
        start_time = time.perf_counter()
        draws = run_sampler()
        seconds = time.perf_counter() - start_time
        diagnostics = compute_diagnostics(draws)
        rows.append(
            [
                name,
                seconds,
                diagnostics.ess_bulk.min(),
                diagnostics.rhat.max(),
                diagnostics.ess_bulk.min() / seconds,
            ]
        )
    print_table("Deblurring", ["sampler", "seconds", "minimum ESS", "maximum R-hat", "ESS per second"], rows)

"""Run NUTS on an elliptic problem, and save its draws and costs. This script does not import smoothda.

Usage: python nuts.py nutpie|blackjax poisson|rod INPUT.npz OUTPUT.npz DRAW_COUNT
"""

import sys
import time

import timing  # noqa: F401

# isort: split
import numpy as np
from scipy import special
from support.elliptic import PoissonBenchmarkModel, RodModel

CHAIN_COUNT = 4
WARM_UP_COUNT = 400
SAMPLER_NAME, PROBLEM_NAME, INPUT_PATH, OUTPUT_PATH, DRAW_COUNT = sys.argv[1:]
DATA, NOISE_VARIANCE = (np.load(INPUT_PATH)[name] for name in ("data", "noise_variance"))
MODEL = PoissonBenchmarkModel() if PROBLEM_NAME == "poisson" else RodModel(100, np.arange(2, 100, 5))
#: The rod's field is embedded in a periodic one of this length. Two hyperparameters follow.
PERIOD = 400
DIMENSION = 64 if PROBLEM_NAME == "poisson" else PERIOD + 2
solve_count = 0


def compute_misfit(state: np.ndarray) -> tuple[float, np.ndarray]:
    """Return half the misfit and its gradient."""
    global solve_count
    solve_count += 2
    prediction, *_, adjoint = MODEL.linearise(state)
    return np.sum((prediction - DATA) ** 2) / (2 * NOISE_VARIANCE), adjoint(
        (prediction - DATA) / NOISE_VARIANCE
    )


def compute_spectral_sd(normals: np.ndarray) -> np.ndarray:
    """Return the Matérn field's spectral sd for α ~ U(0.6, 3) and a log-uniform range, at their probits."""
    nu, length = 0.1 + 2.4 * special.ndtr(normals[0]), 0.02 * 25 ** special.ndtr(normals[1])
    lags = np.arange(1, PERIOD // 2 + 1) / (100 * length)
    correlation = np.append(1, 2 * (lags / 2) ** nu * special.kv(nu, lags) / special.gamma(nu))
    return np.sqrt(np.maximum(np.fft.hfft(correlation)[: PERIOD // 2 + 1], 1e-12))


@np.errstate(all="ignore")
def compute_log_density(position: np.ndarray) -> tuple[float, np.ndarray]:
    """The position is standard normal under the prior, so the rod is non-centred."""
    try:
        if PROBLEM_NAME == "poisson":
            misfit, gradient = compute_misfit(4 + 2 * position)
            return -misfit - position @ position / 2, -2 * gradient - position
        sd, spectrum = compute_spectral_sd(position[-2:]), np.fft.rfft(position[:-2])
        misfit, gradient = compute_misfit(np.fft.irfft(sd * spectrum)[:100])
    except (ValueError, np.linalg.LinAlgError):  # fmt: skip
        return -np.inf, np.zeros(DIMENSION)
    sd_slopes = [(compute_spectral_sd(position[-2:] + step) - sd) / 1e-6 for step in 1e-6 * np.eye(2)]
    gradient = np.append(
        np.fft.irfft(sd * np.fft.rfft(gradient, PERIOD))[:PERIOD],
        np.fft.irfft(sd_slopes * spectrum)[:, :100] @ gradient,
    )
    return -misfit - position @ position / 2, -gradient - position


def sample_with_nutpie() -> np.ndarray:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    model = from_pyfunc(
        DIMENSION,
        lambda: compute_log_density,
        lambda *seeds: lambda position: {"position": position.copy()},
        [np.dtype(float)],
        [(DIMENSION,)],
        ["position"],
    )
    trace = nutpie.sample(
        model,
        draws=int(DRAW_COUNT),
        tune=WARM_UP_COUNT,
        chains=CHAIN_COUNT,
        cores=1,
        seed=0,
        progress_bar=False,
    )
    return trace["posterior"]["position"].to_numpy()


def sample_with_blackjax() -> np.ndarray:
    import blackjax
    import jax

    output_types = jax.ShapeDtypeStruct((), float), jax.ShapeDtypeStruct((DIMENSION,), float)

    def call_model(position: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.pure_callback(
            lambda values: compute_log_density(np.asarray(values)), output_types, position
        )

    log_density = jax.custom_vjp(lambda position: call_model(position)[0])
    log_density.defvjp(call_model, lambda gradient, cotangent: (cotangent * gradient,))

    @jax.jit
    def run_chain(key: jax.Array) -> jax.Array:
        start_key, warm_up_key, sampling_key = jax.random.split(key, 3)
        start = jax.random.uniform(start_key, (DIMENSION,), minval=-1)
        warm_up = blackjax.window_adaptation(blackjax.nuts, log_density)
        (state, parameters), _ = warm_up.run(warm_up_key, start, WARM_UP_COUNT)
        kernel = blackjax.nuts(log_density, **parameters)

        def advance_chain(state: object, key: jax.Array) -> tuple[object, jax.Array]:
            state, _ = kernel.step(key, state)
            return state, state.position

        return jax.lax.scan(advance_chain, state, jax.random.split(sampling_key, int(DRAW_COUNT)))[1]

    return np.array([run_chain(jax.random.key(index)) for index in range(CHAIN_COUNT)])


if __name__ == "__main__":
    start_time = time.perf_counter()
    draws = sample_with_nutpie() if SAMPLER_NAME == "nutpie" else sample_with_blackjax()
    # Only the rod's hyperparameters are diagnosed, which favours NUTS.
    draws = draws if PROBLEM_NAME == "poisson" else draws[..., -2:]
    np.savez(OUTPUT_PATH, draws=draws, solves=solve_count, seconds=time.perf_counter() - start_time)

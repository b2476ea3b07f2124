"""Time the particle filter against `particles` and DAPPER on the linear SPDE, and time the generalized R."""

import contextlib
import io
import time
from collections.abc import Callable
from functools import partial

from timing import measure_min_seconds, measure_peak_megabytes, print_table

# isort: split
import dapper.da_methods
import dapper.mods
import numpy as np
import particles

from smoothda.filters import particle_filter, simulate
from smoothda.generalized import Generalized
from smoothda.models import LinearSPDE

FULL_MODEL, MERGED_MODEL = LinearSPDE(), LinearSPDE(resolution=64)
GENERATOR = np.random.default_rng(0)
NOISE_COVARIANCE = Generalized(0.36, 2.0, FULL_MODEL.points, period=2 * np.pi)
DATA = GENERATOR.normal(FULL_MODEL.observe(simulate(FULL_MODEL, 100, GENERATOR)), 0.6)


class NumpyBootstrapModel(particles.FeynmanKac):
    """The bootstrap filter for `particles`, in vectorised NumPy."""

    def __init__(self, model: LinearSPDE) -> None:
        super().__init__(len(DATA))
        self.model, self.sd = model, np.repeat(np.sqrt(model.innovation / 2), 2)
        self.whitened_operator = NOISE_COVARIANCE.whiten(model.evaluation(model.points))

    def M0(self, particle_count: int) -> np.ndarray:
        return self.model.initial(GENERATOR, particle_count)

    def M(self, _: int, x: np.ndarray) -> np.ndarray:
        return self.model.drift(x) + self.sd * GENERATOR.standard_normal(x.shape)

    def logG(self, t: int, _: np.ndarray, x: np.ndarray) -> np.ndarray:
        return -0.5 * ((x @ self.whitened_operator - NOISE_COVARIANCE.whiten(DATA[t])) ** 2).sum(axis=1)


def run_particles_filter(model: LinearSPDE, particle_count: int) -> float:
    smc = particles.SMC(
        fk=NumpyBootstrapModel(model), N=particle_count, collect=[particles.collectors.Moments()]
    )
    smc.run()
    return float(np.mean(smc.summaries.ESSs))


def run_smoothda_filter(model: LinearSPDE, particle_count: int) -> float:
    return particle_filter(model, DATA, NOISE_COVARIANCE, particle_count).ess.mean().item()


def run_dapper_filter(model: LinearSPDE, particle_count: int) -> float:
    size, mods = 2 * len(model.variance), dapper.mods
    dynamics = {"M": size, "model": lambda x, *_: model.drift(np.atleast_2d(x)).reshape(x.shape)}
    dynamics["noise"] = mods.GaussRV(C=mods.CovMat(np.repeat(model.innovation / 2, 2), "diag"))
    observation_model = {
        "M": 64,
        "model": model.observe,
        "noise": mods.GaussRV(C=NOISE_COVARIANCE.matrix.toarray()),
    }
    initial_distribution = mods.GaussRV(C=mods.CovMat(np.repeat(model.variance / 2, 2), "diag"))
    hidden_markov_model = mods.HiddenMarkovModel(
        mods.Operator(**dynamics),
        mods.Operator(**observation_model),
        mods.Chronology(1, dko=1, K=len(DATA), BurnIn=0),
        initial_distribution,
    )
    method = dapper.da_methods.PartFilt(N=particle_count, NER=0.5)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        method.assimilate(hidden_markov_model, np.zeros((len(DATA) + 1, size)), DATA)
    return float(np.mean(1 / (np.asarray(method.stats.w.a) ** 2).sum(axis=1)))


def time_filter(
    run_filter: Callable[[LinearSPDE, int], float], model: LinearSPDE, particle_count: int = 400
) -> tuple[float, float]:
    """Return the seconds and the mean ESS of the fastest run."""
    results = []
    for _ in range(1 if run_filter is run_dapper_filter else 3):
        start_time = time.perf_counter()
        ess = run_filter(model, particle_count)
        results.append((time.perf_counter() - start_time, ess))
    return min(results)


def format_whitening_times(build_covariance: Callable[[], Generalized]) -> str:
    """Return the ns per observation of the first call, which includes construction, and of later calls."""
    start_time = time.perf_counter()
    covariance = build_covariance()
    run_once = partial(covariance.whiten, np.ones(covariance.size))
    run_once()
    first_call_seconds = time.perf_counter() - start_time
    return (
        f"{1e9 * first_call_seconds / covariance.size:.0f}, "
        f"then {1e9 * measure_min_seconds(run_once, 0.05) / covariance.size:.0f}"
    )


run_smoothda_filter(MERGED_MODEL, 10)  # Exclude JIT compilation from the timings.
results = {
    "particles, all modes": time_filter(run_particles_filter, FULL_MODEL),
    "particles, merged modes": time_filter(run_particles_filter, MERGED_MODEL),
    "DAPPER, merged modes": time_filter(run_dapper_filter, MERGED_MODEL),
    "smoothda, all modes": time_filter(run_smoothda_filter, FULL_MODEL),
    "smoothda, merged modes": time_filter(run_smoothda_filter, MERGED_MODEL),
}
rows = [
    [name, seconds, results["particles, all modes"][0] / seconds, ess]
    for name, (seconds, ess) in results.items()
]
print_table(
    "400 particles, 2048 modes, 100 cycles", ["filter", "seconds", "speed-up over row 1", "mean ESS"], rows
)

rows = []
for particle_count in (40, 4000, 100_000):
    run_once = partial(particle_filter, MERGED_MODEL, DATA[:5], NOISE_COVARIANCE, particle_count)
    rows.append(
        [
            particle_count,
            1e6 * measure_min_seconds(run_once) / (5 * particle_count),
            measure_peak_megabytes(run_once),
        ]
    )
print_table(
    "Scaling with ensemble size, merged modes", ["particles", "µs per particle and cycle", "peak MB"], rows
)

rows = []
for observation_count in (10**3, 10**4, 10**5):
    side_length = round(observation_count**0.5)
    row = [observation_count]
    for axes, period in (
        ([np.arange(observation_count)], observation_count),
        ([np.arange(side_length)] * 2, side_length),
        ([np.arange(observation_count) ** 1.1], None),
        ([np.arange(side_length) ** 1.1] * 2, None),
    ):
        row.append(format_whitening_times(partial(Generalized, 1.0, 4.0, *axes, period=period)))
    points = GENERATOR.uniform(0, side_length, (observation_count, 2))
    row.append(format_whitening_times(partial(Generalized.scattered, 1.0, 4.0, points)))
    rows.append(row)
header = ["observations", "even 1-D", "even 2-D", "uneven 1-D", "uneven 2-D", "scattered 2-D"]
print_table("Generalized R: ns per observation, first call and later calls", header, rows)

"""Compare the filters' defaults with DAPPER's tuned filters, on Lorenz-96 and Lorenz-63."""

import contextlib
import io
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from timing import print_table

# isort: split
import dapper
import numpy as np
from dapper.da_methods import LETKF, LNETF, EnKF, EnKF_N, PartFilt
from dapper.mods import Chronology, GaussRV
from dapper.mods.Lorenz63 import sakov2012
from dapper.mods.Lorenz96 import sakov2008
from support.lorenz63 import LORENZ63

from smoothda.filters import Localisation, ensemble_kalman_filter, particle_filter, simulate
from smoothda.models import Lorenz96

CYCLE_COUNT = 2000
SPIN_UP_CYCLE_COUNT = 200
SEEDS = range(100, 105)  # disjoint from the seeds used to tune the filters
#: DAPPER's loc_rad of 4 tapers to 0 at this distance.
LETKF_RADIUS = 4 * 1.82 * 2

# DAPPER would otherwise spend most of its time on statistics.
dapper.rc.comps.error_only = True


class Twin(NamedTuple):
    model: Any
    noise: float
    dapper_model: Any = None


type FilterFunction = Callable[[Twin, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def build_smoothda_filter(run: Callable, member_count: int, radius: float | None = None) -> FilterFunction:
    def run_filter(twin: Twin, truth: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = truth.shape[1]
        localisation = radius and Localisation(radius, np.arange(size), period=size)
        result = run(twin.model, data, twin.noise, member_count, localisation=localisation)
        return result["mean"].to_numpy(), result["spread"].to_numpy()

    return run_filter


def build_dapper_filter(method: Callable, **options: Any) -> FilterFunction:
    def run_filter(twin: Twin, truth: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start near the truth, as DAPPER's set-ups do. On Lorenz-96, smoothda starts from the attractor."""
        model = twin.dapper_model.copy()
        steps_per_cycle = model.tseq.dko
        model.tseq = Chronology(model.tseq.dt, dko=steps_per_cycle, Ko=len(data) - 1, BurnIn=0)
        model.X0 = GaussRV(mu=truth[0], C=model.X0.C)
        if method is LNETF:
            # DAPPER 1.9.0's LNETF passes a time argument that its localizer does not accept.
            localizer = model.Obs(0).localizer
            model.Obs(0).localizer = lambda radius, direction, _, taper: localizer(radius, direction, taper)
        dapper.set_seed(1)
        dapper_filter = method(**options)
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            dapper_filter.assimilate(model, truth.repeat(steps_per_cycle, axis=0), data)
        return np.asarray(dapper_filter.stats.mu.a), np.full(len(data), np.nan)

    return run_filter


def score_filter(
    twin: Twin, run_filter: FilterFunction, seed: int, cycle_count: int = CYCLE_COUNT
) -> list[float]:
    """Return the mean RMSE and spread after spin-up, and the milliseconds per cycle."""
    generator = np.random.default_rng(seed)
    truth = simulate(twin.model, cycle_count + 1, generator)
    data = generator.normal(truth[1:], twin.noise**0.5)
    start_time = time.perf_counter()
    means, spreads = run_filter(twin, truth, data)
    milliseconds = 1e3 * (time.perf_counter() - start_time) / cycle_count
    scored = slice(min(SPIN_UP_CYCLE_COUNT, cycle_count // 2), None)
    errors = np.sqrt(np.mean((means - truth[1:]) ** 2, axis=1))
    return [errors[scored].mean(), spreads[scored].mean(), milliseconds]


def print_comparison(title: str, twin: Twin, filters: dict[str, FilterFunction], cycle_count: int) -> None:
    def build_row(name: str) -> list[object]:
        score_filter(twin, filters[name], 0, 4)  # compiles
        errors, spreads, milliseconds = np.transpose(
            [score_filter(twin, filters[name], seed, cycle_count) for seed in SEEDS]
        )
        return [name, np.median(errors), errors.max(), np.median(spreads), milliseconds.min()]

    print_table(title, ["filter", "RMSE", "worst RMSE", "spread", "ms per cycle"], map(build_row, filters))


build_kalman_filter = partial(build_smoothda_filter, ensemble_kalman_filter)
build_particle_filter = partial(build_smoothda_filter, particle_filter)
LORENZ96_TWIN = Twin(Lorenz96(), 1.0, sakov2008.HMM)
KALMAN_FILTERS = {
    "smoothda, 24 members": build_kalman_filter(24),
    "DAPPER EnKF, 24, tuned": build_dapper_filter(partial(EnKF, "Sqrt"), N=24, infl=1.013, rot=True),
    "DAPPER EnKF-N, 24, untuned": build_dapper_filter(EnKF_N, N=24, rot=True),
    "smoothda, 7 local members": build_kalman_filter(7, LETKF_RADIUS),
    "DAPPER LETKF, 7, tuned": build_dapper_filter(LETKF, N=7, rot=True, infl=1.04, loc_rad=4),
}
print_comparison("Lorenz-96, ensemble Kalman filters", LORENZ96_TWIN, KALMAN_FILTERS, CYCLE_COUNT)
LOCAL_FILTERS = {
    "smoothda, 32 local particles": build_particle_filter(32, 8),
    "smoothda, 64": build_particle_filter(64, 10),
    "smoothda, 128": build_particle_filter(128, 12),
    "DAPPER PartFilt, 3000, tuned": build_dapper_filter(PartFilt, N=3000, NER=0.5, reg=0.7),
    "DAPPER LNETF, 40, tuned": build_dapper_filter(LNETF, N=40, rot=True, infl=1.05, Rs=1.5, loc_rad=4),
}
print_comparison("Lorenz-96, particle filters", LORENZ96_TWIN, LOCAL_FILTERS, 600)
GLOBAL_FILTERS = {
    "smoothda, 100 particles": build_particle_filter(100),
    "DAPPER PartFilt, 100, tuned": build_dapper_filter(PartFilt, N=100, reg=2.4, NER=0.3),
    "smoothda, 800": build_particle_filter(800),
    "DAPPER PartFilt, 800, tuned": build_dapper_filter(PartFilt, N=800, reg=0.9, NER=0.2),
}
print_comparison("Lorenz-63", Twin(LORENZ63, 2.0, sakov2012.HMM), GLOBAL_FILTERS, 600)
print_table(
    "Local filters by size",
    ["variables", "Kalman RMSE", "ms per cycle", "particle RMSE", "ms per cycle"],
    (
        [size]
        + [
            value
            for run_filter in (KALMAN_FILTERS["smoothda, 7 local members"], LOCAL_FILTERS["smoothda, 64"])
            for value in score_filter(Twin(Lorenz96(size), 1.0), run_filter, SEEDS[0], 120)[::2]
        ]
        for size in (100, 1000, 10_000, 100_000)
    ),
)

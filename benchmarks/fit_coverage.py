"""Measure the coverage of the 90% intervals of `fit`, on non-periodic simulated windows with gaps."""

import os
from concurrent.futures import ProcessPoolExecutor

from timing import AVAILABLE_CORES, print_table

# isort: split
import numpy as np
import pandas as pd
from support.windows import TRUE_MEAN, simulate_window

from smoothda.gridded import fit
from smoothda.mcmc import Convergence, summarise

WINDOW_COUNT = 240
WINDOW_SHAPES = (20, 16, 13), (12, 24, 20), (30, 10, 12), (16, 30, 9)
#: The true parameters are drawn uniformly from these ranges, in units of cells and steps.
PARAMETER_RANGES = {
    "alpha": (1.5, 3),
    "rho0": (1, 4),
    "sigma2": (0.5, 2),
    "zeta": (0.1, 0.6),
    "rho1": (0.5, 1.6),
}
PARAMETER_RANGES |= {
    "gamma": (1.3, 2.5),
    "psi": (-1.5, 1.5),
    "mu1": (-2, 2),
    "mu2": (-2, 2),
    "tau2": (0.01, 0.1),
}


def align_diffusion_angle(truth: dict[str, float], angle: float) -> dict[str, float]:
    """Return equivalent parameters, with ψ shifted by a multiple of π/2 to within π/4 of `angle`."""
    right_angle_count = round((truth["psi"] - angle) / (np.pi / 2))
    aligned = truth | {"psi": truth["psi"] - right_angle_count * np.pi / 2}
    if right_angle_count % 2:
        aligned |= {"gamma": 1 / truth["gamma"], "rho1": truth["rho1"] / truth["gamma"]}
    return aligned


def measure_coverage(seed: int) -> dict[str, float]:
    """Fit one window, and return the coverage of each parameter, of the gaps and of the forecast."""
    generator = np.random.default_rng([1, seed])
    truth = {name: generator.uniform(*bounds) for name, bounds in PARAMETER_RANGES.items()}
    data, field = simulate_window(seed, WINDOW_SHAPES[seed % len(WINDOW_SHAPES)], truth)
    result = fit(data, until=Convergence(1.05, 100), forecast=1, progress=False)
    summary = summarise(result)
    truth = align_diffusion_angle(truth, summary["median"]["psi"]) | {"mean": TRUE_MEAN}
    coverage = {name: float(summary.q05[name] <= value <= summary.q95[name]) for name, value in truth.items()}

    def is_within_interval(group: str, true_field: np.ndarray) -> np.ndarray:
        return ((result[group]["lower"] <= true_field) & (true_field <= result[group]["upper"])).to_numpy()

    is_gap_covered = is_within_interval("field", field[:-1])[np.isnan(data)]
    return coverage | {
        "gaps": is_gap_covered.mean(),
        "forecast": is_within_interval("forecast", field[-1:]).mean(),
    }


if __name__ == "__main__":
    os.sched_setaffinity(0, AVAILABLE_CORES)
    with ProcessPoolExecutor(len(AVAILABLE_CORES)) as pool:
        coverage = pd.DataFrame(pool.map(measure_coverage, range(WINDOW_COUNT))).mean()
    print_table(f"Coverage over {WINDOW_COUNT} windows", list(coverage.index), [list(coverage)])

"""Check the default sampler against exact posteriors, and measure its CPU time.

Usage: python modes.py [SEED_COUNT [PROBLEM_NAME ...]]
"""

import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from timing import AVAILABLE_CORES, print_table

# isort: split
import numpy as np
from support.known_posteriors import KNOWN_POSTERIORS, list_distribution_mismatches

from smoothda.errors import NotConvergedError
from smoothda.mcmc import posterior

SEED_COUNT = int(sys.argv[1]) if sys.argv[1:] else 20
SLOW_THRESHOLD_SECONDS = 60


def benchmark_problem(name: str) -> list[object]:
    exact_cdfs = KNOWN_POSTERIORS[name].compute_exact_cdfs()
    outcomes = []
    cpu_seconds = []
    kernel_names = set()
    for seed in range(SEED_COUNT):
        start_time = time.process_time()
        try:
            result = posterior(KNOWN_POSTERIORS[name].build_problem(), seed=seed, progress=False)
        except NotConvergedError as error:
            result = None
            print(f"{name}, seed {seed}: {error}", file=sys.stderr)
        cpu_seconds.append(time.process_time() - start_time)
        if result is None:
            outcomes.append("not converged")
        elif discrepancies := list_distribution_mismatches(result, exact_cdfs):
            print(f"{name}, seed {seed}: {discrepancies}", file=sys.stderr)
            outcomes.append("incorrect")
        else:
            kernel_names.add(json.loads(result.attrs["settings"])["sampler"])
            outcomes.append("correct" if cpu_seconds[-1] < SLOW_THRESHOLD_SECONDS else "slow")
    counts = [outcomes.count(outcome) for outcome in ("correct", "slow", "not converged", "incorrect")]
    return [name, ", ".join(sorted(kernel_names)), *counts, float(np.median(cpu_seconds)), max(cpu_seconds)]


if __name__ == "__main__":
    os.sched_setaffinity(0, AVAILABLE_CORES)
    header = [
        "problem",
        "kernel",
        "correct",
        "correct but slow",
        "not converged",
        "incorrect",
        "median, s",
        "maximum, s",
    ]
    with ProcessPoolExecutor(len(AVAILABLE_CORES)) as pool:
        print_table(
            f"Known posteriors over {SEED_COUNT} seeds",
            header,
            pool.map(benchmark_problem, sys.argv[2:] or KNOWN_POSTERIORS),
        )

"""Time one iteration of each of the first paper's samplers, for our version of its Table 1."""

import time
from pathlib import Path

import pandas as pd

from smoothda._utils.files import write_atomically
from smoothda._utils.threads import limit_blas_threads
from smoothda.mcmc.chain import Chain
from smoothda.mcmc.kernel import Kernel
from smoothda_replication.pipeline.jobs.provenance import describe_processor

_ROUND_COUNT = 6
_ROUND_SECONDS = 0.5
_ITERATIONS_PER_CLOCK_READ = 50


def _measure_iteration_microseconds(chain: Chain, kernel: Kernel) -> float:
    first_iteration = chain.iteration_count
    start_time = time.perf_counter()
    while (elapsed_seconds := time.perf_counter() - start_time) < _ROUND_SECONDS:
        chain.extend(chain.iteration_count + _ITERATIONS_PER_CLOCK_READ)
        chain.advance(kernel, chain.iteration_count + _ITERATIONS_PER_CLOCK_READ)
    return 1e6 * elapsed_seconds / (chain.iteration_count - first_iteration)


@limit_blas_threads
def record_timings(kernels: dict[str, Kernel], path: Path) -> None:
    """Write a CSV file of timings. The kernels are interleaved, so that machine load affects all equally."""
    chains = {
        name: Chain(kernel, seed=0, index=0, burn_in=0, thin=10**9, stored_state_count=0)
        for name, kernel in kernels.items()
    }
    processor = describe_processor()
    rows = [
        (name, round_index, round(_measure_iteration_microseconds(chains[name], kernel), 1), processor)
        for round_index in range(1 + _ROUND_COUNT)
        for name, kernel in kernels.items()
    ]
    table = pd.DataFrame(rows, columns=["run", "round", "microseconds_per_iteration", "processor"])
    with write_atomically(path) as temporary_file:
        # Exclude round 0, which includes JIT compilation time.
        table[table["round"] > 0].to_csv(temporary_file, index=False, lineterminator="\n")

"""Measurement and output utilities. Import this first: it pins the process and its libraries to one core."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["JAX_ENABLE_X64"] = "1"
AVAILABLE_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {min(AVAILABLE_CORES)})
# The benchmarks import reference problems from tests/support.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
SMOOTHDA_EXECUTABLE = str(Path(sys.executable).with_name("smoothda"))


class SubprocessUsage(NamedTuple):
    wall_seconds: float
    peak_mb: float
    cpu_seconds: float


def measure_subprocess(*arguments: str, **environment_overrides: str) -> SubprocessUsage:
    """Run a command on all cores with the default thread counts, and return its resource usage."""
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    os.sched_setaffinity(0, AVAILABLE_CORES)
    start_time = time.perf_counter()
    process = subprocess.Popen(arguments, env=environment | environment_overrides, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"command {arguments} failed with exit code {os.waitstatus_to_exitcode(status)}")
    return SubprocessUsage(
        time.perf_counter() - start_time, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
    )


def measure_min_seconds(function: Callable[[], object], min_total_seconds: float = 0.4) -> float:
    """Return the minimum duration of at least 3 calls, excluding a warm-up call for JIT compilation."""
    function()
    durations: list[float] = []
    while len(durations) < 3 or sum(durations) < min_total_seconds:
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def print_table(title: str, header: list[str], rows: Iterable[list[object]]) -> None:
    """Print a Markdown table, with floats rounded to 3 significant digits."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value) for value in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    """Return the peak memory that tracemalloc records during one call of `function`."""
    tracemalloc.start()
    function()
    max_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return max_bytes / 1e6

"""Time the workflow from an empty directory on all cores, including compilation."""

import tempfile

from timing import AVAILABLE_CORES, SMOOTHDA_EXECUTABLE, measure_subprocess, print_table

rows = []
for scale in ("smoke", "default"):
    with tempfile.TemporaryDirectory() as directory:
        options = "--config", f"scale={scale}", "--quiet", "all"
        usage = measure_subprocess(
            SMOOTHDA_EXECUTABLE, "replicate", directory, *options, NUMBA_CACHE_DIR=f"{directory}/compiled"
        )
    rows.append(
        [
            scale,
            usage.wall_seconds,
            100 * usage.cpu_seconds / usage.wall_seconds / len(AVAILABLE_CORES),
            usage.peak_mb,
        ]
    )
print_table("Workflow", ["scale", "seconds", "CPU utilisation, %", "peak MB per process"], rows)

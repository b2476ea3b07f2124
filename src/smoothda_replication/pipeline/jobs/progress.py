"""The workflow's progress, estimated from the output files that exist and each one's expected duration."""

import json
import math
import time
from pathlib import Path

#: Once this fraction of the work is done, the elapsed time replaces the expected durations in the estimate.
_MIN_MEASURED_FRACTION = 0.1


def write_schedule(path: Path, seconds_by_file: dict[str, float], core_count: int) -> None:
    """Record the start time and the files that the run will write."""
    schedule = {"start_time": time.time(), "core_count": core_count, "seconds_by_file": seconds_by_file}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(schedule), encoding="utf-8")


def format_progress(path: Path) -> str:
    """Return the completed fraction and the remaining time of the schedule at `path`."""
    schedule = json.loads(path.read_text(encoding="utf-8"))
    seconds_by_file = schedule["seconds_by_file"]
    total_seconds = max(sum(seconds_by_file.values()), 1)
    finish_times = {
        file: elapsed_seconds
        for file in seconds_by_file
        if Path(file).exists()
        and (elapsed_seconds := Path(file).stat().st_mtime - schedule["start_time"]) > 0
    }
    fraction = sum(seconds_by_file[file] for file in finish_times) / total_seconds
    remaining_seconds = (1 - fraction) * total_seconds / schedule["core_count"]
    if fraction > _MIN_MEASURED_FRACTION:
        remaining_seconds = (1 - fraction) / fraction * max(finish_times.values())
    return f"[{fraction:4.0%} done, about {math.ceil(remaining_seconds / 60)} min left]"

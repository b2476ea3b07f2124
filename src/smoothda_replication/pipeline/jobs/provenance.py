"""The environment in which a job ran, and its cost. Each job records its own, when it runs."""

import csv
import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from smoothda import __version__
from smoothda._utils.sources import get_library_versions


def describe_processor() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text(encoding="utf-8").splitlines() if cpu_info.exists() else []
    pairs = [line.split(":", 1) for line in lines if ":" in line]
    fields = {key.strip(): value.strip() for key, value in pairs}
    if "model name" not in fields:
        return platform.machine()
    vector_support = "AVX-512" if "avx512f" in fields.get("flags", "") else "no AVX-512"
    return f"{fields['model name']} (family {fields.get('cpu family')}, {vector_support})"


def _describe_commit(project_directory: Path) -> str | None:
    if not (shutil.which("git") and (project_directory / ".git").exists()):
        return None
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=project_directory, capture_output=True, text=True).stdout.strip()


def write_environment(path: Path, project_directory: Path) -> None:
    """Write the commit, the processor and the versions of the current process as JSON."""
    environment = {
        "commit": _describe_commit(project_directory),
        "processor": describe_processor(),
        "python": platform.python_version(),
        "packages": {"smoothda": __version__, **get_library_versions()},
    }
    path.write_text(json.dumps(environment, indent=1) + "\n", encoding="utf-8")


def _read_cost(benchmark_file: Path) -> dict[str, float]:
    with benchmark_file.open(encoding="utf-8") as file:
        row = next(csv.DictReader(file, delimiter="\t"))
    peak_mb = 0 if row["max_rss"] in ("-", "NA") else float(row["max_rss"])
    return {"seconds": round(float(row["s"]), 1), "peak_mb": round(peak_mb)}


def read_provenance(results_directory: Path, experiment_name: str, job_names: list[str]) -> dict[str, Any]:
    """Return the first job's environment, and for each job its cost and where its environment differs."""
    common: dict[str, Any] = {}
    jobs = {}
    for name in job_names:
        environment = json.loads((results_directory / "jobs" / experiment_name / f"{name}.json").read_bytes())
        common = common or environment
        cost = _read_cost(results_directory / "benchmarks" / experiment_name / f"{name}.tsv")
        jobs[name] = cost | {key: value for key, value in environment.items() if value != common[key]}
    return common | {"jobs": jobs}

"""Save a job's results, and merge an experiment's into its summary. This imports no solver."""

import shutil
from collections import defaultdict
from pathlib import Path

lazy import xarray as xr

from smoothda._utils.files import write_atomically
lazy from smoothda import results
lazy from smoothda_replication.pipeline.jobs.experiments import ResultGroups

_MIN_COMPRESSED_SIZE = 501  # elements


def save_groups(groups: ResultGroups, path: Path) -> None:
    for group in groups.values():
        for variable in group.variables.values():
            variable.encoding = {}
            if variable.size >= _MIN_COMPRESSED_SIZE:
                is_numeric = variable.dtype.kind in "fib"
                variable.encoding = {"zlib": True} if is_numeric else {"zlib": True, "dtype": "S1"}
    results.save(xr.DataTree.from_dict(groups), path, overwrite=True)


def merge_job_results(job_files: list[Path], summary_file: Path) -> None:
    """Write the groups of all `job_files`, concatenating those that have the same name."""
    if len(job_files) == 1:
        with write_atomically(summary_file) as temporary_file:
            shutil.copyfile(job_files[0], temporary_file)
        return
    datasets = defaultdict(list)
    for job_file in job_files:
        for name, node in results.load(job_file).children.items():
            datasets[name].append(node.to_dataset())
    groups = {}
    for name, parts in datasets.items():
        if name == "diagnostics":
            groups[name] = xr.concat(parts, "row").sortby("run")
        elif len(parts) > 1:
            groups[name] = xr.concat(parts, "truth", data_vars="minimal", join="exact").sortby("truth")
        else:
            groups[name] = parts[0]
    save_groups(groups, summary_file)

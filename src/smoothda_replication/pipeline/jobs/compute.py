"""Run one job, and save its results with their convergence diagnostics."""

import pkgutil
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from smoothda._utils.threads import limit_blas_threads
from smoothda_replication.pipeline.jobs.aggregation import save_groups
from smoothda_replication.pipeline.jobs.context import RunContext
from smoothda_replication.pipeline.jobs.experiments import ResultGroups


def get_import_path(definition: Callable[..., Any]) -> str:
    """Return "module:name" for a function or a class."""
    return f"{definition.__module__}:{definition.__qualname__}"


@limit_blas_threads
def run_job(
    function: Callable[..., ResultGroups], arguments: Mapping[str, Any], context: RunContext, path: Path
) -> None:
    """Save the result of `function(context, **arguments)` at `path`, then delete the job's checkpoints."""
    groups = function(context, **arguments)
    if context.diagnostics:
        table = pd.concat(context.diagnostics, ignore_index=True)
        text_columns = table.select_dtypes(exclude="number").columns
        table = table.astype(dict.fromkeys(text_columns, object))
        groups["diagnostics"] = xr.Dataset(
            {name: ("row", column.to_numpy()) for name, column in table.items()}
        )
    save_groups(groups, path)
    if context.chain_directory:
        shutil.rmtree(context.chain_directory / "checkpoints", ignore_errors=True)


def run_workflow_job(params: Any, path: Path) -> None:
    """Run the job that the `params` of the rule `run_job` describe. Only its own modules are imported."""
    settings = pkgutil.resolve_name(params.settings_type)(**params.settings)
    context = RunContext(
        params.study, settings, params.seed, params.scale == "smoke", Path(params.chain_directory)
    )
    run_job(pkgutil.resolve_name(params.function), params.arguments, context, path)

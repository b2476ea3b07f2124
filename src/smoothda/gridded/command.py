"""The `smoothda fit` command. It validates the inputs and the output directory before the fit starts."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import xarray as xr

from smoothda import results
from smoothda._utils.files import write_atomically
from smoothda.errors import NotConvergedError
from smoothda.gridded import plots
from smoothda.gridded.fitting import fit
from smoothda.gridded.io.reader import InputData, read
from smoothda.gridded.output import report
from smoothda.mcmc.diagnostics import Convergence

OUTPUT_FILE_NAMES = ("fit.nc", "summary.csv", "summary.txt", "posterior.png", "field.png")
#: Command-line options that are passed to `fit` unchanged.
_FORWARDED_OPTIONS = (
    *("trend", "alpha", "alpha_range", "forecast", "periodic", "transform", "pattern", "cycle"),
    *("missing", "keep_all", "seed", "threads"),
)
#: Global attributes of the input that do not apply to the result.
_EXCLUDED_GLOBAL_ATTRIBUTES = {"featureType", "external_variables", "coordinates"}


def _validate_output_paths(output_directory: Path, options: Namespace) -> None:
    input_paths = {path.resolve() for path in options.files}
    for path in (output_directory / name for name in OUTPUT_FILE_NAMES):
        if path.resolve() in input_paths:
            raise ValueError(f"the output file {path} is also an input file: choose another --output")
        if path.is_dir():
            raise IsADirectoryError(f"the output file {path} is a directory: choose another --output")
        if path.exists() and not options.overwrite:
            raise FileExistsError(f"{path} exists: pass --overwrite, or choose another --output")


@contextmanager
def _lock_output_directory(checkpoint_directory: Path) -> Iterator[None]:
    """Lock the parent of `checkpoint_directory`. The OS releases the lock if the process is killed."""
    output_directory = checkpoint_directory.parent
    lock = filelock.FileLock(checkpoint_directory / "lock", blocking=False)
    is_new_directory = not output_directory.exists()
    try:
        checkpoint_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output_directory).close()
        lock.acquire()
    except filelock.Timeout:
        raise OSError(
            f"another fit is writing to {output_directory}: wait, or choose another --output"
        ) from None
    except OSError as error:
        raise OSError(
            f"cannot write to {output_directory} ({error.strerror}): choose another --output"
        ) from None
    try:
        yield
    finally:
        # Remove a newly created directory if the fit failed before it wrote anything.
        if is_new_directory and {path.name for path in output_directory.rglob("*")} == {
            checkpoint_directory.name,
            "lock",
        }:
            lock.release()
            (checkpoint_directory / "lock").unlink(missing_ok=True)
            checkpoint_directory.rmdir()
            output_directory.rmdir()
        lock.release()


def _run_fit(
    contents: InputData, options: Namespace, stopping_rule: Convergence, checkpoint_directory: Path
) -> xr.DataTree:
    """Return the result of `fit`. If it did not converge, print a warning and return it regardless."""
    try:
        return fit(
            contents.data,
            covariates=contents.covariates,
            dims=options.dims,
            until=stopping_rule,
            checkpoints=checkpoint_directory,
            progress=not options.quiet,
            **{name: getattr(options, name) for name in _FORWARDED_OPTIONS},
        )
    except NotConvergedError as error:
        print(f"smoothda: NOT CONVERGED, so the results are unreliable: {error}", file=sys.stderr)
        return error.result


def _copy_global_attributes(result: xr.DataTree, attributes: dict[str, Any]) -> None:
    inherited = {key: value for key, value in attributes.items() if key not in _EXCLUDED_GLOBAL_ATTRIBUTES}
    for group in (result["field"], result["forecast"]):
        history = "\n".join(filter(None, [str(inherited.get("history", "")), group.attrs["history"]]))
        group.attrs = inherited | group.attrs | {"history": history}


def _write_output_files(result: xr.DataTree, output_directory: Path) -> None:
    results.save(result, output_directory / "fit.nc", overwrite=True)
    with write_atomically(output_directory / "summary.csv") as temporary_path:
        report.build_parameter_table(result).to_csv(temporary_path, float_format="%.6g")
    with write_atomically(output_directory / "summary.txt") as temporary_path:
        temporary_path.write_text(report.format_summary(result) + "\n", encoding="utf-8")
    for name, plot_result in (("posterior.png", plots.plot_chains), ("field.png", plots.field_figure)):
        with write_atomically(output_directory / name) as temporary_path:
            plot_result(result).savefig(temporary_path, dpi=120)


def fit_files(options: Namespace) -> bool:
    """Fit `options.files`, write the output files, and return whether the fit converged."""
    output_directory = options.output or Path(f"{options.files[0].stem}-fit")
    checkpoint_directory = output_directory / ".checkpoints"
    stopping_rule = Convergence(ess=options.ess, max_iterations=options.max_iterations)
    with _lock_output_directory(checkpoint_directory):
        _validate_output_paths(output_directory, options)
        contents = read(
            options.files,
            options.variable,
            options.covariate,
            options.dims,
            levels=options.level,
            box=options.box,
            period=options.period,
            coarsen=options.coarsen,
        )
        result = _run_fit(contents, options, stopping_rule, checkpoint_directory)
        _copy_global_attributes(result, contents.attributes)
        _write_output_files(result, output_directory)
    print(report.format_summary(result))
    print(f"Wrote {', '.join(OUTPUT_FILE_NAMES)} to {output_directory}", file=sys.stderr)
    return bool(result.attrs["converged"])

"""The command-line interface. Commands import lazily, so that help and usage errors appear without delay."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from smoothda import __version__
from smoothda._utils.garbage import reduce_gc_frequency
from smoothda.errors import NotConvergedError

EXIT_NOT_CONVERGED = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130


def _is_profile(path: Path) -> bool:
    """Return whether `path` holds a Snakemake profile. An unrelated directory may also be named "default"."""
    return path.is_file() or any(path.glob("config*.yaml")) or any(path.glob("profile*.yaml"))


def _run_replicate_command(options: argparse.Namespace) -> int:
    """Run Snakemake in `options.directory`. Profile and report paths are relative to the caller's."""
    packages_directory = Path(__file__).parents[1]
    installed_project = packages_directory / "smoothda_replication" / "project"
    project = installed_project if installed_project.exists() else packages_directory.parent
    path_parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    path_parser.add_argument("--workflow-profile", default="default")
    path_parser.add_argument("--report", type=Path, nargs="?", const="report.html")
    paths, other_arguments = path_parser.parse_known_args(options.rest)

    # Snakemake silently ignores a workflow profile that does not exist.
    name = paths.workflow_profile
    candidates = [Path(name), Path("profiles", name), project / "workflow" / "profiles" / name]
    profile = next((candidate.resolve() for candidate in candidates if _is_profile(candidate)), None)
    if profile is None and name != "none":
        raise FileNotFoundError(f"--workflow-profile must be a directory, default or slurm, got {name}")

    command = [sys.executable, "-m", "snakemake", *other_arguments, "--snakefile", str(project / "Snakefile")]
    command += ["--directory", str(options.directory), "--workflow-profile", str(profile or name)]
    if paths.report:
        command += ["--report", str(paths.report.resolve())]
    with subprocess.Popen(command) as snakemake:
        # An interrupt reaches Snakemake too, which then stops its jobs.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
        return snakemake.wait()


def _run_fit_command(options: argparse.Namespace) -> int:
    if not options.quiet:
        print(f"Reading {options.files[0]}{' and more' * (len(options.files) > 1)}", file=sys.stderr)
    from smoothda.gridded.command import fit_files

    return 0 if fit_files(options) else EXIT_NOT_CONVERGED


def _parse_transform(text: str) -> str | float:
    return float(text) if text[:1].isdigit() else text


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="netCDF, or a table with time, x, y and value columns; several files are concatenated in time",
    )
    parser.add_argument("-o", "--output", type=Path, help="output directory (default: NAME-fit)")
    parser.add_argument("--overwrite", action="store_true", help="replace existing output files")

    data_group = parser.add_argument_group("data options")
    data_group.add_argument("--variable", help="variable to fit, if the file has several")
    data_group.add_argument("--dims", nargs=3, metavar=("TIME", "X", "Y"), help="names of the coordinates")
    data_group.add_argument(
        "--level",
        action="append",
        default=[],
        metavar="[NAME=]VALUE",
        help="select a value of an additional dimension; repeatable",
    )
    data_group.add_argument(
        "--box", nargs=4, type=float, metavar=("WEST", "EAST", "SOUTH", "NORTH"), help="select a bounding box"
    )
    data_group.add_argument(
        "--period", nargs=2, metavar=("FIRST", "LAST"), help="select a time range, such as 2020-01 2020-06-15"
    )
    data_group.add_argument(
        "--coarsen", type=int, default=1, metavar="N", help="keep every Nth cell along x and y"
    )
    data_group.add_argument(
        "--missing",
        action="append",
        type=float,
        default=[],
        metavar="VALUE",
        help="sentinel value to treat as missing, as in --missing=-1e30; repeatable",
    )
    data_group.add_argument(
        "--keep-all",
        action="store_true",
        help="disable the screening for undeclared sentinel values and gross errors",
    )

    model_group = parser.add_argument_group("model options")
    model_group.add_argument(
        "--covariate", action="append", default=[], help="regressor for the mean; repeatable"
    )
    model_group.add_argument("--trend", action="store_true", help="add a linear trend in time to the mean")
    model_group.add_argument("--alpha", type=float, help="fix the smoothness")
    model_group.add_argument(
        "--alpha-range",
        nargs=2,
        type=float,
        default=(1.0, 4.0),
        metavar=("LOW", "HIGH"),
        help="bounds of the uniform prior on the smoothness (default: 1 4)",
    )
    model_group.add_argument(
        "--transform",
        type=_parse_transform,
        default="auto",
        help="auto, none, log, or the exponent of a power transform with censored zeros (default: auto)",
    )
    model_group.add_argument(
        "--pattern",
        action=argparse.BooleanOptionalAction,
        help="include a time-invariant spatial pattern (default: selected from the data)",
    )
    model_group.add_argument(
        "--cycle",
        choices=("auto", "none", "daily", "seasonal"),
        default="auto",
        help="periodic component of the mean (default: auto)",
    )
    model_group.add_argument("--periodic", action="store_true", help="treat the grid as periodic in x and y")

    run_group = parser.add_argument_group("run options")
    run_group.add_argument("--forecast", type=int, default=3, help="time steps to forecast (default: 3)")
    run_group.add_argument(
        "--ess", type=int, default=400, help="minimum effective sample size (default: 400)"
    )
    run_group.add_argument(
        "--max-iterations", type=int, default=100_000, help="iteration limit per chain (default: 100000)"
    )
    run_group.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    run_group.add_argument(
        "--threads",
        type=int,
        default=min(4, os.cpu_count() or 1),
        help="thread count (default: the CPU count, up to 4)",
    )
    run_group.add_argument("--quiet", action="store_true", help="suppress progress output")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="smoothda", description="Smoothness in data assimilation.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    replicate_parser = subparsers.add_parser(
        "replicate", help="regenerate every figure, table and verdict in a directory"
    )
    replicate_parser.add_argument("directory", type=Path)
    replicate_parser.add_argument(
        "rest", nargs=argparse.REMAINDER, metavar="...", help="arguments for Snakemake"
    )
    replicate_parser.set_defaults(command=_run_replicate_command)

    fit_parser = subparsers.add_parser(
        "fit", help="estimate smoothness, drift and diffusion from gridded data"
    )
    _add_fit_options(fit_parser)
    fit_parser.set_defaults(command=_run_fit_command)
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Run the command given by `arguments`, or by `sys.argv`, and return its exit status."""
    options = _build_parser().parse_args(arguments)
    reduce_gc_frequency()
    try:
        return options.command(options)
    except KeyboardInterrupt:
        print("\rsmoothda: interrupted. Repeat the command to resume.", file=sys.stderr)
        return EXIT_INTERRUPTED
    except (ValueError, OSError, FloatingPointError, NotConvergedError) as error:
        print(f"smoothda: {error}", file=sys.stderr)
        return EXIT_NOT_CONVERGED if isinstance(error, NotConvergedError) else EXIT_INVALID_INPUT

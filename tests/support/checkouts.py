"""Copies of the project, and the commands that users run in them."""

import os
import shutil
import subprocess
import sys

from support.artifacts import ROOT


def copy_project(directory, *extra_directories):
    """Copy the workflow, and `extra_directories` such as "figures" or "src", into `directory`."""
    for name in ("workflow", "config", *extra_directories):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "profiles"):
        shutil.copy(ROOT / name, directory / name, follow_symlinks=False)
    return directory


def replace_text(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def start_python(directory, *arguments, **variables):
    """Start Python in `directory` with these environment variables. Its own src/ takes precedence."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(directory / "src")} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def wait_for_output(process, expected_status=0):
    output = process.communicate()[0]
    assert process.returncode == expected_status, output
    return output


def start_snakemake(directory, *arguments):
    return start_python(directory, "-m", "snakemake", "--cores", "all", *arguments)


def run_snakemake(directory, *arguments, expected_status=0):
    return wait_for_output(start_snakemake(directory, *arguments), expected_status)


def start_smoothda(directory, *arguments):
    return start_python(
        directory, "-c", "import sys, smoothda.cli; sys.exit(smoothda.cli.main())", *arguments
    )

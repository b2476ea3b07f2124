"""The workflow as users run it, on a few experiments at the smoke scale."""

import os
import re
import signal
import time

from support.artifacts import load_record_plan
from support.checkouts import (
    copy_project,
    replace_text,
    run_snakemake,
    start_smoothda,
    start_snakemake,
    wait_for_output,
)

from smoothda._utils.sources import get_library_versions
from smoothda_replication.pipeline.jobs.compute import run_job
from smoothda_replication.pipeline.jobs.provenance import read_provenance
from smoothda_replication.pipeline.report.comparison import compute_summary_errors
from smoothda_replication.studies.registry import load_plan

SMOKE = ("--config", "scale=smoke")
PLAN = load_record_plan("figures/smoke-scale")


def test_each_experiment_and_study_is_a_documented_rule(tmp_path):
    output = run_snakemake(copy_project(tmp_path), "--list-rules", *SMOKE)
    descriptions = dict(re.findall(r"^(\w+) \((.+)\)$", output, re.MULTILINE))
    for name in [*PLAN.experiments, *PLAN.studies]:
        assert not descriptions[name].startswith("Template")


def test_killed_run_resumes_to_identical_results(tmp_path):
    """Follow docs/running.md, with the README's command."""
    checkout = copy_project(tmp_path / "a checkout")
    jobs_directory = checkout / "results/smoke/jobs"
    (job,) = PLAN.experiments["ns_errata"].jobs
    run_job(job.call.func, job.call.keywords, PLAN.create_context("navier_stokes"), tmp_path / "expected.nc")

    # One job at a time, in this order.
    process = start_snakemake(
        checkout, "pf_theory", "ns_errata", "--cores=1", "--prioritize", "pf_theory", *SMOKE
    )
    while (
        not list(checkout.glob("results/smoke/chains/ns_errata/*/checkpoints/*")) and process.poll() is None
    ):
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    (jobs_directory / "ns_errata/whole.nc").write_bytes(b"half a file")
    modification_time = (jobs_directory / "pf_theory/whole.nc").stat().st_mtime_ns

    run_snakemake(checkout, "--unlock", *SMOKE)
    assert "% done, about" in run_snakemake(checkout, "pf_theory", "ns_errata", *SMOKE)
    errors = compute_summary_errors(
        checkout / "results/smoke/summaries/ns_errata.nc", tmp_path / "expected.nc"
    )
    assert max(errors.values()) == 0
    assert (jobs_directory / "pf_theory/whole.nc").stat().st_mtime_ns == modification_time


def test_library_upgrade_reruns_jobs_and_provenance_names_the_versions_that_ran(tmp_path):
    checkout = copy_project(tmp_path)

    def read_recorded_version():
        return read_provenance(checkout / "results/smoke", "pf_theory", ["whole"])["packages"]["numpy"]

    run_snakemake(checkout, "pf_theory", *SMOKE)
    assert "Nothing to be done" in run_snakemake(checkout, "pf_theory", *SMOKE)
    # The checkout's src/ comes first on the path, so this metadata shadows NumPy's.
    metadata_directory = checkout / "src/numpy-99.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: numpy\nVersion: 99.0\n")
    assert read_recorded_version() == get_library_versions()["numpy"]
    run_snakemake(checkout, "pf_theory", *SMOKE)
    assert read_recorded_version() == "99.0"


def test_retry_doubles_the_requested_runtime_and_memory(tmp_path):
    checkout = copy_project(tmp_path)
    (checkout / "workflow/scripts/run_job.py").write_text("raise SystemExit(1)\n")
    output = run_snakemake(checkout, "pf_theory", "--retries=1", *SMOKE, expected_status=1)
    assert re.findall(r"\bruntime=(\d+)", output) == ["10", "20"]
    assert re.findall(r"\bmem_mb=(\d+)", output) == ["1500", "3000"]


def test_config_file_selects_the_scale_and_command_line_overrides_settings(tmp_path):
    checkout = copy_project(tmp_path)
    replace_text(checkout / "config/config.yaml", "scale: default", "scale: smoke")
    output = run_snakemake(checkout, "pf_theory", "--dry-run", "--config", "particle_collapse={noise: 0.5}")
    label = load_plan({"particle_collapse": {"noise": 0.5}}, checkout).label
    assert label.startswith("smoke-")
    assert f"results/{label}/summaries/pf_theory.nc" in output


def test_replicate_runs_in_its_directory_and_resolves_paths_from_the_callers(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text("config: [scale=smoke]\ncores: 1\n")
    wait_for_output(
        start_smoothda(tmp_path, "replicate", "my results", "pf_theory", "--workflow-profile", "mine")
    )
    assert (tmp_path / "my results/results/smoke/summaries/pf_theory.nc").exists()
    output = wait_for_output(start_smoothda(tmp_path, "replicate", "x", "--workflow-profile=slrum"), 2)
    assert "--workflow-profile must be a directory, default or slurm, got slrum" in output


def test_replicate_forwards_snakemakes_error_and_status(tmp_path):
    (tmp_path / "default").mkdir()  # not a profile
    process = start_smoothda(tmp_path, "replicate", "x", "record_timings", "--dry-run", *SMOKE)
    assert "this target needs the default configuration" in wait_for_output(process, expected_status=1)

"""The default target reports differences on every run, and only `record_results` changes committed files."""

import json
import shutil
from pathlib import Path

import pytest
from matplotlib.image import imread, imsave
from support.artifacts import ROOT
from support.checkouts import copy_project, replace_text, run_snakemake

from smoothda_replication.pipeline.report.outputs import list_output_files
from smoothda_replication.pipeline.report.records import Record
from smoothda_replication.pipeline.report.run_report import compare_with_record
from smoothda_replication.studies.registry import load_plan

RESULTS = Path("results/default")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A checkout with the results of a run, which differ from the committed ones only by rounding."""
    monkeypatch.chdir(copy_project(tmp_path, "figures", "paper"))
    plan = load_plan({}, tmp_path)
    for name, path in list_output_files(plan).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile("figures" / name, path)
    for name in ("provenance.json", "replication.pdf", "supplement.pdf"):
        (RESULTS / name).touch()
    for experiment in plan.experiments.values():
        for job in experiment.jobs:
            for kind, suffix, text in (
                ("jobs", "json", json.dumps({"commit": "test"})),
                ("benchmarks", "tsv", "s\tmax_rss\n1\t100\n"),
            ):
                (RESULTS / kind / experiment.name).mkdir(parents=True, exist_ok=True)
                (RESULTS / kind / experiment.name / f"{job.name}.{suffix}").write_text(text)
    replace_text(RESULTS / "particle_collapse/tables/pf_tau2.csv", "162.15", "162.16")
    return tmp_path


def list_changed_files(checkout):
    return {
        path.name
        for directory in ("figures", "paper")
        for path in (checkout / directory).rglob("*")
        if path.is_file() and path.read_bytes() != (ROOT / path.relative_to(checkout)).read_bytes()
    }


def test_differences_within_tolerance_are_reported_as_agreement(checkout):
    (line,) = compare_with_record(Record(load_plan({}, checkout)))
    assert line.startswith("Every figure, table and verdict agrees")


def test_differences_are_reported_on_every_run_until_recorded(checkout):
    figure = RESULTS / "particle_collapse/figures/fig03_tau2.png"
    imsave(figure, imread(figure)[::-1].copy())
    replace_text(RESULTS / "tables/claims.csv", ",not testable,", ",reproduced,")

    for _ in range(2):
        output = run_snakemake(checkout, "--allowed-rules", "all")
        assert "\n2 of" in output
        assert "fig03_tau2.png: pixels differ by" in output
        assert "pf.tau2_true, as written: reproduced, committed as not testable" in output
        assert list_changed_files(checkout) == set()
    assert (RESULTS / "differences.html").read_text(encoding="utf-8").count("<img") == 2

    run_snakemake(checkout, "record_results", "--allowed-rules", "record_results")
    assert list_changed_files(checkout) - {"replication.pdf"} == {
        "fig03_tau2.png",
        "claims.csv",
        "supplement.pdf",
    }
    assert "agrees" in compare_with_record(Record(load_plan({}, checkout)))[0]
    assert not (RESULTS / "differences.html").exists()

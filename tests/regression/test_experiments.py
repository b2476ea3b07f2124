"""Every experiment, run at the smoke scale, against its committed summary."""

import inspect
import types

import pytest
from support.artifacts import load_record_plan

from smoothda_replication.pipeline.jobs.aggregation import merge_job_results
from smoothda_replication.pipeline.jobs.compute import run_job
from smoothda_replication.pipeline.report.comparison import describe_file_difference
from smoothda_replication.pipeline.report.records import Record

PLAN = load_record_plan("figures/smoke-scale")
#: An experiment, and a small error in the module of its job function.
MUTATIONS = [
    ("ad_truths", "[0.05, 0.5, 0.95]", "[0.025, 0.5, 0.975]"),
    ("pf_theory", "np.log1p(values).sum() / 2", "np.log1p(values).sum() / 2.02"),
    (
        "ns_no_data",
        "(np.arange(chain_count) + 0.5) / chain_count",
        "(np.arange(chain_count) + 0.4) / chain_count",
    ),
    ("map_fourdvar", "math.sqrt(settings.noise)", "settings.noise"),
]


def describe_summary_difference(experiment_name, directory, function=None):
    """Run the experiment's jobs, with `function` in place of theirs if given, and compare the summary."""
    experiment = PLAN.experiments[experiment_name]
    study_name = PLAN.find_study(experiment_name).study.name
    job_files = [directory / f"{job.name}.nc" for job in experiment.jobs]
    for job, path in zip(experiment.jobs, job_files, strict=True):
        run_job(function or job.call.func, job.call.keywords, PLAN.create_context(study_name), path)
    summary_file = directory / experiment.summary_file
    merge_job_results(job_files, summary_file)
    return describe_file_difference(summary_file, Record(PLAN).directory / experiment.summary_file)


def test_smoke_scale_includes_every_experiment():
    assert PLAN.experiments.keys() == load_record_plan("figures/paper-scale").experiments.keys()


@pytest.mark.parametrize("experiment_name", PLAN.experiments)
def test_summary_matches_baseline(experiment_name, tmp_path):
    assert describe_summary_difference(experiment_name, tmp_path) == ""


@pytest.mark.parametrize(("experiment_name", "original", "replacement"), MUTATIONS)
def test_mutated_experiment_differs_from_baseline(experiment_name, original, replacement, tmp_path):
    function = PLAN.experiments[experiment_name].jobs[0].call.func
    source = inspect.getsource(inspect.getmodule(function))
    assert source.count(original) == 1
    mutant = types.ModuleType(function.__module__)
    exec(source.replace(original, replacement), vars(mutant))
    assert "differs" in describe_summary_difference(
        experiment_name, tmp_path, getattr(mutant, function.__name__)
    )

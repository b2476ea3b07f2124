"""The committed records of results, and the test of whether one of their experiments is stale.

The default and smoke scales are cheap, so CI recomputes them. The paper scale and other seeds are recomputed
only if their results could have changed. An experiment's fingerprint there is a digest of the seed, its
study's settings, its jobs' arguments, and its committed summary at the default scale. That reference summary
is replaced only when it changes beyond the tolerance, so neither a refactor nor another processor makes a
record stale.
"""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from smoothda_replication.pipeline.plan import Plan

PROVENANCE_FILE = Path("provenance.json")
DEFAULT_RECORD = Path("figures")
PAPER_RECORD = DEFAULT_RECORD / "paper-scale"
SMOKE_RECORD = DEFAULT_RECORD / "smoke-scale"
SEED_RECORDS = DEFAULT_RECORD / "other-seeds"


def find_record_directory(plan: Plan) -> Path | None:
    """Return the directory of the plan's record, relative to the project, or None if it cannot have one."""
    if plan.overrides:
        return None
    if plan.has_default_seed:
        return {"default": DEFAULT_RECORD, "paper": PAPER_RECORD, "smoke": SMOKE_RECORD}[plan.scale]
    return SEED_RECORDS / str(plan.seed) if plan.scale == "default" else None


def compute_fingerprint(plan: Plan, experiment_name: str) -> str:
    experiment = plan.experiments[experiment_name]
    settings = plan.find_study(experiment_name).settings.model_dump()
    # Argument names are omitted, so that functions and their parameters can be renamed.
    arguments = [list(job.call.keywords.values()) for job in experiment.jobs]
    digest = hashlib.sha256(json.dumps([plan.seed, settings, arguments], sort_keys=True).encode())
    for name in experiment.proxy_experiments or [experiment_name]:
        reference_file = plan.project_directory / DEFAULT_RECORD / plan.experiments[name].summary_file
        digest.update(reference_file.read_bytes() if reference_file.exists() else b"")
    return digest.hexdigest()[:16]


class Record:
    """The committed results for `plan`."""

    def __init__(self, plan: Plan) -> None:
        relative_directory = find_record_directory(plan)
        if relative_directory is None:
            raise ValueError(
                f"no record has scale={plan.scale}, seed={plan.seed} and overrides={plan.overrides}: "
                "records have no overrides, and another seed only at the default scale"
            )
        self.plan = plan
        self.relative_directory = relative_directory
        self.directory = plan.project_directory / relative_directory
        self.has_fingerprints = relative_directory not in (DEFAULT_RECORD, SMOKE_RECORD)

    def has_file(self, name: Path) -> bool:
        """Return whether the record stores this output. Most store only summaries and verdicts."""
        is_complete = self.relative_directory in (DEFAULT_RECORD, PAPER_RECORD)
        return is_complete or name.suffix == ".nc" or name.stem == "claims"

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """By experiment name."""
        path = self.directory / PROVENANCE_FILE
        return json.loads(path.read_bytes())["experiments"] if path.exists() else {}

    def list_stale_experiments(self) -> list[str]:
        return [
            name
            for name in self.plan.experiments
            if self.provenance.get(name, {}).get("fingerprint") != compute_fingerprint(self.plan, name)
        ]

    def list_reusable_experiments(self) -> list[str]:
        if not self.has_fingerprints:
            raise ValueError(
                f"reuse=true needs scale=paper or another seed, got scale={self.plan.scale}: "
                "this record has no fingerprints, because it is checked by recomputing it"
            )
        stale_names = self.list_stale_experiments()
        return [
            name
            for name, experiment in self.plan.experiments.items()
            if name not in stale_names and (self.directory / experiment.summary_file).exists()
        ]


def list_recorded_seeds(project_directory: Path) -> list[str]:
    return sorted(path.name for path in (project_directory / SEED_RECORDS).glob("*"))


def describe_stale_records(plan: Plan) -> list[str]:
    """Return the configuration and the stale experiments of each record that has any."""
    studies = [study_plan.study for study_plan in plan.studies.values()]
    descriptions = []
    options = [("scale", "paper"), *(("seed", seed) for seed in list_recorded_seeds(plan.project_directory))]
    for key, value in options:
        record_plan = Plan(studies, {"scale": "default", key: value}, plan.project_directory)
        if stale_names := Record(record_plan).list_stale_experiments():
            descriptions.append(f"{key}={value} ({', '.join(stale_names)})")
    return descriptions

"""The plan of a workflow run: every study at one scale, with the user's overrides."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from smoothda_replication.pipeline.claims.summary import Summary
from smoothda_replication.pipeline.config import (
    SCALES,
    ConfigEntry,
    WorkflowConfig,
    read_config_file,
    require_known_names,
    resolve_section,
    validate_model,
)
from smoothda_replication.pipeline.jobs.context import RunContext
from smoothda_replication.pipeline.jobs.experiments import Experiment
from smoothda_replication.pipeline.settings import ConfigSection
from smoothda_replication.pipeline.study import Study

#: The committed times of one iteration of the first paper's samplers.
TIMINGS_FILE = Path("workflow/timings.csv")


@dataclass(frozen=True)
class StudyPlan:
    """A study with its resolved configuration."""

    study: Study
    settings: ConfigSection
    sizes: ConfigSection
    entries: dict[str, ConfigEntry]

    @cached_property
    def experiments(self) -> list[Experiment]:
        return self.study.list_experiments(self.settings, self.sizes)

    @property
    def values(self) -> dict[str, Any]:
        """The settings and the sizes, by name."""
        return dict(self.settings) | dict(self.sizes)


def _resolve_study(study: Study, config: WorkflowConfig, scale: str) -> StudyPlan:
    if study.name not in config.studies:
        raise ValueError(f"studies.{study.name} is missing from the configuration")
    sections = config.studies[study.name]
    entries = sections.settings | sections.sizes
    overrides = getattr(config, study.name, {})
    if not isinstance(overrides, Mapping):
        raise ValueError(
            f'{study.name} must be a mapping, as in {study.name}="{{name: value}}", got {overrides}'
        )
    require_known_names(overrides, entries, f"a setting of {study.name}")
    settings = resolve_section(study.settings_type, sections.settings, scale, overrides, study.name)
    sizes = resolve_section(study.sizes_type, sections.sizes, scale, overrides, study.name)
    return StudyPlan(study, settings, sizes, entries)


class Plan:
    """`config` is Snakemake's. Keys that it lacks come from the config file in `project_directory`."""

    def __init__(self, studies: Sequence[Study], config: Mapping[str, Any], project_directory: Path) -> None:
        study_names = [study.name for study in studies]
        file_content = read_config_file(project_directory)
        merged_content = file_content | dict(config)
        require_known_names(
            merged_content, [*WorkflowConfig.model_fields, *study_names], "a setting or a study"
        )
        self._file_config = validate_model(WorkflowConfig, file_content)
        run_config = validate_model(WorkflowConfig, merged_content)
        require_known_names([run_config.scale], SCALES, "a scale")
        require_known_names(run_config.studies, study_names, "a study")

        self.project_directory = project_directory
        self.scale = run_config.scale
        self.seed = run_config.seed
        self.reuse = run_config.reuse
        self.has_default_seed = self.seed == self._file_config.seed
        self.studies = {study.name: _resolve_study(study, run_config, self.scale) for study in studies}

    @cached_property
    def overrides(self) -> dict[str, Any]:
        """The values that differ from the config file's, by "study.setting"."""
        overrides: dict[str, Any] = {}
        for name, study_plan in self.studies.items():
            defaults = _resolve_study(study_plan.study, self._file_config, self.scale).values
            overrides |= {
                f"{name}.{key}": value for key, value in study_plan.values.items() if value != defaults[key]
            }
        return overrides

    @cached_property
    def label(self) -> str:
        """The name of the run's directory under results/."""
        changes = self.overrides | ({} if self.has_default_seed else {"seed": self.seed})
        digest = hashlib.sha256(json.dumps(changes, sort_keys=True).encode()).hexdigest()[:8]
        return f"{self.scale}-{digest}" if changes else self.scale

    @property
    def is_installed_copy(self) -> bool:
        """Whether the project is the copy inside the wheel, and not a checkout."""
        return self.project_directory.resolve().is_relative_to(Path(__file__).resolve().parents[1])

    @property
    def results_directory(self) -> Path:
        return Path("results", self.label)

    @cached_property
    def experiments(self) -> dict[str, Experiment]:
        return {
            experiment.name: experiment
            for study_plan in self.studies.values()
            for experiment in study_plan.experiments
        }

    def find_study(self, experiment_name: str) -> StudyPlan:
        """Return the study that has the experiment `experiment_name`."""
        experiment = self.experiments[experiment_name]
        return next(plan for plan in self.studies.values() if experiment in plan.experiments)

    def check_stability(self) -> None:
        """Raise ValueError, before any job runs, if an override makes a model diverge."""
        for name, study_plan in self.studies.items():
            if study_plan.study.check_stability and any(key.startswith(f"{name}.") for key in self.overrides):
                try:
                    study_plan.study.check_stability(self.create_context(name))
                except FloatingPointError as error:
                    raise ValueError(f"with these settings of {name}, {error}") from None

    def create_context(self, study_name: str) -> RunContext:
        """Return the context of a job of the study that stores no chains."""
        return RunContext(study_name, self.studies[study_name].settings, self.seed, self.scale == "smoke")

    def load_summary(self, study_name: str, directory: Path) -> Summary:
        """Return the study's summaries from `directory`, which holds results or a committed record."""
        study_plan = self.studies[study_name]
        paths = {
            experiment.name: directory / experiment.summary_file for experiment in study_plan.experiments
        }
        return Summary(study_plan.settings, paths, self.project_directory / TIMINGS_FILE)

"""An experiment is a list of independent jobs, whose results are merged into one small summary file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import xarray as xr

#: What a job returns. Groups of the same name from several jobs are concatenated along "truth".
ResultGroups = dict[str, xr.Dataset]

#: Short tasks are batched into jobs of about this duration, because a job takes seconds to start.
BATCH_SECONDS = 100


@dataclass(frozen=True)
class Job:
    name: str
    call: partial[ResultGroups]  # a module-level function of the job's context, with keyword arguments
    estimated_seconds: float  # on one core


@dataclass(frozen=True)
class Experiment:
    """The workflow has a rule of the same name, whose docstring describes the experiment."""

    name: str
    jobs: list[Job]
    #: If the default scale omits this experiment: the experiments at that scale that run the same code.
    proxy_experiments: tuple[str, ...] = ()

    @classmethod
    def create_single_job(cls, name: str, call: partial[ResultGroups], estimated_seconds: float) -> Self:
        return cls(name, [Job("whole", call, estimated_seconds)])

    @property
    def summary_file(self) -> Path:
        """Relative to a directory of results or a committed record."""
        return Path("summaries", f"{self.name}.nc")

    def get_job(self, name: str) -> Job:
        return {job.name: job for job in self.jobs}[name]


def split_into_jobs(
    prefix: str, function: Callable[..., ResultGroups], truth_count: int, seconds_per_truth: float
) -> list[Job]:
    """Return jobs that each call `function` with the indices of a batch of the truths."""
    job_count = min(max(round(truth_count * seconds_per_truth / BATCH_SECONDS), 1), truth_count)
    batches = [list(range(first, truth_count, job_count)) for first in range(job_count)]
    return [
        Job(f"{prefix}_{index}", partial(function, truth_indices=batch), len(batch) * seconds_per_truth)
        for index, batch in enumerate(batches)
    ]

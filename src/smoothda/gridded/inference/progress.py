"""A progress bar for a whole fit, which shows the current stage and the estimated remaining time.

Each stage has a cost, estimated from the size of the data, and an expected number of updates. If a stage
exceeds that number, its progress approaches 100% asymptotically. The remaining time is extrapolated from the
rate measured so far.
"""

from typing import NamedTuple

import numpy as np

from smoothda._utils.conventions import create_progress_bar
from smoothda._utils.jit import is_cached
from smoothda.gridded.inference.latent import LatentField
from smoothda.gridded.vecchia import blockwise

_BAR_FORMAT = "{desc}: {percentage:.0f}% done in {elapsed}, about {remaining} left"
_LINEAR_FRACTION = 0.8  # of a stage, which its expected updates cover
_COMPILATION_SECONDS = 40


class _FitStage(NamedTuple):
    description: str
    estimated_seconds: float
    expected_update_count: float


def _estimate_stage_costs(latent: LatentField, forecast_step_count: int) -> dict[str, _FitStage]:
    """Return the stages by name, in order. Times are calibrated on a Zen 3 core, and only ratios matter."""
    observation_count = int(latent.observed.sum())
    time_count = len(latent.values) + forecast_step_count
    prediction_count = latent.observed.any(axis=0).sum() * time_count
    censored_count = latent.censoring.is_censored.sum() if latent.censoring else 0
    parallel_factor = 1 / latent.layout.thread_count
    search_seconds = 1 + parallel_factor * 1e-4 * np.clip(
        observation_count / 20, min(observation_count, 4000), 20_000
    )
    coarse_search = _FitStage("Estimating the drift", search_seconds, 25)
    if not is_cached(blockwise.compute_fisher_information):
        coarse_search = _FitStage(
            "Compiling (first run only) and estimating the drift", search_seconds + _COMPILATION_SECONDS, 3
        )
    return {
        "coarse_search": coarse_search,
        "censoring": _FitStage(
            "Imputing censored values",
            bool(censored_count) * search_seconds + parallel_factor * 2e-4 * censored_count,
            8,
        ),
        "refinement": _FitStage(
            "Refining the mode on all observations", 0.2 + parallel_factor * 1e-4 * observation_count, 7
        ),
        "sampling": _FitStage("Sampling the parameters", 2, 1),
        "validation": _FitStage(
            "Validating on held-out values",
            0.2 + parallel_factor * (2e-5 * min(observation_count, 2e5) + 7e-5 * censored_count),
            3,
        ),
        "prediction": _FitStage(
            "Filling gaps and forecasting",
            parallel_factor * 4e-5 * prediction_count,
            _LINEAR_FRACTION * time_count,
        ),
    }


class FitProgress:
    """A context manager for the progress bar. `show_bar` is the `progress` argument of `fit`."""

    def __init__(self, latent: LatentField, forecast_step_count: int, show_bar: bool | None) -> None:
        self._stages = _estimate_stage_costs(latent, forecast_step_count)
        self._stage = self._stages["coarse_search"]
        self._stage_start_seconds = 0.0
        self._update_count = 0
        total_seconds = sum(stage.estimated_seconds for stage in self._stages.values())
        self._bar = create_progress_bar(
            show_bar,
            self._stage.description,
            total=total_seconds,
            bar_format=_BAR_FORMAT,
            smoothing=0,
            leave=False,
        )

    def __enter__(self) -> FitProgress:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def _advance_bar_to(self, seconds: float) -> None:
        self._bar.update(max(seconds - self._bar.n, 0))

    def start_stage(self, name: str) -> None:
        names = list(self._stages)
        self._stage_start_seconds = sum(
            self._stages[earlier].estimated_seconds for earlier in names[: names.index(name)]
        )
        self._stage = self._stages[name]
        self._update_count = 0
        self._advance_bar_to(self._stage_start_seconds)
        self._bar.set_description_str(self._stage.description)

    def record_step(self) -> None:
        self._update_count += 1
        ratio = self._update_count / self._stage.expected_update_count
        completed_fraction = _LINEAR_FRACTION * ratio if ratio < 1 else 1 - (1 - _LINEAR_FRACTION) / ratio**6
        self._advance_bar_to(self._stage_start_seconds + completed_fraction * self._stage.estimated_seconds)

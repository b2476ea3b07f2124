"""Detection of weight collapse and filter divergence, over a sliding window of cycles."""

import warnings
from collections import deque
from pathlib import Path
from statistics import median

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached
from smoothda.errors import CollapseWarning

_MIN_ESS = 2.0  # below this, a single particle dominates the weights
_MAX_INNOVATION_RATIO = 4.0  # squared innovation of the ensemble mean over its expected value
_MIN_OBSERVATION_COUNT = 20  # in the window, for a large innovation ratio to be significant


def compute_deduplicated_ess(particles: Floats, weights: Floats) -> float:
    """Return the ESS after merging identical particles, which a deterministic model never separates."""
    _, group_indices = np.unique(particles @ np.cos(np.arange(particles.shape[1])), return_inverse=True)
    group_weights = np.bincount(group_indices, weights)
    return float(1 / (group_weights @ group_weights))


@compile_cached
def _compute_innovation_ratio(whitened_innovations: Floats) -> float:
    """Return the squared norm of the mean innovation, over the value that the spread and errors imply."""
    particle_count, observation_count = whitened_innovations.shape
    mean = np.zeros(observation_count)
    mean_square = squared_norm = 0.0
    for row in whitened_innovations:
        for j in range(observation_count):
            mean[j] += row[j]
            mean_square += row[j] * row[j]
    for value in mean:
        squared_norm += (value / particle_count) ** 2
    return squared_norm / (observation_count + max(mean_square / particle_count - squared_norm, 0.0))


class CollapseMonitor:
    """Tracks the ESS and innovations of a filter run, over `window_length` cycles that have observations."""

    def __init__(self, window_length: int, hint: str) -> None:
        self._hint = hint
        self._degeneracy_flags: deque[bool] = deque([False] * window_length, maxlen=window_length)
        self._innovation_ratios: deque[float] = deque(maxlen=window_length)
        self._observation_counts: deque[int] = deque(maxlen=window_length)
        self._has_warned = False
        self.is_collapsed = False

    def _diagnose_collapse(self) -> str:
        """Return a description of the collapse criterion that is met, or an empty string."""
        flags, ratios = self._degeneracy_flags, self._innovation_ratios
        if 2 * sum(flags) >= len(flags):
            return f"the ESS was below {_MIN_ESS:g} in {sum(flags)} of the last {len(flags)} cycles"
        if (
            len(ratios) == ratios.maxlen
            and max(ratios) > _MAX_INNOVATION_RATIO
            and median(ratios) > _MAX_INNOVATION_RATIO
            and sum(self._observation_counts) >= _MIN_OBSERVATION_COUNT
        ):
            return (
                f"the median squared innovation is {median(ratios):.3g} times the value expected from the "
                "ensemble spread and the observation errors"
            )
        return ""

    def record_cycle(self, cycle: int, ess: float, whitened_innovations: Floats) -> None:
        """Update `is_collapsed` from a cycle that has observations. Warn on the first detection.

        `whitened_innovations` has the shape (particle, observation), with no columns for a user's likelihood.
        """
        self._degeneracy_flags.append(ess < _MIN_ESS)
        if whitened_innovations.size:
            self._innovation_ratios.append(
                _compute_innovation_ratio(np.ascontiguousarray(whitened_innovations))
            )
            self._observation_counts.append(whitened_innovations.shape[1])
        cause = self._diagnose_collapse()
        if cause and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"the filter has collapsed by cycle {cycle}: {cause}. Its spread underestimates its error. "
                + self._hint,
                CollapseWarning,
                skip_file_prefixes=(str(Path(__file__).parents[1]),),
            )
        self.is_collapsed = bool(cause)

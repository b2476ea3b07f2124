"""Detection of daily and seasonal cycles, and their harmonic regressors."""

from collections.abc import Mapping

import numpy as np

from smoothda._utils.arrays import Floats

CYCLE_NAMES = ("daily", "seasonal")
_MIN_PERIOD_STEPS = 3.9
_SECOND_HARMONIC_MIN_PERIOD_STEPS = 5.9
_MAX_TESTED_CELL_COUNT = 2000
#: The detection threshold for the power at the cycle's frequency over the mean power at adjacent frequencies.
_MIN_POWER_RATIO = 4.0
#: A series shorter than two periods has no lower frequency to compare with, so the cycle must also explain
#: this fraction of the variance.
_MIN_EXPLAINED_VARIANCE_FRACTION = 0.5


def build_harmonics(periods: Mapping[str, float], time_count: int) -> dict[str, Floats]:
    """Return cosine and sine terms (time, 1, 1) by name, for `periods` in steps, with phase 0 at time 0."""
    terms = {}
    for name, period in periods.items():
        for order in [1, 2] if period > _SECOND_HARMONIC_MIN_PERIOD_STEPS else [1]:
            angles = 2 * np.pi * order / period * np.arange(time_count)[:, None, None]
            terms[f"{name}_cos{order}"] = np.cos(angles)
            terms[f"{name}_sin{order}"] = np.sin(angles)
    return terms


def _has_cycle(values: Floats, period: float) -> bool:
    """Return whether the periodogram of `values` (time, x, y), summed over cells, has a peak at `period`."""
    series = values.reshape(len(values), -1)
    observed_cells = np.flatnonzero(~np.isnan(series).all(axis=0))
    series = series[:, observed_cells[:: 1 + len(observed_cells) // _MAX_TESTED_CELL_COUNT]]
    anomalies = np.nan_to_num(series - np.nanmean(series, axis=0))
    time_count = len(values)
    spans_two_periods = time_count >= 2 * period
    frequencies = 1 / period + np.array([0, -1, 1] if spans_two_periods else [0, 1, 2]) / time_count
    fourier_sums = np.exp(2j * np.pi * np.outer(frequencies, np.arange(time_count))) @ anomalies
    observation_counts = (~np.isnan(series)).sum(axis=0)
    cycle_power, *adjacent_powers = 2 * (np.abs(fourier_sums) ** 2 / observation_counts).sum(axis=1)
    return cycle_power > _MIN_POWER_RATIO * np.mean(adjacent_powers) and (
        spans_two_periods or cycle_power > _MIN_EXPLAINED_VARIANCE_FRACTION * (anomalies**2).sum()
    )


def select_cycles(values: Floats, periods: Mapping[str, float], cycle: str) -> dict[str, float]:
    """Return the subset of the time axis's `periods`, in steps, to include in the mean model.

    `cycle` is "auto" to detect them in `values` (time, x, y), "none", or one of `CYCLE_NAMES`.
    """
    resolvable_periods = {
        name: period for name, period in periods.items() if _MIN_PERIOD_STEPS < period <= len(values) + 0.5
    }
    if cycle == "auto":
        return {name: period for name, period in resolvable_periods.items() if _has_cycle(values, period)}
    if cycle in CYCLE_NAMES and cycle not in resolvable_periods:
        raise ValueError(
            f"cycle={cycle!r} requires dates that span one period of at least 4 steps, "
            f"got {len(values)} times "
            + (f"and a period of {periods[cycle]:.3g} steps" if cycle in periods else "and no such period")
        )
    return {cycle: resolvable_periods[cycle]} if cycle in CYCLE_NAMES else {}

"""Hold-out validation of a fit against interpolation, persistence and climatology.

The parameters are estimated from all the data. There are only about a dozen, so the held-out values have a
negligible effect on them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import interpolate, ndimage, spatial
from scipy.special import ndtr, ndtri

from smoothda._utils.arrays import Floats, Mask
from smoothda.gridded.inference.fisher_scoring import ScoringIterate
from smoothda.gridded.inference.latent import LatentField
from smoothda.gridded.inference.preprocessing import PreprocessedData
from smoothda.gridded.preprocess.mean import Climatology
from smoothda.gridded.vecchia.likelihood import select_evenly_spaced
from smoothda.scores import score

NOMINAL_COVERAGE = 0.9
_HELD_OUT_FRACTION = 0.15
_GRID_TO_KERNEL_RATIO = 30  # side of the grid over the sd of the Gaussian kernel that shapes the gaps
_TARGET_HELD_OUT_COUNT = 30_000  # per kind of mask
_HELD_OUT_TIME_STRIDE = 6
_MAX_SCORED_COUNT = 20_000
_CENSORING_SWEEP_COUNT = 3
_NORMAL_QUANTILES = ndtri((np.arange(64) + 0.5) / 64)
_ACCEPTABLE_COVERAGE_RANGE = (0.8, 0.98)


class HoldoutMasks(NamedTuple):
    """The held-out observations (time, x, y). The field names are stored in the column `held_out`."""

    gaps: Mask  # contiguous patches, which imitate cloud cover
    times: Mask  # entire time steps, which are forecast from earlier ones


def draw_holdout_masks(observed: Mask, generator: np.random.Generator) -> HoldoutMasks:
    """Return masks within `observed`. No gap is at a held-out time or at the time before it."""
    observed_times = np.flatnonzero(observed.any(axis=(1, 2)))
    count_per_time = observed.sum() / len(observed_times)
    held_out_times = select_evenly_spaced(
        observed_times[:1:-1][::_HELD_OUT_TIME_STRIDE], 2 + int(_TARGET_HELD_OUT_COUNT / count_per_time)
    )
    remaining_times = np.setdiff1d(observed_times, np.r_[held_out_times, held_out_times - 1])
    masks = HoldoutMasks(np.zeros_like(observed), np.zeros_like(observed))
    masks.times[held_out_times] = observed[held_out_times]
    kernel_sd = max(np.sqrt(observed[0].size) / _GRID_TO_KERNEL_RATIO, 1)
    for time in select_evenly_spaced(
        remaining_times, 6 + int(_TARGET_HELD_OUT_COUNT / (_HELD_OUT_FRACTION * count_per_time))
    ):
        smooth_noise = ndimage.gaussian_filter(
            generator.normal(size=observed.shape[1:]), kernel_sd, mode="wrap"
        )
        masks.gaps[time] = observed[time] & (
            smooth_noise > np.quantile(smooth_noise[observed[time]], 1 - _HELD_OUT_FRACTION)
        )
    return masks


def _interpolate_gaps(field: Floats, requested: Mask, jacobian: Floats) -> Floats:
    """Interpolate linearly from the gaps' boundaries, and by nearest neighbour outside their convex hull."""
    observed = ~np.isnan(field)
    boundary = observed & ndimage.binary_dilation(~observed, np.ones((3, 3)))
    points, targets = np.argwhere(boundary) @ jacobian.T, np.argwhere(requested) @ jacobian.T
    nearest = interpolate.griddata(points, field[boundary], targets, method="nearest")
    try:
        linear = interpolate.griddata(points, field[boundary], targets)
    except spatial.QhullError:
        return nearest
    return np.where(np.isnan(linear), nearest, linear)


def _predict_baselines(
    training_values: Floats, masks: HoldoutMasks, preprocessed: PreprocessedData, jacobian: Floats
) -> dict[str, dict[str, Floats]]:
    """Return the baseline predictions, by kind of mask and then by method."""
    climatology = Climatology(preprocessed.harmonics, ~np.isnan(training_values))
    coefficients = climatology.fit_coefficients(training_values)
    predictions: dict[str, dict[str, list[Floats]]] = {kind: {} for kind in HoldoutMasks._fields}
    latest_values = np.full(training_values.shape[1:], np.nan)
    for time, field in enumerate(training_values):
        for kind, mask in masks._asdict().items():
            if not (requested := mask[time]).any():
                continue
            climatology_values = coefficients[requested] @ climatology.basis[time]
            by_method = (
                {"interpolation": _interpolate_gaps(field, requested, jacobian)} if kind == "gaps" else {}
            )
            by_method |= {
                "persistence": np.where(
                    np.isnan(latest_values[requested]), climatology_values, latest_values[requested]
                ),
                "climatology": climatology_values,
            }
            for method, values in by_method.items():
                predictions[kind].setdefault(method, []).append(values)
        latest_values = np.where(np.isnan(field), latest_values, field)
    return {
        kind: {name: np.concatenate(arrays) for name, arrays in by_method.items()}
        for kind, by_method in predictions.items()
    }


def _score_baseline(errors: Floats) -> dict[str, float]:
    """Return the RMSE and mean CRPS of a point forecast, dressed with its own symmetrised `errors`."""
    symmetrised_errors = np.sort(np.r_[errors, -errors])
    probabilities = (np.arange(len(symmetrised_errors)) + 0.5) / len(symmetrised_errors)
    return {
        "rmse": np.sqrt(np.mean(errors**2)),
        "crps": np.mean(symmetrised_errors * (2 * probabilities - 1)),
    }


def _score_fit(mean: Floats, sd: Floats, truth: Floats, preprocessed: PreprocessedData) -> dict[str, float]:
    """Return the RMSE, mean CRPS and coverage. `mean` and `sd` are those of the transformed observations."""
    transform = preprocessed.transform
    predicted_mean, _ = transform.compute_moments(mean, sd**2)
    pit_values = ndtr((transform.map_to_latent(truth) - mean) / sd)
    tail_probability = (1 - NOMINAL_COVERAGE) / 2
    # The probability integral transform (PIT) of a censored value is uniform below that of the threshold,
    # so its coverage is fractional.
    censored_coverage = (
        np.clip(pit_values, tail_probability, 1 - tail_probability) - tail_probability
    ) / np.maximum(pit_values, tail_probability)
    coverage = np.where(
        (truth == 0) & (transform.kind == "power"),
        censored_coverage,
        np.abs(pit_values - 0.5) < NOMINAL_COVERAGE / 2,
    )
    crps = score(transform.map_to_observed(mean + sd * _NORMAL_QUANTILES[:, None]), truth).crps
    return {
        "rmse": np.sqrt(np.mean((predicted_mean - truth) ** 2)),
        "crps": crps.mean(),
        "coverage": coverage.mean(),
    }


def score_held_out_predictions(
    preprocessed: PreprocessedData,
    latent: LatentField,
    mode_iterate: ScoringIterate,
    seed: int,
    report_progress: Callable[[], object],
) -> pd.DataFrame:
    """Return a row of scores per kind of mask and method, with the fit first within each kind."""
    masks = draw_holdout_masks(latent.observed, np.random.default_rng(seed))
    is_held_out = masks.gaps | masks.times
    training_latent = latent.exclude_observations(is_held_out)
    # The pseudo-observations depend on the held-out values, so update them to prevent leakage.
    for _ in range(_CENSORING_SWEEP_COUNT if training_latent.censoring else 0):
        training_latent = training_latent.update_pseudo_observations(mode_iterate)
    data = preprocessed.screened.values
    baselines = _predict_baselines(
        np.where(is_held_out, np.nan, data), masks, preprocessed, latent.layout.typical_jacobian
    )

    rows = []
    for kind, mask in masks._asdict().items():
        report_progress()
        if not mask.any():
            continue
        predictions = list(
            training_latent.predict(mode_iterate, mask, past_only=kind == "times", blend_tiles=False)
        )
        scored_indices = select_evenly_spaced(np.arange(mask.sum()), _MAX_SCORED_COUNT)
        mean = np.concatenate([prediction.mean[mask[prediction.time]] for prediction in predictions])[
            scored_indices
        ]
        variance = np.concatenate(
            [
                prediction.variance[mask[prediction.time]] + prediction.noise_variance
                for prediction in predictions
            ]
        )[scored_indices]
        truth = data[mask][scored_indices]
        scores = {
            "this fit": _score_fit(
                preprocessed.invert_standardisation(mean),
                preprocessed.value_scale * np.sqrt(variance),
                truth,
                preprocessed,
            )
        }
        scores |= {
            name: _score_baseline(values[scored_indices] - truth) for name, values in baselines[kind].items()
        }
        rows += [
            {"held_out": kind, "method": name, "values": len(truth), **row} for name, row in scores.items()
        ]
    return pd.DataFrame(rows, columns=["held_out", "method", "values", "rmse", "crps", "coverage"])


def list_validation_warnings(score_table: pd.DataFrame) -> list[str]:
    """Return warnings for miscalibrated coverage or better baselines in `score_table`."""
    messages = []
    for kind, rows in score_table.groupby("held_out"):
        fit_row = rows.iloc[0]
        if not _ACCEPTABLE_COVERAGE_RANGE[0] <= fit_row.coverage <= _ACCEPTABLE_COVERAGE_RANGE[1]:
            messages.append(f"its 90% intervals hold {fit_row.coverage:.0%} of the held-out {kind}")
        if better_methods := rows.method[rows.crps < fit_row.crps].tolist():
            messages.append(f"{' and '.join(better_methods)} predicted the held-out {kind} better")
    return messages

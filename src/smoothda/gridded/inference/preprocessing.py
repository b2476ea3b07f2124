"""Conversion of the input array to latent-field data: screening, transform, scaling and design matrix.

Values are divided by their typical change per step, and lengths by the typical cell length, so the results
are invariant to the choice of units.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda.gridded.grid.geometry import GridMetric
from smoothda.gridded.grid.regular import Grid
from smoothda.gridded.inference.latent import Censoring, LatentField
from smoothda.gridded.preprocess import cycles, mean, transforms
from smoothda.gridded.preprocess.mean import ScaledArray
from smoothda.gridded.preprocess.screening import COVARIATE_GAP_FACTOR, ScreeningResult, screen_values
from smoothda.gridded.preprocess.transforms import Transform
from smoothda.gridded.vecchia.layout import GridLayout

_MIN_INCREMENT_COUNT = 10
#: The initial pseudo-observation of a censored zero lies this many field sd below the threshold, and its
#: error sd is the same.
_INITIAL_CENSORING_OFFSET = 0.7


@dataclass(frozen=True)
class PreprocessingOptions:
    """The arguments of `fit` that determine its data and its mean model."""

    covariates: Mapping[str, xr.DataArray]
    trend: bool
    forecast_step_count: int
    periodic: bool
    transform: str | float
    cycle: str
    missing_values: Sequence[float]
    keep_all: bool


@dataclass(frozen=True)
class PreprocessedData:
    """The screened data, with what is needed to convert results back to the input's grid and units."""

    grid: Grid
    metric: GridMetric
    screened: ScreeningResult
    transform: Transform
    value_offset: float
    value_scale: float
    design: dict[str, ScaledArray]  # the harmonics are the last columns
    cycle_names: list[str]
    harmonics: Floats  # (time, term)

    def invert_standardisation(self, standardised: Floats) -> Floats:
        """Return `standardised` values on the scale of the transformed data."""
        return self.value_offset + self.value_scale * standardised


def _compute_increment_scale(values: Floats) -> float:
    """Return the root mean square difference between successive times, divided by √2."""
    increments = np.diff(values, axis=0)
    increments = increments[~np.isnan(increments)]
    if increments.size < _MIN_INCREMENT_COUNT or not increments.any():
        raise ValueError(
            f"data must have at least {_MIN_INCREMENT_COUNT} pairs of observations of one cell at successive "
            f"times, some with a change, got {increments.size} pairs and "
            f"{np.count_nonzero(increments)} changes"
        )
    return math.sqrt(np.mean(increments**2) / 2)


def _standardise_values(values: Floats, transform: Transform) -> tuple[ScaledArray, Censoring | None]:
    transformed = transform.map_to_latent(values)
    is_censored = (transformed == 0) & (transform.kind == "power")
    censoring_offset = 0.0
    if is_censored.any():
        censoring_offset = (
            _INITIAL_CENSORING_OFFSET
            * transforms.fit_normal_qq_line(transformed[~np.isnan(transformed)], censored=True)[1]
        )
        transformed[is_censored] = -censoring_offset
    standardised = mean.standardise_array(
        transformed, float(np.nanmean(transformed)), _compute_increment_scale(transformed)
    )
    if not is_censored.any():
        return standardised, None
    return standardised, Censoring(
        is_censored,
        round(-standardised.centre / standardised.scale, 7),
        is_censored * round(censoring_offset / standardised.scale, 7) ** 2,
    )


def _screen_inputs(grid: Grid, options: PreprocessingOptions) -> tuple[ScreeningResult, dict[str, Floats]]:
    """Return the screened data, and the screened covariates by name."""
    screened = screen_values(grid.align_array(grid.template), options.missing_values, options.keep_all)
    if np.isnan(screened.values).all():
        raise ValueError(f"data has no values left after excluding {' and '.join(screened.report)}")
    covariates = {}
    for name, array in options.covariates.items():
        covariates[name], _, report_lines = screen_values(
            grid.align_array(array), options.missing_values, options.keep_all, COVARIATE_GAP_FACTOR
        )
        screened.report.extend(f"{line} in {name}" for line in report_lines)
    return screened, covariates


def preprocess_data(
    grid: Grid, options: PreprocessingOptions, thread_count: int
) -> tuple[PreprocessedData, LatentField]:
    """Screen, transform and standardise the data of `grid`, and build the design matrix of its mean."""
    screened, covariates = _screen_inputs(grid, options)
    observed = ~np.isnan(screened.values)
    metric = grid.compute_metric(observed.sum(axis=0) > 0)
    transform = transforms.select_transform(screened.values[observed], options.transform)
    standardised, censoring = _standardise_values(screened.values, transform)

    design = mean.build_design_columns(covariates, observed, options.trend, options.forecast_step_count)
    cycle_periods = cycles.select_cycles(standardised.values, grid.axes[0].periods, options.cycle)
    time_count = grid.shape[0] + options.forecast_step_count
    harmonics = cycles.build_harmonics(cycle_periods, time_count)
    # Drop the harmonics if they are collinear with the covariates.
    if not mean.are_linearly_independent(
        [*(column.values for column in design.values()), *harmonics.values()], observed
    ):
        cycle_periods, harmonics = {}, {}
    design |= {name: ScaledArray(column, 0.0, 1.0) for name, column in harmonics.items()}
    harmonic_matrix = np.reshape(list(harmonics.values()), (len(harmonics), time_count)).T

    spans_all_longitudes = "turn" in grid.axes[1].periods
    periods = grid.shape[1] * (spans_all_longitudes or options.periodic), grid.shape[2] * options.periodic
    layout = GridLayout(metric.region_indices, metric.jacobians, periods, thread_count)
    latent = LatentField(
        layout, standardised.values, [column.values for column in design.values()], censoring
    )
    preprocessed = PreprocessedData(
        grid,
        metric,
        screened,
        transform,
        standardised.centre,
        standardised.scale,
        design,
        list(cycle_periods),
        harmonic_matrix,
    )
    return preprocessed, latent

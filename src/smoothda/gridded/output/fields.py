"""The gap-filled field and the forecast, as CF-compliant datasets with the layout of the input."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri
lazy from scipy import ndimage

from smoothda import __version__
from smoothda.gridded.grid.dates import contains_dates
from smoothda.gridded.grid.regular import Grid
from smoothda.gridded.inference.fisher_scoring import ScoringIterate
from smoothda.gridded.inference.latent import LatentField
from smoothda.gridded.inference.preprocessing import PreprocessedData
from smoothda.gridded.output.validation import NOMINAL_COVERAGE

#: Cells at a greater distance from every observed cell, such as those far inland, are left missing.
MAX_FILL_DISTANCE = 16
_LONG_NAME_TEMPLATES = {
    "mean": "mean of {}",
    "sd": "standard deviation of {}",
    "observation_sd": "standard deviation of an observation of {}",
    "lower": "5% quantile of {}",
    "upper": "95% quantile of {}",
}
#: These attributes describe the storage of the input, or refer to variables that the result omits.
_DROPPED_ATTRIBUTES = {"valid_range", "valid_min", "valid_max", "actual_range", "missing_value", "_FillValue"}
_DROPPED_ATTRIBUTES |= {"_ChunkSizes", "bounds", "climatology", "coordinates", "ancillary_variables"}
_DROPPED_ATTRIBUTES |= {"cell_measures", "formula_terms", "grid_mapping"}
#: The `long_name` and `flag_meanings` of each flag variable.
_FLAG_VARIABLES = {
    "never_observed": ("cells that never have data", "observed never_observed"),
    "set_aside": ("values that were not fitted", "kept set_aside"),
}


def _predict_summary_arrays(
    preprocessed: PreprocessedData,
    latent: LatentField,
    mode_iterate: ScoringIterate,
    time_count: int,
    report_progress: Callable[[], object],
) -> dict[str, np.ndarray]:
    """Return the predictive moments and quantiles (time, x, y) by name, in the units of the data."""
    fill_mask = ndimage.maximum_filter(latent.observed.any(axis=0), size=2 * MAX_FILL_DISTANCE + 1)
    dtype = np.result_type(preprocessed.grid.template.dtype, np.float32)
    arrays = {name: np.full((time_count, *fill_mask.shape), np.nan, dtype) for name in _LONG_NAME_TEMPLATES}
    transform = preprocessed.transform
    requested = np.broadcast_to(fill_mask, (time_count, *fill_mask.shape))
    for time, standardised_mean, standardised_variance, noise_variance in latent.predict(
        mode_iterate, requested
    ):
        mean = preprocessed.invert_standardisation(standardised_mean[fill_mask])
        variance = preprocessed.value_scale**2 * standardised_variance[fill_mask]
        half_width = ndtri((1 + NOMINAL_COVERAGE) / 2) * np.sqrt(variance)
        observation_variance = variance + preprocessed.value_scale**2 * noise_variance
        arrays["mean"][time, fill_mask], arrays["sd"][time, fill_mask] = transform.compute_moments(
            mean, variance
        )
        arrays["observation_sd"][time, fill_mask] = transform.compute_moments(mean, observation_variance)[1]
        arrays["lower"][time, fill_mask] = transform.map_to_observed(mean - half_width)
        arrays["upper"][time, fill_mask] = transform.map_to_observed(mean + half_width)
        report_progress()
    return arrays


def _filter_attributes(attributes: dict[Any, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in _DROPPED_ATTRIBUTES}


def _set_coordinate_metadata(dataset: xr.Dataset, grid: Grid) -> None:
    for name, coordinate in dataset.coords.items():
        variable = coordinate.variable
        variable.attrs = _filter_attributes(variable.attrs)
        time_encoding = {
            key: variable.encoding[key] for key in ("units", "calendar") if key in variable.encoding
        }
        variable.encoding = time_encoding | {"_FillValue": None}
        if contains_dates(variable.to_numpy()):
            variable.encoding["dtype"] = "float64"
        elif variable.dtype == np.int64 and np.abs(variable).max() < 2**31:
            variable.encoding["dtype"] = "int32"
        if not {"standard_name", "long_name", "grid_mapping_name"} & set(variable.attrs):
            variable.attrs["long_name"] = str(name)

    time, x, y = (dataset.variables[label] for label in grid.roles.coordinate_names)
    if contains_dates(time.to_numpy()):
        time.attrs = {"standard_name": "time", "axis": "T"} | time.attrs
    geographic_coordinates = (
        [dataset.variables[name] for name in grid.roles.curvilinear_names]
        if grid.roles.curvilinear_names
        else [x, y] * grid.is_geographic
    )
    for variable, name, unit in zip(
        geographic_coordinates, ("longitude", "latitude"), ("degrees_east", "degrees_north"), strict=False
    ):
        variable.attrs |= {"standard_name": name, "units": unit}


def _attach_cf_metadata(dataset: xr.Dataset, grid: Grid, title: str) -> xr.Dataset:
    source = grid.template
    source_attributes = _filter_attributes(source.attrs)
    quantity_name = source_attributes.get(
        "long_name", source_attributes.get("standard_name", source.name or "the data")
    )
    grid_mapping = source.encoding.get("grid_mapping", source.attrs.get("grid_mapping"))
    # An auxiliary time coordinate has no values in the forecast.
    dataset = dataset.drop_vars(
        [name for name, coordinate in dataset.coords.items() if coordinate.isnull().all()]
    ).copy()
    for name, array in dataset.data_vars.items():
        variable = array.variable
        if name in _FLAG_VARIABLES:
            long_name, flag_meanings = _FLAG_VARIABLES[str(name)]
            variable.attrs = {
                "long_name": long_name,
                "flag_values": np.array([0, 1], np.int8),
                "flag_meanings": flag_meanings,
            }
        else:
            variable.attrs = source_attributes | {
                "long_name": _LONG_NAME_TEMPLATES.get(str(name), "{}").format(quantity_name)
            }
        if str(name).endswith("sd") and "standard_name" in source_attributes:
            variable.attrs["standard_name"] = (
                f"{str(source_attributes['standard_name']).split()[0]} standard_error"
            )
        if str(grid_mapping).split(":")[0] in dataset.coords:
            variable.encoding["grid_mapping"] = grid_mapping
    _set_coordinate_metadata(dataset, grid)
    return dataset.assign_attrs(
        Conventions="CF-1.8", title=f"{title} of {quantity_name}", history=f"smoothda {__version__} fit"
    )


def build_field_datasets(
    preprocessed: PreprocessedData,
    latent: LatentField,
    mode_iterate: ScoringIterate,
    forecast_step_count: int,
    report_progress: Callable[[], object],
) -> dict[str, xr.Dataset]:
    """Return the groups `field` and `forecast` of a fit's result."""
    grid = preprocessed.grid
    time_count = grid.shape[0]
    arrays = _predict_summary_arrays(
        preprocessed, latent, mode_iterate, time_count + forecast_step_count, report_progress
    )
    cell_flags = {"never_observed": np.asarray(~latent.observed.any(axis=0), np.int8)}
    input_arrays = {
        "data": preprocessed.screened.values.astype(arrays["mean"].dtype),
        "set_aside": preprocessed.screened.excluded_mask.astype(np.int8),
    }
    field = grid.build_dataset(
        {name: values[:time_count] for name, values in arrays.items()} | input_arrays | cell_flags
    )
    forecast = grid.build_dataset(
        {name: values[time_count:] for name, values in arrays.items()} | cell_flags,
        first_time_index=time_count,
    )
    return {
        "field": _attach_cf_metadata(field, grid, "Filled-in field"),
        "forecast": _attach_cf_metadata(forecast, grid, "Forecast"),
    }

"""The mean model: a regression on a trend, cycles and covariates, or a per-cell climatology."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
lazy from scipy import ndimage

from smoothda._utils.arrays import Floats, Mask

MAX_COVARIATE_COUNT = 20
#: A cell's coefficients are shrunk towards its neighbourhood's, with these weights in pseudo-observations.
_HARMONIC_SHRINKAGE_WEIGHT = 3.0
_INTERCEPT_SHRINKAGE_WEIGHT = 0.01
_NEIGHBOURHOOD_SD_CELLS = 2.0


class ScaledArray(NamedTuple):
    """A standardised array. The original is `centre` + `scale` × `values`."""

    values: Floats
    centre: float
    scale: float


def standardise_array(values: Floats, centre: float, scale: float) -> ScaledArray:
    """Return (`values` - `centre`) / `scale`, with the centre and the scale."""
    # Round, so that the result does not depend on the units of `values`.
    return ScaledArray(np.round((values - centre) / scale, 7), centre, scale)


def _fill_with_nearest(values: Floats) -> Floats:
    """Return `values` (time, x, y) with each NaN replaced by the nearest value, preferring the same cell."""
    if not np.isnan(values).any():
        return values
    spacing = (1 / len(values), 1, 1)
    nearest_indices = ndimage.distance_transform_edt(
        np.isnan(values), spacing, return_distances=False, return_indices=True
    )
    return values[tuple(nearest_indices)]


def build_design_columns(
    covariates: Mapping[str, Floats], observed: Mask, trend: bool, forecast_count: int
) -> dict[str, ScaledArray]:
    """Return the standardised design columns by coefficient name, each (time or 1, x or 1, y or 1).

    Time-dependent columns have `forecast_count` extra times, in which covariates keep their last value.
    """
    if len(covariates) > MAX_COVARIATE_COUNT:
        raise ValueError(f"covariates must have at most {MAX_COVARIATE_COUNT} entries, got {len(covariates)}")
    time_count = len(observed)
    columns = {"trend": np.arange(float(time_count + forecast_count))[:, None, None]} if trend else {}
    for name, values in covariates.items():
        if (np.isnan(values) & observed).any():
            raise ValueError(
                f"covariate {name} is missing where the data are not, at "
                f"{np.count_nonzero(np.isnan(values) & observed):,} grid points"
            )
        filled = _fill_with_nearest(values)
        # Files often repeat a static covariate, such as elevation, at each time.
        filled = filled[:1] if (filled == filled[0]).all() else filled
        padding = forecast_count if len(filled) > 1 else 0
        columns[f"coefficient_{name}".replace("/", "_")] = np.pad(
            filled, [(0, padding), (0, 0), (0, 0)], "edge"
        )

    scaled_columns = {"mean": ScaledArray(np.ones((1, 1, 1)), 0.0, 1.0)}
    for name, values in columns.items():
        observed_values = _select_observed_values(values, observed)
        scaled_columns[name] = standardise_array(values, observed_values.mean(), observed_values.std() or 1.0)
    if not are_linearly_independent([column.values for column in scaled_columns.values()], observed):
        raise ValueError(f"covariates must be non-constant and linearly independent, got {list(covariates)}")
    return scaled_columns


def are_linearly_independent(columns: list[Floats], observed: Mask) -> bool:
    """Return whether `columns` are linearly independent at the `observed` grid points."""
    matrix = np.array([_select_observed_values(column, observed) for column in columns])
    return np.linalg.eigvalsh(matrix @ matrix.T / matrix.shape[1])[0] > 1e-9


def _select_observed_values(column: Floats, observed: Mask) -> Floats:
    return np.broadcast_to(column[: len(observed)], observed.shape)[observed]


def _get_time_slice(column: Floats, time_index: int) -> Floats:
    return column[min(time_index, len(column) - 1)]


class Climatology:
    """A per-cell ridge regression on an intercept and `harmonics` (time, term) where `observed`."""

    def __init__(self, harmonics: Floats, observed: Mask) -> None:
        self.basis = np.column_stack([np.ones(len(harmonics)), harmonics])
        self._observed = observed
        self.observation_counts = observed.sum(axis=0)
        data_basis = self.basis[: len(observed)]
        self._gram_matrices = np.tensordot(
            observed, data_basis[:, :, None] * data_basis[:, None], axes=(0, 0)
        )
        self._penalty = np.diag(
            [_INTERCEPT_SHRINKAGE_WEIGHT] + [_HARMONIC_SHRINKAGE_WEIGHT] * harmonics.shape[1]
        )

    def fit_coefficients(self, column: Floats) -> Floats:
        """Return the coefficients (x, y, term) for `column`. Cells without data copy the nearest cell."""
        values = np.where(self._observed, column[: len(self._observed)], 0)
        moments = np.tensordot(values, self.basis[: len(values)], axes=(0, 0))[..., None]
        smoothed_gram_matrices, smoothed_moments = (
            ndimage.gaussian_filter(array, _NEIGHBOURHOOD_SD_CELLS, axes=(0, 1))
            for array in (self._gram_matrices, moments)
        )
        neighbourhood_fit = np.linalg.solve(smoothed_gram_matrices + 1e-6 * self._penalty, smoothed_moments)
        cell_fit = np.linalg.solve(
            self._gram_matrices + self._penalty, moments + self._penalty @ neighbourhood_fit
        )[..., 0]
        cell_fit[self.observation_counts == 0] = np.nan
        return np.stack([_fill_with_nearest(term[None])[0] for term in np.moveaxis(cell_fit, -1, 0)], axis=-1)


class MeanModel:
    """The data `values` and the design `columns`, each minus its fitted `climatology` if one is given."""

    def __init__(self, values: Floats, columns: list[Floats], climatology: Climatology | None) -> None:
        self._columns = [values, *columns]
        self._climatology = climatology
        self._coefficients = None
        if climatology:
            self._coefficients = np.stack(
                [climatology.fit_coefficients(column) for column in self._columns], axis=-1
            )
            # Keep the intercept column, which carries the uncertainty of the overall mean.
            self._coefficients[..., 1] = 0

    def _evaluate_climatology(self, time_index: int) -> Floats:
        """Return each column's climatology (x, y, column) at `time_index`."""
        if self._climatology is None:
            return np.zeros((*self._columns[0].shape[1:], len(self._columns)))
        return self._climatology.basis[time_index] @ self._coefficients

    def compute_anomalies(self, time_index: int) -> Floats:
        """Return the anomalies (x, y, column). Column 0 is the data's, and is invalid at forecast times."""
        columns = np.broadcast_arrays(*(_get_time_slice(column, time_index) for column in self._columns))
        return np.stack(columns, axis=-1) - self._evaluate_climatology(time_index)

    def compute_offset(self, time_index: int) -> Floats:
        """Return the data's climatology (x, y) at `time_index`."""
        return self._evaluate_climatology(time_index)[..., 0]

    def inflate_variance(self, variance: Floats) -> Floats:
        """Return `variance` (x, y) inflated by the estimation error of the climatology.

        A cell without data also gets the variance of the intercept between cells.
        """
        if self._climatology is None or self._coefficients is None:
            return variance
        counts = self._climatology.observation_counts
        term_count = self._climatology.basis.shape[1]
        between_cell_variance = np.var(self._coefficients[counts > 0, 0, 0])
        return variance * (
            1 + 2 * term_count / np.maximum(counts, 2 * term_count)
        ) + between_cell_variance * (counts == 0)

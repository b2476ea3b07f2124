"""The latent Gaussian field on the standardised scale, and its predictions.

A censored observation only states that the field is below a threshold. Expectation propagation replaces it by
a pseudo-observation with an extra error variance, which has the same effect on the field's mean and variance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from smoothda._utils.arrays import Floats, Mask
from smoothda.gridded.inference.fisher_scoring import ScoringIterate
from smoothda.gridded.preprocess.mean import Climatology, MeanModel
from smoothda.gridded.vecchia.kriging import TiledKriging
from smoothda.gridded.vecchia.layout import GridLayout
from smoothda.gridded.vecchia.likelihood import RegressionData
from smoothda.gridded.vecchia.sites import build_sites
from smoothda.gridded.vecchia.spectrum import LOG_NOISE_VARIANCE

_UPDATE_DAMPING = 0.5
_FRACTION_MARGIN = 1e-6  # keeps the leverage and the shrinkage away from 0 and 1


class FieldPrediction(NamedTuple):
    """The predictive distribution of the field at one time, excluding the observation error."""

    time: int
    mean: Floats  # (x, y)
    variance: Floats  # (x, y)
    noise_variance: float  # τ², which a new observation adds


class Censoring(NamedTuple):
    """The censored observations, and the error variances of their pseudo-observations."""

    is_censored: Mask  # (time, x, y)
    threshold: float
    extra_variance: Floats  # (time, x, y)


@dataclass(frozen=True)
class LatentField:
    """Standardised observations of the latent field, with the model of its mean."""

    layout: GridLayout
    values: Floats  # (time, x, y), with NaN where missing
    design_columns: list[Floats]
    censoring: Censoring | None = None
    #: If set, each cell has its own climatology: an intercept and these terms (time, term).
    per_cell_harmonics: Floats | None = None

    @cached_property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def mean_model(self) -> MeanModel:
        climatology = (
            None if self.per_cell_harmonics is None else Climatology(self.per_cell_harmonics, self.observed)
        )
        return MeanModel(self.values, self.design_columns, climatology)

    @cached_property
    def regression_data(self) -> RegressionData:
        columns = np.concatenate(
            [self.mean_model.compute_anomalies(time)[mask] for time, mask in enumerate(self.observed)]
        )
        extra_variance = (
            self.censoring.extra_variance[self.observed] if self.censoring else np.zeros(len(columns))
        )
        return RegressionData(build_sites(self.observed, self.layout.periods), columns, extra_variance)

    def exclude_observations(self, excluded: Mask) -> LatentField:
        """Return a copy in which the `excluded` (time, x, y) observations are missing."""
        censoring = self.censoring and self.censoring._replace(
            is_censored=self.censoring.is_censored & ~excluded
        )
        return replace(self, values=np.where(excluded, np.nan, self.values), censoring=censoring)

    def predict(
        self, iterate: ScoringIterate, requested: Mask, past_only: bool = False, blend_tiles: bool = True
    ) -> Iterator[FieldPrediction]:
        """Yield predictions by universal kriging, which includes the uncertainty of the coefficients."""
        mean_model = self.mean_model
        _, coefficients, covariance = iterate.likelihood_value
        kriging = TiledKriging(self.layout, self.regression_data, iterate.theta, past_only, blend_tiles)
        for time, (columns, variance) in kriging.predict(requested):
            design_residuals = mean_model.compute_anomalies(time)[..., 1:] - columns[..., 1:]
            variance = variance + ((design_residuals @ covariance) * design_residuals).sum(axis=-1)
            predicted_mean = (
                mean_model.compute_offset(time) + columns[..., 0] + design_residuals @ coefficients
            )
            yield FieldPrediction(
                time,
                predicted_mean,
                mean_model.inflate_variance(variance),
                math.exp(iterate.theta[LOG_NOISE_VARIANCE]),
            )

    def update_pseudo_observations(self, iterate: ScoringIterate) -> LatentField:
        """Return a copy after one damped sweep of expectation propagation."""
        assert self.censoring is not None
        is_censored, threshold, extra_variance = self.censoring
        values = self.values.copy()
        extra_variance = extra_variance.copy()
        for time, mean, variance, noise_variance in self.predict(iterate, is_censored, blend_tiles=False):
            cells = is_censored[time]
            old_value = values[time, cells]
            old_variance = extra_variance[time, cells]
            # Cavity distribution: that of the observation, given all the other observations.
            leverage = np.minimum(variance[cells] / (noise_variance + old_variance), 1 - _FRACTION_MARGIN)
            cavity_mean = (mean[cells] - leverage * old_value) / (1 - leverage)
            cavity_variance = variance[cells] / (1 - leverage) + noise_variance
            z_score = (threshold - cavity_mean) / np.sqrt(cavity_variance)
            hazard = math.sqrt(2 / math.pi) / erfcx(-np.minimum(z_score, 20) / math.sqrt(2))
            shrinkage = np.clip(hazard * (z_score + hazard), _FRACTION_MARGIN, 1 - _FRACTION_MARGIN)
            new_variance = cavity_variance * (1 - shrinkage) / shrinkage
            new_value = cavity_mean - np.sqrt(cavity_variance) / (z_score + hazard)

            precision = _UPDATE_DAMPING / new_variance + (1 - _UPDATE_DAMPING) / old_variance
            values[time, cells] = (
                _UPDATE_DAMPING * new_value / new_variance + (1 - _UPDATE_DAMPING) * old_value / old_variance
            ) / precision
            extra_variance[time, cells] = 1 / precision
        return replace(self, values=values, censoring=Censoring(is_censored, threshold, extra_variance))

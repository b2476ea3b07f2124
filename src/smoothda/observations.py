"""Observed values, optionally missing, and the distribution of their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from smoothda._utils.arrays import Floats, Mask, convert_masked_to_nan, convert_to_floats
from smoothda._utils.labels import align_covariance, align_to_labels, broadcast_to_labels, get_axis_labels
from smoothda._utils.names import validate_stored_names
from smoothda.covariances import Covariance, build_restricted_covariance
from smoothda.observation_errors.base import ErrorModel
from smoothda.observation_errors.deviance import DevianceErrors, Likelihood
from smoothda.observation_errors.gaussian import GaussianErrors, GroupedErrors
from smoothda.priors.hierarchy import Theta
from smoothda.priors.hyperpriors import Hyperprior, is_distribution, validate_hyperparameter

MAX_GROUP_COUNT = 64
#: A distribution with more mass below 0 is probably meant as that of the errors, not of their variance.
_MAX_NEGATIVE_MASS = 0.05


def _validate_variance(name: str, variance: Any) -> float | Hyperprior:
    if (
        is_distribution(variance)
        and not isinstance(variance, Hyperprior)
        and variance.cdf(0) > _MAX_NEGATIVE_MASS
    ):
        raise ValueError(
            f"{name} must be a hyperprior of the variance of Gaussian errors, got a distribution with "
            f"{variance.cdf(0):.0%} of its mass below 0. For other errors, pass a likelihood such as StudentT"
        )
    return validate_hyperparameter(name, variance)


def _format_label(label: Any) -> str:
    """Integer labels become floats in a column that has missing entries."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


class Observations:
    """The observed values of an inverse problem, with either Gaussian `noise` or another `likelihood`.

    Parameters
    ----------
    values : array
        The observed values, of any shape. Missing values are NaN or masked. If these and a prediction or
        `noise` are both xarray or pandas objects, they are matched by dimension name and by label.
    noise : float, array, Covariance, hyperprior or dict
        The error covariance R of the flattened values: a common variance, one variance per value, a matrix or
        a `Covariance`. Entries for missing values may be NaN. A hyperprior, such as `InverseGamma(a, b)` or a
        frozen SciPy distribution, specifies independent errors with a common unknown variance.
    likelihood : callable
        Maps `(values, prediction)` to the log density of each value, as `scipy.stats.poisson.logpmf` does.
        Each density must depend on its own prediction alone, and have one maximum or plateau in it.
    groups : array of labels that broadcasts to the values
        Each group has its own variance, named `noise_LABEL` in results. `noise` is then one hyperprior for
        all, or a dict with a variance or a hyperprior for each label. There may be up to 64 groups.

    Attributes
    ----------
    size : int
        The number of non-missing values.
    """

    def __init__(
        self,
        values: ArrayLike,
        noise: Any = None,
        *,
        likelihood: Likelihood | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        if (noise is None) == (likelihood is None):
            raise TypeError(f"pass either noise or likelihood, got {'neither' if noise is None else 'both'}")
        if (groups is not None and noise is None) or (groups is None and isinstance(noise, Mapping)):
            raise TypeError("groups needs noise, and a dict of variances in noise needs groups")
        self.values = convert_masked_to_nan("observations", values)
        self._axis_labels = get_axis_labels(values)
        present = ~np.isnan(self.values.ravel())
        self.size = int(present.sum())
        self.present_indices = slice(None) if present.all() else np.flatnonzero(present)
        self.present_values = self.values.ravel()[self.present_indices]
        #: The scale factor of the error covariance, or its hyperprior.
        self.noise: float | Hyperprior = Theta().noise
        #: The hyperprior of each group's unknown variance, by its name. Those variances end the flat state.
        self.group_priors: dict[str, Hyperprior] = {}
        #: The part of the misfit that is not -2 log L.
        self.misfit_offset = 0.0
        self.errors: ErrorModel
        if likelihood is not None:
            if not callable(likelihood):
                raise TypeError(f"likelihood must be a function of (values, prediction), got {likelihood!r}")
            aligned_likelihood = align_covariance("likelihood", likelihood, self._axis_labels)
            self.errors = DevianceErrors(self.values, present, aligned_likelihood)
        elif groups is not None:
            self.errors = self._build_grouped_errors(noise, groups)
        else:
            self.errors = GaussianErrors(self.present_values, self._build_covariance(noise, present))

    def _build_covariance(self, noise: Any, present: Mask) -> Covariance:
        noise = align_covariance("noise", noise, self._axis_labels)
        if is_distribution(noise):
            self.noise, noise = _validate_variance("noise", noise), 1.0
        elif not isinstance(noise, Covariance) and np.shape(noise) == self.values.shape:
            noise = convert_to_floats("noise", noise).ravel()
        self.covariance = build_restricted_covariance(noise, present)
        return self.covariance

    def _build_grouped_errors(self, noise: Any, groups: ArrayLike) -> GroupedErrors:
        labels = np.asarray(broadcast_to_labels("groups", groups, self._axis_labels))
        try:
            labels = np.broadcast_to(labels, self.values.shape).ravel()[self.present_indices]
        except ValueError:
            raise ValueError(
                f"groups must broadcast to shape {self.values.shape}, got {labels.shape}"
            ) from None
        if pd.isna(labels).any():
            raise ValueError(f"groups must have a label for each value, but lacks {pd.isna(labels).sum()}")
        labels = np.array([_format_label(label) for label in labels], str)
        unique_labels, label_indices = np.unique(labels, return_inverse=True)
        if len(unique_labels) > MAX_GROUP_COUNT:
            raise ValueError(f"groups must have at most {MAX_GROUP_COUNT} labels, got {len(unique_labels)}")
        specs = (
            {_format_label(key): value for key, value in noise.items()}
            if isinstance(noise, Mapping)
            else dict.fromkeys(unique_labels.tolist(), noise)
        )
        if missing_labels := sorted(set(unique_labels.tolist()) - set(specs)):
            raise ValueError(f"noise must have an entry for each group, but lacks {missing_labels}")
        variances = {
            f"noise_{label}": _validate_variance(f"noise[{label!r}]", specs[label])
            for label in unique_labels.tolist()
        }
        validate_stored_names("groups", variances, ())
        self.group_priors = {name: spec for name, spec in variances.items() if isinstance(spec, Hyperprior)}
        is_free = np.array([name in self.group_priors for name in variances], bool)
        fixed_variances = np.array(
            [0.0 if name in self.group_priors else spec for name, spec in variances.items()]
        )
        membership = 1.0 * (np.flatnonzero(is_free)[:, None] == label_indices)
        errors = GroupedErrors(self.present_values, membership, fixed_variances[label_indices])
        self.misfit_offset = errors.misfit_offset
        return errors

    def _validate_prediction(self, prediction: ArrayLike) -> Floats:
        name = "the forward model's prediction"
        array = convert_to_floats(name, align_to_labels(name, prediction, self._axis_labels))
        if array.shape != self.values.shape and not array.size == self.values.size == 1:
            raise ValueError(
                f"the forward model predicts shape {array.shape}, "
                f"but the observations have {self.values.shape}"
            )
        return array

    def select_outputs(self, prediction: ArrayLike, state: Floats) -> Floats:
        """Return a copy of `prediction` at the non-missing values, then the group variances in `state`."""
        present_prediction = self._validate_prediction(prediction).ravel()[self.present_indices]
        return np.concatenate([present_prediction, state[len(state) - len(self.group_priors) :]])

    def expand_cotangent(self, output_cotangent: Floats) -> Floats:
        """Return the cotangent of the whole prediction, given that of the result of `select_outputs`."""
        cotangent = np.zeros(self.values.size)
        cotangent[self.present_indices] = output_cotangent[: self.size]
        return cotangent.reshape(self.values.shape)

    def compute_misfit_cotangent(self, prediction: ArrayLike, state: Floats) -> Floats:
        """Return the gradient of half the misfit with respect to `prediction`."""
        outputs = self.select_outputs(prediction, state)
        residual = self.errors.compute_residuals(outputs)
        return self.expand_cotangent(self.errors.linearise_residual(outputs).apply_transpose(residual))

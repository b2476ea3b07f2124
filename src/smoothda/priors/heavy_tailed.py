"""Priors whose coefficients have any distribution, as a transform of white noise.

The state is u = m + T(sd(θ) · f(z)), where f maps a standard normal to that distribution. The hyperparameters
θ are transforms of further standard normals, and end the flat state. This is the non-centred form, in which
every kernel keeps its Gaussian reference measure.
"""

from functools import cached_property
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats, split_last_axis
from smoothda._utils.layout import StateLayout
from smoothda.priors.base import LinearMap, NamedParameter, Prior
from smoothda.priors.hierarchy import Theta
from smoothda.priors.hyperpriors import validate_distribution
from smoothda.priors.quantile_map import QuantileMap

_DIFFERENCE_STEP = 1e-5  # of a hyperparameter's normal


class NonCentredPrior(Prior):
    """The Gaussian prior `base`, with its hyperparameters in the state and f = `quantile_map`."""

    is_gaussian = False

    def __init__(self, base: Prior, quantile_map: QuantileMap | None = None) -> None:
        self._base = base
        self._quantile_map = quantile_map
        self._hierarchy = base.build_hierarchy()
        self._hyperparameter_maps = [QuantileMap(prior) for prior in self._hierarchy.hyperpriors.values()]
        self.embedded_names = self._hierarchy.free_names
        self.theta_spec = Theta()
        self.shape, self.axes, self.axis_labels = base.shape, base.axes, base.axis_labels
        self.dimension = base.dimension + self._hierarchy.free_count
        self.coefficient_count = base.coefficient_count + self._hierarchy.free_count
        self.is_invertible = base.coefficient_count == base.dimension
        self.mean = self.compute_state(np.zeros(self.coefficient_count))

    @property
    def layout(self) -> StateLayout:
        return self._base.layout

    def list_named_parameters(self) -> dict[str, NamedParameter]:
        pairs = zip(self.embedded_names, self._hierarchy.hyperpriors.values(), strict=True)
        return {
            name: NamedParameter(self._base.dimension + index, prior)
            for index, (name, prior) in enumerate(pairs)
        }

    def compute_spectrum(self, theta: Theta) -> Floats:
        return np.ones(self.coefficient_count)

    def _build_theta(self, values: Floats) -> Theta:
        return self._hierarchy.theta_spec._replace(
            **dict(zip(self._hierarchy.hyperpriors, values, strict=True))
        )

    @cached_property
    def _fixed_sd(self) -> Floats:
        return self._base.compute_coefficient_sd(self._hierarchy.theta_spec)

    def _compute_base_sd(self, values: Floats) -> Floats:
        return self._base.compute_coefficient_sd(self._build_theta(values)) if len(values) else self._fixed_sd

    def _transform_normals(self, coefficients: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return f(z) and its slopes, and the hyperparameters and their slopes."""
        normals, hyperparameter_normals = split_last_axis(coefficients, self._base.coefficient_count)
        values, slopes = (
            self._quantile_map.transform_normals(normals) if self._quantile_map else (normals, np.ones(1))
        )
        pairs = zip(self._hyperparameter_maps, hyperparameter_normals, strict=True)
        hyperparameters = np.reshape(
            [quantile_map.transform_normals(normal) for quantile_map, normal in pairs], (-1, 2)
        )
        return values, slopes, hyperparameters[:, 0], hyperparameters[:, 1]

    def compute_state(self, coefficients: Floats) -> Floats:
        if coefficients.ndim > 1:
            return np.apply_along_axis(self.compute_state, -1, coefficients)
        values, _, hyperparameters, _ = self._transform_normals(coefficients)
        return np.append(
            self._base.compute_state(self._compute_base_sd(hyperparameters) * values), hyperparameters
        )

    def linearise_state(self, coefficients: Floats) -> LinearMap:
        base = self._base
        values, slopes, hyperparameters, hyperparameter_slopes = self._transform_normals(coefficients)
        diagonal = self._compute_base_sd(hyperparameters) * slopes
        sd_differences = [
            self._compute_base_sd(hyperparameters + step) - self._compute_base_sd(hyperparameters - step)
            for step in np.diag(_DIFFERENCE_STEP * hyperparameter_slopes)
        ]
        rows = np.reshape(sd_differences, (-1, len(values))) * values / (2 * _DIFFERENCE_STEP)

        def apply_derivative(perturbations: Floats) -> Floats:
            head, tail = split_last_axis(perturbations, base.coefficient_count)
            return np.concatenate(
                [base.apply_synthesis(diagonal * head + tail @ rows), hyperparameter_slopes * tail], axis=-1
            )

        def apply_transpose(cotangents: Floats) -> Floats:
            head, tail = split_last_axis(cotangents, base.dimension)
            head = base.apply_synthesis_transpose(head)
            return np.concatenate([diagonal * head, head @ rows.T + hyperparameter_slopes * tail], axis=-1)

        return LinearMap(apply_derivative, apply_transpose)

    def whiten_state(self, state: Floats, sd: Floats) -> Floats:
        values, hyperparameters = split_last_axis(state, self._base.dimension)
        normals = self._base.whiten_state(values, self._compute_base_sd(hyperparameters))
        pairs = zip(self._hyperparameter_maps, hyperparameters, strict=True)
        return np.append(
            self._quantile_map.invert_values(normals) if self._quantile_map else normals,
            [quantile_map.invert_values(value) for quantile_map, value in pairs],
        )

    def _scale_base(self, base_scales: Floats) -> Floats:
        factor = self._quantile_map.scale if self._quantile_map else 1.0
        return np.append(
            factor * base_scales, [quantile_map.scale for quantile_map in self._hyperparameter_maps]
        )

    def compute_marginal_sd(self, theta: Theta) -> Floats:
        return self._scale_base(self._base.compute_marginal_sd(self._hierarchy.compute_central_values()))

    def compute_difference_scale(self, theta: Theta) -> Floats:
        return self._scale_base(self._base.compute_difference_scale(self._hierarchy.compute_central_values()))

    def select_tracked_indices(self, count: int) -> list[int]:
        return self._base.select_tracked_indices(count)


class HeavyTailedPrior(NonCentredPrior):
    """A prior whose independent coefficients have any distribution, and the scales of a Gaussian prior's.

    Parameters
    ----------
    base : PowerLawPrior, MaternPrior, ScatteredMaternPrior or GaussianPrior
        It gives the basis, the mean and each coefficient's scale. Its free hyperparameters are still learnt.
    distribution : frozen SciPy distribution
        That of a coefficient divided by its sd under `base`. Use `scipy.stats.t(3)` for Student's t,
        `scipy.stats.levy_stable(1.5, 0)` for a symmetric α-stable one, and `scipy.stats.laplace()` to
        promote sparsity.
    """

    def __init__(self, base: Prior, distribution: Any) -> None:
        if not (isinstance(base, Prior) and base.is_gaussian):
            raise TypeError(
                f"base must be a Gaussian prior, such as a PowerLawPrior, got {type(base).__name__}"
            )
        super().__init__(base, QuantileMap(validate_distribution("distribution", distribution)))

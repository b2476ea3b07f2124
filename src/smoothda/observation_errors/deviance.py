"""Any pointwise likelihood, through its deviance residuals.

With l(p) the log density of a value given its prediction p, and p* where it is largest,

    r = sign(p - p*) √(2 l(p*) - 2 l(p))

For Gaussian errors that is the whitened residual. For others it is nearly linear in p.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats, Mask, convert_to_floats
from smoothda.priors.base import LinearMap

#: The distances from 0 and from each value at which the maximum is sought.
_DISTANCES = 10.0 ** np.arange(-20, 20.1, 0.25)
_OFFSETS = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])
_ZOOM_OFFSETS = np.linspace(-1, 1, 9)
_ZOOM_COUNT = 22  # each narrows the interval four times
_EXCESS_TOLERANCE = 1e-6  # of a log density over its located maximum, relative to 1 + |l|
_DIFFERENCE_STEP = 1e-4  # in units of r

type Likelihood = Callable[[Floats, Floats], Any]


class DevianceErrors:
    """`likelihood` receives arrays of the shape of `values`, because it may have parameters for each."""

    def __init__(self, values: Floats, present: Mask, likelihood: Likelihood) -> None:
        self._all_values = values
        self._present = present.reshape(values.shape)
        self._likelihood = likelihood
        if getattr(likelihood, "__name__", "") in ("pdf", "pmf"):
            raise ValueError(f"likelihood must return log densities: pass log{likelihood.__name__}")
        try:
            self._evaluate(values[self._present])
        except (TypeError, ValueError) as error:
            error.add_note(
                f"likelihood was called as f(values, prediction), with arrays of shape {values.shape}"
            )
            raise
        self._locate_maxima(values[self._present])
        self._steps = _DIFFERENCE_STEP * self._measure_widths()

    def _expand_predictions(self, predictions: Floats) -> Floats:
        all_predictions = np.full(self._all_values.shape, np.nan)
        all_predictions[self._present] = predictions
        return all_predictions

    def _evaluate(self, predictions: Floats) -> Floats:
        with np.errstate(all="ignore"):
            output = self._likelihood(self._all_values.copy(), self._expand_predictions(predictions))
        log_densities = convert_to_floats("likelihood", output)
        if log_densities.shape != self._all_values.shape:
            raise ValueError(
                f"likelihood must return a log density for each value, of shape {self._all_values.shape}, "
                f"got {log_densities.shape}"
            )
        return log_densities[self._present]

    def _locate_maxima(self, values: Floats) -> None:
        self._maximisers, self._maxima = values.copy(), np.full(len(values), -np.inf)
        radii = np.zeros(len(values))

        def try_predictions(predictions: Floats) -> Mask:
            log_densities = self._evaluate(predictions)
            is_better = log_densities > self._maxima
            self._maximisers[is_better], self._maxima[is_better] = (
                predictions[is_better],
                log_densities[is_better],
            )
            return is_better

        # In order of distance, so that a plateau is represented by its nearest point.
        for offset in _OFFSETS[np.argsort(np.abs(_OFFSETS), kind="stable")]:
            for centre in (values, np.zeros(len(values))):
                radii[try_predictions(centre + offset)] = abs(offset)
        for _ in range(_ZOOM_COUNT):
            for predictions in self._maximisers + np.outer(_ZOOM_OFFSETS, radii):
                try_predictions(predictions)
            radii /= 4
        if not np.isfinite(self._maxima).all():
            index = np.flatnonzero(~np.isfinite(self._maxima))[0]
            raise ValueError(
                f"likelihood must have a finite maximum over the prediction, got {self._maxima[index]} for "
                f"the value {values[index]:g}, which may be outside its support"
            )

    def _measure_widths(self) -> Floats:
        """Return the distance in the prediction over which |r| rises from 0.5 to 1.5, on its steeper side."""
        widths = np.full(len(self._maximisers), np.inf)
        for sign in (-1, 1):
            crossings = [self._find_crossing(sign, level) for level in (0.5, 1.5)]
            with np.errstate(invalid="ignore"):
                widths = np.where(
                    crossings[1] - crossings[0] > 1e-6 * crossings[1],
                    np.fmin(widths, crossings[1] - crossings[0]),
                    widths,
                )
        return np.where(
            np.isfinite(widths), widths, np.where(self._maximisers, np.abs(self._maximisers), 1.0)
        )

    def _find_crossing(self, sign: int, level: float) -> Floats:
        """Return the distance from each maximiser at which |r| passes `level`, by logarithmic bisection."""
        low, high = (np.full(len(self._maximisers), bound) for bound in np.log(_DISTANCES[[0, -1]]))
        for _ in range(32):
            middle = (low + high) / 2
            is_inside = (
                2 * (self._maxima - self._evaluate(self._maximisers + sign * np.exp(middle))) < level**2
            )
            low, high = np.where(is_inside, middle, low), np.where(is_inside, high, middle)
        return np.exp(high)

    def _compute_residual(self, predictions: Floats) -> Floats:
        deficits = self._maxima - self._evaluate(predictions)
        if (is_excessive := deficits < -_EXCESS_TOLERANCE * (1 + np.abs(self._maxima))).any():
            index = np.flatnonzero(is_excessive)[0]
            raise ValueError(
                f"likelihood is higher at the prediction {predictions[index]:g} than at its located maximum, "
                f"{self._maximisers[index]:g}: each log density must depend on its own prediction alone, "
                "and have one maximum"
            )
        return np.copysign(np.sqrt(2 * np.maximum(deficits, 0)), predictions - self._maximisers)

    def compute_residuals(self, outputs: Floats) -> Floats:
        if outputs.ndim == 1:
            return self._compute_residual(outputs)
        return np.reshape([self._compute_residual(row) for row in outputs], outputs.shape)

    def linearise_residual(self, outputs: Floats) -> LinearMap:
        low, high = (self._compute_residual(outputs + sign * self._steps) for sign in (-1, 1))
        slopes = (high - low) / (2 * self._steps)
        if not np.isfinite(slopes).all():
            # Next to a bound of the prediction, the difference is one-sided.
            centre = self._compute_residual(outputs)
            one_sided = np.where(np.isfinite(high), high - centre, centre - low) / self._steps
            slopes = np.where(np.isfinite(slopes), slopes, np.nan_to_num(one_sided, posinf=0, neginf=0))
        return LinearMap(slopes.__mul__, slopes.__mul__)

    def compute_log_densities(self, outputs: Floats, noise: Floats) -> Floats:
        return np.array([self._evaluate(row) for row in outputs])

    def simulate_values(
        self, generator: np.random.Generator, outputs: Floats, noise: Floats
    ) -> Floats | None:
        # A method such as `scipy.stats.poisson.logpmf` belongs to an object that can draw too.
        draw_values = getattr(getattr(self._likelihood, "__self__", self._likelihood), "rvs", None)
        if draw_values is None:
            return None
        # A missing value's prediction must be valid too.
        rows = (np.nan_to_num(self._expand_predictions(row), nan=row[0]) for row in outputs)
        return np.array(
            [np.asarray(draw_values(row, random_state=generator))[self._present] for row in rows], float
        )

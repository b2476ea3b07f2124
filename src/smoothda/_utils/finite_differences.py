"""Selection of a finite-difference step size from a function's measured numerical noise.

The function is sampled along one direction, at step sizes that are powers of 10. At each step size, the
residual of a quadratic fit is the rounding error plus the cubic term, which is the error of a central
difference with that step. A quantised function has no residual between its discontinuities, however. So
wherever the residual rises sharply, bisection searches for a discontinuity, and shorter steps are excluded if
there are discontinuities on both sides.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats

_STEP_EXPONENTS = range(-7, 2)  # log10 of the step sizes, in units of `scale`
_MIN_STEP_EXPONENT = -15
#: Fractions of a step. They are irregular so that the rounding errors are uncorrelated.
_SAMPLE_OFFSETS = np.array([0.0, 0.2137, 0.4731, 0.7649, 1.0])
_QUADRATIC_BASIS = np.vander(_SAMPLE_OFFSETS, 3)
_RESIDUAL_PROJECTOR = np.eye(len(_SAMPLE_OFFSETS)) - _QUADRATIC_BASIS @ np.linalg.pinv(_QUADRATIC_BASIS)
_DISCONTINUITY_RATIO = 1e5  # a smooth function's residual grows by 1e3 between consecutive step sizes
_BISECTION_COUNT = 20
_GOLDEN_SECTION = 0.381966
_DERIVATIVE_TOLERANCE = 1e-9  # the shortest step with this relative error is selected

#: The function restricted to a line, as a function of the signed distance from the base point.
LineFunction = Callable[[float], Floats]


class DifferenceStepEstimate(NamedTuple):
    """A finite-difference step size and the errors measured for it."""

    step: float  # in units of `scale`
    rounding_sd: Floats  # sd of each output's rounding error
    derivative_error: Floats  # error of each output's directional derivative
    derivative_norm: float  # norm of the directional derivative


@dataclass(eq=False)
class _StepTrial:
    step: float
    fit_residuals: Floats  # of the quadratic fit, by output
    derivative_norm: float

    @property
    def residual_norm(self) -> float:
        return float(np.linalg.norm(self.fit_residuals))


def _evaluate_step(line_function: LineFunction, centre_value: Floats, step: float) -> _StepTrial:
    increments = (
        np.array([centre_value, *(line_function(step * offset) for offset in _SAMPLE_OFFSETS[1:])])
        - centre_value
    )
    fit_residuals = np.linalg.norm(_RESIDUAL_PROJECTOR @ increments, axis=0)
    return _StepTrial(abs(step), fit_residuals, float(np.linalg.norm(increments[-1]) / abs(step)))


def _scan_step_sizes(line_function: LineFunction, centre_value: Floats, sign: int) -> list[_StepTrial]:
    """Return the trials of increasing steps in the direction `sign`, up to the first non-finite value."""
    trials = []
    for exponent in _STEP_EXPONENTS:
        trial = _evaluate_step(line_function, centre_value, sign * 10.0**exponent)
        if not np.isfinite(trial.residual_norm):
            break
        trials.append(trial)
    return trials


def _has_discontinuity(line_function: LineFunction, end: float, residual_norm: float) -> bool:
    """Return whether the nonlinearity between 0 and `end` persists under bisection, unlike that of a kink."""

    def compute_chord_deviation(low: float, high: float) -> float:
        chord = (1 - _GOLDEN_SECTION) * line_function(low) + _GOLDEN_SECTION * line_function(high)
        return float(np.linalg.norm(line_function(low + _GOLDEN_SECTION * (high - low)) - chord))

    low, high = 0.0, end
    for _ in range(_BISECTION_COUNT):
        middle = low + _GOLDEN_SECTION * (high - low)
        low, high = max((low, middle), (middle, high), key=lambda bounds: compute_chord_deviation(*bounds))
    return compute_chord_deviation(low, high) > 0.01 * residual_norm


def _find_first_discontinuity(
    line_function: LineFunction, trials: list[_StepTrial], sign: int, noise_floor: float
) -> int | None:
    """Return the index of the first trial whose step spans a discontinuity, or None."""
    for index in range(1, len(trials)):
        trial = trials[index]
        is_candidate = trial.residual_norm > _DISCONTINUITY_RATIO * max(
            trials[index - 1].residual_norm, noise_floor
        )
        if is_candidate and _has_discontinuity(line_function, sign * trial.step, trial.residual_norm):
            return index
    return None


def _collect_valid_trials(
    line_function: LineFunction, centre_value: Floats, noise_floor: float
) -> list[_StepTrial]:
    """Return trials by increasing step, excluding steps that lie between two discontinuities."""
    forward_trials = _scan_step_sizes(line_function, centre_value, sign=1)
    forward_index = _find_first_discontinuity(line_function, forward_trials, 1, noise_floor)
    if forward_trials and forward_index is None:
        return forward_trials
    backward_trials = _scan_step_sizes(line_function, centre_value, sign=-1)
    backward_index = _find_first_discontinuity(line_function, backward_trials, -1, noise_floor)
    if forward_index is None or backward_index is None:
        return backward_trials or forward_trials
    first_index = max(forward_index, backward_index)
    pairs = zip(forward_trials[first_index:], backward_trials[first_index:], strict=False)
    return [max(pair, key=lambda trial: trial.residual_norm) for pair in pairs] or [
        forward_trials[forward_index]
    ]


def select_difference_step(
    function: Callable[[Floats], Floats], point: Floats, scale: Floats, output_magnitude: float
) -> DifferenceStepEstimate:
    """Return the most accurate finite-difference step at `point`, in units of `scale`.

    `function` returns NaN where it fails, and its values have a norm of about `output_magnitude`.
    """
    generator = np.random.default_rng(0)
    direction = scale * generator.uniform(0.5, 1, len(point)) * generator.choice([-1, 1], len(point))
    cache: dict[float, Floats] = {}

    def evaluate_on_line(distance: float) -> Floats:
        if distance not in cache:
            cache[distance] = function(point + distance * direction)
        return cache[distance]

    centre_value = evaluate_on_line(0.0)
    noise_floor = np.finfo(float).eps * (output_magnitude + float(np.linalg.norm(centre_value)))
    trials = (
        _collect_valid_trials(evaluate_on_line, centre_value, noise_floor)
        if np.isfinite(centre_value).all()
        else []
    )
    if not trials:
        raise FloatingPointError(
            "the forward model returned a non-finite value at the state or on both sides of it"
        )

    def compute_relative_error(trial: _StepTrial) -> float:
        """Return the derivative's error divided by the larger of its norm and 1."""
        return max(trial.residual_norm, noise_floor) / trial.step / max(trial.derivative_norm, 1)

    # Under a diffuse prior the function can be nonlinear even within the first step, so try shorter ones.
    for exponent in range(_STEP_EXPONENTS[0] - 1, _MIN_STEP_EXPONENT - 1, -1):
        if (
            trials[0].step > 10.0 ** _STEP_EXPONENTS[0]
            or min(map(compute_relative_error, trials)) <= _DERIVATIVE_TOLERANCE
        ):
            break
        shorter_trial = _evaluate_step(evaluate_on_line, centre_value, 10.0**exponent)
        if not shorter_trial.residual_norm > trials[0].residual_norm / _DISCONTINUITY_RATIO:
            break
        trials.insert(0, shorter_trial)

    candidates = [trial for trial in trials if trial.step <= 1] or trials
    accurate_trials = [
        trial for trial in candidates if compute_relative_error(trial) <= _DERIVATIVE_TOLERANCE
    ]
    best_trial = accurate_trials[0] if accurate_trials else min(candidates, key=compute_relative_error)
    # At the next shorter step the cubic term is negligible, so the residual measures rounding alone.
    rounding_trial = trials[max(trials.index(best_trial) - 1, 0)]
    return DifferenceStepEstimate(
        best_trial.step,
        rounding_trial.fit_residuals,
        best_trial.fit_residuals / best_trial.step,
        best_trial.derivative_norm,
    )

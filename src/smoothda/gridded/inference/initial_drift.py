"""Initial estimates of the drift, from the cross-correlation of successive fields."""

import numpy as np
from scipy import fft, ndimage

from smoothda._utils.arrays import Floats
from smoothda.gridded.vecchia.likelihood import select_evenly_spaced

_MAX_TIME_PAIR_COUNT = 48
_MIN_RELATIVE_CORRELATION = 0.6  # of the second local maximum over the first, for it to be a candidate
_ZERO_SHIFT_TOLERANCE = 1.5  # cells


def estimate_candidate_shifts(values: Floats) -> list[Floats]:
    """Return candidate drifts in cells per step, most likely first. They include a shift at or near zero."""
    observed = ~np.isnan(values)
    # Subtract the cell means, as a time-invariant pattern would put the maximum at zero shift.
    cell_means = np.nansum(values, axis=0) / np.maximum(observed.sum(axis=0), 1)
    has_data = observed.sum(axis=(1, 2)) > 0
    fft_shape = [fft.next_fast_len(3 * n // 2, real=True) for n in values.shape[1:]]
    cross_spectrum: np.ndarray = np.zeros((fft_shape[0], fft_shape[1] // 2 + 1), dtype=complex)
    power = np.zeros(cross_spectrum.shape)
    for time in select_evenly_spaced(np.flatnonzero(has_data[:-1] & has_data[1:]), _MAX_TIME_PAIR_COUNT):
        current_modes, next_modes = fft.rfft2(np.nan_to_num(values[time : time + 2] - cell_means), fft_shape)
        cross_spectrum += next_modes * current_modes.conj()
        power += np.abs(current_modes) ** 2 + np.abs(next_modes) ** 2
    # Partial whitening sharpens the maxima. Full whitening would amplify the noise too much.
    smoothed_power = ndimage.uniform_filter(power, size=3, mode=("wrap", "nearest"))
    correlation = fft.irfft2(cross_spectrum / np.sqrt(smoothed_power + 1e-12 * power.max()), fft_shape)

    is_local_maximum = correlation == ndimage.maximum_filter(correlation, size=3, mode="wrap")
    top_indices = np.argsort(-correlation[is_local_maximum], kind="stable")[:2]
    top_indices = top_indices[
        correlation[is_local_maximum][top_indices] >= _MIN_RELATIVE_CORRELATION * correlation.max()
    ]
    half_shape = np.array(fft_shape) // 2
    shifts = list(
        ((np.argwhere(is_local_maximum)[top_indices] + half_shape) % fft_shape - half_shape).astype(float)
    )
    includes_zero = any(np.linalg.norm(shift) < _ZERO_SHIFT_TOLERANCE for shift in shifts)
    return shifts if includes_zero else [*shifts, np.zeros(2)]

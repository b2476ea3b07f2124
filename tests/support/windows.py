"""Windows on an advection-diffusion field on a much larger torus: a reference that shares no code with `fit`.

Lengths are in cells and times in steps.
"""

import numpy as np
import xarray as xr

TRUE_PARAMETERS = {"alpha": 2.0, "rho0": 2.0, "sigma2": 1.0, "zeta": 0.3, "rho1": 0.8, "gamma": 1.6}
TRUE_PARAMETERS |= {"psi": 0.5, "mu1": 1.0, "mu2": -0.4, "tau2": 0.05}
TRUE_MEAN = 5.0
TORUS_SIZE = 129  # odd, so that every mode except k = 0 has a distinct conjugate


def compute_mode_dynamics(parameters, torus_size=TORUS_SIZE):
    """Return the stationary variance and the one-step transition factor of each Fourier mode."""
    k1, k2 = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(torus_size)] * 2, indexing="ij")
    k_parallel = k1 * np.cos(parameters["psi"]) + k2 * np.sin(parameters["psi"])
    k_normal = k2 * np.cos(parameters["psi"]) - k1 * np.sin(parameters["psi"])
    decay_rate = parameters["zeta"] + parameters["rho1"] ** 2 * (
        k_parallel**2 + (k_normal / parameters["gamma"]) ** 2
    )
    forcing = (parameters["rho0"] ** -2 + k1**2 + k2**2) ** -parameters["alpha"]
    variance = parameters["sigma2"] * forcing / forcing.mean() / (2 * decay_rate)
    return variance, np.exp(-decay_rate - 1j * (k1 * parameters["mu1"] + k2 * parameters["mu2"]))


def compute_exact_covariance(grid_indices, parameters, pattern_variance=0.0):
    """Return the field's covariance matrix at `grid_indices`, whose rows are (time, x, y).

    `pattern_variance` is the variance of an added time-invariant white noise.
    """
    variance, transition = compute_mode_dynamics(parameters)
    lags = grid_indices[:, None] - grid_indices
    lags = np.where(lags[..., :1] < 0, -lags, lags)
    layers = np.array(
        [np.fft.ifft2(variance * transition**lag).real for lag in range(lags[..., 0].max() + 1)]
    )
    layers[:, 0, 0] += pattern_variance
    return layers[lags[..., 0], lags[..., 1], lags[..., 2]]


def simulate_window(
    seed=0, shape=(14, 12, 10), parameters=TRUE_PARAMETERS, missing_fraction=0.2, torus_size=TORUS_SIZE
):
    """Return noisy observations with random gaps, and the true field, which has one more time step."""
    generator = np.random.default_rng(seed)
    variance, transition = compute_mode_dynamics(parameters, torus_size)
    time_count, n1, n2 = shape

    def draw_stationary_modes():
        return np.sqrt(variance) * np.fft.fft2(generator.normal(size=(torus_size, torus_size)))

    modes = draw_stationary_modes()
    field = np.empty((time_count + 1, n1, n2))
    for time in range(time_count + 1):
        field[time] = TRUE_MEAN + np.fft.ifft2(modes).real[:n1, :n2]
        modes = transition * modes + np.sqrt(1 - np.abs(transition) ** 2) * draw_stationary_modes()
    values = generator.normal(field[:-1], np.sqrt(parameters["tau2"]))
    values[generator.random(shape) < missing_fraction] = np.nan
    coordinates = {name: np.arange(float(size)) for name, size in zip(("time", "x", "y"), shape, strict=True)}
    return xr.DataArray(values, coordinates, name="value"), field

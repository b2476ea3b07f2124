"""The advection-diffusion covariance as an explicit sum over modes: a test oracle with no FFT or filter."""

import numpy as np

TRUE_PARAMETERS = {
    "alpha": 2,
    "rho0": 0.1,
    "sigma2": 0.2,
    "zeta": 0.5,
    "rho1": 0.1,
    "gamma": 2,
    "psi": np.pi / 4,
    "mu1": 0.2,
    "mu2": -0.2,
    "tau2": 0.01,
}


def build_dense_covariance(shape, time_count, theta, lengths=(1, 1), stationary=False):
    """Return the field's covariance matrix over `time_count` times and all cells, with time outermost."""
    n1, n2 = shape
    coordinates = np.indices(shape).reshape(2, -1).T / shape
    half_plane = [
        (a, b)
        for a in range(n1 // 2 + 1)
        for b in range(-((n2 - 1) // 2), n2 // 2 + 1)
        if b >= 0 or 0 < 2 * a < n1
    ]
    anisotropy = np.array(
        [
            [np.cos(theta["psi"]), np.sin(theta["psi"])],
            [-theta["gamma"] * np.sin(theta["psi"]), theta["gamma"] * np.cos(theta["psi"])],
        ]
    )
    diffusivity = theta["rho1"] ** 2 * np.linalg.inv(anisotropy.T @ anisotropy)
    spectrum_sum = covariance = 0
    t = np.repeat(np.arange(time_count), len(coordinates))
    for a, b in half_plane:
        is_real = 2 * a % n1 == 0 and 2 * b % n2 == 0
        k = 2 * np.pi * np.array([a, b]) / lengths
        rate = k @ diffusivity @ k + theta["zeta"]
        f = (theta["rho0"] ** -2 + k @ k) ** -theta["alpha"] * (0.5 if is_real else 2)
        drift_shift = (not is_real) * t * (theta["mu1"] * a + theta["mu2"] * b)
        phase = 2 * np.pi * (np.tile(coordinates @ [a, b], time_count) - drift_shift)
        variance = f / (2 * rate) * (1 - (not stationary) * np.exp(-2 * rate * (np.minimum.outer(t, t) + 2)))
        covariance += variance * np.exp(-rate * abs(t[:, None] - t)) * np.cos(phase[:, None] - phase)
        spectrum_sum += f
    return covariance * theta["sigma2"] / spectrum_sum

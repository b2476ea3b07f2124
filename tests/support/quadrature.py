"""Posterior marginals of two unknowns, by quadrature of a density that is written out with SciPy."""

import numpy as np
from scipy import stats


def compute_ks_distances(log_density, axes, draws):
    """Return the KS distance between each array of `draws` and that marginal of `log_density` on `axes`."""
    log_values = log_density(*np.meshgrid(*axes, indexing="ij"))
    masses = np.exp(log_values - log_values.max()) * np.outer(*map(np.gradient, axes))
    distances = []
    for axis, marginal, values in zip(axes, (masses.sum(axis=1), masses.sum(axis=0)), draws, strict=True):
        cdf = (np.cumsum(marginal) - marginal / 2) / marginal.sum()
        distances.append(stats.kstest(np.interp(np.ravel(values), axis, cdf), "uniform").statistic)
    return distances


def assert_matches_quadrature(result, names, log_density, axes):
    """With 1000 effective draws, exact ones exceed the limit in about 0.2% of runs."""
    distances = compute_ks_distances(log_density, axes, [result["posterior"][name] for name in names])
    assert max(distances) < 0.06

"""Generalized covariances on each supported type of grid."""

import numpy as np

from smoothda.generalized import Generalized

UNIFORM_AXIS = np.arange(7) * 2 * np.pi / 7
NONUNIFORM_AXIS = np.array([0.0, 0.3, 1.1, 1.2, 2.5, 4.0, 5.5])
GENERALIZED_COVARIANCES = {
    "uniform": Generalized(0.4, 0.7, UNIFORM_AXIS, period=2 * np.pi),
    "non-periodic": Generalized(0.4, 0.7, UNIFORM_AXIS),
    "nonuniform": Generalized(0.4, 0.7, NONUNIFORM_AXIS, period=2 * np.pi),
    "uniform 2-D": Generalized(0.4, 0.7, UNIFORM_AXIS, np.arange(4), period=(2 * np.pi, 4)),
    "nonuniform 2-D": Generalized(0.4, 0.7, NONUNIFORM_AXIS, UNIFORM_AXIS[:4], period=(2 * np.pi, None)),
    "two points": Generalized(0.4, 0.7, [0, 1], period=2),
    "scattered": Generalized.scattered(0.4, 0.7, np.random.default_rng(0).uniform(0, 4, (12, 2))),
}

"""The hyperpriors of section 3.4 of Simandoux, Kantas and Crisan, in the sampler's coordinates.

    α ~ U[1, 4]         ρ0 | α ~ U[0.01, 5(α - 1)⁻²]    σ², ζ ~ IG(1, 1)      γ ~ IG(5, 5)
    ψ ~ U[0, π/2]       μ1, μ2 ~ U[-½, ½]               ρ1, τ² ~ U[0, 100]

A chain's position contains ψ and μ untransformed, log(α - 1), and the logarithms of the others. The transform
of α removes the funnel that the support of ρ0 creates at α = 1, where a random walk in α can stall.
"""

import math
from typing import NamedTuple

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached
from smoothda.models.advection_diffusion.spectrum import (
    ALPHA,
    GAMMA,
    MU1,
    MU2,
    PSI,
    RHO0,
    RHO1,
    SIGMA2,
    TAU2,
    ZETA,
)

ALPHA_MIN = 1.0
ALPHA_MAX = 4.0
RHO0_MIN = 0.01
_RHO0_MAX_FACTOR = 5.0
_GAMMA_SHAPE = 5.0
_GAMMA_SCALE = 5.0
_TAU2_MAX = 100.0

#: The starting values of the paper's section 4.2.
PUBLISHED_INITIAL_VALUES = {
    "alpha": 2.0,
    "rho0": 0.2,
    "sigma2": 0.1,
    "zeta": 0.25,
    "rho1": 0.2,
    "gamma": 1.0,
    "psi": 0.3,
    "mu1": 0.0,
    "mu2": 0.0,
    "tau2": 0.005,
}


class Hyperpriors(NamedTuple):
    """The configurable parameters of the paper's hyperpriors.

    Parameters
    ----------
    shape, scale : float
        The parameters of the inverse gamma prior of σ² and of ζ.
    rho1_max : float
        The upper bound of the uniform prior of ρ1.
    psi_min, psi_max : float
        The bounds of the uniform prior of ψ.
    """

    shape: float = 1.0
    scale: float = 1.0
    rho1_max: float = 100.0
    psi_min: float = 0.0
    psi_max: float = math.pi / 2


@compile_cached
def convert_to_parameter(index: int, position: float) -> float:
    """Convert the sampler coordinate `position` to the value of the parameter at `index`."""
    if index in (PSI, MU1, MU2):
        return position
    return ALPHA_MIN + math.exp(position) if index == ALPHA else math.exp(position)


def convert_to_position(index: int, parameter: float) -> float:
    """Convert the value of the parameter at `index` to its sampler coordinate."""
    if index in (PSI, MU1, MU2):
        return parameter
    return math.log(parameter - ALPHA_MIN) if index == ALPHA else math.log(parameter)


@compile_cached
def compute_log_hyperprior(index: int, theta: Floats, position: float, hyperpriors: Hyperpriors) -> float:
    """Return the log prior density of the parameter at `index` in sampler coordinates, up to a constant.

    For a log-transformed parameter, `position` is also the log of the Jacobian.
    """
    value = theta[index]
    if index == ALPHA:
        return position if ALPHA_MIN < value <= ALPHA_MAX else -math.inf
    if index == RHO0:
        # The normaliser depends on α. Without it, α's prior would be improper at 1.
        support_width = _RHO0_MAX_FACTOR / (theta[ALPHA] - ALPHA_MIN) ** 2 - RHO0_MIN
        return position - math.log(support_width) if 0 <= value - RHO0_MIN <= support_width else -math.inf
    if index in (SIGMA2, ZETA):
        return -hyperpriors.shape * position - hyperpriors.scale / value
    if index == GAMMA:
        return -_GAMMA_SHAPE * position - _GAMMA_SCALE / value
    if index == RHO1:
        return position if value <= hyperpriors.rho1_max else -math.inf
    if index == TAU2:
        return position if value <= _TAU2_MAX else -math.inf
    if index == PSI:
        return 0.0 if hyperpriors.psi_min <= value <= hyperpriors.psi_max else -math.inf
    return 0.0

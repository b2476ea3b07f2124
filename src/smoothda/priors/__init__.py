"""Priors on a state, and hyperpriors on their parameters."""

from smoothda.priors.differences import DifferencePrior
from smoothda.priors.gaussian import GaussianPrior
from smoothda.priors.heavy_tailed import HeavyTailedPrior
from smoothda.priors.hyperpriors import InverseGamma, Uniform
from smoothda.priors.joint import JointPrior
from smoothda.priors.matern import MaternPrior
from smoothda.priors.power_law import PowerLawPrior
from smoothda.priors.scattered_matern import ScatteredMaternPrior

__all__ = [
    "DifferencePrior",
    "GaussianPrior",
    "HeavyTailedPrior",
    "InverseGamma",
    "JointPrior",
    "MaternPrior",
    "PowerLawPrior",
    "ScatteredMaternPrior",
    "Uniform",
]

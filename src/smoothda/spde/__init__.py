"""Inference for the advection-diffusion SPDE on a completely observed torus."""

from smoothda.spde.hyperpriors import Hyperpriors
from smoothda.spde.posterior import ParameterPosterior

__all__ = ["Hyperpriors", "ParameterPosterior"]

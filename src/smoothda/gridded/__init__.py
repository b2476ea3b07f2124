"""Inference for the advection-diffusion model, on complete periodic grids and on data files with gaps."""

from smoothda.gridded.fitting import fit
from smoothda.gridded.io.reader import read
from smoothda.spde.hyperpriors import Hyperpriors
from smoothda.spde.posterior import ParameterPosterior

__all__ = ["Hyperpriors", "ParameterPosterior", "fit", "read"]

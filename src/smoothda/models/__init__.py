"""The dynamical models."""

from smoothda.models.advection_diffusion.model import AdvectionDiffusion
from smoothda.models.conditioned_diffusion import ConditionedDiffusion
from smoothda.models.linear_spde import LinearSPDE
from smoothda.models.lorenz96 import Lorenz96
from smoothda.models.navier_stokes.flow import NavierStokes

__all__ = ["AdvectionDiffusion", "ConditionedDiffusion", "LinearSPDE", "Lorenz96", "NavierStokes"]

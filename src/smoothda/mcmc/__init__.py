"""Markov kernels, one per module, and the driver that runs them."""

from smoothda.mcmc.adaptive import AdaptiveMetropolis
from smoothda.mcmc.diagnostics import Convergence, summarise
from smoothda.mcmc.differences.kernel import DifferenceGibbs
from smoothda.mcmc.driver import sample
from smoothda.mcmc.gibbs import MetropolisWithinGibbs
from smoothda.mcmc.hamiltonian.kernel import Hamiltonian
from smoothda.mcmc.independence import Independence
from smoothda.mcmc.informed.kernel import Informed
from smoothda.mcmc.kernel_selection import posterior
from smoothda.mcmc.pcn import PCN
from smoothda.mcmc.random_walk import RandomWalk
from smoothda.mcmc.result_assembly import acceptance
from smoothda.mcmc.tempered import Tempered

__all__ = [
    "PCN",
    "AdaptiveMetropolis",
    "Convergence",
    "DifferenceGibbs",
    "Hamiltonian",
    "Independence",
    "Informed",
    "MetropolisWithinGibbs",
    "RandomWalk",
    "Tempered",
    "acceptance",
    "posterior",
    "sample",
    "summarise",
]

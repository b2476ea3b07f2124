"""Cost functions and their minimisers."""

from smoothda.variational.fourdvar import four_d_var, multistart
from smoothda.variational.laplace import Laplace
from smoothda.variational.onsager_machlup import local_minima, most_likely_path

__all__ = ["Laplace", "four_d_var", "local_minima", "most_likely_path", "multistart"]

"""Replications of three works on smoothness in data assimilation, and their methods."""

from importlib.metadata import version

__version__ = version("smoothda")

"""Exceptions and warnings that several algorithms raise."""

from typing import Any


class NotConvergedError(RuntimeError):
    """A minimiser or a Markov chain stopped before it met its convergence criterion.

    Parameters
    ----------
    message : str
        A description of the unmet criterion.
    result : object, optional
        The partial result, of the algorithm's return type. It is stored as the attribute `result`, which is
        None only if no partial result exists.
    """

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class SeparatedChainsError(NotConvergedError):
    """Chains stay in different regions, so that more iterations of their kernel would not help."""


class CollapseWarning(RuntimeWarning):
    """A particle filter has collapsed or diverged from the data, so its spread underestimates its error."""

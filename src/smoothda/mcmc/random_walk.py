"""The random walk u' = u + sC^½ξ, for comparison: its acceptance rate falls as the mesh is refined."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.pcn import PCN
from smoothda.problem import InverseProblem


class RandomWalk(PCN):
    """A kernel for `sample`: the random walk whose steps have the prior's covariance.

    Parameters
    ----------
    problem : InverseProblem
        The problem to sample. It must have no free hyperparameters.
    step : float, optional
        The step size s. It is tuned during burn-in if not given.
    start : array of the state's shape, optional
        The initial state. By default chains start from prior draws.
    track : mapping, optional
        The name and the flat index of each coordinate to record. By default there are eight.
    """

    def __init__(
        self,
        problem: InverseProblem,
        step: float | None = None,
        start: ArrayLike | None = None,
        track: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(problem, step, start=start, track=track)
        if self.hierarchy.free_names:
            raise ValueError(
                f"RandomWalk requires fixed hyperparameters, got free {self.hierarchy.free_names}"
            )

    def _propose_whitened(self, stream: RandomStream, whitened: Floats, step: float) -> tuple[Floats, float]:
        proposal = whitened + step * stream.draw_normals(len(whitened))
        return proposal, 0.5 * float(whitened @ whitened - proposal @ proposal)

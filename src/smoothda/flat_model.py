"""A user's forward model as a function of the flat state."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.layout import StateLayout
from smoothda.forward import ForwardModel, Linearisation, find_linearise


@dataclass(frozen=True)
class FlatModel:
    """`forward` receives a copy of the state in `layout`, because it may modify its arguments."""

    forward: ForwardModel
    layout: StateLayout

    def __call__(self, state: Floats) -> Any:
        return self.layout.call_function(self.forward, state)

    def linearise(self, state: Floats) -> Linearisation:
        match self.layout.call_function(find_linearise(self.forward), state):
            case (prediction, tangent, adjoint) if callable(adjoint):
                pass
            case (prediction, adjoint) if callable(adjoint):
                tangent = None
            case _:
                raise TypeError(
                    "linearise must return (prediction, tangent, adjoint) or (prediction, adjoint), "
                    "where the tangent and the adjoint are functions"
                )

        def apply_adjoint(cotangent: Floats) -> Floats:
            state_cotangent = np.zeros(len(state))
            self.layout.write_values(state_cotangent, "the adjoint's output", adjoint(cotangent))
            return state_cotangent

        return Linearisation(
            prediction, tangent and partial(self.layout.call_function, tangent), apply_adjoint
        )

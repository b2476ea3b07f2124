"""A forward model whose solves run on a `concurrent.futures` executor.

The samplers stay in the calling process, and only arrays travel. An executor does not say which worker
takes a task, so a task must be able to run on any of them. A worker keeps the model and its last
linearisations, and receives or recomputes them if it lacks them.
"""

import copy
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache
from typing import Any

import numpy as np
lazy import cloudpickle

from smoothda._utils.arrays import Floats
from smoothda._utils.threads import limit_blas_threads
from smoothda.flat_model import FlatModel
from smoothda.forward import Linearisation, find_linearise

_CACHED_LINEARISATION_COUNT = 4  # one for each of the default chains
#: Thread-local, so that the workers of a thread pool have separate copies of the model too.
_worker_memory = threading.local()

#: Maps a prediction and its state to the gradient of half the misfit with respect to the prediction.
type _CotangentFunction = Callable[[Any, Floats], Floats]


class _WorkerModel:
    def __init__(self, model: FlatModel, compute_cotangent: _CotangentFunction | None) -> None:
        self.predict = model
        self._compute_cotangent = compute_cotangent
        self._linearise = lru_cache(_CACHED_LINEARISATION_COUNT)(
            lambda content: model.linearise(np.frombuffer(content))
        )

    def linearise(self, state: Floats) -> tuple[Any, bool, Floats, Any]:
        """Return the prediction, whether there is a tangent, and the misfit's cotangent and gradient.

        The gradient is nearly always the next request, which another worker might receive.
        """
        assert self._compute_cotangent is not None
        prediction, tangent, adjoint = self._linearise(state.tobytes())
        prediction = copy.deepcopy(prediction)
        cotangent = self._compute_cotangent(prediction, state)
        gradient = adjoint(cotangent.copy()) if np.isfinite(cotangent).all() else None
        return prediction, tangent is not None, cotangent, gradient

    def apply_derivative(self, state: Floats, name: str, vector: Floats) -> Any:
        return getattr(self._linearise(state.tobytes()), name)(vector)


@limit_blas_threads
def _run_task(model_id: str, pickled_model: bytes | None, method_name: str, *arguments: Any) -> list[Any]:
    """Return a list of the method's result, or an empty list if this worker needs `pickled_model`."""
    if getattr(_worker_memory, "model_id", None) != model_id:
        if pickled_model is None:
            return []
        _worker_memory.model = _WorkerModel(*cloudpickle.loads(pickled_model))
        _worker_memory.model_id = model_id
    # A copy, because a thread pool returns a reference, and the model may reuse its output buffer.
    return [copy.deepcopy(getattr(_worker_memory.model, method_name)(*arguments))]


class RemoteModel:
    """`model` on the workers of `executor`."""

    def __init__(self, model: FlatModel, compute_cotangent: _CotangentFunction, executor: Executor) -> None:
        self._executor = executor
        self._model_id = uuid.uuid4().hex
        try:
            self._pickled_model = cloudpickle.dumps(
                (model, find_linearise(model.forward) and compute_cotangent)
            )
        except Exception as error:
            raise TypeError(
                f"workers need a copy of the forward model, which cannot be pickled ({error}): open its "
                "files and connections inside the function, or use threads"
            ) from error

    def _call_method(self, *arguments: Any) -> Any:
        outputs = self._executor.submit(_run_task, self._model_id, None, *arguments).result()
        if not outputs:
            outputs = self._executor.submit(
                _run_task, self._model_id, self._pickled_model, *arguments
            ).result()
        return outputs[0]

    def __call__(self, state: Floats) -> Any:
        return self._call_method("predict", state)

    def linearise(self, state: Floats) -> Linearisation:
        prediction, has_tangent, misfit_cotangent, gradient = self._call_method("linearise", state)

        def apply_tangent(perturbation: Floats) -> Any:
            return self._call_method("apply_derivative", state, "tangent", perturbation)

        def apply_adjoint(cotangent: Floats) -> Any:
            if np.array_equal(cotangent, misfit_cotangent):
                return gradient.copy()
            return self._call_method("apply_derivative", state, "adjoint", cotangent)

        return Linearisation(prediction, apply_tangent if has_tangent else None, apply_adjoint)

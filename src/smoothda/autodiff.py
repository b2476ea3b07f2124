"""Forward models whose adjoint comes from JAX or PyTorch. Each library is imported only when it is used."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
lazy import jax
lazy import torch

from smoothda._utils.arrays import Floats
from smoothda.forward import Linearisation


def _call_with_inputs(function: Callable[..., Any], inputs: Any) -> Any:
    return function(**inputs) if isinstance(inputs, dict) else function(inputs)


class JaxModel:
    """A forward model written in JAX. It is compiled, and runs in double precision.

    Parameters
    ----------
    function : callable
        Maps a state to the predictions. It must support `jax.jit` and reverse-mode differentiation.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._predict = jax.jit(function)
        self._linearise = jax.jit(lambda inputs: jax.vjp(partial(_call_with_inputs, function), inputs))
        self._apply_pullback = jax.jit(lambda pullback, cotangent: pullback(cotangent)[0])

    def __call__(self, state: Floats | None = None, /, **blocks: Any) -> Floats:
        with jax.enable_x64():
            return np.asarray(_call_with_inputs(self._predict, blocks or state))

    def linearise(self, state: Floats | None = None, /, **blocks: Any) -> Linearisation:
        """Return the prediction and the adjoint at `state`, or at the `blocks` of a `JointPrior`."""
        with jax.enable_x64():
            output, pullback = self._linearise(blocks or state)
            prediction = np.asarray(output)

        def apply_adjoint(cotangent: Floats) -> Any:
            with jax.enable_x64():
                cotangent = cotangent.reshape(prediction.shape).astype(prediction.dtype)
                return jax.tree.map(np.asarray, self._apply_pullback(pullback, cotangent))

        return Linearisation(prediction, None, apply_adjoint)


class TorchModel:
    """A forward model written in PyTorch.

    Parameters
    ----------
    function : callable
        Maps a state tensor to a tensor of predictions. A `torch.nn.Module` receives the state with the type
        and on the device of its parameters. Any other function receives it in double precision on the CPU.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        parameters = function.parameters() if isinstance(function, torch.nn.Module) else iter(())
        self._template = next(parameters, torch.empty(0, dtype=torch.float64))

    def __call__(self, state: Floats | None = None, /, **blocks: Any) -> Floats:
        return self.linearise(state, **blocks).prediction

    def linearise(self, state: Floats | None = None, /, **blocks: Any) -> Linearisation:
        """Return the prediction and the adjoint at `state`, or at the `blocks` of a `JointPrior`."""
        with torch.enable_grad():
            leaves = [
                self._template.new_tensor(values, requires_grad=True)
                for values in list(blocks.values()) or [state]
            ]
            # The function may modify an argument in place, which a leaf of the graph does not allow.
            tensors = [leaf.clone() for leaf in leaves]
            try:
                output = _call_with_inputs(
                    self._function, dict(zip(blocks, tensors, strict=False)) or tensors[0]
                )
            except torch.linalg.LinAlgError as error:
                raise np.linalg.LinAlgError(str(error)) from error

        def apply_adjoint(cotangent: Floats) -> Any:
            weights = output.new_tensor(cotangent).reshape(output.shape)
            gradients = torch.autograd.grad(
                output, leaves, weights, retain_graph=True, materialize_grads=True
            )
            arrays = [gradient.numpy(force=True) for gradient in gradients]
            return dict(zip(blocks, arrays, strict=False)) or arrays[0]

        return Linearisation(output.numpy(force=True), None, apply_adjoint)

"""Checkpoints: one file per chain, which is resumed only if the present model reproduces it.

A file's name is a digest of the settings, the kernel's source code and a short probe chain. That chain can
miss a difference between two models, so the file also holds the model's output at states in and around the
whole chain. They are evaluated again before resuming, within a tolerance that allows for another processor.

Checkpoints are pickles, so resume only from directories that you trust.
"""

import hashlib
import itertools
import json
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.files import write_atomically
from smoothda._utils.sources import PACKAGES, compute_source_digest
from smoothda.mcmc.chain import Chain
from smoothda.mcmc.kernel import Kernel

_PROBE_STEP_COUNT = 24
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SIGNATURE_TOLERANCE = 1e-8  # relative
_MAX_REFERENCE_STATE_COUNT = 64  # for each chain
_MAX_REFERENCE_FLOAT_COUNT = 2**22
type _ArraysByIterations = dict[tuple[int, ...], Floats]


def _summarise_probe_chain(kernel: Kernel) -> list[str]:
    step_count = getattr(kernel, "probe_steps", _PROBE_STEP_COUNT)
    chain = Chain(kernel, seed=0, index=0, burn_in=step_count // 2, thin=1, stored_state_count=0)
    chain.extend(step_count)
    chain.advance(kernel, step_count)
    mean, _ = chain.compute_moments()
    if not hasattr(kernel, "compute_signature"):
        # Nothing else identifies the model, so every bit counts.
        return [hashlib.sha256(chain.trace.tobytes() + mean.tobytes()).hexdigest()]
    # Rounded, so that processors agree.
    return [f"{value:.2e}" for value in (*np.abs(chain.trace).sum(axis=0), np.abs(mean).sum())]


def _compute_fingerprint(kernel: Kernel, settings: dict[str, Any]) -> str:
    module_names = [class_.__module__ for class_ in (Chain, *type(kernel).__mro__)]
    source_digest = compute_source_digest(*(name for name in module_names if name.split(".")[0] in PACKAGES))
    description = json.dumps([settings, source_digest, _summarise_probe_chain(kernel)], sort_keys=True)
    return hashlib.sha256(description.encode()).hexdigest()[:20]


def _build_reference_fields(chain: Chain) -> _ArraysByIterations:
    """Return states of `chain`, and points beyond them, keyed by the iterations that define them."""
    fields = chain.reference_states.fields_by_count | {chain.iteration_count: chain.state.field}
    # The chain also depends on the model where it rejected proposals, as where the solves failed.
    extrapolations: _ArraysByIterations = {
        (first, second): 2 * fields[second] - fields[first] for first, second in itertools.pairwise(fields)
    }
    return {**{(iteration,): field for iteration, field in fields.items()}, **extrapolations}


class ChainCheckpoints:
    """The checkpoint files of one run of `kernel` in `directory`."""

    def __init__(self, directory: Path, kernel: Kernel, settings: dict[str, Any], chain_count: int) -> None:
        self._compute_signature: Any = getattr(kernel, "compute_signature", None)
        #: How many states each chain must retain for verification.
        self.reference_state_count = 0
        if self._compute_signature:
            affordable_count = _MAX_REFERENCE_FLOAT_COUNT // getattr(kernel, "field_size", 1)
            self.reference_state_count = min(max(affordable_count, 2), _MAX_REFERENCE_STATE_COUNT) // 2

        fingerprint = _compute_fingerprint(kernel, settings)
        # Another model's files with this fingerprint are left in place.
        for variant in itertools.count():
            self._paths = [
                directory / f"{fingerprint}-{variant}-{index}.chain" for index in range(chain_count)
            ]
            contents = [read_checkpoint(path) for path in self._paths]
            if all(self._is_reproduced(*content) for content in contents if content):
                break
        #: None for a chain that has no checkpoint.
        self.restored_chains: list[Chain | None] = [content and content[0] for content in contents]
        #: For each chain, the signature of each reference state.
        self._signatures: list[_ArraysByIterations] = [content[1] if content else {} for content in contents]

    def _is_reproduced(self, chain: Chain, signatures: _ArraysByIterations) -> bool:
        return not self._compute_signature or all(
            len(signature := self._compute_signature(field)) == len(signatures[key])
            and np.allclose(signature, signatures[key], rtol=_SIGNATURE_TOLERANCE, atol=0, equal_nan=True)
            for key, field in _build_reference_fields(chain).items()
        )

    def write_chains(self, chains: list[Chain]) -> None:
        for index, (path, chain) in enumerate(zip(self._paths, chains, strict=True)):
            known = self._signatures[index]
            fields = _build_reference_fields(chain) if self._compute_signature else {}
            self._signatures[index] = {
                key: known[key] if key in known else self._compute_signature(field)
                for key, field in fields.items()
            }
            write_checkpoint(path, (chain, self._signatures[index]))


def write_checkpoint(path: Path, state: Any) -> None:
    """Write the pickled `state` to `path` atomically, prefixed by its SHA-256 checksum."""
    payload = pickle.dumps(state)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)


def read_checkpoint(path: Path) -> Any:
    """Return the object stored at `path`, or None if the file is missing or its checksum does not match."""
    if not path.exists():
        return None
    content = path.read_bytes()
    payload = content[_CHECKSUM_BYTES:]
    if hashlib.sha256(payload).digest() != content[:_CHECKSUM_BYTES]:
        warnings.warn(f"checkpoint {path} is corrupt (checksum mismatch); recomputing it", stacklevel=2)
        return None
    return pickle.loads(payload)

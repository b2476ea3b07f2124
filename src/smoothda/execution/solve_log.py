"""A file of a set-up's solves, from which an interrupted set-up is replayed.

The mode search and the warm-up are deterministic functions of the model's outputs. So they resume at any
solve, and need no checkpoint format of their own.
"""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from smoothda._utils.arrays import GIB, Floats

MAX_LOG_BYTES = 2 * GIB
_COMMIT_SECONDS = 1.0
_REFERENCE_INTERVAL = 64  # one prediction in so many is stored with its state, for verification
_MAX_VERIFIED_COUNT = 16
_TOLERANCE = 1e-8  # relative


class SolveLog:
    """The solves in the SQLite file `path`. They are discarded unless `predict` reproduces a sample."""

    def __init__(self, path: Path, predict: Callable[[Floats], Floats]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._lock = threading.Lock()
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.execute("CREATE TABLE IF NOT EXISTS solves (key PRIMARY KEY, output, state)")
        references = self._database.execute("SELECT state, output FROM solves WHERE state NOTNULL").fetchall()
        for state, output in references[:: len(references) // _MAX_VERIFIED_COUNT + 1]:
            prediction = predict(np.frombuffer(state))
            if not np.allclose(prediction, np.frombuffer(output), _TOLERANCE, atol=0, equal_nan=True):
                self._database.execute("DELETE FROM solves")
                break
        self._replayable_keys = {key for (key,) in self._database.execute("SELECT key FROM solves")}
        self._byte_count = path.stat().st_size
        self._prediction_count = 0
        self._commit_time = time.monotonic()

    def replay_or_compute(self, kind: str, inputs: list[Floats], compute: Callable[[], Floats]) -> Floats:
        """Return the stored output of the solve `kind` at `inputs`, or store and return `compute()`."""
        key = hashlib.sha256(b"".join([kind.encode(), *(array.tobytes() for array in inputs)])).digest()
        if key in self._replayable_keys:
            with self._lock:
                (content,) = self._database.execute(
                    "SELECT output FROM solves WHERE key = ?", [key]
                ).fetchone()
            return np.frombuffer(content).copy()
        output = compute()
        with self._lock:
            is_reference = kind == "forward" and self._prediction_count % _REFERENCE_INTERVAL == 0
            self._prediction_count += kind == "forward"
            self._byte_count += output.nbytes + is_reference * inputs[0].nbytes
            if self._byte_count < MAX_LOG_BYTES:
                row = key, output.tobytes(), inputs[0].tobytes() if is_reference else None
                self._database.execute("INSERT OR IGNORE INTO solves VALUES (?, ?, ?)", row)
            if time.monotonic() > self._commit_time + _COMMIT_SECONDS:
                self._database.commit()
                self._commit_time = time.monotonic()
        return output

    def close(self, delete: bool) -> None:
        self._database.commit()
        self._database.close()
        if delete:
            self._path.unlink(missing_ok=True)

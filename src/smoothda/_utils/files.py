"""Atomic file writes: a kill or a full disk never leaves a partial file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block exits without an exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary_file
        with temporary_file.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_file.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"could not write {path}: {error.strerror or error}") from error
    finally:
        temporary_file.unlink(missing_ok=True)

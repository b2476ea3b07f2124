"""The log file of a workflow step."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def redirect_to_log(path: str) -> Iterator[None]:
    """Send output to `path`. An exception leaves its traceback there and its message on the terminal."""
    with open(path, "w", encoding="utf-8", buffering=1) as log:
        try:
            with redirect_stdout(log), redirect_stderr(log):
                yield
        except Exception as error:
            try:
                traceback.print_exc(file=log)
            finally:
                sys.exit(f"{type(error).__name__}: {error}")

"""Printing to a reader who may have left, as `head` does. That must change neither the work nor the exit status."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO


def to_stdout(pieces: Iterable[str]) -> None:
    """Print text as it is."""
    _write(sys.stdout, pieces)


def to_stderr(lines: Iterable[str]) -> None:
    """Print lines beside the result."""
    _write(sys.stderr, (f"{line}\n" for line in lines))


def _write(stream: TextIO, pieces: Iterable[str]) -> None:
    try:
        stream.writelines(pieces)
        stream.flush()
    except BrokenPipeError:
        # Python flushes the stream again on exit, and would fail again.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, stream.fileno())
        os.close(nowhere)

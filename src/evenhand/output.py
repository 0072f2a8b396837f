"""Writing files so that a failure never leaves half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenhand.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended well."""
    given = Path(path)
    if given.exists() and not given.is_file() and not given.is_dir():
        yield given  # A pipe or a device is written to, never replaced.
        return
    target = given.resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}.{target.name}")
    try:
        yield scratch
        with scratch.open("ab") as written:
            os.fsync(written.fileno())
        if target.is_file():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Choose another path.') from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def json_text(value: object, *, indent: int | None = None) -> str:
    """Strict JSON: a NaN that reaches this point is a fault, not a number to publish."""
    return json.dumps(value, allow_nan=False, indent=indent) + "\n"

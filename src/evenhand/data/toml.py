"""Reading the TOML files that users write."""

import tomllib
from pathlib import Path

from evenhand.errors import InputError
from evenhand.output import PathLike
from evenhand.parts import Json


def read_toml(path: PathLike) -> Json:
    """A file's tables, or an error with the line."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror}. Check the path.') from error
    except UnicodeError as error:
        raise InputError(f'"{path}" is not UTF-8 text, as TOML must be. Save it as UTF-8.') from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'"{path}" is not valid TOML: {error}. Text needs straight quotes, and numbers a decimal point. Retype a '
            "line that was pasted, as it may hold no-break spaces."
        ) from error

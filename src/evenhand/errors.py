"""The exceptions that users catch, and the phrases that their messages share."""

import difflib
import importlib
from collections.abc import Iterable, Mapping
from types import ModuleType


class EvenhandError(Exception):
    """The base of every error that Evenhand raises on purpose."""


class InputError(EvenhandError, ValueError):
    """The data or the settings cannot be used. The message names the cause and the fix."""


class NotCertifiedError(EvenhandError, ValueError):
    """The data cannot support a mitigator's limit.

    Attributes
    ----------
    tolerance : float or None
        The strictest limit that it can support, in the terms that were asked for.
    rows_needed : int or None
        About how many rows would support the limit that was asked for.
    """

    def __init__(self, message: str, tolerance: float | None = None, rows_needed: int | None = None) -> None:
        super().__init__(message)
        self.tolerance, self.rows_needed = tolerance, rows_needed


class MissingExtraError(EvenhandError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}, which is not installed. Install the "{extra}" extra: pip install "evenhand[{extra}]"'
        ) from error


def option(name: str, value: object) -> str:
    """Spell a setting for both interfaces, so that an error's fix can be pasted into either."""
    flag = "--" + name.replace("_", "-")
    if isinstance(value, Mapping):
        listed = {key: v if isinstance(v, list) else [v] for key, v in value.items()}
        listed = {key: [",".join(map(str, v))] for key, v in listed.items()} if name == "bins" else listed
        typed = [f"{key}={one}" for key, values in listed.items() for one in values]
    else:
        typed = [] if value is True else [str(value)]
    words = [text if text.translate(_HARMLESS).isalnum() else f'"{text}"' for text in typed]
    return f"{' '.join(f'{flag} {word}' for word in words) or flag} (in Python, {name}={value!r})"


_HARMLESS = str.maketrans("=,._-", "aaaaa")


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items as prose, and count those past `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(items: Iterable[object], most: int = 8) -> str:
    """A `listing` of the user's own names or values."""
    return listing((f'"{item}"' for item in items), most)


def plural(count: float, one: str, many: str = "") -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def closest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest names, or all of them when none is near."""
    names = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(wrong.casefold(), names, n=3, cutoff=0.6)
    if near:
        return f"The closest {'is' if len(near) == 1 else 'are'} {quoted(names[name] for name in near)}."
    return f"The choices are {quoted(names.values(), 20)}." if names else "There are none."

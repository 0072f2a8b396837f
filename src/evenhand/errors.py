"""The exceptions that users catch, and the phrases that their messages share."""

import difflib
import importlib
import shlex
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any


class EvenhandError(Exception):
    """The base of every error that Evenhand raises on purpose."""


class InputError(EvenhandError, ValueError):
    """The data or the settings cannot be used. The message names the cause and the fix."""


class NoRowsError(InputError):
    """A table is well formed, and has no rows."""


class NobodyLeftError(InputError):
    """A table has rows, and the options leave out every one: for lack of `column`, or else by a condition."""

    def __init__(self, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.column = column


class OverwriteError(InputError):
    """An output would replace a file that is needed."""


class UnknownOptionError(InputError, TypeError):
    """A function was given an option that it does not have, or cannot honour."""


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
    return f"{flags(name, value)} (in Python, {name}={value!r})"


def flags(name: str, value: object) -> str:
    """Spell a setting for the command line."""
    flag = "--" + name.replace("_", "-")
    if value is True:
        return flag
    if not isinstance(value, Mapping):
        return f"{flag} {shell_word(str(value))}"
    pairs = []
    for column, given in value.items():
        values = given if isinstance(given, list) else [given]
        if name in ("bins", "one_of") or not values:
            values = [",".join(map(str, values))]
        pairs += [f"{column}={one}" for one in values]
    return " ".join(f"{flag} {shell_word(pair)}" for pair in pairs)


def shell_word(text: str) -> str:
    """A word as it must be typed in a shell."""
    if text.translate(_HARMLESS).isalnum():
        return text
    # Double quotes suit every shell, Windows' too, unless the text holds something that they would expand.
    return shlex.quote(text) if set(text) & set('"$`\\!') else f'"{text}"'


_HARMLESS = str.maketrans("=,._-", "aaaaa")


def listing(items: Iterable[Any], most: int = 8, name: Callable[[Any], str] = str) -> str:
    """Join items as prose, each by its `name`, and count those past `most`."""
    listed = list(items)
    words = [name(item) for item in listed[:most]]
    if len(listed) > most:
        words.append(f"{len(listed) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(items: Iterable[object], most: int = 8) -> str:
    """A `listing` of the user's own names or values."""
    return listing((f'"{item}"' for item in items), most)


def plural(count: float, one: str, many: str = "") -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def percentage_points(share: float) -> str:
    """A limit on a difference of shares: "1 point", "2.5 points"."""
    number = f"{100 * share:g}"
    return f"{number} {'point' if number == '1' else 'points'}"


def closest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest names, or all of them when none is near."""
    names = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(wrong.casefold(), names, n=3, cutoff=0.6)
    if near:
        return f"The closest {'is' if len(near) == 1 else 'are'} {quoted(names[name] for name in near)}."
    return f"The choices are {quoted(names.values(), 20)}." if names else "There are none."

"""Keeping the password in a database's address out of everything that is shown or stored."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import unquote, unquote_plus

HIDDEN = "***"
_SCHEME = r"[A-Za-z][\w+.:-]+://"
# People paste passwords unescaped, so each pattern takes the longest stretch that could be one.
_IN_USER_PART = re.compile(rf"{_SCHEME}(?!/)[^:]*:(.*)@", re.DOTALL)
_IN_QUERY = re.compile(r"[?&;][\w.-]*(?:pass|pwd|secret|token|key)[\w.-]*=(.*)", re.DOTALL | re.IGNORECASE)


def is_address(place: object) -> bool:
    """Whether this is text such as postgresql://host/db, and so no path."""
    return isinstance(place, str) and re.match(_SCHEME, place.lstrip()) is not None


def redacted(address: str) -> str:
    """An address without its password, whether that is in the user part or the query. A path stays as it is.

    Examples
    --------
    >>> redacted("postgresql://ana:p@ss/word@db.example/loans")
    'postgresql://ana:***@db.example/loans'
    >>> redacted("postgresql://db.example/loans?user=ana&password=a&b")
    'postgresql://db.example/loans?user=ana&password=***'
    """
    for start, end in reversed(_secret_spans(address)):
        address = address[:start] + HIDDEN + address[end:]
    return address


def scrubbed(message: str, address: str) -> str:
    """A driver's message without the password of `address`, or the pieces that a parser may have cut it into.

    Raise the new error outside the `except` block, so that the driver's own is not kept as its context.
    """
    secrets = {address[start:end] for start, end in _secret_spans(address)}
    secrets |= {decode(secret) for secret in secrets for decode in (unquote, unquote_plus)}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, HIDDEN)
    pieces = {piece for secret in secrets for piece in re.findall(r"\w+", secret)}
    for piece in sorted(pieces, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", HIDDEN, message, flags=re.IGNORECASE)
    return message


def without_passwords(message: str, arguments: Iterable[str]) -> str:
    """A message that may quote some of a command's arguments, as given, as a path or in Python's notation."""
    for argument in arguments:
        for start, end in _secret_spans(argument):
            secret = argument[start - 1 : end]  # With its ":" or "=", so that a common word is left alone elsewhere.
            for written in (secret, repr(secret)[1:-1], str(PurePath(secret))):
                message = message.replace(written, secret[0] + HIDDEN) if end > start else message
    return message


def _secret_spans(address: str) -> list[tuple[int, int]]:
    if not re.search(_SCHEME, address):
        return []
    matches = (pattern.search(address) for pattern in (_IN_USER_PART, _IN_QUERY))
    spans = sorted(match.span(1) for match in matches if match)
    if len(spans) == 2 and spans[1][0] <= spans[0][1]:  # They overlap, and either may be the true one.
        return [(spans[0][0], len(address))]
    return spans

"""A result's JSON, a piece at a time, so that a large one is never held as dicts or as one text.

The text is exactly that of `json_text(result.to_dict())`, on which the digests in approvals rest. msgspec writes it
many times as fast, but spells a few numbers and characters differently, and those are respelt here.
"""

import json
import re
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from evenhand.parts import Part, changed, to_bytes, to_plain

_BLOCK = 500
"""The items of a list that are written at once."""
_WINDOW = 1 << 16
"""The bytes that are searched at once. Larger arrays cost more to allocate than to search."""
_NUMBER_CHARACTERS = b"0123456789.e+-"
_ESCAPE = re.compile(rb"\\.")
_BEYOND_ASCII = re.compile(r"[^\x00-~]+")


def json_pieces(part: object) -> Iterator[str]:
    """The JSON of a part and its closing line break, in pieces that are to be joined."""
    long_lists = _long_lists(part) if isinstance(part, Part) else {}
    if not long_lists:
        yield _text(part) + "\n"
        return
    # Each long list is stood in for by a short one, so the serialiser still decides the keys and their order.
    outline = to_plain(changed(part, **dict.fromkeys(long_lists, (None,))))
    items_under = {key: getattr(part, name) for name, key in long_lists.items()}
    for position, (key, value) in enumerate(outline.items()):
        yield ", " if position else "{"
        yield f"{_text(key)}: "
        if key in items_under:
            yield from _list_pieces(items_under[key])
        else:
            yield _text(value)
    yield "}\n"


def _long_lists(part: Part) -> dict[str, str]:
    """The JSON key of each field that holds a long list."""
    fields = zip(part.__struct_fields__, part.__struct_encode_fields__, strict=True)
    return {name: key for name, key in fields if _is_long(getattr(part, name))}


def _is_long(value: object) -> bool:
    return isinstance(value, tuple) and len(value) > _BLOCK


def _list_pieces(items: tuple[object, ...]) -> Iterator[str]:
    for start in range(0, len(items), _BLOCK):
        yield ", " if start else "["
        yield _text(items[start : start + _BLOCK])[1:-1]
    yield "]"


def _text(value: object) -> str:
    try:
        encoded = to_bytes(value)
    except UnicodeEncodeError:  # A file's name may hold bytes that are no text.
        return json.dumps(to_plain(value), allow_nan=False)
    # Each step frees the copy before it. With more alive at once, the allocator returns its pages after every result.
    encoded = b"".join(_with_numbers_respelt(encoded))
    encoded = msgspec.json.format(encoded, indent=0)
    text = encoded.decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def _with_numbers_respelt(text: bytes) -> Iterator[bytes | memoryview]:
    """Some JSON in pieces, with each very small or very large number as Python writes it."""
    view = memoryview(text)
    copied = 0
    for sign in _outside_strings(text, _signs_of_exponent(text)):
        if sign < copied:
            continue
        start = end = sign
        while start and text[start - 1] in _NUMBER_CHARACTERS:
            start -= 1
        while end < len(text) and text[end] in _NUMBER_CHARACTERS:
            end += 1
        yield view[copied:start]
        yield repr(float(text[start:end])).encode()
        copied = end
    yield view[copied:]


def _signs_of_exponent(text: bytes) -> Iterator[int]:
    """Where a digit comes before "e", or ".0000" starts. Arrays find these several times as fast as a pattern does.

    Python gives an exponent, with a sign and two digits, to numbers under 0.0001 and from 1e16.
    """
    for start in range(0, len(text), _WINDOW):
        window = text[start : start + _WINDOW + 4].ljust(min(_WINDOW, len(text) - start) + 4)
        characters = np.frombuffer(window, dtype=np.uint8)
        first, second = characters[:-4], characters[1:-3]
        has_exponent = (first >= ord("0")) & (first <= ord("9")) & (second == ord("e"))
        is_zero = characters == ord("0")
        is_tiny = (first == ord(".")) & is_zero[1:-3] & is_zero[2:-2] & is_zero[3:-1] & is_zero[4:]
        yield from (start + np.flatnonzero(has_exponent | is_tiny)).tolist()


def _outside_strings(text: bytes, positions: Iterable[int]) -> Iterator[int]:
    """Those of some rising positions that have an even number of unescaped quotation marks before them."""
    end_of_escapes = text.rfind(b"\\") + 2
    counted = quotes = 0
    for position in positions:
        escapes = _ESCAPE.findall(text, counted, min(position, end_of_escapes))
        quotes += text.count(b'"', counted, position) - escapes.count(b'\\"')
        counted = position
        if quotes % 2 == 0:
            yield position

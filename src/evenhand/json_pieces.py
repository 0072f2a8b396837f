"""A result's JSON, a piece at a time, so that a large one is never held as dicts or as one text.

The text is exactly that of `json_text(result.to_dict())`, on which the digests in approvals rest. msgspec writes it
many times as fast, but spells a few numbers and characters differently, and those are respelt here.
"""

import json
import re
from collections.abc import Iterator

import msgspec

from evenhand.parts import Part, changed, to_bytes, to_plain

_BLOCK = 500
"""The items of a list that are written at once."""
_SIGNS_OF_EXPONENT = (re.compile(r"e[-+0-9]"), re.compile(r"\.0000"))
"""Python gives an exponent, with a sign and two digits, to numbers under 0.0001 and from 1e16."""
_NUMBER_CHARACTERS = "0123456789.e+-"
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
        text = msgspec.json.format(to_bytes(value), indent=0).decode()
    except UnicodeEncodeError:  # A file's name may hold bytes that are no text.
        return json.dumps(to_plain(value), allow_nan=False)
    text = "".join(_with_numbers_respelt(text))
    if text.isascii() and "\x7f" not in text:
        return text
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def _with_numbers_respelt(text: str) -> Iterator[str]:
    """Some JSON in pieces, with each very small or very large number as Python writes it."""
    signs = sorted(found.start() for pattern in _SIGNS_OF_EXPONENT for found in pattern.finditer(text))
    # In this copy, which is as long, every quotation mark opens or closes a string.
    unescaped = text.replace("\\\\", "__").replace('\\"', "__") if signs and "\\" in text else text
    copied = counted = quotes = 0
    for sign in signs:
        quotes += unescaped.count('"', counted, sign)
        counted = sign
        if quotes % 2 or sign < copied:
            continue
        start = end = sign
        while start and text[start - 1] in _NUMBER_CHARACTERS:
            start -= 1
        while end < len(text) and text[end] in _NUMBER_CHARACTERS:
            end += 1
        yield text[copied:start]
        yield repr(float(text[start:end]))
        copied = end
    yield text[copied:]

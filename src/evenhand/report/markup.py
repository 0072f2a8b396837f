"""Building HTML so that text is escaped unless it is already `Html`."""

import html
import unicodedata


class Html(str):
    """Mark-up that is safe in a page. Joining or formatting it gives a plain string, which would be escaped."""

    __slots__ = ()


def printable(text: str) -> str:
    """Show control characters, so that users' text cannot move the cursor or reorder a line."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)


def escaped(text: str) -> str:
    """Text as mark-up."""
    return text if isinstance(text, Html) else html.escape(printable(text))


def joined(*parts: str) -> Html:
    """One part after another."""
    return Html("".join(map(escaped, parts)))


def tag(name: str, /, *children: str, css: str = "", **attributes: str) -> Html:
    """An element. `css` is its class, an underscore in an attribute's name is a hyphen, and empty ones are left out."""
    given = {"class": css, **attributes}
    written = "".join(f' {key.replace("_", "-")}="{escaped(str(value))}"' for key, value in given.items() if value)
    end = "\n" if name in _ON_THEIR_OWN_LINE else ""
    return Html(f"<{name}{written}>{joined(*children)}</{name}>{end}")


_ON_THEIR_OWN_LINE = frozenset({"p", "li", "div", "tr", "section", "figure", "details", "h1", "h2", "h3", "h4"})

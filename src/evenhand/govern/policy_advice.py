"""An error's advice in a policy's own terms, since a job that has a policy takes few options."""

import ast
import json
import re
import shlex
from collections.abc import Mapping

from evenhand.data.options import OPTIONS, READING, Form, flag_of
from evenhand.errors import listing

_EXAMPLES = {
    Form.TEXT: '{} = "..."',
    Form.FLAG: "{} = true",
    Form.VALUES: '{} = {{ COLUMN = ["VALUE"] }}',
    Form.TAGS: '{} = {{ COLUMN = ";" }}',
    Form.RENAMES: '{} = {{ COLUMN = {{ VALUE = "GROUP" }} }}',
    Form.EDGES: "{} = {{ COLUMN = [25, 40] }}",
}
_OF_A_LOG = ("rank", "first_rank", "k", "request", "relevant", "gain", "completed", "items", "creator")
"""Keys of `[ranking]` that no other job has as options."""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SHELL_WORD = r"""(?:(?:'[^']*'|"[^"]*")+|[\w=,.-]*[\w=])"""
_LITERAL = rf"""(?:{_QUOTED}|[^()'"])+"""


def advised_in(message: str, table: str) -> list[str]:
    """The options that a message names, and that only a policy can give."""
    words = set(re.findall(r"--[a-z-]+", message))
    names = [*OPTIONS, *_OF_A_LOG] if table == "[ranking]" else OPTIONS
    return [name for name in names if flag_of(name) in words and name not in READING]


def for_a_policy(message: str, table: str) -> str:
    """A message with each such option as a line of TOML, and then the table that it goes in."""
    for name in advised_in(message, table):
        message = _with_toml(message, name)
    examples = [_EXAMPLES.get(_form_of(name), "{} = ...").format(name) for name in advised_in(message, table)]
    if examples:
        return f"{message}\nWith a policy, write such options under {table}, as in {listing(examples)}."
    return f"{message}\nWrite it in the policy, under {table}. If that has the key already, add to its value."


def note_for_a_policy(note: str, table: str) -> str:
    """A note on the data, with any such option as a line of TOML."""
    return for_a_policy(note, table).replace("\n", " ") if advised_in(note, table) else note


def _form_of(name: str) -> Form:
    return OPTIONS[name].form if name in OPTIONS else Form.TEXT


def _with_toml(message: str, name: str) -> str:
    """Replace what `errors.option` and `errors.flags` wrote of one option."""
    flag = flag_of(name)

    def from_python(found: re.Match[str]) -> str:
        try:
            return f"{name} = {_toml(ast.literal_eval(found[1]))}"
        except (ValueError, SyntaxError):
            return found[0]

    def from_flags(found: re.Match[str]) -> str:
        values: dict[str, list[str]] = {}
        for word in shlex.split(found[0])[1::2]:
            column, equals, value = word.partition("=")
            if not equals:
                return found[0]
            values.setdefault(column, []).extend(filter(None, [value]))
        return f"{name} = {_toml(values)}"

    message = re.sub(rf"(?:{flag}(?: {_SHELL_WORD})? )+\(in Python, {name}=({_LITERAL})\)", from_python, message)
    if _form_of(name) is Form.VALUES:
        message = re.sub(rf"{flag} {_SHELL_WORD}(?: {flag} {_SHELL_WORD})*", from_flags, message)
    elif _form_of(name) is Form.FLAG:
        message = re.sub(rf"{flag}(?![\w-])", f"{name} = true", message)
    elif _form_of(name) is Form.TEXT:  # Any other word after the flag may be part of the sentence.
        message = re.sub(rf"{flag} (same|opposite)\b", rf'{name} = "\1"', message)
    return message


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_toml(str(key))} = {_toml(one)}" for key, one in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)

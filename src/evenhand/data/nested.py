"""Lists and records inside a cell, which are no group, though one of their fields may be."""

from collections.abc import Iterable

from evenhand.data.tag_option import advice
from evenhand.errors import InputError, quoted


def nested_error(column: str, fields: Iterable[str] = ()) -> InputError:
    """The error for a column of lists, or of records whose `fields` can be named with a dot."""
    dotted = [f"{column}.{field}" for field in fields]
    if dotted:
        return InputError(f'Column "{column}" holds nested values. Name one of its fields: {quoted(dotted)}.')
    return InputError(
        f'Column "{column}" holds nested values, such as lists or records. Give one plain value a row, '
        f"such as one field. If each row lists a person's groups, audit and impact take them as tags: "
        f"{advice(str(column))}."
    )

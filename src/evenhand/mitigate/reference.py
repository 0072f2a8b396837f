"""The group that the others are held against."""

from collections.abc import Sequence
from typing import Any

from evenhand.data.columns import by_column
from evenhand.data.values import fold
from evenhand.errors import InputError, closest
from evenhand.metrics.table import Group, group_name


def reference_place(reference: Any, groups: Sequence[Group]) -> int | None:
    """The reference's place among the groups. None unless every attribute has one, as in an audit."""
    attributes = list(groups[0])
    chosen = {}
    for name, value in by_column("reference", reference, attributes).items():
        levels = {fold(level): level for group in groups if (level := group[name]) is not None}
        if fold(value) not in levels:
            raise InputError(
                f'The reference "{value}" is not a known value of "{name}". {closest(str(value), levels.values())}'
            )
        chosen[name] = levels[fold(value)]
    if len(chosen) < len(attributes):
        return None
    if chosen not in groups:
        raise InputError(f"Nobody is in the reference group, {group_name(chosen)}. Choose one that has people.")
    return groups.index(chosen)

"""Tags on items, such as genres. Each tag's share of the impressions is set against its share of the catalogue."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.interpreting import refuse_synonyms
from evenhand.data.source import Source
from evenhand.data.tag_reading import as_tag_sets, check_tags, tag_keys, with_flags_merged
from evenhand.data.values import natural_order
from evenhand.errors import InputError, plural
from evenhand.metrics.table import Grouping
from evenhand.ranking.tables import Tables, missing_in
from evenhand.stats.bounds import Floats, Ints


def read_item_tags(source: Source, tables: Tables, options: Columns) -> tuple[dict[str, Factor], list[str]]:
    """Each item's set of tags in each attribute, with notes. A blank is no tag, which changes no tag's exposure."""
    columns = Columns(
        groups=tuple(tables.tags),
        tags=tables.tags,
        missing=missing_in(options, list(tables.tags)),
        negative=dict.fromkeys(tables.tags, ("",)),
        same=tables.same_in(list(tables.tags)),
        job=options.job,
    )
    asked = {key: column for name in tables.tags for key, column in tag_keys(columns, name).items()}
    fetched, _ = source.fetch(list(asked.values()))
    keys = {key: fetched[column] for key, column in asked.items()}
    ones = np.ones(len(next(iter(keys.values())).codes))
    cells = with_flags_merged(columns, Cells(keys, {"rows": ones}))
    sets, notes = {}, []
    for name in tables.tags:
        sets[name], on_reading = as_tag_sets(columns, name, cells.keys[name], ones)
        refuse_synonyms(columns, name, sets[name])
        untagged = sets[name].flags(lambda level: level == "[]")
        if sets[name].flags(lambda level: level in (None, "[]")).all():
            raise InputError(f'No item has a tag in "{name}". Check that it is the right column.')
        notes += [*on_reading, *check_tags(columns, name, sets[name], ones)]
        notes.append(
            f'An item counts in full for each of its tags in "{name}", so their impressions do not add up to the '
            f"total. {plural(untagged.sum(), 'item')} of the catalogue had no tag."
        )
    return sets, notes


@dataclass(frozen=True)
class TagGrouping(Grouping):
    """Groups that overlap, of which only `totals` can be taken. `index` is each cell's set of tags."""

    sets_with_tag: Sequence[Sequence[int]]
    sets: int

    @classmethod
    def of_tags(cls, cells: Cells, attribute: str) -> "TagGrouping":
        """One group for each tag in a key whose values are sets."""
        key = cells.keys[attribute]
        with_tag: dict[str, list[int]] = {}
        for position, level in enumerate(key.levels):
            for tag in json.loads(level or "[]"):
                with_tag.setdefault(tag, []).append(position)
        tags = sorted(with_tag, key=natural_order)
        return cls({attribute: Factor.of(tags)}, key.codes, len(tags), [with_tag[tag] for tag in tags], len(key.levels))

    def totals(self, amounts: Floats, within: Ints | None = None, width: int = 1) -> Floats:
        by_set = Grouping({}, self.index, self.sets).totals(amounts, within, width)
        return np.array([by_set[list(sets)].sum(0) for sets in self.sets_with_tag])

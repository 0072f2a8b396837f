"""The catalogue: every item that could be shown, with its creator's groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.groups import as_groups
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.data.source import Source
from evenhand.errors import InputError, plural
from evenhand.ranking.item_tags import read_item_tags
from evenhand.ranking.tables import Tables, open_beside
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats


@dataclass(frozen=True)
class Catalogue:
    """One entry for each item, shown or not."""

    ids: list[str | None]
    keys: Mapping[str, Factor]
    merit: Floats
    creator: Factor | None
    notes: list[str]
    files: Sequence[InputFile]
    account: Account

    @classmethod
    def of(cls, tables: Tables, options: Columns) -> "Catalogue":
        """Read the items, with their creators' groups."""
        if tables.items is None:
            raise InputError("Exposure is judged against the whole catalogue, so give it: --items (in Python, items=).")
        if tables.creators is not None and tables.creator is None:
            raise InputError("Name the column that links items to the table of creators: --creator (creator=).")
        on = None if tables.creators is None else tables.creator
        wanted = [tables.item, *tables.catalogue_columns]
        source = open_beside(tables.items, wanted, replace(options, tags=tables.tags), join=tables.creators, on=on)
        if tables.merit:
            _refuse_blank_merit(source, tables.merit)
        plain = [name for name in tables.item_groups if name not in tables.tags]
        # With neither plain groups nor merit, the rows still need one column to be counted by.
        features = [] if plain or tables.merit else [tables.item]
        rows = load_rows(source, replace(tables.grouping(plain, options), score=tables.merit), features, features)
        named, _ = source.fetch([tables.item, tables.creator] if tables.creator else [tables.item])
        ids = named[tables.item].recode([id_of(level) for level in named[tables.item].levels])
        rows_of_id = ids.totals()
        if None in ids.tolist() or rows_of_id.max() > 1:
            commonest = ids.levels[int(rows_of_id.argmax())]
            raise InputError(
                f'The catalogue needs one row for each item, but "{commonest}" repeats, or an id is missing. If items '
                'are in several groups, write them in one cell, as in "Comedy|Drama", and audit it with --tags.'
            )
        merit = rows.cells.sums.get("score", np.zeros(len(rows)))
        if (merit < 0).any():
            raise InputError(f'"{tables.merit}" has negative values. Merit must be zero or more.')
        creator = None
        if tables.creator is not None:
            placeholders = options.has_placeholders(tables.creator)
            creator, _ = as_groups(tables.creator, named[tables.creator], placeholders=placeholders)
        tag_sets, on_tags = read_item_tags(source, tables, options) if tables.tags else ({}, [])
        keys = {name: (tag_sets if name in tag_sets else rows.cells.keys)[name] for name in tables.item_groups}
        return cls(ids.tolist(), keys, merit, creator, [*rows.notes, *on_tags], source.files(), rows.account)


def _refuse_blank_merit(source: Source, merit: str) -> None:
    """Such items cannot be left out, since their impressions count."""
    _, numbers = source.fetch([], [merit])
    if blank := np.isnan(numbers[merit]).sum():
        raise InputError(
            f'"{merit}" is missing for {plural(blank, "item")}. Fill it in: with a typical value if new items are due '
            "as much as others, or with 0 if they are due nothing. Or leave merit out, and judge exposure against "
            "each group's share of the catalogue."
        )

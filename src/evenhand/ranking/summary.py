"""How a log was read, in the form of every result's "reading". A log's rows are impressions, not people."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.data.account import COLUMN, WHY
from evenhand.data.cells import Cells, Factor
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.data.source import Key
from evenhand.errors import listing, plural, quoted
from evenhand.parts import Json
from evenhand.ranking.logs import Log
from evenhand.ranking.tallies import LogTally, Side

_MOST_GROUPS_NAMED = 8


def describe_log(log: Log, tallies: Mapping[Side, LogTally]) -> Json:
    """Sentences under `text`, and under `left_out` the impressions that each group of users lost for each reason."""
    tables = log.tables
    text = [f'Rank {tables.first_rank} in "{tables.rank}" is the top of a list, and the first {log.k:,} places count.']
    text += log.meanings
    for side, tally in tallies.items():
        text += _missing_lines(side, tally)
    selection = log.source.selection
    if selection is None or not selection.conditions:
        return {"text": [*text, "No rows were left out."], "left_out": []}

    keys = _group_keys(log)
    dropped = selection.left_out(keys, {})
    left_out = _left_out(log, dropped, log.source.aggregate(keys, {})) if keys else []
    reasons = dropped.rollup([WHY, COLUMN])
    for why, column, rows in zip(*(key.tolist() for key in reasons.keys.values()), reasons.sums["rows"], strict=True):
        if why == "exclude":
            reason = f"with {column} {quoted(log.options.exclude[column])}"
        else:
            reason = f"whose {column} is not {quoted(log.options.where[column])}"
        line = f"Left out: {plural(rows, 'impression')} {reason}."
        for name in tables.user_groups:
            own = [row for row in left_out if (row["why"], row["column"]) == (why, column) and name in row["group"]]
            losses = [f"{row['group'][name] or '(missing)'} {row['n']:,} ({row['share']:.1%})" for row in own]
            line += f" By {name}: {listing(losses, _MOST_GROUPS_NAMED)}."
        text.append(line)
    if not len(dropped):
        text.append("No rows were left out.")
    return {"text": text, "left_out": left_out}


def _missing_lines(side: str, tally: LogTally) -> list[str]:
    unit, amounts = ("user", tally.cells.sums["n"]) if side == "users" else ("item", tally.cells.sums["items"])
    lines = []
    for name in tally.columns.groups:
        if unknown := amounts[tally.cells.keys[name].flags(lambda level: level is None)].sum():
            written = [*tally.account.values.get(name, {}).get("missing", ()), *tally.columns.missing.get(name, ())]
            read_as = f" (any blank, and {quoted(dict.fromkeys(written))})" if written else ""
            lines.append(f"Missing: {name} for {plural(unknown, unit)}{read_as}.")
    return lines


def _group_keys(log: Log) -> dict[str, Key]:
    """The columns of the log that tell a row's groups of users."""
    if log.people is None or not log.tables.user_groups:
        return {name: name for name in log.tables.user_groups}
    return {log.tables.user: log.tables.user}


def _groups(log: Log, cells: Cells) -> dict[str, Factor]:
    """The groups of users, for cells that have `_group_keys`."""
    tables = log.tables
    if log.people is None:
        return {name: log.user_groups(name, cells.keys[name], cells.sums["rows"])[0] for name in tables.user_groups}
    people = load_rows(log.people, tables.grouping(tables.user_groups, log.options)).cells
    ids = log.people.fetch([tables.user])[0][tables.user].tolist()
    row_of = {id_of(one): row for row, one in enumerate(ids)}
    users = cells.keys[tables.user]
    rows = np.array([row_of.get(id_of(level), -1) for level in users.levels], dtype=np.intp)[users.codes]
    found = {}
    for name in tables.user_groups:
        codes, levels = people.keys[name]
        found[name] = Factor(np.append(codes, len(levels))[rows], [*levels, None])
    return found


def _left_out(log: Log, dropped: Cells, kept: Cells) -> list[Json]:
    """For each reason and group: the impressions, and their share of all that the group had."""
    if not len(dropped):
        return []
    both = Cells.concat([Cells({name: dropped.keys[name] for name in kept.keys}, dropped.sums), kept])
    reasons = list(zip(dropped.keys[WHY].tolist(), dropped.keys[COLUMN].tolist(), strict=True))
    found = []
    for name, key in _groups(log, both).items():
        everyone: Counter[Any] = Counter()
        lost: Counter[tuple[str, str, Any]] = Counter()
        for cell, (group, rows) in enumerate(zip(key.tolist(), both.sums["rows"].tolist(), strict=True)):
            everyone[group] += int(rows)
            if cell < len(dropped):
                lost[*reasons[cell], group] += int(rows)
        found += [
            {"why": why, "column": column, "group": {name: group}, "n": n, "share": n / everyone[group]}
            for (why, column, group), n in lost.items()
        ]
    return sorted(found, key=lambda row: (-row["share"], str(row["group"])))

"""How a log was read, in the form of every result's "reading". A log's rows are impressions, not people."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from evenhand.data.account import COLUMN, WHY
from evenhand.data.cells import Cells, Factor
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.data.same import same_line
from evenhand.data.source import Key
from evenhand.errors import listing, plural, quoted
from evenhand.ranking.logs import Log
from evenhand.ranking.tallies import LogTally
from evenhand.ranking.users import name_groups
from evenhand.result import DataReading, LeftOut

_MOST_GROUPS_NAMED = 8


def describe_log(log: Log, tallies: Iterable[LogTally]) -> DataReading:
    """Sentences on how it was read, and the impressions that each group of users lost for each reason."""
    tables = log.tables
    text = [f'Rank {tables.first_rank} in "{tables.rank}" is the top of a list, and the first {log.k:,} places count.']
    if tables.score:
        text = _score_lines(log)
    none_left_out = "No other rows were left out." if log.no_candidates else "No rows were left out."
    text += log.meanings
    text += [same_line(name, renames) for name, renames in tables.same.items() if renames]
    for tally in tallies:
        text += _missing_lines(tally)
    selection = log.source.selection
    if selection is None or not selection.conditions:
        return DataReading(text=(*text, none_left_out), left_out=())

    keys = _group_keys(log)
    dropped = selection.left_out(keys, {})
    if not len(dropped):
        return DataReading(text=(*text, none_left_out), left_out=())
    left_out = _left_out(log, dropped, log.source.aggregate(keys, {})) if keys else []
    by_reason = dropped.rollup([WHY, COLUMN])
    for (why, column), rows in zip(_reasons(by_reason), by_reason.sums["rows"], strict=True):
        losses = [loss for loss in left_out if loss.why == why and loss.column == column]
        text.append(_left_out_line(log, why, column, rows, losses))
    return DataReading(text=tuple(text), left_out=tuple(left_out))


def _score_lines(log: Log) -> list[str]:
    lines = [
        f'Each list is the {log.k:,} highest in "{log.tables.score}". Equal scores go by item id as text, so 10 comes '
        "before 9."
    ]
    if log.no_candidates:
        masks = " or a mask far below the rest" if np.isfinite(log.mask_edge) else ""
        rows = plural(log.no_candidates, "row")
        lines.append(f"Taken as no candidate, and so never shown: {rows} whose score is missing or -inf{masks}.")
    return lines


def _missing_lines(tally: LogTally) -> list[str]:
    unit = "user" if tally.side == "users" else "item"
    lines = []
    for name in tally.columns.groups:
        unknown = tally.members[tally.cells.keys[name].flags(lambda level: level is None)].sum()
        if not unknown:
            continue
        placeholders = tally.account.values.get(name, {}).get("missing", ())
        written = dict.fromkeys([*placeholders, *tally.columns.missing.get(name, ())])
        read_as = f" (any blank, and {quoted(written)})" if written else ""
        lines.append(f"Missing: {name} for {plural(unknown, unit)}{read_as}.")
    return lines


def _left_out_line(log: Log, why: str, column: str, rows: float, losses: Sequence[LeftOut]) -> str:
    if why == "exclude":
        reason = f"with {column} {quoted(log.options.exclude[column])}"
    else:
        reason = f"whose {column} is not {quoted(log.options.where[column])}"
    unit = "candidate" if log.tables.score else "impression"
    line = f"Left out: {plural(rows, unit)} {reason}."
    for name in log.tables.user_groups:
        own = [loss for loss in losses if name in loss.group]
        phrases = [f"{loss.group[name] or '(missing)'} {loss.n:,} ({loss.share:.1%})" for loss in own]
        line += f" By {name}: {listing(phrases, _MOST_GROUPS_NAMED)}."
    return line


def _reasons(dropped: Cells) -> list[tuple[str, str]]:
    """Why each cell was left out, and for which column."""
    return list(zip(dropped.keys[WHY].tolist(), dropped.keys[COLUMN].tolist(), strict=True))


def _group_keys(log: Log) -> dict[str, Key]:
    """The columns of the log that tell a row's groups of users."""
    if log.user_table is None:
        return {name: name for name in log.tables.user_groups}
    return {log.tables.user: log.tables.user}


def _groups(log: Log, cells: Cells) -> dict[str, Factor]:
    """The groups of users, for cells that have `_group_keys`."""
    tables = log.tables
    found = {}
    if log.user_table is None:
        for name in tables.user_groups:
            found[name], _ = name_groups(log, name, cells.keys[name], cells.sums["rows"])
        return found

    people = load_rows(log.user_table, tables.grouping(tables.user_groups, log.options)).cells
    ids, _ = log.user_table.fetch([tables.user])
    row_of_id = {id_of(one): row for row, one in enumerate(ids[tables.user].tolist())}
    # A user who is not in the table gets one more row, whose groups are missing.
    extra_row = len(people)
    users = cells.keys[tables.user]
    rows = np.array([row_of_id.get(id_of(level), extra_row) for level in users.levels], dtype=np.intp)[users.codes]
    for name in tables.user_groups:
        codes, levels = people.keys[name]
        found[name] = Factor(np.append(codes, len(levels))[rows], [*levels, None])
    return found


def _left_out(log: Log, dropped: Cells, kept: Cells) -> list[LeftOut]:
    """For each reason and group: the impressions, and their share of all that the group had."""
    both = Cells.concat([Cells({name: dropped.keys[name] for name in kept.keys}, dropped.sums), kept])
    reasons = _reasons(dropped)
    found = []
    for name, key in _groups(log, both).items():
        everyone: Counter[str | None] = Counter()
        lost: Counter[tuple[str, str, str | None]] = Counter()
        for cell, (group, rows) in enumerate(zip(key.tolist(), both.sums["rows"].tolist(), strict=True)):
            everyone[group] += int(rows)
            if cell < len(dropped):
                why, column = reasons[cell]
                lost[why, column, group] += int(rows)
        for (why, column, group), n in lost.items():
            found.append(LeftOut(why=why, column=column, group={name: group}, n=n, share=n / everyone[group]))
    return sorted(found, key=lambda loss: (-loss.share, str(loss.group)))

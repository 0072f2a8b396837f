"""The few lines that open every result, on how its data was read."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence

from evenhand.data.account import COLUMN, WHY, Account
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.cutoffs import is_far, share_selected
from evenhand.data.probabilities import probability_lines
from evenhand.data.same import same_line
from evenhand.data.source import Day
from evenhand.data.tag_reading import set_in_words
from evenhand.data.tally import DECISION, LABEL
from evenhand.data.values import fold, text_of
from evenhand.errors import flags, listing, plural, quoted
from evenhand.result import NOBODY_LEFT_OUT, DataReading, DistinctPeople, LeftOut

_NEARLY_NOBODY = 0.001
_MOST_GROUPS_NAMED, _MOST_GROUPS_LISTED = 8, 200


def describe_reading(
    columns: Columns, cells: Cells, account: Account, favorable: str | None = None, *, median: float | None = None
) -> DataReading:
    """The sentences, and each group's loss for each reason. `median` is given if the threshold only stands for it."""
    left_out = _left_out(columns, cells, account.left_out)
    if median is None:
        on_outcomes = _outcome_lines(columns, cells, account, favorable)
    else:
        on_outcomes = [_median_line(columns, cells, favorable, median)]
    text = (
        *on_outcomes,
        _people_line(columns, cells, account),
        *probability_lines(columns, cells),
        *(same_line(name, renames) for name, renames in columns.same.items() if renames),
        *_missing_lines(columns, cells, account),
        *_left_out_lines(columns, account.left_out, left_out),
    )
    return DataReading(text=text, left_out=tuple(left_out), distinct_people=_distinct_people(columns, cells, account))


def _distinct_people(columns: Columns, cells: Cells, account: Account) -> tuple[DistinctPeople, ...]:
    census = account.census
    if census is None or columns.id is None:
        return ()
    found = []
    for name in columns.plain_groups:
        if name in cells.keys and name in census.profiles.keys:
            ids = census.spelled_as(name, cells.keys[name].levels).ids([name])
            smallest = sorted(ids.items(), key=lambda item: (item[1], item[0][0] or ""))[:_MOST_GROUPS_LISTED]
            found += [DistinctPeople(group={name: level}, people=people) for (level,), people in smallest]
    return tuple(found)


def _people_line(columns: Columns, cells: Cells, account: Account) -> str:
    if columns.id is None and columns.count is None:
        return "Each row was taken as a different person."
    if columns.id is None:
        return f'Each row stands for the number of people in its column "{columns.count}", and nobody is in two rows.'
    rows, census = cells.sums["rows"].sum(), account.census
    shared = f"Rows with the same {columns.id} were taken as one person, and the intervals allow for that."
    if census is None or census.rows != rows:
        return f"People: {plural(rows, 'row')}, of a number of people that these counts do not tell. {shared}"
    if census.is_of_paired_tests and not census.pooled:
        ids = f"{plural(rows, 'row')} of {plural(census.total, 'value')} of {columns.id}"
        return f"Ids: {ids}, many of them seen in several groups. The intervals allow for rows that share one."
    people = plural(census.total, "person", "people")
    if census.pooled:
        return f"People: {plural(rows, 'row')} of at most {people}, as some may be in several tallies. {shared}"
    if census.total == cells.sums["n"].sum():
        return f"People: {plural(rows, 'row')} of {people}. No {columns.id} is repeated."
    return f"People: {plural(rows, 'row')} of {people}. {shared}"


def _outcome_lines(columns: Columns, cells: Cells, account: Account, favorable: str | None) -> list[str]:
    if columns.task == "regression":
        truth = f', and "{columns.label}" the true amount' if columns.label else ""
        return [f'"{columns.score}" is the predicted amount{truth}.']
    if columns.task == "multiclass":
        truth = f', and "{columns.label}" the true one' if columns.label else ""
        return [f'"{columns.decision}" is the predicted class{truth}.']
    lines = []
    if columns.decided and DECISION in cells.keys:
        lines.append(_decision_line(columns, cells, account, favorable))
        if columns.top is not None:
            lines.append(_top_line(columns, columns.top, cells, account))
    if columns.label is not None and LABEL in cells.keys:
        lines.append(_label_line(columns, cells, account, favorable))
    if columns.score is not None and not columns.cuts_score:
        lines.append(_score_line(columns, favorable))
    return lines


def _decision_line(columns: Columns, cells: Cells, account: Account, favorable: str | None) -> str:
    people = _people_by_level(cells, DECISION)
    if columns.decision is not None:
        positive, negative = _sides(columns, account, columns.decision)
        subject = f"{columns.decision} {positive}"
    elif columns.selected is not None:
        subject, negative = f"being counted in {columns.selected}", f"the rest of {columns.count}"
    else:
        edge = f"{columns.threshold:g}" if columns.top is None else _cut_off(account)
        positive, negative = f"at or above {edge}", f"below {edge}"
        if columns.score_direction == "opposite":
            positive, negative = negative, positive
        subject = f"{columns.score} {positive}"
    if favorable is None:
        good = "Which is good for the person was not stated."
    else:
        good = f"The {favorable} decision is the good one for the person."
    positives = _count(columns, people[1])
    line = f"Decision: {subject} is positive ({positives}), and {negative} is negative ({people[0]:,.0f}). {good}"
    if columns.threshold is not None and min(people[0], people[1]) < _NEARLY_NOBODY * people.total():
        line += " Nearly everyone is on one side, so groups can hardly differ. Check the threshold against the scores."
    return line


def _median_line(columns: Columns, cells: Cells, favorable: str | None, median: float) -> str:
    people = _people_by_level(cells, DECISION)
    favoured = int(favorable == "positive")
    high_is_good = bool(favoured) != (columns.score_direction == "opposite")
    good, bad = ("above", "below") if high_is_good else ("below", "above")
    return (
        f"Scoring rate: {columns.score} {good} the median of {median:.10g} is the good result "
        f"({_count(columns, people[favoured])}), and at or {bad} it is not ({people[1 - favoured]:,.0f})."
    )


def _cut_off(account: Account) -> str:
    """With every digit, so that it selects the same people when it is given as a threshold."""
    return str(text_of(account.cut_offs[0])) if len(account.cut_offs) == 1 else "the cut-off"


def _top_line(columns: Columns, top: float, cells: Cells, account: Account) -> str:
    end = "lowest" if columns.score_direction == "opposite" else "highest"
    asked, share = f"{100 * top:g}%", share_selected(cells)
    line = f"Cut-off: it was set for the {asked} with the {end} {columns.score}"
    line += f", weighted by {columns.weight}. " if columns.weight else ". "
    if strata := [name for name in columns.control if not isinstance(name, Day)]:
        line += f"It is one score for every {' and '.join(strata)}, so the share differs from one to the next. "
        if columns.job == "impact":
            line += f"For the top of each, give {flags('top_within', strata[0])}. "
    if len(account.cut_offs) > 1:
        lowest, highest = min(account.cut_offs), max(account.cut_offs)
        line += f"Each batch or period was cut at its own score, from {lowest:g} to {highest:g}. "
    line += f"Equal scores get the same decision, and {share:.1%} got the positive decision"
    if is_far(share, top):
        return f"{line}, not {asked}: no cut-off comes nearer. The figures are for that {share:.1%}."
    return f"{line}."


def _label_line(columns: Columns, cells: Cells, account: Account, favorable: str | None) -> str:
    assert columns.label is not None
    people = _people_by_level(cells, LABEL)
    positive, negative = _sides(columns, account, columns.label)
    if columns.label_direction == "opposite":
        positive, negative = negative, positive
    line = (
        f"Label: {columns.label} {positive} is positive ({_count(columns, people[1])}), so it calls for the positive "
        f"decision, and {negative} is negative ({people[0]:,.0f})."
    )
    if favorable is not None:
        line += f" The good outcome is {positive if favorable == 'positive' else negative}."
    return line


def _score_line(columns: Columns, favorable: str | None) -> str:
    opposite = columns.score_direction == "opposite"
    line = f"Score: a {'low' if opposite else 'high'} {columns.score} points to the positive decision"
    if favorable is None:
        return f"{line}."
    high_is_good = (favorable == "positive") != opposite
    return f"{line}, so {'high' if high_is_good else 'low'} is good."


def _sides(columns: Columns, account: Account, column: str) -> tuple[str, str]:
    """A column's positive and negative values in words: those that were seen, or else those that were named."""
    seen = account.values.get(column, {})
    positive = seen.get("positive") or columns.positive.get(column)
    negative = seen.get("negative") or columns.negative.get(column)
    if not positive and column not in columns.negative:
        positive, negative = ("yes",), negative or ("no",)
    return _either(positive), _either(negative)


def _either(values: Sequence[str] | None) -> str:
    return " or ".join(f'"{value}"' for value in values[:8]) if values else "anything else"


def _missing_lines(columns: Columns, cells: Cells, account: Account) -> list[str]:
    roles = {name: name for name in columns.groups}
    if columns.label is not None and not columns.task and LABEL in cells.keys:
        roles[columns.label] = LABEL
    parts = []
    for column, key in roles.items():
        if unknown := _people_by_level(cells, key)[None]:
            written = [*account.values.get(column, {}).get("missing", ()), *columns.missing.get(column, ())]
            read_as = f" (any blank, and {quoted(dict.fromkeys(written))})" if written else ""
            parts.append(f"{column} for {_count(columns, unknown)}{read_as}")
    for name in columns.control:
        if name in cells.keys and not isinstance(name, Day) and (unknown := _people_by_level(cells, name)[None]):
            parts.append(f"{name} for {_count(columns, unknown)}, who are compared with each other as one more {name}")
    parts += [
        f"{column} where it is {_either(values)}"
        for column, values in columns.missing.items()
        if values and column not in roles
    ]
    return [f"Missing: {'; '.join(parts)}."] if parts else []


def _left_out(columns: Columns, kept: Cells, dropped: Cells | None) -> list[LeftOut]:
    """For each reason and each value of each attribute: the people, and their share of all who had that value."""
    if dropped is None:
        return []
    found = []
    for name in (name for name in columns.groups if name in dropped.keys and name in kept.keys):
        cells = dropped.rollup([WHY, COLUMN, name])
        spelled = {fold(level): level for level in [*cells.keys[name].levels, *kept.keys[name].levels]}
        everyone: Counter[str] = Counter()
        for part in (kept, cells):
            for level, people in _people_by_level(part, name).items():
                everyone[fold(level)] += people
        lost: Counter[tuple[str, str, str]] = Counter()
        rows = zip(*(key.tolist() for key in cells.keys.values()), cells.sums["n"].tolist(), strict=True)
        for why, column, level, people in rows:
            lost[why, column, fold(level)] += people
        largest = sorted(lost.items(), key=lambda item: (-item[1], item[0]))[:_MOST_GROUPS_LISTED]
        found += [
            LeftOut(why=why, column=column, group={name: spelled[level]}, n=int(n), share=n / everyone[level])
            for (why, column, level), n in largest
            if n
        ]
    return found


def _left_out_lines(columns: Columns, dropped: Cells | None, by_group: Sequence[LeftOut]) -> list[str]:
    if dropped is None:
        return [NOBODY_LEFT_OUT]
    reasons = dropped.rollup([WHY, COLUMN])
    lines = []
    totals = zip(reasons.keys[WHY].tolist(), reasons.keys[COLUMN].tolist(), reasons.sums["n"].tolist(), strict=True)
    for why, column, people in sorted(totals):
        line = f"Left out: {_count(columns, people)} {_reason(columns, why, column)}."
        for name in columns.groups:
            own = [row for row in by_group if (row.why, row.column) == (why, column) and name in row.group]
            own.sort(key=lambda row: -row.share)
            losses = [_loss(columns, name, row) for row in own]
            if losses:
                line += f" By {name}: {listing(losses, _MOST_GROUPS_NAMED)}."
        lines.append(line)
    return lines


def _loss(columns: Columns, attribute: str, row: LeftOut) -> str:
    group = row.group[attribute]
    if group is not None and attribute in columns.tags:
        group = set_in_words(group)
    return f"{group or '(missing)'} {_amount_lost(row)}"


def without_losses(reading: DataReading, hidden: Sequence[LeftOut]) -> DataReading:
    """The same lines, less what they say of some groups."""
    lines = list(reading.text)
    for row in hidden:
        (level,) = row.group.values()
        names = [level or "(missing)"]
        with contextlib.suppress(ValueError, TypeError):  # Only a set of tags has another form.
            names.append(set_in_words(level or ""))
        either = "|".join(map(re.escape, names))
        loss = re.compile(rf"(?:(?<=[:,] )|(?<= and ))(?:{either}) {re.escape(_amount_lost(row))}")
        lines = [loss.sub("a very small group (withheld)", line) for line in lines]
    return DataReading(text=tuple(lines), left_out=tuple(row for row in reading.left_out if row not in hidden))


def _amount_lost(row: LeftOut) -> str:
    return f"{row.n:,} ({row.share:.1%} of them)"


def _reason(columns: Columns, why: str, column: str) -> str:
    if why == "missing":
        return f"with no {column}"
    if why == "exclude":
        return f"with {column} {_either(columns.exclude.get(column))}"
    return f"whose {column} is not {_either(columns.where.get(column))}"


def _people_by_level(cells: Cells, name: str) -> Counter[object]:
    key = cells.keys[name]
    people: Counter[object] = Counter()
    for level, total in zip(key.levels, key.totals(cells.sums["n"]).tolist(), strict=True):
        people[level] += int(total)
    return people


def _count(columns: Columns, people: float) -> str:
    if columns.id is not None and columns.count is None:
        return plural(people, "row")
    return plural(people, "person", "people")

"""Lists of the best scores: a number of people, or a number or a share in each job.

Each list has its own cut-off, so the scores come into memory, and the decision becomes one more column.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.column_settings import ShortlistSettings
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.cut_down import column_in_memory
from evenhand.data.cutoffs import is_far
from evenhand.data.groups import as_groups
from evenhand.data.memory import MemorySource
from evenhand.data.rows import load_rows
from evenhand.data.same import renamed
from evenhand.data.source import Source
from evenhand.data.values import fold, number_of, text_of
from evenhand.errors import InputError, closest, flags, listing, option, plural, quoted
from evenhand.parts import Part
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.shares import levels_selected

TopCount = int | Mapping[Any, int] | None
"""The places on every list, or on the list of each job."""

_MOST_LISTS_NAMED = 8


class Shortlist(Part, frozen=True, kw_only=True):
    """What one list came to."""

    stratum: Mapping[str, str]
    """Empty if there is one list for everyone."""
    n: int
    asked: float
    """The places that were asked for. A share need not come to a whole number."""
    selected: int
    """Those with the positive decision. Equal scores may keep it from `asked`."""


@dataclass(frozen=True)
class ListRule:
    """How many people go on each list, and the columns whose values each have a list."""

    count: int | Mapping[str, int] | None
    """None where the share in `top` says."""
    within: tuple[str, ...]

    @classmethod
    def of(cls, columns: Columns, top_count: TopCount, top_within: Names) -> "ListRule | None":
        """Check the options. None if they ask for no list."""
        within = tuple(map(columns.spelled, names_of(top_within)))
        if top_count is None and not within:
            return None
        if top_count is None and columns.top is None:
            raise InputError("top_within needs the length of each list: --top-count 10, or a share such as --top 0.1.")
        if top_count is not None and (columns.score is None or columns.decided):
            raise InputError("top_count turns a score into the decision. Give it with --score, and no other cut-off.")
        if clash := [name for name in within if name in (*columns.groups, *columns.bins)]:
            raise InputError(f'"{clash[0]}" is a group, or is put into ranges, so it cannot have lists. Name the job.')
        if not isinstance(top_count, Mapping):
            return cls(None if top_count is None else _places(top_count), within)
        if len(within) != 1 or not top_count:
            raise InputError(f"top_count names jobs, so name their one column too: {option('top_within', 'Job')}")
        return cls({text_of(job) or "": _places(places) for job, places in top_count.items()}, within)

    @property
    def settings(self) -> dict[str, Any]:
        """Its fields of `ShortlistSettings`."""
        return {"top_count": self.count, "top_within": self.within}


def _places(given: Any) -> int:
    places = number_of(given)
    if not (1 <= places < math.inf and places % 1 == 0):
        raise InputError(f"top_count is {given}. Give a number of people from 1, or a share with {option('top', 0.1)}.")
    return int(places)


@dataclass(frozen=True)
class Shortlisted:
    """A table with a column that says who is on a list, and the options that read it as the decision."""

    source: Source
    columns: Columns
    lists: tuple[Shortlist, ...]
    lines: list[str]
    """For the lines on how the data was read."""


def shortlisted(source: Source, columns: Columns, rule: ListRule) -> Shortlisted:
    """Give the positive decision to the top of each list, by the rule of `stats.shares`, and to at least one score."""
    uncut = replace(columns, top=None, groups=columns.plain_groups, tags={})
    sums = load_rows(source, uncut).cells.sums
    positions = sums["position"].astype(np.intp)[sums["n"] > 0]
    scores, people = sums["score"][sums["n"] > 0], sums["n"][sums["n"] > 0]
    stratum, strata = _strata(source, columns, rule.within, positions)
    sizes = np.bincount(stratum, people).astype(float)
    asked = _places_asked(rule, columns.top, strata, sizes)
    best_first = scores if columns.score_direction == "opposite" else -scores
    is_listed = _on_the_lists(best_first, people, stratum, asked / sizes)
    selected = np.bincount(stratum, people * is_listed)
    lists = tuple(
        Shortlist(stratum=values, n=int(sizes[i]), asked=float(asked[i]), selected=int(selected[i]))
        for i, values in enumerate(strata)
    )
    table = _WithDecision(source, columns, positions[is_listed])
    decided = replace(columns, top=None, decision=table.columns[-1])
    return Shortlisted(table, decided, lists, _lines(columns, rule, lists))


def _strata(
    source: Source, columns: Columns, within: tuple[str, ...], positions: Ints
) -> tuple[Ints, list[dict[str, str]]]:
    """The list of each row that is counted, and the values of each list."""
    keys = {}
    for name, written in (source.fetch(within)[0] if within else {}).items():
        counted = renamed(Factor(written.codes[positions], written.levels), columns.same_in(name))
        keys[name] = as_groups(name, counted, placeholders=False)[0]
        if blank := int(keys[name].flags(lambda level: level is None).sum()):
            raise InputError(
                f'Column "{name}" is missing in {plural(blank, "row")}, so they are on no list. Fill it in, or leave '
                f"them out with {option('exclude', {name: ['']})}."
            )
    stratum, examples = distinct(list(keys.values()), len(positions))
    return stratum, [{name: key.levels[key.codes[row]] for name, key in keys.items()} for row in examples.tolist()]


def _places_asked(rule: ListRule, share: float | None, strata: list[dict[str, str]], sizes: Floats) -> Floats:
    if rule.count is None:
        assert share is not None
        return share * sizes
    if isinstance(rule.count, int):
        return np.full(len(sizes), float(rule.count))
    (column,) = rule.within
    jobs = [stratum[column] for stratum in strata]
    places = {fold(job): count for job, count in rule.count.items()}
    present = set(map(fold, jobs))
    for job in rule.count:
        if fold(job) not in present:
            raise InputError(f'top_count names "{job}", but nobody has that "{column}". {closest(job, jobs)}')
    if unnamed := [job for job in jobs if fold(job) not in places]:
        raise InputError(
            f'top_count has no number for {quoted(unnamed)} of "{column}". Give one, as in '
            f"{flags('top_count', {unnamed[0]: 10})}, or leave them out with {flags('exclude', {column: unnamed[0]})}."
        )
    return np.array([places[fold(job)] for job in jobs], dtype=float)


def _on_the_lists(best_first: Floats, people: Floats, stratum: Ints, shares: Floats) -> Bools:
    """Which rows are selected. `shares` has one for each stratum, and a low `best_first` is selected first."""
    is_listed = np.zeros(len(stratum), dtype=bool)
    by_stratum = np.split(np.argsort(stratum, kind="stable"), np.cumsum(np.bincount(stratum))[:-1])
    for rows, share in zip(by_stratum, shares.tolist(), strict=True):
        level = np.unique(best_first[rows], return_inverse=True)[1]
        weights = np.bincount(level, people[rows]).astype(float)
        is_listed[rows] = level < max(levels_selected(weights, share), 1)
    return is_listed


def _lines(columns: Columns, rule: ListRule, lists: tuple[Shortlist, ...]) -> list[str]:
    end = "lowest" if columns.score_direction == "opposite" else "highest"
    places = ShortlistSettings.of(columns, **rule.settings).places
    line = f"Cut-off: the {places} with the {end} {columns.score} are listed"
    if rule.within:
        line += f" in each {' and '.join(rule.within)}: {listing(lists, _MOST_LISTS_NAMED, _in_words)}."
    elif columns.control:
        each = " and ".join(columns.control)
        line += f", of every {each} together. For a list in each, give {flags('top_within', columns.control[0])}."
    else:
        line += "."
    lines = [f"{line} Equal scores get the same decision, and every list has somebody."]
    places_filled = [min(one.asked, one.n) for one in lists]
    selected, everyone = sum(one.selected for one in lists), sum(one.n for one in lists)
    missed = [one for one, wanted in zip(lists, places_filled, strict=True) if abs(one.selected - wanted) >= 1]
    if missed or is_far(selected / everyone, sum(places_filled) / everyone):
        lines.append(
            f"Ties or short lists make it {selected:,} people, where {sum(places_filled):,.0f} were asked for"
            + (f", and change {len(missed):,} of the lists" if rule.within and missed else "")
            + f". The figures are for those {selected:,}."
        )
    if whole := sum(one.selected == one.n for one in lists):
        lines.append(f"Everyone is selected in {plural(whole, 'list')}, where groups cannot differ.")
    return lines


def _in_words(one: Shortlist) -> str:
    return f"{one.selected:,} of {one.n:,} in {', '.join(one.stratum.values())}"


class _WithDecision(MemorySource):
    """A table's columns, each fetched when it is asked for, and last the decision."""

    def __init__(self, below: Source, columns: Columns, listed_rows: Ints) -> None:
        assert columns.score is not None
        self._below, self._options, self._listed_rows = below, columns, listed_rows
        decision = "Listed"
        while fold(decision) in map(fold, below.columns):
            decision += " by score"
        rows = len(below.fetch([], [columns.score])[1][columns.score])
        super().__init__([*below.columns, decision], functools.cache(self._fetched), rows)
        self.read_like(below)
        self.selection = below.selection

    def _fetched(self, position: int) -> Any:
        if position == len(self._below.columns):
            return Factor(np.isin(np.arange(self.rows), self._listed_rows).astype(np.intp), ["no", "yes"])
        return column_in_memory(self._below, self._options, self._options.spelled(self.columns[position]))

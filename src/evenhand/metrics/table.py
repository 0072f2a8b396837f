"""A tally seen by some of its attributes: one confusion table for each group, and its rates."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import listing
from evenhand.metrics.catalogue import LABELLED, NOT_SELECTED, SELECTED, Blend, Metric, Rate, needs_label
from evenhand.metrics.reweighting import reweighted, share_among, spans_decisions
from evenhand.parts import Group as Group
from evenhand.parts import changed
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints, concatenate, stack
from evenhand.stats.design import Totals, share_of

_SURELY_UNLABELLED = 10
"""If a group has this many people with one decision and none has a label, that is no accident."""
_WIDELY = 0.8
"""Two shares labelled differ widely if one is less than this times the other."""
_EVENLY = 0.98
"""The labelled stand for everyone if the share labelled with one decision is at least this times the other's."""
_BY_CHANCE = 0.001
"""The chance, on each side, that labels which fall at random look uneven between the decisions."""
_SIDES = np.stack([NOT_SELECTED.mask, SELECTED.mask])
_LABELLED_SIDES = _SIDES * LABELLED.mask
_UNLABELLED = 1 - LABELLED.mask


def group_name(group: Mapping[str, str | None]) -> str:
    """A group in prose. Bare values such as "yes" or "1" keep their column's name."""
    parts = []
    for column, value in group.items():
        bare = (
            value is None
            or value.casefold() in ("yes", "no", "true", "false")
            or value[0].isdigit()
            or value.startswith("under ")
        )
        text = "missing" if value is None else value
        parts.append(f"{column} {text}" if bare else text)
    return " & ".join(parts)


def in_group(cells: Cells, group: Mapping[str, str | None]) -> Bools:
    """Which cells belong to a group, however it is spelt."""
    tests = [
        np.array([fold(level) == fold(value) for level in cells.keys[name].levels])[cells.keys[name].codes]
        for name, value in group.items()
    ]
    return np.asarray(np.logical_and.reduce(tests))


def by_name(by: Sequence[str]) -> str:
    """A comparison in prose: "race", or "race and sex"."""
    return listing(by, 20)


def phrases(columns: Columns) -> dict[str, str]:
    """What the placeholders in a metric's meaning stand for, in the user's own columns."""

    def equals(column: str | None) -> tuple[str, str]:
        if values := " or ".join(columns.positive.get(column or "", ())):
            return f"{column} = {values}", f"{column} other than {values}"
        if values := " or ".join(columns.negative.get(column or "", ())):
            return f"{column} other than {values}", f"{column} = {values}"
        return f"{column} = yes", f"{column} = no"

    decision, no_decision = equals(columns.decision)
    if columns.selected is not None:
        decision, no_decision = f"a place in {columns.selected}", f"no place in {columns.selected}"
    if columns.cuts_score:
        edge = f"{columns.threshold:g}" if columns.top is None else "the cut-off"
        decision, no_decision = f"{columns.score} at or above {edge}", f"{columns.score} below {edge}"
        if columns.score_direction == "opposite":
            decision, no_decision = no_decision, decision
    label, no_label = equals(columns.label)
    if columns.label_direction == "opposite":
        label, no_label = no_label, label
    return {"decision": decision, "no_decision": no_decision, "label": label, "no_label": no_label}


@dataclass(frozen=True)
class Grouping:
    """The groups that some attributes form, in sorted order."""

    keys: Mapping[str, Factor]
    index: Ints
    """The group of each cell that it was made from."""
    size: int

    @classmethod
    def of(cls, cells: Cells, by: Sequence[str]) -> "Grouping":
        """Group `cells` by the keys `by`. With no keys, everyone is one group."""
        index, examples = distinct([cells.keys[name] for name in by], len(cells))
        keys = {name: Factor(cells.keys[name].codes[examples], cells.keys[name].levels) for name in by}
        return cls(keys, index, len(examples))

    @functools.cached_property
    def known(self) -> Bools:
        """Which groups have no missing attribute. Only these take part in gaps."""
        known = np.ones(self.size, dtype=bool)
        for key in self.keys.values():
            if None in key.levels:
                known &= key.flags(lambda level: level is not None)
        return known

    @functools.cached_property
    def compared(self) -> int:
        """How many groups take part in gaps."""
        return int(np.count_nonzero(self.known))

    def group(self, i: int) -> Group:
        """One group's attributes."""
        return {name: key.levels[key.codes[i]] for name, key in self.keys.items()}

    def groups(self, positions: Ints | None = None) -> list[Group]:
        """The attributes of every group, or of those at some positions."""
        if positions is None:
            return list(self._every_group)
        return [self._every_group[i] for i in positions.tolist()]

    @functools.cached_property
    def _every_group(self) -> Sequence[Group]:
        found: list[dict[str, str | None]] = [{} for _ in range(self.size or 1)]
        for name, key in self.keys.items():
            for group, code in zip(found, key.codes.tolist(), strict=False):
                group[name] = key.levels[code]
        return found

    def position(self, group: Group) -> int | None:
        """Where a group is, given the value of each attribute as it is spelt here. None if nobody is in it."""
        matches = np.ones(self.size, dtype=bool)
        for name, key in self.keys.items():
            if group[name] not in key.levels:
                return None
            matches &= key.codes == key.levels.index(group[name])
        return int(matches.argmax()) if matches.any() else None

    def totals(self, amounts: Floats, within: Ints | None = None, width: int = 1) -> Floats:
        """Sum the cells' `amounts` for each group, or for each group and each of `width` codes in `within`."""
        if within is None:
            return np.bincount(self.index, amounts, self.size).astype(float)
        return np.bincount(self.index * width + within, amounts, self.size * width).reshape(-1, width).astype(float)

    def tabulate(self, cells: Totals, within: Ints | None = None, width: int = 1) -> Totals:
        """`totals`, for people with their sampling design."""
        if within is None:
            return cells.gathered(self.index, self.size)
        return cells.gathered(self.index * width + within, self.size * width).reshape(-1, width)

    def members(self) -> list[Ints]:
        """The cells of each group."""
        return np.split(np.argsort(self.index, kind="stable"), np.cumsum(np.bincount(self.index))[:-1])

    def reference(self, chosen: Mapping[str, str], sizes: Floats) -> int:
        """The group that the user chose to compare with, or else the largest."""
        wanted = {name: chosen.get(name) for name in self.keys}
        position = None if None in wanted.values() else self.position(wanted)
        return int(np.argmax(sizes * self.known)) if position is None else position

    def only_known(self, bounds: Bounds) -> Bounds:
        """Blank the groups that take no part in gaps."""
        if self.compared == self.size:
            return bounds
        return bounds.map(lambda values: np.where(self.known, values, np.nan))


def kinds(cells: Cells) -> Ints:
    """Each cell's place among the six kinds of person."""
    label = cells.keys[LABEL]
    place = np.array([2 if level is None else level for level in label.levels])[label.codes]
    return np.asarray(2 * place + cells.keys[DECISION].numbers(), dtype=np.intp)


@dataclass(frozen=True)
class Confusion:
    """A (groups, 6) table of the six kinds of person."""

    totals: Totals

    @classmethod
    def of(cls, tally: Tally, grouping: Grouping) -> "Confusion":
        """The tables of the groups in a grouping of `tally.cells`."""
        return cls(grouping.tabulate(tally.totals, kinds(tally.cells), 6))

    @property
    def n(self) -> Floats:
        """The people of each kind."""
        return self.totals.people

    @property
    def w(self) -> Floats:
        """Their weights."""
        return self.totals.weights

    @functools.cached_property
    def blind(self) -> Bools:
        """(groups, 2): whether the outcomes of people with each decision were never observed."""
        people = self.n @ _SIDES.T
        labelled = self.n @ _LABELLED_SIDES.T
        is_no_accident = (people >= _SURELY_UNLABELLED) | (labelled.sum(0) == 0)
        return np.asarray((labelled == 0) & (people > 0) & is_no_accident)

    @functools.cached_property
    def unseen(self) -> Bools:
        """(groups, 2): whether some people have each decision and none of them has a label, if only by accident."""
        return np.asarray((self.n @ _LABELLED_SIDES.T == 0) & (self.n @ _SIDES.T > 0))

    @property
    def has_labels(self) -> Bools:
        """(groups,): whether anyone has a label."""
        return np.asarray(self.n @ LABELLED.mask > 0)

    @functools.cached_property
    def partly_labelled(self) -> Bools:
        """(groups,): whether there are labels with both decisions, but not for everyone."""
        lacks_some = self.n @ _UNLABELLED > 0
        return np.asarray(lacks_some & (self.w @ _LABELLED_SIDES.T > 0).all(1))

    @property
    def labelled_shares(self) -> Floats:
        """(groups, 2): the share with a label, of people with the negative and the positive decision. NaN for none."""
        with np.errstate(invalid="ignore"):
            return np.asarray((self.n @ _LABELLED_SIDES.T) / (self.n @ _SIDES.T))

    def unevenly_labelled(self, ratio: float = _WIDELY) -> Bools:
        """(groups,): whether the share labelled with one decision is under `ratio` times that with the other.

        The difference must also be more than chance, so a small group with a few labels missing does not count.
        Ask `pooled()` too, which sees a pattern that is too faint in each group.
        """
        declined, approved = (
            share_among(self.totals, side & LABELLED, side, _BY_CHANCE) for side in (NOT_SELECTED, SELECTED)
        )
        apart = approved - declined
        is_wide = np.minimum(declined.value, approved.value) < ratio * np.maximum(declined.value, approved.value)
        return np.asarray(is_wide & ((apart.low > 0) | (apart.high < 0)))

    @functools.cached_property
    def selective(self) -> Bools:
        """(groups,): whether the decision bears on who has a label, so that a measure of the labelled misleads."""
        lacks_labels = (self.labelled_shares < 1).any(1)
        if not lacks_labels.any():
            return np.asarray(lacks_labels)
        is_uneven = self.unevenly_labelled(_EVENLY) | self.pooled().unevenly_labelled(_EVENLY)
        return np.asarray(self.blind.any(1) | (is_uneven & lacks_labels))

    def is_reweighted(self, metric: Metric) -> Bools:
        """(groups,): whether a metric is reweighted by the shares labelled, and so is no plain count of people."""
        return self.partly_labelled & spans_decisions(metric)

    def bounds(self, metrics: Sequence[Metric], tails: float | Floats | None) -> Bounds:
        """(metrics, groups) values with bounds. `tails` gives one error rate, or one for each metric."""
        plan = _plan(tuple(metrics))
        hits = self.totals.map(lambda cells: plan.hit @ cells.T)
        misses = self.totals.map(lambda cells: plan.miss @ cells.T)
        if self._has_unseen:
            hits = changed(hits, weights=np.where(plan.touched @ self.unseen.T, np.nan, hits.weights))
        if tails is None:
            with np.errstate(invalid="ignore"):
                value = hits.weights / (hits.weights + misses.weights)
            parts = Bounds(value, value, value)
        else:
            parts = share_of(hits, misses, tails if np.ndim(tails) == 0 else np.asarray(tails)[plan.owner, None])
        plain = plan.blended(parts)
        if not self._is_partial:
            return plain
        rows = []
        for i, metric in enumerate(metrics):
            row = plain[i]
            if spans_decisions(metric):
                tail = None if tails is None else float(np.broadcast_to(tails, len(metrics))[i])
                row = reweighted(metric, self.totals, row, self.partly_labelled, tail)
            rows.append(row)
        return stack(rows)

    @functools.cached_property
    def is_fully_labelled(self) -> bool:
        """Whether everyone has a label."""
        return not (self.n @ _UNLABELLED).any()

    @functools.cached_property
    def _has_unseen(self) -> bool:
        return not self.is_fully_labelled and bool(self.unseen.any())

    @functools.cached_property
    def _is_partial(self) -> bool:
        return not self.is_fully_labelled and bool(self.partly_labelled.any())

    def pooled(self) -> "Confusion":
        """Everyone as one group."""
        return Confusion(self.totals.sum(0, keepdims=True))

    def values(self, metrics: Sequence[Metric]) -> Floats:
        """(metrics, groups) values alone."""
        return self.bounds(metrics, None).value

    def reason(self, metric: Metric, group: int, words: Mapping[str, str]) -> str:
        """Why a metric is undefined for a group."""
        for part in metric.parts:
            for side, phrase in enumerate(("no_decision", "decision")):
                if self.unseen[group, side] and _touched(part)[side]:
                    who = f"with {words[phrase]}" if self.has_labels[group] else "in the group"
                    return f"It cannot be known: nobody {who} has a label."
        part = min(metric.parts, key=lambda part: float(self.w[group] @ part.among.mask))
        who = "people" if part.who == "everyone" else part.who.format_map(words)
        return f"The group has no {who}{' and a weight above zero' if self.n[group] @ part.among.mask else ''}."


def _touched(rate: Rate) -> Bools:
    return np.asarray((_SIDES @ rate.among.mask > 0) & needs_label(rate))


@dataclass(frozen=True)
class _Plan:
    """Some metrics' parts as matrices with a row for each, so that all rates of all groups are one product."""

    hit: Floats
    miss: Floats
    touched: Bools
    """(parts, 2): whether it needs the labels of people with each decision."""
    owner: Ints
    """The metric of each part."""
    blends: tuple[tuple[Blend, int], ...]
    """Each metric that is no plain rate, with the row of its first part."""

    def blended(self, parts: Bounds) -> Bounds:
        """A row for each metric, from a row for each part."""
        if not self.blends:
            return parts
        blocks = []
        done = 0
        for blend, first in self.blends:
            if first > done:
                blocks.append(parts[done:first])
            done = first + len(blend.parts)
            blocks.append(blend.combine(*(parts[row : row + 1] for row in range(first, done))))
        if done < len(self.owner):
            blocks.append(parts[done:])
        return concatenate(blocks)


@functools.lru_cache(maxsize=256)
def _plan(metrics: tuple[Metric, ...]) -> _Plan:
    parts = [part for metric in metrics for part in metric.parts]
    sizes = np.array([len(metric.parts) for metric in metrics])
    firsts = (np.cumsum(sizes) - sizes).tolist()
    return _Plan(
        hit=np.array([part.of.mask for part in parts]),
        miss=np.array([part.among.mask - part.of.mask for part in parts]),
        touched=np.array([_touched(part) for part in parts]),
        owner=np.repeat(np.arange(len(metrics)), sizes),
        blends=tuple((one, first) for one, first in zip(metrics, firsts, strict=True) if isinstance(one, Blend)),
    )

"""Overlapping groups in an audit: each tag against the rest, or against a reference tag."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from evenhand.assess.auditing.breakdown import headline_metrics
from evenhand.assess.auditing.findings import ClearPair, Finding, gap_finding
from evenhand.assess.auditing.measurements import Measurements
from evenhand.assess.auditing.tag_results import TagComparison, TagResult, TagSummary
from evenhand.data.tag_sides import TagSides, others_name
from evenhand.data.tally import Tally
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.results import GroupResult
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bounds
from evenhand.stats.gaps import reference_tail

_HOLDERS, _OTHERS = 0, 1


@dataclass(frozen=True)
class _Tag:
    """One tag's holders, and those whom they are compared with, as an ordinary comparison of two groups."""

    name: str
    measurements: Measurements
    groups: tuple[GroupResult, ...]
    also_reference: int | None
    is_compared: bool

    def headlines(self) -> Iterator[tuple[Measured, dict[int, bool]]]:
        """Each table, and for its rows that can give a finding, whether they are shares."""
        if breakdown := self.measurements.breakdown:
            names = headline_metrics(list(breakdown.metrics))
            yield breakdown.measured, {breakdown.rows[name, 1]: True for name in names}
        for panel in self.measurements.panels:
            entries = enumerate(panel.entries.values())
            yield panel.measured, {row: entry.share for row, entry in entries if entry.headline}


@dataclass(frozen=True)
class TagMeasurements:
    """All that is measured for one attribute of tags.

    The two sides of a comparison never share a row, so the usual bounds hold for each. Tags overlap in any way, so
    their comparisons share the error rate by Bonferroni's rule, which holds at any correlation.
    """

    sides: TagSides
    reference: str | None
    alpha: float
    tags: tuple[_Tag, ...]

    @classmethod
    def of(
        cls, tally: Tally, attribute: str, reference: str | None, favorable: str | None, alpha: float
    ) -> "TagMeasurements":
        """Measure each tag that somebody holds."""
        sides = TagSides(tally, attribute)
        tags = []
        for name in sides.tags:
            split = sides.split(name, reference)
            measurements = Measurements.of(split, (attribute,), favorable, alpha)
            groups = measurements.groups(split)
            if ids := split.people([attribute]):
                groups = [changed(entry, people=ids.get((entry.group[attribute],), 0)) for entry in groups]
            also_reference = None if reference in (None, name) else sides.with_both(name, str(reference))
            tags.append(_Tag(name, measurements, tuple(groups), also_reference, is_compared=len(groups) == 2))
        return cls(sides, reference, alpha, tuple(tags))

    @property
    def _compared(self) -> list[_Tag]:
        return [tag for tag in self.tags if tag.is_compared]

    @property
    def checks(self) -> int:
        """How many metrics are searched for findings."""
        return max((sum(len(rows) for _, rows in tag.headlines()) for tag in self._compared), default=0)

    def _jointly(self, table: Measured, checks: int = 1) -> Bounds:
        """(metrics, 2) bounds from which the gaps of all tags hold at once, in each of `checks` metrics."""
        return table.bounds(float(reference_tail(self.alpha / checks, len(self._compared) + 1)))

    def summary(self) -> TagSummary:
        """The attribute as a result gives it."""
        people = self.sides.people_by_count()
        return TagSummary(
            attribute=self.sides.attribute,
            reference=self.reference,
            unknown=people[None],
            untagged=people[0],
            with_one=people[1],
            with_several=people.total() - people[None] - people[0] - people[1],
            tags=tuple(map(self._result, self.tags)),
        )

    def _result(self, tag: _Tag) -> TagResult:
        comparisons: dict[str, TagComparison] = {}
        if tag.is_compared:
            for table, rows in tag.measurements.tables():
                comparisons |= _comparisons(table, self._jointly(table)[:rows])
        return TagResult(
            tag=tag.name,
            holders=tag.groups[_HOLDERS],
            others=tag.groups[_OTHERS] if tag.is_compared else None,
            also_reference=tag.also_reference,
            comparisons=comparisons,
        )

    def findings(self, checks: int) -> Iterator[tuple[Finding, bool]]:
        """Each gap that holds after allowing for every tag, and whether it is in points. The audit made `checks`."""
        for tag in self._compared:
            for table, is_share in tag.headlines():
                joint = self._jointly(table)
                supported = _least_gaps(joint)
                clear = [row for row in is_share if supported[row] > 0]
                if not clear:
                    continue
                survives = _least_gaps(self._jointly(table, checks)) > 0
                for row in clear:
                    low, high = np.argsort(joint.value[row]).tolist()
                    pair = ClearPair(row, low, high, float(supported[row]), bool(survives[row]))
                    finding = gap_finding(table, pair, share=is_share[row], among=joint)
                    yield changed(finding, kind="tag", reference=self._reference_group(tag)), is_share[row]

    def _reference_group(self, tag: _Tag) -> Mapping[str, str | None] | None:
        return None if self.reference is None else {self.sides.attribute: others_name(tag.name, self.reference)}


def _least_gaps(bounds: Bounds) -> np.ndarray:
    """(metrics,): how far each difference's interval stays from zero. Negative or NaN if it does not."""
    difference = bounds[:, _HOLDERS] - bounds[:, _OTHERS]
    return np.asarray(np.maximum(difference.low, -difference.high))


def _comparisons(table: Measured, joint: Bounds) -> dict[str, TagComparison]:
    holders, others = joint[:, _HOLDERS], joint[:, _OTHERS]
    with np.errstate(invalid="ignore"):
        differences, ratios = holders - others, holders / others
    found = {}
    for row, values in enumerate(joint.value):
        lacking = np.flatnonzero(np.isnan(values)).tolist()
        why = table.reason(row, lacking[0]) if lacking else "A ratio needs a value above zero to divide by."
        ratio = Estimate(None, reason="A ratio needs values of zero or more.")
        if not (values < 0).any():
            ratio = estimate(ratios[row], why)
        found[table.names[row]] = TagComparison(difference=estimate(differences[row], why), ratio=ratio)
    return found

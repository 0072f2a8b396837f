"""`evenhand.audit`: how each group fared, and how sure that is."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from evenhand.assess.breakdown import Breakdown, comparisons_of
from evenhand.assess.findings import Finding, findings_of
from evenhand.data.columns import Names, by_column, names_of
from evenhand.data.counting import tally
from evenhand.data.reading import Reading
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option, plural
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.gaps import Gap
from evenhand.metrics.table import phrases
from evenhand.result import Estimate, Json, Result, check_confidence
from evenhand.version import __version__

FORMAT = 1


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Result):
    """The result of `evenhand.audit`.

    Examples
    --------
    >>> data = {"sex": ["f", "f", "m", "m"], "hired": [1, 0, 1, 0], "people": [30, 70, 50, 50]}
    >>> result = audit(data, groups="sex", decision="hired", count="people")
    >>> print(result.rate("selection_rate", sex="f"))
    0.300 (0.219 to 0.396)
    >>> print(result.gap("demographic_parity").ratio)
    0.600 (0.419 to 0.877)
    """

    view = "audit"
    tally: Tally
    favorable: str | None
    confidence: float
    reference: Mapping[str, str]
    breakdowns: Mapping[tuple[str, ...], Breakdown]

    @property
    def rows(self) -> int:
        """The input rows that were counted."""
        return self.tally.rows

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The gaps that the evidence supports, strongest first."""
        return findings_of(list(self.breakdowns.values()), 1 - self.confidence)

    def rate(self, metric: str, /, **group: Any) -> Estimate:
        """One metric of one group, as in `rate("false_positive_rate", race="Asian", sex="Male")`."""
        part = self._breakdown(list(group))
        wanted = {fold(name): fold(value) for name, value in group.items()}
        for i, found in enumerate(part.measured.grouping.groups()):
            if {fold(name): fold(value) for name, value in found.items()} == wanted:
                return part.measured.estimate(part.rows[_known(metric, part.metrics), 1], i)
        raise InputError(f"Nobody is in the group {group}.")

    def gap(self, name: str, by: Names = None) -> Gap:
        """The gap in a metric or a criterion. `by` defaults to all the attributes together."""
        part = self._breakdown(names_of(by) or self.tally.columns.groups)
        criteria = [key for key, criterion in CRITERIA.items() if criterion.rates[0] in part.metrics]
        if _known(name, [*part.metrics, *criteria]) in part.metrics:
            return part.gap(name)
        if name in ("four_fifths", "equal_opportunity") and not self.favorable:
            raise InputError(f"{name} depends on which decision is good. Audit with {option('favorable', 'positive')}")
        return part.criterion(CRITERIA[name], self.favorable)

    def _breakdown(self, by: Sequence[str]) -> Breakdown:
        named = by_column("by", dict.fromkeys(by), self.tally.columns.groups)
        key = tuple(name for name in self.tally.columns.groups if name in named)
        return self.breakdowns.get(key) or Breakdown.of(self.tally, key, self.favorable, 1 - self.confidence)

    def to_dict(self) -> Json:
        parts, columns = self.breakdowns.values(), self.tally.columns
        words, everyone = phrases(columns), self._breakdown([])
        settings = {
            "favorable": self.favorable,
            "confidence": self.confidence,
            "reference": dict(self.reference),
        }
        return {
            "format": FORMAT,
            "version": __version__,
            "input": {
                "files": [dict(file) for file in self.tally.files],
                "tally_sha256": self.tally.sha256(),
            },
            "settings": columns.to_dict() | settings,
            "rows": self.rows,
            "n": self.tally.n,
            "notes": [*self.tally.notes, *unknown_group_notes(self.tally), *everyone.label_notes(words)],
            "findings": [finding.to_dict() for finding in self.findings],
            "definitions": {name: metric.meaning.format_map(words) for name, metric in everyone.metrics.items()},
            "overall": everyone.groups()[0],
            "groups": [entry for part in parts for entry in part.groups()],
            "gaps": [entry for part in parts for entry in part.gaps()],
            "criteria": [entry for part in parts for entry in part.criteria()],
            "comparisons": [e for part in parts for e in part.measured.versus(self.reference, len(part.metrics))],
        }


def audit(
    data: Any,
    groups: Names = None,
    *,
    decision: str | None = None,
    score: str | None = None,
    threshold: float | None = None,
    label: str | None = None,
    positive: Mapping[str, Any] | None = None,
    negative: Mapping[str, Any] | None = None,
    favorable: str | None = None,
    count: str | None = None,
    weight: str | None = None,
    control: Names = None,
    reference: Mapping[str, Any] | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    drop_missing: bool = False,
    confidence: float = 0.95,
    **reading: Unpack[Reading],
) -> Audit:
    """Measure how each group and each intersection fared, with an interval on every rate and gap.

    `data` and the columns are those of `evenhand.tally`.

    Parameters
    ----------
    favorable : {"positive", "negative"}, optional
        Which decision is good for the person. Without it, both readings are shown.
    reference : dict, optional
        A group to compare each of the others with, as in `{"race": "White"}`.
    confidence : float
        The level of every interval.

    Examples
    --------
    >>> data = {"sex": ["f", "f", "m", "m"], "hired": [1, 0, 1, 0], "people": [30, 70, 50, 50]}
    >>> audit(data, groups="sex", decision="hired", count="people").findings[0].text
    'By sex, the selection rate was 30.0% for f and 50.0% for m: a gap of 20.0 points (95% interval 5.3 to 32.6).'
    """
    alpha = check_confidence(confidence)
    check_favorable(favorable)
    counted = tally(
        data, groups, decision=decision, score=score, threshold=threshold, label=label, positive=positive,
        negative=negative, count=count, weight=weight, control=control, bins=bins, drop_missing=drop_missing, **reading,
    )  # fmt: skip
    if not counted.columns.decided:
        raise InputError(f"A score needs a threshold to become a decision: {option('threshold', 0.5)}")
    comparisons = comparisons_of(counted.columns.groups)
    breakdowns = {by: Breakdown.of(counted, by, favorable, alpha, len(comparisons)) for by in comparisons}
    return Audit(counted, favorable, confidence, _reference(counted, reference), breakdowns)


def unknown_group_notes(counted: Tally) -> list[str]:
    """How many people each attribute is missing for."""
    notes = []
    for name in counted.columns.groups:
        if missing := counted.cells.sums["n"][counted.cells.keys[name].flags(lambda level: level is None)].sum():
            notes.append(
                f'"{name}" is missing for {plural(missing, "person", "people")} ({missing / counted.n:.1%}). '
                "They are shown as a group and kept out of the gaps."
            )
    return notes


def _reference(counted: Tally, given: Mapping[str, Any] | None) -> dict[str, str]:
    """The reference groups as the tally spells them."""
    found = {}
    for name, value in by_column("reference", given, counted.columns.groups).items():
        levels = {fold(level): level for level in counted.cells.keys[name].levels if level is not None}
        if fold(value) not in levels:
            raise InputError(
                f'The reference "{value}" is not a value of "{name}". {closest(str(value), levels.values())}'
            )
        found[name] = levels[fold(value)]
    return found


def _known(name: str, choices: Sequence[str] | Mapping[str, Any]) -> str:
    if name not in choices:
        raise InputError(f'This audit has no "{name}". {closest(name, choices)}')
    return name

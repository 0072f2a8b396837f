"""The result of an audit, whose parts are computed when they are first read."""

import contextlib
import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import FrozenInstanceError, dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Never, Self

from msgspec.structs import asdict

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.auditing.content import AuditContent, AuditSettings
from evenhand.assess.auditing.context import Indices, Strata, Tradeoff
from evenhand.assess.auditing.cut_off_results import CutOffTable, QuantileTable
from evenhand.assess.auditing.findings import Finding, findings_of
from evenhand.assess.auditing.inferred import InferredRate, audited_metrics, inferred_findings, inferred_rates
from evenhand.assess.auditing.measurements import By, Measurements
from evenhand.assess.auditing.pairs import Pairs, pairs_of
from evenhand.assess.auditing.panel import Panel
from evenhand.assess.auditing.score_results import ScoreSummary
from evenhand.assess.auditing.tag_results import TagSummary
from evenhand.assess.auditing.tags import TagMeasurements
from evenhand.assess.auditing.tasks import task_of
from evenhand.data.columns import PROBABILITIES, Names, by_column, names_of
from evenhand.data.summary import describe_reading
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option, plural
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.inferred import InferredRates
from evenhand.metrics.reference import reference_position
from evenhand.metrics.results import CriterionGap, Definition, Gap, GroupResult, ReferenceGap
from evenhand.metrics.table import by_name, group_name, phrases
from evenhand.metrics.unknown_groups import UnknownGroups, are_in_doubt, overturning_four_fifths, without_pass
from evenhand.parts import Estimate, Group, Json, changed, from_plain, to_plain
from evenhand.result import FORMAT, DataReading, Input, Result, with_unread
from evenhand.version import __version__
from evenhand.words import Words, date_made


@dataclass(frozen=True)
class AuditBasis:
    """The counts and measurements from which a new audit computes its parts."""

    tally: Tally
    favorable: str | None
    confidence: float
    reference: Mapping[str, str]
    entropy_alpha: float
    measurements: Mapping[By, Measurements]
    overall_panels: tuple[Panel, ...] = ()
    """The user's own metrics for everyone together, which needed the rows."""
    notes: tuple[str, ...] = ()
    """On those metrics."""
    cut_offs: tuple[CutOffTable, ...] = ()
    quantiles: tuple[QuantileTable, ...] = ()

    @property
    def alpha(self) -> float:
        """The error rate of each interval."""
        return 1 - self.confidence

    @cached_property
    def everyone(self) -> Measurements:
        """The measurements of all people as one group."""
        return Measurements.of(self.tally, (), self.favorable, self.alpha).with_panels(self.overall_panels)

    @cached_property
    def tags(self) -> list[TagMeasurements]:
        """The measurements of each attribute whose groups overlap."""
        return [
            TagMeasurements.of(self.tally, name, self.reference.get(name), self.favorable, self.alpha)
            for name in self.tally.columns.tags
        ]

    @property
    def breakdowns(self) -> dict[By, Breakdown]:
        """The rates of yes-or-no decisions in each comparison, if there are such decisions."""
        return {by: part.breakdown for by, part in self.measurements.items() if part.breakdown}

    def measured_by(self, by: By) -> Measurements:
        """The measurements for any of the attributes, even those that the audit does not list together."""
        if not by:
            return self.everyone
        return self.measurements.get(by) or Measurements.of(self.tally, by, self.favorable, self.alpha)

    def is_main(self, by: By) -> bool:
        """Whether a comparison is of one attribute, or of all together."""
        return len(by) == 1 or by == self.tally.columns.plain_groups


class Audit(Result):
    """The result of `evenhand.audit`. Each key of its JSON is an attribute, computed once, on first use.

    Examples
    --------
    >>> from evenhand import audit
    >>> data = {"sex": ["f", "f", "m", "m"], "hired": [1, 0, 1, 0], "people": [30, 70, 50, 50]}
    >>> result = audit(data, groups="sex", decision="hired", count="people")
    >>> print(result.rate("selection_rate", sex="f"))
    0.300 (0.219 to 0.396)
    >>> print(result.gap("demographic_parity").ratio)
    0.600 (0.419 to 0.877)
    >>> print(result.gaps[0].difference)
    0.200 (0.053 to 0.326)
    """

    kind = "audit"
    content_type: ClassVar[type[AuditContent]] = AuditContent

    _basis: AuditBasis | None
    """None once it has been saved or pickled. Every part is then already in place."""
    made: str | None
    words: Words | None
    withhold_under: int | None

    # It is frozen by hand, since the serialiser would write a dataclass's fields and not ask for `encoded`.
    def __init__(self, basis: AuditBasis | None) -> None:
        vars(self).update(_basis=basis, made=date_made(), words=None, withhold_under=None)

    def _with(self, **fields: object) -> Self:
        copy = type(self)(None)
        vars(copy).update(vars(self) | fields)
        return copy

    def __setattr__(self, name: str, value: Never) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    @cached_property
    def format(self) -> int:
        """The version of the JSON's layout."""
        return FORMAT

    @cached_property
    def version(self) -> str:
        """The version of Evenhand that made it."""
        return __version__

    @cached_property
    def input(self) -> Input:
        """What it was computed from."""
        return self.tally.input()

    @cached_property
    def reading(self) -> DataReading | None:
        """How the data was read."""
        reading = describe_reading(self.tally.columns, self.tally.cells, self.tally.account, self.favorable)
        return with_unread(reading, self.tally.notes)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about the data."""
        basis = self._counted
        notes = [*self.tally.notes, *unknown_group_notes(self.tally), *basis.notes]
        notes += task_of(self.tally.columns).notes(self.tally)
        if self.tally.columns.probabilities and self.tally.columns.score is not None:
            notes.append("Scores are not compared between groups that are known as probabilities. Decisions are.")
        if basis.everyone.breakdown:
            notes += basis.everyone.breakdown.label_notes(phrases(self.tally.columns))
        for by, part in basis.measurements.items():
            if self.tally.span and not part.scores and basis.is_main(by):
                notes.append(f"Scores are not compared by {by_name(by)}, which forms {part.grouping.size:,} groups.")
            if set(by) <= set(basis.reference) and reference_position(part.grouping, basis.reference) is None:
                absent = group_name({name: basis.reference[name] for name in by})
                notes.append(f"Nobody is in the reference group {absent}, so by {by_name(by)} all pairs are compared.")
        return tuple(notes)

    @cached_property
    def settings(self) -> AuditSettings:
        """The options that it was run with."""
        basis = self._counted
        return AuditSettings.of(
            self.tally.columns,
            favorable=basis.favorable,
            confidence=basis.confidence,
            reference=basis.reference,
        )

    @cached_property
    def rows(self) -> int:
        """The input rows that were counted."""
        return self.tally.rows

    @cached_property
    def n(self) -> int:
        """The rows that were counted, each as one person or as its `count`."""
        return self.tally.n

    @cached_property
    def people(self) -> int | None:
        """The different ids among them. None without `id`, and for tallies that were added, which may share some."""
        ids = self.tally.people()
        return None if ids is None else ids[()]

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The gaps that the evidence supports, strongest first."""
        basis = self._counted
        if self.tally.columns.probabilities:
            reference = basis.reference.get(PROBABILITIES)
            return inferred_findings(InferredRates.of(self.tally), basis.favorable, reference, basis.alpha)
        panels = [panel for part in self._parts for panel in part.panels]
        pairs_at = partial(pairs_of, self.tally, basis.reference)
        return findings_of(list(basis.breakdowns.values()), panels, basis.alpha, basis.reference, pairs_at, basis.tags)

    @cached_property
    def pairs(self) -> tuple[Pairs, ...]:
        """What changed for the ids that were seen in two groups, such as one CV under two names."""
        return pairs_of(self.tally, self.reference, self._counted.alpha)

    @cached_property
    def tags(self) -> tuple[TagSummary, ...]:
        """Each attribute whose groups overlap, tag by tag. Such an attribute is not in `groups` or `gaps`."""
        return tuple(attribute.summary() for attribute in self._counted.tags)

    @cached_property
    def inferred(self) -> tuple[InferredRate, ...]:
        """With `probabilities`, each rate of each group by both estimators. They are not in `groups` or `gaps`."""
        basis = self._counted
        if not self.tally.columns.probabilities:
            return ()
        metrics = audited_metrics(self.tally, basis.favorable)
        rates = inferred_rates(InferredRates.of(self.tally), metrics, basis.reference.get(PROBABILITIES), basis.alpha)
        return tuple(without_pass(rate, "four_fifths") for rate in rates) if self.unknown_groups else rates

    @cached_property
    def unknown_groups(self) -> tuple[UnknownGroups, ...]:
        """The attributes that are unknown so unevenly between the decisions that the four-fifths rule is not met."""
        basis, columns = self._counted, self.tally.columns
        attributes = [PROBABILITIES] if columns.probabilities else columns.groups
        return overturning_four_fifths(self.tally, attributes, basis.favorable, basis.reference, basis.alpha)

    @cached_property
    def definitions(self) -> Mapping[str, Definition]:
        """What each metric means."""
        return self._counted.everyone.definitions(phrases(self.tally.columns))

    @cached_property
    def overall(self) -> GroupResult:
        """The metrics of everyone together."""
        return self._groups_of(self._counted.everyone)[0]

    @cached_property
    def groups(self) -> tuple[GroupResult, ...]:
        """The metrics of each group and each intersection."""
        with _collector_paused():
            return tuple(group for part in self._parts for group in self._groups_of(part))

    def _groups_of(self, part: Measurements) -> list[GroupResult]:
        groups = part.groups(self.tally)
        ids = self.tally.people(list(part.grouping.keys))
        if ids is None:
            return groups
        return [changed(entry, people=ids.get(tuple(entry.group.values()), 0)) for entry in groups]

    @cached_property
    def gaps(self) -> tuple[Gap, ...]:
        """The gap in each metric, for each attribute and each intersection."""
        return tuple(gap for part in self._parts for gap in part.gaps())

    @cached_property
    def criteria(self) -> tuple[CriterionGap, ...]:
        """The gap that each fairness criterion wants to be zero: from the reference, where there is one."""
        breakdowns = self._counted.breakdowns.values()
        gaps = [gap for breakdown in breakdowns for gap in breakdown.criteria(self.reference)]
        return tuple(without_pass(gap) if are_in_doubt(gap.by, self.unknown_groups) else gap for gap in gaps)

    @cached_property
    def comparisons(self) -> tuple[ReferenceGap, ...]:
        """Each group against the reference, if one was given."""
        return tuple(gap for part in self._parts for gap in part.versus(self.reference))

    @cached_property
    def scores(self) -> tuple[ScoreSummary, ...]:
        """Calibration, and the gaps at other thresholds, for each attribute."""
        measurements = self._counted.measurements
        scored = [part.scores for by, part in measurements.items() if part.scores and len(by) == 1]
        return tuple(scores.summary(self.reference) for scores in scored)

    @cached_property
    def cut_offs(self) -> tuple[CutOffTable, ...]:
        """Each attribute's groups at the `thresholds` and `tops` that were asked for."""
        return self._counted.cut_offs

    @cached_property
    def quantiles(self) -> tuple[QuantileTable, ...]:
        """Each attribute's groups by quantile of the score, if that was asked for."""
        return self._counted.quantiles

    @cached_property
    def strata(self) -> tuple[Strata, ...]:
        """Each attribute's groups within the strata that the controls form."""
        basis = self._counted
        if not self.tally.columns.control:
            return ()
        from evenhand.assess.auditing.strata import within_strata

        return tuple(
            within_strata(self.tally, [name], basis.favorable, basis.reference, basis.alpha)
            for name in self.tally.columns.groups
        )

    @cached_property
    def tradeoffs(self) -> tuple[Tradeoff, ...]:
        """What each attribute's base rates mean for meeting several criteria at once."""
        from evenhand.assess.auditing.tradeoffs import tradeoff_of

        basis = self._counted
        everyone = basis.everyone.breakdown
        if everyone is None:
            return ()
        found = [tradeoff_of(breakdown, everyone) for by, breakdown in basis.breakdowns.items() if len(by) == 1]
        return tuple(tradeoff for tradeoff in found if tradeoff is not None)

    @cached_property
    def indices(self) -> tuple[Indices, ...]:
        """The summaries that other toolkits report."""
        basis = self._counted
        if not basis.breakdowns:
            return ()
        from evenhand.assess.auditing.indices import indices_of

        main = [breakdown for by, breakdown in basis.breakdowns.items() if basis.is_main(by)]
        return indices_of(main, basis.reference, basis.alpha, basis.entropy_alpha)

    @cached_property
    def tally(self) -> Tally:
        """The counts that it was computed from. An audit that was loaded from JSON has none."""
        return self._counted.tally

    @property
    def favorable(self) -> str | None:
        """Which decision is good for the person, if that was given."""
        return self.settings.favorable

    @property
    def confidence(self) -> float:
        """The level of every interval."""
        return self.settings.confidence

    @property
    def reference(self) -> Mapping[str, str]:
        """The reference group of each attribute that has one."""
        return self.settings.reference

    def rate(self, metric: str, /, **group: object) -> Estimate:
        """One metric of one group, as in `rate("auc", race="Asian", sex="Male")`, or of everyone."""
        for summary in self.tags if self.settings.tags and len(group) == 1 else ():
            ((name, tag),) = group.items()
            if fold(name) == fold(summary.attribute):
                metrics = summary.tag(tag).holders.metrics
                _check_saved(metric, list(metrics), (name,))
                return metrics[metric]
        by = self._attributes(list(group))
        if self._basis is not None:
            part = self._basis.measured_by(by)
            table, row = part.find(metric)
            return table.estimate(row, _position(group, part.grouping.groups()))
        saved = [entry for entry in (self.overall, *self.groups) if tuple(entry.group) == by]
        _check_saved(metric, list(saved[0].metrics) if saved else [], by)
        return saved[_position(group, [entry.group for entry in saved])].metrics[metric]

    def gap(self, name: str, by: Names = None) -> Gap:
        """The gap in a metric or a criterion. `by` defaults to all the attributes together."""
        self._refuse_inferred()
        attributes = self._attributes(names_of(by) or self.settings.groups)
        if self._basis is None:
            return self._saved_gap(name, attributes)
        part = self._basis.measured_by(attributes)
        if name in CRITERIA and part.breakdown and CRITERIA[name].rates[0] in part.breakdown.metrics:
            self._check_reading(name)
            return part.breakdown.criterion(CRITERIA[name], self.favorable, self.reference)
        table, row = part.find(name)
        return table.gap(row)

    def comparison(self, by: Sequence[str]) -> Measurements:
        """What is measured by some of the attributes, or by none for everyone together."""
        return self._counted.measured_by(self._attributes(by))

    def _saved_gap(self, name: str, by: By) -> Gap:
        for criterion in self.criteria:
            if criterion.by == by and criterion.criterion == name:
                self._check_reading(name)
                return Gap(**{field: getattr(criterion, field) for field in Gap.__struct_fields__})
        gaps = {gap.metric: gap for gap in self.gaps if gap.by == by}
        _check_saved(name, list(gaps), by)
        return gaps[name]

    def _check_reading(self, criterion: str) -> None:
        if criterion in ("four_fifths", "equal_opportunity") and not self.favorable:
            advice = option("favorable", "positive")
            raise InputError(f"{criterion} depends on which decision is good. Audit with {advice}")

    def _refuse_inferred(self) -> None:
        if self.settings.probabilities:
            raise InputError("Groups that are known as probabilities have two estimates. Read the result's inferred.")

    def _attributes(self, names: Sequence[str]) -> By:
        """Some of its attributes, in its own spelling and order."""
        if names:
            self._refuse_inferred()
        named = by_column("by", dict.fromkeys(names), self.settings.groups)
        for name in named.keys() & (self.settings.tags or {}).keys():
            raise InputError(
                f'"{name}" holds tags, which form no intersections and have a gap each. Read those in the result\'s '
                "tags, or name only other attributes."
            )
        return tuple(name for name in self.settings.groups if name in named)

    @property
    def _counted(self) -> AuditBasis:
        if self._basis is None:
            raise InputError("A saved audit holds its figures, but not the counts behind them. Audit the data again.")
        return self._basis

    @property
    def _parts(self) -> list[Measurements]:
        return list(self._counted.measurements.values())

    def encoded(self) -> AuditContent:
        """Every part, computed now if it has not been."""
        with _collector_paused():
            return AuditContent(**{name: getattr(self, name) for name in AuditContent.__struct_fields__})

    def to_dict(self) -> Json:
        content = self.encoded()
        with _collector_paused():
            return content.to_dict()

    @classmethod
    def of_content(cls, content: AuditContent, tally: Tally | None = None) -> Self:
        """An audit whose parts are all given."""
        audit = cls(None)
        vars(audit).update(asdict(content))  # where a cached property looks first
        if tally is not None:
            vars(audit)["tally"] = tally
        return audit

    @classmethod
    def from_json(cls, plain: Json) -> Self:
        return cls.of_content(from_plain(plain, AuditContent))

    def __reduce__(self) -> tuple[object, ...]:
        # Measurements hold functions, which cannot be pickled.
        content = self.encoded()
        return self.of_content, (content, vars(self).get("tally"))

    def __getitem__(self, key: str) -> Any:
        if key == "kind":
            return self.kind
        if key not in AuditContent.__struct_fields__:
            raise KeyError(key)
        return to_plain(getattr(self, key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Audit) and self.encoded() == other.encoded()

    def __hash__(self) -> int:
        return hash(self.input)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Estimates hold no cycles, and searching them for some takes twice as long as making 10,000 groups."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _position(wanted: Mapping[str, object], groups: Sequence[Group]) -> int:
    """Where a group is among some, however it is spelt."""
    folded = {fold(name): fold(value) for name, value in wanted.items()}
    for position, group in enumerate(groups):
        if {fold(name): fold(value) for name, value in group.items()} == folded:
            return position
    raise InputError(f"Nobody is in the group {wanted}.")


def _check_saved(metric: str, saved: Sequence[str], by: By) -> None:
    if not saved:
        raise InputError(f"This saved audit has no comparison by {by_name(by)}. Audit the data by just those.")
    if metric not in saved:
        raise InputError(f'This audit has no "{metric}". {closest(metric, saved)}')


def unknown_group_notes(counted: Tally) -> list[str]:
    """How many people each attribute is missing for."""
    notes = []
    for name in counted.columns.plain_groups:
        is_missing = counted.cells.keys[name].flags(lambda level: level is None)
        missing = counted.cells.sums["n"][is_missing].sum()
        if missing:
            amount = plural(missing, "row") if counted.columns.id else plural(missing, "person", "people")
            notes.append(
                f'"{name}" is missing for {amount} ({missing / counted.n:.1%}). '
                "They are shown as a group and kept out of the gaps."
            )
    return notes

"""`evenhand.audit`: how each group fared, and how sure that is."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

from evenhand.assess.auditing.breakdown import Breakdown, comparisons_of, headline_metrics
from evenhand.assess.auditing.findings import Finding, findings_of
from evenhand.assess.auditing.measurements import By, Measurements
from evenhand.assess.auditing.panel import Panel
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.placeholders import is_placeholder
from evenhand.data.rows import load_rows
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option, plural
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.gaps import Gap
from evenhand.metrics.table import by_name, phrases
from evenhand.parts import Estimate, Json, to_plain
from evenhand.result import Result, check_confidence, dict_heading

if TYPE_CHECKING:
    from evenhand.assess.auditing.custom import Metrics

Comparison = Measurements  # TRANSITION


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

    kind = "audit"
    tally: Tally
    favorable: str | None
    confidence: float
    reference: Mapping[str, str]
    comparisons: Mapping[By, Comparison]
    entropy_alpha: float = 2
    overall_panels: tuple[Panel, ...] = field(default=())

    @property
    def rows(self) -> int:
        """The input rows that were counted."""
        return self.tally.rows

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The gaps that the evidence supports, strongest first."""
        parts = self.comparisons.values()
        breakdowns = [part.breakdown for part in parts if part.breakdown]
        return findings_of(breakdowns, [panel for part in parts for panel in part.panels], 1 - self.confidence)

    def rate(self, metric: str, /, **group: Any) -> Estimate:
        """One metric of one group, as in `rate("auc", race="Asian", sex="Male")`, or of everyone."""
        part = self.comparison(list(group))
        table, row = part.find(metric)
        wanted = {fold(name): fold(value) for name, value in group.items()}
        for i, found in enumerate(part.grouping.groups()):
            if {fold(name): fold(value) for name, value in found.items()} == wanted:
                return table.estimate(row, i)
        raise InputError(f"Nobody is in the group {group}.")

    def gap(self, name: str, by: Names = None) -> Gap:
        """The gap in a metric or a criterion. `by` defaults to all the attributes together."""
        part = self.comparison(names_of(by) or self.tally.columns.groups)
        if name not in CRITERIA or not part.breakdown or CRITERIA[name].rates[0] not in part.breakdown.metrics:
            table, row = part.find(name)
            return table.gap(row)
        if name in ("four_fifths", "equal_opportunity") and not self.favorable:
            raise InputError(f"{name} depends on which decision is good. Audit with {option('favorable', 'positive')}")
        return part.breakdown.criterion(CRITERIA[name], self.favorable)

    @classmethod
    def from_json(cls, plain: Json) -> Any:  # TRANSITION
        from evenhand.result import DictRecord

        return type("Loaded", (DictRecord,), {"kind": "audit"}).from_json(plain)

    def encoded(self) -> object:  # TRANSITION
        return self.to_dict()

    def comparison(self, by: Sequence[str]) -> Comparison:
        """What is measured by some of the attributes, or by none for everyone together."""
        named = by_column("by", dict.fromkeys(by), self.tally.columns.groups)
        key = tuple(name for name in self.tally.columns.groups if name in named)
        found = self.comparisons.get(key) or Comparison.of(self.tally, key, self.favorable, 1 - self.confidence)
        return found if key else replace(found, panels=found.panels + self.overall_panels)

    def to_dict(self) -> Json:
        tally, parts, everyone = self.tally, self.comparisons.values(), self.comparison([])
        words, decisions = phrases(tally.columns), everyone.breakdown
        notes = [*tally.notes, *unknown_group_notes(tally), *(decisions.label_notes(words) if decisions else [])]
        notes += [
            f"Scores are not compared by {by_name(by)}, which forms {part.grouping.size:,} groups."
            for by, part in self.comparisons.items()
            if tally.span and not part.scores and (len(by) == 1 or by == tally.columns.groups)
        ]
        rates = decisions.metrics if decisions else {}
        definitions = {
            name: {
                "meaning": m.meaning.format_map(words),
                "family": "decisions",
                "share": True,
                "headline": name in headline_metrics(list(rates)),
            }
            for name, m in rates.items()
        } | {
            name: {"meaning": entry.meaning, "family": panel.family, "share": entry.share, "headline": entry.headline}
            for panel in everyone.panels
            for name, entry in panel.entries.items()
        }
        given = {"files": tally.files, "tally_sha256": tally.sha256()}
        settings = {"favorable": self.favorable, "confidence": self.confidence, "reference": dict(self.reference)}
        tables = [table for part in parts for table in part.tables()]
        reading = describe_reading(tally.columns, tally.cells, tally.account, self.favorable)
        return to_plain(
            dict_heading(given, tally.columns.to_dict() | settings, self.rows, notes, reading)
            | {
                "kind": self.kind,
                "n": tally.n,
                "findings": [finding.to_dict() for finding in self.findings],
                "definitions": definitions,
                "overall": everyone.groups(tally)[0],
                "groups": [entry for part in parts for entry in part.groups(tally)],
                "gaps": [table.gap(row).to_dict() for table, rows in tables for row in range(rows)],
                "criteria": [entry for part in parts if part.breakdown for entry in part.breakdown.criteria()],
                "comparisons": [entry for table, rows in tables for entry in table.versus(self.reference, rows)],
                "scores": [
                    part.scores.to_dict() for by, part in self.comparisons.items() if part.scores and len(by) == 1
                ],
                **self._on_decisions(decisions),
            }
        )

    def _on_decisions(self, everyone: Breakdown | None) -> Json:
        """The parts of the JSON that need yes-or-no decisions."""
        found: Json = {"strata": [], "tradeoffs": [], "indices": []}
        if everyone is None:
            return found
        from evenhand.assess.auditing.indices import indices_of
        from evenhand.assess.auditing.tradeoffs import tradeoffs_of

        columns, alpha = self.tally.columns, 1 - self.confidence
        for by, part in self.comparisons.items():
            if part.breakdown and (len(by) == 1 or by == columns.groups):
                found["indices"].append(indices_of(part.breakdown, self.reference, alpha, self.entropy_alpha))
            if part.breakdown and len(by) == 1:
                found["tradeoffs"] += tradeoffs_of(part.breakdown, everyone)
            if columns.control and len(by) == 1:
                from evenhand.assess.auditing.strata import within_strata

                found["strata"].append(within_strata(self.tally, by, self.favorable, self.reference, alpha))
        return found


def audit(
    data: Any,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    metrics: "Metrics | None" = None,
    entropy_alpha: float = 2,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Audit:
    """Measure how each group and each intersection fared, with an interval on every rate and gap.

    `data` and the options for its columns are those of `evenhand.tally`.

    Parameters
    ----------
    favorable : {"positive", "negative"}, optional
        Which decision is good for the person. Without it, both readings are shown.
    reference : dict, optional
        A group to compare each of the others with, as in `{"race": "White"}`.
    metrics : function, list or dict, optional
        More metrics, each `f(y_true, y_pred)`. One whose second argument is called `y_score` or `y_prob` gets
        the scores. These need the rows in memory.
    entropy_alpha : float
        The order of the generalized entropy index.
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
    columns = Columns.for_job("audit", groups=groups, **options)
    refuse_file_options(data, columns)
    if metrics:
        if saved_tallies(data):
            raise InputError("metrics need the rows, which a tally does not hold. Audit the data itself.")
        data = open_table(data, columns)
    counted = tally_of(data, columns)
    if counted.columns.control and (counted.columns.task or not counted.columns.decided):
        raise InputError(
            "control compares yes-or-no decisions within strata. Give a decision or a threshold, or name it as a group."
        )
    comparisons = {by: Comparison.of(counted, by, favorable, alpha) for by in comparisons_of(counted.columns.groups)}
    overall: tuple[Panel, ...] = ()
    if metrics:
        from evenhand.assess.auditing.custom import custom_panel, named_metrics

        functions, rows = named_metrics(metrics), load_rows(data, columns)
        overall = (custom_panel(rows, (), functions, alpha),)
        for by, part in comparisons.items():
            comparisons[by] = replace(part, panels=(*part.panels, custom_panel(rows, by, functions, alpha)))
    return Audit(
        counted, favorable, confidence, reference_groups(counted, reference), comparisons, entropy_alpha, overall
    )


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


def reference_groups(counted: Tally, given: Mapping[str, Any] | None) -> dict[str, str]:
    """The reference groups as the tally spells them."""
    found = {}
    for name, value in by_column("reference", given, counted.columns.groups).items():
        levels = {fold(level): level for level in counted.cells.keys[name].levels if level is not None}
        if fold(value) not in levels and is_placeholder(value):
            raise InputError(
                f'The reference "{value}" is read as missing in "{name}". To keep it as a group, use '
                f"{option('missing', {name: []})}."
            )
        if fold(value) not in levels:
            raise InputError(
                f'The reference "{value}" is not a value of "{name}". {closest(str(value), levels.values())}'
            )
        found[name] = levels[fold(value)]
    return found

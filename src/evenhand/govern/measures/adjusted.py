"""A limit on the gap that remains after legitimate factors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from evenhand.data.column_settings import ColumnSettings
from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.errors import InputError, listing
from evenhand.govern.contrasts import Contrasts, Pairs
from evenhand.govern.coverage import Coverage
from evenhand.govern.measures.base import ONE_GROUP, Measure, Measurement, Question
from evenhand.govern.measures.gaps import no_reference, reference_in
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bounds

if TYPE_CHECKING:
    from evenhand.assess.adjusting.comparing import Attribute
    from evenhand.assess.adjusting.model import Contrast


class AdjustedGap(Measure[Tally]):
    """The largest adjusted gap of any group from the reference, in either direction."""

    needs_rows = True
    needs_reference = True
    needs_factors = True
    projects = False

    def read(self, question: Question, tally: Tally, source: Source | None = None) -> Measurement:
        if source is None:
            raise InputError(f"{question.limit.criterion} needs the rows. Give the data, not a tally.")
        wanted = question.reference
        assert wanted is not None
        coverage = self.coverage(question, tally)
        judged = Grouping.of(tally.cells.where(coverage.judged), question.by)
        position = reference_in(judged, wanted)
        if position is None:
            return no_reference(wanted).within(coverage)
        with question.policy.advising():
            attribute = _attribute(question, tally, source, judged.group(position))
        return _described(self._of_groups(question, attribute, coverage), question, attribute).within(coverage)

    def _of_groups(self, question: Question, attribute: "Attribute", coverage: Coverage) -> Measurement:
        too_small = [small.group for small in coverage.too_small]
        groups = [group for group in attribute.others if attribute.grouping.group(group) not in too_small]
        gaps, doubts = {}, []
        for group in groups:
            if reason := attribute.why_withheld(group):
                doubts.append(f"There is no adjusted gap for {group_name(attribute.grouping.group(group))}. {reason}")
            else:
                gaps[group] = attribute.adjusted_gap(group)
                doubts += attribute.cautions(group, question.policy.gate.max_missing_share)
        doubts = list(dict.fromkeys(doubts))
        if not gaps:
            return Measurement(Estimate(None, reason=doubts[0] if doubts else ONE_GROUP), doubts=doubts)
        contrasts = _contrasts(question, attribute, gaps, [group for group in groups if group not in gaps])
        largest = contrasts.in_limit_terms(contrasts.own.value.max())
        surely = contrasts.in_limit_terms(contrasts.at_least.max())
        return Measurement(
            Estimate(largest, surely, contrasts.in_limit_terms(contrasts.own.high.max())),
            doubts=doubts,
            deciding=Estimate(largest, surely, contrasts.in_limit_terms(contrasts.at_most.max())),
            contrasts=contrasts,
        )


def _described(reading: Measurement, question: Question, attribute: "Attribute") -> Measurement:
    """The same, with what it is a gap in, which way is worse, what it allows for, and how those columns were read."""
    from evenhand.assess.adjusting.wording import subject

    columns, factors = attribute.rows.columns, list(attribute.factors.values)
    compared = subject(ColumnSettings.of(columns), columns.score if columns.task else None)
    higher = "better" if question.favorable == "positive" else "worse"
    named = listing((f'"{name}"' for name in factors), len(factors))
    basis = [f"The gap is in {compared}, where higher is {higher} for the person, after allowing for {named}."]
    basis += [note for note in attribute.rows.notes if any(f'"{name}"' in note for name in factors)]
    return replace(reading, subject=compared, basis=basis)


def _attribute(question: Question, tally: Tally, source: Source, reference: Group) -> "Attribute":
    from evenhand.assess.adjusting.adjusted import load_factors
    from evenhand.assess.adjusting.comparing import Attribute

    limit = question.limit
    columns = replace(tally.columns, label=None, label_direction=None, control=())
    columns = replace(columns, bins={name: edges for name, edges in columns.bins.items() if name in columns.groups})
    rows, factors = load_factors(source, columns, limit.factors, limit.categorical, limit.linear, limit.keep_missing)
    return Attribute.of(rows, factors, question.by, reference)


def _contrasts(
    question: Question, attribute: "Attribute", gaps: Mapping[int, "Contrast"], withheld: list[int]
) -> Contrasts:
    """Each group twice: how far it is below the reference, and how far above."""
    groups = np.array(list(gaps))
    references = np.full_like(groups, attribute.reference)
    pairs = Pairs(np.zeros(2 * len(groups), dtype=np.intp), np.r_[groups, references], np.r_[references, groups])
    values = np.array([gap.value for gap in gaps.values()])

    def shortfalls(tail: float) -> Bounds:
        low, high = np.array([gap.ends(tail) for gap in gaps.values()]).T
        return Bounds(np.r_[-values, values], np.r_[-high, low], np.r_[-low, high])

    own = shortfalls(question.alpha / 2)
    at_most = at_least = own.value
    if question.policy.gate.judge != "point":
        at_most = shortfalls(question.passing_tail(fewest=0)).high
        at_least = shortfalls(question.alpha / question.looks / max(len(pairs), 3)).low
    return Contrasts(
        grouping=attribute.grouping,
        sizes=attribute.everyone.by_group(attribute.everyone.count),
        metrics=question.limit.measure.metrics,
        strata=None,
        undefined=np.isin(np.arange(attribute.grouping.size), withheld),
        reference=attribute.reference,
        pairs=pairs,
        as_ratio=False,
        limit=question.limit.bound.value,
        own=own,
        at_most=at_most,
        at_least=at_least,
    )

"""`evenhand.audit`: how each group fared, and how sure that is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from evenhand.assess.auditing.breakdown import comparisons_of
from evenhand.assess.auditing.inferred import reference_among
from evenhand.assess.auditing.measurements import Measurements, check_group_count
from evenhand.assess.auditing.panel import Panel
from evenhand.assess.auditing.result import Audit as Audit
from evenhand.assess.auditing.result import AuditBasis
from evenhand.assess.auditing.tasks import task_of
from evenhand.data.columns import PROBABILITIES, Columns, Names, by_column
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.placeholders import is_placeholder
from evenhand.data.rows import Rows, load_rows
from evenhand.data.same import by_folded_value
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.table import open_table
from evenhand.data.tag_option import refuse_tags
from evenhand.data.tag_sides import TagSides
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.inferred import InferredRates
from evenhand.result import check_confidence, takes_words

if TYPE_CHECKING:
    from evenhand.assess.auditing.custom import Metrics


@takes_words
def audit(
    data: Any,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    metrics: "Metrics | None" = None,
    thresholds: Sequence[float] | None = None,
    tops: Sequence[float] | None = None,
    quantiles: int | None = None,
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
        A group to compare each of the others with, as in `{"race": "White"}`, or with `probabilities` as in
        `{"probabilities": "p_white"}`.
    metrics : function, list or dict, optional
        More metrics, each `f(y_true, y_pred)`. One with "score" or "prob" in the name of its second argument gets
        the scores. These need the rows in memory.
    thresholds, tops : list of float, optional
        Cut-offs for the table `cut_offs`: scores, and shares with the positive decision. They need `favorable`.
    quantiles : int, optional
        The parts of the table `quantiles`, such as 10 for deciles of the score.
    entropy_alpha : float
        The order of the generalized entropy index.
    confidence : float
        The level of every interval.

    Examples
    --------
    >>> data = {"sex": ["f", "f", "m", "m"], "hired": [1, 0, 1, 0], "people": [30, 70, 50, 50]}
    >>> audit(data, groups="sex", decision="hired", count="people").findings[0].text[:88]
    'By sex, the positive-decision rate was 30.0% for f and 50.0% for m: a gap of 20.0 points'
    """
    alpha = check_confidence(confidence)
    check_favorable(favorable)
    columns = Columns.for_job("audit", groups=groups, **options)
    refuse_file_options(data, columns)
    if metrics and columns.probabilities:
        raise InputError("Your own metrics need each person's group, which probabilities do not give. Leave them out.")
    cuts_score = any(asked is not None for asked in (thresholds, tops, quantiles))
    if metrics or cuts_score:
        refuse_tags(columns.tags, "metrics" if metrics else "a table of thresholds, tops or quantiles")
        if saved_tallies(data):
            asked = "metrics" if metrics else "thresholds, tops and quantiles"
            raise InputError(f"{asked} need the rows, which a tally does not hold. Audit the data itself.")
        data = open_table(data, columns)
    if cuts_score and columns.control and not columns.decided:
        raise InputError(
            "A table of thresholds, tops or quantiles is of everyone together. For one stratum's, leave control out "
            f"and give {option('where', {columns.control[0]: ['VALUE']})}. To compare within strata at one cut-off, "
            "give --threshold or --top."
        )
    counted = tally_of(data, columns)
    if counted.columns.control and not (task_of(counted.columns).yes_or_no and counted.columns.decided):
        raise InputError(
            "control compares yes-or-no decisions within strata. Give a decision or a threshold, or name it as a group."
        )
    comparisons = comparisons_of(counted.columns.plain_groups)
    check_group_count(counted, comparisons)
    measurements = {by: Measurements.of(counted, by, favorable, alpha) for by in comparisons}
    overall_panels: tuple[Panel, ...] = ()
    notes: tuple[str, ...] = ()
    if metrics:
        from evenhand.assess.auditing.custom import custom_panel, named_metrics
        from evenhand.assess.auditing.metric_inputs import input_notes

        functions = named_metrics(metrics)
        rows = load_rows(data, columns)
        overall_panels = (custom_panel(rows, (), functions, alpha),)
        notes = input_notes(rows.columns, functions)
        for by, part in measurements.items():
            measurements[by] = part.with_panels([custom_panel(rows, by, functions, alpha)])
    basis = AuditBasis(
        tally=counted,
        favorable=favorable,
        confidence=confidence,
        reference=reference_groups(counted, reference),
        entropy_alpha=entropy_alpha,
        measurements=measurements,
        overall_panels=overall_panels,
        notes=notes,
    )
    if cuts_score:
        from evenhand.assess.auditing.cut_offs import Request, tables_of

        request = Request.of(thresholds, tops, quantiles, columns, favorable)
        cut_offs, by_quantile = tables_of(data, counted.columns, request, favorable, basis.reference, alpha)
        basis = replace(basis, cut_offs=cut_offs, quantiles=by_quantile)
    return Audit(basis)


def reference_groups(counted: Tally | Rows, given: Mapping[str, Any] | None) -> dict[str, str]:
    """The reference groups as the tally spells them."""
    if isinstance(counted, Tally) and counted.columns.probabilities:
        named = reference_among(InferredRates.of(counted), given)
        return {} if named is None else {PROBABILITIES: named}
    found = {}
    for name, value in by_column("reference", given, counted.columns.groups).items():
        if name in counted.columns.tags and isinstance(counted, Tally):
            found[name] = TagSides(counted, name).named(value)
            continue
        levels = {fold(level): level for level in counted.cells.keys[name].levels if level is not None}
        value = by_folded_value(counted.columns.same_in(name)).get(fold(value), value)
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

"""`evenhand.funnel`: each group's rate and ratio at each step of a process, and overall."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.auditing.strata import within_strata
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, names_of, refuse_others
from evenhand.data.options import JOBS, Options
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option, plural, quoted
from evenhand.govern.funnels.findings import step_findings
from evenhand.govern.funnels.progress import LAYOUTS, Progress, is_undecided, progress_of, stage_of
from evenhand.govern.funnels.results import Funnel as Funnel
from evenhand.govern.funnels.results import FunnelFinding, FunnelGroup, FunnelSettings, FunnelStep
from evenhand.govern.funnels.stages import Place, Stages, Statuses
from evenhand.govern.funnels.unmatched import checked_unmatched
from evenhand.govern.impact_tables import TableMaker, without_doubtful_passes
from evenhand.metrics.table import Grouping
from evenhand.metrics.unknown_groups import overturning_four_fifths
from evenhand.parts import changed
from evenhand.result import DataReading, Input, check_confidence, heading, takes_words

_MOST_LISTED = 30


@takes_words
def funnel(
    data: object,
    groups: Names = None,
    *,
    status: str,
    stages: Statuses,
    undecided: Statuses | None = None,
    disposition: str | None = None,
    rows: str | None = None,
    application: Names = None,
    reference: Mapping[str, Any] | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Funnel:
    """Each group's rate and impact ratio at each step of a hiring process, and from its first stage to its last.

    Parameters
    ----------
    status : str
        The column that says how far each application got.
    stages : list or dict
        The stages from first to last. A dict also gives the statuses of those who got that far and no further, as
        in `{"Applied": ["Screened out"], "Interviewed": ["Rejected after interview"], "Hired": []}`.
    undecided : list or dict
        For each stage, the statuses of those who withdrew there or are still waiting. They passed the steps before
        it, and count on neither side of the next. A list is for statuses that do not tell the stage.
    disposition : str
        A second column, which says how each application ended. A value that is in `undecided` makes it undecided at
        the stage in `status`, and one that is in `stages` moves it on to that stage. Any other is a rejection. One that
        is blank, or reads like a withdrawal or an open application, must be named: in `undecided`, or under the first
        stage if it is a rejection. `undecided={COLUMN: [...]}` names this column too, and "" is a blank.
    rows : {"furthest", "reached"}
        "reached" if an application has a row for each stage that it reached, or if counts include those who went
        further. The default is "furthest", unless the table looks otherwise, when it must be stated.
    application : str or list of str
        For a history, the columns that an application's rows share, such as the candidate and the requisition. A
        status that does not tell the stage, such as a bare "Rejected", belongs to the first.
    **options
        `id`, `count`, `bins`, `control`, and those that choose rows and lay out files, as in `evenhand.tally`.
        With a `control` such as the requisition, findings compare people within its strata.

    Examples
    --------
    >>> data = {"sex": list("fffmmm"), "status": ["Applied", "Interviewed", "Hired"] * 2}
    >>> data["n"] = [400, 70, 30, 400, 30, 70]
    >>> stages = ["Applied", "Interviewed", "Hired"]
    >>> found = funnel(data, "sex", status="status", stages=stages, count="n", rows="furthest").findings[0]
    >>> found.start, found.group, round(found.ratio.value, 2)
    ('Interviewed', {'sex': 'f'}, 0.43)
    """
    alpha = check_confidence(confidence)
    if rows not in (None, *LAYOUTS):
        raise InputError(f'rows is "{rows}". Give "furthest" or "reached".')
    merged_by = names_of(application)
    if merged_by and rows == "furthest":
        raise InputError('application merges the rows of a history, so rows cannot be "furthest". Leave one out.')
    rows = "reached" if merged_by else rows
    order = Stages.of(stages, undecided, status, disposition)
    refuse_others("funnel", JOBS["funnel"], options)
    columns = Columns.of(
        groups=groups, decision=status, label=order.disposition, task="multiclass", **options
    ).grouped()
    columns = replace(columns, job="funnel")
    source = open_table(data, columns, merged_by)
    if order.disposition != disposition and fold(order.disposition) not in map(fold, source.columns):
        near = closest(order.disposition or "", [*order.names, *filter(None, source.columns)])
        raise InputError(f'undecided names "{order.disposition}", which is not a stage or a column. {near}')
    progress = progress_of(source, columns, order, rows, merged_by)
    on_unmatched = checked_unmatched(source, progress, order, status)
    applications = progress.applications
    chosen = reference_groups(applications, reference)

    last = len(order.names) - 1
    spans = list(dict.fromkeys([*itertools.pairwise(range(last + 1)), (0, last)]))
    looks = len(spans) * len(columns.groups)
    steps: dict[tuple[int, int], FunnelStep] = {}
    findings: list[FunnelFinding] = []
    for start, end in spans:
        ends = order.names[start], order.names[end]
        step = _step_tally(applications, start, end)
        steps[start, end] = _step(step, ends, chosen, alpha, looks)
        for attribute in columns.groups if step.n else ():
            findings += step_findings(step, ends, attribute, chosen, alpha, looks)
    whole = order.names[0], order.names[last]
    findings.sort(key=lambda found: ((found.start, found.end) == whole, -found.shortfall))

    plain = replace(columns, decision=None, label=None, task=None)
    notes = [
        *progress.as_read.notes,
        *on_unmatched,
        *_withdrawal_notes(columns, status),
        *_empty_stage_notes(applications, order),
    ]
    return Funnel(
        **heading(Input(files=tuple(source.files())), notes, _reading(plain, progress, order, status, rows)),
        settings=FunnelSettings.of(
            plain,
            status=status,
            stages=order.names,
            rows=rows or "furthest",
            reference=chosen,
            confidence=confidence,
            application=merged_by,
            disposition=order.disposition,
        ),
        rows=progress.as_read.rows if progress.history is None else len(progress.history.application),
        applications=applications.n,
        findings=tuple(findings),
        groups=tuple(group for name in columns.groups for group in _groups(applications, name, last + 1)),
        steps=tuple(steps[span] for span in spans[:last]),
        overall=steps[0, last],
    )


def _step_tally(applications: Tally, start: int, end: int) -> Tally:
    """Those who reached `start` and were decided, with a positive decision for those who reached `end`."""
    stage = stage_of(applications.cells)
    passed = stage >= end
    decided = (stage >= start) & (passed | ~is_undecided(applications.cells))
    cells = applications.cells.with_key(DECISION, Factor(passed.astype(np.intp), [0, 1])).where(decided)
    columns = replace(applications.columns, task=None)
    step = replace(applications, columns=columns, cells=cells)
    return step if applications.clustered else step.without_ids()


def _step(step: Tally, ends: tuple[str, str], reference: Mapping[str, str], alpha: float, looks: int) -> FunnelStep:
    attributes = step.columns.groups if step.n else ()
    pooled = replace(step, columns=replace(step.columns, control=()))
    maker = TableMaker(pooled, "four_fifths", True, alpha, reference, looks=looks)
    tables = [table for name in attributes for table in maker.stratified([name])]
    unknown = overturning_four_fifths(pooled, attributes, "positive", reference, alpha)
    tables = without_doubtful_passes(tables, unknown)
    stratified = attributes if step.columns.control else ()
    pairs = [pair for name in stratified for pair in within_strata(step, [name], "positive", reference, alpha).pairs]
    return FunnelStep(
        start=ends[0], end=ends[1], tables=tuple(tables), within_strata=tuple(pairs), unknown_groups=unknown
    )


def _groups(applications: Tally, attribute: str, stages: int) -> list[FunnelGroup]:
    cells = applications.cells
    grouping = Grouping.of(cells, [attribute])
    stopped = grouping.totals(cells.sums["n"], stage_of(cells), stages).astype(int)
    undecided = grouping.totals(cells.sums["n"] * is_undecided(cells), stage_of(cells), stages).astype(int)
    reached = np.cumsum(stopped[:, ::-1], axis=1)[:, ::-1]
    return [
        FunnelGroup(group=group, reached=tuple(reached[i].tolist()), undecided=tuple(undecided[i].tolist()))
        for i, group in enumerate(grouping.groups())
    ]


def _withdrawal_notes(columns: Columns, status: str) -> list[str]:
    """A second column can say who withdrew without taking them out of the steps that they passed."""
    return [
        f'Leaving out "{value}" also takes those people out of the steps that they passed. To keep them there, give '
        f"{option('undecided', {name: [value]})} in place of that exclude."
        for name, values in columns.exclude.items()
        for value in values
        if "withdr" in fold(value) and fold(name) != fold(status)
    ]


def _empty_stage_notes(applications: Tally, stages: Stages) -> list[str]:
    cells = applications.cells
    stopped = np.bincount(stage_of(cells), cells.sums["n"], len(stages.names))
    empty = [name for name, people in zip(stages.names, stopped, strict=True) if not people]
    return [f"No application ends at {quoted(empty)}. Check the spelling of its statuses."] if empty else []


def _reading(columns: Columns, progress: Progress, stages: Stages, status: str, layout: str | None) -> DataReading:
    """The usual lines, after one for each stage."""
    as_read = progress.as_read
    if progress.history is not None:
        merging = f"{progress.history.line} Each got as far as the furthest stage among its rows."
        lines = [merging, *_reach_lines(progress.applications, stages)]
    elif stages.disposition is not None:
        lines = [f'"{status}" gives the last stage of each application.', *_reach_lines(progress.applications, stages)]
    elif layout == "reached":
        lines = [f'Those at a stage of "{status}" include those who went further.', *_status_lines(as_read, stages)]
    else:
        lines = [f'"{status}" gives the furthest stage that each application reached.', *_status_lines(as_read, stages)]
    if stages.disposition is not None:
        lines.append(_disposition_line(progress, stages))
    cells = progress.applications.cells
    undecided = float(cells.sums["n"][is_undecided(cells)].sum())
    if undecided:
        lines.append(
            f"Undecided: {plural(undecided, 'application')}. Each passed the steps before it stopped, and is left out "
            "of the next step and of the overall rate."
        )
    usual = describe_reading(columns, as_read.cells, as_read.account)
    return changed(usual, text=(*lines, *usual.text))


def _disposition_line(progress: Progress, stages: Stages) -> str:
    """What each disposition was taken for. One that was not named may be a withdrawal under another word."""
    meanings: dict[str, list[str]] = {}
    for text in progress.dispositions:
        place = stages.told_by(text)
        if place is None or place == Place(0, False):
            meaning = "no change, so turned down unless at the last stage"
        elif place.undecided:
            meaning = "undecided"
        else:
            meaning = f"reached {stages.names[place.stage]}"
        meanings.setdefault(meaning, []).append(text)
    read = [f"{_dispositions_in_words(texts)}: {meaning}." for meaning, texts in meanings.items()]
    return " ".join([f'"{stages.disposition}" says how each ended.', *read])


def _dispositions_in_words(texts: list[str]) -> str:
    words = quoted(list(filter(None, texts)), _MOST_LISTED)
    if "" not in texts:
        return words
    return f"A blank, and {words}" if len(texts) > 1 else "A blank"


def _status_lines(as_read: Tally, stages: Stages) -> list[str]:
    """The statuses that were found at each stage."""
    statuses = as_read.cells.keys[DECISION]
    counts = dict(zip(statuses.levels, statuses.totals(as_read.cells.sums["n"]).tolist(), strict=True))
    lines = []
    for stage, name in enumerate(stages.names):
        found = [
            f'"{text}" ({n:,.0f}{", undecided" if stages.places[fold(text)].undecided else ""})'
            for text, n in counts.items()
            if stages.places[fold(text)].stage == stage
        ]
        lines.append(f"Stage {stage + 1}, {name}: {', '.join(found) or 'nobody ends here'}.")
    return lines


def _reach_lines(applications: Tally, stages: Stages) -> list[str]:
    """How many applications reached each stage. A history's rows at a stage would not tell."""
    cells = applications.cells
    stopped = np.bincount(stage_of(cells), cells.sums["n"], len(stages.names))
    return [
        f"Stage {stage + 1}, {name}: {stopped[stage:].sum():,.0f} reached it, and {stopped[stage]:,.0f} ended there."
        for stage, name in enumerate(stages.names)
    ]

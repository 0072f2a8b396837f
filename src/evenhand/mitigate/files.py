"""Fitting a threshold rule from a table of scores, and applying it to another."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.reading import Reading
from evenhand.data.rows import Rows, load_rows
from evenhand.data.tally import LABEL
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option
from evenhand.mitigate.groups import known_groups
from evenhand.mitigate.rule import ThresholdRule
from evenhand.output import PathLike, csv_cell, write_cells

_BLOCK = 2000


def _ids(rows: Rows, column: str | None) -> np.ndarray | None:
    if column is None:
        return None
    return np.array(rows.source.fetch([column])[0][column].tolist(), dtype=object)[
        rows.cells.sums["position"].astype(np.intp)
    ]


def fit_rule(
    data: Any, columns: Columns, mitigator: Any, id: str | None = None, **reading: Unpack[Reading]
) -> ThresholdRule:
    """Fit a `GroupThresholds` or `RejectOption` that has no estimator. The rule remembers its columns."""
    if not columns.groups or columns.score is None or columns.label is None:
        raise InputError("Fitting a rule needs --group, --score and --label.")
    rows = load_rows(data, columns.with_reading(**reading))
    labels = rows.outcome(LABEL)
    if missing := int(np.isnan(labels).sum()):
        if not columns.drop_missing:
            raise InputError(
                f'"{columns.label}" is missing in {missing:,} rows. To fit on the rest, use '
                f"{option('drop_missing', True)}."
            )
        rows = replace(rows, cells=rows.cells.where(~np.isnan(labels)))
    groups = {name: rows.cells.keys[name] for name in columns.groups}
    weight = rows.cells.sums["w"] if columns.weight else None
    rule: ThresholdRule = mitigator.fit(
        rows.cells.sums["score"], rows.outcome(LABEL), groups, weight, _ids(rows, id)
    ).rule_
    bins = {name: list(edges) for name, edges in columns.bins.items()}
    return replace(rule, about={**rule.about, "score": columns.score, "id": id, "bins": bins})


def apply_rule(
    data: Any,
    rule: ThresholdRule,
    out: PathLike,
    *,
    score: str | None = None,
    id: str | None = None,
    name: str = "decision",
    **reading: Unpack[Reading],
) -> tuple[int, int]:
    """Write the table as CSV with each decision and its probability. Returns the rows, and the positive decisions."""
    if (score := score or rule.about.get("score")) is None:
        raise InputError("This rule does not know its score's column. Name it with --score.")
    rows = load_rows(data, Columns.of(groups=list(rule.groups[0]), score=score, bins=rule.about.get("bins"), **reading))
    groups, scores = {group: rows.cells.keys[group] for group in rule.groups[0]}, rows.cells.sums["score"]
    decisions = rule.decide(scores, groups, ids=_ids(rows, id or rule.about.get("id")))
    names = [column for column in rows.source.columns if column]
    added: Mapping[str, Sequence[Any]] = {
        name: decisions.astype(int).tolist(),
        f"{name}_probability": rule.chances(scores, known_groups(groups, rule.groups)).tolist(),
    }
    if taken := [column for column in names if fold(column) in map(fold, added)]:
        raise InputError(f'The table already has a column "{taken[0]}". Give the new one another name with --as.')
    kept = rows.source.fetch(names)[0]
    coded = [
        (key.codes, np.array([csv_cell(v if isinstance(v, str) else text_of(v)) for v in key.levels], dtype=object))
        for key in kept.values()
    ]

    def block(part: slice) -> Iterator[tuple[str, ...]]:
        old = (cells.take(codes[part]).tolist() for codes, cells in coded)
        return zip(*old, *(map(csv_cell, values[part]) for values in added.values()), strict=True)

    blocks = (block(slice(start, start + _BLOCK)) for start in range(0, len(rows), _BLOCK))
    write_cells(out, [*kept, *added], itertools.chain.from_iterable(blocks))
    return len(rows), int(decisions.sum())

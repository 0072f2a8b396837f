"""The kinds of prediction that can be audited, and the panels of regression and multiclass models."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.columns import Columns
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import NOT_GIVEN, outcome_key
from evenhand.errors import InputError, option, plural, quoted
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Bools, Bounds, Ints
from evenhand.stats.design import share_of
from evenhand.stats.means import (
    BY_BUCKET,
    POWERS,
    by_bucket,
    mean_bounds,
    mean_square_bounds,
    shows_tail,
)

MAX_CLASSES = 100


@dataclass(frozen=True)
class Task:
    """What a kind of prediction gives an audit."""

    panel: Callable[[Tally, Grouping, float], Panel] | None = None
    """Its metrics, where they are not those of confusion tables and binned scores."""
    yes_or_no: bool = False
    """Whether decisions and labels are 0 or 1, as confusion tables and strata need."""
    notes: Callable[[Tally], list[str]] = lambda _: []
    """What a reader should know about its metrics."""


def task_of(columns: Columns) -> Task:
    """The task that some settings name."""
    return TASKS[columns.task or "binary"]


def regression_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Means of the prediction and of its errors."""

    def mean(quantity: str, bounds: Callable[..., Bounds] = mean_bounds) -> functools.partial[Bounds]:
        people = tally.totals if quantity == "prediction" else tally.totals.where(tally.has_label())
        powers = {power: grouping.totals(tally.cells.sums[f"{quantity} {power}"]) for power in POWERS}
        if people.clusters:
            weights = people.weights
            means = np.divide(tally.cells.sums[f"{quantity} x"], weights, out=np.zeros_like(weights), where=weights > 0)
            powers[BY_BUCKET] = by_bucket(grouping.tabulate(people.reweighted(means)))
        return functools.partial(bounds, grouping.tabulate(people), powers)

    entries = {"mean_prediction": Entry(mean("prediction"), "the average prediction", headline=True)}
    if tally.columns.label is not None:
        squared = mean("squared", mean_square_bounds)
        absolute = mean("absolute", functools.partial(mean_bounds, limits=(0, np.inf)))
        entries |= {
            "mean_error": Entry(
                mean("error"), "the average of prediction minus label; above 0 is over-prediction", headline=True
            ),
            "mean_absolute_error": Entry(absolute, "the average size of an error", headline=True),
            "root_mean_squared_error": Entry(
                lambda tail: squared(tail).map(np.sqrt), "the root of the mean squared error"
            ),
            "mean_squared_error": Entry(squared, "the average squared error"),
        }
    return Panel.of("regression", grouping, entries, alpha)


def label_notes(tally: Tally) -> list[str]:
    """How many labels are missing, and what rests on the others alone."""
    if tally.columns.label is None:
        return []
    missing = tally.cells.sums["n"][~tally.has_label()].sum()
    if not missing:
        return []
    amount = plural(missing, "row") if tally.columns.id else plural(missing, "person", "people")
    return [
        f'"{tally.columns.label}" is missing for {amount} ({missing / tally.n:.1%}). Measures of the predictions '
        "alone use everyone. Those that compare them with the label use the rest, who may not stand for their groups."
    ]


def regression_notes(tally: Tally) -> list[str]:
    """What a reader should know about a regression's errors."""
    return [*label_notes(tally), *_tail_notes(tally)]


def _tail_notes(tally: Tally) -> list[str]:
    """Why squared errors have no upper bound, if they have none."""
    if tally.columns.label is None:
        return []
    sums = tally.cells.sums
    if shows_tail(tally.totals.where(tally.has_label()), sums["squared x"], sums["squared x2"]):
        return []
    return [
        "Squared error and its root have no upper bound: too few people have a label to rule out rare large errors, "
        "which would outweigh the rest."
    ]


def _classes(tally: Tally) -> tuple[list[str], Ints, Ints]:
    """The classes' names, and each cell's decided and true class as a position among them, or -1 for none."""
    decision = tally.cells.keys[DECISION]
    label = tally.cells.keys[LABEL]
    classes = {
        outcome_key(level): level
        for key in (label, decision)
        for level in key.levels
        if outcome_key(level) not in NOT_GIVEN
    }
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes, over the limit of {MAX_CLASSES}. For numbers, use "
            f"{option('task', 'regression')}"
        )
    classes |= {outcome_key(level): level for level in decision.levels}
    position = {name: i for i, name in enumerate(classes)}
    decided, truth = (
        np.array([position.get(outcome_key(level), -1) for level in key.levels])[key.codes] for key in (decision, label)
    )
    if tally.columns.label is not None and (truth >= 0).any() and not np.intersect1d(decided, truth).size:
        raise InputError(
            f"The decisions ({quoted(decision.levels)}) and labels ({quoted(filter(None, label.levels))}) share no "
            f"class. Write them alike."
        )
    return list(classes.values()), decided, truth


def classes_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Accuracy, and for each class its selection rate, recall and precision."""
    classes, decided, truth = _classes(tally)

    def rate(of: Bools, among: Bools, meaning: str, *, headline: bool = False) -> Entry:
        hits = grouping.tabulate(tally.totals.where(among & of))
        misses = grouping.tabulate(tally.totals.where(among & ~of))
        return Entry(functools.partial(share_of, hits, misses), meaning, share=True, headline=headline)

    known = truth >= 0
    right = decided == truth
    entries = {}
    if tally.columns.label is not None:
        entries["accuracy"] = rate(
            right, known, "the share with a right decision, among people with a label", headline=True
        )
    for i, name in enumerate(classes):
        entries[f"selection_rate[{name}]"] = rate(
            decided == i, decided >= 0, f"the share assigned to {name}", headline=True
        )
    if tally.columns.label is None:
        return Panel.of("classes", grouping, entries, alpha)
    for i, name in enumerate(classes):
        entries[f"recall[{name}]"] = rate(
            right, truth == i, f"the share assigned to {name}, among people who truly are", headline=True
        )
        entries[f"precision[{name}]"] = rate(
            right, known & (decided == i), f"the share who truly are {name}, among people assigned to it", headline=True
        )
    return Panel.of("classes", grouping, entries, alpha)


TASKS = {
    "binary": Task(yes_or_no=True),
    "regression": Task(regression_panel, notes=regression_notes),
    "multiclass": Task(classes_panel, notes=label_notes),
}

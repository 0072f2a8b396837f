"""Audits of regression and multiclass models, on their tallies."""

import functools

import numpy as np

from evenhand.assess.auditing.lists import creators_panel, users_panel
from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import NOT_GIVEN, outcome_key
from evenhand.errors import InputError, option, quoted
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Bools, Bounds
from evenhand.stats.means import POWERS, UNLIMITED, Limits, mean_bounds
from evenhand.stats.rates import rate_bounds

MAX_CLASSES = 100


def regression_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Means of the prediction and of its errors."""
    sums = tally.cells.sums

    def mean(quantity: str, limits: Limits = UNLIMITED) -> functools.partial[Bounds]:
        counted = 1.0 if quantity == "prediction" else tally.has_label()
        powers = {power: grouping.totals(sums[f"{quantity} {power}"]) for power in POWERS}
        w, w2 = (grouping.totals(sums[name] * counted) for name in ("w", "w2"))
        return functools.partial(mean_bounds, w, w2, powers, limits=limits)

    entries = {"mean_prediction": Entry(mean("prediction"), "the average prediction", headline=True)}
    if tally.columns.label is not None:
        squared = mean("squared", (0, np.inf))
        entries |= {
            "mean_error": Entry(
                mean("error"), "the average of prediction minus label; above 0 is over-prediction", headline=True
            ),
            "mean_absolute_error": Entry(mean("absolute", (0, np.inf)), "the average size of an error", headline=True),
            "root_mean_squared_error": Entry(
                lambda tail: squared(tail).map(np.sqrt), "the root of the mean squared error"
            ),
            "mean_squared_error": Entry(squared, "the average squared error"),
        }
    return Panel.of("regression", grouping, entries, alpha)


def classes_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Accuracy, and for each class its selection rate, recall and precision."""
    decision, label = (tally.cells.keys[role] for role in (DECISION, LABEL))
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

    def rate(of: Bools, among: Bools, meaning: str, *, headline: bool = False) -> Entry:
        w, w2 = ([grouping.totals(tally.cells.sums[s] * (side & among)) for side in (of, ~of)] for s in ("w", "w2"))
        squares = None if tally.columns.weight is None else (w2[0], w2[1])
        return Entry(lambda tail: rate_bounds(w[0], w[1], tail, squares), meaning, share=True, headline=headline)

    known, right, entries = truth >= 0, decided == truth, {}
    if tally.columns.label is not None:
        entries["accuracy"] = rate(
            right, known, "the share with a right decision, among people with a label", headline=True
        )
    for i, name in enumerate(classes.values()):
        entries[f"selection_rate[{name}]"] = rate(
            decided == i, decided >= 0, f"the share assigned to {name}", headline=True
        )
    for i, name in enumerate(classes.values() if tally.columns.label is not None else ()):
        entries[f"recall[{name}]"] = rate(
            right, truth == i, f"the share assigned to {name}, among people who truly are", headline=True
        )
        entries[f"precision[{name}]"] = rate(
            right, known & (decided == i), f"the share who truly are {name}, among people assigned to it"
        )
    return Panel.of("classes", grouping, entries, alpha)


PANELS = {"regression": regression_panel, "multiclass": classes_panel, "users": users_panel, "creators": creators_panel}

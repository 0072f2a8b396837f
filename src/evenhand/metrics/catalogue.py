"""Every rate, declared once. The audit, the gate, the mitigators and the monitor all read this."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from evenhand.errors import InputError, closest, option
from evenhand.stats.bounds import Bounds, Floats


class Cell(IntFlag):
    """The six kinds of person. Bit `2 * label + decision`, where an unknown label counts as 2."""

    TN = 1
    FP = 2
    FN = 4
    TP = 8
    UN = 16
    UP = 32

    @property
    def mask(self) -> Floats:
        """1 for each of the six that is included."""
        mask: Floats = _MASKS[int(self)]
        return mask


_MASKS = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(float)
_MASKS.flags.writeable = False

TN, FP, FN, TP, UN, UP = Cell
LABELLED = TN | FP | FN | TP
EVERYONE = LABELLED | UN | UP
SELECTED = FP | TP | UP
NOT_SELECTED = TN | FN | UN

# The phrases are filled in with the user's own columns, as in "approved = yes".
_WHO = {
    EVERYONE: "everyone",
    LABELLED: "people with a label",
    TP | FN: "people with {label}",
    TN | FP: "people with {no_label}",
    TP | FP: "labelled people with {decision}",
    TN | FN: "labelled people with {no_decision}",
    FP | FN: "people with a wrong decision",
    TP | FP | FN: "people with {decision} or {label}",
}


@dataclass(frozen=True)
class Rate:
    """The share of the people `among` who are `of`."""

    name: str
    of: Cell
    among: Cell
    title: str = ""
    wording: str = ""

    def __hash__(self) -> int:
        return hash(self.name)  # Lists of metrics key the plans for their tables, and every field would be slow.

    @property
    def parts(self) -> tuple["Rate", ...]:
        """The rates that it is made from."""
        return (self,)

    @property
    def who(self) -> str:
        """The denominator in words."""
        return _WHO.get(self.among, "the people that it concerns")

    @functools.cached_property
    def meaning(self) -> str:
        """A definition in plain words, with placeholders for the columns."""
        if self.wording:
            return self.wording
        sides = {
            "{decision}": SELECTED,
            "{no_decision}": NOT_SELECTED,
            "{label}": TP | FN,
            "{no_label}": TN | FP,
            "a right decision": TP | TN,
            "a wrong decision": FP | FN,
        }
        event = next((words for words, side in sides.items() if side & self.among == self.of), "that outcome")
        return f"the share with {event}, among {self.who}"


@dataclass(frozen=True)
class Blend:
    """A metric that rises with each of some independent rates."""

    name: str
    parts: tuple[Rate, ...]
    combine: Callable[..., Bounds]
    title: str
    meaning: str

    def __hash__(self) -> int:
        return hash(self.name)


Metric = Rate | Blend

# In law a "selection rate" is that of the favourable decision, which may be either of these. So neither takes the name.
SELECTION_RATE = Rate("selection_rate", of=SELECTED, among=EVERYONE, title="positive-decision rate")
NON_SELECTION_RATE = Rate("non_selection_rate", of=NOT_SELECTED, among=EVERYONE, title="negative-decision rate")
TRUE_POSITIVE_RATE = Rate("true_positive_rate", of=TP, among=TP | FN)
FALSE_POSITIVE_RATE = Rate("false_positive_rate", of=FP, among=FP | TN)
TRUE_NEGATIVE_RATE = Rate("true_negative_rate", of=TN, among=FP | TN)
BASE_RATE = Rate("base_rate", of=TP | FN, among=LABELLED)

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        SELECTION_RATE,
        NON_SELECTION_RATE,
        BASE_RATE,
        TRUE_POSITIVE_RATE,
        FALSE_POSITIVE_RATE,
        TRUE_NEGATIVE_RATE,
        Rate("false_negative_rate", of=FN, among=TP | FN),
        Rate("positive_predictive_value", of=TP, among=TP | FP),
        Rate("negative_predictive_value", of=TN, among=TN | FN),
        Rate("false_discovery_rate", of=FP, among=TP | FP),
        Rate("false_omission_rate", of=FN, among=TN | FN),
        Rate("accuracy", of=TP | TN, among=LABELLED),
        Rate("error_rate", of=FP | FN, among=LABELLED),
        Blend(
            "balanced_accuracy",
            (TRUE_POSITIVE_RATE, TRUE_NEGATIVE_RATE),
            lambda tpr, tnr: (tpr + tnr).map(lambda total: total / 2),
            "balanced accuracy",
            "the mean of the true positive and true negative rates",
        ),
        Blend(
            "f1",
            (Rate("jaccard", of=TP, among=TP | FP | FN),),
            lambda jaccard: jaccard.map(lambda j: 2 * j / (1 + j)),
            "F1 score",
            "the harmonic mean of the true positive rate and the positive predictive value",
        ),
    )
}
_TITLES = {
    "auc": "AUC",
    "ndcg": "NDCG",
    "four_fifths": "four-fifths rule",
    "brier_score": "Brier score",
    "balance_positive": "mean score of positives",
    "balance_negative": "mean score of negatives",
}
_FAVORABLE_RATES = {
    "positive": Rate("favorable_rate", of=SELECTED, among=EVERYONE, title="favourable rate"),
    "negative": Rate("favorable_rate", of=NOT_SELECTED, among=EVERYONE, title="favourable rate"),
}


def check_favorable(favorable: str | None) -> str | None:
    """Refuse anything but "positive", "negative" and None."""
    if favorable is not None and favorable not in _FAVORABLE_RATES:
        raise InputError(
            f'favorable is "{favorable}". Say which decision is good for the person: "positive" or "negative".'
        )
    return favorable


def needs_label(metric: Metric) -> bool:
    """Whether a metric can only be known for people with a label."""
    return any(not part.among & UN for part in metric.parts)


def favorable_sign(metric: Metric, favorable: str | None) -> int:
    """1 for a rate of the favourable decision, -1 for one of the other, and 0 for any other or if that is not known."""
    if favorable is None or not isinstance(metric, Rate):
        return 0
    good = SELECTED if favorable == "positive" else NOT_SELECTED
    if metric.of == metric.among & good:
        return 1
    return -1 if metric.of == metric.among & ~good else 0


def metrics_for(*, labelled: bool, favorable: str | None) -> dict[str, Metric]:
    """The metrics that an audit with these settings can measure."""
    found = {name: metric for name, metric in METRICS.items() if labelled or not needs_label(metric)}
    return {"favorable_rate": _FAVORABLE_RATES[favorable], **found} if favorable else found


def metric_named(name: str, favorable: str | None = None) -> Metric:
    """Look a metric up, or offer the nearest names."""
    known = metrics_for(labelled=True, favorable=favorable)
    if name == "favorable_rate" and not favorable:
        raise InputError(f"favorable_rate needs to know the good decision: {option('favorable', 'positive')}")
    if name not in known:
        raise InputError(f'There is no metric "{name}". {closest(name, known)}')
    return known[name]


def title_of(name: str) -> str:
    """A metric's name as prose."""
    metric = _FAVORABLE_RATES["positive"] if name == "favorable_rate" else METRICS.get(name)
    if metric is not None and metric.title:
        return metric.title
    if name in _TITLES:
        return _TITLES[name]
    whole, _, among = name.rpartition("_among_")
    if among in ("approved", "declined"):
        return f"{title_of(whole)} among the {among}"
    plain, bracket, of_class = name.partition("[")
    title = plain.replace("_", " ")
    return f"{title} for {of_class[:-1]}" if bracket else title

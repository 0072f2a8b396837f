"""What a reader of a search must know about its labels, features and groups."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from evenhand.errors import option, plural, quoted
from evenhand.metrics.table import group_name
from evenhand.mitigate.alternatives import (
    AT_DECISION,
)
from evenhand.mitigate.base import BinaryMitigator
from evenhand.mitigate.comparison import Candidate
from evenhand.mitigate.measuring import head_count, share_selected
from evenhand.mitigate.people import People
from evenhand.result import DataReading
from evenhand.stats.bounds import Bools


def reading_of(reader: BinaryMitigator, people: People, favorable: str | None) -> DataReading:
    """Which label was taken as which. With a forgotten `pos_label` every figure is consistent, and only this tells."""
    negative, positive = (f'"{label}"' for label in reader._labels(np.array([False, True])))
    negatives, positives = np.bincount(people.without_features().with_labels().y, minlength=2)
    line = (
        f"Label: {positive} is positive ({plural(positives, 'row')}), so it calls for the positive decision, and "
        f"{negative} is negative ({negatives:,})."
    )
    if people.labelled is not None:
        line += f" It is missing in {plural(people.unlabelled_rows, 'row')}."
    if favorable is None:
        line += " Which is good for the person was not stated."
    else:
        line += f" The good outcome is {positive if favorable == 'positive' else negative}."
    return DataReading(text=(line,), left_out=())


def protected_notes(protected: Sequence[str]) -> list[str]:
    if not protected:
        return []
    note = (
        f"The features include the protected attribute, as {quoted(protected)}, so every model that keeps it uses the "
        f"attribute {AT_DECISION}. Leave it out of the features, or allow that with "
        f"{option('attribute_use', AT_DECISION)}."
    )
    return [note]


def backwards_notes(baseline: Candidate, people: People, favorable: str | None) -> list[str]:
    """A note if those whom the baseline favours clearly do worse than people at large."""
    bad_rate = baseline.bad_rate
    known = people.without_features().with_labels()
    overall = share_selected(known, known.y == int(favorable == "negative"))
    if bad_rate is None or bad_rate.low is None or bad_rate.low <= overall:
        return []
    note = (
        f"The bad rate among those to whom the model in use gives the {favorable or 'positive'} decision is "
        f"{bad_rate.value:.1%}, above everyone's {overall:.1%}. Check that it was trained on labels coded as these are."
    )
    return [note]


def too_small_to_judge(
    choosing: People, confirming: People, reference: int | None, fewest: int
) -> tuple[Bools, list[str]]:
    """The groups to leave unjudged, with a note that names them. None is, if no gap would then be left."""
    known = choosing.fully_known
    small = known & (np.minimum(head_count(choosing), head_count(confirming)) < fewest)
    if not small.any():
        return small, []
    names = quoted(map(group_name, compress(choosing.groups, small)), 50)
    fact = f"Fewer than {fewest:,} people among the choosing or the held-out rows are in {names}."
    if (known & ~small).sum() < 2 or (reference is not None and small[reference]):
        kept = "No gap is left without them, so they were judged, and the choice may rest on chance."
        return np.zeros_like(small), [f"{fact} {kept}"]
    left_out = (
        "They are listed, but left out of the rule, the worst gap and ratio, and a constrained model's limit. "
        f"To judge every group, use {option('min_group_size', 0)}."
    )
    return small, [f"{fact} {left_out}"]

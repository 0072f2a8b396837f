"""Whether the decision, the label and the score point the same way."""

import re

import numpy as np

from evenhand.data.cells import Cells, combine
from evenhand.data.columns import Columns
from evenhand.data.source import Source
from evenhand.data.tally import BIN, BUCKET, DECISION, LABEL
from evenhand.errors import InputError, flags, option
from evenhand.stats.bounds import Floats, Ints

_SURE = 4.0
"""Standard errors. Unrelated columns lie further out, on the wrong side, once in 30,000 tables."""
_MOST_ROWS, _FEWEST_FOR_LEVEL = 50_000, 100
_FEWEST_BUCKETS = 83
"""The buckets that `_FEWEST_FOR_LEVEL` different ids are expected to fill."""
_LEAST_FILLED = 0.05
_FEWEST_EXPECTED = 15
"""A score that predicts nothing puts none of this many expected bad outcomes at its bottom once in 3 million tables."""
_RANK = re.compile(r"(?<![a-z])(rank(ing|ed)?|place|(list|merit)[ _-]?(position|order))(?![a-z])")
_HIGH_IS_FIRST = re.compile(r"percent|pct|%|ile\b|score")


def refuse_unstated_ranks(source: Source, columns: Columns) -> None:
    """Ask which way a column of ranks points, where no label or recorded decision could show it."""
    score = columns.score
    if score is None or columns.job is None or columns.task or columns.score_direction is not None:
        return
    if any(name is not None for name in (columns.label, columns.decision, columns.selected)):
        return
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", score).casefold()
    if not _RANK.search(words) or _HIGH_IS_FIRST.search(words):
        return
    first, last = (source.selection.everyone if source.selection else source).span(score)
    if first >= 0 and last > 1:
        raise InputError(
            f'"{score}" looks like a rank, from {first:g} to {last:g}, but high scores get the positive decision. If '
            f"the first places get it, give {option('score_direction', 'opposite')}; a threshold is then the first "
            f"rank that does not, so the first ten need {flags('threshold', 11)}. If high numbers do, give "
            f"{flags('score_direction', 'same')}."
        )


def check_directions(columns: Columns, cells: Cells) -> None:
    """Refuse cells in which a label or a score surely points against the rest, unless the user said "same"."""
    if columns.task:
        return
    if "score" in cells.sums and len(cells) > _MOST_ROWS:  # These are rows, and a sample of them can tell.
        cells = cells.where(np.random.default_rng(0).integers(0, len(cells), _MOST_ROWS))
    label = cells.keys[LABEL].numbers() if columns.label is not None else None
    decision = cells.keys[DECISION].numbers() if columns.decided else None
    score = _score_ranks(columns, cells)
    if sum(values is not None for values in (label, decision, score)) < 2:
        return
    strata = combine([cells.keys[name] for name in columns.groups], len(cells))[0]
    buckets = cells.keys[BUCKET].codes if BUCKET in cells.keys else None

    def agreement(one: Floats | None, other: Floats | None) -> float:
        return 0.0 if one is None or other is None else _z_within(one, other, cells.sums["n"], strata, buckets)

    label_is_open, score_is_open = columns.label_direction != "same", columns.score_direction != "same"
    if label_is_open and agreement(decision, label) < -_SURE and (score_is_open or columns.threshold is None):
        raise _refusal(columns, "label", "the decision", _filled_in(columns, cells, decision))
    score_with_decision = 0.0 if columns.threshold is not None else agreement(decision, score)
    if score_is_open and score_with_decision < -_SURE:
        raise _refusal(columns, "score", "the decision")
    if score is None or label is None or not (label_is_open and score_is_open):
        return
    score_with_label = agreement(score, label)
    if score_with_label < -_SURE or (score_with_label < _SURE and _predicts_the_other_label(columns, cells, label)):
        filled_in = _filled_in(columns, cells, score)
        if columns.decided:
            raise _refusal(columns, "label", f'the score "{columns.score}"', filled_in)
        raise _refusal(columns, "score", f'the label "{columns.label}"', filled_in)
    if filled_in := _filled_in(columns, cells, score):
        raise InputError(f'{filled_in} Otherwise, check that the score "{columns.score}" has no code for "not known".')


def _filled_in(columns: Columns, cells: Cells, merit: Floats | None) -> str:
    """A warning if the people of least `merit`, a decision or a score, all have the best outcome, and not by chance.

    That is the mark of a flag such as default, set to 0 for those who never had the chance to.
    """
    assert merit is not None
    label = cells.keys[LABEL].numbers()
    people = np.where(np.isnan(label) | np.isnan(merit), 0, cells.sums["n"])
    is_bad = (label == 0) & (people > 0)
    if not is_bad.any():
        return ""
    share_below_all_bad = people[merit < merit[is_bad].min()].sum() / people.sum()
    bad_people = people[is_bad].sum()
    if BUCKET in cells.keys:  # Rows may repeat a person.
        bad_people = len(np.unique(cells.keys[BUCKET].codes[is_bad]))
    if share_below_all_bad < _LEAST_FILLED or share_below_all_bad * bad_people < _FEWEST_EXPECTED:
        return ""
    return (
        f'Everyone who was turned down, or scored worst, has the same "{columns.label}". If their outcomes were never '
        "seen, as for denied loans, that value is a filler: leave those cells empty, and keep the directions as they "
        "are."
    )


def _score_ranks(columns: Columns, cells: Cells) -> Floats | None:
    """The midrank of each cell's score, turned so that high should mean positive. Outliers cannot sway ranks."""
    if BIN in cells.keys:
        order = cells.keys[BIN].codes
    elif "score" in cells.sums and (columns.label is not None or columns.decision is not None):
        order = np.unique(cells.sums["score"], return_inverse=True)[1]
    else:
        return None
    people = np.bincount(order, cells.sums["n"])
    ranks = (np.cumsum(people) - people / 2)[order]
    return np.asarray(-ranks if columns.score_direction == "opposite" else ranks)


def _predicts_the_other_label(columns: Columns, cells: Cells, label: Floats) -> bool:
    """Whether probabilities match the rate of the negative label, and miss that of the positive one by far.

    Among approved people alone, scores vary too little for a correlation to be sure, but their level still tells.
    """
    weights = cells.sums["w"]
    scores = cells.sums["score"] if "score" in cells.sums else cells.sums["s"] / weights.clip(1e-300)
    known = ~np.isnan(label) & (weights > 0)
    if cells.sums["n"][known].sum() < _FEWEST_FOR_LEVEL or scores.min() < 0 or scores.max() > 1:
        return False
    if BUCKET in cells.keys and len(np.unique(cells.keys[BUCKET].codes[known])) < _FEWEST_BUCKETS:
        return False
    predicted = np.average(scores[known], weights=weights[known])
    if columns.score_direction == "opposite":
        predicted = 1 - predicted
    rate = np.average(label[known], weights=weights[known])
    return bool(abs(predicted - rate) > 0.5 and abs(predicted - (1 - rate)) < 0.1)


def _z_within(x: Floats, y: Floats, people: Floats, strata: Ints, buckets: Ints | None) -> float:
    """The correlation of two quantities within strata, in standard errors (Mantel 1963). All arrays are by cell.

    Pooling the groups could show a correlation that none of them has. With `buckets`, rows may repeat a person, so the
    variance is at least that of the buckets' sums.
    """
    known = ~(np.isnan(x) | np.isnan(y))
    x, y, people, strata = x[known], y[known], people[known], strata[known]
    sizes = np.bincount(strata, people)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(strata, people * values) / sizes.clip(1))[strata])

    x, y = centred(x), centred(y)
    variance = (np.bincount(strata, people * x**2) * np.bincount(strata, people * y**2) / (sizes - 1).clip(1)).sum()
    if buckets is not None:
        variance = max(variance, (np.bincount(buckets[known], people * x * y) ** 2).sum())
    return float((people * x * y).sum() / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _refusal(columns: Columns, role: str, other: str, filled_in: str = "") -> InputError:
    likelier_cause = filled_in and f"{filled_in} Otherwise: "
    setting = f"{role}_direction"
    column, stated = (
        (columns.label, columns.label_direction) if role == "label" else (columns.score, columns.score_direction)
    )
    if other == "the decision":
        other = f'the decision "{columns.decision}"' if columns.decision else f'the decision from "{columns.score}"'
    if stated == "opposite":
        return InputError(
            f'{setting} is "opposite", but as they are written, "{column}" and {other} surely point the same way. '
            f"{likelier_cause}Leave {setting} out."
        )
    if role == "label":
        example = "a positive label argues against the positive decision, as a default does against approval"
    else:
        example = "a high score argues against the positive decision, as a chance of default does against approval"
    message = (
        f'The {role} "{column}" and {other} surely point opposite ways, so errors would be counted as right '
        f"answers. {likelier_cause}If {example}, say so: {option(setting, 'opposite')}."
    )
    if role == "label" and columns.threshold is not None:
        side = "below" if columns.score_direction != "opposite" else "at or above"
        turn = flags("score_direction", "opposite") if side == "below" else "no score_direction"
        message += f" If instead the positive decision is a score {side} the threshold, give {turn}."
    return InputError(f"{message} If the model really is worse than chance, give {flags(setting, 'same')}.")

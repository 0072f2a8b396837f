"""`evenhand.individual`: are similar people treated alike (Dwork et al.)?"""

from collections.abc import Callable, Mapping
from shlex import quote
from typing import Any, Unpack

import numpy as np

from evenhand.assess.causes.causal import is_categorical
from evenhand.assess.causes.copies import Attribute
from evenhand.assess.causes.deciding import opening_with
from evenhand.assess.causes.distance import Space
from evenhand.assess.causes.models import AppliedModel, Model, imported, rows_and_model
from evenhand.assess.causes.neighbours import NeighbourSearch
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import DistanceUsed, Individual, IndividualSettings
from evenhand.data.columns import Names, by_column, names_of
from evenhand.data.options import Options
from evenhand.data.rows import Feature, Rows
from evenhand.data.tally import DECISION
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, quoted
from evenhand.result import check_confidence, takes_words
from evenhand.stats.bounds import Floats

__all__ = ["Individual", "individual"]

_PROTECTED = frozenset({"sex", "gender", "race", "ethnicity", "religion", "nationality", "language", "disability"})


@takes_words
def individual(
    data: Any,
    features: Names = None,
    *,
    groups: Names = None,
    model: Any = None,
    pos_label: Any = None,
    categorical: Names = None,
    weights: Mapping[str, float] | None = None,
    ignore: Names = None,
    distance: str | Callable[..., float] = "euclidean",
    scale: bool = True,
    k: int = 5,
    lipschitz: float | None = None,
    pairs: int = 10,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> Individual:
    """Compare each person's outcome with those of the people most like them.

    What counts as alike is an ethical choice, so the result records it.

    Parameters
    ----------
    features : list of str, optional
        What makes people alike. The default is every column with no other part; groups and the label never are.
        Nor is a copy of a group column, such as a dummy, unless `weights` names it. Features that look like groups,
        or hold none of the model's inputs, are refused unless there are `weights`.
    groups : list of str, optional
        Adds consistency by group, and the closest pairs across groups with opposite decisions.
    model : estimator, function or "module:attribute", optional
        Gives the scores if the data has none. It decides at `threshold`, or else by `predict`, or else at 0.5.
    weights : dict, optional
        Multiplies each named feature's part in the distance.
    ignore : list of str, optional
        Features to leave out of the distance.
    distance : str or function
        A SciPy metric, or a function of two people's rows of numbers.
    scale : bool
        Whether numbers are put in standard deviations first.
    k : int
        The size of a neighbourhood, with the person in it, as in Zemel et al. and AIF360.
    lipschitz : float, optional
        Count the people who have a partner whose score differs by more than this times their distance.
    id : str, optional
        Rows that share it are one person, and never each other's neighbours or pairs. Pairs are reported by it,
        or else by the row's position, from 0.
    pairs : int
        How many pairs to list.

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 11, 12, 13], "hired": [0, 0, 0, 1, 1, 1]}
    >>> individual(data, decision="hired", k=3).consistency.value
    1.0
    """
    alpha = check_confidence(confidence)
    if model is None and options.get("decision") is None and options.get("score") is None:
        raise InputError(
            f"Give the model's decisions, its scores or else the model itself, as in {option('decision', 'approved')}"
        )
    scorer = Model.named(model, pos_label, options.get("threshold"))
    rows, applied = rows_and_model("individual", data, groups, features, categorical, scorer, options)
    id = rows.columns.id
    alike = _features_in_distance(rows, ignore)
    weighted = {name: float(weight) for name, weight in by_column("weights", weights, list(alike)).items()}
    reading = [] if applied is None else [applied.rule_in_words]
    left_out = list(names_of(ignore))
    for group in rows.columns.groups:
        if copies := Attribute(rows, group).copies_among(name for name in alike if name not in weighted):
            reading.append(f'Left out of the distance, as "{group}" in another form: {quoted(copies)}.')
            left_out += copies
            alike = {name: feature for name, feature in alike.items() if name not in copies}
    if features is not None and not weighted:
        _refuse_groups_as_features(alike, rows, applied)
    rows.refuse_codes(alike, top_codes=True)
    if not alike or not all(0 <= weight < np.inf for weight in weighted.values()) or (lipschitz or 0) < 0:
        raise InputError(
            "The distance needs at least one feature that is no group column nor a copy of one, and weights and a "
            "Lipschitz constant of zero or more. Name what makes people alike with --feature (in Python, features=)."
        )
    if not 2 <= k <= len(rows):
        unit = "people" if id is None else "rows"
        raise InputError(f"k is {k}, but a neighbourhood needs from 2 {unit} to all {len(rows):,}.")

    metric = imported(distance) if isinstance(distance, str) and ":" in distance else distance
    space = Space.of(alike, weighted, metric, scale=scale)
    people = People(rows.clusters)
    search = NeighbourSearch(
        rows,
        people,
        space,
        order=people.shuffled(np.arange(len(rows)), np.random.default_rng(seed)),
        alpha=alpha,
        most_pairs=pairs,
        ids=None if id is None else rows.source.fetch([id])[0][id],
    )
    if DECISION in rows.cells.keys:
        outcomes = rows.outcome(DECISION)
        scores = rows.cells.sums.get("score", outcomes)
        consistency = search.consistency(outcomes, k)
        opposite_pairs = search.opposite_pairs(outcomes)
    else:
        scores = rows.cells.sums["score"]
        outcomes = _from_zero_to_one(scores)
        consistency = search.consistency(outcomes, k)
        opposite_pairs = ()
    violations = None if lipschitz is None else search.lipschitz(scores, lipschitz)

    if space.approximate:
        rows.notes.append(
            f"{quoted(space.approximate)}: too many values for exact distances, so unequal values are about equally "
            f"far apart."
        )
    return Individual(
        **opening_with(rows, reading),
        settings=IndividualSettings.of(
            rows.columns,
            k=k,
            id=id,
            model=None if scorer is None else scorer.name,
            confidence=confidence,
            seed=seed,
        ),
        rows=len(rows),
        distance=DistanceUsed(
            metric=distance if isinstance(distance, str) else getattr(distance, "__name__", "function"),
            scaled=bool(scale),
            weights={name: weighted.get(name, 1.0) for name in alike},
            ignored=tuple(left_out),
        ),
        consistency=consistency.overall,
        checked=consistency.checked,
        groups=consistency.groups,
        opposite_pairs=opposite_pairs,
        lipschitz=violations,
        by_chance=_consistency_by_chance(outcomes, k),
    )


def _refuse_groups_as_features(alike: Mapping[str, Feature], rows: Rows, applied: AppliedModel | None) -> None:
    """The second argument is `groups` in the other checks. Alike in that alone, any model looks arbitrary."""
    if not alike:
        return
    names = list(alike)
    read = {fold(name) for name in applied.inputs} if applied else set()
    if applied is not None and read.isdisjoint(map(fold, names)):
        cause = "which the model does not read"
    elif not rows.columns.groups and _look_like_groups(alike):
        cause = "as if everyone in a group were the same"
    else:
        return
    as_groups = " ".join(flags("group", name) for name in names)
    raise InputError(
        f"People would count as alike by {quoted(names)} alone, {cause}. To compare groups, give "
        f"{as_groups} (in Python, groups={names!r}) in place of the features. If that likeness is "
        f"meant, add --feature-weight {quote(f'{names[0]}=1')} (in Python, weights={ {names[0]: 1}!r})."
    )


def _look_like_groups(features: Mapping[str, Feature]) -> bool:
    """Whether they are a lone category, or all categories with the names of protected attributes."""
    if not all(map(is_categorical, features.values())):
        return False
    return len(features) == 1 or all(fold(name) in _PROTECTED for name in features)


def _consistency_by_chance(outcomes: Floats, k: int, draws: int = 50_000) -> float:
    """Consistency where a person's `k - 1` neighbours are anyone, by simulation. Its standard error is about 0.001."""
    random = np.random.default_rng(0)
    ordered = np.sort(outcomes)  # So that the order of the rows does not matter.
    own = random.choice(ordered, draws)
    total = own + sum(random.choice(ordered, draws) for _ in range(k - 1))
    return float(1 - np.abs(own - total / k).mean())


def _features_in_distance(rows: Rows, ignore: Names) -> dict[str, Feature]:
    """The features, less those that were ignored, the id, the label and the groups."""
    ignored = by_column("ignore", dict.fromkeys(names_of(ignore)), [*rows.features, *rows.columns.groups])
    unused = {fold(name) for name in [*ignored, rows.columns.id, rows.columns.label, *rows.columns.groups]}
    return {name: feature for name, feature in rows.features.items() if fold(name) not in unused}


def _from_zero_to_one(scores: Floats) -> Floats:
    """Scores that are not probabilities, as shares of their range."""
    if scores.min() >= 0 and scores.max() <= 1:
        return scores
    return np.asarray((scores - scores.min()) / (np.ptp(scores) or 1))

"""`evenhand.individual`: are similar people treated alike (Dwork et al.)?"""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from evenhand.assess.causes.distance import Space
from evenhand.assess.causes.models import Model, imported, rows_with_outcomes
from evenhand.data.columns import Names, by_column, names_of
from evenhand.data.ids import id_of
from evenhand.data.options import Options
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION
from evenhand.data.values import fold
from evenhand.errors import InputError, option, quoted
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Json
from evenhand.result import DictRecord, check_confidence
from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.means import mean_bounds, sums_of
from evenhand.stats.rates import rate_bounds


class Individual(DictRecord):
    """The result of `evenhand.individual`."""

    kind = "individual"

    @property
    def consistency(self) -> Estimate:
        """One minus the mean distance between a person's outcome and the mean of their neighbours'."""
        return Estimate(**self.data["consistency"])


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
    id: str | None = None,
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
    groups : list of str, optional
        Adds consistency by group, and the closest pairs across groups with opposite decisions.
    model : estimator, function or "module:attribute", optional
        Gives the scores if the data has none.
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
        The column by which pairs are reported. The default is the row's position, from 0.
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
    scorer = Model.named(model, pos_label)
    rows, model_name = rows_with_outcomes("individual", data, groups, features, categorical, scorer, options, id)
    named = [*rows.features, *rows.columns.groups]
    unused = [
        *by_column("ignore", dict.fromkeys(names_of(ignore)), named),
        id,
        rows.columns.label,
        *rows.columns.groups,
    ]
    alike = {name: feature for name, feature in rows.features.items() if fold(name) not in map(fold, unused)}
    weighted = {name: float(weight) for name, weight in by_column("weights", weights, list(alike)).items()}
    if not alike or not all(0 <= weight < np.inf for weight in weighted.values()) or (lipschitz or 0) < 0:
        raise InputError(
            "The distance needs at least one feature, and weights and a Lipschitz constant of zero or more."
        )
    if not 2 <= k <= len(rows):
        raise InputError(f"k is {k}, but a neighbourhood needs from 2 people to all {len(rows):,}.")
    scores = rows.cells.sums.get("score")
    decisions = rows.outcome(DECISION) if DECISION in rows.cells.keys else None
    outcome = scores if decisions is None else decisions
    assert outcome is not None
    space = Space.of(
        alike, weighted, imported(distance) if isinstance(distance, str) and ":" in distance else distance, scale=scale
    )
    check = _Check(rows, space, np.random.default_rng(seed).permutation(len(rows)), alpha, pairs, id)

    found = check.consistency(outcome if decisions is not None else _unit(outcome), k)
    found["opposite_pairs"] = [] if decisions is None else check.opposite(decisions)
    found["lipschitz"] = (
        None if lipschitz is None else check.lipschitz(outcome if scores is None else scores, lipschitz)
    )
    if space.approximate:
        rows.notes.append(
            f"{quoted(space.approximate)}: too many values for exact distances, so unequal values are about equally "
            f"far apart."
        )
    described = {
        "metric": distance if isinstance(distance, str) else getattr(distance, "__name__", "function"),
        "scaled": scale,
        "weights": {name: weighted.get(name, 1.0) for name in alike},
        "ignored": list(names_of(ignore)),
    }
    return Individual(
        rows.heading(k=k, id=id, model=model_name, confidence=confidence, seed=seed) | {"distance": described} | found
    )


def _unit(scores: Floats) -> Floats:
    """Scores that are not probabilities, as shares of their range."""
    return scores if 0 <= scores.min() <= scores.max() <= 1 else (scores - scores.min()) / (np.ptp(scores) or 1)


class _Check:
    """The three searches, each on as many randomly chosen people as is quick."""

    def __init__(self, rows: Rows, space: Space, order: Ints, alpha: float, pairs: int, id: str | None) -> None:
        self.rows, self.space, self.order, self.alpha, self.pairs = rows, space, order, alpha, pairs
        self.ids = None if id is None else rows.source.fetch([id])[0][id]

    def _sample(self, people: Ints, most: int, purpose: str) -> Ints:
        note = f"{purpose} a random sample of people, each compared with everyone."
        if len(people) > most and note not in self.rows.notes:
            self.rows.notes.append(note)
        return people[:most]

    def consistency(self, outcome: Floats, k: int) -> Json:
        size = len(outcome)
        people = np.sort(
            self._sample(self.order, self.space.affordable(size), "Consistency and its interval come from")
        )
        near = self.space.nearest(people, None, k)
        absent = (near != people[:, None]).all(1)  # Twins can crowd a person out of their own neighbourhood.
        near[absent, -1] = people[absent]
        each, ones = 1 - np.abs(outcome[people] - outcome[near].mean(1)), np.ones(len(people))
        # Each outcome enters about k neighbourhoods, so sampled people overlap by this much.
        overlap = 1 + (k - 1) * len(people) / size

        def mean(grouping: Grouping) -> Bounds:
            def total(values: Floats) -> Floats:
                return np.bincount(grouping.index[people], values, grouping.size).astype(float)

            return mean_bounds(*sums_of(total, each, ones, ones * overlap), self.alpha / 2, (0, 1))

        by_group = []
        for name in self.rows.columns.groups:
            grouping = Grouping.of(self.rows.cells, [name])
            means, sizes = mean(grouping), np.bincount(grouping.index)
            by_group += [
                {
                    "group": group,
                    "n": int(sizes[i]),
                    "metrics": {"consistency": estimate(means[i], "Nobody in it was sampled.").to_dict()},
                }
                for i, group in enumerate(grouping.groups())
            ]
        return {
            "consistency": estimate(mean(Grouping.of(self.rows.cells, []))[0]).to_dict(),
            "checked": len(people),
            "groups": by_group,
        }

    def opposite(self, decisions: Floats) -> list[Json]:
        """The closest pairs with opposite decisions, across groups if there are any."""
        grouping = Grouping.of(self.rows.cells, self.rows.columns.groups)
        group, known = grouping.index[self.order], grouping.known[grouping.index[self.order]]
        refused, found = decisions[self.order] == 0, [np.empty((0, 2), dtype=np.intp)]
        # Two groups differ in some bit of their numbers, so a few splits in two cover every pair of groups.
        splits = [
            (group >> bit & 1 == side, group >> bit & 1 != side)
            for bit in range((grouping.size - 1).bit_length())
            for side in (0, 1)
        ]
        for ours, theirs in splits if self.rows.columns.groups else [(known, known)]:
            people, others = self.order[known & ours & refused], self.order[known & theirs & ~refused]
            if len(people) and len(others):
                people = self._sample(
                    people,
                    self.space.affordable(len(others) * max(len(splits), 1)),
                    "The closest pairs were sought from",
                )
                found.append(np.column_stack([people, self.space.nearest(people, others, 1)[:, 0]]))
        first, second = np.concatenate(found).T
        apart = self.space.apart(first, second)
        return self._listed(first, second, apart, {"distance": apart})

    def lipschitz(self, scores: Floats, constant: float) -> Json:
        people = self._sample(
            self.order,
            self.space.affordable(len(scores), every_pair=True),
            "Lipschitz violations and their interval come from",
        )
        worst, partner = np.full(len(people), -np.inf), people.copy()
        for rows, columns, apart in self.space.tiles(people):
            excess = np.abs(scores[people[rows], None] - scores[columns]) - constant * apart
            best = excess.argmax(1)
            most = excess[np.arange(len(best)), best]
            partner[rows] = np.where(most > worst[rows], best + columns.start, partner[rows])
            worst[rows] = np.maximum(most, worst[rows])
        apart, change = self.space.apart(people, partner), np.abs(scores[people] - scores[partner])
        broken = change - constant * apart > 1e-9 * (change + 1e-300)
        overlap = 1 + len(people) / len(scores)  # A violation is shared by two people.
        share = rate_bounds(np.array([broken.sum() / overlap]), np.array([(~broken).sum() / overlap]), self.alpha / 2)
        facts = {"distance": apart[broken], "difference": change[broken]}
        return {
            "constant": constant,
            "checked": len(people),
            "violating_share": estimate(share[0]).to_dict(),
            "worst_pairs": self._listed(people[broken], partner[broken], (constant * apart - change)[broken], facts),
        }

    def _listed(self, first: Ints, second: Ints, rank: Floats, facts: Mapping[str, Floats]) -> list[Json]:
        """The first pairs by rank, each once, as ids and nothing else of the people."""
        listed: dict[frozenset[int], Json] = {}
        for i in np.lexsort((first, rank)).tolist():
            if len(listed) >= self.pairs:
                break
            places = [int(self.rows.cells.sums["position"][row]) for row in (first[i], second[i])]
            if self.ids is None:
                ids: list[Any] = self.rows.input_positions()[[first[i], second[i]]].tolist()
            else:
                ids = [id_of(self.ids.levels[self.ids.codes[place]]) for place in places]
            listed.setdefault(
                frozenset(places), {"ids": ids, **{name: float(values[i]) for name, values in facts.items()}}
            )
        return list(listed.values())

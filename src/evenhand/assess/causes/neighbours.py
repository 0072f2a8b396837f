"""The searches among similar people, each on as many randomly chosen people as is quick."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.assess.causes.distance import Space
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import ConsistencyMetrics, GroupConsistency, LipschitzCheck, SimilarPair
from evenhand.data.cells import Factor
from evenhand.data.ids import id_of
from evenhand.data.rows import Rows
from evenhand.errors import InputError
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints
from evenhand.stats.means import mean_bounds, sums_of
from evenhand.stats.overlap import overlapping_people
from evenhand.stats.rates import rate_bounds

_MOST_AT_ONCE = 2**23


@dataclass(frozen=True)
class MeasuredConsistency:
    """Consistency overall and by group, and how many people it was measured on."""

    overall: Estimate
    groups: tuple[GroupConsistency, ...]
    checked: int


@dataclass(frozen=True)
class NeighbourSearch:
    """People as points, with what is needed to sample them and to report pairs of them."""

    rows: Rows
    people: People
    space: Space
    order: Ints
    """Everyone, in a random order. A sample is the first so many."""
    alpha: float
    most_pairs: int
    ids: Factor | None
    """The id of each row of the input, if a column holds them."""

    def consistency(self, outcome: Floats, k: int) -> MeasuredConsistency:
        """The mean of `1 - |own outcome - mean outcome of the k nearest|` (Zemel et al. 2013)."""
        size = len(outcome)
        sample = self._sample(self.order, self.space.affordable(size), "Consistency and its interval come from")
        people = np.sort(sample)
        near = self._neighbourhoods(people, k)
        agreement = 1 - np.abs(outcome[people] - outcome[near].mean(1))
        # Each outcome enters about k neighbourhoods, so sampled people overlap by this much.
        overlap = 1 + (k - 1) * len(people) / size

        def mean(grouping: Grouping) -> Bounds:
            def total(values: Floats) -> Floats:
                return np.bincount(grouping.index[people], values, grouping.size).astype(float)

            design_effects = np.ones(len(people))
            for group in range(grouping.size):
                own = grouping.index[people] == group
                if own.any():
                    design_effects[own] = self.people.design_effect(people[own], agreement[own] - agreement[own].mean())
            sampled = overlapping_people(len(people), overlap * design_effects)
            return mean_bounds(*sums_of(total, agreement, sampled), self.alpha / 2, (0, 1))

        by_group = []
        for name in self.rows.columns.groups:
            grouping = Grouping.of(self.rows.cells, [name])
            means = mean(grouping)
            sizes = np.bincount(grouping.index)
            for i, group in enumerate(grouping.groups()):
                metrics = ConsistencyMetrics(consistency=estimate(means[i], "Nobody in it was sampled."))
                by_group.append(GroupConsistency(group=group, n=int(sizes[i]), metrics=metrics))
        everyone = Grouping.of(self.rows.cells, [])
        return MeasuredConsistency(estimate(mean(everyone)[0]), tuple(by_group), len(people))

    def _neighbourhoods(self, rows: Ints, k: int) -> Ints:
        """(rows, k): each row, and the rows of other people that are nearest to it."""
        if self.people.codes is None:
            near = self.space.nearest(rows, None, k)
            absent = (near != rows[:, None]).all(1)  # Twins can crowd a person out of their own neighbourhood.
            near[absent, -1] = rows[absent]
            return near
        others = self._nearest_of_others(rows, np.arange(len(self.rows)), k - 1)
        if (others < 0).any():
            raise InputError(f"k is {k}, but someone has fewer than {k - 1} rows of other people. Check the id.")
        return np.column_stack([rows, others])

    def _nearest_of_others(self, rows: Ints, pool: Ints, k: int) -> Ints:
        """(rows, k): the nearest rows in `pool` that are not the person's own, or -1 if there are too few."""
        if self.people.codes is None:
            return self.space.nearest(rows, pool, k)
        codes = self.people.codes
        own_rows = np.bincount(codes[pool], minlength=codes.max() + 1)[codes[rows]]
        # The search reaches past a person's own rows. Rounding up to a power of two lets many share one search.
        reaches = np.minimum(k + 2 ** np.ceil(np.log2(own_rows.clip(1))).astype(np.intp), len(pool))
        found = np.full((len(rows), k), -1, dtype=np.intp)
        has_enough = len(pool) - own_rows >= k
        for reach in np.unique(reaches[has_enough]).tolist():
            alike = np.flatnonzero(has_enough & (reaches == reach))
            for piece in np.array_split(alike, math.ceil(len(alike) * reach / _MOST_AT_ONCE)):
                near = self.space.nearest(rows[piece], pool, reach)
                is_own = self.people.are_same(rows[piece, None], near)
                found[piece] = np.take_along_axis(near, np.argsort(is_own, axis=1, kind="stable")[:, :k], axis=1)
        return found

    def opposite_pairs(self, decisions: Floats) -> tuple[SimilarPair, ...]:
        """The closest pairs with opposite decisions, across groups if there are any."""
        refused = decisions[self.order] == 0
        splits = self._splits()
        pairs = [np.empty((0, 2), dtype=np.intp)]
        for ours, theirs in splits:
            people = self.order[ours & refused]
            others = self.order[theirs & ~refused]
            if len(people) and len(others):
                most = self.space.affordable(len(others) * len(splits))
                people = self._sample(people, most, "The closest pairs were sought from")
                nearest = self._nearest_of_others(people, others, 1)[:, 0]
                pairs.append(np.column_stack([people, nearest])[nearest >= 0])
        first, second = np.concatenate(pairs).T
        distance = self.space.apart(first, second)
        return self._listed(first, second, rank=distance, distance=distance)

    def _splits(self) -> list[tuple[Bools, Bools]]:
        """Pairs of masks over `order`, such that any two people of different groups face each other in one."""
        if not self.rows.columns.groups:
            everyone = np.ones(len(self.order), dtype=bool)
            return [(everyone, everyone)]
        grouping = Grouping.of(self.rows.cells, self.rows.columns.groups)
        group = grouping.index[self.order]
        known = grouping.known[group]
        # Two groups differ in some bit of their numbers, so a few splits in two cover every pair of groups.
        splits = []
        for bit in range((grouping.size - 1).bit_length()):
            has_bit = (group & 2**bit) > 0
            splits.append((known & ~has_bit, known & has_bit))
            splits.append((known & has_bit, known & ~has_bit))
        return splits

    def lipschitz(self, scores: Floats, constant: float) -> LipschitzCheck:
        """Who has a partner for whom `|difference in score| > constant * distance` (Dwork et al. 2012)."""
        most = self.space.affordable(len(scores), every_pair=True)
        people = self._sample(self.order, most, "Lipschitz violations and their interval come from")
        partners = self._worst_partners(people, scores, constant)
        distance = self.space.apart(people, partners)
        difference = np.abs(scores[people] - scores[partners])
        excess = difference - constant * distance
        broken = excess > 1e-9 * (difference + 1e-300)

        overlap = 1 + len(people) / len(scores)  # A violation is shared by two people.
        overlap *= self.people.design_effect(people, broken - broken.mean())
        violating = np.array([broken.sum() / overlap])
        complying = np.array([(~broken).sum() / overlap])
        return LipschitzCheck(
            constant=constant,
            checked=len(people),
            violating_share=estimate(rate_bounds(violating, complying, self.alpha / 2)[0]),
            worst_pairs=self._listed(
                people[broken],
                partners[broken],
                rank=-excess[broken],
                distance=distance[broken],
                difference=difference[broken],
            ),
        )

    def _worst_partners(self, people: Ints, scores: Floats, constant: float) -> Ints:
        """For each person, whose score differs most beyond what their distance allows."""
        worst = np.full(len(people), -np.inf)
        partners = people.copy()
        everyone = np.arange(len(scores))
        for rows, columns, distance in self.space.tiles(people):
            excess = np.abs(scores[people[rows], None] - scores[columns]) - constant * distance
            if self.people.codes is not None:
                excess[self.people.are_same(people[rows, None], everyone[columns])] = -np.inf
            in_tile = excess.argmax(1)
            most = excess[np.arange(len(in_tile)), in_tile]
            partners[rows] = np.where(most > worst[rows], columns.start + in_tile, partners[rows])
            worst[rows] = np.maximum(most, worst[rows])
        return partners

    def _sample(self, people: Ints, most: int, purpose: str) -> Ints:
        note = f"{purpose} a random sample of people, each compared with everyone."
        if len(people) > most and note not in self.rows.notes:
            self.rows.notes.append(note)
        return people[:most]

    def _listed(
        self,
        first: Ints,
        second: Ints,
        *,
        rank: Floats,
        distance: Floats,
        difference: Floats | None = None,
    ) -> tuple[SimilarPair, ...]:
        """The first pairs by rank, each once, as ids and nothing else of the people."""
        listed: dict[frozenset[int | str | None], SimilarPair] = {}
        for i in np.lexsort((first, rank)).tolist():
            if len(listed) >= self.most_pairs:
                break
            pair = SimilarPair(
                ids=self._ids(first[i], second[i]),
                distance=float(distance[i]),
                difference=None if difference is None else float(difference[i]),
            )
            is_named = None not in pair.ids
            listed.setdefault(frozenset(pair.ids if is_named else (first[i], second[i])), pair)
        return tuple(listed.values())

    def _ids(self, first: int, second: int) -> tuple[int | str | None, int | str | None]:
        if self.ids is None:
            positions = self.rows.input_positions()
            return int(positions[first]), int(positions[second])
        places = self.rows.cells.sums["position"][[first, second]].astype(np.intp)
        one, other = (id_of(self.ids.levels[code]) for code in self.ids.codes[places])
        return one, other

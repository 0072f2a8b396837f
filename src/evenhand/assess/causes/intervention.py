"""Changing people's attribute under one causal graph, and measuring what a model then does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from evenhand.assess.causes.causal import Graph, Mechanism, Path, is_categorical
from evenhand.assess.causes.coding import numbers_of, size_of
from evenhand.assess.causes.deciding import DecisionRule
from evenhand.assess.causes.formulas import Formula
from evenhand.assess.causes.models import Model
from evenhand.assess.causes.people import People
from evenhand.assess.causes.recodings import Recoding
from evenhand.assess.causes.results import CounterfactualEffect
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, Rows, take
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.rates import rate_bounds

_REFITS = 24
_ROWS_PER_REFIT = 4000
_FEWEST_PER_REFIT = 200
_ROUNDING = 1e-9
_OVERSHOOT, _FEWEST_IMPOSSIBLE = 0.1, 3
"""How far under zero, as a share of the shift, and in how many rows, an amount refutes additive noise."""
_LEAST_SKEW = 1.0
_FEW_ZEROS = 0.02
_SIGNED, _ABSOLUTE, _CHANGED, _TO_POSITIVE, _TO_NEGATIVE = range(5)
"""The places on an axis of effects: two changes in the score, and three shares of decisions."""

Scale = Literal["shift", "logs", "means"]
"""How a number changes: by a difference of means, by one of mean logarithms, or by a ratio of means.

Logarithms keep a few huge incomes from deciding everyone's change, but would miss a change in who has none.
"""


@dataclass(frozen=True, kw_only=True)
class Intervention:
    """A change of one attribute under one graph."""

    rows: Rows
    attribute: str
    root: str
    """The attribute as the graph spells it."""
    graph_name: str
    graph: Graph
    copies: Mapping[str, Feature]
    """Children of the root that need no mechanism, with the value that each row's attribute calls for."""
    recodings: Mapping[str, Recoding]
    """Children of other nodes that need no mechanism."""
    formulas: Mapping[str, Formula]
    """Nor do the nodes that are computed from their parents."""
    learner: Any
    """The user's choice of `mechanism`."""
    model: Model
    inputs: Mapping[str, str]
    """The column behind each of the model's inputs."""
    rule: DecisionRule
    targets: Mapping[int, int]
    """The group that each group is changed into, by their codes."""
    scales: dict[str, Scale] = field(default_factory=dict)
    """How each number changes. The whole sample settles it, and the refits follow."""

    def in_words(self) -> list[str]:
        """Once the effects are measured, a line for each number that was not simply shifted."""
        return [
            f'"{node}" was changed in proportion, since an equal shift for everyone would make it negative for some.'
            for node, scale in self.scales.items()
            if scale != "shift"
        ]

    @property
    def owners(self) -> People:
        """Whose each row is."""
        return People(self.rows.clusters)

    def effects(self, people: Ints, rng: np.random.Generator, alpha: float, checks: int) -> list[CounterfactualEffect]:
        """Each group's changes. Refitting on subsamples brings the mechanisms' own error into the intervals.

        The spread over subsamples of m people in n, times `sqrt(m / (n - m))`, estimates the standard error of
        the whole sample (the delete-d jackknife). `checks` is the number of attributes times that of graphs.
        """
        key = self.rows.cells.keys[self.attribute]
        categorical = {
            node: is_categorical(take(self.rows.features[node], people)) for node in self.graph.descendants(self.root)
        }
        means = self._means(people, categorical, rng)

        # A person whose rows are in several groups is drawn with the group of their first row.
        firsts = self.owners.one_row_each(people)
        strata = {group: firsts[key.codes[firsts] == group] for group in self.targets}
        drawn = {group: _subsample_size(len(own), len(people)) for group, own in strata.items()}
        refits = []
        for _ in range(_REFITS):
            chosen = np.concatenate([rng.choice(own, drawn[group], replace=False) for group, own in strata.items()])
            subsample = self.owners.shuffled(self.owners.rows_of(chosen, people), rng)
            refits.append(self._means(subsample, categorical, rng))
        spread = np.std(refits, axis=0, ddof=1)

        effects = []
        for place, (group, target) in enumerate(self.targets.items()):
            scale = max(drawn[one] / max(len(strata[one]) - drawn[one], 1) for one in (group, target))
            errors = spread[place] * np.sqrt(scale)
            members = people[key.codes[people] == group]
            effects.append(self._effect(group, members, means[place], errors, alpha, checks))
        return effects

    def _effect(
        self,
        group: int,
        members: Ints,
        means: Floats,
        errors: Floats,
        alpha: float,
        checks: int,
    ) -> CounterfactualEffect:
        """One group's (effects,) means and standard errors, as estimates with t intervals."""
        size = len(self.owners.one_row_each(members))
        reach = -stdtrit(_REFITS - 1, alpha / 2) * errors
        low = means - reach
        high = means + reach
        # Every group of every check has two two-sided tests, of the signed and of the absolute change.
        strict_reach = -stdtrit(_REFITS - 1, alpha / 4 / checks / len(self.targets)) * errors
        shifted = abs(means[_SIGNED]) > strict_reach[_SIGNED] + _ROUNDING
        # A size is above zero by noise alone, so it must clear its error twice over.
        scattered = means[_ABSOLUTE] > 2 * strict_reach[_ABSOLUTE] + _ROUNDING
        # With a cut-off for each group, decisions change though no score moves.
        scores_stay = means[_ABSOLUTE] <= _ROUNDING
        decided_apart = scores_stay and means[_CHANGED] > 2 * strict_reach[_CHANGED] + _ROUNDING

        def share(effect: int) -> Estimate:
            """Refits may all agree on a rare event, so the interval is at least that of a plain count."""
            value = means[[effect]]
            counted = rate_bounds(value * size, (1 - value) * size, alpha / 2)[0]
            lowest = np.minimum(low[effect], counted.low).clip(min=0)
            highest = np.maximum(high[effect], counted.high).clip(max=1)
            return Estimate.of(means[effect], lowest, highest)

        levels = self.rows.cells.keys[self.attribute].levels
        on_scores = CounterfactualEffect(
            graph=self.graph_name,
            group={self.attribute: levels[group]},
            to=levels[self.targets[group]],
            n=len(members),
            flagged=bool(shifted or scattered or decided_apart),
            score_change=Estimate.of(means[_SIGNED], low[_SIGNED], high[_SIGNED]),
            absolute_score_change=Estimate.of(means[_ABSOLUTE], max(low[_ABSOLUTE], 0), high[_ABSOLUTE]),
        )
        if not self.rule.decides:
            return on_scores
        return changed(
            on_scores,
            changed=share(_CHANGED),
            to_positive=share(_TO_POSITIVE),
            to_negative=share(_TO_NEGATIVE),
        )

    def _means(self, people: Ints, categorical: Mapping[str, bool], rng: np.random.Generator) -> Floats:
        """(groups, effects) for some people, with mechanisms that are fitted to them."""
        factual = {name: take(feature, people) for name, feature in self.rows.features.items()}
        codes = self.rows.cells.keys[self.attribute].codes[people]
        levels = range(max(self.targets) + 1)
        # Each person takes the attribute of someone in the target group, in whatever type the column has.
        donor_of_group = np.zeros(len(levels), dtype=np.intp)
        for group, target in self.targets.items():
            donor_of_group[group] = (codes == target).argmax()
        donors = donor_of_group[codes]

        solver = _Solver(
            graph=self.graph,
            root=self.root,
            factual=factual | {self.root: Factor(codes, levels)},
            new_root=Factor(codes[donors], levels),
            new_copies={name: take(implied, people[donors]) for name, implied in self.copies.items()},
            recodings=self.recodings,
            formulas=self.formulas,
            scales=self.scales,
            learner=self.learner,
            categorical=categorical,
            in_first_half=self.owners.in_first_half(people),
            rng=rng,
        )
        altered = {}
        for name, column in self.inputs.items():
            if column != self.root:
                altered[name] = solver.value((column,))
            elif (self.root,) in self.graph.legitimate:
                altered[name] = factual[self.root]
            else:
                altered[name] = take(factual[self.root], donors)
        before, was_positive = self._outcomes({name: factual[column] for name, column in self.inputs.items()})
        after, is_positive = self._outcomes(altered)

        effects = np.zeros((len(people), 5))
        effects[:, _SIGNED] = after - before
        effects[:, _ABSOLUTE] = np.abs(after - before)
        effects[:, _CHANGED] = is_positive != was_positive
        effects[:, _TO_POSITIVE] = is_positive & ~was_positive
        effects[:, _TO_NEGATIVE] = was_positive & ~is_positive
        return np.array([effects[codes == group].mean(0) for group in self.targets])

    def _outcomes(self, inputs: Mapping[str, Feature]) -> tuple[Floats, Bools]:
        """The model's scores, and its positive decisions, of which there are none if it makes no decisions."""
        table = self.model.table(inputs, self.rows.source)
        scores = self.model.scores_of(table, list(inputs))
        if self.rule.by_predict:
            return scores, self.model.predicted(table)
        return scores, scores >= (np.inf if self.rule.threshold is None else self.rule.threshold)


def _subsample_size(members: int, everyone: int) -> int:
    """Every group keeps its place in each subsample, and the small ones keep half their people."""
    in_proportion = _ROWS_PER_REFIT * members // everyone
    return min(members // 2, max(in_proportion, _FEWEST_PER_REFIT))


@dataclass(frozen=True)
class _FittedRows:
    """The mechanism that serves some rows of one node, and what it makes of them as they are."""

    rows: slice | Bools
    mechanism: Mechanism
    factual: Floats
    """For a number, the (rows,) predictions. For a category, each person's (rows, categories) noise."""

    def predicted(self, parents: Sequence[Feature]) -> Floats:
        """What the mechanism makes of these rows, given everyone's parents."""
        return self.mechanism([take(parent, self.rows) for parent in parents])


def _scale_for(old: Floats, shifted: Floats) -> Scale:
    """A shift, unless it makes a skewed amount negative, by more than an error in the shift would explain."""
    impossible = np.count_nonzero(shifted < -_OVERSHOOT * np.abs(shifted - old))
    if (old < 0).any() or impossible < _FEWEST_IMPOSSIBLE:
        return "shift"
    apart = old - np.nanmean(old)
    if np.nanmean(apart**3) < _LEAST_SKEW * np.nanstd(old) ** 3:
        return "shift"
    return "logs" if np.mean(old == 0) < _FEW_ZEROS else "means"


@dataclass(kw_only=True)
class _Solver:
    """Recovers each person's noise, and carries the change along the paths that are not legitimate."""

    graph: Graph
    root: str
    factual: Mapping[str, Feature]
    new_root: Feature
    new_copies: Mapping[str, Feature]
    recodings: Mapping[str, Recoding]
    formulas: Mapping[str, Formula]
    scales: dict[str, Scale]
    learner: Any
    categorical: Mapping[str, bool]
    """For each descendant of the root, whether it takes categories."""
    in_first_half: Bools
    """Which rows are in the first fold of a cross-fit. A person's rows are all in one."""
    rng: np.random.Generator
    values: dict[Path, Feature] = field(default_factory=dict)
    fitted: dict[tuple[str, bool], list[_FittedRows]] = field(default_factory=dict)
    draws: dict[str, Floats] = field(default_factory=dict)
    """A uniform number for each row, shared by a node's recodings so that they agree."""

    def value(self, path: Path) -> Feature:
        """The first node's value as it reaches the model along `path`."""
        node = path[0]
        if any(path[: len(allowed)] == allowed for allowed in self.graph.legitimate):
            return self.factual[node]
        if node == self.root:
            return self.new_root
        if node not in self.categorical:  # The attribute does not affect it.
            return self.factual[node]
        if node in self.new_copies:
            is_changed = self.value((self.root, *path)) is self.new_root
            return self.new_copies[node] if is_changed else self.factual[node]
        if node in self.recodings:
            return self._recoded(path)
        # No more of a path can matter than the longest legitimate one holds, so longer paths share their values.
        path = path[: max(map(len, self.graph.legitimate), default=1)]
        if path not in self.values:
            parents = {parent: self.value((parent, *path)) for parent in self.graph.parents[node]}
            if all(value is self.factual[parent] for parent, value in parents.items()):
                self.values[path] = self.factual[node]
            else:
                self.values[path] = self._propagate(node, list(parents.values()))
        return self.values[path]

    def _recoded(self, path: Path) -> Feature:
        """`value`, where the first node is another in a different form."""
        recoding = self.recodings[path[0]]
        own = self.factual[path[0]]
        old = self.factual[recoding.node]
        new = self.value((recoding.node, *path))
        if new is old:
            return own
        if recoding.node not in self.draws:
            self.draws[recoding.node] = self.rng.random(size_of(old))
        return recoding.after(own, old, new, self.draws[recoding.node])

    def _propagate(self, node: str, parents: Sequence[Feature]) -> Feature:
        """A node's value with new parents and the same noise."""
        own = self.factual[node]
        old = numbers_of(own)
        if node in self.formulas:
            old_parents = [numbers_of(self.factual[name]) for name in self.graph.parents[node]]
            return self.formulas[node].after(old, old_parents, [numbers_of(parent) for parent in parents])
        if not self.categorical[node]:
            return self._moved(node, old, parents)
        new = old.copy()
        for fit in self._fits(node):
            categories = fit.mechanism.categories
            assert categories is not None
            times = fit.factual / fit.predicted(parents).clip(1e-12)
            modelled = np.isin(old[fit.rows], categories)
            new[fit.rows] = np.where(modelled, categories[times.argmin(1)], old[fit.rows])
        return Factor(new, own.levels) if isinstance(own, Factor) else new

    def _moved(self, node: str, old: Floats, parents: Sequence[Feature]) -> Floats:
        """A number keeps its distance from its mean, or else, as a skewed amount may, its ratio to it."""
        if node not in self.scales:
            before, after = self._means(node, parents)
            self.scales[node] = _scale_for(old, old + (after - before))
        before, after = self._means(node, parents, in_logs=self.scales[node] == "logs")
        if self.scales[node] == "shift":
            return old + (after - before)
        if self.scales[node] == "logs":
            return np.asarray(old * np.exp(after - before))
        has_ratio = (before > 0) & (after > 0)
        in_proportion = old * after / np.where(has_ratio, before, 1)
        return np.where(has_ratio, in_proportion, (old + (after - before)).clip(min=0))

    def _means(self, node: str, parents: Sequence[Feature], *, in_logs: bool = False) -> tuple[Floats, Floats]:
        """What is expected of a number in each row, with its own parents and with new ones."""
        before, after = np.empty((2, size_of(parents[0])))
        for fit in self._fits(node, in_logs=in_logs):
            before[fit.rows], after[fit.rows] = fit.factual, fit.predicted(parents)
        return before, after

    def _fits(self, node: str, *, in_logs: bool = False) -> list[_FittedRows]:
        if (node, in_logs) not in self.fitted:
            own = self.factual[node]
            if in_logs:
                own = np.log(np.where(numbers_of(own) > 0, numbers_of(own), np.nan))
            self.fitted[node, in_logs] = self._fit(node, own)
        return self.fitted[node, in_logs]

    def _fit(self, node: str, own: Feature) -> list[_FittedRows]:
        parents = [self.factual[name] for name in self.graph.parents[node]]
        folds: list[tuple[slice | Bools, slice | Bools]]
        if self.learner == "linear":
            folds = [(slice(None), slice(None))]
        else:
            # A flexible model would learn a person's own noise, so each half is served by a fit to the other.
            first = self.in_first_half
            folds = [(first, ~first), (~first, first)]
        fits = []
        for served, training in folds:
            mechanism = Mechanism(
                node,
                take(own, training),
                [take(parent, training) for parent in parents],
                self.learner,
                categorical=self.categorical[node],
            )
            factual = mechanism([take(parent, served) for parent in parents])
            if mechanism.categories is not None:
                won = numbers_of(own)[served][:, None] == mechanism.categories
                factual = self._clocks(factual, won)
            fits.append(_FittedRows(served, mechanism, factual))
        return fits

    def _clocks(self, chances: Floats, won: np.ndarray) -> Floats:
        """Gumbel-max noise, as a race of exponential clocks, drawn given that each person's real category won.

        A category finishes at `clock / chance`. The winner's time is standard exponential, and each loser's is
        later by an exponential of its own. All arrays are (rows, categories).
        """
        winning_time = self.rng.exponential(size=(len(chances), 1))
        delays = self.rng.exponential(size=chances.shape)
        return np.asarray(chances.clip(1e-12) * winning_time + np.where(won, 0, delays))

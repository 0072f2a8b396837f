"""The result of `evenhand.mitigate.compare`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec import UNSET, UnsetType

from evenhand.mitigate.certificate import Certificate
from evenhand.parts import Estimate, Group, Part, changed
from evenhand.result import Record
from evenhand.stats.bounds import Ints

if TYPE_CHECKING:
    from evenhand.mitigate.fitted import FittedModel


class ComparisonSettings(Part, frozen=True, kw_only=True):
    """How the candidates were fitted and measured."""

    constraint: str
    favorable: str | None
    confidence: float | None
    threshold: float | None
    test_size: float
    random_state: int | None
    reference: Group | None = None
    """The group that each other is held against. Without one, gaps are between the two farthest groups."""
    top: float | None = None
    same_share: bool = False
    choice_size: float | None = None
    attribute_use: tuple[str, ...] = ()
    false_positive_cost: float = 1.0
    false_negative_cost: float = 1.0
    max_auc_loss: float | None = None
    max_added_cost: float | None = None
    ranked_by: str = "difference"
    """"difference" or "ratio"."""
    min_group_size: int = 0


class GroupEffect(Part, frozen=True, kw_only=True):
    """What a candidate changes for one group, from the baseline."""

    group: Group
    rate_change: Estimate
    """In the favourable rate, or without a favourable decision in the selection rate."""
    accuracy_change: Estimate
    rate: Estimate | None = None
    ratio: Estimate | None = None
    """Its `rate` over the reference's, if there is a reference."""
    people: int | None = None
    gained: int | None = None
    """The people who get the favourable (or else positive) decision only from the candidate. Weights play no part."""
    lost: int | None = None
    """Those who get it only from the baseline."""


class Standing(Part, frozen=True, kw_only=True):
    """A candidate's figures on the rows that the choice was made on. Choosing flatters them."""

    selected: float
    difference: float | None
    ratio: float | None
    auc: float | None
    cost: float
    passed_over: str | None = None
    """Why the rule could not choose it."""
    added_cost: float | None = None
    """Its `cost` less that of the baseline when cut to its share. None unless shares are meant to be the same."""


class Candidate(Part, frozen=True, kw_only=True):
    """One model, measured on the held-out rows. If it could not be fitted, it has an `error` and no figures."""

    name: str
    attribute_use: str
    error: str | None = None
    accuracy: Estimate | None = None
    difference: Estimate | None = None
    """The largest gap between two groups in a constrained rate."""
    ratio: Estimate | None = None
    accuracy_change: Estimate | None = None
    """From the baseline, paired on the same people, as is every other change."""
    difference_change: Estimate | None = None
    groups: tuple[GroupEffect, ...] = ()
    certificate: Certificate | UnsetType | None = UNSET
    """None for a model that promises no limit."""
    dropped: tuple[str, ...] = ()
    selected: Estimate | None = None
    """The share that gets the positive decision."""
    auc: Estimate | None = None
    """None unless its decision is one cut-off on one score."""
    bad_rate: Estimate | None = None
    """Among those with the favourable (or else positive) decision, the share whose label calls for the other."""
    cost: Estimate | None = None
    """The cost of its errors, per person."""
    ratio_change: Estimate | None = None
    auc_change: Estimate | None = None
    bad_rate_change: Estimate | None = None
    cost_change: Estimate | None = None
    standing: Standing | None = None
    unlabelled_share: float | None = None
    """Among those with the favourable (or else positive) decision, the share with no label. None if all have one."""


class Choice(Part, frozen=True, kw_only=True):
    """What the search chose, before it looked at the held-out rows."""

    rule: str
    name: str | None
    """None if no candidate meets the rule."""
    confirmed: bool
    """Whether the held-out rows establish that its gap is narrower than the baseline's."""
    best_dropped: str | None
    """The candidate without some features whose gap was narrowest."""
    against_dropped: Candidate | None = None
    """The chosen candidate again, with its changes taken from `best_dropped`."""
    reason: str | None = None
    """Why no candidate could have been chosen, if the baseline left nothing to gain."""
    at_same_share: Candidate | None = None
    """The chosen candidate again, with its changes taken from the baseline when cut to its held-out share."""


class Comparison(Record, frozen=True, kw_only=True, dict=True, tag="comparison"):
    """The result of `compare`. Every candidate is in it, also those that could not be fitted.

    Attributes
    ----------
    candidates : tuple
        The baseline first. Each has a `name`, and either an `error` or its `difference`, `ratio`, `auc`, `bad_rate`,
        `cost` and `accuracy`, their changes from the baseline, its `groups` and its `certificate`.
    choice : Choice or None
        The `rule`, the `name` that it chose, and whether that was `confirmed`.
    chosen : Candidate or None
    models : mapping
        Each fitted candidate by name. They are in neither the JSON nor a pickle of the result.
    held_out_rows : array
        The positions in X of the held-out rows, on which a model may be gated. Like the models, they are not saved.
    in_use : Candidate or None
        The `selected`, `difference` and `ratio` of the `decisions` that were really made, on the held-out rows.
    baselines : tuple
        The baseline trained on more rows and on fewer, which shows what holding rows out costs.
    small_groups : tuple
        The groups under `min_group_size`. They are listed, but play no part in the rule or in the worst gap and ratio.
    share : float or None
        The share that every candidate was asked to select.
    rows, choice_rows, test_rows : int
        All the rows, those that the choice was made on, and those that were held out to measure on.
    unlabelled_test_rows : int
        The held-out rows with no label. They count in shares and gaps, but in no figure that needs an outcome.
    path_gap : float or None
        The baseline's gap on the rows that were not held out, if the limits that were tried are shares of it.
    fewest_choosing : int or None
        The people of the smallest judged group among the choosing rows.
    people, test_people : int or None
        The different ids among them. None without `ids`.
    """

    settings: ComparisonSettings
    rows: int
    test_rows: int
    candidates: tuple[Candidate, ...]
    people: int | None = None
    test_people: int | None = None
    choice_rows: int = 0
    share: float | None = None
    choice: Choice | None = None
    baselines: tuple[Candidate, ...] = ()
    small_groups: tuple[Group, ...] = ()
    unlabelled_test_rows: int = 0
    path_gap: float | None = None
    fewest_choosing: int | None = None
    in_use: Candidate | None = None

    @property
    def models(self) -> Mapping[str, "FittedModel"]:
        models: Mapping[str, FittedModel] = vars(self).get("_models", {})
        return models

    @property
    def held_out_rows(self) -> Ints:
        rows: Ints = vars(self).get("_held_out_rows", np.zeros(0, dtype=np.intp))
        return rows

    @property
    def chosen(self) -> Candidate | None:
        return self.named(self.choice.name if self.choice else None)

    def named(self, name: str | None) -> Candidate | None:
        """The candidate of that name, if there is one."""
        return next((candidate for candidate in self.candidates if candidate.name == name), None)

    def with_models(self, models: Mapping[str, "FittedModel"], held_out_rows: Ints) -> Self:
        """A copy that carries fitted models, and the rows that none of them saw."""
        copy = changed(self)
        vars(copy)["_models"] = dict(models)
        vars(copy)["_held_out_rows"] = held_out_rows
        return copy

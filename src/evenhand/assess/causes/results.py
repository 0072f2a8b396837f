"""The results of the checks on features and models, and their parts."""

from collections.abc import Mapping
from typing import Literal

from evenhand.data.column_settings import ColumnSettings
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record

Method = Literal["association", "trees", "linear", "sampled"]
Scale = Literal["log-odds", "raw score"]


class Proxy(Part, frozen=True, kw_only=True):
    """How well some features recover a protected attribute."""

    group: str
    """The attribute's column."""
    features: tuple[str, ...]
    strength: Estimate
    """`2 * AUC - 1` on held-out rows: 0 is chance and 1 is full recovery."""
    established: bool
    """Whether it beats chance, allowing for the number of features that were tried."""


class FeatureChannel(Part, frozen=True, kw_only=True):
    """What one feature carries of a gap."""

    feature: str
    gap: Estimate
    label_gain: Estimate | None = None
    """The share of the label's variance that only this feature predicts, if there are enough labels."""


class GapChannels(Part, frozen=True, kw_only=True):
    """The gap between two groups of one attribute, split among the features."""

    group: str
    """The attribute's column."""
    highest: str
    """The reference, if the attribute has one. The gap is this group less the other."""
    lowest: str
    rows: int
    """All the rows of the two groups. The gap is theirs."""
    sampled_rows: int | None = None
    """How many of them the parts were measured on."""
    rows_of_highest: int | None = None
    method: Method = "association"
    """Any but "association" traces the gap through the model itself."""
    share: bool
    """Whether the gap is in a rate of decisions. If not, it is in a mean score."""
    scale: Scale | None = None
    """The scale of that score, if it is the model's own before any link function or threshold."""
    positive_class: str | None = None
    """The model's class that the score rises with, and that a positive decision predicts."""
    gap: Estimate
    decision_gap: Estimate | None = None
    """The gap in the rate of positive decisions, if the model makes them and `gap` is on its own scale."""
    unexplained: Estimate
    """The part that is direct, or that passes through features only in combination. Through a model it is 0."""
    features: tuple[FeatureChannel, ...]
    """The largest part comes first."""


class ProxiesSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of `evenhand.proxies`."""

    features: tuple[str, ...]
    model: str | None
    reference: Mapping[str, str] = {}
    confidence: float
    seed: int


class Proxies(Record, frozen=True, kw_only=True, tag="proxies"):
    """The result of `evenhand.proxies`."""

    settings: ProxiesSettings
    rows: int
    proxies: list[Proxy]
    """Single features and pairs, strongest first."""
    together: tuple[Proxy, ...]
    """All features at once, for each attribute."""
    channels: tuple[GapChannels, ...]
    """One for each attribute, or for each group against its reference, given decisions, scores or a model."""
    attribute_inputs: Mapping[str, tuple[str, ...]] = {}
    """For each attribute that a model is given, the inputs that are it or copy it."""


class DistanceUsed(Part, frozen=True, kw_only=True):
    """What made people count as alike."""

    metric: str
    scaled: bool
    weights: Mapping[str, float]
    """Every feature in the distance, with its weight."""
    ignored: tuple[str, ...]
    """Those that the user left out, and then those that copy an attribute."""


class ConsistencyMetrics(Part, frozen=True, kw_only=True):
    """What is measured for each group."""

    consistency: Estimate


class GroupConsistency(Part, frozen=True, kw_only=True):
    """The consistency of one group's people, whose neighbours may be in any group."""

    group: Group
    n: int
    metrics: ConsistencyMetrics


class SimilarPair(Part, frozen=True, kw_only=True):
    """Two people for file review."""

    ids: tuple[int | str | None, int | str | None]
    """Their ids, or else their rows from 0. Of opposite decisions, the negative one comes first."""
    distance: float
    difference: float | None = None
    """Between their scores, for a pair that breaks the Lipschitz condition."""


class LipschitzCheck(Part, frozen=True, kw_only=True):
    """How many people have a partner whose score differs by more than `constant` times their distance."""

    constant: float
    checked: int
    violating_share: Estimate
    worst_pairs: tuple[SimilarPair, ...]


class IndividualSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of `evenhand.individual`."""

    k: int
    id: str | None
    """It is written even if there is none, unlike the other columns."""
    model: str | None
    confidence: float
    seed: int


class Individual(Record, frozen=True, kw_only=True, tag="individual"):
    """The result of `evenhand.individual`."""

    settings: IndividualSettings
    rows: int
    distance: DistanceUsed
    consistency: Estimate
    """One minus the mean distance between a person's outcome and the mean of their neighbours'."""
    checked: int
    """The people who were compared with their neighbours."""
    groups: tuple[GroupConsistency, ...]
    opposite_pairs: tuple[SimilarPair, ...]
    """The closest pairs with opposite decisions, across groups if there are any."""
    lipschitz: LipschitzCheck | None
    by_chance: float | None = None
    """The consistency of the same outcomes, dealt out at random. None in a result that was saved without it."""


class CounterfactualEffect(Part, frozen=True, kw_only=True):
    """What would change, under one graph, if one group's people had been in the group `to`."""

    graph: str
    group: Group
    to: str
    n: int
    flagged: bool
    """Whether the evidence shows that scores or decisions would move, allowing for every group and graph."""
    score_change: Estimate
    absolute_score_change: Estimate
    changed: Estimate | None = None
    """The share whose decision would change. Without a threshold, it and the next two are None."""
    to_positive: Estimate | None = None
    to_negative: Estimate | None = None


class AssumedGraph(Part, frozen=True, kw_only=True):
    """A causal graph, as text such as "sex -> income"."""

    edges: tuple[str, ...]
    legitimate: tuple[str, ...]
    """The paths whose effect is not counted."""
    omits: tuple[str, ...] = ()
    """The model's inputs that differ between the groups and are not in the graph, and so stayed as they were."""


class CounterfactualSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of `evenhand.counterfactual`."""

    model: str
    mechanism: str
    threshold: float | None
    confidence: float
    seed: int


class Counterfactual(Record, frozen=True, kw_only=True, tag="counterfactual"):
    """The result of `evenhand.counterfactual`."""

    settings: CounterfactualSettings
    rows: int
    effects: tuple[CounterfactualEffect, ...]
    graphs: Mapping[str, AssumedGraph]

    @property
    def flagged(self) -> bool:
        """Whether, under any graph, the evidence shows that the attribute moves the model."""
        return any(effect.flagged for effect in self.effects)

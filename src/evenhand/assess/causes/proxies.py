"""`evenhand.proxies`: how well the features give a protected attribute away."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.causes.attribution import Attribution
from evenhand.assess.causes.channels import MOST_ROWS, channels_of, label_gains
from evenhand.assess.causes.copies import Attribute
from evenhand.assess.causes.deciding import opening_with
from evenhand.assess.causes.gap_parts import pairs_to_compare
from evenhand.assess.causes.models import AppliedModel, Model, rows_and_model
from evenhand.assess.causes.people import People
from evenhand.assess.causes.recovery import ROWS_FOR_PAIRS, ROWS_FOR_TREES, Target
from evenhand.assess.causes.results import GapChannels, Proxies, ProxiesSettings, Proxy
from evenhand.data.columns import Names
from evenhand.data.options import Options
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.result import check_confidence, takes_words

__all__ = ["Proxies", "proxies"]

MAX_FEATURES = 500


@takes_words
def proxies(
    data: Any,
    groups: Names,
    features: Names = None,
    *,
    model: Any = None,
    pos_label: Any = None,
    reference: Mapping[str, Any] | None = None,
    categorical: Names = None,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> Proxies:
    """Measure how well each feature, pair of features and all together recover each protected attribute.

    Strength is `2 * AUC - 1` on the half of the people that was held out: 0 is chance and 1 is full recovery.
    Given a model, the result also traces its gap to its inputs, so that one which it ignores gets none. Given only
    decisions or scores, it splits their gap by the features that it is associated with.

    Parameters
    ----------
    features : list of str, optional
        The default is the model's inputs, or else every column with no other part.
    model : estimator, booster, function or "module:attribute", optional
        Makes the decisions if the data has none: at `threshold`, or else by a classifier's `predict`, or else at 0.5.
    pos_label : optional
        The model's positive class, unless it is 1, true or yes.
    reference : dict, optional
        For an attribute, the group that each other is told apart from, and whose gap to each other is split.
    categorical : list of str, optional
        Numeric columns that are codes.
    seed : int
        Fixes which rows are held out or sampled.

    Examples
    --------
    >>> data = {"sex": ["f", "m"] * 50, "title": ["Ms", "Mr"] * 50, "city": ["a", "a", "b", "b"] * 25}
    >>> best = proxies(data, groups="sex").proxies[0]
    >>> best.features, best.strength.value
    (('title',), 1.0)
    """
    alpha = check_confidence(confidence)
    scorer = Model.named(model, pos_label, options.get("threshold"))
    rows, applied = rows_and_model("proxies", data, groups, features, categorical, scorer, options)
    outcome = rows.outcome(DECISION) if DECISION in rows.cells.keys else rows.cells.sums.get("score")
    labels = rows.outcome(LABEL) if rows.columns.label else None
    people = People(rows.clusters)
    order = people.shuffled(np.arange(len(rows)), np.random.default_rng(seed))
    references = reference_groups(Tally(rows.columns.grouped(), rows.cells), reference)
    attribution = None if applied is None else Attribution(applied, people, order, alpha, seed)

    found: list[Proxy] = []
    together = []
    channels: list[GapChannels] = []
    for group in rows.columns.grouped().groups:
        usable = {name: feature for name, feature in rows.features.items() if fold(name) != fold(group)}
        if not 0 < len(usable) <= MAX_FEATURES:
            raise InputError(
                f"There are {len(usable):,} features. Name from 1 to {MAX_FEATURES} with --feature (in Python, "
                f"features=)."
            )
        key = rows.cells.keys[group]
        base = key.levels.index(references[group]) if group in references else None
        singles_and_pairs, all_at_once = Target.of(group, key, base, people, order, alpha).recover(usable, seed)
        found += singles_and_pairs
        together.append(all_at_once)
        if outcome is None:
            continue
        pairs = pairs_to_compare(key, base, outcome, people)
        in_a_group = order[key.flags(lambda level: level is not None)[order]]
        gains = {} if labels is None else label_gains(usable, labels, people, in_a_group, alpha)
        if attribution is None:
            channels += channels_of(group, key, pairs, usable, outcome, gains, people, in_a_group, alpha)
        else:
            channels += [attribution.between(group, key, pair, usable, gains) for pair in pairs]
    found.sort(key=lambda proxy: -(proxy.strength.value or 0))

    if len(rows) > 2 * ROWS_FOR_PAIRS:
        rows.notes.append(
            f"Pairs were screened on a random {ROWS_FOR_PAIRS:,} rows, and all features together were fitted and "
            f"tested on up to {ROWS_FOR_TREES:,} each. The intervals are for those samples."
        )
    if labels is not None and channels and np.isfinite(labels).sum() > MOST_ROWS:
        rows.notes.append(
            f"What features add to predicting the label was measured on at most {MOST_ROWS:,} random rows."
        )
    return Proxies(
        **opening_with(rows, [] if applied is None else [applied.rule_in_words]),
        settings=ProxiesSettings.of(
            rows.columns,
            features=tuple(rows.features),
            model=None if scorer is None else scorer.name,
            reference=references,
            confidence=confidence,
            seed=seed,
        ),
        rows=len(rows),
        proxies=found,
        together=tuple(together),
        channels=tuple(channels),
        attribute_inputs={} if applied is None else _attribute_inputs(rows, applied),
    )


def _attribute_inputs(rows: Rows, applied: AppliedModel) -> dict[str, tuple[str, ...]]:
    as_given = replace(rows, features=applied.inputs)
    found = {}
    for group in rows.columns.groups:
        itself = [name for name in applied.inputs if fold(name) == fold(group)]
        if names := (*itself, *Attribute(as_given, group).copies_among(applied.inputs)):
            found[group] = names
    return found

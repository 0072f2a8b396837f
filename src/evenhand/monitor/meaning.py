"""What a store's counts mean."""

import json

from evenhand.govern.policy import Policy


def meaning_of(policy: Policy) -> str:
    """The settings that every batch of a store must share. Stores hold this text, so its form must never change."""
    columns = policy.columns
    settings: list[object] = [
        columns.groups,
        {name: edges for name, edges in columns.bins.items() if name in columns.groups},
        columns.task,
        columns.weight is not None,
        policy.data.favorable,
        sorted(columns.positive.values()),
    ]
    # A recommender's tallies do not record which rows of the log they count.
    ranking = policy.ranking
    if ranking and (ranking.missing or ranking.exclude or ranking.where):
        settings.append({"missing": ranking.missing, "exclude": ranking.exclude, "where": ranking.where})
    if ranking and (ranking.positive or ranking.negative):
        settings.append({"positive": ranking.positive, "negative": ranking.negative})
    if columns.probabilities:
        settings.append({"probabilities": columns.probabilities})
    return json.dumps(settings, default=str)

"""The settings of `[ranking]` that decide what is counted, and that a recommender's tallies do not record.

They are kept apart from a store's meaning, whose text cannot change. A store without them takes its next batch's.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Store

_SETTING = "ranking"


def refuse_other_settings(store: Store, policy: Policy, location: object) -> None:
    """Refuse a policy that would count a log in another way than the stored batches were."""
    if policy.ranking is None:
        return
    stored, asked = stored_settings(store), _settings_of(policy)
    changes = [
        f"{name} was {_shown(stored[name])} and is now {_shown(asked[name])}" for name in differing(stored, asked)
    ]
    if changes:
        raise InputError(
            f'"{location}" was counted with other settings in [ranking]: {listing(changes)}. Figures from both cannot '
            "be pooled. Restore the policy, start a new store for it, or give its model a new name."
        )


def record_settings(store: Store, policy: Policy) -> None:
    """Save the settings that a batch has just been counted with."""
    if policy.ranking:
        store.set_setting(_SETTING, json.dumps(stored_settings(store) | _settings_of(policy)))


def stored_settings(store: Store) -> dict[str, Any]:
    """Those that a store has recorded."""
    try:
        return msgspec.json.decode(store.setting(_SETTING) or "{}", type=dict[str, Any])
    except msgspec.DecodeError:
        return {}


def differing(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> list[str]:
    """The settings that both have, with other values. `same` may merge more values, as counts can follow that."""
    names = [name for name in earlier if name in later and earlier[name] != later[name]]
    if "same" in names and all(merged in later["same"] for merged in earlier["same"]):
        names.remove("same")
    return names


def _settings_of(policy: Policy) -> dict[str, Any]:
    """Files may be renamed, and so may the columns that only tell users, items and places apart."""
    ranking = policy.ranking
    assert ranking is not None
    settings: dict[str, Any] = {
        "k": ranking.k,
        "request": "given" if ranking.request else None,
        "user_groups": sorted(map(fold, ranking.user_groups)),
        "bins": {fold(name): edges for name, edges in ranking.bins.items()},
        "one_of": ranking.one_of or None,
        "merit": fold(ranking.merit) or None,
        "gain": fold(ranking.gain) or None,
        "same": sorted(
            f"{fold(column)}={fold(value)}={fold(group)}"
            for column, renames in ranking.same.items()
            for value, group in renames.items()
            if fold(value) != fold(group)
        ),
    }
    # A batch that was counted without one of these takes no part in the measures that need it.
    if policy.relevance_is_logged:
        settings["relevant"] = fold(ranking.relevant)
    if ranking.completed:
        settings["completed"] = fold(ranking.completed)
    return settings


def _shown(value: object) -> str:
    return "not set" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)

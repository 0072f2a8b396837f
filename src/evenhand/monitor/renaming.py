"""Alerts whose limit has been given another name, and which are the same alerts for all that."""

import json
from collections.abc import Collection

from evenhand.govern.measures import MEASURES
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Store
from evenhand.parts import changed

_PLACE_OF_LIMIT = {"breach": 1, "drift": 1, "version_outside": 2}
"""Where the key of each kind of condition holds that of its limit, which begins with the limit's name."""


def follow_renames(store: Store, policy: Policy, keys: Collection[str]) -> None:
    """Move each lasting alert to the one of today's `keys` that differs from its own only in the limit's name."""
    lasting = store.lasting_alert_ids()
    criteria = {limit.key: limit.criterion for limit in policy.limit}
    unclaimed = {key: parts for key in keys if key not in lasting and (parts := _name_and_rest(key))}
    for old_key, alert_id in lasting.items():
        parts = _name_and_rest(old_key)
        if parts is None or old_key in keys:
            continue
        old_name, rest = parts
        alert = store.alert(alert_id)
        for key, (name, other_rest) in unclaimed.items():
            # A version's key has no metric, so only the name can show that it was of another criterion.
            is_other_criterion = alert.metric is None and old_name in MEASURES and old_name != criteria[name]
            if other_rest == rest and not is_other_criterion:
                store.rewrite_alert(key, changed(alert, limit=name) if alert.limit else alert)
                del unclaimed[key]
                break


def _name_and_rest(key: str) -> tuple[str, list[object]] | None:
    """A condition's key as its limit's name and all else, or None if it is about no limit."""
    for kind, place in _PLACE_OF_LIMIT.items():
        if key.startswith(f'["{kind}"'):
            parts = json.loads(key)
            name, *limit = json.loads(parts.pop(place))
            return name, [*parts, *limit]
    return None

"""What a policy's limits ask the monitor to follow."""

import functools
import json
from dataclasses import dataclass

from evenhand.govern.measures import By
from evenhand.govern.policy import Limit, Policy


@dataclass(frozen=True)
class FollowedMetric:
    """One check: one metric of one limit, for one comparison."""

    limit: Limit
    by: By
    metric: str

    @functools.cached_property
    def key(self) -> str:
        """What names it in the saved state and in the keys of stored alerts, so its form must never change."""
        return json.dumps([self.limit.key, self.limit.bound.kind, self.limit.bound.value, self.by, self.metric])

    @property
    def anchored(self) -> bool:
        """Whether each group is held against a constant, and not against the others."""
        return self.limit.measure.anchor is not None


def checks_of(policy: Policy) -> list[FollowedMetric]:
    """The checks of the limits that can be followed batch by batch, each once."""
    checks = [
        FollowedMetric(limit, by, metric)
        for limit in policy.limit
        if limit.measure.followed
        for by in policy.comparisons(limit)
        for metric in limit.measure.rates(policy.data.favorable)
    ]
    return list({check.key: check for check in checks}.values())

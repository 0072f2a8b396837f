"""What a policy's limits ask the monitor to follow."""

import functools
import json
from dataclasses import dataclass

from evenhand.data.values import fold
from evenhand.govern.measures import By
from evenhand.govern.policy import Limit, Policy
from evenhand.parts import Group
from evenhand.stats.membership import Estimator


@dataclass(frozen=True)
class FollowedMetric:
    """One check: one metric of one limit, for one comparison."""

    limit: Limit
    by: By
    metric: str
    reference: Group | None = None
    """The one group that the others are held against. Without it, every pair is compared."""
    estimators: tuple[Estimator, ...] = ()
    """For groups that are known as probabilities, those that each get a watch. An alert needs them all."""

    @functools.cached_property
    def key(self) -> str:
        """What names it in the saved state and in the keys of stored alerts, so its form must never change."""
        return json.dumps([self.limit.key, self.limit.bound.kind, self.limit.bound.value, self.by, self.metric])

    @property
    def series(self) -> dict[str, Estimator | None]:
        """The key of each of its watches, with the estimator that the watch follows."""
        if not self.estimators:
            return {self.key: None}
        return {f"{self.key} {estimator}": estimator for estimator in self.estimators}

    @property
    def anchored(self) -> bool:
        """Whether each group is held against a constant, and not against the others."""
        return self.limit.measure.anchor is not None

    def is_reference(self, group: Group | None) -> bool:
        """Whether a group is the reference, however it is spelt."""
        if group is None or self.reference is None:
            return False
        return list(map(fold, group.values())) == list(map(fold, self.reference.values()))


def checks_of(policy: Policy) -> list[FollowedMetric]:
    """The checks of the limits that can be followed batch by batch, each once."""
    estimators = tuple(Estimator) if policy.data.probabilities else ()
    checks = [
        FollowedMetric(
            limit, by, metric, policy.reference_for(by) if limit.measure.anchor is None else None, estimators
        )
        for limit in policy.limit
        if limit.measure.followed
        for by in policy.comparisons(limit)
        for metric in limit.measure.rates(policy.data.favorable)
    ]
    return list({check.key: check for check in checks}.values())

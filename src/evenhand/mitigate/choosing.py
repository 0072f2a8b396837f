"""The rule that picks one alternative. It sees only the choosing rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.errors import listing
from evenhand.mitigate.alternatives import IN_TRAINING, UNUSED
from evenhand.mitigate.comparison import Candidate, ComparisonSettings, Standing
from evenhand.parts import Estimate

_SHARE_SLACK = 0.01
_SHARE_ERRORS = 3
"""A cut-off that was placed on other rows misses the share by chance. This many standard errors are allowed too."""


@dataclass(frozen=True)
class ChoiceRule:
    """The narrowest gap among the candidates that serve about as well as the baseline."""

    settings: ComparisonSettings
    baseline: Standing
    share: float | None
    size: float
    """The effective number of choosing rows."""

    @property
    def _uses(self) -> tuple[str, ...]:
        """A rule that reads or infers the attribute is unlawful in many places, so it is chosen only if allowed."""
        return self.settings.attribute_use or (IN_TRAINING,)

    def __str__(self) -> str:
        settings = self.settings
        conditions = [] if self.share is None else [f"select about {self.share:.1%}"]
        if self.share is not None and settings.favorable == "negative":
            conditions[0] += f" (which leaves {1 - self.share:.1%} with the favourable decision)"
        if settings.max_auc_loss is not None:
            conditions.append(f"lose at most {settings.max_auc_loss:g} of AUC")
        if settings.max_added_cost is not None:
            conditions.append(f"add at most {settings.max_added_cost:g} to the cost per person")
        conditions.append(f"use the attribute {' or '.join(dict.fromkeys([*self._uses, UNUSED]))}")
        best = "highest ratio up to 1" if settings.ranked_by == "ratio" else "smallest gap"
        return f"The {best}, if better than the baseline's, among the candidates that {listing(conditions)}."

    @property
    def why_none(self) -> str | None:
        """Why no candidate at all could be chosen, if that is so."""
        ratio = self.baseline.ratio
        if self.settings.ranked_by != "ratio" or ratio is None or ratio < 1:
            return None
        return (
            f"On the choosing rows the model in use has a ratio of {ratio:.2f}, so there is no shortfall to close. "
            "Check which outcome is the good one, and the reference. To narrow a gap either way, give tolerances."
        )

    def objection(self, attribute_use: str, standing: Standing) -> str | None:
        """Why a candidate cannot be chosen, if it cannot."""
        settings = self.settings
        baseline = self.baseline
        if attribute_use not in (UNUSED, *self._uses):
            return "use of the attribute"
        if self._misses_the_share(standing):
            return "another share"
        if self.why_none:
            return "no shortfall"
        if self._gap(standing) >= self._gap(baseline) or math.isinf(self._gap(baseline)):
            return "no narrower"
        if self._overshoots(standing):
            return "no narrower"
        loses_auc = 0.0 if standing.auc is None or baseline.auc is None else baseline.auc - standing.auc
        if settings.max_auc_loss is not None and loses_auc > settings.max_auc_loss:
            return "loses AUC"
        added_cost = standing.cost - baseline.cost if standing.added_cost is None else standing.added_cost
        if settings.max_added_cost is not None and added_cost > settings.max_added_cost:
            return "adds cost"
        return None

    def chosen(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """The best to which there is no objection."""
        return self._narrowest([one for one in candidates if one.standing and one.standing.passed_over is None])

    def best_dropped(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """The best of the feature subsets, whatever it costs."""
        subsets = [one for one in candidates if one.dropped]
        return self._narrowest([one for one in subsets if one.standing and not self._misses_the_share(one.standing)])

    def is_confirmed(self, chosen: Candidate, before: Estimate | None = None) -> bool:
        """Whether the interval of its change on the held-out rows lies wholly on the side of a narrower gap.

        `before` is the baseline's ratio on those rows.
        """
        if self.settings.ranked_by == "ratio":
            change = chosen.ratio_change
            rises = change is not None and change.low is not None and change.low > 0
            # A rise that may lie wholly above 1 is no gain.
            return rises and (_is_at_most_one(before) or _is_at_most_one(chosen.ratio))
        change = chosen.difference_change
        return change is not None and change.high is not None and change.high < 0

    def share_notes(self, chosen: Candidate | None) -> list[str]:
        """A note if the held-out rows put the chosen model's share clearly off the one that was asked for."""
        selected = chosen.selected if chosen else None
        if self.share is None or chosen is None or chosen.standing is None or selected is None:
            return []
        if selected.low is None or selected.high is None or selected.low <= self.share <= selected.high:
            return []
        note = (
            f"The chosen model selects {selected.value:.1%} of the held-out rows, and {chosen.standing.selected:.1%} "
            f"of the choosing rows, where {self.share:.1%} was asked for. A cut-off that is placed on one sample "
            "misses on another by chance. If the share must be met, place it again on recent applicants."
        )
        return [note]

    def _narrowest(self, candidates: Sequence[Candidate]) -> Candidate | None:
        def rank(candidate: Candidate) -> tuple[float, float]:
            """Ratios from 1 up are tied, and the difference then decides."""
            return self._gap(candidate.standing), _difference(candidate.standing)

        return min(candidates, key=rank, default=None)

    def _gap(self, standing: Standing | None) -> float:
        if standing is None:
            return math.inf
        if self.settings.ranked_by == "ratio":
            return math.inf if standing.ratio is None else max(1 - standing.ratio, 0)
        return _difference(standing)

    def _overshoots(self, standing: Standing) -> bool:
        """Whether it only turns the baseline's gap round, into one that is as wide."""
        is_above_one = standing.ratio is not None and standing.ratio > 1
        return is_above_one and _difference(standing) >= _difference(self.baseline)

    def _misses_the_share(self, standing: Standing) -> bool:
        if self.share is None:
            return False
        error = math.sqrt(self.share * (1 - self.share) / self.size)
        return abs(standing.selected - self.share) > _SHARE_SLACK + _SHARE_ERRORS * error


def _difference(standing: Standing | None) -> float:
    return math.inf if standing is None or standing.difference is None else standing.difference


def _is_at_most_one(ratio: Estimate | None) -> bool:
    return ratio is not None and ratio.high is not None and ratio.high <= 1

"""The last question: given the parts of a change, what is its likeliest cause, and what should be done?"""

from dataclasses import dataclass

from evenhand.assess.change.explanation import Cause, Change
from evenhand.assess.change.factors import FACTORS
from evenhand.errors import listing
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import z_score

_MOST = 0.5
"""The share of a change that a cause must account for."""
_MATERIAL = 0.2
"""The least share of a change that one feature must account for to be named."""
_SHRUNK = 0.9
"""A group has shrunk if its share of the pair's people is below this times what it was."""

_STEPS = {
    Cause.NOISE: (
        "Do not change the model on this evidence. Pool more batches; a real change of this size would need more "
        "people to show."
    ),
    Cause.POPULATION_SHIFT: (
        "The people have changed, not how like people are treated. Ask what changed in who applies, such as "
        "marketing, a channel or the economy. "
        "Retraining will not restore the ratio; whether parity is still the right limit is a question for the board."
    ),
    Cause.FEATURE_DRIFT: (
        "Check how these features are collected and computed, and test them again as proxies. Then retrain or refit "
        "the thresholds, and gate again."
    ),
    Cause.LABEL_DRIFT: (
        "Outcomes have moved while decisions have not. Check whether the label's definition, window or coverage "
        "changed; if not, the model is out of date."
    ),
    Cause.CHANGED_MODEL: (
        "Gate the new version against the old on the same rows (--incumbent), and roll back if it is worse."
    ),
    Cause.CHANGED_TREATMENT: (
        "Like people are being decided differently. Look for a change in the model, its threshold or a manual "
        "override, or for a feature that has drifted and is not named here."
    ),
    Cause.UNKNOWN: "Name more segments and features, or add any labels that are missing, to find the cause.",
}


def with_advice(change: Change, alpha: float, *, new_model: bool) -> Change:
    """The change with its `cause` and `next_steps`. `new_model` says that a new version of the model decided."""
    evidence = _Evidence(change, alpha)
    cause = _likeliest_cause(evidence, new_model=new_model)
    return changed(change, cause=cause, next_steps=_next_steps(evidence, cause))


@dataclass(frozen=True)
class _Evidence:
    """What may be named as the cause of a change: parts that are large, and sure among all those examined."""

    change: Change
    alpha: float

    def is_sure(self, part: Estimate) -> bool:
        """Whether a part's interval leaves out zero, once widened for the number of parts (Bonferroni)."""
        if part.value is None:
            return False
        nearer_bound = part.low if part.value > 0 else part.high
        if not nearer_bound:
            return False
        examined = len(FACTORS) + len(self.change.segments) + len(self.change.features)
        widening = float(z_score(self.alpha / 2 / examined) / z_score(self.alpha / 2))
        return abs(part.value) > widening * abs(part.value - nearer_bound)

    def share(self, part: Estimate) -> float:
        """A part as a share of the change. It is negative if the part goes the other way."""
        total = self.change.change.value
        if not total or part.value is None:
            return 0.0
        return part.value / total

    def sure_share(self, part: Estimate | None) -> float:
        """`share`, or zero for a part that is not sure."""
        if part is None or not self.is_sure(part):
            return 0.0
        return self.share(part)

    def leads(self, part: Estimate, rival: Estimate) -> bool:
        """Whether a part surely accounts for most of the change, and for more than its rival."""
        return self.sure_share(part) >= _MOST and self.share(part) > self.share(rival)

    def factors_cancel(self) -> bool:
        """Whether base rates and error rates both surely moved the ratio, in opposite directions."""
        parts = self.change.causes
        errors_moved = self.is_sure(parts.true_positive_rate) or self.is_sure(parts.false_positive_rate)
        opposed = (parts.base_rate.value or 0) * (self.change.error_rates.value or 0) < 0
        return self.is_sure(parts.base_rate) and errors_moved and opposed

    def mixed_segments(self) -> list[str]:
        """The segments whose mix accounts for most of the change."""
        return [split.segment for split in self.change.segments if self.leads(split.mix, split.rate)]

    def moved_features(self) -> list[str]:
        """The features that surely moved and matter, if together they account for most of the change."""
        shares = {shift.feature: self.sure_share(shift.part) for shift in self.change.features if shift.supported > 0}
        material = {name: share for name, share in shares.items() if share >= _MATERIAL}
        return list(material) if sum(material.values()) >= _MOST else []


def _likeliest_cause(evidence: _Evidence, *, new_model: bool) -> Cause:
    """The first cause that fits."""
    change = evidence.change
    if not change.beyond_noise:
        # New labels on the same decisions move the base rates and the error rates, but not the ratio.
        return Cause.LABEL_DRIFT if evidence.factors_cancel() else Cause.NOISE
    if evidence.leads(change.causes.base_rate, change.error_rates) or evidence.mixed_segments():
        return Cause.POPULATION_SHIFT
    if new_model:
        return Cause.CHANGED_MODEL
    if evidence.moved_features():
        return Cause.FEATURE_DRIFT
    if evidence.leads(change.error_rates, change.causes.base_rate):
        return Cause.CHANGED_TREATMENT
    return Cause.UNKNOWN


def _next_steps(evidence: _Evidence, cause: Cause) -> tuple[str, ...]:
    change = evidence.change
    steps = [_STEPS[cause]]
    if cause is Cause.POPULATION_SHIFT:
        segments = evidence.mixed_segments()
        if segments:
            steps.append(f"The mix of {listing(segments)} accounts for most of it.")
        else:
            steps.append("A change in how labels are recorded would look the same, so rule that out.")
    features = evidence.moved_features()
    if features and cause not in (Cause.NOISE, Cause.UNKNOWN):
        steps.append(f"Features that moved: {listing(features)}.")
    ratio_fell = change.beyond_noise and (change.change.value or 0) <= 0
    if ratio_fell and _group_shrank(change):
        steps.append(
            f"{group_name(change.group)} has also shrunk beside {group_name(change.reference)}. That pattern can "
            "come from self-selection or a feedback loop, in which past decisions change who applies. These data "
            "can suggest that, and never prove it."
        )
    return tuple(steps)


def _group_shrank(change: Change) -> bool:
    before, after = (own / (own + other) for own, other in zip(change.n, change.n_reference, strict=True))
    return after < _SHRUNK * before

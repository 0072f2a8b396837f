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
_NO_CHANGE = 0.0005
"""A smaller change is shown as zero."""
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
        "The model's version changed, though the applicants may have changed with it. "
        "Gate the new version against the old on the same rows (--incumbent), and roll back if it is worse."
    ),
    Cause.CHANGED_TREATMENT: (
        "People with the same score are being decided differently. Look for a moved threshold, a new rule or manual "
        "overrides. If decisions also rest on something besides the score, a change in that would look the same."
    ),
    Cause.SCORES_MOVED: (
        "Other applicants, a retrained model and a change in how its inputs are computed all move the scores, and "
        "these data cannot tell them apart. Score both periods' people with one version of the model: a change that "
        "remains is in the people or their inputs."
    ),
    Cause.ERROR_RATES_MOVED: (
        "Other applicants move error rates under a fixed model and threshold, as does a change in treatment, and "
        "these data cannot tell the two apart."
    ),
    Cause.UNKNOWN: "Add any scores and labels that are missing, or name more segments and features, to find the cause.",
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
        if self.change.scores:
            examined += 1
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

    def scores_moved(self) -> bool:
        """Whether the mix of scores surely moved the ratio, either way, by as much as half of the change."""
        scores = self.change.scores
        return scores is not None and abs(self.sure_share(scores.mix)) >= _MOST

    def treatment_moved(self) -> bool:
        """Whether most of the change is among people of the same score, while the scores stood about still."""
        scores = self.change.scores
        return scores is not None and self.leads(scores.rate, scores.mix) and not self.scores_moved()

    def applicants_moved(self) -> bool:
        """Whether most of the change is in the mix of scores, and the outcomes bear the new scores out.

        They must surely have moved the way that the scores foretold, and at least half as far. Under a retrained
        model, the same people would have the same outcomes.
        """
        scores = self.change.scores
        if scores is None or not self.leads(scores.mix, scores.rate):
            return False
        expected = scores.outcomes_expected
        observed = scores.outcomes_observed
        direction = _sure_sign(expected)
        if direction == 0 or _sure_sign(observed) != direction:
            return False
        return abs(observed.value or 0) >= _MOST * abs(expected.value or 0)

    def mixed_segments(self) -> list[str]:
        """The segments whose mix accounts for most of the change."""
        return [split.segment for split in self.change.segments if self.leads(split.mix, split.rate)]

    def moved_features(self) -> list[str]:
        """The features that surely moved and matter, if together they account for most of the change."""
        shares = {shift.feature: self.sure_share(shift.part) for shift in self.change.features if shift.supported > 0}
        material = {name: share for name, share in shares.items() if share >= _MATERIAL}
        return list(material) if sum(material.values()) >= _MOST else []


def _sure_sign(estimate: Estimate) -> int:
    """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
    if (estimate.low or 0) > 0:
        return 1
    return -1 if (estimate.high or 0) < 0 else 0


def _likeliest_cause(evidence: _Evidence, *, new_model: bool) -> Cause:
    """The first cause that fits."""
    change = evidence.change
    if not change.beyond_noise:
        # New labels on the same decisions move the base rates and the error rates, but not the ratio.
        return Cause.LABEL_DRIFT if evidence.factors_cancel() else Cause.NOISE
    if evidence.leads(change.causes.base_rate, change.error_rates) or evidence.mixed_segments():
        return Cause.POPULATION_SHIFT
    if evidence.applicants_moved():
        return Cause.POPULATION_SHIFT
    if new_model:
        return Cause.CHANGED_MODEL
    if evidence.moved_features():
        return Cause.FEATURE_DRIFT
    if evidence.treatment_moved():
        return Cause.CHANGED_TREATMENT
    if evidence.scores_moved():
        return Cause.SCORES_MOVED
    if evidence.leads(change.error_rates, change.causes.base_rate):
        return Cause.ERROR_RATES_MOVED
    return Cause.UNKNOWN


def _next_steps(evidence: _Evidence, cause: Cause) -> tuple[str, ...]:
    change = evidence.change
    if change.change.value is None:
        return ("Compare with a reference whose rate is above zero in both periods.",)
    if cause is Cause.NOISE and abs(change.change.value) < _NO_CHANGE:
        return ("The ratio did not move. Its interval shows how large a change could have gone unseen.",)
    steps = [_STEPS[cause]]
    if cause is Cause.POPULATION_SHIFT:
        segments = evidence.mixed_segments()
        if segments:
            steps.append(f"The mix of {listing(segments)} accounts for most of it.")
        elif evidence.applicants_moved():
            steps.append("The scores moved, and the outcomes moved with them, which retraining alone would not do.")
        else:
            steps.append("A change in how labels are recorded would look the same, so rule that out.")
    if cause is Cause.ERROR_RATES_MOVED and change.scores is None:
        steps.append("With the model's scores in both periods, the rate of a decision can be split further.")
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

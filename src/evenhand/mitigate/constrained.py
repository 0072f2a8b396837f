"""One ordinary model and one cut-off, trained to meet a limit."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri
from sklearn.isotonic import IsotonicRegression

from evenhand.data.arrays import (
    Missing,
    attribute_columns,
    categories_of,
    named_columns,
    names_every_column,
)
from evenhand.errors import InputError, NotCertifiedError, listing, quoted
from evenhand.metrics.table import group_name
from evenhand.mitigate.base import row_count
from evenhand.mitigate.certified import CertifiedMitigator
from evenhand.mitigate.certifying import can_be_measured
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.gauges import Gauge, KnownGauge
from evenhand.mitigate.groups import copies_of_attributes
from evenhand.mitigate.holdout import share_to_hold_out
from evenhand.mitigate.inferred import InferredEvidence, InferredGauge, InferredPeople
from evenhand.mitigate.learners import Learner, learner_for
from evenhand.mitigate.offsetting import offsets_of
from evenhand.mitigate.people import People
from evenhand.mitigate.probability_columns import with_probabilities
from evenhand.mitigate.program import Costs, Goal, implied_costs
from evenhand.mitigate.steering import CutOff, Prices, SteeredLoss
from evenhand.mitigate.unlabelled import with_stand_ins
from evenhand.result import check_confidence
from evenhand.stats.bounds import Bools, Floats, Ints

_STEERING = 0.2
"""The share of the rows that steer a booster without a certificate."""
_LEAST_TESTED = 0.3
_MOST_TESTED = 0.6
"""The share that steers and tests a certified model grows between these as rows get few for the limit."""
_FEWEST_TO_STEER = 100
"""A group with fewer rows is the likely cause of a missed limit."""
_NEAR_ENOUGH = 0.5
"""The standard errors by which a model may miss its aim and still count as steered there."""
_MORE_CAUTION = (0.4, 0.9, 1.4)
"""The standard errors by which each certified fit aims inside what its test needs."""
_MOST_FITS = len(_MORE_CAUTION)


@dataclass(frozen=True)
class _Cut:
    """The rule: a margin at or above the threshold gets the positive decision."""

    threshold: float
    randomised = False

    def chances(self, inputs: Floats, group: Ints) -> Floats:
        return (inputs >= self.threshold).astype(float)


class _Fit(NamedTuple):
    """A trained model, with what the steering rows show of it."""

    model: Any
    threshold: float
    steering: People
    margins: Floats
    evidence: RuleEvidence
    overshoot: float
    """By how many standard errors its worst gap is past its aim."""


class ConstrainedModel(CertifiedMitigator):
    """Train LightGBM, XGBoost or logistic regression under a limit, and get back the library's own plain model.

    The decision is `model_`'s raw score >= `threshold_`. Serving it needs no attribute, no draw and no Evenhand.
    The score is bent near the cut-off, so it is no longer calibrated: for a probability, use `calibrated_probability`.
    The other parameters are those of `GroupThresholds`.

    Parameters
    ----------
    estimator : LGBMClassifier, XGBClassifier or LogisticRegression
        Its settings are kept, such as monotone constraints, class weights and early stopping.
    top : float, optional
        The share of people, with the highest scores, who get the positive decision.
    threshold : float, optional
        In place of `top`, the probability at which the positive decision starts. The default is 0.5.
    probabilities : list, optional
        In place of `groups`, the columns of X that hold each person's probability of each group. They are not features.
        Both the weighted and the regression estimator must then meet the limit, and a `reference` is given as
        `{"probabilities": COLUMN}`.

    Attributes
    ----------
    model_ : lightgbm.Booster, xgboost.Booster or LogisticRegression
        Its score rises with the positive class, which it knows as 1.
    threshold_ : float
    certificate_ : Certificate
    calibration_ : sklearn.isotonic.IsotonicRegression
        From the raw score to the chance of the positive class, the same for every group.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]] * 2, [0, 0, 1, 1] * 2
    >>> fair = ConstrainedModel(LogisticRegression(), confidence=None).fit(X, y, list("aaaabbbb"))
    >>> (fair.model_.decision_function([[0], [3]]) >= fair.threshold_).tolist()
    [False, True]
    """

    attribute_use = "in training only"

    def __init__(
        self,
        estimator: Any,
        constraint: str = "demographic_parity",
        tolerance: float = 0.05,
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        min_ratio: float | None = None,
        top: float | None = None,
        threshold: float | None = None,
        pos_label: Any = None,
        favorable: str | None = None,
        groups: Any = None,
        missing: Missing = None,
        reference: Any = None,
        probabilities: Any = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.random_state = random_state
        self.min_ratio = min_ratio
        self.top = top
        self.threshold = threshold
        self.pos_label = pos_label
        self.favorable = favorable
        self.groups = groups
        self.missing = missing
        self.reference = reference
        self.probabilities = probabilities

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        ids: Any = None,
        *,
        probabilities: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Train the model, and unless `confidence` is None certify it on rows that it is not fitted on.

        Parameters
        ----------
        y, sensitive_features, sample_weight, ids
            As for `GroupThresholds`.
        probabilities : one column or several, optional
            In place of `sensitive_features`, the probabilities of the groups, if they are not in X.
        **fit_params
            For the booster's own `fit`, such as `eval_set` and `callbacks`. An evaluation set is laid out like X and y.

        Raises
        ------
        evenhand.NotCertifiedError
            If the rows cannot support the limit.
        """
        with self._forgetting_on_failure():
            kind = learner_for(self.estimator)
            if self.probabilities is None and probabilities is None:
                people = self._people(X, y, sensitive_features, sample_weight, ids)
                _refuse_attribute_as_feature(people.X, self._attributes(X, sensitive_features))
            else:
                columns = self._probability_columns(X, sensitive_features, probabilities)
                one_group = np.zeros(row_count(X), dtype=np.intp)
                people = with_probabilities(self._people(X, y, one_group, sample_weight, ids), columns)
                self.groups_ = list(people.groups)
            self.categorical_ = list(categories_of(people.X))
            self.uses_ids_ = ids is not None
            self.learner_ = kind(self.estimator, flipped=self.positive_ == 0, seed=self.seed_)
            goal = self._goal(people)
            fit_params = self._with_evaluation_sets_read(fit_params)
            if self.confidence is None:
                fit = self._uncertified_fit(people, goal, fit_params)
            else:
                fit = self._certified_fit(people, goal, check_confidence(self.confidence) / _MOST_FITS, fit_params)
            self._check_share(fit)
        self.model_ = fit.model
        self.threshold_ = fit.threshold
        self.rule_ = _Cut(fit.threshold)
        self.certificate_ = self._certificate(fit.evidence, tests=_MOST_FITS)
        self.calibration_ = IsotonicRegression(out_of_bounds="clip")
        known = fit.steering.with_labels()
        margins = fit.margins if fit.steering.labelled is None else fit.margins[fit.steering.labelled]
        self.calibration_.fit(margins, known.y, sample_weight=known.weight)
        return self

    @property
    def _group_columns(self) -> Any:
        return self.groups if self.probabilities is None else self.probabilities

    def _probability_columns(self, X: Any, sensitive_features: Any, probabilities: Any) -> dict[str, Any]:
        if self.groups is not None or sensitive_features is not None:
            raise InputError("probabilities stand in place of groups and sensitive_features. Give only one of them.")
        if self.missing is not None:
            raise InputError("missing names values of groups. Leave it out, and give NaN for unknown probabilities.")
        if not np.size(self.probabilities) or (probabilities is not None and not len(probabilities)):
            raise InputError("probabilities is empty. Give a column for each group.")
        if probabilities is None:
            return named_columns(X, self.probabilities)
        if self.probabilities is not None:
            raise InputError("Give probabilities once: to fit, or to ConstrainedModel as columns of X.")
        if isinstance(probabilities, str | list | tuple) and names_every_column(probabilities):
            raise InputError("fit takes the probabilities themselves. Give columns' names to ConstrainedModel instead.")
        return attribute_columns(probabilities)

    def _finds_columns_itself(self) -> bool:
        return False  # A plain LightGBM booster would read rearranged columns by position.

    def _check_share(self, fit: _Fit) -> None:
        share = np.average(fit.margins >= fit.threshold, weights=fit.steering.weight)
        if self.top is not None and abs(share - self.top) > 0.01 + 1 / len(fit.margins):
            warnings.warn(
                f"Many people tie at the cut-off, so it selects {share:.1%} and not top={self.top:g}. A model with "
                "more features or more trees would tell them apart.",
                stacklevel=3,
            )

    def _goal(self, people: People) -> Goal:
        """Errors cost what the threshold and the estimator's class weights imply together."""
        of_negative, of_positive = self.learner_.class_weights(people, self.classes_)
        costs = implied_costs(self._cut_off().probability)
        weighted = Costs(of_negative * costs.false_positive, of_positive * costs.false_negative)
        return replace(super()._goal(people), costs=weighted)

    def _cut_off(self) -> CutOff:
        if self.top is not None and self.threshold is not None:
            raise InputError("Give top or threshold, not both.")
        for name, share in {"top": self.top, "threshold": self.threshold}.items():
            if share is not None and not 0 < share < 1:
                raise InputError(f"{name} must lie between 0 and 1, such as 0.75, and is {share}.")
        return CutOff(self.threshold or 0.5, self.top)

    def _with_evaluation_sets_read(self, fit_params: Mapping[str, Any]) -> dict[str, Any]:
        """Evaluation sets lose their group columns and get 0 and 1 for labels, as the training rows do."""
        read = dict(fit_params)
        if (sets := read.get("eval_set")) is not None:
            sets = [sets] if isinstance(sets, tuple) and not isinstance(sets[0], tuple) else sets
            read["eval_set"] = [(self._without_groups(X), self._flags(y)) for X, y in sets]
        for name, reader in {"eval_X": self._without_groups, "eval_y": self._flags}.items():
            if (given := read.get(name)) is not None:
                read[name] = tuple(map(reader, given)) if isinstance(given, tuple) else reader(given)
        return read

    def _flags(self, y: Any) -> Ints:
        labels = np.asarray(y).reshape(-1)
        if not np.isin(labels, self.classes_).all():
            raise InputError(f"An evaluation set has labels other than those of y, {self.classes_.tolist()}.")
        return np.asarray(labels == self._positive_label, dtype=np.intp)

    def _uncertified_fit(self, people: People, goal: Goal, fit_params: Mapping[str, Any]) -> _Fit:
        fitted = steering = np.arange(len(people))
        if self.learner_.memorises:
            fitted, steering = people.parts([1 - _STEERING, _STEERING], self.seed_)
            if not _can_steer(people, fitted, steering, goal):
                raise InputError(
                    f"A booster is steered by {_STEERING:.0%} of the rows, and some group has too few to be among "
                    "them. Merge small groups, add rows, or use LogisticRegression."
                )
        fits = []
        for fit in self._fits(people, fitted, steering, goal, [0.0] * _MOST_FITS, fit_params):
            fits.append(fit)
            if fit.overshoot <= _NEAR_ENOUGH:
                break
        else:
            fit = min(fits, key=lambda tried: tried.overshoot)
            warnings.warn(
                f"The model did not reach the limit: see certificate_. {_remedy(people)}",
                stacklevel=3,
            )
        if not fit.evidence.beats_constant(self.top):
            warnings.warn("The model is little or no better than giving everyone the same decision.", stacklevel=3)
        return fit

    def _certified_fit(self, people: People, goal: Goal, alpha: float, fit_params: Mapping[str, Any]) -> _Fit:
        """The first fit that passes its test. Any may pass by luck, so `alpha` is one fit's share of the error."""
        groups = int(goal.bound.sum())
        gaps = len(goal.rates) * (math.comb(groups, 2) if goal.reference is None else groups - 1)
        cautions = [-ndtri(alpha / gaps) + more for more in _MORE_CAUTION]
        needed = share_to_hold_out(people, goal, errors=cautions[0] + 1)
        if isinstance(people, InferredPeople):
            needed *= people.variance_inflation()
        tested = float(np.clip(needed, _LEAST_TESTED, _MOST_TESTED))
        fitted, steering = people.parts([1 - tested, tested], self.seed_)
        if not _can_steer(people, fitted, steering, goal):
            nobody = np.zeros(len(people), dtype=bool)
            raise _evidence(goal, people, nobody).refusal(alpha, len(people), hopeless=True)

        for fit in self._fits(people, fitted, steering, goal, cautions, fit_params):
            if fit.evidence.gap(alpha).bound <= goal.slack:
                break
        else:
            if isinstance(fit.evidence, InferredEvidence) and (refusal := fit.evidence.offset_refusal(alpha)):
                raise refusal
            raise _refusal(fit, goal, people, alpha)
        if not fit.evidence.beats_constant(self.top):
            raise NotCertifiedError(
                "Within the limit, the model does not do clearly better than giving everyone the same decision. Loosen "
                "the limit, improve the model, or set the cut-off that you use with top= or threshold=."
            )
        return fit

    def _fits(
        self,
        people: People,
        fitted: Ints,
        steering_rows: Ints,
        goal: Goal,
        cautions: list[float],
        fit_params: Mapping[str, Any],
    ) -> Iterator[_Fit]:
        """A model for each caution, trained when it is asked for. Each starts from the prices that the last reached."""
        learner: Learner = self.learner_
        cut_off = self._cut_off()
        is_fitted = np.bincount(fitted, minlength=len(people))
        class_weights = learner.class_weights(people, self.classes_)
        if people.labelled is not None:
            # A first model, with no limit and on the labelled rows alone, says what to expect of the others.
            no_limit = replace(goal, slack=1.0)
            prices = Prices(no_limit, _gauge(no_limit, people, people.take(steering_rows)), 0.0)
            loss = SteeredLoss(people, is_fitted * people.labelled, steering_rows, class_weights, prices, cut_off)
            people = with_stand_ins(people, expit(learner.margins(learner.train(people, loss, fit_params), people.X)))
        steering = people.take(steering_rows)
        prices = Prices(goal, _gauge(goal, people, steering), cautions[0])
        aim = goal
        for caution in cautions:
            prices.restart(aim, caution)
            loss = SteeredLoss(people, is_fitted, steering_rows, class_weights, prices, cut_off)
            model = learner.train(people, loss, fit_params)
            margins = learner.margins(model, steering.X)
            # A certified model is never cut back: among the rounds of deep trees, some pass the test by luck.
            if self.confidence is None and (rounds := learner.rounds(model)) is not None:
                best = loss.best_round(rounds, loss.overshoot(margins))
                if best < rounds:
                    model = learner.cut_back(model, best)
                    margins = learner.margins(model, steering.X)
            threshold = cut_off.among(margins, steering.weight)
            evidence = _evidence(goal, steering, margins >= threshold)
            if isinstance(steering, InferredPeople) and isinstance(evidence, InferredEvidence):
                evidence = replace(evidence, offsets=offsets_of(model, steering, margins, threshold, goal))
                aim = evidence.next_goal(self.confidence)
            yield _Fit(model, threshold, steering, margins, evidence, loss.overshoot(margins))

    def _inputs(self, X: Any) -> Floats:
        if self.categorical_ and hasattr(X, "iloc"):  # A file read afresh has text where fit had categories.
            X = X.astype(dict.fromkeys(self.categorical_, "category"))
        return self.learner_.margins(self.model_, X)

    def risk_score(self, X: Any) -> Floats:
        """The raw score of `model_`, which rises with the positive class and is compared with `threshold_`."""
        return self._inputs(self._features(X))

    def decision_function(self, X: Any) -> Floats:
        """The score's distance from the cut-off. As scikit-learn asks, it rises with the second of `classes_`."""
        distance = self.risk_score(X) - self.threshold_
        return distance if self.positive_ else -distance

    def calibrated_probability(self, X: Any) -> Floats:
        """The chance of the positive class. It keeps the scores' order, knows no group, and changes no decision."""
        scores = self.risk_score(X)
        return np.asarray(self.calibration_.predict(scores))

    def predict(self, X: Any, sensitive_features: Any = None, ids: Any = None, *, as_is: bool = False) -> np.ndarray:
        """Decisions in the labels' own words. They depend on X alone."""
        return self._labels(self.risk_score(X) >= self.threshold_)


def _gauge(goal: Goal, people: People, steering: People) -> Gauge:
    if isinstance(people, InferredPeople) and isinstance(steering, InferredPeople):
        return InferredGauge(goal, people, steering)
    return KnownGauge(goal, people, steering)


def _evidence(goal: Goal, people: People, selected: Bools) -> RuleEvidence:
    if isinstance(people, InferredPeople):
        return InferredEvidence.measured(goal, people, selected)
    return RuleEvidence.of(goal, people, selected)


def _refuse_attribute_as_feature(X: Any, attributes: Mapping[str, Any]) -> None:
    if copies := copies_of_attributes(X, attributes):
        raise InputError(
            f"X has {quoted(map(str, copies))}, which is the protected attribute, so the model would read it when it "
            "decides. Leave it out of X, or name it in groups=."
        )


def _refusal(fit: _Fit, goal: Goal, people: People, alpha: float) -> NotCertifiedError:
    """Why the last fit failed its test. The rows are to blame if it met its aim, or its bound is mostly noise."""
    gap = fit.evidence.gap(alpha)
    is_mostly_noise = gap.bound >= 2 * gap.value
    if fit.overshoot <= _NEAR_ENOUGH or (is_mostly_noise and _tiny_groups(people) is None):
        return fit.evidence.refusal(alpha, len(people))
    reached, bound, limit = map(goal.as_measure, (gap.value, gap.bound, goal.slack))
    return NotCertifiedError(
        f"The model could not be steered far enough inside the limit of {limit:g}: on held-out rows it reached "
        f"{reached:.3f}, which allowing for chance may be {bound:.3f}. {_remedy(people)} "
        "confidence=None (--no-certify) fits without a promise."
    )


def _remedy(people: People) -> str:
    """What to change when a limit is missed. No number of rounds makes up for a tiny group."""
    return _tiny_groups(people) or "Give it more rounds, smaller trees or more features, add rows, or loosen the limit."


def _tiny_groups(people: People) -> str | None:
    """A sentence on the groups that are too small to steer by, if there are any."""
    if isinstance(people, InferredPeople):
        sizes = people.worth()
        cause = "The probabilities are worth too few known rows in {}: add such a column to another."
    else:
        sizes = np.bincount(people.group, minlength=len(people.groups)).astype(float)
        cause = "There are too few rows to steer by in {}. Merge such a group with another, or name it in missing=."
    tiny = np.flatnonzero(people.fully_known & (sizes < _FEWEST_TO_STEER)).tolist()
    if not tiny:
        return None
    named = listing([f"{group_name(people.groups[place])} ({sizes[place]:.0f} rows)" for place in tiny])
    return cause.format(named)


def _can_steer(people: People, fitted: Ints, steering: Ints, goal: Goal) -> bool:
    labelled = people.without_features()
    if isinstance(labelled, InferredPeople) and not labelled.take(steering).memberships().separable:
        return False
    return all(can_be_measured(labelled.take(rows), goal) for rows in (fitted, steering))

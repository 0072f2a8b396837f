"""The record of a search: each candidate against the baseline, and the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.mitigate.alternatives import (
    AT_DECISION,
    BASELINE,
    UNUSED,
    Alternative,
)
from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.choosing import ChoiceRule
from evenhand.mitigate.comparison import Candidate, Choice, ComparisonSettings
from evenhand.mitigate.measuring import Decided, Yardstick, share_selected
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.mitigate.training import Trainer, Tried
from evenhand.parts import changed
from evenhand.stats.bounds import Bools, Ints
from evenhand.stats.shares import cut_at_share

_CERTIFIED_TRAINING = 0.56
"""The least share of its rows on which a certified method usually trains its model."""


@dataclass(frozen=True)
class Search:
    """Sets what was tried against the baseline."""

    trainer: Trainer
    baseline: Decided
    """On the confirming rows."""
    baseline_on_choosing: Decided
    choosing: Yardstick
    confirming: Yardstick
    rule: ChoiceRule
    protected: tuple[str, ...]
    """The features that are themselves a protected attribute."""

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        baseline: Tried,
        goal: Goal,
        settings: ComparisonSettings,
        alpha: float,
        protected: Sequence[Any],
    ) -> "Search":
        assert baseline.choosing is not None
        assert baseline.confirming is not None
        choosing = Yardstick(trainer.choosing, goal, settings, alpha)
        standing = choosing.standing(baseline.choosing)
        share = standing.selected if settings.same_share and 0 < standing.selected < 1 else None
        if settings.top is not None:
            share = settings.top
        size = float(trainer.choosing.tabulate().sum().effective_size)
        size = min(size, trainer.choosing.distinct_ids or size)
        rule = ChoiceRule(settings, standing, share, size)
        confirming = Yardstick(trainer.confirming, goal, settings, alpha)
        trainer = replace(trainer, share=share)
        return cls(
            trainer, baseline.confirming, baseline.choosing, choosing, confirming, rule, tuple(map(str, protected))
        )

    def steady_gap(self, estimator: Any, seen: People, training_rows: Ints, on_choosing: Bools) -> float | None:
        """The baseline's gap on the training and the choosing rows together, which is about half as noisy.

        Each half of the training rows is decided by a model that was trained on the other.
        """
        positive = np.zeros(len(seen), dtype=bool)
        positive[np.setdiff1d(np.arange(len(seen)), training_rows)] = on_choosing
        halves = [training_rows[half] for half in self.trainer.train.parts([0.5, 0.5], self.trainer.reader.seed_)]
        for fitted, decided in (halves, halves[::-1]):
            others = seen.take(decided)
            trainer = replace(self.trainer, train=seen.take(fitted), choosing=others, confirming=others)
            tried = trainer.attempt(Alternative(BASELINE, estimator))
            if tried.choosing is None:
                return self.rule.baseline.difference
            positive[decided] = tried.choosing.positive
        return replace(self.choosing, people=seen).standing(Decided(positive, None)).difference

    def candidate(self, alternative: Alternative, tried: Tried) -> Candidate:
        """An alternative's entry in the record."""
        dropped = tuple(map(str, alternative.dropped))
        use = AT_DECISION if set(self.protected) - set(dropped) else alternative.attribute_use
        entry = Candidate(name=alternative.name, attribute_use=use, dropped=dropped)
        if tried.model is None or tried.choosing is None or tried.confirming is None:
            return changed(entry, error=tried.error)
        standing = self.choosing.standing(tried.choosing)
        if self.trainer.share is not None:
            standing = changed(standing, added_cost=self.choosing.added_cost(self.baseline_on_choosing, tried.choosing))
        standing = changed(standing, passed_over=self.rule.objection(entry.attribute_use, standing))
        certificate = getattr(tried.model.estimator, "certificate_", None)
        entry = changed(
            entry, standing=standing, certificate=certificate if isinstance(certificate, Certificate) else None
        )
        return self.confirming.measure(entry, self.baseline, tried.confirming)

    def choice(self, candidates: Sequence[Candidate], tried: Mapping[str, Tried]) -> Choice:
        """What the rule picks, and what the confirming rows say of it."""
        chosen = self.rule.chosen(candidates[1:])
        dropped = self.rule.best_dropped(candidates)
        against_dropped = None
        if chosen is not None and dropped is not None and chosen is not dropped:
            first, second = tried[dropped.name].confirming, tried[chosen.name].confirming
            assert first is not None
            assert second is not None
            against_dropped = self.confirming.measure(chosen, first, second)
        at_same_share = None
        if chosen is not None and self.trainer.share is not None and self.baseline.scores is not None:
            decided = tried[chosen.name].confirming
            assert decided is not None
            at_same_share = self.confirming.measure_at_same_share(chosen, self.baseline, decided)
        measured = [one for one in (chosen, at_same_share) if one is not None]
        return Choice(
            rule=str(self.rule),
            name=chosen.name if chosen else None,
            confirmed=chosen is not None and all(self.rule.is_confirmed(one, candidates[0].ratio) for one in measured),
            best_dropped=dropped.name if dropped else None,
            against_dropped=against_dropped,
            reason=self.rule.why_none,
            at_same_share=at_same_share,
        )

    def other_baselines(self, estimator: Any, seen: People, found: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """The baseline with the choosing rows too, and with as few rows as a method that holds some out."""
        if isinstance(estimator, FrozenEstimator) or len(found) == 1:
            return ()
        parts = [seen]
        if any(isinstance(one.certificate, Certificate) and one.certificate.certified for one in found):
            shares = [_CERTIFIED_TRAINING, 1 - _CERTIFIED_TRAINING]
            parts.append(self.trainer.train.split(shares, self.trainer.reader.seed_)[0])
        return tuple(self._baseline_on(part, estimator) for part in parts)

    def _baseline_on(self, part: People, estimator: Any) -> Candidate:
        use = AT_DECISION if self.protected else UNUSED
        entry = Candidate(name=f"{BASELINE} on {len(part):,} rows", attribute_use=use)
        tried = replace(self.trainer, train=part).attempt(Alternative(entry.name, estimator))
        decided = tried.confirming
        if decided is None:
            return changed(entry, error=tried.error)
        if self.trainer.share is not None and decided.scores is not None:
            # It may have been trained on the choosing rows, which then cannot place its cut-off.
            people = self.trainer.confirming
            cut = cut_at_share(decided.scores, people.weight, share_selected(people, self.baseline.positive))
            decided = Decided(decided.scores >= cut, decided.scores)
        return self.confirming.measure(entry, self.baseline, decided)

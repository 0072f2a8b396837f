"""Measures that fit a model to the rows, and so cannot be taken from a tally."""

from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.errors import InputError, quoted
from evenhand.govern.coverage import Coverage
from evenhand.govern.measures.base import Measure, Measurement, Need, Question
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate


class RowMeasure(Measure[Tally]):
    """A subclass gives `estimate_on_rows`."""

    needs_rows = True
    projects = False

    def read(self, question: Question, tally: Tally, source: Source | None = None) -> Measurement:
        data = question.policy.data
        if data.count or data.weight or len(question.by) > 1:
            raise InputError(f"{question.limit.criterion} takes one attribute at a time, and no counts or weights.")
        if source is None:
            raise InputError(f"{question.limit.criterion} needs the rows. Give the data, not a tally.")
        coverage = self.coverage(question, tally)
        return self.estimate_on_rows(question, source, tally, coverage).within(coverage)

    def estimate_on_rows(self, question: Question, source: Source, tally: Tally, coverage: Coverage) -> Measurement:
        """The measure with its interval, from every row."""
        raise NotImplementedError


def _confidence(question: Question) -> float:
    """The level of one check's interval, once the error rate is shared."""
    return 1 - question.alpha / question.looks


class Consistency(RowMeasure):
    """How alike the outcomes of similar people are."""

    @property
    def must_vary(self) -> tuple[Need, ...]:
        return (Need.DECISION,)

    def estimate_on_rows(self, question: Question, source: Source, tally: Tally, coverage: Coverage) -> Measurement:
        from evenhand.assess.causes.individual import individual

        data = question.policy.data
        columns = question.policy.columns
        found = individual(
            source,
            data.features,
            groups=columns.groups or None,  # They and their copies are left out of the distance.
            bins=columns.bins,
            same=columns.same,
            pairs=0,
            missing=columns.missing,
            id=columns.id,
            confidence=_confidence(question),
            decision=data.decision,
            score=data.score,
            threshold=tally.columns.threshold,
            score_direction=data.score_direction,
            drop_missing=data.drop_missing,
            positive={name: values for name, values in columns.positive.items() if name == data.decision},
            negative={name: values for name, values in columns.negative.items() if name == data.decision},
        )
        return Measurement(found.consistency)


class ProxyStrength(RowMeasure):
    """How well the features together reveal an attribute."""

    def estimate_on_rows(self, question: Question, source: Source, tally: Tally, coverage: Coverage) -> Measurement:
        from evenhand.assess.causes.proxies import proxies

        columns = question.policy.columns
        found = proxies(
            source,
            question.by,
            question.policy.data.features,
            bins={name: edges for name, edges in columns.bins.items() if name in question.by},
            same={name: renames for name, renames in columns.same.items() if name in question.by},
            missing=columns.missing,  # The source has applied it, but it also says whether placeholders are groups.
            id=columns.id,
            reference=question.reference,
            confidence=_confidence(question),
        )
        return Measurement(found.together[0].strength)


class CounterfactualChange(RowMeasure):
    """The largest share of a group's decisions that would change, had its people been in another group."""

    needs_graph = True

    @property
    def must_vary(self) -> tuple[Need, ...]:
        return (Need.DECISION,)

    def estimate_on_rows(self, question: Question, source: Source, tally: Tally, coverage: Coverage) -> Measurement:
        from evenhand.assess.causes.counterfactual import counterfactual

        policy = question.policy
        if merged := [name for name in question.by if policy.columns.same_in(name)]:
            raise InputError(
                f'counterfactual_fairness gives the model "{merged[0]}" as it is written, so same cannot merge its '
                "values. Write each group in one way in the data."
            )
        positive_labels = policy.columns.positive.get(policy.data.label or "", ())
        result = counterfactual(
            source,
            question.by,
            graph=policy.path(question.limit.graph or ""),
            model=policy.model.predictor,
            features=policy.data.features,
            threshold=tally.columns.threshold,
            missing=policy.columns.missing,
            id=policy.columns.id,
            reference=question.reference,
            pos_label=positive_labels[0] if positive_labels else None,
            confidence=_confidence(question),
        )
        effects = result.effects
        shares = [effect.changed for effect in effects if effect.changed is not None]
        if not shares:
            raise InputError(
                "counterfactual_fairness counts changed decisions, so [data] needs a score and a threshold."
            )
        largest = Estimate(
            max(share.value or 0.0 for share in shares),
            max(share.low or 0.0 for share in shares),
            max(1.0 if share.high is None else share.high for share in shares),
        )
        doubts = [
            f"The groups differ in {quoted(graph.omits)}, which the model is given and the graph leaves out. Add the "
            "edges that lead there, and name them in legitimate if their effect should not count."
            for graph in result.graphs.values()
            if graph.omits
        ]
        modelled = {tuple(effect.group.values()) for effect in effects}
        known = Grouping.of(tally.cells, question.by).known.sum()
        if len(modelled) + len(coverage.too_small) < known:
            doubts.append("Some groups are too small to model.")
        return Measurement(largest, doubts=doubts)

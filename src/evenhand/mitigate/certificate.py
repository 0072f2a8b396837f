"""The record of what is known of a fitted rule's gap."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec

from evenhand.errors import quoted
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.parts import Encodable, Group, Json, Part, from_plain

_GROUPS_PRINTED = 12
_NEITHER_NEED_BE_RIGHT = (
    "Neither estimator need be right. Weighting is right if decisions depend only on what the probabilities were made "
    "from, such as an address, and regression if they depend only on the true group. Where the features go with both, "
    "a model may still meet the limit by both estimators and break it between the true groups."
)


class GroupRates(Encodable, Mapping[str, Any]):
    """One group's constrained rates, or its loss. It also reads as its JSON, where each rate is a key.

    Attributes
    ----------
    group : mapping
    rates : mapping
        By name, such as "selection_rate" or "loss". A rate that is undefined is None.
    """

    def __init__(self, group: Group, rates: Mapping[str, float | None]) -> None:
        self._group = dict(group)
        self._rates = dict(rates)

    @property
    def group(self) -> Group:
        return self._group

    @property
    def rates(self) -> Mapping[str, float | None]:
        return self._rates

    def encoded(self) -> Json:
        return {"group": dict(self.group), **self.rates}

    @classmethod
    def decoded(cls, plain: Any) -> Self:
        rates = dict(plain)
        group = from_plain(rates.pop("group", None), dict[str, str | None])
        return cls(group, from_plain(rates, dict[str, float | None]))

    @classmethod
    def json_schema(cls) -> Json:
        return {
            "title": "GroupRates",
            "type": "object",
            "properties": {"group": msgspec.json.schema(Group)},
            "required": ["group"],
            "additionalProperties": msgspec.json.schema(float | None),
        }

    def __getitem__(self, key: str) -> Any:
        return self.encoded()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoded())

    def __len__(self) -> int:
        return len(self.encoded())

    def __repr__(self) -> str:
        return f"GroupRates(group={self.group!r}, rates={self.rates!r})"

    def __str__(self) -> str:
        defined = [f"{title_of(name)} {rate:.1%}" for name, rate in self.rates.items() if rate is not None]
        return f"{group_name(self.group)}: {', '.join(defined)}"


class EstimatorEvidence(Part, frozen=True, omit_defaults=False):
    """What one estimator, "weighted" or "regression", shows of groups that are known only as probabilities."""

    estimator: str
    value: float | None
    bound: float | None
    groups: tuple[GroupRates, ...]


class Offset(Part, frozen=True):
    """`features` that favour a `group` which others disfavour, and the `widening` of the gap that this may hide."""

    group: Group
    features: tuple[str, ...]
    widening: float

    def __str__(self) -> str:
        return (
            f"The model favours {group_name(self.group)} through {quoted(self.features)}, which offsets other "
            f"features. If that is an effect of address or name, the gap is {self.widening:.3f} worse than estimated."
        )


class Unlabelled(Part, frozen=True):
    """The `rows` whose outcome is unknown, and the share of them that is `selected`."""

    rows: int
    selected: float

    def __str__(self) -> str:
        return (
            f"The limit covers the {self.rows:,} of these rows that have no label, and the accuracy does not. "
            f"{self.selected:.1%} of them get the positive decision, on a risk that is extrapolated from the others."
        )


class Certificate(Part, frozen=True, omit_defaults=False):
    """What is known of a fitted rule's gap.

    Attributes
    ----------
    measure : {"difference", "ratio", "loss"}
    limit : float
    value : float
        The measure on `rows` held-out rows, which may also have placed the rule's thresholds. Without a
        `confidence`, it is the expected value on the rows that tuned the rule.
    bound : float or None
        The worst value that the evidence allows.
    accuracy : float or None
        Among the rows that have a label.
    groups : tuple
        Each `group` with its `rates`.
    certified : bool
        Whether the limit is promised for unseen people, which follows from `confidence`.
    reference : mapping or None
        The group that each other group is held against. Without one, the limit holds between any two.
    favorable_class : str
        The predicted class that counts as good for a person, where a model was fitted with `favorable`.
    estimators : tuple
        Only with probabilities: each `estimator` with its `value`, `bound` and `groups`. The certificate's own `value`
        and `bound` are then the worse of the two, and its `groups` are empty.
    offset : Offset
        Only with probabilities, and where features pull both ways. `bound` includes its `widening`.
    rows_without_probabilities : int
        Only with probabilities: how many of the `rows` lack them, and so count in no group.
    unlabelled : Unlabelled
        Only where some of the `rows` have no label: how many `rows`, and the share of them that is `selected`.
    """

    constraint: str
    measure: Literal["difference", "ratio", "loss"]
    limit: float
    confidence: float | None
    value: float | None
    bound: float | None
    rows: int
    accuracy: float | None
    groups: tuple[GroupRates, ...]
    certified: bool = False
    reference: Group | None = None
    favorable_class: str | msgspec.UnsetType = msgspec.UNSET
    estimators: tuple[EstimatorEvidence, ...] | msgspec.UnsetType = msgspec.UNSET
    offset: Offset | msgspec.UnsetType = msgspec.UNSET
    rows_without_probabilities: int | msgspec.UnsetType = msgspec.UNSET
    unlabelled: Unlabelled | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "certified", self.confidence is not None)

    def __str__(self) -> str:
        if self.accuracy is None:
            return self._promise()
        if self.estimators:
            lines = [self._promise(), *map(self._estimate, self.estimators), _NEITHER_NEED_BE_RIGHT]
            if self.offset:
                lines.append(str(self.offset) + (" The bound allows for that." if self.certified else ""))
            if lacking := self.rows_without_probabilities:
                lines.append(
                    f"{lacking:,} of these rows ({lacking / self.rows:.1%}) lack probabilities. The limit does not "
                    "cover such people."
                )
            lines.append(f"Accuracy {self.accuracy:.1%}.")
        else:
            lines = [self._promise(), f"Accuracy {self.accuracy:.1%}. {_rates(self.groups)}."]
        if self.unlabelled:
            lines.append(str(self.unlabelled))
        if self.favorable_class is not msgspec.UNSET:
            lines.append(f'The favourable decision is to predict "{self.favorable_class}".')
        return "\n".join(lines)

    @property
    def _side(self) -> str:
        return "at least" if self.measure == "ratio" else "at most"

    def _estimate(self, evidence: EstimatorEvidence) -> str:
        bound = "" if evidence.bound is None else f", and {self._side} {evidence.bound:.3f}"
        return f"{evidence.estimator.capitalize()}: {_number(evidence.value)}{bound}. {_rates(evidence.groups)}."

    def _promise(self) -> str:
        measure = f"the {title_of(self.constraint)} {self.measure}"
        if self.reference is not None:
            measure += f" against {group_name(self.reference)}"
        value = _number(self.value)
        if self.estimators:
            value += " by the worse estimator"
        if self.confidence is None:
            return (
                f"Not certified. On the {self.rows:,} rows that tuned it, {measure} is {value}; "
                f"on new people it may pass {self.limit:g}."
            )
        condition = ", if either estimator is right" if self.estimators else ""
        return (
            f"Certified with {100 * self.confidence:g}% confidence{condition}: {measure} is {self._side} "
            f"{self.limit:g}. On {self.rows:,} held-out rows it was {value}, and {self._side} {self.bound:.3f}."
        )


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _rates(groups: Sequence[GroupRates]) -> str:
    return "; ".join(str(group) for group in groups[:_GROUPS_PRINTED])

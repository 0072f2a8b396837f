"""A result without the figures of its small groups.

A record about a small group is removed, so no layout can show it. A figure over all the groups of a comparison is
withheld whenever one of them is small, and not only when that one is the extreme, which would itself tell. Verdicts
stay.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evenhand.data.summary import without_losses
from evenhand.errors import percentage_points
from evenhand.govern.withholding.sizes import (
    CELLS,
    EVERYWHERE,
    Key,
    SmallGroups,
    fewest_of,
    groups_named,
    is_prescribed,
    kind_of,
    place_of,
    size_of,
)
from evenhand.parts import Estimate, Group, Part, changed
from evenhand.result import DataReading, R, Result
from evenhand.words import WITHHELD, WITHHOLD_UNDER

P = TypeVar("P", bound=Part)

NO_FIGURE = Estimate(None, reason=WITHHELD)
_SENTENCE_WITHHELD = "What concerns a very small group is withheld."
_WARNING_WITHHELD = "A recent figure is outside its limit. It concerns a very small group, and is withheld."
_END_OF_SENTENCE = re.compile(r"(?<=[.]) (?=[A-Z])")
_WAIVER = re.compile(r"Waived until |Its waiver expired on ")
_LIMITS = ("LimitCheck", "LimitReading", "RecentReading")
_OVER_ALL_GROUPS = ("Gap", "CriterionGap", "ConditionalParity", "StratumResult", "ScoreBand", "ScoreSummary")
_ONLY_OVER_ALL_GROUPS = ("Indices", "Tradeoff", "LowestExposure")
_OF_SOME_PEOPLE = (
    "Subgroup",
    "Pairs",
    "RelevanceLoss",
    "TagResult",
    "TagImpactRow",
    "LeftOut",
    "LabelledCohort",
    "PooledGap",
)
_ONLY_SIZES = ("settings", "too_small", "sizes", "categories")
_PROSE = ("notes", "warnings", "doubts", "cautions", "next_steps")
_CLEARED = {
    "lowest": None,
    "highest": None,
    "widest": None,
    "loosest": None,
    "undefined_for": 0,
    "thresholds": (),
    "same_outcomes_p_value": None,
    "calibration_test": None,
    "auc_binning_error": None,
    "passing_bound": None,
    "failing_bound": None,
    "more_people": None,
    "incumbent": None,
    "mean_score": None,
}
"""What stands for each field beside a withheld estimate."""


@dataclass
class Withheld:
    """What was taken out under one number of people, so that the page can say so."""

    groups: dict[Key, Group] = field(default_factory=dict)
    has_others: bool = False
    """Whether some of a larger group were too few: in a stratum, a step, a batch or a range of scores."""
    failures: list[Any] = field(default_factory=list)
    """The failed limits and rules that have no pair of groups left to show for it."""
    outside: list[Any] = field(default_factory=list)
    """The monitor's other readings whose withheld interval lies wholly outside the limit."""
    has_findings: bool = False
    """Whether an established gap was removed."""


def without_small_groups(result: R, under: int | None = None) -> tuple[R, dict[int, Withheld]]:
    """A copy for pages, and what it lacks for each number of people that applied. The results in it may differ."""
    account: dict[int, Withheld] = {}
    return _result(result, under, account), account


def part_without_small_groups(part: P, under: int | None) -> P:
    """A copy of a record that travels alone, such as an alert."""
    small = SmallGroups.of(part, WITHHOLD_UNDER if under is None else under)
    shown: P = _Withholder(small, {}, under).part(part, EVERYWHERE, ())
    return shown


def _result(result: R, stated: int | None, account: dict[int, Withheld]) -> R:
    stated = result.withhold_under if stated is None else stated
    under = WITHHOLD_UNDER if stated is None else stated
    if under <= 1 or is_prescribed(result):
        return result
    content: Any = result if isinstance(result, Part) else result.encoded()
    small = SmallGroups.of(content, under)
    confidence = getattr(getattr(content, "settings", None), "confidence", None)
    alpha = 1 - (confidence or 0.95)
    withholder = _Withholder(small, account, stated, alpha)
    if small.by_place:
        withholder.withheld.groups |= small.by_place.get(EVERYWHERE, {})
        withholder.withheld.has_others |= any(small.by_place.keys() - {EVERYWHERE})
    fields = withholder.fields(content, EVERYWHERE, ())
    if "criteria" in fields:
        from evenhand.govern.withholding.rebasing import below_among_shown

        shown = fields.get("groups", content.groups)
        fields["criteria"] = tuple(below_among_shown(rule, shown, small) for rule in fields["criteria"])
    return result._with(**fields) if fields else result


@dataclass(frozen=True)
class _Withholder:
    """Walks the records of one result."""

    small: SmallGroups
    account: dict[int, Withheld]
    stated: int | None
    alpha: float = 0.05

    @property
    def withheld(self) -> Withheld:
        return self.account.setdefault(self.small.under, Withheld())

    def fields(self, part: Part, place: Key, by: tuple[str, ...]) -> dict[str, Any]:
        """The fields of a record that must change."""
        found = {}
        for name in part.__struct_fields__:
            value = getattr(part, name)
            if name in _ONLY_SIZES or not isinstance(value, tuple | list | Part | Result):
                continue
            shown = self._prose(value) if name in _PROSE else self._value(value, place, by)
            if shown is not value:
                found[name] = shown
        return found

    def _value(self, value: Any, place: Key, by: tuple[str, ...]) -> Any:
        if isinstance(value, Result):
            return _result(value, self.stated, self.account)
        if isinstance(value, Part):
            return self.part(value, place, by)
        if not isinstance(value, tuple | list) or not value or isinstance(value[0], str):
            return value
        shown = [self._value(item, place, by) for item in value if not self._is_removed(item, place, by)]
        is_same = len(shown) == len(value) and all(new is old for new, old in zip(shown, value, strict=True))
        return value if is_same else type(value)(shown)

    def _is_removed(self, item: Any, place: Key, by: tuple[str, ...]) -> bool:
        if isinstance(item, Mapping):
            return self.small.holds(item, place)
        kind = kind_of(item)
        if kind == "GroupChange" and hasattr(item, "sizes") and self.small.is_few(fewest_of(item.sizes)):
            self.withheld.has_others = True
            self.withheld.has_findings |= item.differs
            return True
        if not isinstance(item, Part) or hasattr(item, "sizes") or kind in (*_LIMITS, "ImpactTable"):
            return False
        if kind in _OF_SOME_PEOPLE and self.small.is_few(size_of(item)):
            self.withheld.has_others = True
            self.withheld.has_findings |= kind == "PooledGap" and _is_finding(item, place)
            return True
        if not self.small.by_place or kind in _OVER_ALL_GROUPS:
            return False
        if kind in _ONLY_OVER_ALL_GROUPS:
            return self.small.are_among(getattr(item, "by", by))
        is_removed = self._names_small(item, place)
        if is_removed and _is_finding(item, place):
            self.withheld.has_findings = True
        return is_removed

    def _names_small(self, part: Part | None, place: Key) -> bool:
        return part is not None and any(self.small.holds(group, place_of(part, place)) for group in groups_named(part))

    def part(self, part: Any, place: Key, by: tuple[str, ...]) -> Any:
        """A record that stays, without what it must not show."""
        kind = kind_of(part)
        if is_prescribed(part) or kind == "ReferenceGap":
            return part
        if hasattr(part, "sizes"):
            own = _Withholder(SmallGroups.of(part, self.small.under), self.account, self.stated, self.alpha)
            return own._with_own_sizes(part)
        if kind == "ModelSummary" and self.stated is None and part.withhold_under is not None:
            of_model = _Withholder(SmallGroups(part.withhold_under), self.account, part.withhold_under)
            return of_model.part(part, place, by)
        if isinstance(part, DataReading):
            return self._reading(part)
        place = place if kind == "ConditionalParity" else place_of(part, place)
        by = part.by if isinstance(getattr(part, "by", None), tuple) else by
        fields = self.fields(part, place, by)
        if kind == "ImpactTable" and self.small.holds(part.reference, place):
            from evenhand.govern.withholding.rebasing import rebased

            return rebased(part, fields.get("groups", ()), self.alpha)
        if kind in CELLS and self.small.is_few(part.n) and part.outcome_rate is not None:
            self.withheld.has_others = True
            fields |= {name: value for name, value in _blanks(part).items() if name != "share"}
        if kind in _OVER_ALL_GROUPS and self._rests_on_few(part, place, by):
            fields |= _blanks(part)
            if getattr(part, "verdict", None) == "fail" and (part.surest is None or self._pairs(part, place)):
                self.withheld.failures.append(part)
        if kind == "SeriesPoint":
            fields |= self._each_by_size(part, "estimates", NO_FIGURE)
        if kind == "ModelSummary":
            fields |= self._each_by_size(part, "warnings", _WARNING_WITHHELD)
        fields |= self._pairs(part, place)
        return changed(part, **fields) if fields else part

    def _rests_on_few(self, part: Any, place: Key, by: tuple[str, ...]) -> bool:
        kind = kind_of(part)
        if kind == "ScoreBand" and any(self.small.is_few(cell.n) for cell in part.groups):
            return True
        return self.small.are_among(by, None if kind == "ConditionalParity" else place)

    def _pairs(self, part: Any, place: Key) -> dict[str, Any]:
        """The fields with a single pair of groups that must go, and that pair's own rates."""
        gone = [name for name in ("pair", "surest") if self._names_small(getattr(part, name, None), place)]
        rates = {"rates": ()} if gone and hasattr(part, "rates") else {}
        return {**dict.fromkeys(gone), **rates}

    def _each_by_size(self, part: Any, name: str, in_its_place: object) -> dict[str, Any]:
        """A list whose record has, in `fewest`, the smallest group behind each item."""
        if not any(map(self.small.is_few, part.fewest)):
            return {}
        self.withheld.has_others = True
        sized = zip(getattr(part, name), part.fewest, strict=True)
        return {name: tuple(in_its_place if self.small.is_few(size) else item for item, size in sized)}

    def _with_own_sizes(self, part: Any) -> Any:
        """A limit's reading or an alert, which says itself how large its groups were."""
        fields = self.fields(part, EVERYWHERE, ())
        if not self.small.by_place:
            return changed(part, **fields) if fields else part
        if kind_of(part) == "LimitCheck":
            self.withheld.groups |= self.small.by_place.get(EVERYWHERE, {})
        self.withheld.has_others |= kind_of(part) != "LimitCheck" or EVERYWHERE not in self.small.by_place
        if kind_of(part) in _LIMITS:
            fields |= self._limit(part)
            if kind_of(part) == "LimitCheck" and "estimate" in fields:
                fields |= _metric_shown(changed(part, **fields))
        else:
            fields |= _alert(part)
        return changed(part, **fields)

    def _limit(self, limit: Any) -> dict[str, Any]:
        """Groups that a policy leaves out as too small to judge play no part in its figure."""
        left_out = [one.group for one in getattr(limit, "too_small", ())]
        sizes = [*limit.sizes, *getattr(limit, "groups", ())]
        if not any(self.small.is_few(size_of(one)) and one.group not in left_out for one in sizes):
            return {"text": self._sentences(limit.text)}
        # A bound or an outlook may rest on a small group without naming it.
        measured, waiver = _before_and_from(_WAIVER, limit.text)
        of_pairs = [one for one in _END_OF_SENTENCE.split(measured) if " that for " in one]
        kept = [one for one in of_pairs if not self.small.are_named_in(one)]
        if getattr(limit, "verdict", None) == "fail" and not kept:
            self.withheld.failures.append(limit)
        elif kind_of(limit) != "LimitCheck" and limit.lies_outside:
            self.withheld.outside.append(limit)
        text = " ".join(
            [*kept, _the_limit(limit), "Figures that rest on a very small group are withheld.", waiver]
        ).strip()
        fields = _blanks(limit) | self._pairs(limit, EVERYWHERE) | {"text": text}
        if hasattr(limit, "doubts"):
            # That an error rate is undefined for some group tells which outcome a group of one had.
            doubts = [one for one in limit.doubts if "undefined for" not in one and not self.small.are_named_in(one)]
            fields["doubts"] = tuple(doubts) if limit.verdict != "inconclusive" else (*doubts, _SENTENCE_WITHHELD)
        return fields

    def _sentences(self, text: str) -> str:
        sentences = self._prose(tuple(_END_OF_SENTENCE.split(text)))
        return " ".join(sentences)

    def _prose(self, lines: Any) -> Any:
        shown = [line for line in lines if not self.small.are_named_in(line)]
        return lines if len(shown) == len(lines) else type(lines)([*shown, _SENTENCE_WITHHELD])

    def _reading(self, reading: DataReading) -> DataReading:
        """Being left out, as when an application is withdrawn, is a fact about a person too."""
        few = [row for row in reading.left_out if self.small.is_few(size_of(row)) or self.small.holds(row.group)]
        if not few:
            return reading
        self.withheld.has_others = True
        return without_losses(reading, few)


def _the_limit(reading: Any) -> str:
    from evenhand.govern.measures import MEASURES

    bound = reading.bound
    measure = MEASURES.get(getattr(reading, "criterion", reading.name))
    in_points = bound.kind == "max_difference" and measure is not None and measure.share
    amount = percentage_points(bound.value) if in_points else f"{bound.value:g}"
    return f"The limit is {'at least' if bound.is_floor else 'at most'} {amount}."


def _metric_shown(check: Any) -> dict[str, Any]:
    """A check names the metric with its widest gap, which may be a small group's. It takes that of a pair in view."""
    pairs = [pair for pair in (check.pair, *(one.pair for one in check.groups)) if pair is not None]
    return {"metric": pairs[0].metric} if pairs else {"metric": None, "groups": ()}


def _before_and_from(start: re.Pattern[str], text: str) -> tuple[str, str]:
    found = start.search(text)
    return (text, "") if found is None else (text[: found.start()].strip(), text[found.start() :])


def _is_finding(part: Any, place: Key) -> bool:
    if kind_of(part) in ("ImpactRow", "ImpactGap") and place != EVERYWHERE:
        return False  # A table of one stratum or step makes no allowance for the others. The findings do.
    if kind_of(part) in ("FunnelFinding", "StratumGap", "ImpactGap"):
        return True
    signs = (getattr(part, name, False) for name in ("established", "flagged", "beyond_noise"))
    return getattr(part, "verdict", None) == "fail" or any(signs)


def _blanks(part: Part) -> dict[str, Any]:
    """Each figure of a record, withheld."""
    blanks: dict[str, Any] = {}
    for name in part.__struct_fields__:
        if isinstance(getattr(part, name), Estimate):
            blanks[name] = NO_FIGURE
        elif name in _CLEARED:
            blanks[name] = _CLEARED[name]
    if kind_of(part) == "ConditionalParity":
        blanks["stratum"] = None
    return blanks


def _alert(alert: Any) -> dict[str, Any]:
    """To say who is worse off would give a small group's decisions away. That there is an alert is not withheld."""
    what = "is broken" if alert.kind == "breach" else "has drifted"
    limit = getattr(alert, "limit", None)
    subject = f"The limit on {limit.replace('_', ' ')}" if limit else "A limit"
    fields: dict[str, Any] = {
        "text": f"{subject} {what}. It concerns a very small group, so the groups and figures are withheld."
    }
    telling = ("group", "reference", "figure", "explanation", "next_step")
    return fields | {name: None for name in telling if hasattr(alert, name)} | {"sizes": ()}

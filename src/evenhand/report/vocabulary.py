"""The words of a report: the user's own, or else plain ones made from their columns. Layouts name nothing else."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from evenhand.data.census import are_paired_tests
from evenhand.data.column_settings import ColumnSettings, ShortlistSettings
from evenhand.data.values import YES_NO, fold, text_of
from evenhand.metrics.catalogue import (
    EVERYONE,
    FN,
    FP,
    LABELLED,
    METRICS,
    NOT_SELECTED,
    SELECTED,
    TN,
    TP,
    Cell,
    Rate,
    metric_named,
    title_of,
)
from evenhand.metrics.results import Definition
from evenhand.parts import Group
from evenhand.report.phrasing import capital, number, percent, points
from evenhand.result import Result
from evenhand.words import Words

MISSING = "not recorded"
_FAVOURED = "given the favourable decision"
_BARE = re.compile(r"[\d.,+-]+|.|(under|over) [\d.]+|[\d.]+ (to under [\d.]+|or over)")
"""Values that say nothing without their column: numbers, single letters and ranges."""
_AGE = re.compile(r"age( (group|band|range|bracket|cat|category))?", re.IGNORECASE)
_RANGE = re.compile(r"(under|over) \d+|\d+ (to (under )?\d+|or over|or older)")


@dataclass(frozen=True)
class Vocabulary:
    """Phrases for one result. A metric is given by its key in the JSON, and no phrase ends in a full stop.

    `decision`, `no_decision`, `outcome` and `no_outcome` each complete "people who were ...". `outcome` is the one
    that calls for the positive decision, as in the rates, whichever way the label's column points.

    Examples
    --------
    >>> from evenhand import audit
    >>> data = {"race": list("aabb"), "high_risk": [1, 0, 1, 0], "arrested": [1, 0, 0, 1]}
    >>> result = audit(data, "race", decision="high_risk", label="arrested")
    >>> Vocabulary.of(result).sentence("false_positive_rate", 0.448)
    'Of people who were not marked "arrested", 44.8% were marked "high risk"'
    >>> words = Vocabulary.of(result.with_words({"decision": "labelled high risk", "outcome": "re-arrested"}))
    >>> words.sentence("false_positive_rate", 0.448)
    'Of people who were not re-arrested, 44.8% were labelled high risk'
    >>> words.heading("false_positive_rate")
    'Labelled high risk, of those not re-arrested'
    """

    decision: str = "given the positive decision"
    no_decision: str = "given the negative decision"
    outcome: str = "found to have the outcome"
    no_outcome: str = "not found to have the outcome"
    people: str = "people"
    favorable: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Like `columns`, it is keyed by folded spellings."""
    definitions: Mapping[str, Definition] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result) -> "Vocabulary":
        """The vocabulary of any kind of result."""
        settings = getattr(result, "settings", None)
        vocabulary = cls.for_columns(
            settings if isinstance(settings, ColumnSettings) else ColumnSettings(),
            result.words,
            getattr(settings, "favorable", None),
            getattr(result, "definitions", {}),
        )
        if vocabulary.people == cls.people and _is_of_paired_tests(result):
            return replace(vocabulary, people="ids")
        return vocabulary

    @classmethod
    def for_columns(
        cls,
        settings: ColumnSettings,
        words: Words | None,
        favorable: str | None = None,
        definitions: Mapping[str, Definition] | None = None,
    ) -> "Vocabulary":
        """The vocabulary of some columns, for a result whose own settings do not hold them."""
        words = words or Words()
        values = {fold(column): _folded(names) for column, names in (words.values or {}).items()}
        names = cls(columns=_folded(words.columns or {}), values=values)
        decision, no_decision = _both(words.decision, words.no_decision) or names._decisions(settings)
        outcome, no_outcome = _both(words.outcome, words.no_outcome) or names._outcomes(settings)
        if settings.label_direction == "opposite":
            outcome, no_outcome = no_outcome, outcome
        people = words.people or cls.people
        return cls(
            decision, no_decision, outcome, no_outcome, people, favorable, names.columns, values, definitions or {}
        )

    # Columns, groups and people

    def column(self, name: str) -> str:
        """A column, as in "two year recid"."""
        return self.columns.get(fold(name)) or re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", name).strip() or name

    def by(self, attributes: Sequence[str]) -> str:
        """What people are compared by, as in "race and sex"."""
        return _joined([self.column(name) for name in attributes], "and")

    def level(self, column: str, value: str | None) -> str:
        """One value of a column."""
        if value is None:
            return f"({MISSING})"
        return self.values.get(fold(column), {}).get(fold(value), value)

    def row(self, group: Group | None) -> str:
        """A group in a table or on an axis whose heading already names the attributes, as in "Black & Women"."""
        return " & ".join(self.level(column, value) for column, value in (group or {}).items())

    def group(self, group: Group | None) -> str:
        """A group in a sentence. A value that says nothing alone comes with its column, as in "disabled: yes".

        In an intersection, a range of ages comes last, as in "female aged under 62".
        """
        names = []
        ages: list[str] = []
        for column, value in (group or {}).items():
            name = self.level(column, value)
            if len(group or {}) > 1 and not ages and _AGE.fullmatch(self.column(column)) and _RANGE.fullmatch(name):
                ages.append(f"aged {name}")
                continue
            if value is None:
                name = f"{self.column(column)} {MISSING}"
            elif _BARE.fullmatch(name) or fold(name) in YES_NO:
                name = f"{self.column(column)}: {name}"
            names.append(name)
        return " ".join([" & ".join(names), *ages]) or f"all {self.people}"

    def count(self, people: float) -> str:
        """A number of people, as in "1,204 defendants"."""
        return "1 person" if round(people) == 1 else f"{people:,.0f} {self.people}"

    @property
    def favoured(self) -> str:
        """The decision that is good for the person."""
        return {"positive": self.decision, "negative": self.no_decision}.get(self.favorable or "", _FAVOURED)

    @property
    def unfavoured(self) -> str:
        """The decision that is bad for the person."""
        sides = {"positive": self.no_decision, "negative": self.decision}
        return sides.get(self.favorable or "", f"not {_FAVOURED}")

    # Metrics

    def event(self, metric: str) -> str | None:
        """What a rate counts, as in "labelled high risk". None for a metric that is no rate."""
        if metric == "favorable_rate":
            return self.favoured
        rate = self._rate(metric)
        if rate is None:
            return None
        return next((words for side, words in self._sides().items() if side & rate.among == rate.of), None)

    def among(self, metric: str) -> str:
        """Whom a rate is taken over, as in "defendants who were not re-arrested"."""
        rate = self._rate(metric)
        if rate is not None and rate.among == LABELLED:
            return f"{self.people} whose outcome is known"
        condition = self._condition(metric)
        return f"{self.people} who were {condition}" if condition else f"all {self.people}"

    def heading(self, metric: str) -> str:
        """A short heading. A rate's says which decision it counts, so one quantity has one name in every job."""
        event, condition = self.event(metric), self._condition(metric)
        if event is None:
            return capital(title_of(metric))
        return capital(f"{event}, of those {condition}" if condition else event)

    def name(self, metric: str) -> str:
        """A metric after "the", as in "share labelled high risk among those not re-arrested"."""
        event, condition = self.event(metric), self._condition(metric)
        if event is None:
            return title_of(metric)
        return f"share {event} among those {condition}" if condition else f"share {event}"

    def explanation(self, metric: str) -> str:
        """What a heading means, for a glossary or a caption. It is empty for a metric that nothing defines."""
        if event := self.event(metric):
            meaning = f"Of {self.among(metric)}, the share who were {event}"
            # "Selection rate" is the favourable decision in law and the positive one in statistics.
            is_of_everyone = metric in ("selection_rate", "non_selection_rate", "favorable_rate")
            return meaning if is_of_everyone else f"{meaning}. Also called the {title_of(metric)}"
        if metric in self.definitions:
            return capital(self.definitions[metric].meaning)
        return capital(METRICS[metric].meaning) if metric in METRICS else ""

    def sentence(self, metric: str, value: float, group: Group | None = None) -> str:
        """One figure in words, for everyone or for one group."""
        figure, event = self.figure(metric, value), self.event(metric)
        if event is None:
            statement = f"the {self.name(metric)} was {figure}"
        else:
            statement = f"of {self.among(metric)}, {figure} were {event}"
        return f"In the group {self.group(group)}, {statement}" if group else capital(statement)

    def contrast(self, metric: str, group: Group, value: float, other: Group, other_value: float) -> str:
        """The figures of two groups in one sentence."""
        first = f"{self.sentence(metric, value)} in the group {self.group(group)}"
        return f"{first}, against {self.figure(metric, other_value)} in the group {self.group(other)}"

    def is_share(self, metric: str) -> bool:
        """Whether a metric is shown in percent, and its gaps in points."""
        if metric in self.definitions:
            return self.definitions[metric].share
        return metric == "favorable_rate" or metric in METRICS

    def figure(self, metric: str, value: float) -> str:
        """A value in the metric's one unit."""
        return percent(value) if self.is_share(metric) else number(value)

    def gap(self, metric: str, difference: float) -> str:
        """A difference in the metric's one unit, as in "21.3 points"."""
        return f"{points(difference)} points" if self.is_share(metric) else number(difference)

    def _rate(self, metric: str) -> Rate | None:
        found = (
            metric_named(metric, self.favorable or "positive") if metric == "favorable_rate" else METRICS.get(metric)
        )
        return found if isinstance(found, Rate) else None

    def _sides(self) -> dict[Cell, str]:
        """The order matters: among people with one decision, those with an outcome are also the right or wrong."""
        return {
            SELECTED: self.decision,
            NOT_SELECTED: self.no_decision,
            TP | FN: self.outcome,
            TN | FP: self.no_outcome,
            TP | TN: "given a decision that matched the outcome",
            FP | FN: "given a decision that did not match the outcome",
        }

    def _condition(self, metric: str) -> str | None:
        rate = self._rate(metric)
        if rate is None or rate.among in (EVERYONE, LABELLED):
            return None
        return next((words for side, words in self._sides().items() if side & LABELLED == rate.among), None)

    # Words for a user who gave none

    def _decisions(self, settings: ColumnSettings) -> tuple[str, str]:
        if settings.decision is not None:
            sides = self._marked(settings.decision, settings)
            says_nothing = fold(sides[0]) == 'marked "decision"'  # It is the column that `apply` adds.
            return (Vocabulary.decision, Vocabulary.no_decision) if says_nothing else sides
        if settings.selected is not None:
            counted = f'counted as "{self.column(settings.selected)}"'
            return counted, f"not {counted}"
        if isinstance(settings, ShortlistSettings) and (settings.top_count or settings.top_within):
            listed = self._listed(settings)
            return listed, f"not {listed}"
        if settings.score is None or (settings.threshold is None and settings.top is None):
            return Vocabulary.decision, Vocabulary.no_decision
        score = self.column(settings.score)
        if settings.top is not None:
            end = "lowest" if settings.score_direction == "opposite" else "highest"
            within = f"in the {end} {100 * settings.top:g}% by {score}"
            return within, f"not {within}"
        edge = text_of(settings.threshold)
        above, below = f"at {edge} or more on {score}", f"under {edge} on {score}"
        return (below, above) if settings.score_direction == "opposite" else (above, below)

    def _listed(self, settings: ShortlistSettings) -> str:
        score, jobs = self.column(settings.score or ""), " and ".join(map(self.column, settings.top_within))
        if isinstance(settings.top_count, Mapping):
            return f"listed by {score} for their {jobs}"
        end = "lowest" if settings.score_direction == "opposite" else "highest"
        return f"in the {end} {settings.places} by {score}" + (f" for their {jobs}" if jobs else "")

    def _outcomes(self, settings: ColumnSettings) -> tuple[str, str]:
        if settings.label is None:
            return Vocabulary.outcome, Vocabulary.no_outcome
        return self._marked(settings.label, settings)

    def _marked(self, column: str, settings: ColumnSettings) -> tuple[str, str]:
        """The two sides of a column, from the values that were named for them."""
        positive = (settings.positive or {}).get(column, ())
        negative = (settings.negative or {}).get(column, ())
        marked = f'marked "{self.column(column)}"'
        yes = {YES_NO.get(fold(value)) for value in positive}
        no = {YES_NO.get(fold(value)) for value in negative}
        if yes <= {1} and no <= {0}:
            return marked, f"not {marked}"
        if yes <= {0} and no <= {1}:
            return f"not {marked}", marked
        sides = _both(self._valued(column, positive), self._valued(column, negative))
        assert sides is not None
        return sides

    def _valued(self, column: str, values: Sequence[str]) -> str | None:
        names = [f'"{self.level(column, value)}"' for value in values]
        return f"marked {_joined(names, 'or')} for {self.column(column)}" if names else None


def _is_of_paired_tests(result: Result) -> bool:
    ids = getattr(result, "people", None)
    if result.kind != "audit" or not ids:
        return False
    return are_paired_tests(sum(pairs.n for pairs in getattr(result, "pairs", ())), ids)


def _both(yes: str | None, no: str | None) -> tuple[str, str] | None:
    """Both sides, if either is given."""
    if yes is not None:
        return yes, no or _negated(yes)
    return None if no is None else (_negated(no), no)


def _negated(phrase: str) -> str:
    return phrase.removeprefix("not ") if phrase.startswith("not ") else f"not {phrase}"


def _folded(names: Mapping[str, str]) -> dict[str, str]:
    return {fold(old): new for old, new in names.items()}


def _joined(names: Sequence[str], last: str) -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)

"""A log's columns of feedback: whether an item was relevant, or how much, and whether it was completed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.outcomes import as_outcome
from evenhand.data.source import Source
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, name_of, number_of, outcome_key
from evenhand.errors import InputError, option, quoted
from evenhand.ranking.engine import spellings_of


@dataclass(frozen=True)
class Feedback:
    """A checked column of the log."""

    column: str
    meaning: str
    """A sentence on how it is read."""
    words: Mapping[str, int]
    """The 1 or 0 that each spelling stands for, in lower case. It is empty if the column holds numbers."""

    @classmethod
    def of_relevance(cls, source: Source, column: str) -> "Feedback":
        """Check a column of yes and no, or of gains."""
        is_typed = source.dtype(column) != "other"
        values: Sequence[object] = source.span(column) if is_typed else _distinct(source, column)
        if _has_words(values):
            return cls._of_yes_and_no(source, column, values, "relevant")
        if any(number_of(value) < 0 or math.isinf(number_of(value)) for value in values):
            raise _refusal(column, values, "yes and no, or gains of zero or more")
        return cls(column, f'"{column}" is the gain of an item, and above 0 is relevant.', {})

    @classmethod
    def of_completion(cls, source: Source, column: str) -> "Feedback":
        """Check a column of yes and no."""
        return cls._of_yes_and_no(source, column, _distinct(source, column), "completed")

    @classmethod
    def _of_yes_and_no(cls, source: Source, column: str, values: Sequence[object], yes_means: str) -> "Feedback":
        if _neither_yes_nor_no(values):
            raise _refusal(column, values, "yes and no")
        bits = as_outcome(source, Columns(), column, Factor(np.arange(len(values)), values))
        words: dict[str, int] = {}
        if _has_words(values):
            for value, bit in zip(values, bits.tolist(), strict=True):
                if bit is not None:
                    words |= {text.strip().lower(): bit for text in spellings_of(value)}
        return cls(column, f'In "{column}", yes, true or 1 means {yes_means}.', words)

    def as_bits(self, name: str) -> nw.Expr:
        """Turn the words into 1, 0 or null, in a frame that calls the column `name`."""
        word = nw.col(name).cast(nw.String).str.strip_chars().str.to_lowercase()
        yes = [spelling for spelling, bit in self.words.items() if bit]
        is_yes = word.is_in(yes or ["yes"])  # Not every engine takes an empty list.
        return nw.when(word.is_in(list(self.words))).then(is_yes.cast(nw.Float64)).alias(name)


def _distinct(source: Source, column: str) -> Sequence[object]:
    return source.aggregate({"value": column}, {}).keys["value"].levels


def _has_words(values: Sequence[object]) -> bool:
    return any(fold(value) in YES_NO and not fold(value).isdigit() for value in values)


def _neither_yes_nor_no(values: Sequence[object]) -> list[object]:
    return [value for value in values if outcome_key(value) not in (*YES_NO, *NOT_GIVEN)]


def _refusal(column: str, values: Sequence[object], expected: str) -> InputError:
    """A log has no `positive` option, so the advice for a decision would not work."""

    def could_be_a_gain(value: object) -> bool:
        return 0 <= number_of(value) < math.inf

    strange = [name_of(value) for value in sorted(_neither_yes_nor_no(values), key=could_be_a_gain)]
    example = {column: strange[0]}
    return InputError(
        f'"{column}" must hold {expected}, but has {quoted(map(str, strange))}. Write it that way, '
        f"or use {option('missing', example)} for a value that means not known, or {option('exclude', example)}."
    )

"""Reading groups and outcomes from their few distinct values, never row by row."""

import difflib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.placeholders import is_placeholder
from evenhand.data.source import Source
from evenhand.data.values import (
    NOT_GIVEN,
    TOTAL_PHRASE,
    YES_NO,
    is_sheet_error,
    name_of,
    natural_order,
    number_of,
    outcome_key,
    text_of,
)
from evenhand.errors import InputError, listing, option, plural, quoted
from evenhand.stats.bounds import Floats

_MANY_NUMBERS = 20
_STRAY = "Correct it, or delete its row if that holds units, totals or a repeated header."


def as_groups(
    column: str, key: Factor, rows: Floats | None = None, *, placeholders: bool = True
) -> tuple[Factor, list[str]]:
    """Values as sorted group names, with notes on merged spellings and on placeholders that became missing."""
    names = [name_of(level) for level in key.levels]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    raw: dict[str, set[str]] = defaultdict(set)
    for level, name, total in zip(key.levels, names, key.totals(rows).tolist(), strict=True):
        if name is not None:
            spellings[name.casefold()][name] += total
            raw[name.casefold()].add(level if isinstance(level, str) else name)
    chosen: dict[str, str | None] = {folded: _commonest(found) for folded, found in spellings.items()}
    unknown = [folded for folded in chosen if is_placeholder(folded)] if placeholders else []
    notes = _placeholder_notes(column, [spellings[folded] for folded in unknown])
    chosen |= dict.fromkeys(unknown)
    merged = [
        f'{quoted(sorted(raw[folded]))} as "{name}"' for folded, name in chosen.items() if name and len(raw[folded]) > 1
    ]
    if merged:
        notes.append(f'Spellings in "{column}" were merged: {"; ".join(sorted(merged)[:20])}.')
    return key.recode([name and chosen[name.casefold()] for name in names], natural_order), notes


def _commonest(spellings: Counter[str]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text))


def _placeholder_notes(column: str, found: Sequence[Counter[str]]) -> list[str]:
    used = sorted(_commonest(spellings) for spellings in found if spellings.total())
    if not used:
        return []
    return [
        f'In "{column}", {quoted(used)} {"was" if len(used) == 1 else "were"} read as missing. '
        f"To keep such values as groups, use {option('missing', {column: []})}."
    ]


def check_groups(source: Source, column: str, names: Sequence[str | None]) -> list[str]:
    """Refuse values that cannot be groups of people, and note those that may not be."""
    for name in names:
        if is_sheet_error(name):
            raise _sheet_error(source, column, str(name))
    present = [name for name in names if name is not None]
    notes = []
    if totals := [name for name in present if TOTAL_PHRASE.search(name.casefold())]:
        notes.append(
            f'"{column}" has {quoted(totals)} among its groups. If such rows are totals, '
            "delete them, or their people count twice."
        )
    return notes + _check_numbers(column, present)


def _check_numbers(column: str, present: Sequence[str]) -> list[str]:
    if len(present) <= _MANY_NUMBERS:
        return []
    numeric = [name for name in present if re.fullmatch(r"-?(0|[1-9]\d*)([.,]\d+)?(e-?\d+)?", name)]
    if len(numeric) < 0.95 * len(present):
        return []
    numbers = sorted(float(name.replace(",", ".")) for name in numeric)
    edges = dict.fromkeys(float(f"{numbers[len(numbers) * i // 4]:.2g}") for i in (1, 2, 3))
    advice = option("bins", {column: [int(edge) if edge.is_integer() else edge for edge in edges]})
    if not all(number.is_integer() for number in numbers):
        raise InputError(f'Column "{column}" is continuous, with {len(present):,} values. Put it into ranges: {advice}')
    return [
        f'"{column}" holds {len(present):,} different numbers, and each is a group. If it is a quantity, use {advice}.'
    ]


def as_outcome(source: Source, columns: Columns, column: str, key: Factor, rows: Floats | None = None) -> Factor:
    """A decision or a label as 1, 0 or None. Nothing is read as a 0 that might be something else."""
    positive = {outcome_key(value) for value in columns.positive.get(column, ())}
    negative = {outcome_key(value) for value in columns.negative.get(column, ())}
    keys = [outcome_key(level) for level in key.levels]
    found: Counter[str] = Counter()
    shown = {}
    for level, name, total in zip(key.levels, keys, key.totals(rows).tolist(), strict=True):
        if total and (name not in NOT_GIVEN or name in positive | negative):
            found[name] += total
            shown[name] = text_of(level) or ""
    for text in shown.values():
        if is_sheet_error(text):
            raise _sheet_error(source, column, text)
    held = listing(f'"{shown[name]}" ({plural(total, "row")})' for name, total in found.most_common(50))
    if len(found) > 50:
        held = f"{len(found):,} different values"
    holds = f'Column "{column}" holds {held}.'

    def unclear(name: str, problem: str, fix: str) -> InputError:
        place = source.locate(column, lambda cell: outcome_key(cell) == name)
        return InputError(f'{holds} "{shown[name]}"{place} {problem}. {fix}')

    if negative and not positive:
        raise InputError(f'Say which values of "{column}" are positive too: {option("positive", {column: "yes"})}')
    # "yes" stands for true and 1 as well, since engines and spreadsheets turn one into another.
    for side in (positive, negative):
        side |= {word for word, bit in YES_NO.items() if any(YES_NO.get(name) == bit for name in side)}
    others = [name for name, _ in found.most_common() if name not in positive | negative]
    if not positive:
        if strange := [name for name in found if name not in YES_NO]:
            rarest = min(strange, key=found.__getitem__)
            raise unclear(rarest, "is not 0/1, true/false or yes/no", _advice(column, columns, found, shown, strange))
        positive = {word for word, bit in YES_NO.items() if bit}
    elif len(others) == len(found) and (len(others) > 1 or _doubtful(others, found, positive)):
        raise InputError(
            f"{holds} None is the positive value, {quoted(columns.positive[column])}. Name one that is there."
        )
    elif negative or len(others) > 1:
        if not negative:  # The column's own name among several values is a repeated header.
            others = [name for name in others if YES_NO.get(name) != 0]
            others = _doubtful(others, found, positive) or [name for name in others if name == outcome_key(column)]
        if others:
            rest = option("negative", {column: [shown[name] for name in found if name not in positive][:8]})
            raise unclear(others[0], "may not be negative", f"{_STRAY} Or list every negative value: {rest}")
    return key.recode(
        [int(name in positive) if name in found else None for name in keys], lambda v: 2 if v is None else v
    )


def _doubtful(others: Sequence[str], found: Counter[str], positive: set[str]) -> list[str]:
    """Values that are too rare to be a category, or too like the positive one to be its opposite."""
    rare = max(2, min(found.total() / 100, 20))
    return [
        name
        for name in others
        if (len(found) > 1 and found[name] < rare) or difflib.get_close_matches(name, positive, cutoff=0.9)
    ]


def _advice(column: str, columns: Columns, found: Counter[str], shown: dict[str, str], strange: Sequence[str]) -> str:
    """The likeliest fix for a column that holds more than yes and no."""
    numbers = [number_of(name.replace(",", ".").rstrip("%")) for name in found]
    numeric = all(map(math.isfinite, numbers))
    counts = [found[name] for name in strange]
    if len(found) > 2 and len(strange) <= 2 and sum(counts) < found.total() / 2 and (not numeric or 1 in counts):
        return _STRAY
    if not numeric or (len(found) <= 2 and all(n.is_integer() for n in numbers)):
        example = shown[min(found, key=lambda name: (found[name], name))]
        return f"Say which is positive, as in {option('positive', {column: example})}."
    if column == columns.decision:
        return (
            f"These look like scores. Give them as such, with a threshold: --score {column} {option('threshold', 0.5)}"
        )
    return (
        f"For numbers or classes, give {option('task', 'regression')} or multiclass; or list the positive values "
        "with --positive."
    )


def _sheet_error(source: Source, column: str, text: str) -> InputError:
    place = source.locate(column, lambda cell: text_of(cell) == text)
    return InputError(f'Column "{column}" has the spreadsheet error {text}{place}. Mend the formula or empty the cell.')

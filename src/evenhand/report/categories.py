"""How a table's own answers became EEO-1 categories, for the auditor to check."""

from collections import Counter
from collections.abc import Sequence

from evenhand.govern.eeo1 import CategoryReading
from evenhand.report.blocks import Items, Section


def categories_section(readings: Sequence[CategoryReading]) -> Section:
    """One item for each category, with the answers that its people gave in each column."""
    by_category: dict[str, list[CategoryReading]] = {}
    for reading in readings:
        unknown = "Unknown sex" if reading.of == "sex" else "Unknown race and ethnicity"
        by_category.setdefault(reading.category or unknown, []).append(reading)
    items = []
    for category, own in by_category.items():
        columns = " ".join(f"{column}: {_answers(own, column)}." for column in own[0].written)
        items.append(f"{category}, {sum(reading.n for reading in own):,} in all. {columns}")
    return Section("How answers became categories", [Items(items)])


def _answers(readings: Sequence[CategoryReading], column: str) -> str:
    people: Counter[str] = Counter()
    for reading in readings:
        value = reading.written[column]
        people["no answer" if value is None else f'"{value}"'] += reading.n
    return ", ".join(f"{answer} {n:,}" for answer, n in people.most_common())

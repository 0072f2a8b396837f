"""How a table's own answers became EEO-1 categories, for the auditor to check."""

from collections.abc import Sequence

from evenhand.govern.eeo1 import CategoryReading, is_tick
from evenhand.report.blocks import Items, Section


def categories_section(readings: Sequence[CategoryReading]) -> Section:
    """One item for each category, with every combination of answers that went into it."""
    by_category: dict[str, list[CategoryReading]] = {}
    for reading in readings:
        unknown = "Unknown sex" if reading.of == "sex" else "Unknown race and ethnicity"
        by_category.setdefault(reading.category or unknown, []).append(reading)
    items = [
        f"{category} ({sum(reading.n for reading in own):,}): "
        + "; ".join(f"{_answers(reading)} ({reading.n:,})" for reading in own)
        for category, own in by_category.items()
    ]
    return Section("How answers became categories", [Items(items)])


def _answers(reading: CategoryReading) -> str:
    """The values that one combination holds. A bare "yes" or "1" is shown with its column."""
    shown = [
        f'{column} "{value}"' if is_tick(value) or value.isdigit() else f'"{value}"'
        for column, value in reading.written.items()
        if value is not None
    ]
    return " + ".join(shown) or "no answer"

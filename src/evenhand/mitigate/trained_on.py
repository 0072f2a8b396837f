"""Whether the evidence for a saved model holds rows of its search. They flatter it."""

from pathlib import Path

import numpy as np

from evenhand.data.features import category_of, plainly_numeric
from evenhand.data.rows import Feature
from evenhand.data.selection import without_values
from evenhand.data.signs import Notation
from evenhand.data.source import Source
from evenhand.data.values import number_of
from evenhand.errors import InputError
from evenhand.mitigate.cut_off_file import SavedCutOff


def was_trained_on(cut_off_file: Path, evidence: Source) -> bool:
    """False also where that cannot be told: the evidence need not keep the features."""
    try:
        cut_off = SavedCutOff.load(cut_off_file)
        return cut_off.seen_rows is not None and cut_off.seen_rows.are_among(_features(cut_off, evidence))
    except InputError:
        return False


def _features(cut_off: SavedCutOff, evidence: Source) -> list[Feature]:
    """Each feature as the search read it. A cell that it could not have read is no fault here, as it matches no row."""
    seen = cut_off.seen_rows
    assert seen is not None
    numeric = plainly_numeric(evidence, [name for name in seen.features if name not in seen.categorical])
    texts, numbers = evidence.fetch([name for name in seen.features if name not in numeric], numeric)
    features: list[Feature] = []
    for name in seen.features:
        missing = cut_off.missing.get(name, ())
        if name in seen.categorical:
            features.append(category_of(name, without_values(texts[name], missing)))
            continue
        if name in texts:
            scale = cut_off.scales.get(name)
            notation = Notation("", evidence.signs.decimal or (scale.mark if scale else "."))
            numbers[name] = np.array([notation.number(level) for level in texts[name].levels])[texts[name].codes]
        is_code = np.isin(numbers[name], [number_of(value) for value in missing])
        features.append(np.where(is_code, np.nan, numbers[name]))
    return features

"""How evenly a log's impressions are spread over the catalogue's items and creators."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from evenhand.data.ids import id_of
from evenhand.parts import changed
from evenhand.ranking.audited import CatalogueSpread
from evenhand.ranking.catalogue import Catalogue
from evenhand.stats.bounds import Floats


def spread_of(catalogue: Catalogue, shown: Mapping[object, float]) -> CatalogueSpread:
    """Coverage and Gini coefficients, from the impressions of each item as the log writes it."""
    by_id: dict[str | None, float] = defaultdict(float)
    for spelling, impressions in shown.items():
        by_id[id_of(spelling)] += impressions
    of_items = np.array([by_id[item] for item in catalogue.ids])
    spread = CatalogueSpread(items=len(of_items), coverage=_coverage(of_items), gini=_gini(of_items))
    if catalogue.creator is None:
        return spread
    known = [creator is not None for creator in catalogue.creator.levels]
    of_creators = catalogue.creator.totals(of_items)[known]
    return changed(
        spread, creators=len(of_creators), creator_coverage=_coverage(of_creators), creator_gini=_gini(of_creators)
    )


def _coverage(impressions: Floats) -> float:
    """The share that was ever shown."""
    return float((impressions > 0).mean()) if impressions.any() else 0.0


def _gini(impressions: Floats) -> float | None:
    """`sum((2i - n - 1) x_i) / (n sum(x))`, with the n amounts in rising order and i from 1."""
    if not impressions.any():
        return None
    size = len(impressions)
    weights = 2 * np.arange(1, size + 1) - size - 1
    return float(weights @ np.sort(impressions) / size / impressions.sum())

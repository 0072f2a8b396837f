"""Where a scatter's numbers go, so that none covers another. Places are in per cent of the plotting area."""

import itertools
import math
from collections.abc import Sequence

Place = tuple[float, float]

WIDTH, HEIGHT = 10.0, 8.5
"""The room that one number takes on a phone, where the area is smallest."""
_GRID = [(column * WIDTH, row * HEIGHT) for column, row in itertools.product(range(11), range(12))]
_AROUND = [(across * WIDTH, up * HEIGHT) for across, up in itertools.product((0, 1, -1), (1, -1, 0))]


def label_places(points: Sequence[Place], first: Sequence[int] = ()) -> list[Place]:
    """Each point's own place if that is free, or else the nearest that covers no number and no point.

    Those at the positions `first` have first claim. In an area that is full, a number stays on its point.
    """
    placed: dict[int, Place] = {}
    for i in [*first, *range(len(points))]:
        if _is_free(points[i], list(placed.values())):
            placed[i] = points[i]
    for i, (x, y) in enumerate(points):
        if i in placed:
            continue
        taken = [*placed.values(), *points]
        near = [(x + across, y + up) for across, up in _AROUND]
        free = (place for place in near + sorted(_GRID, key=lambda p: math.dist(p, (x, y))) if _is_free(place, taken))
        placed[i] = next((place for place in free if min(place) >= 0 and max(place) <= 100), (x, y))
    return [placed[i] for i in range(len(points))]


def _is_free(place: Place, taken: Sequence[Place]) -> bool:
    rounding = 1e-9
    return all(abs(place[0] - x) > WIDTH - rounding or abs(place[1] - y) > HEIGHT - rounding for x, y in taken)

"""TRANSITION: this moved to `evenhand.ranking.tallies`."""

from typing import Any

users_panel: Any = None
creators_panel: Any = None
lowest: Any = None

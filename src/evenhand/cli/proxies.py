"""`evenhand proxies`."""

from typing import Any

import evenhand
from evenhand.cli.options import ON_FEATURES, OUTCOMES, Files, shared
from evenhand.cli.printing import deliver


@shared(*OUTCOMES, "bins", *ON_FEATURES)
def command(files: Files, **settings: Any) -> None:
    """Find the features that give a protected attribute away, and those that a gap passes through."""
    deliver(evenhand.proxies, files, {"data": files, **settings}, "Searching")

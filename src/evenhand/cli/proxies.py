"""`evenhand proxies`."""

from typing import Any

import evenhand
from evenhand.cli.options import JOBS, ON_FEATURES, Files, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["proxies"], "reference", *ON_FEATURES)
def command(files: Files, **settings: Any) -> None:
    """Find the features that give a protected attribute away, and split a gap among them."""
    deliver(evenhand.proxies, files, {"data": files, **settings}, "Searching")

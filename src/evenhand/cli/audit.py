"""`evenhand audit`."""

from typing import Any

import evenhand
from evenhand.cli.options import COLUMNS, OUTPUT, READING, Files, shared
from evenhand.cli.printing import deliver


@shared(*COLUMNS, "favorable", "reference", "metrics", "entropy_alpha", "confidence", *READING, *OUTPUT)
def command(files: Files, **settings: Any) -> None:
    """Measure how each group fared, and how sure that is. Saved tallies may stand in for files."""
    deliver(evenhand.audit, files, {"data": files, **settings}, "Auditing")

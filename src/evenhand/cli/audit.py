"""`evenhand audit`."""

from typing import Any

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["audit"], "favorable", "reference", "metrics", "entropy_alpha", "confidence", *OUTPUT)
def command(files: Files, **settings: Any) -> None:
    """Measure how each group fared, and how sure that is. Saved tallies may stand in for files."""
    deliver(evenhand.audit, files, {"data": files, **settings}, "Auditing")

"""`evenhand demo`."""

from typing import Any

from evenhand import demo
from evenhand.cli.options import OUTPUT, shared
from evenhand.cli.printing import deliver


@shared(*OUTPUT)
def command(**settings: Any) -> None:
    """Audit a real model's scores on the Adult census data, and write evenhand-demo.html."""
    deliver(demo.run, [demo.SCORES], settings | {"html": settings["html"] or "evenhand-demo.html"}, "Auditing")

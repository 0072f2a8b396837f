"""`evenhand funnel`."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.categories import Application
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver
from evenhand.data.values import fold

_STATUS = "The column that says how far each application got."
_STAGE = "A stage, in order from first to last. STAGE=STATUS adds a status of those who got no further."
_UNDECIDED = "A status of those who withdrew at a stage, or are still waiting there. COLUMN= is a blank disposition."
_DISPOSITION = "A second column, which says how each application ended, such as Withdrawn or Hired."
_ROWS = "reached if there is a row for each stage reached, or counts include those who went further."


@shared(*JOBS["funnel"], "reference", "confidence", *OUTPUT)
def command(
    files: Files,
    status: Annotated[str, typer.Option(metavar="COLUMN", help=_STATUS)],
    stage: Annotated[list[str], typer.Option(metavar="STAGE[=STATUS]", help=_STAGE)],
    undecided: Annotated[list[str] | None, typer.Option(metavar="[STAGE=]STATUS", help=_UNDECIDED)] = None,
    disposition: Annotated[str | None, typer.Option(metavar="COLUMN", help=_DISPOSITION)] = None,
    rows: Annotated[str | None, typer.Option(metavar="furthest|reached", help=_ROWS)] = None,
    application: Application = None,
    **settings: Any,
) -> None:
    """Find the step of a hiring process at which groups part: rates and ratios for each step, and overall."""
    stages = _by_stage(stage)
    first = next(iter(stages))
    waiting = _by_stage([words if "=" in words else f"{first}={words}" for words in undecided or ()])
    own: dict[str, Any] = {"data": files, "status": status, "stages": stages, "undecided": waiting, "rows": rows}
    own |= {"application": application, "disposition": disposition}
    deliver(evenhand.funnel, files, own | settings, "Counting")


def _by_stage(given: Sequence[str]) -> dict[str, list[str]]:
    """The statuses of each stage, with the stages in the order in which they are first named."""
    spellings: dict[str, str] = {}
    found: dict[str, list[str]] = {}
    for words in given:
        stage, equals, status = words.partition("=")
        statuses = found.setdefault(spellings.setdefault(fold(stage), stage), [])
        if equals:
            statuses.append(status)
    return found

"""`evenhand gate`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import STATUS
from evenhand.cli.options import OUTPUT, READING, Files, Incumbent, IncumbentThreshold, PolicyFile, shared
from evenhand.cli.printing import deliver


@shared(*READING, *OUTPUT)
def command(
    files: Files,
    policy: PolicyFile,
    incumbent: Incumbent = None,
    incumbent_threshold: IncumbentThreshold = None,
    junit: Annotated[str | None, typer.Option(metavar="PATH", help="Write JUnit XML.")] = None,
    markdown: Annotated[str | None, typer.Option(metavar="PATH", help="Write a summary for a pull request.")] = None,
    **settings: Any,
) -> None:
    """Hold data against a policy. Exits with 0 for pass, 1 for fail and 3 for inconclusive."""
    own = {"data": files, "policy": policy, "incumbent": incumbent, "incumbent_threshold": incumbent_threshold}
    result = deliver(
        evenhand.gate, [*files, policy, incumbent], own | settings, "Counting", to_junit=junit, to_markdown=markdown
    )
    raise typer.Exit(STATUS[result.verdict])

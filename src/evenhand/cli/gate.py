"""`evenhand gate`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import STATUS
from evenhand.cli.options import OUTPUT, READING, Files, PolicyFile, shared
from evenhand.cli.printing import deliver


@shared(*READING, *OUTPUT)
def command(
    files: Files,
    policy: PolicyFile,
    incumbent: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The decisions of the model in use, on the same rows. For a recommender, its ranks or its log.",
        ),
    ] = None,
    incumbent_threshold: Annotated[
        float | None, typer.Option(help="Its threshold, if that column holds scores.")
    ] = None,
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

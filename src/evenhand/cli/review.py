"""`evenhand review`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import OUTPUT, READING, Files, Incumbent, IncumbentThreshold, PolicyFile, shared
from evenhand.cli.printing import deliver, say

command = typer.Typer(help="Build the board's packet, and record its decisions.")


@command.command()
@shared(*READING, *OUTPUT)
def packet(
    files: Files,
    policy: PolicyFile,
    incumbent: Incumbent = None,
    incumbent_threshold: IncumbentThreshold = None,
    card: Annotated[str | None, typer.Option(metavar="PATH", help="Write a model card in Markdown.")] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="RESULT.json", help="One more result to show, such as the monitor's report."),
    ] = None,
    **settings: Any,
) -> None:
    """Gather what the board needs into one page (--html), and show where each role stands."""
    own: dict[str, Any] = {"data": files, "policy": policy, "include": include or ()}
    own |= {"incumbent": incumbent, "incumbent_threshold": incumbent_threshold}
    deliver(evenhand.review, [*files, policy, incumbent, *own["include"]], own | settings, "Gathering", model_card=card)


@command.command()
@shared(*READING)
def record(
    files: Files,
    policy: PolicyFile,
    role: Annotated[str, typer.Option(help="One of the policy's roles.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who decided.")],
    decision: Annotated[str, typer.Option(help="approve, conditions or dissent.")],
    note: Annotated[str, typer.Option(help="The conditions, or the reasons for dissent.")] = "",
    **settings: Any,
) -> None:
    """Record one role's decision on exactly this policy, model and evidence."""
    path = evenhand.record_review(files, policy, role=role, by=by, decision=decision, note=note, **settings)
    say(f"Recorded in {path}. Commit that file.")

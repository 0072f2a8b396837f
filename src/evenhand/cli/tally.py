"""`evenhand tally`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, Files, shared
from evenhand.cli.printing import check_outputs, progress, say
from evenhand.cli.streams import to_stdout
from evenhand.output import json_text


@shared(*JOBS["tally"])
def command(
    files: Files,
    json: Annotated[
        str, typer.Option("--json", "--out", metavar="PATH", help="Where to save it; - is standard output.")
    ],
    **settings: Any,
) -> None:
    """Count files, or add saved tallies, into a tally that can be shared in place of the rows."""
    check_outputs([*files, settings["join"]], [json])
    with progress("Counting"):
        counted = evenhand.tally(files, **settings)
    if json == "-":
        to_stdout([json_text(counted.to_dict())])
    else:
        counted.save(json)
        say(f"Counted {counted.n:,} people into {json}")

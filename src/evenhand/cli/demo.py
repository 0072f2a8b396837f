"""`evenhand demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand import demo
from evenhand.cli.options import OUTPUT, shared
from evenhand.cli.printing import check_outputs, deliver, say
from evenhand.errors import InputError

_APPLICANTS = "Instead, write a workbook of invented job applicants, to try the hiring commands on."


@shared(*OUTPUT)
def command(
    applicants: Annotated[str | None, typer.Option(metavar="PATH", help=_APPLICANTS)] = None, **settings: Any
) -> None:
    """Audit a real model's scores on the Adult census data, and write evenhand-demo.html."""
    if applicants is None:
        deliver(demo.run, [demo.SCORES], settings | {"html": settings["html"] or "evenhand-demo.html"}, "Auditing")
    elif given := [name for name, path in settings.items() if path]:
        raise InputError(f"--applicants writes data and audits nothing, so --{given[0]} cannot apply. Leave it out.")
    else:
        _write_applicants(applicants)


def _write_applicants(path: str) -> None:
    from evenhand.demo.applicants import write_applicants

    if Path(path).exists():
        raise InputError(f'"{path}" exists, and may hold real applicants. Choose another name, or delete it first.')
    check_outputs([], [path])
    say(f"{write_applicants(path):,} invented applicants are in {path}")

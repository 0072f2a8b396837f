"""Running a job with a sign of life, and sending its result where the user asked."""

import contextlib
import glob
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from evenhand.cli.streams import to_stdout
from evenhand.cli.words import word_files, words_of
from evenhand.data.addresses import local_file
from evenhand.data.join_option import tables_in
from evenhand.errors import InputError, OverwriteError
from evenhand.result import Result
from evenhand.words import check_withhold_under

R = TypeVar("R", bound=Result)


@contextlib.contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show a spinner and the time taken, on a terminal only, once the work has lasted a second."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    display = Progress(
        SpinnerColumn(), doing, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    display.add_task(doing, total=None)
    timer = threading.Timer(1, display.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if display.live.is_started:
            display.stop()


def check_outputs(
    inputs: Sequence[Any], outputs: Sequence[str | None], policy: str | None = None, *, models: Sequence[str] = ()
) -> None:
    """Before any work, refuse an output that has no folder, or would replace something that is needed.

    That is an input, a file of an input folder, another output, or anything that `policy` names. The outputs
    that are `models` may be among the policy's model files, if they do not exist yet.
    """
    paths = [output for output in outputs if output and output != "-"]
    if policy and paths:
        from evenhand.govern.files import is_still_to_be_made, refuse_overwriting
        from evenhand.govern.policy import Policy

        rules = Policy.load(policy)
        named_files = rules.named_files()
        for output in paths:
            if output not in models or not is_still_to_be_made(output, map(rules.path, rules.model.files)):
                refuse_overwriting(output, named_files)
    places = [table for place in inputs for table in tables_in(place)]
    named = [str(path) for path in map(local_file, places) if path]
    taken = {Path(path).resolve() for pattern in named for path in [pattern, *glob.glob(pattern, recursive=True)]}  # noqa: PTH207
    for output in paths:
        path = Path(output).resolve()
        if path in taken or (path.is_file() and not taken.isdisjoint(path.parents)):
            raise OverwriteError(
                f'"{output}" is also an input or another output, and would be lost. Choose another path.'
            )
        if not path.parent.is_dir():
            raise InputError(f'Cannot write "{output}": its folder does not exist. Create it, or choose another path.')
        taken.add(path)


def deliver(
    job: Callable[..., R],
    inputs: Sequence[Any],
    settings: Mapping[str, Any],
    doing: str = "Working",
    **writers: str | None,
) -> R:
    """Call `job` with all but the output settings, and print its result. `writers` map its methods to paths."""
    result, shown = prepare(job, inputs, settings, doing, **writers)
    to_stdout(shown)
    return result


def prepare(
    job: Callable[..., R], inputs: Sequence[Any], settings: Mapping[str, Any], doing: str, **writers: str | None
) -> tuple[R, list[str]]:
    """`deliver`, for a command with more to write first: the result, and the text that is yet to be printed."""
    from evenhand import report

    settings = dict(settings)
    json, html = settings.pop("json", None), settings.pop("html", None)
    xlsx = settings.pop("xlsx", None)
    given_words, withhold_under = settings.pop("words", None), settings.pop("withhold_under", None)
    words, inputs = words_of(given_words), [*inputs, *word_files(given_words)]
    if withhold_under is not None:
        check_withhold_under(withhold_under)
    writers = {method: path for method, path in {"to_html": html, "to_xlsx": xlsx, **writers}.items() if path}
    if "-" in writers.values():
        raise InputError("Only --json can go to standard output. Give the other outputs the path of a file.")
    if xlsx:
        from evenhand.workbook import check_workbook_name

        check_workbook_name(xlsx)
    check_outputs([*inputs, settings.get("join")], [json, *writers.values()], settings.get("policy"))
    with progress(doing):
        result = job(**settings).with_words(words, withhold_under=withhold_under)
        for method, path in writers.items():
            getattr(result, method)(path)
        if json == "-":
            shown = list(result._json_pieces())
        else:
            if json:
                result._write_json(json)
            shown = [report.text(result, min(shutil.get_terminal_size((100, 24)).columns, 110)) + "\n"]
            if html:
                shown.append(f"\nThe report is in {html}\n")
            if xlsx:
                shown.append(f"\nThe workbook is in {xlsx}\n")
    return result, shown


def say(text: str) -> None:
    """Print lines that may hold users' text."""
    from evenhand.report.to_text import printable

    to_stdout(f"{printable(line)}\n" for line in text.split("\n"))

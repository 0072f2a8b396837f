"""The command line: one small module for each command, which parses, calls and prints."""

import atexit
import contextlib
import gc
import importlib
import io
import signal
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from evenhand.cli.help import COMMANDS_BY_JOB, example_of, name_values
from evenhand.cli.streams import to_stderr
from evenhand.errors import EvenhandError, InputError, NotCertifiedError
from evenhand.passwords import redacted, without_passwords
from evenhand.version import __version__

COMMANDS = {name: job for job, names in COMMANDS_BY_JOB.items() for name in names}
"""Each command's job. A command is a module here, whose `command` is a function or a `typer.Typer` of subcommands."""

STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
BAD_INPUT, INTERNAL_ERROR = 2, 4
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _version(asked: bool) -> None:
    if asked:
        print(f"evenhand {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fairness audits for machine learning, with intervals that hold.

    Exit status: 0 done or passed, 1 failed a limit, 2 bad input, 3 inconclusive, 4 internal error.
    """


class _Command(TyperCommand):
    """A command that refuses a single option given twice, where Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag in {"--thresholds", "--tops"}.intersection(args):
            if not any(flag in parameter.opts for parameter in self.params):
                raise InputError(f"{ctx.command_path} has no {flag}. To compare cut-offs, give it to evenhand audit.")
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not parameter.multiple:
                raise InputError(f"{parameter.opts[0]} is given {times} times, but takes one value. Keep one.")
        with _hiding_passwords(args):
            rest = super().parse_args(ctx, args)
        if ctx.params.get("on"):
            ctx.params["on"] = _keys_by_join([parameter.name for parameter in given], ctx.params["on"])
        return rest

    def format_help(self, ctx: Any, formatter: Any) -> None:
        name_values(self.get_params(ctx))
        super().format_help(ctx, formatter)
        formatter.write(example_of(ctx.command_path.partition(" ")[2]))


def _keys_by_join(order: Sequence[str | None], columns: Sequence[str]) -> list[list[str]]:
    """The columns of each join's key, given the order in which options came. Click keeps none between two options."""
    if order.count("join") < 2:
        return [list(columns)]
    keys: list[list[str]] = [[]]  # The first is for any --on that comes before every --join.
    remaining = iter(columns)
    for name in order:
        if name == "join":
            keys.append([])
        elif name == "on":
            keys[-1].append(next(remaining))
    if keys[0] or not all(keys[1:]):
        raise InputError("With several joins, put each one's key after it: --join FILE --on KEY --join FILE --on KEY")
    return keys[1:]


class _Group(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        return super().resolve_command(ctx, [*map(redacted, args[:1]), *args[1:]])

    def list_commands(self, ctx: Any) -> list[str]:
        names = super().list_commands(ctx)
        return names if ctx.parent else [name for name in COMMANDS if name in names]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        name_values(self.get_params(ctx))
        super().format_help(ctx, formatter)


@contextlib.contextmanager
def _hiding_passwords(arguments: Sequence[str]) -> Iterator[None]:
    """Click prints its own errors, which quote the argument that was out of place."""
    given = list(arguments)
    try:
        yield
    except Exception as error:
        if message := getattr(error, "message", None):
            vars(error)["message"] = without_passwords(message, given)
        raise


def application(arguments: Sequence[str] = ()) -> typer.Typer:
    """The program. If `arguments` name a command, only that one is loaded."""
    app = typer.Typer(
        cls=_Group, callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        command = importlib.import_module(f"evenhand.cli.{name.replace('-', '_')}").command
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = _Command
            app.add_typer(command, name=name, cls=_Group, no_args_is_help=True, rich_help_panel=COMMANDS[name])
        else:
            app.command(name, cls=_Command, rich_help_panel=COMMANDS[name])(command)
    return app


@contextlib.contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Unwind as on any exit, so that scratch copies of people's rows are removed, and exit as a shell reports it."""
    statuses: list[int] = []

    def stop(number: int, _frame: object) -> None:
        statuses.append(128 + number)
        sys.exit(statuses[0])

    is_main_thread = threading.current_thread() is threading.main_thread()
    heeded = [one for one in _SIGNALS if is_main_thread and signal.getsignal(one) not in (signal.SIG_IGN, None)]
    earlier = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if statuses:  # DuckDB raises an error of its own in place of the exit.
            sys.exit(statuses[0])


def _leaving_no_stale_verdict(arguments: Sequence[str]) -> contextlib.AbstractContextManager[None]:
    if "gate" not in arguments[:1]:
        return contextlib.nullcontext()
    from evenhand.cli.gate_errors import recording_errors

    return recording_errors(arguments, list(STATUS.values()))


def _collect_less_often() -> None:
    """Searching the libraries' many objects for cycles, while importing and on exit, is a sixth of a short command."""

    def collect_once() -> None:
        gc.collect()
        gc.freeze()

    gc.set_threshold(10_000)
    atexit.register(collect_once)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    from evenhand.report.to_text import printable

    if arguments is None:  # The process is the command's own.
        _collect_less_often()
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    sys.path.append("")  # module:attribute may name a file here, but nothing here hides an installed module.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _leaving_no_stale_verdict(arguments), _exiting_on_signals():
            application(arguments)(arguments, prog_name="evenhand")
    except EvenhandError as error:
        to_stderr(map(printable, without_passwords(f"Error: {error}", arguments).split("\n")))
        sys.exit(STATUS["inconclusive"] if isinstance(error, NotCertifiedError) else BAD_INPUT)
    except Exception as error:
        # Python's own status for this is 1, which a pipeline would read as a failed limit.
        trace = without_passwords(traceback.format_exc(), arguments)
        to_stderr(map(printable, trace.splitlines()))
        to_stderr([f"Internal error in Evenhand {__version__} ({type(error).__name__}). Please report it."])
        sys.exit(INTERNAL_ERROR)

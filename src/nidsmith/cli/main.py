"""The nidsmith command."""

import gc
import io
import sys

import typer

from nidsmith import progress
from nidsmith.cli.console import ProgressDisplay, say
from nidsmith.cli.dispatch import command_named
from nidsmith.errors import NidsmithError

# Each is a module of this package with a function `command`, which imports the library only when it runs.
COMMANDS = (
    "demo",
    "run",
    "inspect",
    "train",
    "evaluate",
    "compare",
    "synth",
    "audit",
    "harden",
    "detect",
    "flows",
    "label",
    "calibrate",
    "export",
    "reproduce",
)
_BAD_INPUT = 2

app = typer.Typer(
    help="Train, strengthen, audit, harden and run network intrusion detectors. Start with 'nidsmith demo'.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help starts in a third of the time, and never reads brackets in a user's text as markup.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name in COMMANDS:
    app.command(name)(command_named(name))


def main(arguments: list[str] | None = None) -> None:
    try:
        with progress.listening(ProgressDisplay()):
            app(arguments, prog_name="nidsmith")
    except (NidsmithError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(_BAD_INPUT)


def program() -> None:
    """The installed command. Collecting among the libraries' long-lived objects would slow a short run."""
    gc.set_threshold(100_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected output is UTF-8 as every file is; a terminal shows what it can.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        main()
    finally:
        gc.freeze()

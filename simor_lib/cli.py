"""The `simor` command: its arguments, and its exit status."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from simor_lib.base.errors import InputError, RunError
from simor_lib.base.progress import show_progress
from simor_lib.base.project import PROFILES

PURPOSES = {
    "run": "run the study's notebooks; with your_pairs or your_example, 09_your_data",
    "preview": "show what would be read and trained on, and how long it would take, with your data",
    "status": "list the runs: done, running, failed, stopped or waiting",
    "figures": "redraw the figures and tables from the records, with no data and no training",
    "merge": "add records that were made elsewhere to the study, and redraw it",
    "export": "write your pairs, with and without extra targets, for another toolkit",
    "score": "score and compare other systems' outputs, against your test set's valid targets",
    "init": "copy the notebooks, profiles and examples into a folder, for editing",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("simor", description="A study of one-to-many training.")
    parser.add_argument("--version", action="version", version=f"simor {version('simor')}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {n: subparsers.add_parser(n, help=p, description=p) for n, p in PURPOSES.items()}
    commands.pop("init").add_argument("folder", type=Path)
    for name, command in commands.items():
        command.add_argument(
            "profile",
            nargs="?" if name == "status" else None,
            help=f"{', '.join(PROFILES)}, or a YAML file of parameters",
        )
        command.add_argument(
            "-p",
            dest="parameters",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "VALUE"),
            help="set a parameter",
        )
    commands["merge"].add_argument(
        "folders", nargs="+", type=Path, help="each piece's figures/<name>"
    )
    commands["export"].add_argument("folder", type=Path)
    commands["score"].add_argument(
        "outputs",
        nargs="*",
        help="for each system, a line for each one of test.src: text or .jsonl",
    )
    commands["score"].add_argument(
        "--system",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="a system with a file for each of its seeds",
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options, rest = (parser := _parser()).parse_known_args(arguments)
    if rest and (options.command != "score" or any(one.startswith("-") for one in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # files that follow an option
        options.outputs += rest
    show_progress()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from simor_lib.commands import do  # noqa: PLC0415  # it takes seconds

        do(options)
    except (InputError, RunError, OSError) as error:
        print(f"simor: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("simor: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0

"""The `simor` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simor_lib.errors import InputError, RunError
from simor_lib.grid import select
from simor_lib.notebook import execute
from simor_lib.params import PROFILES, Params, load_params, read_parameter_file
from simor_lib.progress import show_progress
from simor_lib.report.outputs import draw
from simor_lib.study import merge


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("simor", description="A study of one-to-many training.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in {
        "run": "run the study's notebooks",
        "figures": "redraw the figures and tables from the records, with no data and no training",
        "merge": "add records that were made elsewhere to the study, and redraw it",
    }.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("profile", help=f"{', '.join(PROFILES)}, or a YAML file of parameters")
        if name == "merge":
            command.add_argument(
                "folders", nargs="+", type=Path, help="each piece's figures/<name>"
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
    return parser


def _profile(name: str) -> dict[str, Any]:
    if name in PROFILES:
        return {"profile": name}
    if not Path(name).exists():
        raise InputError(f"{name} is neither a profile ({', '.join(PROFILES)}) nor a file")
    return read_parameter_file(Path(name))


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    show_progress()
    try:
        params = load_params(_profile(options.profile) | dict(options.parameters), Params)
        if options.command == "run":
            select(params)
            print(f"The executed study is {execute('00_study', params)}")
        else:
            if options.command == "merge":
                print(f"Records added: {merge(options.folders, params.figures_dir)}")
            if not draw(params):
                raise InputError(f"{params.figures_dir} holds no records: run the study first")
    except (InputError, RunError, OSError) as error:
        print(f"simor: {error}", file=sys.stderr)
        return 1
    print(f"Figures, tables and records are in {params.figures_dir}")
    return 0

"""What each of the `simor` command's subcommands does."""

import argparse
import json
from pathlib import Path

from simor_lib import exchange
from simor_lib.base import project
from simor_lib.base.errors import InputError
from simor_lib.base.project import PROFILES
from simor_lib.batch import declared, execute, main_notebook, redraw
from simor_lib.datasets import custom
from simor_lib.experiments import plan
from simor_lib.parameters.folders import settled
from simor_lib.parameters.params import Params, load_params, read_parameter_file
from simor_lib.running import status
from simor_lib.study.folder import merge, read_records
from simor_lib.study.frames import write_frames
from simor_lib.study.records import run_name
from simor_lib.study.study import Study

EDITED = "These results are of earlier data: the pairs or their split changed. Run it again."


def _params(options: argparse.Namespace) -> Params:
    name = options.profile or "demo"
    if name not in PROFILES and not Path(name).exists():
        raise InputError(f"{name} is neither a profile ({', '.join(PROFILES)}) nor a file")
    given = {"profile": name} if name in PROFILES else read_parameter_file(Path(name))
    return load_params(given | dict(options.parameters), Params)


def _show_status(params: Params, every_study: bool) -> None:
    studies: dict[str, list[str]] = {name: [] for name in status.studies(params.out_path)}
    if not every_study:
        names = [run_name(study.name, arm, seed) for study, arm, seed in plan(params)]
        studies = {params.figures_dir.name: names}
    if custom.is_edited(params):
        print(EDITED)
    if not studies:
        print(f"No study has begun in {params.out_path}")
    for study, planned in studies.items():
        done = (record.name for record in read_records(params.out_path / "figures" / study))
        table = status.statuses(params.out_path, study, planned, done)
        counts = table["state"].value_counts()
        print(f"{study}: {', '.join(f'{count} {state}' for state, count in counts.items())}")
        for name, state, note in table.to_numpy():
            print(f"  {state:8}{name}{f': {note}' if note else ''}")


def _run(params: Params) -> None:
    plan(params)  # which refuses a pattern that fits no arm, before a folder is taken
    params = settled(params.model_copy(update={"reproduce": True}), "run")
    executed = execute(main_notebook(params), params)
    print(f"The executed study is {executed}")
    if params.your_pairs:
        print(_answer(executed), end="")
    else:
        from simor_lib.page import write_page  # noqa: PLC0415  # nbconvert takes seconds

        write_page(executed, params.figures_dir / "study.html")
        print(f"As one page, it is {params.figures_dir / 'study.html'}")
    print(f"Figures, tables and records are in {params.figures_dir}")
    if custom.reports_folder(params).exists():
        print(f"The items, with where the arms differ, are in {custom.reports_folder(params)}")


def _answer(executed: Path) -> str:
    """Read the sentences that the notebook's cell with the tag `answer` has shown."""
    cells = json.loads(executed.read_bytes())["cells"]
    shown = (cell["outputs"] for cell in cells if "answer" in cell["metadata"].get("tags", []))
    first = (outputs[0].get("data", {}) for outputs in shown if outputs)
    return "".join("".join(data.get("text/plain", "")) + "\n" for data in first)


def _draw(params: Params) -> None:
    params = settled(params, "draw")
    if not (records := read_records(params.records_dir)):
        raise InputError(f"{params.figures_dir} holds no records: run the study first")
    write_frames(records, params.figures_dir)
    answer = redraw(params).get("answer")
    if custom.is_edited(params):
        print(EDITED)
    if params.your_pairs and answer:
        print(answer.text)
    print(f"Figures, tables and records are in {params.figures_dir}")


def _your_study(params: Params) -> Study:
    if not params.your_pairs:
        raise InputError("Set your_pairs to your file of pairs, or your_example to one of ours")
    return declared(settled(params, "look"))[0]


def do(options: argparse.Namespace) -> None:
    if options.command == "init":
        for path in project.init(options.folder):
            print(f"{path} was there already, and is unchanged")
        print(f"The notebooks, profiles and examples are in {options.folder}. Work from there.")
        return
    params = _params(options)
    if options.command == "status":
        _show_status(settled(params, "look"), not options.profile and not params.study_name)
    elif options.command == "export":
        exchange.export(_your_study(params), params, options.folder)
        print(f"The pairs are in {options.folder}")
    elif options.command == "score":
        systems = [*([name, name] for name in options.outputs), *options.system]
        files = [(name, list(map(Path, paths))) for name, *paths in systems]
        print(exchange.score(_your_study(params), params, files))
    elif options.command == "preview":
        print(_your_study(params).preview())
    elif options.command == "run":
        _run(params)
    else:
        if options.command == "merge":
            print(f"Records added: {merge(options.folders, settled(params, 'draw').figures_dir)}")
        _draw(params)

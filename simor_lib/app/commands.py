"""What each of the `simor` command's subcommands does."""

import argparse
from pathlib import Path

from simor_lib.app.executing import execute
from simor_lib.app.folders import settled
from simor_lib.app.grid import conclude
from simor_lib.app.looking import looks, records_of
from simor_lib.app.outputs import Outputs, draw
from simor_lib.app.selection import select
from simor_lib.app.yours import exchange
from simor_lib.app.yours.study import is_edited, required_study
from simor_lib.app.yours.views import reports_folder
from simor_lib.base import project
from simor_lib.base.errors import InputError
from simor_lib.base.progress import quietly
from simor_lib.base.project import PROFILES
from simor_lib.papers.which.claims import run_names
from simor_lib.parameters.params import Params, load_params, read_parameter_file
from simor_lib.running import status
from simor_lib.show.formats import Sentence
from simor_lib.study.folder import merge, read_records
from simor_lib.study.records import run_name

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
        conditions = [(e, c) for e, own in select(params).items() for c in own]
        names = [run_name(*one, seed) for one in conditions for seed in params.seeds]
        names = run_names(params) if params.target_data else names
        studies = {params.figures_dir.name: names}
    if is_edited(params):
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


def _run(params: Params) -> Outputs:
    """Returns what is left to print."""
    name = "10_which_target" if params.target_data else "00_study"
    executed = execute("09_your_data" if params.your_pairs else name, params)
    print(f"The executed study is {executed}")
    if params.your_pairs:
        with quietly():  # the notebook has said it all
            return conclude(params)
    from simor_lib.app.page import write_page  # noqa: PLC0415  # nbconvert takes seconds

    write_page(executed, params.figures_dir / "study.html")
    print(f"As one page, it is {params.figures_dir / 'study.html'}")
    return {}


def _study(options: argparse.Namespace, params: Params) -> None:
    if options.command == "run":
        select(params)
        params = settled(params, "run").model_copy(update={"reproduce": True})
        outputs = _run(params)
    else:
        if records_of(params) == params.figures_dir or not looks(params):
            params = settled(params, "draw")
        if options.command == "merge":
            print(f"Records added: {merge(options.folders, params.figures_dir)}")
        if not (outputs := draw(params)):
            raise InputError(f"{params.figures_dir} holds no records: run the study first")
        if is_edited(params):
            print(EDITED)
    if isinstance(answer := outputs.get("your_data_answer"), Sentence):
        print(answer.text)
    print(f"Figures, tables and records are in {params.figures_dir}")
    if options.command == "run" and reports_folder(params).exists():
        print(f"The items, with where the arms differ, are in {reports_folder(params)}")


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
        exchange.export(params, options.folder)
        print(f"The pairs are in {options.folder}")
    elif options.command == "score":
        systems = [*([name, name] for name in options.outputs), *options.system]
        print(exchange.score(params, [(name, list(map(Path, own))) for name, *own in systems]))
    elif options.command == "preview":
        print(required_study(settled(params, "look")).preview())
    else:
        _study(options, params)

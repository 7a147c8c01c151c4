"""Views of a user's study: the examples, where its arms differ, and its models."""

from pathlib import Path

import pandas as pd

from simor_lib.app.yours.study import load_study
from simor_lib.base.progress import log, quietly
from simor_lib.base.project import home
from simor_lib.base.storage import slug
from simor_lib.engines.trained import load_run
from simor_lib.parameters.params import EXAMPLES, Params, load_params
from simor_lib.show.formats import write
from simor_lib.show.texts import Texts
from simor_lib.study.comparison import EXTRA
from simor_lib.study.results import Results


def _example(name: str) -> tuple[str, str, str]:
    """The first pair that has an extra target, with that target."""
    study = load_study(load_params({"your_example": name}, Params))
    (run,) = study.runs([(EXTRA, 1)])
    pairs, factor = run.training.pairs, int(run.facts["factor"])
    first = next(i for i in range(0, len(pairs), factor) if pairs[i] != pairs[i + 1])
    return *pairs[first], pairs[first + 1].target


def examples() -> Texts:
    """A pair from each example, but for the one whose paraphraser has to be trained first."""
    names = [name for name in EXAMPLES if name != "paraphrases"]
    with quietly():
        rows = list(map(_example, names))
    return Texts(pd.DataFrame(rows, names, ["source", "target", "an extra target"]))


def _short(path: Path) -> Path:
    return path.relative_to(home()) if path.is_relative_to(home()) else path


def reports_folder(params: Params) -> Path:
    return params.runs_dir / "items" / params.figures_dir.name


def where_arms_differ(results: Results, params: Params) -> dict[str, pd.DataFrame]:
    """Write the reports on both splits, and give those on validation.

    They hold the data's text, so they go under runs/ and not beside the records.
    """
    if not all(run.training.is_done for run in results.runs):
        log.info("Some runs were made elsewhere, and their records hold no outputs to compare")
        return {}
    for split in ("test", "validation"):
        items = results.items(split)
        has = {str(name).casefold() for name in items}
        columns = ["length", "targets", *(by for by in params.your_by if by.casefold() in has)]
        found = {"errors": results.errors(split)}
        found |= {f"by_{slug(by)}": results.breakdown(by, split).round(1) for by in columns}
        files = {name: own.round(1).reset_index() for name, own in found.items()} | {"items": items}
        if len(results.arms) > 1:
            found["differences"] = results.differences(split=split, most=2)
            files["differences"] = results.differences(split=split, most=0).reset_index()
        for name, frame in files.items():
            write(frame, reports_folder(params) / f"{split}_{name.replace('.', '-')}")
    log.info("Each item's outputs, and these tables, are in %s", _short(reports_folder(params)))
    return found


def run_folders(results: Results) -> Texts:
    """Of the runs whose models are on this machine."""
    own = {run.name: _short(run.training.folder) for run in results.runs if run.training.is_done}
    return Texts(pd.Series(own, dtype=object).to_frame("folder"))


def predictions(results: Results, sources: list[str], beam: int = 1) -> Texts:
    """What each arm's first model makes of these sources."""
    here = [run for run in results.runs if run.training.is_done]
    folders = {run.condition: run.training.folder for run in reversed(here)}
    texts = {
        arm: load_run(folders[arm]).predict(sources, beam) for arm in results.arms if arm in folders
    }
    rows = [(one, arm, own[i]) for i, one in enumerate(sources) for arm, own in texts.items()]
    return Texts(
        pd.DataFrame(rows, columns=["source", "arm", "output"]).set_index(["source", "arm"])
    )

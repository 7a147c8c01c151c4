"""What the notebooks use beside the library's public names and `simor_lib.datasets`."""

import fnmatch
import gc
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, TypeVar, get_args

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from simor_lib.base.errors import InputError
from simor_lib.base.progress import show_progress
from simor_lib.base.project import shipped
from simor_lib.batch import declared, drawn, executing
from simor_lib.experiments import one_run, plan, run_all, run_one
from simor_lib.parameters import cells
from simor_lib.parameters.folders import settled
from simor_lib.parameters.kept import kept_models, parameters_of
from simor_lib.parameters.params import (
    EXAMPLES,
    Params,
    RunParams,
    load_params,
    read_parameter_file,
)
from simor_lib.parameters.types import GeneratedData, RealData
from simor_lib.show.formats import Output, Prose, Sentence, Table, markdown_text, write
from simor_lib.show.style import Plot
from simor_lib.show.texts import Texts
from simor_lib.study.claims import Family, Term
from simor_lib.study.curves import is_rising

__all__ = ["Family", "Prose", "Sentence", "Term", "Texts", "declared", "drawn", "executing"]
__all__ += ["is_rising", "kept_models", "markdown_text", "one_run", "plan", "run_all", "run_one"]
__all__ += ["picture", "published", "save", "show", "start", "table", "with_spread"]

About = Literal["papers", "one run", "your data", "targets", "estimator"]
Saved = TypeVar("Saved", bound=Output | None)
SAVED: dict[str, Output | None] = {}  # by name, since the notebook started


def _load(about: About, given: Mapping[str, Any]) -> Params:
    params = load_params(given, RunParams if about == "one run" else Params)
    if about == "your data" and not params.your_pairs:
        params = load_params({**given, "your_example": EXAMPLES[0]}, Params)
    elif about == "targets" and not params.target_data:
        usual = get_args(GeneratedData if params.profile in ("demo", "tiny") else RealData)
        params = load_params({**given, "target_data": usual}, Params)
    elif about == "estimator" and not params.estimator_data:
        stored = read_parameter_file(shipped("params") / "estimator.yaml")
        asked = {"estimator_data": "lists"} if params.profile in ("demo", "tiny") else stored
        params = load_params(asked | {n: v for n, v in given.items() if v is not None}, Params)
    elif isinstance(params, RunParams) and params.trained:
        params = load_params({**given, **parameters_of(params)}, RunParams)
    if params.your_pairs and about != "your data":
        raise InputError("your_pairs and your_example are for the notebook 09_your_data")
    if params.target_data and about != "targets":
        raise InputError("target_data is for the notebook 10_which_target")
    if params.estimator_data and about != "estimator":
        raise InputError("estimator_data is for the notebook 11_estimator")
    if params.only != ("*",):
        plan(params)  # which refuses a pattern that fits no arm
    return settled(params, "draw" if params.draw_only else "run")


def start(namespace: dict[str, Any], about: About = "papers") -> Any:
    """Check a notebook's parameters, given its `globals()`, and give them as `params`.

    From then on, a parameter that any cell sets takes effect.
    """
    pd.set_option("display.max_colwidth", None, "display.html.use_mathjax", False)
    if "In" not in namespace:  # another notebook, or a command, is running these cells
        return namespace["params"]
    show_progress()
    SAVED.clear()
    gc.set_threshold(50_000)  # data is many small tuples, which the collector would scan often
    kind = RunParams if about == "one run" else Params
    params = _load(about, cells.given(namespace, kind.model_fields))
    watch = cells.ParameterWatch(namespace, kind, partial(_load, about))
    watch.say_what_has_no_effect()
    if shell := get_ipython():
        after = shell.events.callbacks["post_run_cell"]
        after[:] = [*(one for one in after if not isinstance(one, cells.ParameterWatch)), watch]
    return params


def save(item: Saved, name: str, params: Params) -> Saved:
    """Write a figure or a table to the study's folder, and give it back to be shown.

    None deletes it. Nothing is written while a notebook only looks at the project's own records.
    """
    if params.draw_only or not params.records_from or (params.figures_dir / "records").exists():
        for outdated in params.figures_dir.glob(f"{name}.*") if item is None else ():
            outdated.unlink()
        if item is not None:
            write(item, params.figures_dir / name)
    SAVED[name] = item
    return item


def show(*patterns: str) -> None:
    """Display what has been saved under these names, or under patterns such as "table1*"."""
    names = (name for pattern in patterns for name in sorted(fnmatch.filter(SAVED, pattern)))
    display(*(SAVED[name] for name in names))


def picture(figure: Figure, title: str, alt: str = "") -> Figure:
    """Title a figure of pyplot's or seaborn's, and give it words for those who cannot see it."""
    import matplotlib.pyplot as plt  # noqa: PLC0415  # the workers never need it

    plt.close(figure)
    figure.set_layout_engine("constrained")
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    figure.__class__ = Plot  # seaborn makes its own figures, and takes no class for them
    vars(figure)["alt"] = f"{title}. {alt}"
    return figure


def table(title: str, shown: Mapping[Any, pd.DataFrame], csv: pd.DataFrame, *notes: str) -> Table:
    """Make a table that people see as `shown`, a block for each caption, and programs as `csv`."""
    blocks = {
        str(name): block.astype(object).fillna("").reset_index() for name, block in shown.items()
    }
    return Table(title, blocks, notes, csv)


def with_spread(overview: pd.DataFrame, score: str, digits: int = 1) -> "pd.Series[str]":
    """Write a score of `Results.overview` as its mean ± its standard deviation over seeds."""
    both = overview.reindex(columns=[score, f"{score}_sd"]).to_numpy(float)
    texts = (" ± ".join(f"{v:,.{digits}f}" for v in row if not pd.isna(v)) for row in both)
    return pd.Series(list(texts), overview.index, str)


def published(what: str) -> "pd.Series[float]":
    """Read figures from the two papers, by the arm that each belongs to."""
    rows = pd.read_csv(shipped("params") / "published.csv", comment="#", index_col="arm")
    return rows.loc[rows["what"] == what, "value"]

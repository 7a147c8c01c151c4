"""A notebook's first cell: its parameters are read and checked, and later changes take effect."""

import gc
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython

from simor_lib.app import cells
from simor_lib.app.folders import settled
from simor_lib.app.kept import parameters_of
from simor_lib.app.looking import looks
from simor_lib.app.selection import select
from simor_lib.base.errors import InputError
from simor_lib.base.progress import log, show_progress
from simor_lib.papers.which.cases import asked
from simor_lib.parameters.params import EXAMPLES, Kind, Params, RunParams, load_params

Namespace = dict[str, Any]
Load = Callable[[Mapping[str, Any]], Kind]


class _Watch:
    """After each cell, a parameter that it has changed takes effect, or is said not to have."""

    def __init__(self, namespace: Namespace, kind: type[Params], load: Load[Params]) -> None:
        self.namespace, self.known, self.load = namespace, kind.model_fields, load
        self.given, self.said = self._as_given(), set[str]()

    def _as_given(self) -> dict[str, str]:
        own = cells.given(self.namespace, self.known).items()
        return {name: repr(value) for name, value in own if value is not None}

    def say_what_has_no_effect(self) -> None:
        now = set(cells.not_in_effect(self.namespace, self.known))
        for sentence in sorted(now - self.said):
            log.warning(sentence)
        self.said = now

    def __call__(self, _: object) -> None:
        before, self.given = self.given, self._as_given()
        self.say_what_has_no_effect()
        names = sorted({name for name, _ in before.items() ^ self.given.items()})
        if listed := ", ".join(f"{name} = {self.given.get(name)}" for name in names):
            try:
                self.namespace["params"] = self.load(cells.given(self.namespace, self.known))
                print(f"From the next cell on, {listed}. Run again what should use it.")
            except InputError as error:
                print(f"{listed} is not in effect. {error}")


def _start(namespace: Namespace, kind: type[Kind], load: Load[Kind]) -> Kind:
    show_progress()
    gc.set_threshold(50_000)  # data is many small tuples, which the collector would scan often
    params = load(cells.given(namespace, kind.model_fields))
    pd.set_option("display.max_colwidth", None)
    pd.set_option("display.html.use_mathjax", False)
    watch = _Watch(namespace, kind, load)
    watch.say_what_has_no_effect()
    if shell := get_ipython():
        after = shell.events.callbacks["post_run_cell"]
        after[:] = [*(one for one in after if not isinstance(one, _Watch)), watch]
    return params


def _of_the_papers(given: Mapping[str, Any], kind: type[Kind]) -> Kind:
    params = load_params(given, kind)
    if params.your_pairs:
        raise InputError("your_pairs and your_example are for the notebook 09_your_data")
    if params.target_data:
        raise InputError("target_data is for the notebook 10_which_target")
    select(params)
    return params


def _of_one_run(given: Mapping[str, Any]) -> RunParams:
    params = _of_the_papers(given, RunParams)
    if not params.trained:
        return params
    own = {name: value for name, value in given.items() if value is not None}
    return _of_the_papers(own | parameters_of(params), RunParams)


def _of_your_data(given: Mapping[str, Any]) -> Params:
    if not (params := load_params(given, Params)).your_pairs:
        params = load_params({**given, "your_example": EXAMPLES[0]}, Params)
    select(params)
    return settled(params, "run")


def start(namespace: Namespace) -> Params:
    """Check a notebook's parameters, given its `globals()`, and switch progress lines on."""
    return _start(namespace, Params, lambda given: settled(_of_the_papers(given, Params), "run"))


def _to_look_or_run(given: Mapping[str, Any]) -> Params:
    params = _of_the_papers(given, Params)
    return params if looks(params) else settled(params, "run")


def start_results(namespace: Namespace) -> Params:
    """As `start`, for the notebooks that only look, if the runs that they need are committed."""
    return _start(namespace, Params, _to_look_or_run)


def _of_the_targets(given: Mapping[str, Any]) -> Params:
    names = [case.name for case in asked(load_params(given, Params))]
    params = load_params({**given, "target_data": names}, Params)
    return params if looks(params) else settled(params, "run")


def start_targets(namespace: Namespace) -> Params:
    """As `start_results`, for the notebook that asks which target to train on."""
    return _start(namespace, Params, _of_the_targets)


def start_one_run(namespace: Namespace) -> RunParams:
    """As `start`, for the notebooks that also take `experiment`, `condition` and `seed`."""
    return _start(namespace, RunParams, _of_one_run)


def start_yours(namespace: Namespace) -> Params:
    """As `start`, for the notebook on a user's data. Given none, it takes the first example."""
    return _start(namespace, Params, _of_your_data)

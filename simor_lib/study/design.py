"""A study's arguments, checked, and the run that each arm and seed makes of them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

from simor_lib.base.checks import (
    MOST_TARGETS,
    Count,
    CountOrAuto,
    Positive,
    Seed,
    checked,
    explained,
)
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.progress import log
from simor_lib.base.storage import digest, slug
from simor_lib.base.user_code import name_of
from simor_lib.data.dataset import Data, subset
from simor_lib.engines import EngineName, require_supported
from simor_lib.metrics.metric import Metric, Scorer
from simor_lib.models.recipe import FIELDS, Recipe
from simor_lib.models.vocabulary import LengthLimit
from simor_lib.running.setup import Setup
from simor_lib.study.arms import Arm, TrainingSet
from simor_lib.study.augment import augmentation_of
from simor_lib.study.fitting import fitted
from simor_lib.study.folder import folder_name, read_records
from simor_lib.study.records import run_name
from simor_lib.study.rivals import RIVALS, RivalName, one_and_many
from simor_lib.study.runs import Run, added_metrics
from simor_lib.study.sizing import sized
from simor_lib.study.training import Training
from simor_lib.targets.draws import LazyPairs, draw_extra, draw_fresh

MOST_RUNS = 10_000


def require_few(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"{runs:,} runs are more than the {MOST_RUNS:,} that a study may have")


def _require_distinct(what: str, names: Iterable[object]) -> None:
    counts = Counter(names)
    if not counts:
        raise InputError(f"A study needs one {what} or more")
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"The {what} {twice[0]!r} is there twice.")


def _fit(data: Data, recipe: Recipe, new_texts: Sequence[str] = ()) -> Recipe:
    """With its length limit, if that follows the data."""
    if recipe.max_length or not (reach := fitted(data, recipe).reach):
        return recipe
    more = LengthLimit.enough_for(
        reach.vocabulary, map(len, map(reach.vocabulary.encode, new_texts))
    )
    return replace(recipe, max_length=max(reach.max_length, more.max_length))


def _have_same_pairs(*runs: Run) -> bool:
    """Row for row; or one has the rows as they are, and the other goes round each source's."""
    one, other = sorted((run.training.pairs for run in runs), key=len)
    if len(one) == len(other) and all(one[i] == other[i] for i in range(len(one))):
        return True
    if (
        isinstance(one, list)
        and isinstance(other, LazyPairs)
        and other.draw in (draw_extra, draw_fresh)
    ):
        rows, most = set(one), getattr(other, "factor", MOST_TARGETS)
        found = set()
        for pair in other.pairs:
            size, nth = other.forms.ways(pair)
            if size > most or not rows >= (
                forms := {Pair(pair.source, nth(n)) for n in range(size)}
            ):
                return False
            found |= forms
        return found == rows
    return False


class Design:
    @checked
    def __init__(
        self,
        name: str,
        data: Any,
        arms: list[Arm] | None = None,
        *,
        rivals: list[RivalName | Arm] | None = None,
        most_steps: CountOrAuto = "auto",
        trial_steps: Count = 0,
        train_size: Count = 0,
        recipe: Any = None,
        metrics: Any = (),
        seeds: list[Seed] = [1, 2, 3],  # noqa: B006
        beam: Positive = 1,
        engine: EngineName = "torch",
        group: str = "",
        settings: Mapping[str, Any] = {},
        setup: Any = None,
        **machine: Any,
    ) -> None:
        self._load = data if callable(data) else lambda: data
        self.is_lazy = callable(data)
        for field in sorted(machine.keys() & FIELDS.keys()):
            raise InputError(f"{field} belongs to the recipe: give recipe=Recipe({field}=…)")
        is_one = isinstance(metrics, str) or not isinstance(metrics, Iterable)
        self.name = name
        self.arms = one_and_many(self.data) if arms is None else arms
        self.rivals = [*RIVALS] * (arms is None) if rivals is None else rivals
        self.most_steps = 0 if most_steps == "auto" else int(most_steps)
        self.trial_steps, self.train_size = trial_steps, train_size
        self.metrics = [metrics] if is_one else list(metrics)
        self.recipe, self.seeds, self.beam, self.engine = recipe or Recipe(), seeds, beam, engine
        self.group, self.settings = group, settings
        if not isinstance(self.recipe, Recipe):
            raise InputError(f"recipe must be a Recipe, such as Recipe(steps=300), not {recipe!r}")
        with explained([*Setup.model_fields, "recipe", "metrics", "seeds", "beam", "engine"]):
            self.setup = setup or Setup.model_validate({"study_name": folder_name(name)} | machine)
        self.folder_is_chosen = bool(setup or "study_name" in machine)
        if not (setup or self.setup.study_name):
            raise InputError(f"A study's name needs a letter or a digit: {name!r}")
        self._check_arms()
        if not self.is_lazy:
            self._check()
        if len(trials := {len(arm.settings) or 1 for arm in self.arms}) > 1:
            words = "Some arms get %s trials and others %s, which favours the first"
            log.warning(words, max(trials), min(trials))

    @cached_property
    def data(self) -> Data:
        """If it was given as a function, that is called when the data is first needed."""
        if not isinstance(data := self._load(), Data):
            raise InputError(f"data must be a Data, not a {type(data).__name__}: give Data(…)")
        return data

    @property
    def declared(self) -> dict[str, str]:
        """Give a digest of what each arm's runs are made from, without reading the data.

        A function counts by its name and its arguments alone.
        """
        load = self._load
        source = [load.func, load.args, load.keywords] if isinstance(load, partial) else load
        shared = [source, self.recipe.stated(), self.metrics, self.beam, self.engine]
        shared += [self.train_size, self.trial_steps]
        described = {
            arm.name: [getattr(arm.targets, "key", arm.targets), arm.pairs, arm.recipe, arm.tuned]
            for arm in self.arms
        }
        as_text = partial(json.dumps, sort_keys=True, default=name_of)
        return {name: digest([as_text([shared, arm])]) for name, arm in described.items()}

    def _check_arms(self) -> list[Arm]:
        arms = [*self.arms, *(one for one in self.rivals if isinstance(one, Arm))]
        _require_distinct("seed", self.seeds)
        _require_distinct("arm", (slug(arm.name).casefold() for arm in arms if self.arms))
        require_few(len(arms) * len(self.seeds))
        return arms

    def _check(self) -> None:
        """Check the arms and seeds, as they now stand, against the data."""
        arms = self._check_arms()
        tried = (arm.at(values) for arm in arms for values in arm.settings or [{}])
        for recipe in (replace(self.recipe, **arm.recipe) for arm in tried):
            require_supported(recipe, self.engine, self.setup.precision, prefix=self.data.prefix)
        if self.rivals and not self._judged_by:
            raise InputError("Rivals need a validation split to be screened on: give rivals=[]")
        if any(arm.tuned for arm in arms):
            if self.rivals:
                raise InputError(
                    "An arm that lists values is tuned, and a rival is not. Give the rivals as "
                    f"arms, with the same lists, and set {self.data.prefix}rivals to []."
                )
            if not self._judged_by:
                raise InputError("An arm that lists values needs a validation split to be tuned on")
        if self.train_size and self.train_size > (held := len({p.source for p in self.data.train})):
            raise InputError(f"train_size is {self.train_size:,}, but there are {held:,} sources")

    def _require_own_files(self) -> None:
        """Another study's name may give the same names of files."""
        names = {
            slug(run_name(self.name, a.name, s)).casefold() for a in self.arms for s in self.seeds
        }
        for record in read_records(self.setup.figures_dir):
            is_alike = (
                folder_name(record.experiment).casefold() == folder_name(self.name).casefold()
            )
            if record.experiment != self.name and (
                is_alike or slug(record.name).casefold() in names
            ):
                raise InputError(
                    f"{self.setup.figures_dir} holds the study {record.experiment!r}, whose files "
                    f"{self.name!r} would replace. Give it another name."
                )

    def _require_distinct_arms(self, fields: dict[str, Any]) -> None:
        """A comparison of an arm with itself would read as a finding."""
        alike: dict[str, list[Arm]] = {}
        for arm in self.arms:
            recipes = (
                replace(self.recipe, **arm.recipe | values) for values in arm.settings or [{}]
            )
            alike.setdefault(repr([*recipes]), []).append(arm)
        for arms in (group for group in alike.values() if group[1:]):
            runs = self._runs([(arm, self.seeds[0]) for arm in arms], fields)
            for one, other in combinations(runs, 2):
                if _have_same_pairs(one, other):
                    raise InputError(
                        f"The arms {one.condition} and {other.condition} have the same pairs and "
                        "recipe. An arm with a name alone trains on every row; for one target for "
                        "each source, give it first_target()."
                    )

    @property
    def _sized_by(self) -> Data:
        """As much data as each run trains on."""
        return subset(self.data, self.train_size, 0)

    @property
    def _judged_by(self) -> tuple[str, str] | None:
        """The split and the metric that pilot runs are scored on."""
        chosen = self.data.keep_best
        return chosen if chosen and chosen[0] in self.data.splits else None

    def _runs(self, wanted: Sequence[tuple[Arm, int]], fields: dict[str, Any]) -> Iterator[Run]:
        """`fields` fill in what the recipe leaves to the data."""
        changes = {arm: augmentation_of(arm) for arm in dict(wanted)}
        methods: dict[Arm, TrainingSet] = {}
        added = added_metrics(self.data, self.metrics)
        usual = _fit(self.data, replace(self.recipe, **fields))
        declared = self.declared if self.is_lazy else {}
        for arm, seed in wanted:
            recipe = sized(self._sized_by, self.recipe, arm.recipe, fields)
            data = fitted(self.data, recipe).data
            made = changes[arm].make(subset(data, self.train_size, seed), recipe, seed)
            if self.train_size and made.method:  # the same for all seeds, whatever their pairs
                if arm not in methods:
                    methods[arm] = changes[arm].make(subset(data, self.train_size, 0), recipe, 0)
                made = replace(made, method=methods[arm].method)
            run = self._run(arm, data, recipe, made, seed, added, asdict(usual))
            yield replace(run, declared=declared.get(arm.name, ""))

    def _run(
        self,
        arm: Arm,
        data: Data,
        recipe: Recipe,
        made: TrainingSet,
        seed: int,
        added: list[Metric],
        usual: dict[str, Any],
    ) -> Run:
        if recipe.model == "triples" and made.read_back is str and data.kind.name != "triples":
            raise InputError(
                f"model 'triples' writes its triples in any order. Set {data.prefix}forms to "
                "'triples', so that any order is scored as right."
            )
        recipe = _fit(self.data, recipe, made.new_texts)
        vocabulary = made.vocabulary or data.vocabulary
        if made.new_texts and (recipe.vocabulary == "word" or not recipe.lossless):
            vocabulary = [*vocabulary, *(Pair("", text) for text in made.new_texts)]
        is_usual = vocabulary is data.vocabulary
        # A model's own curve holds only what is part of its identity, or can never change.
        keeper = data.keep_best and data.keep_best[1]
        fixed = [metric for metric in data.curve_metrics if not metric.id or metric.name == keeper]
        ids = {metric.name: metric.id for metric in data.metrics if metric.id}
        ids |= {metric.name: metric.id for metric in added}
        names = [one.name for one in self.arms]
        stated = {"train_size": self.train_size, "metrics": ids}
        return Run(
            experiment=self.name,
            condition=arm.name,
            data=data.name or self.name,
            group=self.group,
            levels=dict(arm.levels or {"arm": [*names, arm.name].index(arm.name)}),
            data_digest=data.digest,
            settings={**data.settings, **self.settings, **{n: v for n, v in stated.items() if v}},
            facts={**made.facts, **data.facts},
            method=made.method,
            changed=[name for name, value in asdict(recipe).items() if value != usual[name]],
            training=Training(
                name=f"{self.name}/{arm.name}",
                runs_dir=self.setup.runs_dir,
                engine=self.engine,
                recipe=recipe,
                prefix=data.prefix,
                seed=seed,
                pairs=made.pairs,
                pairs_digest=made.digest,
                vocabulary_pairs=vocabulary,
                vocabulary_digest=data.vocabulary_digest if is_usual else digest(vocabulary),
                monitors=data.curves,
                scorer=Scorer(fixed, made.read_back),
                keep_best=data.keep_best,
                stop_at=data.stop_at,
            ),
            tests=data.splits,
            scorer=Scorer([*data.metrics, *added], made.read_back),
            curve_metrics=[*data.curve_metrics, *added],
            beam=self.beam,
        )

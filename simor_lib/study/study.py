"""`Study`: several ways to train on one data set, at equal effort, compared over seeds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path

from simor_lib.base.errors import InputError, interruptible
from simor_lib.base.progress import duration, log, show_progress
from simor_lib.base.storage import digest
from simor_lib.models.recipe import AUTO_FIELDS
from simor_lib.running.estimate import Trial, seconds_for
from simor_lib.running.setup import Setup
from simor_lib.running.workers import warm_up
from simor_lib.show.formats import listed
from simor_lib.study import tuning
from simor_lib.study.arms import Arm
from simor_lib.study.choices import Choices, read_choices
from simor_lib.study.design import Design
from simor_lib.study.fitting import fitted
from simor_lib.study.folder import is_committed, read_records, retire, study_lock
from simor_lib.study.frames import write_frames
from simor_lib.study.preview import Preview, preview
from simor_lib.study.records import Record
from simor_lib.study.results import Results
from simor_lib.study.rivals import rivals_of
from simor_lib.study.runner import by_id, finish, gather, jobs_for
from simor_lib.study.runs import Run
from simor_lib.study.sizing import sizes

Seeds = Callable[[str], Sequence[int]]


def _trials_left(
    choices: Choices, candidates: Sequence[tuning.Candidate], seeds_of: Seeds | None
) -> list[Run]:
    left = tuning.left(choices, candidates)
    return [one.run for one in left if not seeds_of or seeds_of(one.arm)]


class Study(Design):
    """Each arm is trained with each seed, and scored by the data's metrics and by `metrics`.

    - `data` is a `Data`, or a function that gives one when it is needed.
    - Without `arms`, `plain` has one target for each source, and `extra` has `many_targets()`.
    - `rivals` are arms, or [built-in ones](method.md#rivals). Without `arms`, all those are tried.
    - `most_steps` caps [the steps](method.md#model-size-and-steps). `trial_steps` shortens tuning.
    - `train_size` has each seed draw so many training sources, the same for all arms.
    - `group` names the runs that are shown side by side, and they must share their `settings`.
    - `out_dir`, `device`, `workers` and [the like](parameters.md#the-study) say where work is done.
      `setup` takes those from a notebook's `params`.
    """

    def __repr__(self) -> str:
        return (
            f"<Study {self.name}: {', '.join(arm.name for arm in self.arms)}; seeds {self.seeds}>"
        )

    def _warm_up(self) -> None:
        """Let the workers import torch while this process plans, if the study is yet to run."""
        if self.setup.cluster == "local" and not any(self.setup.figures_dir.glob("records/*")):
            warm_up()

    def _rivals(self) -> list[Arm]:
        if not self.rivals:
            return []
        data = fitted(self.data, self.recipe).data
        return rivals_of(self.rivals, self.arms, data, self.recipe)

    @property
    def _pilot_seed(self) -> int:
        return next(seed for seed in count(tuning.SEED) if seed not in self.seeds)

    def _candidates(self, choices: Choices, steps: int = 0) -> list[tuning.Candidate]:
        """Their seed is their own, so that the winner's luck does not count in the results."""
        settings = [(arm, values) for arm in self.arms for values in arm.settings]
        if not (settings and self._judged_by):
            return []
        short = {"steps": self.trial_steps or steps} if self.trial_steps or steps else {}
        arms = (
            a.at(short | values, f"{a.name}, {tuning.in_words(values)}") for a, values in settings
        )
        runs = self._runs([(arm, self._pilot_seed) for arm in arms], choices.recipe)
        return [
            tuning.Candidate(arm.name, values, tuning.as_pilot(run, *self._judged_by))
            for (arm, values), run in zip(settings, runs, strict=True)
        ]

    def _pilots(self, arms: Sequence[Arm], choices: Choices, steps: int = 0) -> list[Run]:
        """Without rivals they have the first seed, so that no training is lost."""
        seed = self._pilot_seed if self.rivals else self.seeds[0]
        fields = choices.recipe | ({"steps": steps} if steps else {})
        runs = self._runs([(arm, seed) for arm in arms], fields)
        return [tuning.as_pilot(run, *self._judged_by) for run in runs] if self._judged_by else []

    @property
    def choices(self) -> Choices:
        """What is settled: the `recipe`, the steps `tried`, the `best` rival, `tuned` values."""
        self._check()
        data, recipe = self.data, self.recipe
        found = Choices("", {}, 0, [recipe.steps])
        if not all(getattr(recipe, name) for name in AUTO_FIELDS):
            curves = [split.digest for split in data.curves.values()]
            given = [recipe.stated(), self.most_steps, self.engine]
            given += [self.train_size] * bool(self.train_size)
            asked = digest([data.digest, curves, data.keep_best, given])
            fields, most = sizes(self._sized_by, recipe, self.most_steps)
            grows = self._judged_by and fields["steps"] < most
            found = Choices(asked, fields, most, [] if grows else [fields["steps"]])
        stored = read_choices(self.setup.figures_dir, self.name)
        if not stored or stored.asked != found.asked:
            return found
        found = replace(found, recipe=stored.recipe, tried=stored.tried) if stored.asked else found
        found = tuning.with_trials(found, stored.trials, self._candidates(found))
        rivals = self._rivals() if stored.best else []
        entrants = self._pilots([self.arms[0], *rivals], found) if rivals else []
        return stored if stored.screening == tuning.identity(entrants) else found

    @property
    def is_settled(self) -> bool:
        """Whether no pilot run is left to do."""
        return self._is_settled_for(None)

    def _is_settled_for(self, seeds_of: Seeds | None) -> bool:
        choices = self.choices
        asked = (arm for arm in self.arms if arm.tuned and (not seeds_of or seeds_of(arm.name)))
        is_tuned = all(arm.name in choices.tuned for arm in asked)
        return bool(choices.tried and is_tuned and (choices.best or not self._rivals()))

    def choose(self, seeds_of: Seeds | None = None) -> Choices:
        """Do the pilot runs that settle the steps, the tuning and the rival. Store the choices.

        `seeds_of` gives the seeds for an arm's name. An arm that it gives none is not tuned.
        """
        self._require_own_files()
        self._require_distinct_arms(self.choices.recipe)
        choices, rivals, folder = self.choices, self._rivals(), self.setup.figures_dir
        if rivals and not choices.best:
            self.first_runs()  # so that an arm that cannot be made is refused before any training
        if not choices.tried:
            pilots = partial(self._pilots, [*self.arms, *rivals], choices)
            choices = tuning.grown(choices, pilots, self.setup)
            choices.write(folder, self.name)
        if rivals and not choices.best:
            entrants = self._pilots([self.arms[0], *rivals], choices)
            choices = tuning.screened(choices, entrants, self.setup)
        candidates = self._candidates(choices)
        if undone := _trials_left(choices, candidates, seeds_of):
            try:
                tuning.records(undone, self.setup)
            finally:  # so that a study that is stopped can go on without runs/
                choices = tuning.with_finished(choices, candidates)
                choices.write(folder, self.name)
            tuned = (arm for arm in self.arms if arm.name in choices.tuned)
            log.info("%s", " ".join(tuning.note(arm, choices) for arm in tuned))
        if (stored := read_choices(folder, self.name)) != choices and (
            stored or choices.asked or choices.best
        ):
            choices.write(folder, self.name)
        return choices

    def time_left(self, seeds_of: Seeds | None = None) -> str:
        """Estimate the time on this machine, from a short trial."""
        self._warm_up()
        choices, rivals = self.choices, self._rivals()
        screened = [self.arms[0], *rivals] if rivals and not choices.best else []
        piloted = screened if choices.tried else [*self.arms, *rivals] * bool(rivals)
        first, most = choices.recipe.get("steps", 0), choices.most_steps * (not choices.tried)
        arms, trials, ends = self._final_arms(choices), dict[object, Trial](), []
        seeds = seeds_of or (lambda _: self.seeds)
        for steps, more in ((first, []), (most or first, screened[1:2])):
            fields = choices.recipe | ({"steps": steps} if steps else {})
            final = self._runs([(a, s) for a in (*arms, *more) for s in seeds(a.name)], fields)
            finished = by_id([self.setup.figures_dir])
            tried = _trials_left(choices, self._candidates(choices, steps), seeds_of)
            pilots = [*self._pilots(piloted, choices, steps), *tried]
            left = pilots, (run for run in final if run.id not in finished)
            seconds = seconds_for(
                [jobs_for(runs, trials) for runs in left], self.engine, self.setup
            )
            if isinstance(seconds, str):
                return f"unknown, as a trial failed: {seconds}"
            ends.append(seconds)
        return f"about {' to '.join(dict.fromkeys(map(duration, ends)))}" if ends[1] else "none"

    @interruptible()
    def preview(self) -> Preview:
        """Show what was read and how long it would take, as `facts`, with each arm's `examples`."""
        self._warm_up()
        self._require_distinct_arms(self.choices.recipe)
        choices, rivals, seeds = self.choices, self._rivals(), self.seeds
        arms = self._final_arms(choices)
        plan = {"Arms": f"{listed(arm.name for arm in arms)}; seeds {listed(map(str, seeds))}."}
        if rivals:
            fate = f"The best joins the arms if it beats {arms[0].name} on validation."
            fate = f"On validation, {choices.best} came first." if choices.best else fate
            plan["Rivals"] = f"{listed(arm.name for arm in rivals)}. {fate}"
        if tuned := [arm for arm in self.arms if arm.tuned]:
            plan["Tuning"] = " ".join(tuning.note(arm, choices) for arm in tuned)
        if self.train_size:
            plan["Subsets"] = f"Each seed draws {self.train_size:,} of the training sources."
        if self.setup.cluster == "local":
            plan["Time left here"] = f"{self.time_left()}."
        return preview(fitted(self.data, self.recipe).data, self.first_runs(), choices, plan)

    @interruptible()
    def run(self) -> Results:
        """Do whatever is left to do, and give `Results`. An interrupted study resumes."""
        show_progress()
        folder = self.setup.figures_dir
        if not self.folder_is_chosen and is_committed(folder):
            raise InputError(
                f"{folder} holds committed results. Give the study another name or out_dir, or "
                f"set study_name={folder.name!r} to change them."
            )
        self._warm_up()
        return run_studies({self: None}, self.setup)

    @property
    def arm_names(self) -> list[str]:
        """With the rival that the last screening chose. This reads no data."""
        names = [arm.name for arm in self.arms]
        rivals = [getattr(rival, "name", rival) for rival in self.rivals]
        stored = read_choices(self.setup.figures_dir, self.name) if rivals else None
        return names + ([stored.best] if stored and stored.best in {*rivals} - {*names} else [])

    def retire_other_arms(self) -> None:
        """So that the stored answer is that of the last run. One arm alone only adds to a study."""
        names = {arm.name for arm in self._final_arms(self.choices)}

        def is_other(old: Record) -> bool:
            is_ours = (old.experiment, old.group) == (self.name, self.group)
            return (
                is_ours
                and old.condition not in names
                and (len(names) > 1 or old.model_id in models)
            )

        models = {r.model_id for r in read_records(self.setup.figures_dir) if r.condition in names}
        if gone := retire(is_other, self.setup.figures_dir, self.setup.runs_dir):
            arms = listed(record.condition for record in gone)
            log.info("No longer in the study: %s. The records are kept in runs/records/.", arms)

    def _tuned_arms(self, choices: Choices) -> list[Arm]:
        return [arm.at(choices.tuned.get(arm.name, {})) for arm in self.arms]

    def _final_arms(self, choices: Choices) -> list[Arm]:
        rivals = self._rivals() if choices.best else []
        return [*self._tuned_arms(choices), *(arm for arm in rivals if arm.name == choices.best)]

    def runs(self, wanted: Iterable[tuple[str, int]] | None = None) -> Iterator[Run]:
        """Plan a run for each arm and seed, or for those that are wanted. Nothing is trained."""
        choices = self.choices
        arms = {arm.name: arm for arm in self._final_arms(choices)}
        every = ((name, seed) for seed, name in product(self.seeds, arms))
        named = every if wanted is None else wanted
        return self._runs([(arms[name], s) for name, s in named if name in arms], choices.recipe)

    def first_runs(self) -> list[Run]:
        """Plan the first seed's run of each arm and each rival."""
        choices = self.choices
        arms = [*self._tuned_arms(choices), *self._rivals()]
        return list(self._runs([(arm, self.seeds[0]) for arm in arms], choices.recipe))


def run_studies(
    wanted: Mapping[Study, Seeds | None],
    setup: Setup,
    also_in: Sequence[Path] = (),
    estimate: bool = False,
) -> Results:
    """Do the studies' pilot runs, and then all their other runs in one pool or one Slurm array.

    Each study has a function from an arm's name to its seeds, or None for its own seeds.
    `also_in` names further folders whose records count as finished runs.
    """
    runs: list[Run] = []
    # A notebook's study with a group is a part of an experiment, whose other arms stay.
    whole = [study for study, seeds_of in wanted.items() if not (seeds_of and study.group)]
    for study, seeds_of in wanted.items():
        is_settled = study._is_settled_for(seeds_of)
        if estimate and setup.cluster == "local" and not is_settled:
            time = study.time_left(seeds_of)
            log.info("With its pilot runs, the time for %s is %s", study.name, time)
        if study in whole or not is_settled:
            study.choose(seeds_of)
        named = seeds_of and [(arm, seed) for arm in study.arm_names for seed in seeds_of(arm)]
        runs += study.runs(named)
    records = finish(runs, setup, also_in, estimate)
    with study_lock(setup.runs_dir):
        gather(runs, setup, also_in)  # again, as another process's may have taken their place
        for study in whole:
            study.retire_other_arms()
        write_frames(read_records(setup.figures_dir), setup.figures_dir)
    chosen = {study.name: study.choices for study in wanted}
    data = next(iter(wanted)).data if len(wanted) == 1 else None
    return Results(records, setup.runs_dir, runs, data, chosen)

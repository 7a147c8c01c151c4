"""A model to be trained: its identity, its folder, and its curve."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from platform import python_version
from typing import Any

from filelock import FileLock
from safetensors import SafetensorError, safe_open

from simor_lib.base.errors import InputError, batch_advice, if_memory_runs_out
from simor_lib.base.machine import provenance
from simor_lib.base.pairs import Pair, Split, TrainingPairs
from simor_lib.base.storage import SCRATCH, digest, parse_stored, read_stored, slug, write_stored
from simor_lib.engines import (
    CHECKPOINT,
    ENDED,
    REVISIONS,
    STABLE,
    AnyEngine,
    EngineName,
    Notes,
    Translator,
    copy_training,
    engine_for,
    get_engine,
)
from simor_lib.engines.installed import OPENNMT
from simor_lib.metrics.built_in import headline
from simor_lib.metrics.metric import Metric, Scorer
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.running.estimate import Job, TrainingTrial, Trial, training_job
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import Task
from simor_lib.show.live import Point

LIBRARIES = ("simor", "torch", "numpy", "sentencepiece", "sacrebleu")
ENGINES_LIBRARIES = {"opennmt": [OPENNMT], "pretrained": ["transformers", "peft"]}
RESULT = "training.json"
PAST_THE_GOAL = 3  # validations in a row, so that their moving average is past it too
KEPT_OUTPUTS = 20_000  # of a training's validations; past that, only every so many are kept


def library_versions(engine: AnyEngine) -> dict[str, str]:
    names = [*LIBRARIES, *ENGINES_LIBRARIES.get(engine, [])]
    return {"python": python_version(), **{name: version(name) for name in names}}


def model_folders(runs_dir: Path, model_id: str) -> list[Path]:
    """Under whichever name it was trained. A finished one comes first."""
    found = runs_dir.glob(f"*-{model_id}")
    return sorted(found, key=lambda folder: (not (folder / RESULT).exists(), folder.name))


@dataclass(frozen=True, repr=False)
class Training:
    name: str
    runs_dir: Path
    engine: EngineName
    recipe: Recipe
    prefix: str  # of the parameters that the recipe comes from
    seed: int
    pairs: TrainingPairs
    pairs_digest: str  # given, since pairs that are made on demand are too many to read
    vocabulary_pairs: Sequence[Pair]
    vocabulary_digest: str  # given, since many trainings share those pairs
    monitors: dict[str, Split]  # decoded greedily and scored at each validation
    scorer: Scorer
    keep_best: tuple[str, str] | None  # the monitor and metric that pick the model; or the last
    stop_at: tuple[str, str, float] | None = None  # a monitor, a metric that rises, and its goal

    @property
    def _keeper(self) -> Metric | None:
        name = self.keep_best and self.keep_best[1]
        return next((metric for metric in self.scorer.metrics if metric.name == name), None)

    @property
    def _engine(self) -> AnyEngine:
        return engine_for(self.recipe, self.engine)

    @cached_property
    def stated(self) -> dict[str, Any]:
        """The recipe, for ids and records."""
        return self.recipe.identity()

    @cached_property
    def id(self) -> str:
        return self._digest(self.stated)

    @cached_property
    def _stable_name(self) -> str:
        """Shared by the trainings that differ in their steps alone."""
        return f"{STABLE}-{self._digest(self.stated | {'steps': None})}"

    def _digest(self, recipe: dict[str, Any]) -> str:
        engine = [self._engine, REVISIONS[self._engine]]
        monitors = {name: split.digest for name, split in self.monitors.items()}
        data = [self.pairs_digest, self.vocabulary_digest, monitors]
        made_from = [self._keeper.id] if self._keeper and self._keeper.id else []
        kept = self.keep_best and [*self.keep_best, *made_from]
        return digest([engine, recipe, self.seed, data, kept, *(self.stop_at or ())])

    @property
    def folder(self) -> Path:
        """A name is no part of a model, so one that was trained under another name is used."""
        named = self.runs_dir / f"{slug(self.name)}-seed{self.seed}-{self.id}"
        return named if named.exists() else next(iter(model_folders(self.runs_dir, self.id)), named)

    @property
    def result_path(self) -> Path:
        return self.folder / RESULT

    @property
    def is_done(self) -> bool:
        return self.result_path.exists()

    def _head_start(self) -> Path | None:
        """The latest stored state of another training that this one would pass through."""
        if self.recipe.schedule != "wsd":
            return None
        found = self.runs_dir.glob(f"*/{self._stable_name}-*/{CHECKPOINT}")
        steps = {int(path.parent.name.rpartition("-")[2]): path.parent for path in found}
        return steps.get(max((s for s in steps if s <= self.recipe.stable_steps), default=0))

    def so_far(self) -> tuple[int, list[Point]]:
        """The steps and the curve up to the last checkpoint. Resuming reports a damaged one."""
        try:
            if self.is_done:
                curve = read_stored(self.result_path, "training")["curve"]
                return self.recipe.steps, list(map(tuple, curve))
            folder = self.folder
            if not (folder / CHECKPOINT).exists():
                folder = self._head_start() or folder
            with safe_open(folder / CHECKPOINT, "np") as file:
                fields = parse_stored(file.metadata()["text"], "checkpoint", self.folder)
            return fields["state"]["step"], list(map(tuple, fields["notes"]["curve"]))
        except (OSError, SafetensorError, InputError, KeyError, TypeError):
            return 0, []

    def progress(self) -> tuple[int, int, list[Point]]:
        """The steps that are done, all its steps, and the curves of its loss and main score."""
        steps, curve = self.so_far()
        metric = headline({}, {point[2] for point in curve})
        wanted = self.keep_best or (next(iter(self.monitors), ""), metric)
        shown = (wanted, ("train", "loss"))
        return steps, self.recipe.steps, [point for point in curve if point[1:3] in shown]

    def task(self, setup: Setup) -> Task:
        work = partial(self.train, setup.hardware)
        return setup.task(self.name, work, self.result_path, self.progress)

    def trial(self) -> TrainingTrial:
        return TrainingTrial.on(self.engine, self.recipe, self.prefix, self.pairs)

    def job_left(self, trial: Trial) -> Job:
        monitored = sum(len(split.sources) for split in self.monitors.values())
        whole = training_job(trial, self.recipe, monitored)
        steps = whole.steps - self.so_far()[0]
        return Job(trial, steps, whole.pairs * steps / whole.steps)

    def train(self, hardware: Hardware) -> dict[str, Any]:
        """Train, or go on training, and return the curve with what else was measured."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            if not self.is_done:
                for scratch in self.folder.glob(SCRATCH):  # of a process that was killed
                    scratch.unlink()
                is_new = all(path.name.startswith("lock") for path in self.folder.iterdir())
                if is_new and (earlier := self._head_start()):
                    copy_training(earlier, self.folder)
                measured = self._train(hardware)
                named = self.folder / f"{self._stable_name}-{self.recipe.branch_step}"
                if (self.folder / STABLE).exists() and not named.exists():
                    (self.folder / STABLE).rename(named)
                write_stored(self.result_path, "training", measured)
            (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return read_stored(self.result_path, "training")

    def translator(self, hardware: Hardware) -> Translator:
        self.train(hardware)
        return get_engine(self._engine).load(self.folder, hardware)

    def _values(
        self, scorer: Scorer, outputs: dict[str, list[str]]
    ) -> dict[tuple[str, str], float]:
        return {
            (name, metric): value
            for name, split in self.monitors.items()
            for metric, value in scorer(outputs[name], split).values.items()
        }

    def rescored(self, scorer: Scorer) -> Iterator[Point]:
        """The curve of other metrics, from the outputs that the validations left."""
        for path in self.folder.glob("validation-*.json") if scorer.metrics else ():
            values = self._values(scorer, read_stored(path, "predictions"))
            step = int(path.stem.removeprefix("validation-"))
            yield from ((step, *key, round(value, 4)) for key, value in values.items())

    def _keeps_outputs(self, step: int, outputs: int) -> bool:
        """With `wsd` they thin out as it goes on, so that trainings of any length keep the same."""
        every, steps = self.recipe.validate_every, self.recipe.steps
        validations = (step if self.recipe.schedule == "wsd" else steps) // every
        return step % (every * (validations * outputs // KEPT_OUTPUTS + 1)) == 0 or step == steps

    def _is_past_goal(self, curve: Sequence[Point]) -> bool:
        if not self.stop_at:
            return False
        split, metric, goal = self.stop_at
        last = [value for _, *key, value in curve if key == [split, metric]][-PAST_THE_GOAL:]
        return len(last) == PAST_THE_GOAL and min(last) >= goal

    def _train(self, hardware: Hardware) -> dict[str, Any]:
        if self.recipe.identity() != self.stated:
            raise InputError(f"The model {self.recipe.model!r} has changed since the study began")
        origin = provenance()  # now, as a checkout may move on while this trains
        notes: Notes = {"curve": [], "kept_step": 0, "kept_value": None, "seconds": 0.0}
        counted_to = time.monotonic()
        sources = [text for split in self.monitors.values() for text in split.sources]
        sign = -1 if self._keeper and self._keeper.lower_is_better else 1

        def validate(step: int, loss: float, translator: Translator) -> bool:
            nonlocal counted_to
            values = {("train", "loss"): loss}
            with if_memory_runs_out(f"lower {self.prefix}max_length"):
                outputs = iter(translator.translate(sources, beam=1))
            found = {n: list(islice(outputs, len(s.sources))) for n, s in self.monitors.items()}
            if self._keeps_outputs(step, len(sources)):
                write_stored(self.folder / f"validation-{step}.json", "predictions", found)
            values |= self._values(self.scorer, found)
            notes["curve"] += [(step, *key, round(value, 4)) for key, value in values.items()]
            if self._is_past_goal(notes["curve"]):
                notes[ENDED] = True
            value = sign * values[self.keep_best] if self.keep_best else step
            if notes["kept_value"] is None or value >= notes["kept_value"]:  # a tie: the latest
                notes.update(kept_step=step, kept_value=value)
            notes["seconds"] += time.monotonic() - counted_to
            counted_to = time.monotonic()
            return notes["kept_step"] == step

        texts = (text for pair in self.vocabulary_pairs for text in pair)
        with if_memory_runs_out(batch_advice(self.prefix)):
            log = get_engine(self._engine).train(
                self.pairs, texts, self.recipe, self.seed, validate, self.folder, hardware, notes
            )
        return {
            **origin,
            "device": log.device,
            "threads": hardware.threads,
            "versions": library_versions(self._engine),
            "seconds": round(notes["seconds"], 1),
            "kept_step": notes["kept_step"],
            "counts": log.counts,
            "curve": notes["curve"],
        }

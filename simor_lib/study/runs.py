"""One run: a model is trained, decodes its test sets, is scored, and leaves a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from simor_lib.base.errors import InputError, if_memory_runs_out
from simor_lib.base.pairs import Split
from simor_lib.base.storage import digest, read_stored, write_stored
from simor_lib.data.dataset import Data
from simor_lib.engines import REVISIONS
from simor_lib.engines.trained import TrainedRun
from simor_lib.metrics.built_in import valid
from simor_lib.metrics.distribution import DistributionMetric, is_of_distribution
from simor_lib.metrics.metric import Ask, Metric, Scorer
from simor_lib.models.recipe import Hardware
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import Task
from simor_lib.study.records import Record, Score, as_record, read_record, record_path, run_name
from simor_lib.study.training import Training


def references_digest(splits: dict[str, Split]) -> str:
    return digest((name, split.digest) for name, split in splits.items())


def added_metrics(data: Data, asked: Sequence[Any]) -> list[Metric]:
    """Make the metrics that a study adds to the data's. Those of the distribution come last."""
    right = next((one for one in data.metrics if one.name == "valid"), valid(data.forms))
    names = dict.fromkeys(filter(is_of_distribution, asked))
    others = [one for one in asked if not is_of_distribution(one)]
    return data.added_metrics([*others, *(DistributionMetric(n, data.forms, right) for n in names)])


@dataclass(frozen=True, repr=False)
class Run:
    """Fields that a `Record` also has are explained there.

    The model has an identity of its own, so new test references or another beam reuse it.
    """

    experiment: str
    condition: str
    data: str
    group: str
    levels: dict[str, Any]
    data_digest: str
    settings: dict[str, Any]  # the group's parameters, beyond the recipe and the beam
    facts: dict[str, float]
    method: str
    changed: list[str]
    training: Training
    tests: dict[str, Split]
    scorer: Scorer
    curve_metrics: list[Metric]  # more than the model's own curve may hold
    beam: int
    declared: str = ""

    def __post_init__(self) -> None:
        for metric in (one for one in self.scorer.metrics if isinstance(one, DistributionMetric)):
            refusal = f"Arm {self.condition} cannot be scored by {metric.name}"
            if self.training.recipe.model == "triples":
                raise InputError(f"{refusal}: model 'triples' has no distribution over texts")
            if metric.is_in_nats and self.scorer.read_back is not str:
                raise InputError(f"{refusal}: it writes its targets in another way than the data")

    def __repr__(self) -> str:
        return f"<Run {self.name}>"

    @property
    def name(self) -> str:
        return run_name(self.experiment, self.condition, self.training.seed)

    @property
    def parameters(self) -> dict[str, Any]:
        return {**self.training.stated, "beam": self.beam, **self.settings}

    @property
    def references_digest(self) -> str:
        return references_digest(self.tests)

    @cached_property
    def id(self) -> str:
        data = [self.data_digest, self.references_digest]
        return digest([self.name, self.training.id, data, self.parameters])

    @property
    def record_path(self) -> Path:
        return record_path(self.training.runs_dir, self.id)

    def record(self) -> Record | None:
        """The record, if the run is finished."""
        return read_record(self.record_path) if self.record_path.exists() else None

    @property
    def _predictions_path(self) -> Path:
        asked = digest([self.beam, {name: split.sources for name, split in self.tests.items()}])
        # A folder may also hold them under the run's id.
        by_run, path = (
            self.training.folder / f"predictions-{key}.json" for key in (self.id, asked)
        )
        return by_run if by_run.exists() else path

    def predictions(self, hardware: Hardware) -> dict[str, list[str]]:
        """The kept model's output for each test set. Trains and decodes if need be."""
        if not (path := self._predictions_path).exists():
            translator = self.training.translator(hardware)
            prefix = self.training.prefix
            decode = cache(translator.translate)  # two sets may differ in their references alone
            with if_memory_runs_out(f"lower {prefix}beam or {prefix}max_length"):
                outputs = {
                    name: decode(tuple(split.sources), self.beam)
                    for name, split in self.tests.items()
                }
            write_stored(path, "predictions", outputs)
        return read_stored(path, "predictions")

    def _asker(self, hardware: Hardware) -> Ask:
        """The model's answers are stored, and it is loaded only for a question that is new."""
        model = cache(lambda: TrainedRun(self.training.translator(hardware)))

        def ask(method: str, *arguments: Any) -> list[Any]:
            path = self.training.folder / f"{method}-{digest(arguments)}.json"
            if not path.exists():
                seed = [self.training.seed] * (method == "sample")
                with if_memory_runs_out(f"lower {self.training.prefix}max_length"):
                    outputs = getattr(model(), method)(*arguments, *seed)
                write_stored(path, "predictions", {"outputs": outputs})
            return read_stored(path, "predictions")["outputs"]

        return ask

    def task(self, setup: Setup) -> Task:
        work = partial(self.finish, setup.hardware)
        return setup.task(self.name, work, self.record_path, self.training.progress)

    def finish(self, hardware: Hardware) -> Record:
        """Do whatever is left to do, and return the record."""
        path = self.record_path
        if not path.exists():
            self.training.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.training.folder / f"lock-{self.id}"):
                if not path.exists():
                    self._evaluate(hardware).write(path)
        return read_record(path)

    def rescored(self, record: Record) -> Record:
        """A user's function may read a file, or a setting, that is not as it was then or there."""
        users = [metric for metric in self.scorer.metrics if metric.calls_users_code]
        if not (users and self._predictions_path.exists()):
            return record
        if {*self._scores(replace(self.scorer, metrics=users), Hardware())} <= {*record.scores}:
            return record
        self._evaluate(Hardware()).write(self.record_path)
        return read_record(self.record_path)

    def _scores(self, scorer: Scorer, hardware: Hardware) -> Iterator[Score]:
        ask = self._asker(hardware)
        for name, outputs in self.predictions(hardware).items():
            found = scorer(outputs, self.tests[name], ask)
            for metric, value in found.values.items():
                yield Score.of(name, metric, value, found.signatures[metric], found.items[metric])

    def _evaluate(self, hardware: Hardware) -> Record:
        scores = list(self._scores(self.scorer, hardware))
        shared = ["experiment", "condition", "data", "group", "levels", "data_digest"]
        shared += ["references_digest", "parameters", "facts", "method", "changed", "declared"]
        trained = self.training.train(hardware)
        held = {point[2] for point in trained["curve"]}
        held &= {"loss", *(metric.name for metric in self.training.scorer.metrics)}
        drawn = (m for m in self.curve_metrics if not isinstance(m, DistributionMetric))
        late = replace(self.scorer, metrics=[m for m in drawn if m.name not in held])
        curve = [*(p for p in trained["curve"] if p[2] in held), *self.training.rescored(late)]
        return as_record(
            {
                **{name: getattr(self, name) for name in shared},
                **trained,
                "curve": sorted(curve, key=lambda point: point[0]),
                "model_id": self.training.id,
                "seed": self.training.seed,
                "run_id": self.id,
                "engine": self.training.engine,
                "engine_revision": REVISIONS[self.training.engine],
                "scores": scores,
                "groups": {
                    name: split.groups for name, split in self.tests.items() if split.groups
                },
            }
        )

"""The paraphraser that the parameters ask for, and the cache of its round trips."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from filelock import FileLock

from simor_lib.base.errors import if_memory_runs_out
from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.base.storage import digest, file_sha256, read_stored, write_stored
from simor_lib.data.corpus import Pivot
from simor_lib.data.dataset import Data
from simor_lib.data.generated_sentences import generate_pivot
from simor_lib.data.multi30k import load_french
from simor_lib.engines import Sampler
from simor_lib.models.recipe import Hardware
from simor_lib.parameters.params import Params
from simor_lib.running.dispatch import do_all
from simor_lib.running.estimate import Job, Pace, decoding_in_pairs
from simor_lib.study.arms import Arm
from simor_lib.study.study import Study
from simor_lib.study.training import Training
from simor_lib.targets.paraphrases import Paraphrases, round_trips, sift

TRIPS_PER_FILE = 4000  # the unit that is cached, and that a worker takes
TRIAL_TRIPS = 16
Request = tuple[list[str], int, int]  # texts, round trips for each, and the beam


@dataclass(frozen=True)
class Pretrained:
    name: str  # on the hub, or a folder
    prompt: str

    @cached_property
    def id(self) -> str:
        """A hub model is known by its name, a folder by its contents."""
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            return digest([self.name, self.prompt])
        paths = sorted(filter(Path.is_file, folder.iterdir()))
        return digest([[[path.name, file_sha256(path)] for path in paths], self.prompt])

    def load(self, hardware: Hardware) -> Sampler:
        from simor_lib.engines.huggingface import PretrainedTranslator  # noqa: PLC0415

        folder = Path(self.name).expanduser()
        name = str(folder) if folder.is_dir() else self.name
        return PretrainedTranslator(name, self.prompt, hardware)

    def check(self) -> None:
        """Download and load it, and raise now what translating would raise later."""
        self.load(Hardware()).translate(["a"], 1)


@dataclass(frozen=True)
class Trained:
    id: str
    folder: Path

    def load(self, hardware: Hardware) -> Sampler:
        from simor_lib.engines import torch_engine  # noqa: PLC0415

        return torch_engine.load(self.folder, hardware)


Leg = Pretrained | Trained


@lru_cache(2)
def _loaded(leg: Leg, hardware: Hardware) -> Sampler:
    """A worker loads its two translators once."""
    return leg.load(hardware)


def _make_file(
    path: Path, texts: list[str], legs: list[Leg], count: int, beam: int, hardware: Hardware
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            there, back = (_loaded(leg, hardware).translate for leg in legs)
            with if_memory_runs_out("lower mt_paraphrase_beam and mt_reference_beam"):
                trips = round_trips(texts, there, back, count, beam, seed=int(path.stem[:7], 16))
            write_stored(path, "paraphrases", {"texts": texts, "trips": trips})


@dataclass(frozen=True)
class RoundTripTrial:
    legs: tuple[Leg, ...]
    texts: tuple[str, ...]
    beam: int

    def __call__(self, hardware: Hardware) -> Pace:
        there, back = (_loaded(leg, hardware).translate for leg in self.legs)
        started = time.perf_counter()
        round_trips(self.texts, there, back, 1, self.beam, seed=0)
        return Pace(step=0, pair=(time.perf_counter() - started) / len(self.texts))


class Paraphraser:
    """Two translators: from the target language into another, and back.

    If they are trained, `known` limits what they learn from to these sentences, for `mt_steps`.
    """

    def __init__(self, params: Params, known: frozenset[str] | None = None) -> None:
        self.params, self.known = params, known
        self.trainings: list[Training] = []
        self.legs: list[Leg]
        if params.paraphraser == "pretrained":
            # Records hold the description, so it says nothing of where a model is kept.
            names = (params.paraphraser_there, params.paraphraser_back)
            self.description = ", then ".join(Path(name).name for name in names)
            self.legs = [
                Pretrained(params.paraphraser_there, params.paraphraser_there_prompt),
                Pretrained(params.paraphraser_back, params.paraphraser_back_prompt),
            ]
        else:
            generated = params.mt_data == "generated"
            pivot = generate_pivot() if generated else load_french(params.data_folder)
            self.description = f"trained by the study, through {pivot.language}"
            self.trainings = [self._training(pivot, leg) for leg in ("there", "back")]
            self.legs = [Trained(one.id, one.folder) for one in self.trainings]

    def _training(self, pivot: Pivot, leg: str) -> Training:
        params, known = self.params, self.known
        allowed = [pair for pair in pivot.train if known is None or pair.source in known]
        train, validation = (
            [pair if leg == "there" else Pair(pair.target, pair.source) for pair in part]
            for part in (allowed, sample(pivot.validation, params.mt_test_size, 0))
        )
        splits = {"validation": Split.of(validation)}
        kept = ("validation", "bleu_best")
        data = Data.from_splits(leg, train, splits, ["bleu_best"], keep_best=kept, prefix="mt_")
        steps = params.paraphraser_steps if known is None else params.mt_steps
        recipe = params.recipe("mt", model="transformer", steps=steps)
        # Always by torch, so that the cells get the same paraphrases whichever engine trains them.
        own = params.study("mt", recipe=recipe, seeds=[params.data_seed], engine="torch")
        (run,) = Study("paraphraser", data, [Arm(f"{params.mt_data}/{leg}")], **own).runs()
        return run.training

    def train(self) -> None:
        tasks = [one.task(self.params) for one in self.trainings if not one.is_done]
        do_all("paraphraser's translators", tasks, self.params)

    def _files(self, texts: Sequence[str], count: int, beam: int) -> list[tuple[Path, list[str]]]:
        """The cache's files for these round trips, in order, each with its texts."""
        params, size = self.params, max(TRIPS_PER_FILE // count, 1)
        setting = [[leg.id for leg in self.legs], count, beam, params.data_seed]
        chunks = (list(texts[start : start + size]) for start in range(0, len(texts), size))
        folder = params.runs_dir / "paraphrases"
        return [(folder / f"{digest([setting, chunk])}.json", chunk) for chunk in chunks]

    def paraphrase(self, texts: Sequence[str], count: int, beam: int) -> list[Paraphrases]:
        """Each text's paraphrases, from `count` round trips. Only what is not cached is made."""
        params, files = self.params, self._files(texts, count, beam)
        make = partial(_make_file, legs=self.legs, count=count, beam=beam, hardware=params.hardware)
        tasks = [
            params.task(f"round trips {path.stem}", partial(make, path, chunk), path)
            for path, chunk in dict(files).items()
            if not path.exists()
        ]
        if tasks:
            self.train()
            do_all(f"round trips, {count} for each of {len(texts)}", tasks, params)
        trips = (own for path, _ in files for own in read_stored(path, "paraphrases")["trips"])
        ratio = params.paraphraser_max_length_ratio
        return [sift(text, own, ratio) for text, own in zip(texts, trips, strict=True)]

    def work_left(self, requests: Iterable[Request]) -> list[list[Job]]:
        """The stages that `paraphrase` would go through for these: none, if all is cached."""
        stages, trials = [], [one.trial() for one in self.trainings[:1]]
        for texts, count, beam in requests:
            files = self._files(texts, count, beam)
            trips = [count * len(chunk) for path, chunk in files if not path.exists()]
            if trials:
                stages.append([Job(trials[0], 0, decoding_in_pairs(2 * n, beam)) for n in trips])
            else:
                trial = RoundTripTrial(tuple(self.legs), tuple(texts[:TRIAL_TRIPS]), beam)
                stages.append([Job(trial, 0, n) for n in trips])
        if any(stages):
            stages.insert(0, [one.job_left(trials[0]) for one in self.trainings])
        return [stage for stage in stages if stage]

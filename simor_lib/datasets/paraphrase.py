"""Paraphrases by round trip: a sentence is translated into another language and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from filelock import FileLock

from simor_lib.base.errors import if_memory_runs_out
from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.base.storage import digest, file_sha256, read_stored, write_stored
from simor_lib.base.text import single_spaced
from simor_lib.data.dataset import Data
from simor_lib.datasets.corpora import Pivot, load_french
from simor_lib.datasets.generated_sentences import generate_pivot
from simor_lib.engines import Sampler
from simor_lib.models.recipe import Hardware
from simor_lib.parameters.params import Params
from simor_lib.running.dispatch import do_all
from simor_lib.study.arms import Arm
from simor_lib.study.study import Study
from simor_lib.study.training import Training

TRIPS_PER_FILE = 4000  # the unit that is cached, and that a worker takes
Translate = Callable[[Sequence[str], int, int], list[str]]  # texts, beam, seed -> translations


def round_trips(
    texts: Sequence[str], there: Translate, back: Translate, count: int, beam: int, seed: int
) -> list[list[str]]:
    """`count` independent round trips for each text, sampled on both legs."""
    repeated = [text for text in texts for _ in range(count)]
    returned = back(there(repeated, beam, 2 * seed), beam, 2 * seed + 1)
    return [returned[start : start + count] for start in range(0, len(returned), count)]


@dataclass(frozen=True)
class Paraphrases:
    """What one sentence's round trips gave."""

    original: str
    distinct: list[str]  # none equals the original
    duplicates: int  # trips that gave the original, or what an earlier trip gave
    filtered: int  # trips that lost or gained too much

    def filled(self, count: int) -> list[str]:
        """The first `count`, then copies of the original. The trips come in random order."""
        return [*self.distinct, *[self.original] * count][:count]


def sift(original: str, trips: Sequence[str], max_length_ratio: float) -> Paraphrases:
    """Drop duplicates, and trips whose length says that a sentence was lost or repeated."""
    same = single_spaced(original)
    tidy = [single_spaced(trip) for trip in trips]
    shortest, longest = len(same) / max_length_ratio, len(same) * max_length_ratio
    kept = [trip for trip in tidy if shortest <= len(trip) <= longest]
    distinct = [trip for trip in dict.fromkeys(kept) if trip != same]
    return Paraphrases(original, distinct, len(kept) - len(distinct), len(trips) - len(kept))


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
        given = params.study("mt", recipe=recipe, seeds=[params.data_seed], engine="torch")
        (run,) = Study("paraphraser", data, [Arm(f"{params.mt_data}/{leg}")], **given).runs()
        return run.training

    def paraphrase(self, texts: Sequence[str], count: int, beam: int) -> list[Paraphrases]:
        """Each text's paraphrases, from `count` round trips. Only what is not cached is made."""
        params, size = self.params, max(TRIPS_PER_FILE // count, 1)
        setting = [[leg.id for leg in self.legs], count, beam, params.data_seed]
        chunks = (list(texts[start : start + size]) for start in range(0, len(texts), size))
        folder = params.runs_dir / "paraphrases"
        files = [(folder / f"{digest([setting, chunk])}.json", chunk) for chunk in chunks]
        make = partial(_make_file, legs=self.legs, count=count, beam=beam, hardware=params.hardware)
        tasks = [
            params.task(f"round trips {path.stem}", partial(make, path, chunk), path)
            for path, chunk in dict(files).items()
            if not path.exists()
        ]
        if tasks:
            untrained = [one.task(params) for one in self.trainings if not one.is_done]
            do_all("paraphraser's translators", untrained, params)
            do_all(f"round trips, {count} for each of {len(texts)}", tasks, params)
        trips = (tried for path, _ in files for tried in read_stored(path, "paraphrases")["trips"])
        ratio = params.paraphraser_max_length_ratio
        return [sift(text, tried, ratio) for text, tried in zip(texts, trips, strict=True)]

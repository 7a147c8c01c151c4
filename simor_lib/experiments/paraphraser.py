"""The paraphraser that the parameters ask for, and the cache of its round trips."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

from filelock import FileLock

from simor_lib.augment.paraphrases import Paraphrases, round_trips, sift
from simor_lib.data.corpus import Pivot
from simor_lib.data.generated_sentences import generate_pivot
from simor_lib.data.multi30k import load_french
from simor_lib.data.pairs import Pair, Split, sample
from simor_lib.engines import EngineName, Translator, get_engine
from simor_lib.params import Params
from simor_lib.recipe import Hardware
from simor_lib.scoring.translations import score_for_validation
from simor_lib.storage import digest, read_stored, write_stored
from simor_lib.training import Training
from simor_lib.workers import run_all

TRIPS_PER_FILE = 4000  # the unit that is cached, and that a worker takes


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
        files = []
        for path in sorted(filter(Path.is_file, folder.iterdir())):
            with path.open("rb") as file:
                files.append([path.name, hashlib.file_digest(file, "sha256").hexdigest()])
        return digest([files, self.prompt])

    def load(self, hardware: Hardware) -> Translator:
        from simor_lib.engines.pretrained import PretrainedTranslator  # noqa: PLC0415

        folder = Path(self.name).expanduser()
        name = str(folder) if folder.is_dir() else self.name
        return PretrainedTranslator(name, self.prompt, hardware)


@dataclass(frozen=True)
class Trained:
    id: str
    engine: EngineName
    folder: Path

    def load(self, hardware: Hardware) -> Translator:
        return get_engine(self.engine).load(self.folder, hardware)


Leg = Pretrained | Trained


@lru_cache(2)
def _loaded(leg: Leg, hardware: Hardware) -> Translator:
    """A worker loads its two translators once."""
    return leg.load(hardware)


def _make_file(
    path: Path, texts: list[str], legs: list[Leg], count: int, beam: int, hardware: Hardware
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            there, back = (_loaded(leg, hardware).translate for leg in legs)
            trips = round_trips(texts, there, back, count, beam, seed=int(path.stem[:7], 16))
            write_stored(path, "paraphrases", {"texts": texts, "trips": trips})


class Paraphraser:
    """Two translators: from the target language into another, and back."""

    def __init__(self, params: Params) -> None:
        self.params = params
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
            self.legs = [Trained(one.id, one.engine, one.folder) for one in self.trainings]

    def _training(self, pivot: Pivot, leg: str) -> Training:
        params = self.params
        train, validation = (
            [pair if leg == "there" else Pair(pair.target, pair.source) for pair in part]
            for part in (pivot.train, sample(pivot.validation, params.mt_test_size, 0))
        )
        return Training(
            name=f"paraphraser/{params.mt_data}/{leg}",
            runs_dir=params.runs_dir,
            engine=params.engine,
            recipe=replace(params.recipe("mt"), steps=params.paraphraser_steps),
            seed=params.data_seed,
            pairs=train,
            pairs_digest=digest(train),
            vocabulary_pairs=train,
            monitors={"validation": Split.of(validation)},
            scorer=score_for_validation,
            keep_best=("validation", "bleu_best"),
        )

    def train(self) -> None:
        hardware = self.params.hardware
        tasks = {
            one.name: partial(one.train, hardware) for one in self.trainings if not one.is_done
        }
        run_all("paraphraser's translators", tasks, self.params.workers)

    def paraphrase(self, texts: Sequence[str], count: int, beam: int) -> list[Paraphrases]:
        """Each text's paraphrases, from `count` round trips. Only what is not cached is made."""
        params, size = self.params, max(TRIPS_PER_FILE // count, 1)
        setting = [[leg.id for leg in self.legs], count, beam, params.data_seed]
        chunks = [list(texts[start : start + size]) for start in range(0, len(texts), size)]
        paths = [params.runs_dir / "paraphrases" / f"{digest([setting, c])}.json" for c in chunks]
        tasks = {
            path.name: partial(_make_file, path, chunk, self.legs, count, beam, params.hardware)
            for path, chunk in zip(paths, chunks, strict=True)
            if not path.exists()
        }
        if tasks:
            self.train()
            run_all(f"round trips, {count} for each of {len(texts)}", tasks, params.workers)
        trips = (own for path in paths for own in read_stored(path, "paraphrases")["trips"])
        ratio = params.paraphraser_max_length_ratio
        return [sift(text, own, ratio) for text, own in zip(texts, trips, strict=True)]

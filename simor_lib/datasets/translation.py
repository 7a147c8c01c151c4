"""A translation corpus in nested subsets, with paraphrases to grow them and to score against."""

from fractions import Fraction
from functools import cached_property, lru_cache
from typing import get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample, shuffled
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.datasets import corpora
from simor_lib.datasets.generated_sentences import generate_corpus
from simor_lib.datasets.paraphrase import Paraphraser, Paraphrases, Pretrained
from simor_lib.metrics.built_in import MODES
from simor_lib.models.recipe import Recipe
from simor_lib.parameters.params import Params
from simor_lib.parameters.types import TranslationControl
from simor_lib.running.workers import in_worker
from simor_lib.study.arms import Augmentation, TrainingSet

LOADERS = {
    "generated": lambda _: generate_corpus(),
    "multi30k": corpora.load_multi30k,
    "wmt16": corpora.load_wmt16,
    "wmt-sample": corpora.load_wmt_sample,
}
METRICS = [*(f"{name}_{mode}" for name in ("bleu", "ter") for mode in MODES), "chrf_single"]
SETTINGS = (  # the mt_ parameters that a record names, beyond the recipe and the beam
    "paraphrases",
    "paraphrase_beam",
    "references",
    "validation_references",
    "reference_trips",
    "reference_beam",
)


def load_corpus(params: Params) -> corpora.Corpus:
    return LOADERS[params.mt_data](params.data_folder)


def subset_size(corpus_size: int, percent: float) -> int:
    return int(corpus_size * Fraction(str(percent)) / 100)


class Subsets:
    """The corpus as the runs use it. Paraphrases are made when they are first needed."""

    def __init__(self, params: Params) -> None:
        corpus = load_corpus(params)
        self.params, self.label, self.dropped = params, corpus.label, corpus.train.dropped
        whole = len(corpus.train) + self.dropped
        if 0 < params.mt_train_size < whole:
            self.label += f", cut to {params.mt_train_size:,} pairs"
            whole = params.mt_train_size
        self.sizes = {
            percent: min(subset_size(whole, percent), len(corpus.train))
            for percent in sorted(params.mt_percents)
        }
        if min(self.sizes.values()) == 0:
            raise InputError(f"mt_percents: {min(self.sizes):g}% of {whole} pairs is no pair")
        order = shuffled(len(corpus.train), params.data_seed)[: max(self.sizes.values())]
        self.pairs = [corpus.train[i] for i in order]  # every subset is a prefix of these
        self.held_back = {
            # A line with no reference cannot be scored; one with no source is decoded as empty.
            name: sample(
                [p for p in part if p.target.strip()], params.mt_test_size, params.data_seed
            )
            for name, part in (("validation", corpus.validation), ("test", corpus.test))
        }

    @cached_property
    def paraphraser(self) -> Paraphraser:
        return Paraphraser(self.params)

    @cached_property
    def other(self) -> Paraphraser | None:
        """A second paraphraser, which writes test references and nothing that is trained on."""
        params = self.params
        if not params.other_paraphraser:
            return None
        changes = {"paraphraser": "pretrained"}
        for leg in ("there", "back"):
            changes[f"paraphraser_{leg}"] = params.other_paraphraser
            prompt = f"paraphraser_{leg}_prompt"
            changes[prompt] = getattr(params, f"other_{prompt}")
        return Paraphraser(params.model_copy(update=changes))

    @cached_property
    def paraphrases(self) -> list[Paraphrases]:
        """Those of the training targets. The largest subset is never grown, so needs none."""
        targets = [pair.target for pair in self.pairs[: [0, *self.sizes.values()][-2]]]
        params = self.params
        return self.paraphraser.paraphrase(
            targets, params.mt_paraphrases, params.mt_paraphrase_beam
        )

    @cached_property
    def descriptions(self) -> list[Paraphrases]:
        found = corpora.load_descriptions(self.params.data_folder)
        return [Paraphrases(pair.target, found[pair], 0, 0) for pair in self.pairs]

    def reference_paraphrases(self, part: str) -> list[Paraphrases]:
        targets, params = [pair.target for pair in self.held_back[part]], self.params
        return self.paraphraser.paraphrase(
            targets, params.mt_reference_trips, params.mt_reference_beam
        )

    def _with_references(self, part: str, count: int) -> Split:
        split = Split.of(self.held_back[part])
        if count == 1:
            return split
        found = self.reference_paraphrases(part)
        return Split(split.sources, [[one.original, *one.filled(count - 1)] for one in found])

    @cached_property
    def tests(self) -> dict[str, Split]:
        """`test_other` is the test set again, with the other paraphraser's references."""
        params = self.params
        counts = {"validation": params.mt_validation_references, "test": params.mt_references}
        tests = {part: self._with_references(part, count) for part, count in counts.items()}
        if self.other:
            targets = [pair.target for pair in self.held_back["test"]]
            trips, beam = params.other_paraphraser_trips, params.mt_paraphrase_beam
            found = self.other.paraphrase(targets, trips, beam)
            references = [[one.original, *one.distinct] for one in found]
            tests["test_other"] = Split(tests["test"].sources, references)
        return tests

    def extra_pairs(
        self, source: float, target: float, seed: int, control: str = ""
    ) -> list[tuple[Pair, bool]]:
        """Draw what grows one subset to another's size, without replacement. One seed's draws nest.

        Each pair comes with whether it only repeats the original.
        """
        pairs, count = self.pairs[: self.sizes[source]], self.sizes[target] - self.sizes[source]
        if count == 0:
            return []
        if control == "duplicates":
            offered = [Paraphrases(pair.target, [], 0, 0) for pair in pairs]
        else:
            offered = self.descriptions if control else self.paraphrases
        each, drawn = self.params.mt_paraphrases, []
        for number in shuffled(len(pairs) * each, seed, len(pairs))[:count]:
            place, copy = divmod(number, each)
            text = offered[place].filled(each)[copy]
            drawn.append((Pair(pairs[place].source, text), text == pairs[place].target))
        return drawn

    def _require_ready(self) -> None:
        """Raise now what would otherwise be raised after hours of paraphrasing."""
        if "descriptions" in self.params.mt_controls and self.params.mt_data == "multi30k":
            _ = self.descriptions
        if not any(self.params.runs_dir.glob("paraphrases/*.json")):
            is_used = len(self.sizes) > 1 or self.params.mt_references > 1
            used = (is_used and self.paraphraser, self.other)
            legs = (leg for one in used if one for leg in one.legs)
            for leg in dict.fromkeys(leg for leg in legs if isinstance(leg, Pretrained)):
                in_worker(leg.check)

    @cached_property
    def whole(self) -> Data:
        """With the largest subset. Makes the paraphrases, if they are not cached."""
        self._require_ready()
        params, paraphrases = self.params, (one.distinct for one in self.paraphrases)
        settings = {
            "data_seed": params.data_seed,
            "percents": list(self.sizes),
            "paraphraser": self.paraphraser.description,
            **{name: getattr(params, f"mt_{name}") for name in SETTINGS},
        }
        facts: dict[str, float] = {"empty_pairs_dropped": self.dropped}
        facts["distinct_references"] = _distinct(self.tests["test"])
        if self.other:
            settings["other_paraphraser"] = self.other.description
            facts["other_references"] = _distinct(self.tests["test_other"])
        return Data.from_splits(
            self.label,
            self.pairs,
            self.tests,
            METRICS,
            curves={"validation": self.tests["validation"]},
            curve_metrics=["bleu_best"],
            keep_best=("validation", "bleu_best"),
            digest=digest(
                [digest(self.pairs), digest(paraphrases), self.tests["validation"].digest]
            ),
            prefix="mt_",
            settings=settings,
            facts=facts,
        )


def _distinct(split: Split) -> float:
    return sum(len(set(texts)) for texts in split.references) / len(split.sources)


@lru_cache(1)
def subsets(params: Params) -> Subsets:
    return Subsets(params)


def _require_size(params: Params, percent: float) -> None:
    if percent not in params.mt_percents:
        raise InputError(f"{percent!r} is none of mt_percents, {list(params.mt_percents)}")


def load(params: Params, percent: float) -> Data:
    """Give one subset to train on, with the tests that all subsets share."""
    _require_size(params, percent)
    corpus = subsets(params)
    pairs = corpus.pairs[: corpus.sizes[percent]]
    return corpus.whole.replacing(train=pairs, vocabulary=pairs)


def grown_to(params: Params, percent: float, control: str = "") -> Augmentation:
    """For an arm: add paraphrases, or a control's targets, up to the size of this subset."""

    def make(data: Data, _: Recipe, seed: int) -> TrainingSet:
        corpus = subsets(params)
        source = next(share for share, size in corpus.sizes.items() if size == len(data.train))
        if percent < source:
            raise InputError(f"grown_to cannot grow {source:g}% of the pairs to {percent:g}%")
        extra = corpus.extra_pairs(source, percent, seed, control)
        pairs, copies = data.train + [pair for pair, _ in extra], sum(c for _, c in extra)
        facts = {"real_pairs": len(data.train), "pairs": len(pairs), "extra_copies": copies}
        return TrainingSet.of(pairs, facts=facts)

    _require_size(params, percent)
    if control not in ("", *get_args(TranslationControl)):
        raise InputError(f"The control {control!r} is none of {get_args(TranslationControl)}")
    return Augmentation(make, ("grown", float(percent), control))

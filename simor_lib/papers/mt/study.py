"""The translation experiment: nested subsets, each grown to the larger sizes with paraphrases."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple, get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample, shuffled
from simor_lib.base.storage import digest
from simor_lib.data.corpus import Corpus
from simor_lib.data.dataset import Data
from simor_lib.data.generated_sentences import generate_corpus
from simor_lib.data.multi30k import load_descriptions, load_multi30k
from simor_lib.data.wmt import load_wmt16, load_wmt_sample
from simor_lib.metrics.built_in import MODES
from simor_lib.models.recipe import Recipe
from simor_lib.papers.mt.paraphraser import Paraphraser, Pretrained, Request
from simor_lib.parameters.params import Params
from simor_lib.parameters.types import TranslationControl
from simor_lib.running.estimate import Job, TrainingTrial, training_job, with_decoding
from simor_lib.study.arms import Arm, Augmentation, TrainingSet
from simor_lib.study.study import Study
from simor_lib.targets.paraphrases import Paraphrases, draw_extra_pairs

LOADERS = {"multi30k": load_multi30k, "wmt16": load_wmt16, "wmt-sample": load_wmt_sample}
METRICS = [*(f"{name}_{mode}" for name in ("bleu", "ter") for mode in MODES), "chrf_single"]
SETTINGS = (  # the mt_ parameters that a record names, beyond the recipe and the beam
    "paraphrases",
    "paraphrase_beam",
    "references",
    "validation_references",
    "reference_trips",
    "reference_beam",
)


class Cell(NamedTuple):
    source: float  # percentages of the corpus
    target: float
    control: str = ""  # what is added in place of paraphrases

    def name(self, data: str) -> str:
        return "/".join(filter(None, [data, f"{self.source:g}to{self.target:g}", self.control]))


def conditions(params: Params) -> dict[str, Cell]:
    """The tables' cells, then the controls of the one that is grown most.

    Only Multi30k has descriptions.
    """
    percents = sorted(params.mt_percents)
    cells = [Cell(source, target) for source in percents for target in percents if target >= source]
    cells += [
        Cell(percents[0], percents[-1], control)
        for control in params.mt_controls
        if len(percents) > 1 and (control != "descriptions" or params.mt_data == "multi30k")
    ]
    return {cell.name(params.mt_data): cell for cell in cells}


def load_corpus(params: Params) -> Corpus:
    if params.mt_data == "generated":
        return generate_corpus()
    return LOADERS[params.mt_data](params.data_folder)


def subset_size(corpus_size: int, percent: float) -> int:
    return int(corpus_size * Fraction(str(percent)) / 100)


class Material:
    """What all the cells are made from. Paraphrases are made when they are first needed."""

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

    def subset(self, percent: float) -> list[Pair]:
        return self.pairs[: self.sizes[percent]]

    @cached_property
    def paraphraser(self) -> Paraphraser:
        return Paraphraser(self.params)

    def _request(self, part: str) -> Request:
        params = self.params
        if part == "train":  # the largest subset is never grown, so its rest needs no paraphrases
            targets = [pair.target for pair in self.pairs[: [0, *self.sizes.values()][-2]]]
            return targets, params.mt_paraphrases, params.mt_paraphrase_beam
        targets = [pair.target for pair in self.held_back[part]]
        return targets, params.mt_reference_trips, params.mt_reference_beam

    @cached_property
    def paraphrases(self) -> list[Paraphrases]:
        """Of the training targets."""
        return self.paraphraser.paraphrase(*self._request("train"))

    @cached_property
    def descriptions(self) -> list[Paraphrases]:
        found = load_descriptions(self.params.data_folder)
        return [Paraphrases(pair.target, found[pair], 0, 0) for pair in self.pairs]

    def reference_paraphrases(self, part: str) -> list[Paraphrases]:
        return self.paraphraser.paraphrase(*self._request(part))

    def preparation(self) -> list[list[Job]]:
        """The stages of paraphrasing that are left. Until they are done, no cell has an id."""
        params = self.params
        references = {"validation": params.mt_validation_references, "test": params.mt_references}
        parts = ["train", *(part for part, count in references.items() if count > 1)]
        stages = self.paraphraser.work_left(map(self._request, parts))
        return stages + (self.other.work_left([self._other_request]) if self.other else [])

    def checks(self) -> list[Callable[[], None]]:
        """Reads the data that would be needed only after the paraphrases. Returns the models'."""
        if any(cell.control == "descriptions" for cell in conditions(self.params).values()):
            _ = self.descriptions
        legs = (leg for one in (self.paraphraser, self.other) if one for leg in one.legs)
        return [leg.check for leg in dict.fromkeys(legs) if isinstance(leg, Pretrained)]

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

    @property
    def _other_request(self) -> Request:
        targets = [pair.target for pair in self.held_back["test"]]
        return targets, self.params.other_paraphraser_trips, self.params.mt_paraphrase_beam

    @cached_property
    def trial(self) -> TrainingTrial:
        return TrainingTrial.on(self.params.engine, self.params.recipe("mt"), "mt_", self.pairs)

    def cell_job(self) -> Job:
        sizes = {part: len(pairs) for part, pairs in self.held_back.items()}
        job = training_job(self.trial, self.trial.recipe, sizes["validation"])
        return with_decoding(job, sum(sizes.values()), self.params.mt_beam)

    def _with_references(self, part: str, count: int) -> Split:
        split = Split.of(self.held_back[part])
        if count == 1:
            return split
        found = self.reference_paraphrases(part)
        return Split(split.sources, [[one.original, *one.filled(count - 1)] for one in found])

    @cached_property
    def validation(self) -> Split:
        return self._with_references("validation", self.params.mt_validation_references)

    @cached_property
    def test(self) -> Split:
        return self._with_references("test", self.params.mt_references)

    @cached_property
    def tests(self) -> dict[str, Split]:
        """`test_other` is the test set again, with the other paraphraser's references."""
        tests = {"validation": self.validation, "test": self.test}
        if self.other:
            found = self.other.paraphrase(*self._other_request)
            references = [[one.original, *one.distinct] for one in found]
            tests["test_other"] = Split(self.test.sources, references)
        return tests

    def extra_pairs(self, cell: Cell, seed: int) -> list[tuple[Pair, bool]]:
        """What a cell adds to its subset, each with whether it only repeats the original."""
        subset, count = self.subset(cell.source), self.sizes[cell.target] - self.sizes[cell.source]
        if count == 0:
            return []
        if cell.control == "duplicates":
            offered = [Paraphrases(pair.target, [], 0, 0) for pair in subset]
        else:
            offered = self.descriptions if cell.control else self.paraphrases
        return draw_extra_pairs(subset, offered, self.params.mt_paraphrases, count, seed)

    @cached_property
    def whole(self) -> Data:
        """With the largest subset. Makes the paraphrases, if they are not cached."""
        params, paraphrases = self.params, (one.distinct for one in self.paraphrases)
        settings = {
            "data_seed": params.data_seed,
            "percents": list(self.sizes),
            "paraphraser": self.paraphraser.description,
            **{name: getattr(params, f"mt_{name}") for name in SETTINGS},
        }
        facts = {"empty_pairs_dropped": self.dropped, "distinct_references": _distinct(self.test)}
        if self.other:
            settings["other_paraphraser"] = self.other.description
            facts["other_references"] = _distinct(self.tests["test_other"])
        return Data.from_splits(
            self.label,
            self.pairs,
            self.tests,
            METRICS,
            curves={"validation": self.validation},
            curve_metrics=["bleu_best"],
            keep_best=("validation", "bleu_best"),
            digest=digest([digest(self.pairs), digest(paraphrases), self.validation.digest]),
            prefix="mt_",
            settings=settings,
            facts=facts,
        )


@lru_cache(1)
def load_material(params: Params) -> Material:
    return Material(params)


def mt_subset(params: Params, percent: float) -> Data:
    """One column of the tables: a subset to train on, and the tests that all cells share."""
    material = load_material(params)
    subset = material.subset(_checked(params, percent))
    return material.whole.replacing(train=subset, vocabulary=subset)


def _checked(params: Params, percent: float) -> float:
    if percent not in params.mt_percents:
        raise InputError(f"{percent!r} is none of mt_percents, {list(params.mt_percents)}")
    return percent


def grown_to(params: Params, percent: float, control: str = "") -> Augmentation:
    """For an arm: add paraphrases, or a control's targets, up to the size of this subset."""

    def make(data: Data, _: Recipe, seed: int) -> TrainingSet:
        material = load_material(params)
        source = next(own for own, size in material.sizes.items() if size == len(data.train))
        if percent < source:
            raise InputError(f"grown_to cannot grow {source:g}% of the pairs to {percent:g}%")
        extra = material.extra_pairs(Cell(source, percent, control), seed)
        pairs, copies = data.train + [pair for pair, _ in extra], sum(c for _, c in extra)
        facts = {"real_pairs": len(data.train), "pairs": len(pairs), "extra_copies": copies}
        return TrainingSet.of(pairs, facts=facts)

    _checked(params, percent)
    if control not in ("", *get_args(TranslationControl)):
        raise InputError(f"The control {control!r} is none of {get_args(TranslationControl)}")
    return Augmentation(make, ("grown", percent, control))


def _distinct(split: Split) -> float:
    return sum(len(set(own)) for own in split.references) / len(split.sources)


def studies(params: Params, names: Sequence[str]) -> Iterator[Study]:
    """Of these cells: one for each column."""
    every = conditions(params)
    columns: dict[float, list[Arm]] = {}
    for name in names:
        source, target, control = every[name]
        levels = {"source_percent": source, "target_percent": target}
        own = levels | ({"control": control} if control else {})
        columns.setdefault(source, []).append(
            Arm(name, grown_to(params, target, control), levels=own)
        )
    for source, arms in columns.items():
        yield Study("mt", mt_subset(params, source), arms, group="tables", **params.study("mt"))

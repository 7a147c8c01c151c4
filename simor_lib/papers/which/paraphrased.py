"""Paraphrases, or a teacher? Arms that tell many targets from what a paraphraser has learnt."""

from functools import lru_cache

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.data.corpus import CorpusName
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.papers.mt.paraphraser import Paraphraser
from simor_lib.papers.mt.study import load_corpus
from simor_lib.parameters.params import Params, changed_from_profile, load_params
from simor_lib.study.arms import Augmentation, TrainingSet
from simor_lib.targets.paraphrases import Paraphrases

METRIC = "bleu_pooled"


def _for_corpus(params: Params, corpus: CorpusName) -> Params:
    """A profile that is made for another corpus lends it no settings, but the user's own hold."""
    if params.mt_data == corpus:
        return params
    usual = load_params({"profile": "demo" if corpus == "generated" else "laptop"}, Params)
    own = {name: value for name, value in usual if name.startswith(("mt_", "paraphraser"))}
    changed = changed_from_profile(params).keys() - {"mt_data"}
    return params.model_copy(update={name: own[name] for name in own.keys() - changed})


def translations(name: CorpusName, params: Params) -> Data:
    """The whole corpus, with its own references alone."""
    params = _for_corpus(params, name)
    corpus = load_corpus(params)
    splits = {
        part: Split.of(sample(pairs, params.mt_test_size, params.data_seed))
        for part, pairs in (("validation", corpus.validation), ("test", corpus.test))
    }
    settings = ("mt_data", "mt_paraphrases", "mt_paraphrase_beam", "paraphraser_steps")
    return Data.from_splits(
        corpus.label,
        list(corpus.train),
        splits,
        [METRIC],
        curves={"validation": splits["validation"]},
        keep_best=("validation", METRIC),
        settings={own: getattr(params, own) for own in settings},
    )


@lru_cache(16)
def _paraphrases(params: Params, targets: tuple[str, ...], teacher: bool) -> list[Paraphrases]:
    untaught = params.model_copy(update={"paraphraser": "trained"})
    paraphraser = Paraphraser(params) if teacher else Paraphraser(untaught, frozenset(targets))
    return paraphraser.paraphrase(targets, params.mt_paraphrases, params.mt_paraphrase_beam)


def paraphrased(params: Params, *, in_place: bool = False, teacher: bool = True) -> Augmentation:
    """For an arm: each target gets `mt_paraphrases` more, or one paraphrase takes its place.

    A `teacher` has learnt from the whole corpus, and the other from the arm's own targets alone.
    """

    def make(data: Data, _: Recipe, seed: int) -> TrainingSet:
        if "mt_data" not in data.settings:
            raise InputError("paraphrased() is for the data sets multi30k and translations")
        own = _for_corpus(params, data.settings["mt_data"])
        found = _paraphrases(own, tuple(pair.target for pair in data.train), teacher)
        added = [
            (Pair(pair.source, text), text == pair.target)
            for pair, one in zip(data.train, found, strict=True)
            for text in one.filled(1 if in_place else own.mt_paraphrases)
        ]
        pairs = ([] if in_place else data.train) + [pair for pair, _ in added]
        share = sum(is_copy for _, is_copy in added) / len(added)
        return TrainingSet.of(pairs, facts={"pairs": len(pairs), "copies_share": share})

    return Augmentation(make, ("paraphrased", in_place, teacher))

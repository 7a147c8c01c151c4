"""Links in real data: a rule for each entity, and a word dictionary for translation."""

from functools import lru_cache
from pathlib import Path
from typing import cast

from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.data.tabular import read_pairs
from simor_lib.data.text2sql import FileName, load_entities
from simor_lib.metrics.built_in import ACCURACIES
from simor_lib.papers.linking.task import Task
from simor_lib.papers.mt.study import load_material
from simor_lib.parameters.params import Params
from simor_lib.targets.alignment import derive_dictionary


@lru_cache(4)
def entity_task(params: Params, data: str, link: str) -> Task:
    entities = load_entities(cast(FileName, data), params.data_folder)
    train, dev, test = (entities.parts[name] for name in ("train", "dev", "test"))
    links, seed = entities.rules if link == "rules" else [], params.data_seed
    own = Data.from_splits(
        entities.label,
        train,
        {"dev": Split.of(dev), "test": Split.of(sample(test, params.linking_test_size, seed))},
        ACCURACIES,
        curves={"dev": Split.of(sample(dev, params.linking_curve_size, seed))},
        vocabulary=train + entities.rules,
        prefix="linking_",
        settings={"data_seed": seed, "curve_size": params.linking_curve_size},
        facts={"whole_test": len(test)},
    )
    return Task(own, links)


def _supplied(params: Params) -> list[Pair]:
    name = params.linking_dictionary
    return list(dict.fromkeys(read_pairs(Path(name).expanduser()))) if name else []


def dictionary_task(params: Params, link: str) -> Task:
    """On the translation experiment's largest subset, with one reference and no paraphrases."""
    material = load_material(params)
    supplied = _supplied(params)
    links = (supplied or derive_dictionary(material.pairs)) if link == "dictionary" else []
    dev, test = (Split.of(material.held_back[part]) for part in ("validation", "test"))
    # Both arms name a supplied dictionary, so that runs with different ones share no mean.
    named = {"dictionary": digest(supplied)} if supplied else {}
    data = Data.from_splits(
        material.label,
        material.pairs,
        {"dev": dev, "test": test},
        ["bleu_single", "ter_single"],
        curves={"dev": dev},
        curve_metrics=["bleu_best"],
        prefix="mt_",
        settings={"data_seed": params.data_seed, **named},
        facts={"links_supplied": bool(links and params.linking_dictionary)},
    )
    return Task(data, links)

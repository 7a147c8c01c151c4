"""Small models and trainings for the tests of the engines."""

import importlib.util
from typing import get_args

import pytest
import torch
from helpers import small_recipe

from simor_lib.base.pairs import Pair
from simor_lib.datasets.generated_sentences import generate_corpus
from simor_lib.engines import get_engine
from simor_lib.engines.torch_engine import build_model
from simor_lib.models.packing import pack, padded
from simor_lib.models.recipe import Hardware, ModelKind
from simor_lib.models.vocabulary import END

SOURCES = [[4, 5, 6, 7, END], [6, END], [7, 7, 5, END]]
SENTENCES = generate_corpus().train[:24]
MOLECULES = [Pair("CCO", "C=O"), Pair("c1ccn1", "N.Br"), Pair("ClC", "O N")]
CPU = Hardware()

needs_opennmt = pytest.mark.skipif(
    importlib.util.find_spec("onmt") is None, reason="needs OpenNMT-py, which `make setup` adds"
)
each_engine = pytest.mark.parametrize(
    "engine", ["torch", pytest.param("opennmt", marks=needs_opennmt)]
)
each_model = pytest.mark.parametrize("kind", get_args(ModelKind))


def random_model(kind="transformer", seed=0, tokens=8, **changes):
    """With weights that are large enough for its output to depend on all of its input."""
    torch.manual_seed(seed)
    model = build_model(small_recipe(model=kind, layers=2, **changes), tokens).eval()
    for name, weight in model.named_parameters():
        if (kind, "embedding" in name) != ("transformer", True):  # else it repeats its input
            torch.nn.init.normal_(weight, std=0.5)
    return model


def enough_to_learn(kind):
    """All of `SENTENCES`. With one layer, the CNN leaves one wrong on some seeds and processors."""
    own = {"rnn": {"steps": 1000}, "cnn": {"layers": 2, "learning_rate": 0.003}}.get(kind, {})
    return {"model": kind, "width": 64, "steps": 500, "schedule": "linear"} | own


def packed(*blocks):
    return pack([padded(rows) for rows in blocks], torch.device("cpu"))


def train(
    folder,
    pairs=SENTENCES,
    seed=1,
    validate=lambda *_: True,
    hardware=CPU,
    engine="torch",
    **changes,
):
    texts = (text for i in range(len(pairs)) for text in pairs[i])
    recipe = small_recipe(**changes)
    return get_engine(engine).train(pairs, texts, recipe, seed, validate, folder, hardware)


def kept_weights(folder, engine):
    model = get_engine(engine).load(folder, CPU).model
    return torch.cat([weight.flatten() for weight in model.parameters()])

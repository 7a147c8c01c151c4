"""Given the same weights and batches, the two engines compute the same thing."""

from itertools import islice

import pytest
import torch
from engine_helpers import CPU, SENTENCES, needs_opennmt, train
from helpers import small_recipe

from simor_lib.engines import torch_engine
from simor_lib.engines.batches import Batches, Pools
from simor_lib.engines.train import summed_loss
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import learn_vocabulary

pytestmark = needs_opennmt


@pytest.fixture
def twins():
    return pytest.importorskip("benchmarks.twins")


def test_the_loss_and_the_gradients_are_opennmts(twins, tmp_path):
    recipe = small_recipe(layers=2, label_smoothing=0.1, batch_size=8)
    vocabulary = learn_vocabulary((text for pair in SENTENCES for text in pair), "word", 1000)
    setup = twins.their_setup(vocabulary, recipe, tmp_path, CPU)
    model = Transformer(recipe, len(vocabulary))
    twins.make_twin(model, setup.model)
    batches = list(islice(Batches(Pools(SENTENCES, vocabulary, recipe, 1)), 3))
    ours, theirs = summed_loss(model, batches, 0.1), 0
    for batch in batches:
        given, _ = twins.their_batch(batch, len(vocabulary), torch.device("cpu"))
        output = setup.model(given["src"], given["tgt"], given["srclen"])
        theirs += setup.trainer.train_loss(given, *output)[0]
    torch.testing.assert_close(ours, theirs)
    for loss, parameters in ((ours, model.parameters()), (theirs, setup.model.parameters())):
        loss.backward()
        for parameter in parameters:
            parameter.data = parameter.grad
    embeddings = model.output_weight[twins.renumbering(len(vocabulary))]
    pairs = [
        (embeddings, setup.model.generator.weight),
        *twins.matching_weights(model, setup.model),
    ]
    for own, other in pairs:
        torch.testing.assert_close(own, other, atol=1e-3, rtol=1e-3)


def test_greedy_decoding_is_opennmts(twins, tmp_path):
    train(tmp_path, steps=25)  # half trained, so that the outputs are not just the targets
    ours = torch_engine.load(tmp_path, CPU)
    sources, targets = map(list, zip(*SENTENCES, strict=True))
    found = ours.translate(sources, 1)
    assert found == twins.twin_translator(ours, tmp_path / "twin", CPU).translate(sources, 1)
    assert found != targets
    assert len(set(found)) > 5

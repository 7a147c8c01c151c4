"""The three models, their dropout and their loss."""

from typing import get_args

import pytest
import torch
from engine_helpers import SOURCES, each_model, packed, random_model
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from simor_lib.engines import graphs, train
from simor_lib.engines.batches import Batch, joined
from simor_lib.engines.train import summed_loss
from simor_lib.models.layers import Dropout, attend
from simor_lib.models.packing import padded
from simor_lib.models.recipe import ModelKind
from simor_lib.models.transformer import FIRST_STEPS, apply_rope, rope_at
from simor_lib.models.vocabulary import START

SENTENCE = st.lists(st.integers(3, 7), min_size=1, max_size=6)
BLOCKS = st.lists(
    st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=3), min_size=1, max_size=3
)


def outputs(model, sources, target):
    found = model(packed(sources), packed([target] * len(sources)))
    return found.view(len(sources), len(target), -1)


@each_model
@given(BLOCKS)
def test_padding_and_blocks_change_no_output_and_no_gradient(kind, blocks):
    model = random_model(kind)
    sides = (packed(*([pair[side] for pair in block] for block in blocks)) for side in (0, 1))
    together = model(*sides) @ model.output_weight.T
    alone = torch.cat([model(packed([s]), packed([t])) for block in blocks for s, t in block])
    alone = alone @ model.output_weight.T
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)
    slope = torch.randn_like(alone)
    ours, plain = (
        torch.cat([g.flatten() for g in torch.autograd.grad(x, model.parameters(), slope)])
        for x in (together, alone)
    )
    assert (ours - plain).norm() < 1e-3 * plain.norm()


@each_model
def test_the_decoder_cannot_see_ahead(kind):
    model = random_model(kind)
    one, other = (outputs(model, SOURCES, [START, 4, last]) for last in (5, 6))
    torch.testing.assert_close(one[:, :2], other[:, :2])
    assert not torch.allclose(one[:, 2], other[:, 2])


@each_model
def test_the_first_output_depends_on_each_word_of_the_source_and_on_their_order(kind):
    sources = [[4, 5, 6, 7], [5, 5, 6, 7], [4, 5, 6, 6], [4, 6, 5, 7]]
    first, *others = outputs(random_model(kind), sources, [START])
    assert not any(torch.allclose(first, other, atol=1e-5) for other in others)


@each_model
@given(BLOCKS)
def test_batches_joined_for_a_card_have_the_same_loss(kind, blocks):
    model = random_model(kind)
    batches = [Batch(*map(padded, zip(*block, strict=True))) for block in blocks]
    found, expected = (summed_loss(model, own, 0.1) for own in ([joined(batches)], batches))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("positions", ["absolute", "relative"])
@given(BLOCKS)
def test_a_batch_padded_for_a_graph_has_the_same_loss_and_gradient(positions, blocks):
    model = random_model(positions=positions)
    batch = joined([Batch(*map(padded, zip(*block, strict=True))) for block in blocks])
    sizes = graphs.sizes_for(batch)
    cells = torch.from_numpy(graphs.side_by_side(batch, sizes))
    losses = graphs.padded_loss(model, cells, sizes, 0.1), summed_loss(model, [batch], 0.1)
    torch.testing.assert_close(*losses, atol=1e-3, rtol=1e-4)
    ours, plain = (
        torch.cat([g.flatten() for g in torch.autograd.grad(x, model.parameters())]) for x in losses
    )
    assert (ours - plain).norm() < 1e-3 * plain.norm()


def test_the_rnns_encoder_is_torchs_bidirectional_lstm():
    model = random_model("rnn")
    width = model.embedding.embedding_dim
    plain = torch.nn.LSTM(width, width // 2, 2, bidirectional=True)
    plain.load_state_dict(
        {
            f"{name[:-1]}{layer}{suffix}": weight
            for suffix, side in (("", model.rightward), ("_reverse", model.leftward))
            for layer, own in enumerate(side)
            for name, weight in own.cells.state_dict().items()
        }
    )
    ((_, values, _),), _ = model.encode(packed(SOURCES))
    for source, ours in zip(SOURCES, values, strict=True):
        expected, _ = plain(model.embedding(torch.tensor(source)))
        torch.testing.assert_close(ours[0, : len(source)], expected)


def test_a_convolutional_decoder_sees_two_more_tokens_back_with_each_layer():
    model = random_model("cnn")
    one, other = (outputs(model, SOURCES, [START, first, *[4] * 6]) for first in (5, 6))
    changed = (one - other).abs().amax(dim=(0, 2)) > 0
    assert changed.tolist() == [False, *[True] * 5, False, False]


def test_relative_positions_tell_order_and_distance_but_not_place():
    query, key = torch.randn(2, 1, 8, generator=torch.Generator().manual_seed(0))

    def score(*places):
        first, second = (rope_at(torch.tensor([place]), 4) for place in places)
        return (apply_rope(query, first) * apply_rope(key, second)).sum().item()

    assert score(3, 1) == pytest.approx(score(12, 10), abs=1e-4)
    assert len({round(score(*places), 3) for places in [(3, 1), (1, 3), (4, 1)]}) == 3
    one, other = outputs(random_model(positions="relative"), [[4, 5, 6], [5, 4, 6]], [START])
    assert not torch.allclose(one, other, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "positions"),
    [*((kind, "absolute") for kind in get_args(ModelKind)), ("transformer", "relative")],
)
@torch.inference_mode()
def test_cached_steps_equal_the_full_pass(kind, positions):
    model = random_model(kind, positions=positions)
    target = [START, *[4, 5, 6] * FIRST_STEPS]
    kept = model.start(packed(SOURCES), beam=1)
    steps = [model.step(torch.full((len(SOURCES), 1), token), kept) for token in target]
    torch.testing.assert_close(
        torch.stack(steps, 1), outputs(model, SOURCES, target), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(("queries", "masked"), [(1, True), (4, True), (4, False)])
@torch.inference_mode()
def test_attention_on_a_cpu_equals_the_fused_kind_that_a_card_gets(queries, masked):
    torch.manual_seed(0)
    q, k, v = torch.randn(2, 3, queries, 8), torch.randn(2, 3, 4, 8), torch.randn(2, 3, 4, 8)
    mask = torch.tensor([0, -torch.inf, 0, 0]).repeat(2, 3, 1, 1) if masked else None
    fused = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=not masked)
    torch.testing.assert_close(attend(q, (k, v, mask), Dropout(0)), fused)


@pytest.mark.parametrize("at_once", [2, 5])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("spread", [1, 100])  # at 100, probabilities underflow
def test_the_loss_and_its_gradients_are_cross_entropys(smoothing, at_once, spread, monkeypatch):
    monkeypatch.setattr(train, "TOKENS_AT_ONCE", at_once)
    torch.manual_seed(0)
    inputs = (spread * torch.randn(5, 3)).requires_grad_(), torch.randn(7, 3, requires_grad=True)
    gold = torch.tensor([0, 6, 2, 2, 4])
    ours = train.output_loss(*inputs, gold, smoothing) / 3
    logits = inputs[0] @ inputs[1].T
    theirs = functional.cross_entropy(logits, gold, reduction="sum", label_smoothing=smoothing) / 3
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs), atol=1e-4, rtol=1e-4
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(100_003))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_dropout_draws_a_new_mask_each_time():
    dropout, ones = Dropout(0.5), torch.ones(1000)
    assert not torch.equal(dropout(ones), dropout(ones))

"""The Transformer, its dropout and its loss."""

import pytest
import torch
from engine_helpers import SOURCES, packed, random_model
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from simor_lib.engines.torch_engine import loss
from simor_lib.models import cache
from simor_lib.models.attention import attend
from simor_lib.models.dropout import Dropout
from simor_lib.vocabulary import START

SENTENCE = st.lists(st.integers(3, 7), min_size=1, max_size=6)
BLOCKS = st.lists(
    st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=3), min_size=1, max_size=3
)


def outputs(model, sources, target):
    found = model(packed(sources), packed([target] * len(sources)))
    return found.view(len(sources), len(target), -1)


@given(BLOCKS)
def test_padding_and_blocks_change_no_output_and_no_gradient(blocks):
    model = random_model()
    sides = (packed(*([pair[side] for pair in block] for block in blocks)) for side in (0, 1))
    together = model(*sides)
    alone = torch.cat([model(packed([s]), packed([t])) for block in blocks for s, t in block])
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)
    slope = torch.randn_like(alone)
    ours, plain = (
        torch.cat([g.flatten() for g in torch.autograd.grad(x, model.parameters(), slope)])
        for x in (together, alone)
    )
    assert (ours - plain).norm() < 1e-3 * plain.norm()


def test_the_decoder_cannot_see_ahead():
    model = random_model()
    one, other = (outputs(model, SOURCES, [START, 4, last]) for last in (5, 6))
    torch.testing.assert_close(one[:, :2], other[:, :2])
    assert not torch.allclose(one[:, 2], other[:, 2])


@torch.inference_mode()
def test_cached_steps_equal_the_full_pass():
    model, target = random_model(), [START, *[4, 5, 6] * cache.FIRST_STEPS]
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
    monkeypatch.setattr(loss, "TOKENS_AT_ONCE", at_once)
    torch.manual_seed(0)
    inputs = (spread * torch.randn(5, 3)).requires_grad_(), torch.randn(7, 3, requires_grad=True)
    gold = torch.tensor([0, 6, 2, 2, 4])
    ours = loss.output_loss(*inputs, gold, smoothing) / 3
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

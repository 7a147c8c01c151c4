"""The GPU path, on a card. `make gpu` runs these and then the benchmark."""

from copy import deepcopy
from itertools import islice

import pytest
import torch
from engine_helpers import CPU, SENTENCES, each_engine, each_model, enough_to_learn, train
from helpers import examples, small_recipe, tiny
from test_fine_tuning import PAIRS, models  # noqa: F401
from test_fine_tuning import recipe as fine_tuning
from test_pretrained import TEXTS
from test_resuming import kill_at, training

from simor_lib import Arm, Data, Recipe, Study
from simor_lib.base.errors import RunError
from simor_lib.engines import get_engine, graphs, torch_engine
from simor_lib.engines.batches import Batches, Pools
from simor_lib.engines.devices import TYPES
from simor_lib.engines.huggingface import PretrainedTranslator
from simor_lib.engines.torch_engine import build_model
from simor_lib.engines.train import Trainer, summed_loss
from simor_lib.experiments import one_run
from simor_lib.models.recipe import Hardware
from simor_lib.models.vocabulary import learn_vocabulary
from simor_lib.parameters.params import RunParams

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
VOCABULARY = learn_vocabulary((text for pair in SENTENCES for text in pair), "word", 1000)
CARD = Hardware("cuda")
SOURCES, TARGETS = map(list, zip(*SENTENCES, strict=True))


@pytest.fixture(params=list(TYPES))
def precision(request):
    if request.param == "bf16" and torch.cuda.get_device_capability()[0] < 8:
        pytest.skip("needs a card with bf16")
    return request.param


def model_and_batches(recipe, count=3):
    torch.manual_seed(0)
    batches = list(islice(Batches(Pools(SENTENCES, VOCABULARY, recipe, 1)), count))
    return build_model(recipe, len(VOCABULARY)), batches


@each_engine
@each_model
def test_a_small_set_is_learnt_and_decodes_anywhere(tmp_path, engine, kind, precision):
    if engine == "opennmt" and (precision == "bf16" or kind == "cnn"):
        pytest.skip("OpenNMT-py has no bf16, and no ConvS2S that works")
    hardware = Hardware("auto", precision=precision)
    log = train(tmp_path, engine=engine, hardware=hardware, **enough_to_learn(kind))
    assert log.device.startswith("cuda")
    for place in (hardware, CPU):
        for beam in (1, 5):
            assert get_engine(engine).load(tmp_path, place).translate(SOURCES, beam) == TARGETS


@each_model
def test_the_card_gives_the_cpus_gradients(kind):
    model, batches = model_and_batches(small_recipe(model=kind, layers=2, batch_size=8))
    found = []
    for device in ("cpu", "cuda"):
        loss = summed_loss(model.to(device), batches, 0.1)
        slopes = torch.autograd.grad(loss, list(model.parameters()))
        found.append(torch.cat([slope.flatten().cpu() for slope in slopes]))
    assert (found[0] - found[1]).norm() < 1e-3 * found[0].norm()


def gradients_of(learner, batches, monkeypatch):
    """Each step's loss and gradient. The weights stay as they are."""
    found = []

    def note(parameters, _):
        found.append(torch.cat([one.grad.flatten().cpu() for one in parameters]))
        for one in parameters:
            one.grad.zero_()

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", note)
    losses = [learner.update(batches[at : at + 2], 1).item() for at in range(0, len(batches), 2)]
    return losses, found


@pytest.mark.parametrize("positions", ["absolute", "relative"])
def test_graphs_give_the_cpus_gradients(monkeypatch, precision, positions):
    """Each step has two groups. The sizes recur, and the largest is not replayed."""
    recipe = small_recipe(layers=2, batch_size=9, label_smoothing=0.1, positions=positions)
    model, batches = model_and_batches(recipe, 12)
    sizes = sorted({graphs.sizes_for(batch) for batch in batches})
    largest = max(rows * (source + target) for rows, source, target in sizes)
    monkeypatch.setattr(graphs, "LARGEST", largest * recipe.width - 1)
    monkeypatch.setattr(Trainer, "_groups", lambda _, own: ([one] for one in own))
    replayer = graphs.trainer_for(deepcopy(model).cuda(), recipe, precision)
    replayer.scaler._init_scale = 2.0**8  # so that no step overflows
    ours, plain = (
        gradients_of(one, batches, monkeypatch)
        for one in (replayer, Trainer(model, recipe, "fp32"))
    )
    assert 1 < len(replayer.graphs) < len(sizes)
    error = {"fp32": 1e-3, "fp16": 0.03, "bf16": 0.1}[precision]
    assert ours[0] == pytest.approx(plain[0], rel=error / 10)
    for found, expected in zip(ours[1], plain[1], strict=True):
        assert (found - expected).norm() < error * expected.norm()


@pytest.mark.parametrize("dropout", ["dropout", "attention_dropout"])
def test_each_replay_draws_new_dropout_masks(monkeypatch, dropout):
    recipe = small_recipe(batch_size=8, **{dropout: 0.3})
    model, batches = model_and_batches(recipe, 2)
    learner = graphs.trainer_for(model.cuda(), recipe, "fp32")
    losses, _ = gradients_of(learner, batches * 4, monkeypatch)
    assert len(set(losses)) == 4


@pytest.mark.parametrize("make", [Trainer, graphs.trainer_for])
def test_a_step_never_waits_for_the_card_and_uses_fused_kernels(precision, make):
    recipe = small_recipe(batch_size=8, dropout=0.1, attention_dropout=0.1)
    model, batches = model_and_batches(recipe)
    learner = make(model.cuda(), recipe, precision)
    learner.update(batches, 1)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = learner.update(batches, 2)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
    names = {event.key for event in profile.key_averages()}
    assert "aten::_fused_adamw_" in names
    assert ("aten::scaled_dot_product_attention" in names) == (make is Trainer)
    assert "aten::_scaled_dot_product_attention_math" not in names


def test_a_resumed_training_draws_the_same_dropout_masks(tmp_path, monkeypatch):
    hardware = Hardware("cuda", precision="fp32")
    whole, broken = (training(tmp_path / name) for name in "ab")
    kill_at(11, broken, monkeypatch, hardware)
    found = [(one.train(hardware)["curve"], torch.cuda.get_rng_state()) for one in (broken, whole)]
    ours, unbroken = ([point[3] for point in curve if point[2] == "loss"] for curve, _ in found)
    assert torch.equal(found[0][1], found[1][1])
    assert ours == pytest.approx(unbroken, abs=5e-4)


def test_a_pretrained_paraphraser_gives_the_cpus_outputs(models):  # noqa: F811
    ours, plain = (PretrainedTranslator(str(models["marian"]), "", own) for own in (CARD, CPU))
    assert ours.translate(TEXTS, 2) == plain.translate(TEXTS, 2)
    assert ours.translate(TEXTS, 2, 1) == ours.translate(TEXTS, 2, 1) != ours.translate(TEXTS, 2, 2)


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_a_pretrained_model_is_fine_tuned(models, tmp_path, name):  # noqa: F811
    own = fine_tuning(models[name], steps=250, validate_every=250, batch_size=4, dropout=0)
    log = get_engine("pretrained").train(PAIRS, [], own, 1, lambda *_: True, tmp_path, CARD)
    assert log.device.startswith("cuda")
    sources, targets = map(list, zip(*PAIRS, strict=True))
    for place in (CARD, CPU):
        assert get_engine("pretrained").load(tmp_path, place).translate(sources, 3) == targets


def test_the_set_of_triples_is_learnt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = examples("docs/models.md", "python")["Sets of triples"]
    exec(example, names := {})
    (record, *_) = names["study"].run().records
    assert record.device.startswith("cuda")
    assert record.score("test", "valid").value == 100


def test_a_study_trains_on_a_function_of_the_users(tmp_path):
    arms = [Arm("turned", lambda _, target: [" ".join(reversed(target.split()))])]
    data, recipe = Data(SENTENCES[8:], SENTENCES[:4], SENTENCES[4:8]), Recipe(width=16, steps=4)
    (record,) = Study("s", data, arms, recipe=recipe, seeds=[1], out_dir=tmp_path).run().records
    assert record.device.startswith("cuda")


def test_sampling_repeats_with_its_seed(tmp_path):
    train(tmp_path, steps=20)
    translate = torch_engine.load(tmp_path, CARD).translate
    assert translate(SOURCES, 2, 1) == translate(SOURCES, 2, 1) != translate(SOURCES, 2, 2)


@each_engine
def test_a_batch_that_does_not_fit_names_the_parameter(tmp_path, engine):
    sizes = {"cfq_batch_size": 500, "cfq_feed_forward": 50_000}  # over 2 GB for one layer's output
    params = tiny(tmp_path, RunParams, engine=engine, device="cuda", **sizes)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**29 / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(RunError, match="lower cfq_batch_size"):
            one_run(params).training.train(params.hardware)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

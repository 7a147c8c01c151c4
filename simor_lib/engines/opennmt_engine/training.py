"""OpenNMT-py's trainer, on the recipe's schedule, with a count of what reaches the model."""

from argparse import Namespace
from collections.abc import Iterable
from copy import copy
from itertools import islice
from pathlib import Path

import yaml
from onmt.constants import ModelTask
from onmt.inputters.inputter import build_vocab
from onmt.model_builder import build_model
from onmt.models.model_saver import ModelSaver
from onmt.trainer import build_trainer
from onmt.utils import Optimizer, Statistics
from onmt.utils.misc import set_random_seed

from simor_lib.base.errors import require_finite
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.progress import Progress
from simor_lib.base.storage import replacing
from simor_lib.engines import Notes, TrainingLog, Validate, steps_after
from simor_lib.engines.checkpoints import Checkpoints
from simor_lib.engines.described import describe_model
from simor_lib.engines.devices import describe, training_precision, use_hardware
from simor_lib.engines.examples import Pools, vocabulary_for
from simor_lib.engines.opennmt_engine import config, files
from simor_lib.engines.opennmt_engine.batches import BATCHINGS, Batch, training_batches
from simor_lib.engines.opennmt_engine.translator import OpenNMTTranslator
from simor_lib.models.recipe import Hardware, Recipe

NEVER = 2**62  # a number of steps
STEPS_AT_ONCE = 50  # between looks at the trainer; it empties the card's cache each time it starts


class Setup:
    """What `onmt_train` builds from a config: vocabulary, model, optimiser and trainer."""

    def __init__(self, settings: config.Config, recipe: Recipe, folder: Path) -> None:
        self.options = options = config.training_options(settings)
        options.data, options.data_task = yaml.safe_load(options.data), ModelTask.SEQ2SEQ
        device_id = 0 if options.gpu_ranks else -1
        set_random_seed(options.seed, device_id >= 0)
        self.vocabs = build_vocab(self._in_folder(folder), {"src": [], "tgt": []})
        self.model = build_model(options, options, self.vocabs, None, device_id)
        self.optimiser = optimiser = Optimizer.from_opt(self.model, options)
        optimiser.learning_rate = lambda: recipe.learning_rate_at(optimiser.training_step)
        self.trainer = build_trainer(options, device_id, self.model, self.vocabs, optimiser)
        self.trainer.report_manager.report_every = NEVER

    def _in_folder(self, folder: Path) -> Namespace:
        options = copy(self.options)
        options.src_vocab = str(folder / options.src_vocab)
        return options

    def advance(self, batches: Iterable[Batch], step: int) -> Statistics:
        """Train up to and including `step`. The statistics are of what passed through the model."""
        handed = 0

        def counted() -> Iterable[Batch]:
            nonlocal handed
            for batch in batches:
                handed += len(batch[0]["srclen"])
                yield batch

        try:
            statistics = self.trainer.train(counted(), step, valid_steps=NEVER)
        except AssertionError as error:  # fp16's scaler, at a step whose batches were all skipped
            if any(words in str(error) for words in ("_scale is None", "No inf checks")):
                raise MemoryError("OpenNMT-py skipped a whole step") from error
            raise
        if statistics.n_sents < handed:  # it skips a batch that the card has no room for
            raise MemoryError(f"OpenNMT-py skipped {handed - statistics.n_sents} pairs")
        return statistics

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            step = self.optimiser.training_step - 1
            saver = ModelSaver(str(scratch), self.model, self.options, self.vocabs, self.optimiser)
            try:
                saver.save(step)
            except RuntimeError as error:  # how torch reports a write that failed
                raise OSError(f"the disk may be full ({error})") from None
            Path(f"{scratch}_step_{step}.pt").replace(scratch)


def prepare(pools: Pools, folder: Path, hardware: Hardware) -> tuple[config.Config, files.Written]:
    """Fill the folder with all that OpenNMT-py's own commands need."""
    recipe, vocabulary = pools.recipe, pools.vocabulary
    device = use_hardware(hardware, knows_mps=False)
    precision = training_precision(hardware, device, knows_bf16=False)
    files.write_vocabulary(vocabulary, folder)
    written = files.write_pairs(pools, folder)
    # A bucket that went round the file would sort a pair's copies into one batch.
    bucket_size = min(pools.size, written.pairs)
    settings = config.training_config(
        recipe, pools.seed, len(vocabulary), bucket_size, device.type == "cuda", precision
    )
    config.write_configs(settings, config.translation_config(recipe), folder)
    describe_model(folder, "opennmt", recipe, vocabulary)
    return settings, written


def train(
    pairs: TrainingPairs,
    vocabulary_texts: Iterable[str],
    recipe: Recipe,
    seed: int,
    validate: Validate,
    folder: Path,
    hardware: Hardware,
    notes: Notes | None = None,
) -> TrainingLog:
    """Train for `recipe.steps`, and leave in `folder` the model that `validate` kept last."""
    device = use_hardware(hardware, knows_mps=False)
    vocabulary = vocabulary_for(folder.name, vocabulary_texts, recipe)
    settings, written = prepare(Pools(pairs, vocabulary, recipe, seed), folder, hardware)
    setup = Setup(settings, recipe, folder)
    model, options = setup.model, setup.options
    translator = OpenNMTTranslator(model, setup.vocabs, options, vocabulary, recipe)
    done, seen = 0, {"pairs_seen": 0, "target_tokens_seen": 0}
    loss, words = 0.0, 0  # since the last validation

    checkpoints = Checkpoints(folder, model, setup.optimiser._optimizer, recipe, notes)
    if state := checkpoints.restore():
        done, seen, loss, words = state["step"], state["seen"], state["loss"], state["words"]
        setup.optimiser._training_step = setup.optimiser._decay_step = done + 1
        if state["kept"]:
            setup.save(folder / config.CHECKPOINT)
    # Its stream has no place to store, so the batches that were used are made again and skipped.
    stream = training_batches(options, setup.vocabs, folder, device, BATCHINGS[recipe.batching])
    batches = islice(stream, done * recipe.accumulate, None)
    progress = Progress(folder.name, recipe.steps, "steps", done=done)

    for step in steps_after(done, recipe, notes):
        if step % STEPS_AT_ONCE and not recipe.validates_at(step):
            continue
        statistics, kept = setup.advance(batches, step), False
        seen["pairs_seen"] += statistics.n_sents
        seen["target_tokens_seen"] += statistics.n_words
        loss, words = loss + statistics.loss, words + statistics.n_words
        require_finite(loss, step)
        if recipe.validates_at(step):
            model.eval()
            kept = validate(step, loss / words, translator)
            model.train()
            loss, words = 0.0, 0
        if recipe.validates_at(step) or checkpoints.due:
            checkpoints.save(
                {"step": step, "seen": seen, "loss": loss, "words": words, "kept": kept}
            )
        if kept:
            setup.save(folder / config.CHECKPOINT)
        progress.advance(step - progress.done)

    counts = seen | {
        "pairs_too_long": written.too_long,
        "vocabulary_size": len(vocabulary),
        "model_parameters": sum(parameter.numel() for parameter in model.parameters()),
    }
    return TrainingLog(describe(device, options.model_dtype), counts)

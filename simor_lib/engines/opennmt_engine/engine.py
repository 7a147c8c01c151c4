"""OpenNMT-py's batches, trainer and search, run from the configs that a run's folder holds."""

import pickle
import zipfile
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import yaml
from onmt import opts
from onmt.constants import CorpusTask, ModelTask
from onmt.inputters.dynamic_iterator import DynamicDatasetIter, OnDeviceDatasetIter
from onmt.inputters.inputter import build_vocab, dict_to_vocabs
from onmt.inputters.text_corpus import ParallelCorpus
from onmt.model_builder import build_base_model, build_model
from onmt.models.model_saver import ModelSaver
from onmt.trainer import build_trainer
from onmt.translate import GNMTGlobalScorer, Translator
from onmt.utils import Optimizer, Statistics
from onmt.utils.misc import set_random_seed
from onmt.utils.parse import ArgumentParser
from torch import Tensor

from simor_lib.base.errors import RunError, require_finite
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.progress import Progress
from simor_lib.base.storage import replacing
from simor_lib.engines import ENDED, Notes, TrainingLog, Validate
from simor_lib.engines.batches import Pools, filled, made_ahead, vocabulary_for
from simor_lib.engines.checkpoints import Checkpoints, damaged, read_description
from simor_lib.engines.devices import device_name, use_hardware
from simor_lib.engines.distribution import Autoregressive, ForeignDecoder, Tokens
from simor_lib.engines.opennmt_engine import files
from simor_lib.engines.search import in_batches
from simor_lib.engines.train import sizes
from simor_lib.models.packing import padded
from simor_lib.models.recipe import Batching, Hardware, Recipe
from simor_lib.models.vocabulary import END, SPECIALS, UNKNOWN, Vocabulary

NEVER = 2**62  # a number of steps
STEPS_AT_ONCE = 50  # between looks at the trainer; it empties the GPU's cache each time it starts
Batch = tuple[dict[str, Any], int]  # tensors by name, and the number of their bucket


def _parsed(config: files.Config, add_options: Callable[[ArgumentParser], None]) -> Namespace:
    parser = ArgumentParser(allow_abbrev=False)
    add_options(parser)
    options, unknown = parser.parse_known_args([], config_file_contents=yaml.safe_dump(config))
    if unknown:  # its own command would go on without them
        raise RunError(f"OpenNMT-py has no such option: {' '.join(unknown)}")
    return options


def training_options(config: files.Config) -> Namespace:
    options = _parsed(config, opts.train_opts)
    options.data_task = ModelTask.SEQ2SEQ
    ArgumentParser.update_model_opts(options)
    ArgumentParser.validate_model_opts(options)
    return options


class StockBatches(DynamicDatasetIter):
    """Left alone, OpenNMT-py drops a training pair whose source is already in the batch."""

    num_workers = 0  # whichever process reads it, reads all of it

    def __iter__(self) -> Iterator[Batch]:
        self._init_datasets(0)
        return super().__iter__()


class EveryPair(StockBatches):
    def batch_iter(self, *arguments: Any, **options: Any) -> Iterator[list[Any]]:
        # The method looks at nothing but the task, and drops pairs only if that is training.
        as_validation = SimpleNamespace(task=CorpusTask.VALID)
        return DynamicDatasetIter.batch_iter(as_validation, *arguments, **options)


class MixedBatches(StockBatches):
    def batch_iter(self, *arguments: Any, **_: Any) -> Iterator[list[Any]]:
        """It is handed a bucket that is sorted by length, and undoes that."""
        bucket, by_tokens = self.random_shuffler(arguments[0]), self.batch_type == "tokens"
        sides = ((one["src"]["src_ids"], one["tgt"]["tgt_ids"]) for one, _ in bucket)
        costs = [max(map(len, pair)) + 1 if by_tokens else 1 for pair in sides]
        return (bucket[cut] for cut in filled(costs, self.batch_size))


BATCHINGS: dict[Batching, type[StockBatches]] = {"mixed": MixedBatches, "sorted": EveryPair}


class OpenNMTSetup:
    """As `onmt_train` does, this builds the vocabulary, model, optimiser and trainer."""

    def __init__(self, config: files.Config, recipe: Recipe, folder: Path) -> None:
        self.folder, self.options = folder, (options := training_options(config))
        self.device = torch.device("cuda" if options.gpu_ranks else "cpu")
        options.data, device_id = yaml.safe_load(options.data), 0 if options.gpu_ranks else -1
        set_random_seed(options.seed, device_id >= 0)
        in_folder = Namespace(**vars(options) | {"src_vocab": str(folder / options.src_vocab)})
        self.vocabs = build_vocab(in_folder, {"src": [], "tgt": []})
        self.model = build_model(options, options, self.vocabs, None, device_id)
        self.optimiser = optimiser = Optimizer.from_opt(self.model, options)
        optimiser.learning_rate = lambda: recipe.learning_rate_at(optimiser.training_step)
        self.trainer = build_trainer(options, device_id, self.model, self.vocabs, optimiser)
        self.trainer.report_manager.report_every = NEVER

    def batches(self, kind: type[StockBatches]) -> Iterable[Batch]:
        """Pass endlessly over the folder's files. For a GPU, another process does so ahead."""
        paths = (str(self.folder / name) for name in (files.SOURCES, files.TARGETS))
        corpora, options = {"train": ParallelCorpus("train", *paths)}, self.options
        cpu = torch.device("cpu")
        batches = kind.from_opt(corpora, {}, self.vocabs, options, CorpusTask.TRAIN, False, cpu)
        if not options.num_workers:
            return batches
        pinned = self.device != cpu
        ahead = made_ahead(batches, 1, pin_memory=pinned, prefetch_factor=options.prefetch_factor)
        return OnDeviceDatasetIter(ahead, self.device)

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
        if statistics.n_sents < handed:  # it skips a batch that the GPU has no room for
            raise MemoryError(f"OpenNMT-py skipped {handed - statistics.n_sents} pairs")
        return statistics

    def save(self, folder: Path) -> None:
        with replacing(folder / files.CHECKPOINT) as scratch:
            step = self.optimiser.training_step - 1
            saver = ModelSaver(str(scratch), self.model, self.options, self.vocabs, self.optimiser)
            try:
                saver.save(step)
            except RuntimeError as error:  # how torch reports a write that failed
                raise OSError(f"the disk may be full ({error})") from None
            Path(f"{scratch}_step_{step}.pt").replace(scratch)


class _Decoder(ForeignDecoder):
    def __init__(self, model: Any, batch: dict[str, Tensor], numbers: Tensor) -> None:
        self.model, self.numbers, self.step = model, numbers, 0
        self.unwritten = torch.arange(END, device=numbers.device)
        self.encoded, last, self.lengths = model.encoder(batch["src"], batch["srclen"])
        model.decoder.init_state(batch["src"], self.encoded, last)
        if hasattr(model.decoder, "_init_cache"):  # else it holds the last batch's keys and values
            model.decoder._init_cache(self.encoded)

    def forward(self, tokens: Tensor) -> Tensor:
        step = self.step if tokens.shape[1] == 1 else None  # None stands for whole targets
        self.step += 1
        hidden, _ = self.model.decoder(
            tokens[..., None], self.encoded, src_len=self.lengths, step=step
        )
        return self.model.generator(hidden)

    def select(self, rows: Tensor) -> None:
        self.encoded, self.lengths = self.encoded[rows], self.lengths[rows]
        self.model.decoder.map_state(lambda state, _: state[rows])


@dataclass(frozen=True)
class OpenNMTTranslator(Autoregressive):
    model: Any
    vocabs: dict[str, Any]
    model_options: Namespace
    vocabulary: Vocabulary
    recipe: Recipe

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        options = copy(self._search_options)
        options.beam_size, options.gpu = beam, 0 if self.device.type == "cuda" else -1
        options.random_sampling_topk = int(beam == 1)  # this selects its greedy search
        scorer = GNMTGlobalScorer.from_opt(options)
        search = Translator.from_opt(self.model, self.vocabs, options, self.model_options, scorer)
        ours = {theirs: number for number, theirs in enumerate(self._numbers.tolist())}

        def decode(sources: list[list[int]]) -> Iterator[str]:
            found = search.translate_batch(self._batch(sources), attn_debug=False)
            for (best,) in found["predictions"]:
                tokens = map(ours.__getitem__, best.tolist())
                yield self.vocabulary.decode([token for token in tokens if token not in SPECIALS])

        return in_batches(texts, self.vocabulary.encode, decode, self.batch_size(beam))

    def start(self, sources: Sequence[Tokens], beam: int) -> _Decoder:
        return _Decoder(self.model, self._batch(sources), self._numbers)

    @cached_property
    def _search_options(self) -> Namespace:
        return _parsed(files.translation_config(self.recipe) | {"src": "-"}, opts.translate_opts)

    @cached_property
    def _numbers(self) -> Tensor:
        """This holds OpenNMT-py's number for each of our tokens."""
        numbers = self.vocabs["tgt"](files.spellings(self.vocabulary))
        return torch.tensor(numbers, device=self.device)

    def _batch(self, sources: Sequence[Tokens]) -> dict[str, Tensor]:
        rows = [[*tokens] or [UNKNOWN] for tokens in sources]
        lengths = self._numbers.new_tensor(list(map(len, rows)))
        return {"src": self._numbers[torch.from_numpy(padded(rows)), None], "srclen": lengths}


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
    vocabulary = vocabulary_for(folder.name, vocabulary_texts, recipe)
    config, written = files.prepare(Pools(pairs, vocabulary, recipe, seed), folder, hardware)
    setup = OpenNMTSetup(config, recipe, folder)
    model, options = setup.model, setup.options
    translator = OpenNMTTranslator(model, setup.vocabs, options, vocabulary, recipe)
    done, seen = 0, {"pairs_seen": 0, "target_tokens_seen": 0}
    loss, words = 0.0, 0  # since the last validation

    checkpoints = Checkpoints(folder, model, setup.optimiser._optimizer, recipe, notes, setup.save)
    if state := checkpoints.restore():
        done, seen, loss, words = state["step"], state["seen"], state["loss"], state["words"]
        setup.optimiser._training_step = setup.optimiser._decay_step = done + 1
    # Its stream has no place to store, so the batches that were used are made again and skipped.
    batches = islice(setup.batches(BATCHINGS[recipe.batching]), done * recipe.accumulate, None)
    progress = Progress(folder.name, recipe.steps, "steps", done=done)

    for step in range(done + 1, recipe.steps + 1):
        if notes and notes.get(ENDED):
            break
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
            state = {"step": step, "seen": seen, "loss": loss, "words": words, "kept": kept}
            checkpoints.save(state)
        progress.advance(step - progress.done)

    counts = seen | {"pairs_too_long": written.too_long} | sizes(model, vocabulary)
    return TrainingLog(device_name(setup.device, options.model_dtype), counts)


class _Reader(pickle.Unpickler):
    """This reads OpenNMT-py's checkpoint, a zip of tensors and one pickle, so that nothing can run.

    `torch.load` calls what that pickle names, and before torch 2.6 its `weights_only` mode could be
    got round. Here each name gets a stand-in.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        super().__init__(archive.open(name))
        self.archive, self.top = archive, name.removesuffix("/data.pkl")

    def find_class(self, module: str, name: str) -> Any:
        def tensor(numbers: Tensor, offset: int, size: Any, stride: Any, *_: object) -> Tensor:
            return torch.as_strided(numbers, size, stride, offset)

        stand_ins = {
            "argparse.Namespace": type("Ignored", (), {}),  # options can name files to unpickle
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": torch.float32,
            "torch.HalfStorage": torch.float16,
            "torch._utils._rebuild_tensor_v2": tensor,
        }
        if f"{module}.{name}" not in stand_ins:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return stand_ins[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Tensor:
        _, kind, key, *_ = pid
        return torch.frombuffer(bytearray(self.archive.read(f"{self.top}/data/{key}")), dtype=kind)


def load(folder: Path, hardware: Hardware) -> OpenNMTTranslator:
    """The model is built from our own description, so the checkpoint gives only data."""
    recipe, vocabulary = read_description(folder, "opennmt")
    device, path = use_hardware(hardware, knows_mps=False), folder / files.CHECKPOINT
    options = training_options(files.training_config(recipe, 0, len(vocabulary), 1, False, "fp32"))
    try:
        with zipfile.ZipFile(path) as archive:
            checkpoint = _Reader(archive).load()
        vocabs = dict_to_vocabs(checkpoint["vocab"])
        model = build_base_model(options, vocabs)
        model.load_state_dict(checkpoint, device=torch.device("cpu"))
    except Exception as error:  # a damaged pickle can raise any kind
        raise damaged(path, error) from None
    return OpenNMTTranslator(model.to(device).eval(), vocabs, options, vocabulary, recipe)

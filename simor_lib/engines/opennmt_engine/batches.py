"""OpenNMT-py's batches, with every pair in them."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from onmt.constants import CorpusTask
from onmt.inputters.dynamic_iterator import DynamicDatasetIter, OnDeviceDatasetIter
from onmt.inputters.text_corpus import ParallelCorpus

from simor_lib.engines.ahead import made_ahead
from simor_lib.engines.examples import filled
from simor_lib.engines.opennmt_engine.files import SOURCES, TARGETS
from simor_lib.models.recipe import Batching

Batch = tuple[dict[str, Any], int]  # tensors by name, and the number of their bucket


class StockBatches(DynamicDatasetIter):
    """As OpenNMT-py has it: in training, a pair whose source is already in the batch is dropped."""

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
        costs = [max(map(len, own)) + 1 if by_tokens else 1 for own in sides]
        return (bucket[own] for own in filled(costs, self.batch_size))


BATCHINGS: dict[Batching, type[StockBatches]] = {"mixed": MixedBatches, "sorted": EveryPair}


def training_batches(
    options: Namespace,
    vocabs: dict[str, Any],
    folder: Path,
    device: torch.device,
    kind: type[StockBatches],
) -> Iterable[Batch]:
    """Endless passes over the folder's files. For a card, another process makes them ahead."""
    corpus = ParallelCorpus("train", str(folder / SOURCES), str(folder / TARGETS))
    batches = kind.from_opt(
        {"train": corpus}, {}, vocabs, options, CorpusTask.TRAIN, False, torch.device("cpu")
    )
    if not options.num_workers:
        return batches
    pinned = device.type == "cuda"
    ahead = made_ahead(batches, 1, pin_memory=pinned, prefetch_factor=options.prefetch_factor)
    return OnDeviceDatasetIter(ahead, device)


def decoding_batches(
    lines: list[str], vocabs: dict[str, Any], size: int, device: torch.device
) -> Iterable[Batch]:
    """Batches of `size` lines, sorted by length. Each has the `cid_line_number` of its lines."""
    batches = StockBatches(
        corpora={"lines": ParallelCorpus("lines", lines, None)},
        corpora_info={"lines": {"weight": 1}},
        transforms={},
        vocabs=vocabs,
        task=CorpusTask.INFER,
        batch_type="sents",
        batch_size=size,
        batch_size_multiple=1,
        bucket_size=len(lines),
    )
    return OnDeviceDatasetIter(batches, device)

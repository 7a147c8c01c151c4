"""Usage: python -m benchmarks.fine_tuning PAIRS MODEL. Our loop beside transformers' `Trainer`."""

import argparse
import tempfile
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
import transformers

from benchmarks.timing import Row, heading, rates
from simor_lib import Recipe, read_pairs
from simor_lib.engines.batches import Batch, Batches, Pools
from simor_lib.engines.pretrained_engine import UNSCORED, FineTuned, FineTuner, _rows, _untrained
from simor_lib.engines.train import target_tokens
from simor_lib.models.recipe import ADAM_BETAS


def _their_batch(translator: FineTuned, batch: Batch) -> dict[str, torch.Tensor]:
    """The same tokens, with labels as transformers takes them."""
    sources = _rows(batch.source)
    targets = [[*translator.vocabulary.for_model(t), translator.end] for t in _rows(batch.target)]
    if not translator.is_causal:
        return translator.inputs(sources) | {"labels": translator.padded(targets, UNSCORED)}
    pairs = list(zip(map(translator.framed, sources), targets, strict=True))
    return {
        "input_ids": translator.padded([p + t for p, t in pairs]),
        "attention_mask": translator.padded([[1] * len(p + t) for p, t in pairs], 0),
        "labels": translator.padded([[UNSCORED] * len(p) + t for p, t in pairs], UNSCORED),
    }


def compare(path: str, recipe: Recipe, repeats: int) -> Row:
    """Both start from the same weights. Each repeat is the recipe's steps, on the same batches."""
    ours, theirs = (_untrained(recipe, 1) for _ in range(2))
    within = replace(recipe, max_length=min(recipe.max_length, ours.vocabulary.room))
    batches = list(
        islice(Batches(Pools(read_pairs(path), ours.vocabulary, within, 1)), recipe.steps)
    )
    tuner, losses = FineTuner(ours, "fp32"), list[float]()
    ours.model.train()

    def our_steps() -> int:
        losses.append(sum(tuner.update([b], 1).item() for b in batches) / len(batches))
        return target_tokens(batches)

    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"per_device_train_batch_size": 1, "num_train_epochs": 1}
        options |= {"learning_rate": recipe.learning_rate_at(1), "adam_beta2": ADAM_BETAS[1]}
        options |= {"save_strategy": "no", "report_to": [], "remove_unused_columns": False}
        trainer = transformers.Trainer(
            theirs.peft_model or theirs.model,
            transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **options),
            data_collator=lambda one: one[0],  # each item is a whole batch
            train_dataset=[_their_batch(theirs, batch) for batch in batches],
        )
        trainer.remove_callback(transformers.PrinterCallback)

        def their_steps() -> int:
            losses.append(trainer.train().training_loss)
            return target_tokens(batches)

        our_steps(), their_steps()
        note = "first losses {:.2f} and {:.2f}".format(*losses)
        return Row(recipe.model, "target tokens/s", *rates(our_steps, their_steps, repeats), note)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fine_tuning")
    parser.add_argument("pairs")
    parser.add_argument("model")
    for name, default in {"lora-rank": 0, "batch-size": 16, "steps": 4, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    path, repeats = options.pop("pairs"), options.pop("repeats")
    torch.set_num_threads(1)
    recipe = Recipe(**options, learning_rate=0.0005, max_length=200)
    print(heading("Ours", "Trainer"), compare(path, recipe, repeats), sep="\n")


if __name__ == "__main__":
    main()

"""What an engine is told: the model to train and how, and the hardware to do it on."""

from dataclasses import dataclass
from typing import Literal

VocabularyKind = Literal["word", "sentencepiece"]
BatchUnit = Literal["examples", "tokens"]
Schedule = Literal["constant", "inverse_sqrt", "linear"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Recipe:
    """Each field is a parameter of every experiment, behind its prefix: `cfq_steps`, `mt_steps`."""

    vocabulary: VocabularyKind
    vocabulary_size: int
    max_length: int
    layers: int
    width: int
    heads: int
    feed_forward: int
    dropout: float
    attention_dropout: float
    label_smoothing: float
    batch_size: int
    batch_unit: BatchUnit
    accumulate: int
    steps: int
    warmup_steps: int
    initial_learning_rate: float
    learning_rate: float
    schedule: Schedule
    validate_every: int

    def learning_rate_at(self, step: int) -> float:
        """The rate of step 1 … `steps`."""
        if step <= self.warmup_steps:
            rise = self.learning_rate - self.initial_learning_rate
            return self.initial_learning_rate + rise * step / self.warmup_steps
        if self.schedule == "inverse_sqrt":
            return self.learning_rate * (max(self.warmup_steps, 1) / step) ** 0.5
        if self.schedule == "linear":
            return self.learning_rate * (self.steps + 1 - step) / (self.steps - self.warmup_steps)
        return self.learning_rate


@dataclass(frozen=True)
class Hardware:
    """Where work is done. It is recorded, but is no part of a run's identity."""

    device: Device = "cpu"
    threads: int = 1

"""Fine-tunes a Hugging Face encoder-decoder in the torch engine's loop. A recipe chooses it."""

from simor_lib.engines.pretrained_engine.loading import vocabulary_of
from simor_lib.engines.pretrained_engine.training import train
from simor_lib.engines.pretrained_engine.translator import load

__all__ = ["load", "train", "vocabulary_of"]

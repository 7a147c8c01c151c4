"""The default engine: our own models, training loop and search, in plain torch."""

from simor_lib.engines.torch_engine.training import train
from simor_lib.engines.torch_engine.translator import load

__all__ = ["load", "train"]

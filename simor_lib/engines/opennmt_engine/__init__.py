"""The paper's engine: OpenNMT-py's own model, trainer and search, on our pairs and vocabulary."""

import logging
import warnings

# It uses torch's old names for mixed precision, and sets its logger up anew at every pass.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"onmt\.")
logging.getLogger("onmt").disabled = True

from simor_lib.engines.opennmt_engine.engine import load, train  # noqa: E402

__all__ = ["load", "train"]

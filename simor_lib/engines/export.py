"""A fine-tuned model as a folder that transformers alone loads, and that gives the same text."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import transformers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers

from simor_lib.base.progress import log
from simor_lib.engines.huggingface import Tokens
from simor_lib.models.vocabulary import BYTES

PROBE = "a {ř}  <b>\n c 𝄞"  # a tokenizer that writes this as we do has no need of our bytes


def _with_bytes(tokens: Tokens) -> Any:
    """Rebuild a SentencePiece unigram tokenizer, such as T5's, to spell in bytes what we do."""
    original = tokens.tokenizer
    backend = deepcopy(getattr(original, "backend_tokenizer", None))
    if not backend or (unigram := json.loads(backend.to_str())["model"])["type"] != "Unigram":
        return original
    pieces = list(map(tuple, unigram["vocab"][: tokens.rows]))
    known = "".join(f"\\x{{{ord(x):X}}}" for x, _ in pieces if len(x) == 1 and tokens.knows(x))
    spare = range(len(pieces), tokens.rows)
    names = [backend.id_to_token(number) or f"<unused{number}>" for number in spare]
    names += [f"<0x{byte:02X}>" for byte in range(BYTES)]
    pieces += [(name, -1e3) for name in names]
    backend.model = models.Unigram(pieces, unigram["unk_id"], byte_fallback=True)
    # As in `Tokens`, each stretch of known characters and single spaces is a text of its own.
    backend.normalizer = normalizers.Sequence(
        [
            normalizers.Prepend("▁"),
            normalizers.Replace(Regex(f"(?<=[{known}]) (?=[{known}])"), "▁"),
            normalizers.Replace(Regex(f"(?<=[^{known}▁])(?=[{known}])"), "▁"),
            normalizers.Replace(Regex(f"▁(?![{known}])"), ""),
        ]
    )
    backend.pre_tokenizer = pre_tokenizers.Split("▁", "merged_with_next")
    spaces = [decoders.Replace(Regex(f"(?<![{known}▁])▁"), ""), decoders.Replace("▁", " ")]
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), *spaces])
    settings = original.special_tokens_map | {"model_input_names": ["input_ids", "attention_mask"]}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **settings)


def export(model: Any, tokens: Tokens, opening: list[int], max_length: int, folder: Path) -> None:
    """The generation settings are those of `predict`. `opening` may end with a forced token."""
    generation, forced = deepcopy(model.generation_config), opening[1:]
    generation.max_new_tokens = len(forced) + max_length
    generation.forced_bos_token_id = next(iter(forced), None)
    suppressed, wanted = {*generation.suppress_tokens} - {*forced}, tokens.encode(PROBE)
    tokenizer = _with_bytes(tokens)
    if tokenizer(PROBE, add_special_tokens=False)["input_ids"] != tokens.for_model(wanted):
        tokenizer = tokens.tokenizer
        log.warning(
            "%s: this tokenizer lacks some characters, and cannot be given our bytes for them. "
            "The exported model differs from the run wherever a text has such a character.",
            folder,
        )
    if tokenizer is tokens.tokenizer:
        suppressed |= {*range(tokens.rows, len(tokens))}
    generation.suppress_tokens = sorted(suppressed)
    tokenizer.clean_up_tokenization_spaces = False
    for part in (model, generation, tokenizer):
        part.save_pretrained(folder)

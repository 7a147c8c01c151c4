"""Beam search over a decoder with cached keys and values. A beam of 1 is greedy decoding.

Shapes: B unfinished sentences, K the beam, C candidates for each sentence.
"""

import math

import torch
from torch import Tensor

from simor_lib.models.transformer import Transformer
from simor_lib.vocabulary import END, PAD, START, UNKNOWN

SAMPLE_FROM_TOP = 50  # the default of transformers, which runs the pretrained paraphrasers


def candidates(
    log_p: Tensor, scores: Tensor, count: int, generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Ways to extend each sentence's beams, best first: their scores, beams and tokens, [B, C].

    They are the best ones or, given a generator, a multinomial draw without replacement.
    """
    per_beam = min(count if generator is None else max(count, SAMPLE_FROM_TOP), log_p.shape[1])
    top, tokens = log_p.topk(per_beam)
    totals = (scores.view(-1, 1) + top).view(len(scores), -1)
    ranking = totals
    if generator is not None:  # adding Gumbel noise and taking the top draws without replacement
        uniform = torch.rand(totals.shape, generator=generator, device=totals.device)
        ranking = totals - uniform.clamp_(min=1e-20).log_().neg_().log_()
    chosen = ranking.topk(min(count, totals.shape[1])).indices
    totals, order = totals.gather(1, chosen).sort(dim=1, descending=True, stable=True)
    chosen = chosen.gather(1, order)
    return totals, chosen // per_beam, tokens.view(len(scores), -1).gather(1, chosen)


@torch.inference_mode()
def search(
    model: Transformer,
    source: Tensor,
    beam: int,
    max_length: int,
    generator: torch.Generator | None = None,
) -> list[list[int]]:
    """For each source, the output found with the highest log probability per token."""
    device = source.device
    state = model.encode(source)
    outputs: list[list[int]] = [[] for _ in source]
    sentences = torch.arange(len(source), device=device)  # [B]: their places in `outputs`
    best = torch.full((len(source),), -math.inf, device=device)  # [B]: of a finished output
    leader_ended = torch.zeros(len(source), dtype=torch.bool, device=device)  # [B]
    scores = torch.zeros(len(source), 1, device=device)  # [B, K]; K is 1 at first
    prefixes = torch.full((len(source), 1), START, device=device)  # [B * K, length]

    for length in range(1, max_length + 2):
        logits = model.decode(prefixes[:, -1:], state)[:, 0] @ model.output_weight.T
        logits[:, [PAD, UNKNOWN, START]] = -math.inf
        log_p = logits.log_softmax(dim=1)
        if length > max_length:
            log_p[:, END + 1 :] = -math.inf
        # Of 2K candidates at most K are END, so K are left to go on with.
        totals, beams, tokens = candidates(log_p, scores, 2 * beam if beam > 1 else 1, generator)
        rows = beams + scores.shape[1] * torch.arange(len(scores), device=device)[:, None]

        ended = tokens == END
        finished, place = (totals / length).masked_fill(~ended, -math.inf)[:, :beam].max(dim=1)
        better = (finished > best).nonzero().squeeze(1)
        found = prefixes[rows[better, place[better]], 1:].tolist()
        for sentence, output in zip(sentences[better].tolist(), found, strict=True):
            outputs[sentence] = output
        best = torch.maximum(best, finished)
        leader_ended |= ended[:, 0]

        scores, place = totals.masked_fill(ended, -math.inf).topk(min(beam, totals.shape[1]))
        going = (~leader_ended | (scores[:, 0] / length > best)).nonzero().squeeze(1)
        if len(going) == 0:
            break
        if len(going) < len(sentences):
            state.keep_sentences(going)
            sentences, best, leader_ended = sentences[going], best[going], leader_ended[going]
        scores = scores[going]
        rows, tokens = rows.gather(1, place)[going].flatten(), tokens.gather(1, place)[going]
        if beam > 1 or len(rows) < len(prefixes):
            state.keep_rows(rows)
        prefixes = torch.cat([prefixes[rows], tokens.view(-1, 1)], dim=1)
    return outputs

"""Greedy decoding and beam search. A sentence leaves the batch as soon as it is finished.

Shapes: N tokens, W the width, B unfinished sentences, K the beam, C candidates.
"""

import math
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, TypeVar

import torch
from torch import Tensor

from simor_lib.base.progress import Progress
from simor_lib.models.convolutional import Convolutional
from simor_lib.models.packing import Block, pack
from simor_lib.models.recurrent import Recurrent
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import END, START

SAMPLE_FROM_TOP = 50  # the default of transformers, which runs the pretrained paraphrasers
GROUP = 16
STEPS_BETWEEN_WAITS = 8  # in greedy decoding on a GPU, which must report who has finished
Step = Callable[[Tensor], Tensor]
Input = TypeVar("Input", bound=Sized)
# Each model that writes token by token has:
#   output_weight          [vocabulary, W]; the decoder's output times its transpose is the logits
#   model(source, target)  the decoder's output at each token of whole targets, [N, W]; with
#                          `owners`, several targets share a source
#   start(source, beam)    a state to decode from, with `follow` and `keep` for the search
#   step(tokens, state)    each row's next token, [B, K] -> the decoder's output there, [B * K, W]
Model = Convolutional | Recurrent | Transformer


def highest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Compute `values.topk(count)`, which is slow on long rows, while a maximum is fast.

    The highest values lie in the groups of columns that have the highest maxima.
    """
    rows, columns = values.shape
    groups = columns // GROUP
    if groups < 4 * count or not values.is_cpu:
        return values.topk(count)
    peaks = values[:, : GROUP * groups].view(rows, GROUP, groups).amax(1)
    inside = peaks.topk(count, sorted=False).indices[..., None] + groups * torch.arange(GROUP)
    left_over = torch.arange(GROUP * groups, columns).expand(rows, -1)
    shortlist = torch.cat([inside.flatten(1), left_over], dim=1)
    top, places = values.gather(1, shortlist).topk(count)
    return top, shortlist.gather(1, places)


def candidates(
    log_p: Tensor, scores: Tensor, count: int, generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Find ways to extend each sentence's beams, best first: scores, beams and tokens, [B, C].

    They are the best ones or, given a generator, a multinomial draw without replacement.
    """
    if generator is None:
        totals = log_p.add_(scores.view(-1, 1)).view(len(scores), -1)
        totals, chosen = highest(totals, min(count, totals.shape[1]))
        return totals, chosen // log_p.shape[1], chosen % log_p.shape[1]
    per_beam = min(max(count, SAMPLE_FROM_TOP), log_p.shape[1])
    top, tokens = highest(log_p, per_beam)
    totals = (scores.view(-1, 1) + top).view(len(scores), -1)
    # Adding Gumbel noise and taking the top draws without replacement.
    uniform = torch.rand(totals.shape, generator=generator, device=totals.device)
    ranking = totals - uniform.clamp_(min=1e-20).log_().neg_().log_()
    chosen = ranking.topk(min(count, totals.shape[1])).indices
    totals, order = totals.gather(1, chosen).sort(dim=1, descending=True, stable=True)
    chosen = chosen.gather(1, order)
    return totals, chosen // per_beam, tokens.view(len(scores), -1).gather(1, chosen)


def logits_of(model: Model, hidden: Tensor) -> Tensor:
    logits = hidden @ model.output_weight.T
    logits[:, :END] = -math.inf  # the other special tokens are never written
    return logits


def _argmax(logits: Tensor) -> Tensor:
    """NumPy's argmax is vectorised, and on a CPU torch's is not."""
    return torch.from_numpy(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)


def decode_rows(
    step: Step, state: Any, tokens: Tensor, max_length: int, choose: Step = _argmax
) -> list[list[int]]:
    """Write one output after each of [B] first tokens. `choose` picks tokens from the logits."""
    count, device = len(tokens), tokens.device
    outputs = torch.full((count, max_length + 1), END, device=device)
    sentences = torch.arange(count, device=device)  # [B]: their places in `outputs`
    for length in range(max_length):
        tokens = choose(logits := step(tokens[:, None]))
        outputs[sentences, length] = tokens
        if not logits.is_cpu and (length + 1) % STEPS_BETWEEN_WAITS:
            continue
        going = tokens != END if logits.is_cpu else (outputs[sentences, : length + 1] != END).all(1)
        if not going.all():
            if not going.any():
                break
            order = state.keep(going)
            sentences, tokens = sentences[order], tokens[order]
    return [output[: output.index(END)] for output in outputs.tolist()]


@torch.inference_mode()
def search(
    model: Model,
    source: Block,
    beam: int,
    max_length: int,
    generator: torch.Generator | None = None,
) -> list[list[int]]:
    """For each source, return the output found with the highest log probability per token."""
    device, count = model.output_weight.device, len(source)
    state: Any = model.start(pack([source], device), beam)

    def step(tokens: Tensor) -> Tensor:
        return logits_of(model, model.step(tokens, state))

    if beam == 1 and generator is None:
        return decode_rows(step, state, torch.full((count,), START, device=device), max_length)
    outputs: list[list[int]] = [[] for _ in source]
    sentences = torch.arange(count, device=device)  # [B]: their places in `outputs`
    best = torch.full((count,), -math.inf, device=device)  # [B]: of a finished output
    leader_ended = torch.zeros(count, dtype=torch.bool, device=device)  # [B]
    scores = torch.zeros(count, 1, device=device)  # [B, K]; K is 1 at first
    prefixes = torch.full((count, 1, 1), START, device=device)  # [B, K, length]

    for length in range(1, max_length + 2):
        log_p = step(prefixes[..., -1]).log_softmax(dim=1)
        if length > max_length:
            log_p[:, END + 1 :] = -math.inf
        # Of 2K candidates at most K are END, so K are left to go on with.
        totals, beams, tokens = candidates(log_p, scores, 2 * beam if beam > 1 else 1, generator)

        ended = tokens == END
        finished, place = (totals / length).masked_fill(~ended, -math.inf)[:, :beam].max(dim=1)
        better = (finished > best).nonzero().squeeze(1)
        found = prefixes[better, beams[better, place[better]], 1:].tolist()
        for sentence, output in zip(sentences[better].tolist(), found, strict=True):
            outputs[sentence] = output
        best = torch.maximum(best, finished)
        leader_ended |= ended[:, 0]

        scores, place = totals.masked_fill(ended, -math.inf).topk(min(beam, totals.shape[1]))
        parents, tokens = beams.gather(1, place), tokens.gather(1, place)
        state.follow(parents)
        prefixes = prefixes.gather(1, parents[..., None].expand(-1, -1, length))
        prefixes = torch.cat([prefixes, tokens[..., None]], dim=2)
        going = ~leader_ended | (scores[:, 0] / length > best)
        if not going.all():
            if not going.any():
                break
            order = state.keep(going)
            sentences, best, leader_ended = sentences[order], best[order], leader_ended[order]
            scores, prefixes = scores[order], prefixes[order]
    return outputs


def in_batches(
    texts: Sequence[str],
    encode: Callable[[str], Input],
    decode: Callable[[list[Input]], Iterable[Any]],
    size: int,
    label: str = "decoding",
) -> list[Any]:
    """Decode in batches of like length. Return the outputs in order, empty for an empty text."""
    inputs = {place: encode(text) for place, text in enumerate(texts) if text.strip()}
    places = sorted(inputs, key=lambda place: len(inputs[place]))
    outputs, progress = [""] * len(texts), Progress(label, len(places), "sentences")
    for start in range(0, len(places), size):
        batch = places[start : start + size]
        for place, text in zip(batch, decode([inputs[i] for i in batch]), strict=True):
            outputs[place] = text
        progress.advance(len(batch))
    return outputs

"""A model's distribution over outputs: samples, the likeliest ones, and a target's probability.

Every engine shares this code, and brings only its decoder. Tokens have our numbers throughout.
Shapes: B sentences of K rows, R rows in all, T tokens in each, and V the vocabulary.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from simor_lib.engines.batches import filled
from simor_lib.engines.search import decode_rows, highest, in_batches
from simor_lib.engines.train import LOGITS_AT_ONCE, shift_right
from simor_lib.models.packing import Block, padded
from simor_lib.models.recipe import Recipe
from simor_lib.models.vocabulary import END, PAD, START

LEAST_BEAM = 5  # in `n_best`, however few outputs are asked for
FEWEST_SCORED, MOST_SCORED = 1024, 4096  # tokens in a batch; a large vocabulary has the fewest
Tokens = Sequence[int]
Logits = tuple[Tensor, Tensor]  # [any, V]; and for each of R * T tokens, which of those follow it


class ForeignDecoder:
    """Another library's decoder moves as a `DecoderState` does, once it has these two methods."""

    numbers: Tensor  # [V]: that library's number for each of our tokens
    unwritten: Tensor  # those of our tokens that are never written
    width = 1  # K

    def forward(self, tokens: Tensor) -> Tensor:
        """Go on with [R, T] tokens, and return the logits after each. Both have its numbers."""
        raise NotImplementedError

    def select(self, rows: Tensor) -> None:
        """Go on with these rows, which may repeat."""
        raise NotImplementedError

    def logits(self, tokens: Tensor) -> Tensor:
        logits = self.forward(self.numbers[tokens]).index_select(2, self.numbers)
        return logits.index_fill_(2, self.unwritten, -math.inf)

    def follow(self, parents: Tensor) -> None:
        firsts = self.width * torch.arange(len(parents), device=parents.device)
        self.select((firsts[:, None] + parents).flatten())
        self.width = parents.shape[1]

    def keep(self, going: Tensor) -> Tensor:
        self.select(going.repeat_interleave(self.width).nonzero()[:, 0])
        return going.nonzero()[:, 0]


class Autoregressive:
    """A translator that writes token by token gets its distribution's methods from this class."""

    model: Any
    vocabulary: Any
    recipe: Recipe

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def max_length(self) -> int:
        return min(self.recipe.max_length, self.vocabulary.room)

    def batch_size(self, beam: int) -> int:
        return self.recipe.decoding_batch(beam, self.device.type == "cuda")

    def start(self, sources: Sequence[Tokens], beam: int) -> Any:
        """Encode the sources, and return a state to decode from."""
        raise NotImplementedError

    def next_logits(self, state: Any, tokens: Tensor) -> Tensor:
        """Go on with each row's token, [B, K], and return the next one's logits, [B * K, V]."""
        return state.logits(tokens.reshape(-1, 1))[:, 0]

    def all_logits(self, sources: Sequence[Tokens], owners: Tensor, given: Block) -> Logits:
        """Return the logits after the tokens of [R, T]. `owners` holds each row's source."""
        state, tokens = self.start(sources, 1), torch.from_numpy(given).to(self.device)
        state.select(owners)
        is_real = tokens != PAD
        return state.logits(tokens)[is_real], is_real.flatten().cumsum(0) - 1

    def _distinct(self, sources: Sequence[Tokens]) -> tuple[list[Tokens], Tensor]:
        """Return each source once, to be encoded once, and where each given one is among those."""
        places: dict[Tokens, int] = {}
        owners = [places.setdefault(tuple(source), len(places)) for source in sources]
        return list(places), torch.tensor(owners, device=self.device)

    @torch.inference_mode()
    def sample(self, texts: Sequence[str], temperature: float, seed: int) -> list[str]:
        """Draw one output for each text, from the whole distribution."""
        generator, limit = torch.Generator(self.device).manual_seed(seed), self.max_length

        def draw(logits: Tensor) -> Tensor:
            """A point above 0 and up to the total never falls on a token that has no chance."""
            totals = logits.div_(temperature).softmax(1).cumsum_(1)
            shares = 1 - torch.rand(len(totals), 1, generator=generator, device=self.device)
            return torch.searchsorted(totals, shares * totals[:, -1:])[:, 0]

        def decode(batch: list[Tokens]) -> Iterator[str]:
            sources, owners = self._distinct(batch)
            state, first = self.start(sources, 1), torch.full_like(owners, START)
            state.select(owners)
            found = decode_rows(partial(self.next_logits, state), state, first, limit, draw)
            return map(self.vocabulary.decode, found)

        encode = cache(self.vocabulary.encode_source)
        return in_batches(texts, encode, decode, self.batch_size(1), "sampling")

    @torch.inference_mode()
    def log_probability(self, texts: Sequence[str], targets: Sequence[str]) -> list[float]:
        """Score each pair in nats, with the end token. What cannot be written gets -inf."""
        sources, pairs = list(map(cache(self.vocabulary.encode_source), texts)), {}
        scores = [-math.inf if target else 0.0 for target in targets]  # as an empty text has them
        for place, tokens in enumerate(map(self.vocabulary.encode, targets)):
            if texts[place].strip() and len(tokens) <= self.max_length:
                pairs[place] = [*tokens, END]
        places = sorted(pairs, key=lambda i: (len(sources[i]), texts[i], pairs[i]))
        room = min(max(LOGITS_AT_ONCE // len(self.vocabulary), FEWEST_SCORED), MOST_SCORED)
        for cut in filled([max(len(sources[i]), len(pairs[i])) for i in places], room):
            gold = padded([pairs[i] for i in places[cut]])
            distinct, owners = self._distinct([sources[i] for i in places[cut]])
            logits, rows = self.all_logits(distinct, owners, shift_right(gold))
            wanted = torch.from_numpy(gold).to(self.device)
            picked = logits.log_softmax(1)[rows.view(gold.shape), wanted]
            sums = picked.masked_fill_(wanted == PAD, 0).cpu().double().sum(1)
            for place, score in zip(places[cut], sums.tolist(), strict=True):
                scores[place] = score
        return scores

    def n_best(self, texts: Sequence[str], n: int) -> list[list[str]]:
        """Find up to `n` distinct outputs for each text, by their probability as a whole."""
        beam, encode = max(n, LEAST_BEAM), self.vocabulary.encode_source
        found = in_batches(texts, encode, partial(self._n_best, n, beam), self.batch_size(beam))
        return [outputs or [""] for outputs in found]

    @torch.inference_mode()
    def _n_best(self, n: int, beam: int, sources: list[Tokens]) -> list[list[str]]:
        """Any beam may end at any step. A sentence is done when none could beat its n-th output."""
        state, count = self.start(sources, beam), len(sources)
        found: list[dict[str, float]] = [{} for _ in sources]  # the best so far, with their scores
        sentences = torch.arange(count, device=self.device)  # [B]: their places in `found`
        scores = torch.zeros(count, 1, device=self.device)  # [B, K]; K is 1 at first
        to_beat = torch.full_like(scores, -math.inf)  # [B, 1]
        prefixes = torch.full((count, 1, 1), START, device=self.device)  # [B, K, length]
        for length in range(1, self.max_length + 2):
            log_p = self.next_logits(state, prefixes[..., -1]).log_softmax(1)
            totals = log_p.add_(scores.view(-1, 1)).view(*scores.shape, -1)
            better = totals[..., END] > to_beat
            ended = better.nonzero()[:, 0], prefixes[better][:, 1:], totals[..., END][better]
            for row, tokens, score in zip(*(part.tolist() for part in ended), strict=True):
                best, text = found[sentences[row]], self.vocabulary.decode(tokens)
                best[text] = max(score, best.get(text, -math.inf))
                if len(best) > n:
                    del best[min(best, key=best.__getitem__)]
                if len(best) == n:
                    to_beat[row] = min(best.values())

            totals[..., END] = -math.inf
            scores, chosen = highest(totals.flatten(1), min(beam, totals[0].numel()))
            parents, tokens = chosen // log_p.shape[1], (chosen % log_p.shape[1]).clamp(min=END)
            state.follow(parents)
            prefixes = prefixes.gather(1, parents[..., None].expand(-1, -1, length))
            prefixes = torch.cat([prefixes, tokens[..., None]], dim=2)
            going = scores[:, 0] > to_beat[:, 0]
            if not going.any():
                break
            if not going.all():
                order = state.keep(going)
                sentences, to_beat = sentences[order], to_beat[order]
                scores, prefixes = scores[order], prefixes[order]
        return [list(best) for best in found]

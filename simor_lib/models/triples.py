"""A model that predicts a set of triples all at once, so that their order never arises.

Each word of the source has a few slots. A slot may name a term, and may state a relation between
the terms of other slots, at which it points. Each choice rests on a
bidirectional LSTM, and on a lexicon that sees only the word. A triple is predicted if any slot
states it. The loss is the cross-entropy of all possible triples, which has a closed form.

Shapes: B sources of K slots each, W the width, V the vocabulary, C the kinds of distance.
"""

from math import log

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simor_lib.base.errors import InputError
from simor_lib.models.layers import Dropout
from simor_lib.models.packing import Block, Heads, pack, send
from simor_lib.models.recipe import Recipe
from simor_lib.models.recurrent import LSTM, both_ways
from simor_lib.models.vocabulary import PAD, SPECIALS

SLOTS = 2  # for each word: "married" states a relation, and that its two terms differ
DEPTH, DISTANCES = 32, 8
SURE = 8.0  # the rate of a triple of which one slot is certain; its chance is 1 - exp(-rate)
MOST_WORDS = 32  # in each of the three places of one output's triples
MOST_VOCABULARY = 2000  # the lexicon grows with its square
DECODED_TOGETHER = 128

# How far each slot holds each word to be a subject, its relation, or an object: [B, K, V] each.
Places = tuple[Tensor, Tensor, Tensor]


class Pointer(nn.Module):
    """Each slot takes or leaves each other one, and is slower to take those that are far away.

    Distance is learnt: each word adds its own amount, of several kinds. A word that adds none,
    such as one more item of a list, leaves the rest of the list as near as it was.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, SLOTS * DEPTH), nn.Linear(width, SLOTS * DEPTH)
        self.cost = nn.Linear(width, SLOTS * 2 * DISTANCES)  # of each kind, onwards and backwards

    def forward(self, x: Tensor, along: Tensor) -> Tensor:
        """[B, T, W] words, and how far along the source each slot is, [B, K, C] -> [B, K, K]."""
        layers = self.query, self.key, self.cost
        query, key, cost = (layer(x).view(*along.shape[:2], -1) for layer in layers)
        onwards, backwards = (
            rate @ along.mT - (rate * along).sum(2, keepdim=True)
            for rate in functional.softplus(cost - 2).chunk(2, dim=2)
        )
        far = onwards.triu() - backwards.tril()
        return (query @ key.mT * DEPTH**-0.5 - far - 3).sigmoid()


def _distinct(target: Block) -> Block:
    """A row for each triple: its target's number, and its three words."""
    lengths = (target != PAD).sum(1) - 1
    if (lengths % 3).any():
        raise InputError(
            "model 'triples' needs targets such as 'Ann knows Bo Bo likes Cy', whose words come "
            f"in threes. One has {lengths[lengths % 3 > 0][0]} words."
        )
    owners = np.repeat(np.arange(len(target)), lengths // 3)
    words = target[np.arange(target.shape[1]) < lengths[:, None]].reshape(-1, 3)
    return np.unique(np.column_stack([owners, words]), axis=0)


class Triples(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        if vocabulary_size > MOST_VOCABULARY + len(SPECIALS):
            raise InputError(
                f"model 'triples' takes up to {MOST_VOCABULARY:,} words, and the data has "
                f"{vocabulary_size - len(SPECIALS):,}. Lower vocabulary_size, or use another model."
            )
        width, layers = recipe.width, range(recipe.layers)
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=0.5)
        self.rightward = nn.ModuleList(LSTM(width, width // 2) for _ in layers)
        self.leftward = nn.ModuleList(LSTM(width, width // 2) for _ in layers)
        self.dropout = Dropout(recipe.dropout)
        self.output = nn.Linear(width, SLOTS * 2 * vocabulary_size)  # a relation and a term
        with torch.no_grad():  # PAD stands for none, which is what most slots hold
            self.output.bias.view(-1, vocabulary_size)[:, PAD] += 3
        self.lexicon = nn.Embedding(vocabulary_size, self.output.out_features)  # in any context
        nn.init.zeros_(self.lexicon.weight)
        self.distance = nn.Linear(width, DISTANCES)
        self.subject, self.object = Pointer(width), Pointer(width)

    def forward(self, source: Block) -> Places:
        packed = pack([source], self.output.weight.device)
        blocks, words = Heads(packed, 1), self.embedding(packed.tokens)
        x = self.dropout(both_ways(words, packed, self.rightward, self.leftward, self.dropout)[0])
        logits = self.output(x) + 4 * self.lexicon(packed.tokens)
        x, logits = (blocks.split(flat)[0].squeeze(1) for flat in (x, logits))
        real = send(np.repeat(source != PAD, SLOTS, axis=1), x.device)[..., None]
        chances = logits.view(*real.shape[:2], 2, -1).softmax(3)
        is_word = torch.arange(chances.shape[3], device=x.device) != PAD
        relations, terms = (p * (real & is_word) for p in chances.unbind(2))
        along = functional.softplus(self.distance(x) - 1).cumsum(1).repeat_interleave(SLOTS, 1)
        subjects, objects = (
            (pointer(x, along) @ terms).clamp(max=1) for pointer in (self.subject, self.object)
        )
        return subjects, relations, objects

    def summed_loss(self, source: Block, target: Block) -> Tensor:
        """Cross-entropy over all V³ triples. Those that are absent take only their rates' sum."""
        with torch.autocast("cuda" if self.output.weight.is_cuda else "cpu", enabled=False):
            places = self(source)
        owners, *words = send(_distinct(target), self.output.weight.device).T
        picked = [place[owners, :, word] for place, word in zip(places, words, strict=True)]
        rates = SURE * (picked[0] * picked[1] * picked[2]).sum(1)
        every = SURE * (places[0].sum(2) * places[1].sum(2) * places[2].sum(2)).sum()
        return every - rates.sum() - torch.log(-torch.expm1(-rates - 1e-12)).sum()

    @torch.no_grad()
    def likely(self, source: Block, limit: int) -> list[list[int]]:
        """Each source's triples that are more likely than not, end to end, in `limit` words."""
        places = [place[..., len(SPECIALS) :] for place in self(source)]
        peaks = [place.amax(2, keepdim=True) for place in places]
        most, words, held = min(MOST_WORDS, places[0].shape[2]), [], []
        for i, place in enumerate(places):
            bounds = (place * peaks[i - 1] * peaks[i - 2]).sum(1)  # of any triple with that word
            best = bounds.topk(most).indices.sort().values
            words.append(best + len(SPECIALS))
            held.append(place.take_along_dim(best[:, None], 2))
        owners, *at = (SURE * torch.einsum("bks,bkr,bko->bsro", *held) > log(2)).nonzero().T
        found = torch.stack([one[owners, i] for one, i in zip(words, at, strict=True)], dim=1)
        counts = owners.bincount(minlength=len(source)).tolist()
        return [part[: limit // 3].flatten().tolist() for part in found.split(counts)]

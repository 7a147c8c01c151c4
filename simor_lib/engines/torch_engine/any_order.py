"""A loss that accepts any next token with which a query can still come out right.

Shapes: B targets of T cells, V the vocabulary.
"""

import torch
from torch import Tensor
from torch.nn import functional

from simor_lib.vocabulary import END, PAD

MARKS = "{ . }"  # what opens, separates and closes the clauses


def any_order_loss(logits: Tensor, gold: Tensor, marks: list[int]) -> Tensor:
    """Minus the log of the probability of all the valid tokens together, summed over [B, T].

    A token is valid if it goes on with a clause that is yet to be written and begins as this does.
    """
    opening, dot, closing = marks
    places = torch.arange(gold.shape[1], device=gold.device)
    begins = functional.pad(((gold == opening) | (gold == dot))[:, :-1], (1, 0))
    clause, start = begins.cumsum(1), (begins * places).cummax(1).values
    mixed = gold * 1_000_003 + (places - start) * 7_919_017 + 1
    mixed = mixed * mixed * mixed
    before = mixed.cumsum(1) - mixed
    prefix = before - before.gather(1, start)  # a hash of the clause so far
    inner = (gold > END) & (gold != dot) & (gold != closing) & (clause > 0)
    same = (prefix[:, :, None] == prefix[:, None]) & (clause[:, :, None] <= clause[:, None])
    same = same & inner[:, :, None] & inner[:, None] | (places[:, None] == places)  # [B, T, T]
    logits = logits.view(*gold.shape, -1).float()
    valid = torch.zeros_like(logits).scatter_add_(2, gold[:, None].expand(same.shape), same.float())
    loss = logits.logsumexp(2) - logits.masked_fill(valid == 0, -torch.inf).logsumexp(2)
    return (loss * (gold != PAD)).sum()

"""Multi-head attention. Shapes: B sentences, H heads, T queries, S keys, D the width of a head."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from simor_lib.models.dropout import Dropout
from simor_lib.models.packing import Heads
from simor_lib.models.products import Linear, in_bf16_on_cpu, linear
from simor_lib.models.recipe import Recipe

# Keys and values, [B, H, S, D], and a mask to add to the scores, [B, H, 1 or T, S].
# Without a mask, each query sees the keys up to its own place.
Memory = tuple[Tensor, Tensor, Tensor | None]
Turn = Callable[[Tensor], Tensor]  # marks [N, W] queries or keys with their places


def unturned(x: Tensor) -> Tensor:
    return x


def turned(places: Tensor, depth: int) -> Turn:
    """Rotary positions: a head's pairs of numbers turn, so that a score depends on the distance."""
    rates = torch.pow(1e4, -torch.arange(0, depth, 2, device=places.device) / depth)
    angles = places[:, None, None] * rates  # [N or 1, 1, D / 2]
    phases = torch.complex(angles.cos(), angles.sin())

    def turn(x: Tensor) -> Tensor:
        pairs = torch.view_as_complex(x.float().view(len(x), -1, depth // 2, 2))
        return torch.view_as_real(pairs * phases).view(x.shape).to(x.dtype)

    return turn


def attend(queries: Tensor, memory: Memory, dropout: Dropout) -> Tensor:
    """[B, H, T, D] queries -> as many mixtures of the values."""
    keys, values, mask = memory
    if not queries.is_cpu:
        return functional.scaled_dot_product_attention(
            queries, keys, values, mask, dropout.rate_now, is_causal=mask is None
        )
    if in_bf16_on_cpu(queries):  # these products are too small to pay for compiling a kernel
        given = queries, keys, values
        q, k, v = (x.to(torch.float32, memory_format=torch.contiguous_format) for x in given)
        with torch.autocast("cpu", enabled=False):
            return attend(q, (k, v, mask), dropout).to(queries.dtype)
    # On a CPU, the fused kernel is the slower one for short sentences and narrow heads.
    length, depth = queries.shape[2:]
    if length == 1 and mask is not None and torch.is_inference_mode_enabled():
        # In greedy decoding the products are tiny, and torch leaves those to a scalar loop.
        scores = torch.from_numpy(queries.numpy() @ keys.mT.numpy())
        weights = torch.add(mask, scores, alpha=depth**-0.5).softmax(3)
        return torch.from_numpy(weights.numpy() @ values.numpy())
    added = (
        torch.full((length, length), -torch.inf).triu_(1) if mask is None else mask.flatten(0, 1)
    )
    scores = torch.baddbmm(added, queries.flatten(0, 1), keys.flatten(0, 1).mT, alpha=depth**-0.5)
    return torch.bmm(dropout(scores.softmax(2)), values.flatten(0, 1)).view(queries.shape)


class Attention(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.query = Linear(recipe.width, recipe.width)
        self.key_value = Linear(recipe.width, 2 * recipe.width, bias=False)
        self.out = Linear(recipe.width, recipe.width)
        self.dropout = Dropout(recipe.attention_dropout)

    def memories(
        self, x: Tensor, heads: Heads, masks: Sequence[Tensor | None] = (), turn: Turn = unturned
    ) -> list[Memory]:
        """[N, W] tokens -> what queries can look at, for each block."""
        flat_keys, flat_values = (linear(x, w) for w in self.key_value.weight.chunk(2))
        keys, values = heads.split(turn(flat_keys)), heads.split(flat_values)
        return list(zip(keys, values, masks or [None] * len(keys), strict=True))

    def forward(
        self, x: Tensor, heads: Heads, memories: list[Memory], turn: Turn = unturned
    ) -> Tensor:
        blocks = zip(heads.split(turn(self.query(x))), memories, strict=True)
        return self.out(heads.join([attend(q, memory, self.dropout) for q, memory in blocks]))

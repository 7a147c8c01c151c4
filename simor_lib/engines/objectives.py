"""The objectives that score a source's targets together: `marginal` and `best`.

A row of their batches holds one source's targets end to end, each with its END.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from simor_lib.engines.batches import Batch
from simor_lib.engines.train import Trainer, shift_right
from simor_lib.models.packing import Block, pack, padded, send
from simor_lib.models.vocabulary import END, PAD


def _a_row_each(rows: Block) -> Block:
    tokens = rows[rows != PAD]
    targets = np.split(tokens, np.flatnonzero(tokens == END)[:-1] + 1)
    return padded([target.tolist() for target in targets])


class GroupTrainer(Trainer):
    def _tokens(self, batches: Sequence[Batch]) -> int:
        """Only each row's first target counts, so that the loss has the scale that `each` has."""
        return sum(int(((batch.target == END).argmax(1) + 1).sum()) for batch in batches)

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        table = self._target_losses(batches)
        if self.recipe.objective == "best":
            return table.min(1).values.sum()
        return -(-table).logsumexp(1).sum()

    def _target_losses(self, batches: Sequence[Batch]) -> Tensor:
        """Give each source a row of its targets' losses, padded with infinity."""
        model, device = self.model, self.parameters[0].device
        blocks = [_a_row_each(batch.target) for batch in batches]
        counts = [(batch.target == END).sum(1) for batch in batches]
        owners = [send(np.repeat(np.arange(len(each)), each), device) for each in counts]
        source = pack([batch.source for batch in batches], device)
        given = pack([shift_right(block) for block in blocks], device)
        by_token = cross_entropy(
            (model(source, given, owners) @ model.output_weight.T).float(),
            send(np.concatenate([block[block != PAD] for block in blocks]), device),
            reduction="none",
            label_smoothing=self.recipe.label_smoothing,
        )
        rows = (given.places == 0).cumsum(0) - 1
        by_target = by_token.new_zeros(sum(map(len, blocks))).index_add(0, rows, by_token)
        return pad_sequence([*by_target.split(np.concatenate(counts).tolist())], True, torch.inf)

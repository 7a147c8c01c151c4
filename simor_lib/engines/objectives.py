"""The objectives that score a source's targets together: `marginal` and `best`.

A row of their batches holds one source's targets end to end, each with its END. Shapes: B sources,
and R targets in all.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from simor_lib.engines.batches import Batch
from simor_lib.engines.train import Trainer, shift_right
from simor_lib.models.packing import pack, padded, send
from simor_lib.models.vocabulary import END, PAD


class GroupTrainer(Trainer):
    def _tokens(self, batches: Sequence[Batch]) -> int:
        """Only each row's first target counts, so that the loss has the scale that `each` has."""
        return sum(int(((batch.target == END).argmax(1) + 1).sum()) for batch in batches)

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        losses = (self._target_losses(batch) for batch in batches)
        if self.recipe.objective == "best":
            return torch.cat([table.min(1).values for table in losses]).sum()
        return -torch.cat([(-table).logsumexp(1) for table in losses]).sum()

    def _target_losses(self, batch: Batch) -> Tensor:
        """Give each source a row of its targets' losses, padded with infinity."""
        model, device = self.model, self.parameters[0].device
        tokens, counts = batch.target[batch.target != PAD], (batch.target == END).sum(1)
        targets = np.split(tokens, np.flatnonzero(tokens == END)[:-1] + 1)
        block = padded([target.tolist() for target in targets])
        places = np.nonzero(np.arange(counts.max()) < counts[:, None])
        owners, ranks = (send(np.ascontiguousarray(part), device) for part in places)  # [R] each
        hidden = model(pack([batch.source], device), pack([shift_right(block)], device), owners)
        by_token = cross_entropy(
            (hidden @ model.output_weight.T).float(),
            send(tokens, device),
            reduction="none",
            label_smoothing=self.recipe.label_smoothing,
        )
        rows = send(np.repeat(np.arange(len(block)), (block != PAD).sum(1)), device)
        by_target = by_token.new_zeros(len(block)).index_add(0, rows, by_token)
        table = by_target.new_full((len(counts), int(counts.max())), torch.inf)
        return table.index_put((owners, ranks), by_target)

"""Batches that other processes make ahead of time."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from simor_lib.base.machine import signal_blocked


def made_ahead(batches: Dataset[Any], helpers: int, **options: Any) -> Iterator[Any]:
    """Without helpers, this process makes each when it is needed."""
    loader = DataLoader(
        batches,
        batch_size=None,
        num_workers=helpers,
        multiprocessing_context="spawn" if helpers else None,
        generator=torch.Generator(),  # else it would draw from the one that dropout uses
        **options,
    )
    # Slurm's warning of the time limit may reach a job's children. It would end them, and the
    # job would fail before it could requeue itself.
    with signal_blocked("SIGUSR2"):
        return iter(loader)

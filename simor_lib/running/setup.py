"""Where a study's work is done, and where its files go. None of it is part of a result."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from simor_lib.base.checks import Count, CountOrAuto, Positive
from simor_lib.base.machine import cores, visible_gpus
from simor_lib.base.project import home
from simor_lib.base.storage import read_stored
from simor_lib.models.recipe import Device, Hardware, Precision
from simor_lib.running.tasks import Task
from simor_lib.show.live import Poll

Folder = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]
SlurmName = Annotated[str, Field(pattern=r"^[\w.,-]*$")]


class Setup(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        validate_default=True,
    )

    study_name: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = ""
    """The [folder](running.md#where-results-go) under `figures/`."""
    out_dir: Folder = ""
    """Where `runs/` and `figures/` go. Empty: the working directory, or the parent of
    `notebooks/`."""
    device: Device = "auto"
    """`cpu`, `cuda`, `mps`, or [`auto`](running.md#gpus-and-precision)."""
    precision: Precision = "auto"
    """Of training: `fp32`, `bf16`, `fp16`, or [`auto`](running.md#gpus-and-precision)."""
    workers: CountOrAuto = 2
    """Runs at a time. `auto`: one for each GPU, or as many as the cores hold."""
    threads: Positive = 1
    """CPU threads for each run. On a GPU, processes that prepare its batches."""
    cluster: Literal["local", "slurm"] = "local"
    """`local`, or [`slurm`](running.md#on-slurm)."""
    slurm_partition: SlurmName = ""
    """Each job's partition. Empty: the cluster's default."""
    slurm_account: SlurmName = ""
    """Each job's account. Empty: the cluster's default."""
    slurm_minutes: Positive = 240
    """Each job's time limit."""
    slurm_gpus: Count = 0
    """GPUs for each job. A run uses one."""
    slurm_memory: Count = 0
    """Gigabytes for each job. 0: the cluster's default."""

    @property
    def machine(self) -> dict[str, Any]:
        """As arguments for a `Study` that runs in the same way, and has a folder of its own."""
        return {name: getattr(self, name) for name in Setup.model_fields if name != "study_name"}

    @property
    def hardware(self) -> Hardware:
        hardware, path = Hardware(self.device, self.threads, self.precision), self.precision_path
        if not path.exists():
            return hardware
        return replace(hardware, auto_on_cpu=read_stored(path, "precision")["cpu"])

    @property
    def precision_path(self) -> Path:
        return self.figures_dir / "precision.json"

    @property
    def slots(self) -> int:
        """How many runs this machine does at a time."""
        if self.workers != "auto":
            return self.workers
        return (self.device != "cpu" and len(visible_gpus())) or max(cores() // self.threads, 1)

    @property
    def out_path(self) -> Path:
        return Path(self.out_dir).expanduser().resolve() if self.out_dir else home()

    @property
    def runs_dir(self) -> Path:
        return self.out_path / "runs"

    @property
    def figures_dir(self) -> Path:
        return self.out_path / "figures" / self.study_name

    def task(
        self, name: str, work: Callable[[], object], output: Path, progress: Poll | None = None
    ) -> Task:
        return Task(name, work, output, self.runs_dir, self.figures_dir.name, progress)

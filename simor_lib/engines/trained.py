"""A trained run, loaded from its folder to predict new inputs."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from simor_lib.base.errors import InputError
from simor_lib.base.project import home
from simor_lib.base.text import single_spaced, tidy
from simor_lib.data.lines import StrPath
from simor_lib.engines import FORMATS, Translator, get_engine
from simor_lib.models.recipe import Device, Hardware


class TrainedRun:
    """What `load_run` returns."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._tidy = tidy if translator.recipe.lossless else single_spaced

    def predict(self, sources: Iterable[str], beam: int = 1) -> list[str]:
        """One output for each source, empty for an empty one."""
        texts = [] if isinstance(sources, str) else list(sources)
        if isinstance(sources, str) or not all(isinstance(text, str) for text in texts):
            raise InputError("sources must be a list of strings")
        if not isinstance(beam, int) or beam < 1:
            raise InputError(f"beam must be a whole number, 1 or more, not {beam!r}")
        return self._translator.translate(list(map(self._tidy, texts)), beam)


def load_run(folder: StrPath, *, device: Device = "cpu", threads: int = 1) -> TrainedRun:
    """Load the model that a run kept, from its folder under runs/. No code in the folder runs.

    `device` is "cpu", "cuda", "mps" or "auto". `threads` sets torch's number of CPU threads.
    """
    if device not in get_args(Device):
        raise InputError(f"device must be 'cpu', 'cuda', 'mps' or 'auto', not {device!r}")
    path = Path(folder).expanduser()
    if not path.exists() and (home() / path).exists():  # a notebook works in notebooks/
        path = home() / path
    for engine, name in FORMATS.items():
        if (path / f"{name}.json").exists():
            return TrainedRun(get_engine(engine).load(path, Hardware(device, threads)))
    raise InputError(f"{path}: holds no trained model. Give a run's own folder, under runs/.")

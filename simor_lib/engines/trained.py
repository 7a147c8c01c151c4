"""A trained run, loaded from its folder to predict new inputs."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field, SkipValidation

from simor_lib.base.checks import Positive, Seed, checked
from simor_lib.base.errors import InputError
from simor_lib.base.project import home
from simor_lib.base.text import single_spaced, tidy
from simor_lib.data.lines import StrPath
from simor_lib.engines import FORMATS, get_engine
from simor_lib.models.recipe import Device, Hardware

Texts = SkipValidation[Iterable[str]]
Temperature = Annotated[float, Field(ge=1e-6, allow_inf_nan=False)]


def _strings(given: Iterable[str], name: str) -> list[str]:
    texts = [] if isinstance(given, str) else list(given)
    if isinstance(given, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} must be a list of strings")
    return texts


class TrainedRun:
    """What `load_run` and `Results.model` give. Its output for an empty source is empty."""

    def __init__(self, translator: Any) -> None:
        self._translator = translator
        self._tidy = tidy if translator.recipe.lossless else single_spaced

    def _tidied(self, sources: Iterable[str]) -> list[str]:
        return list(map(self._tidy, _strings(sources, "sources")))

    def predict(self, sources: Iterable[str], beam: int = 1) -> list[str]:
        """Return one output for each source."""
        texts = self._tidied(sources)
        if not isinstance(beam, int) or beam < 1:
            raise InputError(f"beam must be a whole number, 1 or more, not {beam!r}")
        return self._translator.translate(texts, beam)

    @checked
    def sample(
        self, sources: Texts, n: Positive = 20, temperature: Temperature = 1.0, seed: Seed = 0
    ) -> list[list[str]]:
        """Draw `n` outputs for each source, from the whole distribution, with no top-k cut."""
        texts = [text for text in self._tidied(sources) for _ in range(n)]
        drawn = self._translator.sample(texts, temperature, seed)
        return [drawn[start : start + n] for start in range(0, len(drawn), n)]

    @checked
    def n_best(self, sources: Texts, n: Positive = 5) -> list[list[str]]:
        """Search for `n` distinct outputs for each source. The likeliest comes first."""
        texts = self._tidied(sources)
        found = self._translator.n_best(texts, n)
        repeated = [text for text, outputs in zip(texts, found, strict=True) for _ in outputs]
        scores = iter(self.log_probability(repeated, chain.from_iterable(found)))
        scored = ({output: next(scores) for output in outputs} for outputs in found)
        return [sorted(score, key=score.__getitem__, reverse=True) for score in scored]

    def log_probability(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Score each pair in nats, with the end token. What cannot be written gets -inf."""
        texts, wanted = self._tidied(sources), _strings(targets, "targets")
        if len(texts) != len(wanted):
            raise InputError(f"there are {len(texts)} sources, but {len(wanted)} targets")
        return self._translator.log_probability(texts, wanted)

    def export(self, folder: StrPath) -> None:
        """Write a fine-tuned model to a new folder, from which transformers alone loads it."""
        path, recipe = Path(folder).expanduser(), self._translator.recipe
        if not recipe.is_pretrained:
            raise InputError(f"export needs a fine-tuned model, not our {recipe.model!r}")
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path}: export needs a new or empty folder")
        self._translator.export(path)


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

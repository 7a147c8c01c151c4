"""What a recipe counts as in ids and stored files, with no path of this machine in it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from simor_lib.base.errors import InputError
from simor_lib.base.storage import digest, file_sha256
from simor_lib.models.recipe import Recipe

# A pretrained model brings its own vocabulary and architecture.
FROM_SCRATCH = {"vocabulary", "vocabulary_size", "lossless"}
FROM_SCRATCH |= {"layers", "width", "heads", "feed_forward", "positions"}


@lru_cache(64)
def _sha256(path: Path, *stamp: int) -> str:
    return file_sha256(path)


def model_identity(name: str) -> str:
    """A hub model is known by its name, a folder by its files. Each is read once per change."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name
    try:
        stats = {p: p.stat() for p in folder.resolve().iterdir() if p.is_file()}
        return "folder/" + digest(
            [path.name, _sha256(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)]
            for path, stat in sorted(stats.items())
            if not path.name.startswith(".")
        )
    except OSError as error:
        raise InputError(f"The model's folder {name!r} cannot be read: {error}") from None


def stated(recipe: Recipe) -> dict[str, Any]:
    """As `recipe.stated()`, without the fields that do not apply to its model."""
    if not recipe.is_pretrained:
        return recipe.stated()
    own = {name: value for name, value in recipe.stated().items() if name not in FROM_SCRATCH}
    return own | {"model": model_identity(recipe.model)}

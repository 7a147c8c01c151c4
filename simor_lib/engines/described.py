"""The file beside a model's weights that holds its recipe and vocabulary."""

from pathlib import Path

from simor_lib.base.errors import InputError
from simor_lib.base.storage import read_stored, write_stored
from simor_lib.engines import AnyEngine, EngineName
from simor_lib.models.recipe import UNSTATED, Recipe
from simor_lib.models.vocabulary import Vocabulary, restore_vocabulary

FORMATS: dict[AnyEngine, str] = {
    "torch": "model",
    "opennmt": "opennmt-model",
    "pretrained": "pretrained-model",
}
WEIGHTS, RETRAIN = "model.safetensors", "Delete its folder to retrain."


def description_path(folder: Path, engine: AnyEngine) -> Path:
    return folder / f"{FORMATS[engine]}.json"


def describe_model(
    folder: Path, engine: EngineName, recipe: Recipe, vocabulary: Vocabulary
) -> None:
    fields = {"recipe": recipe.stated(), "vocabulary": vocabulary.stored()}
    write_stored(description_path(folder, engine), FORMATS[engine], fields)


def read_description(folder: Path, engine: EngineName) -> tuple[Recipe, Vocabulary]:
    path = description_path(folder, engine)
    stored = read_stored(path, FORMATS[engine])
    try:
        recipe = Recipe(**UNSTATED | stored["recipe"])
        return recipe, restore_vocabulary(stored["vocabulary"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: damaged ({error}). {RETRAIN}") from None

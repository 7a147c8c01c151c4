"""A `Recipe`'s fields as flat parameters, behind each prefix: `cfq_width`, `mt_width` and so on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, create_model

from simor_lib.base.checks import CountOrAuto, Positive, RateOrAuto
from simor_lib.models.recipe import AUTO_FIELDS, FIELDS, ModelKind

_NOT_FLAT = ("positions", "lossless", "weight_decay", "lora_rank", "objective")
_USUAL = [name for name in FIELDS if name not in _NOT_FLAT]
_BY_LINKING_RUN = ("model", "layers", "steps", "learning_rate")
# Only a user's data is measured, and only it can have a pretrained model.
_YOURS = dict.fromkeys((*AUTO_FIELDS, "max_length"), (CountOrAuto, "auto")) | {
    "learning_rate": (RateOrAuto, "auto")
}
_PAPERS = {
    "model": (ModelKind, "transformer"),
    "max_length": (Positive, 200),
    "width": (Positive, 64),
    "feed_forward": (Positive, 128),
    "batch_size": (Positive, 32),
    "learning_rate": (FIELDS["learning_rate"][0], 0.003),
    "schedule": (FIELDS["schedule"][0], "linear"),
}


def _behind(prefix: str, names: Iterable[str], **defaults: Any) -> dict[str, Any]:
    """Types and defaults of the fields in `names`, and of those whose default differs."""
    made, known = {}, FIELDS | (_YOURS if prefix == "your" else _PAPERS)
    for name in (*names, *defaults):
        kind, default = known[name]
        made[f"{prefix}_{name}"] = (kind, defaults.get(name, default))
    return made


_PARAMETERS = {
    **_behind(
        "cfq",
        _USUAL,
        vocabulary="word",
        vocabulary_size=1000,
        max_length=50,
        dropout=0.0,
        steps=1000,
        validate_every=100,
    ),
    **_behind(
        "beyond",
        ["layers"],
        width=128,
        heads=8,
        batch_size=16,
        warmup_steps=300,
        learning_rate=0.0015,
        positions="relative",
    ),
    **_behind(
        "mt",
        _USUAL,
        vocabulary="word",
        vocabulary_size=1000,
        max_length=20,
        layers=1,
        label_smoothing=0.1,
        batch_size=400,
        batch_unit="tokens",
        steps=400,
        initial_learning_rate=0.00002,
        learning_rate=0.005,
        validate_every=100,
    ),
    **_behind(
        "linking",
        [name for name in _USUAL if name not in _BY_LINKING_RUN],
        vocabulary="word",
        vocabulary_size=5000,
        batch_size=16,
        accumulate=2,
        validate_every=250,
    ),
    **_behind("your", [*_USUAL, "lora_rank"]),
}

if TYPE_CHECKING:  # mypy cannot see fields that are made at import

    class RecipeFields(BaseModel):
        def __getattr__(self, name: str) -> Any: ...

else:
    RecipeFields = create_model("RecipeFields", **_PARAMETERS)

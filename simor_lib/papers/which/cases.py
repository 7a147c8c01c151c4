"""What docs/plan.md fixes for each data set: its sizes, its seeds, and what it is judged by."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.papers.which import data
from simor_lib.papers.which.paraphrased import translations
from simor_lib.parameters.params import Params

# Which of the notebook's lists of arms a data set gets.
Kind = Literal["queries", "few queries", "parts", "wordings", "paraphrases"]
VALIDATIONS = 10
_SORTED = Recipe(batching="sorted")  # as the plan was run


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    kind: Kind
    load: Callable[[Params], Data]
    steps: int
    recipe: Recipe = _SORTED
    train_size: int = 0
    seeds: int = 5
    smallest: float = 4  # the least gain that matters, in points
    tests: Mapping[str, str] = field(default_factory=lambda: {"test": "Test"})  # for claims
    published: str = ""

    @property
    def metric(self) -> str:
        return "bleu_pooled" if self.kind in ("wordings", "paraphrases") else "valid"

    def settings(self, params: Params) -> dict[str, Any]:
        """A `Study`'s arguments, but for its data and its arms."""
        steps = params.target_steps or self.steps
        every = max(steps // VALIDATIONS, 1)
        return {
            "recipe": replace(self.recipe, steps=steps, validate_every=every),
            "trial_steps": max(steps // 2, 1),
            "train_size": self.train_size,
            "seeds": params.target_seeds or list(range(1, self.seeds + 1)),
            "engine": params.engine,
            "setup": params,
        }


_WORDS = replace(_SORTED, vocabulary="word", vocabulary_size=5000, lossless=False)
# A batch holds queries of one length, so a step takes four small ones.
_CFQ = replace(_WORDS, max_length=160, batch_size=8, accumulate=4, warmup_steps=200)
_NARROW = replace(_CFQ, width=64, feed_forward=128, heads=4, learning_rate=0.004)
_WIDE = replace(_CFQ, width=128, feed_forward=256, heads=8, learning_rate=0.002)
_TRANSLATOR = replace(
    _SORTED,
    max_length=100,
    width=128,
    feed_forward=512,
    label_smoothing=0.1,
    batch_size=1000,
    batch_unit="tokens",
    warmup_steps=300,
    learning_rate=0.003,
)
_QUERY_TESTS = {"test": "Like training", "generalisation": "New combinations"}
_cfq = partial(Case, kind="queries", load=data.cfq, tests=_QUERY_TESTS)

REAL = (
    _cfq(
        "cfq-1000",
        "CFQ, 1,000 questions",
        kind="few queries",
        steps=10_000,
        recipe=_NARROW,
        train_size=1000,
    ),
    _cfq(
        "cfq-10000", "CFQ, 10,000 questions", steps=12_000, recipe=_WIDE, train_size=10_000, seeds=7
    ),
    _cfq(
        "cfq-all",
        "CFQ, all questions",
        steps=16_000,
        recipe=_WIDE,
        published="34.9 on new combinations, by exact text (Keysers et al.)",
    ),
    Case(
        *("e2e", "E2E", "wordings", data.e2e),
        steps=4000,
        seeds=7,
        published="65.9 for TGen, lower-cased",
    ),
    Case(
        *("tatoeba", "Tatoeba, 20,000 sentences", "wordings", data.tatoeba),
        steps=5000,
        train_size=20_000,
        smallest=2,
        published="50.5 for OPUS-MT, with far more data and another test set",
    ),
    Case(
        *("cogs", "COGS", "parts", data.cogs),
        steps=8000,
        recipe=_WORDS,
        published="96 (Kim and Linzen)",
    ),
    Case(
        *("svamp", "SVAMP", "parts", data.svamp),
        steps=3000,
        published="38.9 for a Transformer on RoBERTa, by the answer's value (Patel et al.)",
    ),
    Case(
        *("multi30k", "Multi30k, 5,800 sentences", "paraphrases"),
        load=partial(translations, "multi30k"),
        steps=3000,
        recipe=_TRANSLATOR,
        train_size=5800,
        smallest=1.5,
    ),
)
_SMALL = Recipe(width=32, layers=1, batch_size=16, learning_rate=0.01, warmup_steps=20)
GENERATED = (
    Case(
        *("queries", "Generated questions", "queries", data.generated_queries, 1200),
        recipe=replace(_SMALL, vocabulary="word", lossless=False, width=64, learning_rate=0.004),
        train_size=300,
        seeds=3,
        tests=_QUERY_TESTS,
    ),
    Case(
        "sentences",
        "Generated sentences",
        "wordings",
        data.generated_wordings,
        400,
        replace(_SMALL, vocabulary_size=1000),
        seeds=3,
    ),
    Case(
        *("translations", "Generated translations", "paraphrases"),
        load=partial(translations, "generated"),
        steps=400,
        recipe=replace(_SMALL, vocabulary="word", lossless=False),
        train_size=300,
        seeds=3,
    ),
)
CASES = {case.name: case for case in (*REAL, *GENERATED)}


def asked(params: Params) -> list[Case]:
    """Those of `target_data`, or else all that the profile has."""
    usual = GENERATED if params.profile in ("demo", "tiny") else REAL
    return [CASES[name] for name in params.target_data] or list(usual)

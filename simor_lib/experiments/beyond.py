"""A CFQ run that is free of the paper's protocol, and aims only at a high score."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import cast

from simor_lib.augment.fresh import ENTITY_NAMES, FreshPairs, Rewrite, new_entities, new_order
from simor_lib.augment.grouping import GROUPING_TOKENS, grouped, ungrouped
from simor_lib.data.pairs import Pair, Split
from simor_lib.engines import Sampler, Translator
from simor_lib.params import Params
from simor_lib.runs import Run
from simor_lib.scoring import Scores
from simor_lib.scoring.queries import score_queries, with_clauses_sorted
from simor_lib.sparql import Query
from simor_lib.storage import digest


def _in_groups(question: str, query: Query, _: random.Random) -> tuple[str, Query]:
    return question, grouped(query)


def _score(predictions: list[str], split: Split) -> Scores:
    return score_queries(list(map(ungrouped, predictions)), split, also_sorted=True)


@dataclass(frozen=True)
class Decoder:
    votes: int

    def __call__(self, translator: Translator, sources: list[str], beam: int) -> list[str]:
        ballots = [translator.translate(sources, beam)]
        ballots += [
            cast(Sampler, translator).translate(sources, 1, seed) for seed in range(self.votes)
        ]
        chosen = []
        for own in zip(*ballots, strict=True):
            written = list(map(ungrouped, own))
            keys = list(map(with_clauses_sorted, written))
            chosen.append(written[keys.index(Counter(keys).most_common(1)[0][0])])
        return chosen


def beyond(plain: Run, train: list[Pair], params: Params) -> Run:
    """`plain`, with all that the beyond_ parameters change. Its curve leaves the test set alone."""
    recipe, fresh = params.beyond_recipe, sorted(params.beyond_fresh)
    steps: dict[Rewrite, bool] = {
        new_entities: "entities" in fresh,
        _in_groups: params.beyond_grouped,
        new_order: "orders" in fresh,
    }
    rewrites, seed = tuple(step for step in steps if steps[step]), plain.training.seed
    pairs = FreshPairs.enough(train, rewrites, recipe, seed)
    if not fresh:
        pairs = replace(pairs, draws=1)
    targets = {"grouped": params.beyond_grouped, "fresh": fresh}
    monitors = plain.training.monitors
    return replace(
        plain,
        group=plain.condition,
        levels=plain.levels | {"augmentation": "beyond"},
        settings=plain.settings | targets | {"votes": params.beyond_votes},
        facts=plain.facts | {"pairs": len(pairs)},
        training=replace(
            plain.training,
            name=f"cfq/{plain.condition}",
            engine="torch",
            recipe=recipe,
            pairs=pairs,
            pairs_digest=digest([plain.data_digest, targets]),
            vocabulary_pairs=[*train, Pair(" ".join(ENTITY_NAMES), GROUPING_TOKENS)],
            monitors={name: monitors[name] for name in ("held_out", "dev")},
            scorer=_score,
        ),
        tests={name: plain.tests[name] for name in ("held_out", "dev", "test")},
        scorer=_score,
        decode=Decoder(params.beyond_votes),
    )

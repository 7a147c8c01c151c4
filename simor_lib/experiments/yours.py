"""The user's experiment: the same sources and steps, with and without extra targets."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from simor_lib.augment.forms import Equivalence, ExtraPairs, Listed, Renamed, Reordered
from simor_lib.clauses import Syntax
from simor_lib.data.lines import read_parallel
from simor_lib.data.pairs import Pair, Pairs, Split, shuffled
from simor_lib.data.tabular import read_pairs
from simor_lib.data.yours import HELD_BACK, by_source, divide, tidied, tidy
from simor_lib.errors import InputError
from simor_lib.experiments.paraphraser import Paraphraser
from simor_lib.param_types import MOST_TARGETS, bracket_pair
from simor_lib.params import Params
from simor_lib.project import located
from simor_lib.runs import Run
from simor_lib.scoring.answers import METRICS, AnswerScorer
from simor_lib.sparql import MOST_VARIABLES
from simor_lib.storage import digest
from simor_lib.training import Training
from simor_lib.user_code import UserFunction

ARMS = ("plain", "extra")
VOCABULARY_PAIRS = 100_000  # of each arm; more change little, and take SentencePiece gigabytes
ADVICE = {
    "orders": "check your_separator and your_brackets",
    "renamings": "check your_variables",
    "rows": "no source has two targets",
    "paraphrases": "each round trip gave its own text back, or was filtered out",
    "function": "the function gave none",
}


def conditions(params: Params) -> dict[str, str]:
    return {arm: arm for arm in ARMS}


def _texts(answer: Any) -> list[str]:
    texts = [answer] if isinstance(answer, str) else list(islice(answer or (), MOST_TARGETS + 1))
    if len(texts) > MOST_TARGETS:
        raise InputError(f"It gave over {MOST_TARGETS:,} targets: give some, and set your_match")
    if not all(isinstance(text, str) for text in texts):
        raise InputError("It must give strings")
    return [tidy(text) for text in texts if text.strip()]


class Material:
    """The user's files, divided, with the extra targets and the scorer that the parameters name."""

    def __init__(self, params: Params) -> None:
        self.params, self.kind = params, params.your_kind
        self.label = located(params.your_pairs).name
        if params.your_pairs.startswith("example:"):
            self.label += " (a generated example)"
        given = {
            name: self._read(path, getattr(params, f"your_{name}_targets"))
            for name in HELD_BACK
            if (path := getattr(params, f"your_{name}"))
        }
        train = self._read(params.your_pairs, params.your_targets)
        sizes = params.your_held_out_percent, params.your_held_out_size
        self.divided = divide(train, given, *sizes, params.data_seed)
        self.train = self.divided.train
        if self.kind == "rows":
            self.train = [Pair(source, own[0]) for source, own in by_source(self.train).items()]

    def _read(self, path: str, targets: str) -> Pairs:
        if targets:
            return tidied(read_parallel(located(path), located(targets)))
        params = self.params
        columns = {"source": params.your_source_column, "target": params.your_target_column}
        return tidied(read_pairs(located(path), **columns))

    def _function(self, parameter: str) -> UserFunction:
        return UserFunction(parameter, getattr(self.params, parameter), Path.cwd())

    def _listed(self, pairs: list[Pair]) -> Listed:
        """The extra targets that a paraphraser or the user's function gives for these pairs."""
        params, distinct = self.params, list(dict.fromkeys(pairs))
        if self.kind == "function":
            function = self._function("your_extra")
            # Sorted, as a function may give a set, whose order differs between processes.
            found = [sorted(function(*pair, read=_texts)) for pair in distinct]
        else:
            request = [pair.target for pair in distinct], params.your_factor - 1
            trips = Paraphraser(params).paraphrase(*request, params.mt_paraphrase_beam)
            found = [one.distinct for one in trips]
        return Listed(
            {
                pair: [text for text in dict.fromkeys(own) if text != pair.target]
                for pair, own in zip(distinct, found, strict=True)
            }
        )

    @cached_property
    def equivalence(self) -> Equivalence:
        params = self.params
        if self.kind == "orders":
            return Reordered(Syntax(params.your_separator, bracket_pair(params.your_brackets)))
        if self.kind == "renamings":
            finder = Renamed(params.your_variables)
            uses = Counter(name for pair in self.train for name in finder.in_text(pair.target))
            return Renamed(finder.pattern, tuple(n for n, _ in uses.most_common(MOST_VARIABLES)))
        if self.kind == "rows":
            rows = by_source(self.divided.train).items()
            return Listed({Pair(source, own[0]): own[1:] for source, own in rows if own[1:]})
        return self._listed(self.train)

    @cached_property
    def form_counts(self) -> Counter[int]:
        """How many training pairs have 1, 2, … forms, counted up to `your_factor`."""
        most = self.params.your_factor
        counts = Counter(min(self.equivalence.forms(pair).size, most) for pair in self.train)
        if max(counts) == 1:
            raise InputError(f"{self.label}: no target has another form: {ADVICE[self.kind]}")
        return counts

    def pairs(self, arm: str, seed: int) -> ExtraPairs:
        if arm == "plain":
            return ExtraPairs(self.train, Listed({}), 1, seed)
        return ExtraPairs(self.train, self.equivalence, max(self.form_counts), seed)

    @cached_property
    def splits(self) -> dict[str, Split]:
        """Each source that is held back, with its rows' targets and those that are listed."""
        splits = {}
        for name, answers in self.divided.held_back.items():
            rows = [[Pair(source, target) for target in own] for source, own in answers.items()]
            listed = Listed({})
            if self.kind in ("function", "paraphrases"):
                listed = self._listed([pair for own in rows for pair in own])
            references = []
            for own in rows:
                for pair in own:
                    self.scorer.equivalence.key(pair)  # refuses a target past the limits, early
                others = (text for pair in own for text in listed.others.get(pair, ()))
                references.append(list(dict.fromkeys([*(pair.target for pair in own), *others])))
            splits[name] = Split(list(answers), references)
        return splits

    @cached_property
    def scorer(self) -> AnswerScorer:
        by_rule = self.kind in ("orders", "renamings")
        return AnswerScorer(
            self.equivalence if by_rule else Listed({}),
            self._function("your_match") if self.params.your_match else None,
            self.params.your_main_metric == "bleu",
        )

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the extra targets and the scores. Of the user's text, only digests."""
        params, equivalence = self.params, self.equivalence
        made_by = (
            equivalence.others.items() if isinstance(equivalence, Listed) else [repr(equivalence)]
        )
        judge = self.scorer.also_valid
        return {
            "extra": self.kind,
            "extra_digest": digest(made_by),
            "factor": max(self.form_counts),
            "metric": params.your_main_metric,
            "match_digest": judge.id if judge else "",
            "data_seed": params.data_seed,
            "curve_size": params.your_curve_size,
        }

    @cached_property
    def facts(self) -> dict[str, float]:
        counts = self.form_counts
        return {
            "plain_pairs": len(self.train),
            "mean_forms": round(sum(n * pairs for n, pairs in counts.items()) / counts.total(), 4),
            "with_one_form": counts[1],
            "dropped_empty": self.divided.empty,
            "dropped_shared": self.divided.shared,
        }

    @cached_property
    def vocabulary_pairs(self) -> list[Pair]:
        """The same for both arms, so that their models are."""
        seed = self.params.data_seed
        extra = self.pairs("extra", seed)
        places = sorted(shuffled(len(self.train), seed)[:VOCABULARY_PAIRS])
        more = (extra[i * extra.factor + 1 + i % (extra.factor - 1)].target for i in places)
        return [*(self.train[i] for i in places), *(Pair("", target) for target in more)]


@lru_cache(1)
def _material(params: Params, stamps: tuple[object, ...]) -> Material:
    return Material(params)


def load_material(params: Params) -> Material:
    """Files are read once, and again if one has changed: a kernel outlives an edit."""
    parts = ("pairs", "targets", "validation", "validation_targets", "test", "test_targets")
    paths = (located(name) for part in parts if (name := getattr(params, f"your_{part}")))
    stats = ((path.resolve(), path.stat()) for path in paths if path.exists())
    return _material(params, tuple((path, s.st_mtime_ns, s.st_size) for path, s in stats))


def plan(params: Params, wanted: list[tuple[str, int]]) -> Iterator[Run]:
    """The runs for these arms and seeds."""
    material = load_material(params)
    settings, validation = material.settings, material.splits["validation"]
    places = sorted(shuffled(len(validation.sources), params.data_seed)[: params.your_curve_size])
    monitor = Split(
        [validation.sources[i] for i in places], [validation.references[i] for i in places]
    )
    train_digest = digest(material.train)
    for arm, seed in wanted:
        # The scorer is in the digest too, as it picks the model that is kept.
        made = [settings[name] for name in ("extra_digest", "factor", "match_digest")]
        pairs = material.pairs(arm, seed)
        yield Run(
            experiment="yours",
            condition=arm,
            data=material.label,
            group="",
            levels={"arm": ARMS.index(arm)},
            data_digest=train_digest,
            settings=settings,
            facts={"pairs": len(pairs), **material.facts},
            training=Training(
                name=f"yours/{arm}",
                runs_dir=params.runs_dir,
                engine=params.engine,
                recipe=params.recipe("your"),
                prefix="your",
                seed=seed,
                pairs=pairs,
                pairs_digest=digest([train_digest, arm, made]),
                vocabulary_pairs=material.vocabulary_pairs,
                monitors={"validation": monitor},
                scorer=material.scorer,
                keep_best=("validation", METRICS[params.your_main_metric][0]),
            ),
            tests=material.splits,
            scorer=material.scorer,
            beam=params.your_beam,
        )

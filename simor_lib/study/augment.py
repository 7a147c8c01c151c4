"""The built-in augmentations: what an arm can do to the training pairs.

Each one's key is its function's name and arguments.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from math import ceil
from typing import Any, NamedTuple

from simor_lib.base.checks import MOST_TARGETS, Factor, checked
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, by_source
from simor_lib.base.progress import log
from simor_lib.base.storage import digest
from simor_lib.base.text import wording
from simor_lib.base.user_code import OF_PAIR, UserFunction, name_of
from simor_lib.data.dataset import Data
from simor_lib.data.frames import pairs_of, tidied
from simor_lib.data.splitting import first_targets
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Arm, Augmentation, TrainingSet
from simor_lib.study.fitting import about
from simor_lib.targets import cfq, draws
from simor_lib.targets.alignment import draw_aligned, learn_partners
from simor_lib.targets.custom import Forms
from simor_lib.targets.draws import REWRITINGS, Draw, LazyPairs, Listed, Rewriting, listed_by
from simor_lib.targets.forms import Text
from simor_lib.targets.renaming import Renamed

Lister = Callable[[Data], Mapping[Pair, list[str]]]  # gives each training pair's other targets
BySeed = Callable[[int], TrainingSet]
FRESH = {"fresh": cfq.new_order, "variables": cfq.new_variables, "entities": cfq.new_entities}


def _as_given(data: Data, _: Recipe, seed: int) -> TrainingSet:
    return TrainingSet(data.train, data.train_digest, "as given", {"pairs": len(data.train)})


@lru_cache(2)
def _first(data: Data) -> TrainingSet:
    pairs = first_targets(data.train)
    return TrainingSet.of(pairs, method="first target", facts={"pairs": len(pairs)})


def first_target() -> Augmentation:
    """Train on each source with the target of its first row alone."""
    return Augmentation(lambda data, *_: _first(data), ("first_target",))


def _no_other_form(data: Data, forms: Text) -> InputError:
    prefix = data.prefix
    if isinstance(forms, Listed):
        advice = "no source has two targets, and no function or paraphraser gave another"
    elif isinstance(forms, Renamed):
        advice = f"check {prefix}variables; what is in quotes is never renamed"
    elif isinstance(forms, Forms):
        advice = "check that canonical reads the targets, and that draw changes them"
    else:
        advice = f"check {prefix}separator, {prefix}brackets and {prefix}forms"
        advice += "" if data.by_rule else ", and set any_order"
    return InputError(about(data, f"no target has another form: {advice}"))


def ways_to_write(pairs: Sequence[Pair], forms: Text) -> Counter[int]:
    """Count the pairs whose target can be written in 1, 2, 6, … ways."""
    counts: Counter[int] = Counter()
    for target, repeats in Counter(pair.target for pair in pairs).items():
        counts[forms.ways(Pair("", target)).size] += repeats
    return counts


@lru_cache(2)
def ways(data: Data, forms: Text) -> Counter[int]:
    return ways_to_write(data.train, forms)


def original_share(ways: Counter[int], factor: int) -> float:
    """Give the expected share of the paper's targets that are the original, from `ways`."""
    if factor == 1:
        return 1.0
    originals = sum(
        pairs * (factor / available if available > factor else factor - available + 1)
        for available, pairs in ways.items()
    )
    return originals / (factor * ways.total())


def _as_paper(rewriting: Rewriting, factor: int, data: Data, _: Recipe, seed: int) -> TrainingSet:
    forms = data.kind
    if rewriting == "renaming":
        forms = data.forms if isinstance(data.forms, Renamed) else REWRITINGS[rewriting]
    if factor > 1 and max(ways(data, forms)) == 1:
        raise _no_other_form(data, forms)
    pairs = LazyPairs(draws.draw_as_paper, data.train, forms, factor, seed)
    method = [rewriting, factor] + [repr(forms)] * (forms != REWRITINGS[rewriting])
    facts = {"pairs": len(pairs), "original_share": original_share(ways(data, forms), factor)}
    return TrainingSet(pairs, digest([data.train_digest, *method]), digest(method), facts)


@checked
def orders(k: Factor) -> Augmentation:
    """As in the paper, train on k distinct orders of each target. Its own fills any gap."""
    return Augmentation(partial(_as_paper, "order", k), ("orders", k))


@checked
def renamings(k: Factor) -> Augmentation:
    """Do as `orders` does, with the variables renamed."""
    return Augmentation(partial(_as_paper, "renaming", k), ("renamings", k))


class TargetPool(NamedTuple):
    """It holds the pairs that get other targets, and where those come from."""

    data: Data
    train: list[Pair]
    forms: Text
    new_texts: list[str]
    identity: list[Any]

    def drawn(self, name: str | int, draw: Draw, factor: int, facts: dict[str, Any]) -> BySeed:
        """Give each seed's training set. The name stands for the draw in its digests."""
        pairs = partial(LazyPairs, draw, self.train, self.forms, factor)
        method, facts = digest([name, *self.identity]), {"pairs": len(pairs(0))} | facts
        pairs_digest = digest([self.data.train_digest, method])
        return lambda seed: TrainingSet(pairs(seed), pairs_digest, method, facts, self.new_texts)


@lru_cache(2)
def target_pool(data: Data, lister: Lister | None) -> TargetPool:
    train, listed, new_texts = data.train, lister(data) if lister else data.others, []
    if data.by_rule and not lister:
        return TargetPool(data, train, data.forms, [], [repr(data.forms)])
    if listed is None:
        train, rows = first_targets(train), by_source(train).items()
        listed = {Pair(source, first): others for source, (first, *others) in rows if others}
    else:
        listed = {pair: list(filter(data.fits, others)) for pair, others in listed.items()}
        new_texts = list(chain.from_iterable(listed.values()))
    return TargetPool(data, train, Listed(listed), new_texts, list(listed.items()))


def _from_pool(
    prepare: Callable[[TargetPool], BySeed], key: tuple[Any, ...], listed: Lister | None = None
) -> Augmentation:
    """The pass over the data that `prepare` makes serves all seeds."""
    once = lru_cache(2)(lambda data: prepare(target_pool(data, listed)))
    key += (name_of(listed),) if listed else ()
    return Augmentation(lambda data, _, seed: once(data)(seed), key, listed)


def _many(most: int, say: Callable[[str], None], pool: TargetPool) -> BySeed:
    counts = Counter(min(pool.forms.ways(pair).size, most) for pair in pool.train)
    if (factor := max(counts)) == 1:
        raise _no_other_form(pool.data, pool.forms)
    alone, total = counts[1], len(pool.train)
    if alone:
        say(about(pool.data, f"{alone:,} of {total:,} training targets have only one form"))
    mean = round(sum(size * pairs for size, pairs in counts.items()) / total, 4)
    facts = {"plain_pairs": total, "factor": factor, "mean_forms": mean, "with_one_form": alone}
    if isinstance(pool.forms, Forms):
        del facts["mean_forms"]  # draws may repeat, so the distinct ones are not known
    return pool.drawn(factor, draws.draw_extra, factor, facts)


@checked
def many_targets(k: Factor = 10, listed: Lister | None = None) -> Augmentation:
    """Train on up to k of each pair's right targets: the data's forms, `others`, or else rows.

    Every source keeps its weight. `listed` is a function(data) that gives a dictionary from each
    pair to its other targets, in place of those.
    """
    say = lru_cache(log.info)  # each seed's subset is made several times, but need not say so again
    return _from_pool(partial(_many, k, say), ("many_targets", k), listed)


def _fresh(pool: TargetPool) -> BySeed:
    if all(pool.forms.ways(pair).size == 1 for pair in pool.train):
        raise _no_other_form(pool.data, pool.forms)
    return pool.drawn("fresh", draws.draw_fresh, MOST_TARGETS, {"plain_pairs": len(pool.train)})


def fresh_targets() -> Augmentation:
    """Draw anew from all of a pair's right targets, each time that the pair is trained on."""
    return _from_pool(_fresh, ("fresh_targets",))


def _one(name: str, pool: TargetPool) -> BySeed:
    if draw := {"canonical": draws.draw_canonical, "random": draws.draw_once}.get(name):
        return pool.drawn(name, draw, 1, {})
    data = pool.data
    if not data.kind.has_parts:
        advice = f"set {data.prefix}forms to the kind of target"
        raise InputError(about(data, f"only a target with parts can be aligned: {advice}"))
    return pool.drawn(name, partial(draw_aligned, data.kind, learn_partners(data.train)), 1, {})


@lru_cache(8)  # a study makes its rivals many times, and they share what was learnt
def one_target(name: str, listed: Lister | None) -> Augmentation:
    return _from_pool(partial(_one, name), (f"{name}_target",), listed)


def canonical_target() -> Augmentation:
    """Choose one target by a rule: sorted parts, variables named in turn, or a sort's first."""
    return one_target("canonical", None)


def random_target() -> Augmentation:
    """Draw one of each pair's right targets by the seed, and keep it."""
    return one_target("random", None)


def aligned_target() -> Augmentation:
    """Put a target's parts in the order of the source's words that they go with."""
    return one_target("aligned", None)


def _of_queries(
    key: tuple[Any, ...],
    identity: list[Any],  # for the digests
    rewrites: Sequence[cfq.Rewrite],
    is_fresh: bool = True,  # whether there are so many copies that a training uses none twice
    tokens: Sequence[str] = (),  # that the rewritten queries have, and the data may lack
    write: Callable[[str], str] = str,
    read_back: Callable[[str], str] = str,
    **facts: float,
) -> Augmentation:
    def make(data: Data, recipe: Recipe, seed: int) -> TrainingSet:
        uses = recipe.steps * recipe.accumulate * recipe.batch_size
        draw = partial(cfq.draw_query, rewrites, write)
        factor = ceil(uses / len(data.train)) if is_fresh else 1
        pairs = LazyPairs(draw, data.train, data.kind, factor, seed)
        method, known = digest([data.train_digest, *identity]), {"pairs": len(pairs)} | facts
        vocabulary = [*data.train, *(Pair("", text) for text in tokens)] if tokens else None
        return TrainingSet(pairs, method, method, known, (), vocabulary, read_back)

    return Augmentation(make, key)


def arbitrary_order() -> Augmentation:
    """Give each of CFQ's questions one order, drawn at random and not sorted."""
    key = ("arbitrary_order",)
    return _of_queries(key, ["arbitrary", 1], [cfq.new_order], is_fresh=False, original_share=1.0)


def fresh(kind: str = "fresh") -> Augmentation:
    """Give a CFQ query a new order at every use, or new names for its "variables" or "entities"."""
    tokens = [cfq.NAMES] if kind == "entities" else []
    return _of_queries(("fresh", kind), [kind, 0], [FRESH[kind]], tokens=tokens)


def beyond(grouped: bool, fresh_orders: bool) -> Augmentation:
    """Write CFQ's clauses that share their parts once, perhaps in a new order at every use."""
    key = ("beyond", grouped, fresh_orders)
    identity = [{"grouped": grouped, "fresh_orders": fresh_orders}]
    rewrites = [cfq.in_groups] * grouped + [cfq.new_order] * fresh_orders
    tokens = [f", {cfq.UNEQUAL}"]
    return _of_queries(key, identity, rewrites, fresh_orders, tokens, read_back=cfq.ungrouped)


def triples() -> Augmentation:
    """Write a CFQ query as a set of triples, whose entities get new names at every use."""
    rewrites, tokens = [cfq.new_entities], [cfq.NAMES, cfq.UNEQUAL]
    return _of_queries(
        ("triples",), ["triples"], rewrites, True, tokens, cfq.as_triples, cfq.as_query
    )


def _by_function(function: UserFunction, data: Data, _: Recipe, seed: int) -> TrainingSet:
    with function.repeatable(seed):
        given: Any = function(list(data.train), seed, read=_whole)
    every = tidied(pairs_of(f"{function.role}: its pairs", given))
    held_back = {wording(source) for split in data.splits.values() for source in split.sources}
    held_back -= {wording(pair.source) for pair in data.train}
    pairs, known = [pair for pair in every if wording(pair.source) not in held_back], {*data.train}
    if not pairs:
        raise InputError(f"{function.role}: each of its pairs has a validation or test source")
    if shared := len(every) - len(pairs):
        log.warning("%s: %s pairs are left out, as their source is scored", function.role, shared)
    new_texts = [text for pair in pairs if pair not in known for text in pair]
    facts = {"pairs": len(pairs), "dropped_held_back": shared}
    return TrainingSet.of(pairs, method=function.id, facts=facts, new_texts=new_texts)


def _whole(answer: Any) -> Any:
    return list(answer) if isinstance(answer, Iterator) else answer


def augmentation_of(arm: Arm) -> Augmentation:
    """A user's function is taken as it stands now, and the key has a digest of its code."""
    if isinstance(arm.targets, Augmentation):
        return arm.targets
    if not (given := arm.targets or arm.pairs):
        return Augmentation(_as_given, ("as_given",))
    function = UserFunction.of(f"Arm {arm.name}", given, "pairs, seed" if arm.pairs else OF_PAIR)
    if arm.pairs:
        return Augmentation(partial(_by_function, function), ("pairs", function.id))
    many = many_targets(MOST_TARGETS, lambda data: listed_by(function, data.train))
    return replace(many, key=("targets", function.id))

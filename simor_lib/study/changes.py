"""The built-in things that an arm can do to the training pairs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

from simor_lib.base.checks import MOST_TARGETS, Factor, checked
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, by_source
from simor_lib.base.progress import log
from simor_lib.base.storage import digest
from simor_lib.base.text import wording
from simor_lib.base.user_code import OF_PAIR, UserFunction
from simor_lib.data.dataset import Data
from simor_lib.data.frames import pairs_of, tidied
from simor_lib.data.splitting import first_targets
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Arm, Change, Made
from simor_lib.study.fitting import about
from simor_lib.targets.extra import DrawnPairs, ExtraPairs, Listed, listed_by
from simor_lib.targets.forms import Forms
from simor_lib.targets.queries import (
    REWRITINGS,
    Rewriting,
    RewrittenPairs,
    original_share,
    ways_to_write,
)
from simor_lib.targets.renaming import Renamed

Lister = Callable[[Data], Mapping[Pair, list[str]]]  # gives each training pair's other targets


def _as_given(data: Data, _: Recipe, seed: int) -> Made:
    return Made(data.train, data.train_digest, "as given", {"pairs": len(data.train)})


@lru_cache(2)
def _first(data: Data) -> Made:
    pairs = first_targets(data.train)
    return Made.of(pairs, method="first target", facts={"pairs": len(pairs)})


def first_target() -> Change:
    """Each source with the target of its first row alone."""
    return Change(lambda data, *_: _first(data), ("first",))


def _no_other_form(data: Data, forms: Forms) -> InputError:
    own = data.prefix
    if isinstance(forms, Listed):
        advice = "no source has two targets, and no function or paraphraser gave another"
    elif isinstance(forms, Renamed):
        advice = f"check {own}variables; what is in quotes is never renamed"
    else:
        advice = f"check {own}separator, {own}brackets and {own}forms"
        advice += "" if data.by_rule else ", and set any_order"
    return InputError(about(data, f"no target has another form: {advice}"))


@lru_cache(2)
def ways(data: Data, forms: Forms) -> Counter[int]:
    return ways_to_write(data.train, forms)


def _drawn(rewriting: Rewriting, factor: int, data: Data, _: Recipe, seed: int) -> Made:
    forms: Forms = data.kind
    if rewriting == "renaming":
        forms = data.forms if isinstance(data.forms, Renamed) else REWRITINGS[rewriting]
    if factor > 1 and max(ways(data, forms)) == 1:
        raise _no_other_form(data, forms)
    pairs = RewrittenPairs(data.train, forms, factor, seed)
    method = [rewriting, factor] + [repr(forms)] * (forms != REWRITINGS[rewriting])
    facts = {"pairs": len(pairs), "original_share": original_share(ways(data, forms), factor)}
    return Made(pairs, digest([data.train_digest, *method]), digest(method), facts)


@checked
def orders(k: Factor) -> Change:
    """As in the paper: each pair k times, in distinct orders, and then in its own."""
    return Change(partial(_drawn, "order", k), ("order", k))


@checked
def renamings(k: Factor) -> Change:
    """As `orders`, with the variables renamed."""
    return Change(partial(_drawn, "renaming", k), ("renaming", k))


class Material(NamedTuple):
    """The pairs that get other targets, and where those come from."""

    train: list[Pair]
    forms: Forms
    new_texts: list[str]
    identity: list[Any]


@lru_cache(2)
def material(data: Data, lister: Lister | None) -> Material:
    train, listed, new_texts = data.train, lister(data) if lister else data.others, []
    if data.by_rule and not lister:
        return Material(train, data.forms, [], [repr(data.forms)])
    if listed is None:
        train, rows = first_targets(train), by_source(train).items()
        listed = {Pair(source, own[0]): own[1:] for source, own in rows if own[1:]}
    else:
        listed = {pair: list(filter(data.fits, own)) for pair, own in listed.items()}
        new_texts = list(chain.from_iterable(listed.values()))
    return Material(train, Listed(data.kind, listed), new_texts, list(listed.items()))


def _many(
    data: Data, most: int, lister: Lister | None, say: Callable[[str], None]
) -> Callable[[int], Made]:
    """The pairs for each seed."""
    train, forms, new_texts, identity = material(data, lister)
    counts = Counter(min(forms.ways(pair).size, most) for pair in train)
    if (factor := max(counts)) == 1:
        raise _no_other_form(data, forms)
    if alone := counts[1]:
        say(about(data, f"{alone:,} of {len(train):,} training targets have only one form"))
    facts = {
        "pairs": len(train) * factor,
        "plain_pairs": len(train),
        "factor": factor,
        "mean_forms": round(sum(n * pairs for n, pairs in counts.items()) / len(train), 4),
        "with_one_form": counts[1],
    }
    method = digest([factor, *identity])
    own = digest([data.train_digest, method])
    return lambda seed: Made(ExtraPairs(train, forms, factor, seed), own, method, facts, new_texts)


@checked
def many_targets(k: Factor = 10, listed: Lister | None = None) -> Change:
    """Up to k of each pair's right targets: the data's forms, its `others`, or else its rows.

    Each pair comes as often as any other, so that every source keeps its weight. `listed` gives all
    training pairs' other targets in one go, in place of those.
    """
    say = lru_cache(log.info)  # each seed's subset is made several times, but need not say so again
    once = lru_cache(1)(lambda data: _many(data, k, listed, say))
    return Change(lambda data, _, seed: once(data)(seed), ("many", k, listed), listed)


def _fresh(data: Data, _: Recipe, seed: int) -> Made:
    train, forms, new_texts, identity = material(data, None)
    if all(forms.ways(pair).size == 1 for pair in train):
        raise _no_other_form(data, forms)
    pairs, method = DrawnPairs(train, forms, seed), digest(["fresh", *identity])
    facts = {"pairs": len(pairs), "plain_pairs": len(train)}
    return Made(pairs, digest([data.train_digest, method]), method, facts, new_texts)


def fresh_targets() -> Change:
    """A new draw from all of a pair's right targets, each time that the pair is trained on."""
    return Change(_fresh, ("fresh",))


def _by_function(function: UserFunction, data: Data, _: Recipe, seed: int) -> Made:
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
    return Made.of(pairs, method=function.id, facts=facts, new_texts=new_texts)


def _whole(answer: Any) -> Any:
    return list(answer) if isinstance(answer, Iterator) else answer


def change_of(arm: Arm) -> Change:
    """With the arm's function as it stands now."""
    if isinstance(arm.targets, Change):
        return arm.targets
    if not (given := arm.targets or arm.pairs):
        return Change(_as_given)
    function = UserFunction.of(f"Arm {arm.name}", given, "pairs, seed" if arm.pairs else OF_PAIR)
    if arm.pairs:
        return Change(partial(_by_function, function))
    return many_targets(MOST_TARGETS, lambda data: listed_by(function, data.train))

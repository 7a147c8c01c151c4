"""The metrics that can be asked for by name."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from simor_lib.base.checks import hint
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split
from simor_lib.base.storage import digest
from simor_lib.base.text import tidy
from simor_lib.base.user_code import OF_OUTPUT, UserFunction
from simor_lib.metrics import translations
from simor_lib.metrics.distribution import NAMES, is_of_distribution
from simor_lib.metrics.metric import BuiltIn, Metric
from simor_lib.metrics.queries import MATCH_LEVELS, MatchLevel, queries_match
from simor_lib.metrics.translations import Row
from simor_lib.targets.forms import Text
from simor_lib.targets.sparql import SPARQL

MODES = ("best", "pooled", "single")  # the best reference, all of them at once, or the first
MATCHES = tuple(f"match_{level}" for level in MATCH_LEVELS)
ACCURACIES = ("sequence_accuracy", "token_accuracy")
USUAL = ("valid", "match_order", "bleu_best", "sequence_accuracy")  # where the data names none
# For each choice of metric: the score that decides, and the one beside it.
DECIDING = {
    "match": ("valid", "exact"),
    "bleu": ("bleu_pooled", "bleu_single"),
    "score": ("score", "exact"),
}


def headline(parameters: Mapping[str, Any], metrics: Collection[str]) -> str:
    """Which of a run's curves to show, if one has to do."""
    chosen = parameters.get("metric", "")
    wanted = (*DECIDING.get(chosen, ())[:1], chosen, *USUAL, *sorted(set(metrics) - {"loss"}))
    return next((name for name in wanted if name in metrics), "loss")


def _exact(_: str, output: str, golds: list[str]) -> Row:
    return [int(tidy(output) == golds[0])]


def _match(level: MatchLevel, _: str, output: str, golds: list[str]) -> Row:
    """What is right at one level is right at the later ones."""
    levels = MATCH_LEVELS[: MATCH_LEVELS.index(level) + 1]
    hits = (queries_match(output, gold, one) for one in levels for gold in golds)
    return [int(output in golds or any(hits))]


def _match_sorted(_: str, output: str, golds: list[str]) -> Row:
    """Exact text, once the output's clauses are sorted."""
    return [int(SPARQL.canonical(output).split() in map(str.split, golds))]


def _words(canonical: Callable[[str], str], _: str, output: str, golds: list[str]) -> Row:
    """The places at which the two have the same word, and the length of the longer."""
    given, wanted = canonical(output).split(), canonical(golds[0]).split()
    return [sum(a == b for a, b in zip(given, wanted, strict=False)), max(len(given), len(wanted))]


def _sequence(canonical: Callable[[str], str], _: str, output: str, golds: list[str]) -> Row:
    return [int(canonical(output).split() == canonical(golds[0]).split())]


def accuracies(canonical: Callable[[str], str] = str) -> list[Metric]:
    """Of whole sequences and of their words, once both sides are in their `canonical` form."""
    rows = (partial(row, canonical) for row in (_sequence, _words))
    return [BuiltIn(name, row) for name, row in zip(ACCURACIES, rows, strict=True)]


def _valid(forms: Text, match: Metric | None, source: str, text: str, targets: list[str]) -> Row:
    output = tidy(text)
    if output in targets or any(forms.same(source, output, one) for one in targets):
        return [1]
    return match.row(source, text, targets) if match else [0]


def valid(forms: Text) -> Metric:
    """Whether an output is a form of one of its references."""
    return BuiltIn("valid", partial(_valid, forms, None), id=digest([repr(forms), None]))


def matched(forms: Text, given: Callable[..., Any], pairs: Sequence[Pair]) -> list[Metric]:
    """`valid`, with the share that a user's match gives; or beside it, the match's own `score`."""
    function = UserFunction.of("Argument match", given, OF_OUTPUT)
    match = Metric(function, "match").tried_on(pairs, is_match=True)
    if not match.gives_shares:
        return [valid(forms), BuiltIn("score", match.row, id=function.id, calls_users_code=True)]
    row, made_from = partial(_valid, forms, match), digest([repr(forms), function.id])
    return [BuiltIn("valid", row, id=made_from, calls_users_code=True)]


def _translation(kind: str, mode: str, tokenizer: str, _: str, text: str, golds: list[str]) -> Row:
    references = golds[:1] if mode == "single" else golds
    convention = "best" if mode == "best" else "pooled"
    return translations.ROWS[kind](text, references, convention, tokenizer)


def _signature(kind: str, mode: str, tokenizer: str, split: Split) -> str:
    counts = {1} if mode == "single" else set(map(len, split.references))
    return translations.signature(kind, counts, mode, tokenizer)


def named(names: Iterable[str], tokenizer: str = "13a") -> list[Metric]:
    """`bleu`, `ter` and `chrf` alone are the usual multi-reference scores, as with `_pooled`."""
    known = {metric.name: metric for metric in accuracies()}
    for name, level in zip(MATCHES, MATCH_LEVELS, strict=True):
        known[name] = BuiltIn(name, partial(_match, level))
    for name, row in {"exact": _exact, "match_sorted": _match_sorted}.items():
        known[name] = BuiltIn(name, row)
    for kind in translations.ROWS:
        for name, mode in {kind: "pooled", **{f"{kind}_{mode}": mode for mode in MODES}}.items():
            how, its_id = (kind, mode, tokenizer), tokenizer * (tokenizer != "13a")
            score, signature = partial(_translation, *how), partial(_signature, *how)
            known[name] = BuiltIn(name, score, signature, its_id)
    try:
        return [known[name] for name in names]
    except KeyError as error:
        if is_of_distribution(error.args[0]):
            raise InputError(
                f"The metric {error} needs a run's kept model, so it can neither score given "
                "outputs nor pick checkpoints. Ask for it in Study(metrics=…) or your_metrics."
            ) from None
        every = ["valid", *known, *NAMES]
        raise InputError(
            f"There is no metric {error}.{hint(error.args[0], every)} Give a function, or one of "
            f"{', '.join(every)}."
        ) from None

"""The tables of docs/plan.md. Each fixes its claims' arms and smoothing, and how many it has.

Records decide only which data the tables are of. No parameter of a drawing changes a verdict.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean
from typing import Any

from simor_lib.papers import published
from simor_lib.papers.cfq import study as cfq
from simor_lib.papers.cfq import tenfold
from simor_lib.papers.mt import study as mt
from simor_lib.papers.mt.tables import TABLES
from simor_lib.study.claims import Claim, Family, Term
from simor_lib.study.records import Record

SETS = {"seen": "seen questions", "held_out": "held-out questions", "test": "test"}
NO_FIGURE, UNTESTED, UNPLANNED = "Claimed", "Not tested", "Not in the plan"
TRANSLATION_POINTS = 0.5
ONE, TEN, HUNDRED = FACTORS = (1, 10, 100)
SMOOTHING = 3  # validations in the moving average that a speed-up is read from
LONG = 16_000  # steps
LINKING_MODEL, LINKING_ORDERS = "cnn", 10
_family = partial(Family, apart=True)


def _claim(
    text: str, theirs: str, ahead: list[Term], behind: list[Term], smallest: float, **kind: Any
) -> Claim:
    """In the order of the plan's columns."""
    return Claim(ahead, behind, smallest=smallest, text=text, published=theirs, **kind)


def _sooner(arms: Sequence[list[Term]], threshold: float, is_level: bool = False) -> Claim:
    """`arms` are those of the factors 100 and 1."""
    by, part = "about ten times " * is_level, SETS[arms[0][0].split]
    text, theirs = f"×{HUNDRED} reaches {threshold}% {by}sooner on {part}", "About 10×, to 42%"
    many, one = arms
    return _claim(
        text, theirs, many, one, 5 if is_level else 2, threshold=threshold, is_level=is_level
    )


def _on_the_papers_terms(split: str) -> Family:
    names = (cfq.Condition(split, "tenfold", k).name for k in (HUNDRED, ONE))
    arms = [[Term(name, tenfold.SPLIT, tenfold.METRIC)] for name in names]
    claims = [_sooner(arms, tenfold.THRESHOLD, level) for level in (False, True)]
    return _family("More targets learn sooner, on the paper's terms", "cfq", claims)


def _on_queries(split: str, kind: str, factors: Sequence[int]) -> Iterator[Family]:
    """`factors` are those that have run."""

    def arm(factor: int, part: str) -> list[Term]:
        return [Term(cfq.Condition(split, kind, factor).name, part, f"match_{kind}")]

    def higher(factor: int, part: str, smallest: float, low: int = ONE) -> Claim:
        text = f"×{factor} ends above ×{low} on {SETS[part]}"
        return _claim(text, NO_FIGURE, arm(factor, part), arm(low, part), smallest)

    def sooner(part: str, threshold: float, is_level: bool = False) -> Claim:
        return _sooner([arm(HUNDRED, part), arm(ONE, part)], threshold, is_level)

    ends = [higher(HUNDRED, "seen", 1), higher(HUNDRED, "held_out", 1)]
    ends += [higher(HUNDRED, "test", 2), higher(TEN, "test", 2)]
    speeds = [*(sooner(part, 42) for part in SETS), sooner("test", 20), sooner("test", 20, True)]
    yield _family("More targets end higher", "cfq", ends)
    yield _family("More targets learn sooner", "cfq", speeds)
    if others := [k for k in factors[1:] if factors[0] != ONE or k not in FACTORS]:
        own = [higher(k, "test", 2, factors[0]) for k in others]
        yield _family(f"{UNPLANNED}: other factors", "cfq", own)


def _in_long_runs(split: str) -> Family:
    names = (cfq.Condition(split, "order", k).name for k in (HUNDRED, ONE))
    arms = [[Term(name, "test", "match_order")] for name in names]
    claims = [_sooner(arms, 35), _sooner(arms, 42, is_level=True)]
    return _family("More targets learn sooner, in long runs", "cfq", claims)


def _query_controls(split: str) -> Family:
    low, high = (cfq.Condition(split, "order", k) for k in (ONE, HUNDRED))
    arbitrary, fresh = cfq.Condition(split, "arbitrary", 1), cfq.Condition(split, "fresh")
    variables, entities = (cfq.Condition(split, name) for name in ("variables", "entities"))
    rows = [
        ("Sorted beats one fixed random order, held out", low, arbitrary, "held_out"),
        ("Sorted beats one fixed random order, on test", low, arbitrary, "test"),
        (f"Fresh orders beat ×{low.factor}, on test", fresh, low, "test"),
        (f"Fresh orders beat ×{high.factor} and its filling, on test", fresh, high, "test"),
        ("Renaming variables helps, on test", variables, low, "test"),
        ("Renaming entities on both sides helps, on test", entities, low, "test"),
    ]
    claims = []
    for text, ahead, behind, part in rows:
        metric = "match_renaming" if ahead == variables else "match_order"
        terms = ([Term(one.name, part, metric)] for one in (ahead, behind))
        claims.append(_claim(text, UNTESTED, next(terms), next(terms), 2))
    return _family("Controls", "cfq", claims)


def _beyond() -> Family:
    level = published.MCD1_TRANSFORMER
    claims = [
        _claim(
            f"Exact text on test is above {level}%, {words}",
            f"{level} ± {published.MCD1_TRANSFORMER_SPREAD}",
            [Term("mcd1/beyond", "test", metric)],
            [],
            level,
        )
        for metric, words in (("match_sorted", "clauses sorted"), ("match_text", "as written"))
    ]
    return _family("Beyond the paper, with settings chosen on dev", "cfq", claims)


def _triples() -> Family:
    best = published.MCD1_UNIVERSAL
    levels = {
        50: f"{published.MCD1_EDGE} (Edge Transformer)",
        best: f"{best} (Universal Transformer)",
    }
    own = [Term("mcd1/triples", "test", "match_text")]
    claims = [
        _claim(f"Exact text on test is above {level}%", known, own, [], level)
        for level, known in levels.items()
    ]
    return _family("Beyond the paper, as a set of triples", "cfq", claims)


def _gain(
    cells: Sequence[mt.Cell], data: str, split: str, metric: str, sign: int = 1
) -> tuple[list[Term], list[Term]]:
    """The cells' mean gain over their baselines, as the terms ahead and behind."""
    baselines = [mt.Cell(cell.source, cell.source) for cell in cells]
    grown, plain = (
        [Term(cell.name(data), split, metric, sign / len(cells)) for cell in own]
        for own in (cells, baselines)
    )
    return grown, plain


def _published_gain(table: int, first_column: bool) -> str:
    cells, sign = published.cells(table), -1 if TABLES[table][0] == "ter" else 1
    sources = published.PERCENTS[: 1 if first_column else None]
    gains = [value - cells[s, s] for (s, t), value in cells.items() if s < t and s in sources]
    return f"{sign * mean(gains):+.1f}"


def _on_translation(record: Record) -> Iterator[Family]:
    data, claim = record.condition.partition("/")[0], partial(_claim, smallest=TRANSLATION_POINTS)
    percents = record.parameters["percents"]
    grown = [
        mt.Cell(source, target) for source in percents for target in percents if source < target
    ]
    column = [cell for cell in grown if cell.source == min(percents)]
    if not grown:
        return
    for where, cells in (("all cells", grown), ("the first column", column)):
        claims = [
            claim(
                f"Table {number}: {name.upper()}, "
                + ("the original reference" if modes[0] == "single" else "the best reference"),
                _published_gain(number, cells is column),
                *_gain(cells, data, "test", f"{name}_{modes[0]}"),
            )
            for number, (name, modes) in TABLES.items()
        ]
        claims.append(claim("chrF", UNTESTED, *_gain(cells, data, "test", "chrf_single")))
        yield _family(f"Paraphrases help: the mean gain of {where}", "mt", claims)

    def arm(control: str) -> list[Term]:
        return [Term(column[-1]._replace(control=control).name(data), "test", "bleu_single")]

    own = _gain(column, data, "test", "bleu_best")
    less = _gain(column, data, "test_other", "bleu_best", sign=-1)
    rows = {
        "Paraphrases beat copies": (arm(""), arm("duplicates")),
        "Human descriptions beat copies": (arm("descriptions"), arm("duplicates")),
        "The first column gains against another paraphraser's references": _gain(
            column, data, "test_other", "bleu_best"
        ),
        "It gains more against its own paraphraser's": (own[0] + less[0], own[1] + less[1]),
    }
    yield _family("Controls, in BLEU", "mt", [claim(t, UNTESTED, *own) for t, own in rows.items()])


def _on_linking(model: str, pilot_seeds: Sequence[int]) -> Iterator[Family]:
    family = partial(_family, paired=True, skipped_seeds=pilot_seeds)
    of = "" if model == LINKING_MODEL else f", with the {model} model in place of the plan's"

    def arm(data: str, link: str) -> list[Term]:
        return [Term(f"{data}/{model}/{link}", "test", "sequence_accuracy")]

    def beats(text: str, data: str, link: str, smallest: float) -> Claim:
        arms = arm(data, "inductive"), arm(data, link)
        return _claim(f"{text}, on {data.upper()}", NO_FIGURE, *arms, smallest)

    text, theirs = "One sample gives generalisation", published.LINKING["scan", model, "inductive"]
    claims = [_claim(f"{text}, on SCAN", str(theirs), arm("scan", "inductive"), [], 90)]
    claims += [beats("The link is needed", data, "none", 10) for data in ("scan", "geo")]
    claims += [beats("Prior knowledge is needed", "scan", "inductive/contexts1", 10)]
    claims += [beats("Inductive beats deductive", d, "deductive", 2) for d in ("scan", "geo")]
    yield family(f"Linking{of}", "linking", claims)
    many = f"orders{LINKING_ORDERS}"
    both = arm("geo", f"inductive/{many}")
    claims = [
        _claim("The link still helps", UNTESTED, both, arm("geo", f"none/{many}"), 10),
        _claim("Orders add to a link", UNTESTED, both, arm("geo", "inductive/orders1"), 2),
    ]
    yield family(f"Links and extra targets together{of}", "linking", claims)


def families(records: Sequence[Record], pilot_seeds: Sequence[int]) -> Iterator[Family]:
    levels = (r.levels for r in records if r.experiment == "cfq" and "size" not in r.levels)
    queries = [cfq.Condition(**own) for own in levels]
    for split in dict.fromkeys(one.split for one in queries):
        for kind in ("order", "renaming"):
            if factors := {c.factor for c in queries if c[:2] == (split, kind)}:
                yield from _on_queries(split, kind, sorted(factors))
        if any(r.parameters["steps"] >= LONG for r in records if r.group == f"{split}/order"):
            yield _in_long_runs(split)
        yield _on_the_papers_terms(split)
        yield _query_controls(split)
    if cell := next((record for record in records if record.experiment == "mt"), None):
        yield from _on_translation(cell)
    linked = (r.levels for r in records if r.experiment == "linking")
    if models := {own["model"] for own in linked if own["data"] in ("scan", "geo")}:
        yield from _on_linking(
            LINKING_MODEL if LINKING_MODEL in models else min(models), pilot_seeds
        )
    yield _beyond()
    yield _triples()

"""The tables of docs/plan.md, for a study's own conditions."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean

from simor_lib.experiments import cfq, mt
from simor_lib.params import Params
from simor_lib.report import published
from simor_lib.report.tables import TABLES
from simor_lib.verdicts.claims import Claim, Family, Term

SETS = {"seen": "seen questions", "held_out": "held-out questions", "test": "test"}
GOLDS = {"order": "sorted", "arbitrary": "arbitrary"}
NO_FIGURE, UNTESTED = "Claimed", "Not tested"
TRANSLATION_POINTS = 0.5


def _on_queries(params: Params, split: str) -> Iterator[Family]:
    kind, (low, high) = params.cfq_augmentation, cfq.map_factors(params)

    def arm(factor: int, part: str) -> list[Term]:
        return [Term(cfq.Condition(split, kind, factor).name, part, f"match_{kind}")]

    def higher(factor: int, part: str, smallest: float) -> Claim:
        text = f"×{factor} ends above ×{low} on {SETS[part]}"
        return Claim(text, NO_FIGURE, arm(factor, part), arm(low, part), smallest)

    def sooner(part: str, threshold: float, tenfold: bool = False) -> Claim:
        text = f"×{high} reaches {threshold}% {'about ten times ' * tenfold}sooner on {SETS[part]}"
        arms, theirs = (arm(high, part), arm(low, part)), "About 10×, to 42%"
        return Claim(text, theirs, *arms, 5 if tenfold else 2, threshold, is_level=tenfold)

    ends = [higher(high, "seen", 1), higher(high, "held_out", 1), higher(high, "test", 2)]
    ends += [higher(k, "test", 2) for k in sorted(params.cfq_factors)[1:-1]]
    speeds = [*(sooner(part, 42) for part in SETS), sooner("test", 20), sooner("test", 20, True)]
    if low < high:
        yield Family("More targets end higher", "cfq", ends)
        yield Family("More targets learn sooner", "cfq", speeds)


def _query_controls(params: Params, split: str) -> Family:
    low, high = (cfq.Condition(split, "order", k) for k in cfq.map_factors(params))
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
        claims.append(Claim(text, UNTESTED, next(terms), next(terms), 2))
    return Family("Controls", "cfq", claims)


def map_family(params: Params, split: str, part: str) -> Family:
    """A claim for each gold order and then each size."""
    claims, (low, high) = [], cfq.map_factors(params)
    for gold, words in GOLDS.items():
        for size in cfq.map_sizes(params):
            questions = f"{size:,}" if size else "all"
            text = f"×{high} beats ×{low} with {questions} questions, gold order {words}"
            names = (cfq.Condition(split, gold, k, size).name for k in (high, low))
            ahead, behind = ([Term(name, part, "match_order")] for name in names)
            claims.append(Claim(text, UNTESTED, ahead, behind, 2))
    return Family(f"The map, on {SETS[part]}", "cfq", claims)


def _beyond() -> Family:
    level = published.MCD1_TRANSFORMER
    claims = [
        Claim(
            f"Exact text on test is above {level}%, {words}",
            f"{level} ± {published.MCD1_TRANSFORMER_SPREAD}",
            [Term("mcd1/beyond", "test", metric)],
            [],
            level,
            is_level=True,
        )
        for metric, words in (("match_sorted", "clauses sorted"), ("match_text", "as written"))
    ]
    return Family("Beyond the paper, with settings chosen on dev", "cfq", claims)


def _gain(
    cells: Sequence[mt.Cell], data: str, split: str, metric: str, sign: int = 1
) -> tuple[list[Term], list[Term]]:
    """The cells' mean gain over their baselines, as the terms ahead and behind."""
    baselines = [mt.Cell(cell.source, cell.source) for cell in cells]
    grown, plain = (
        [Term(cell.name(data), split, metric, sign / len(cells)) for cell in own]
        for own in (cells, baselines)
    )
    return (plain, grown) if metric.startswith("ter") else (grown, plain)


def _published_gain(table: int, first_column: bool) -> str:
    cells, sign = published.cells(table), -1 if TABLES[table][0] == "ter" else 1
    sources = published.PERCENTS[: 1 if first_column else None]
    gains = [value - cells[s, s] for (s, t), value in cells.items() if s < t and s in sources]
    return f"{sign * mean(gains):+.1f}"


def _on_translation(params: Params) -> Iterator[Family]:
    data, claim = params.mt_data, partial(Claim, smallest=TRANSLATION_POINTS)
    grown = [c for c in mt.conditions(params).values() if c.source < c.target and not c.control]
    column = [cell for cell in grown if cell.source == min(params.mt_percents)]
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
        yield Family(f"Paraphrases help: the mean gain of {where}", "mt", claims)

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
    yield Family("Controls, in BLEU", "mt", [claim(t, UNTESTED, *own) for t, own in rows.items()])


def _on_linking(params: Params) -> Iterator[Family]:
    model = params.linking_further_models[0]
    family = partial(Family, paired=True, skipped_seeds=params.linking_pilot_seeds)

    def arm(data: str, link: str) -> list[Term]:
        return [Term(f"{data}/{model}/{link}", "test", "sequence_accuracy")]

    def beats(text: str, data: str, link: str, smallest: float) -> Claim:
        arms = arm(data, "inductive"), arm(data, link)
        return Claim(f"{text}, on {data.upper()}", NO_FIGURE, *arms, smallest)

    text, theirs = "One sample gives generalisation", published.LINKING["scan", model, "inductive"]
    claims = [Claim(f"{text}, on SCAN", str(theirs), arm("scan", "inductive"), [], 90, None, True)]
    claims += [beats("The link is needed", data, "none", 10) for data in ("scan", "geo")]
    claims += [beats("Prior knowledge is needed", "scan", "inductive/contexts1", 10)]
    claims += [beats("Inductive beats deductive", d, "deductive", 2) for d in ("scan", "geo")]
    yield family("Linking", "linking", claims)
    many = f"orders{max(params.linking_order_factors, default=1)}"
    both = arm("geo", f"inductive/{many}")
    claims = [
        Claim("The link still helps", UNTESTED, both, arm("geo", f"none/{many}"), 10),
        Claim("Orders add to a link", UNTESTED, both, arm("geo", "inductive/orders1"), 2),
    ]
    yield family("Links and extra targets together", "linking", claims)


def families(params: Params) -> Iterator[Family]:
    for split in params.cfq_splits:
        yield from _on_queries(params, split)
        yield _query_controls(params, split)
        yield from (map_family(params, split, part) for part in ("held_out", "test"))
    yield from _on_translation(params)
    yield from _on_linking(params)
    yield _beyond()

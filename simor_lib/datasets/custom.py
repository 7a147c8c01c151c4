"""A user's data, arms and metrics, as the your_ parameters describe them."""

import json
import os
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.progress import TICK, log, quietly
from simor_lib.base.project import home, located
from simor_lib.base.storage import slug
from simor_lib.base.user_code import UserFunction
from simor_lib.data.columns import key
from simor_lib.data.dataset import Data
from simor_lib.datasets.paraphrase import Paraphraser
from simor_lib.metrics.metric import Metric
from simor_lib.parameters.params import Params
from simor_lib.show.formats import write
from simor_lib.study.arms import Arm, Augmentation
from simor_lib.study.augment import Lister, first_target, many_targets
from simor_lib.study.comparison import EXTRA, PLAIN
from simor_lib.study.folder import read_records
from simor_lib.study.reading import kind_and_metric
from simor_lib.study.results import Results
from simor_lib.study.rivals import RIVALS, rival
from simor_lib.study.runs import references_digest

FILES = ("pairs", "targets", "validation", "validation_targets", "test", "test_targets")
LATER = ("bleu_pooled", "bleu_single")  # kept in records, so that BLEU can be asked for later
AS_NAMED = ["held_out_percent", "held_out_size", "curve_size", "forms", "separator", "brackets"]
AS_NAMED += ["lists", "group", "split_by"]


def _reason(params: Params, metric: str) -> str:
    if params.your_metric != "auto" or params.your_match:
        return "judged" if params.your_metric == "auto" else "asked"
    if params.your_kind == "paraphrases":
        return "paraphrased"
    return "free_text" if metric == "bleu" else "structured"


def _files(path: str, targets: str) -> Path | tuple[Path, Path] | None:
    if targets:
        return located(path), located(targets)
    return located(path) if path else None


@lru_cache(1)
def _data(
    params: Params, others: UserFunction | None, match: UserFunction | None, stamps: object
) -> Data:
    names, extra = [getattr(params, f"your_{name}") for name in FILES], params.your_kind
    is_generated = params.your_pairs.startswith("example:")
    data = Data(
        *map(_files, names[::2], names[1::2]),
        source=params.your_source_column,
        target=params.your_target_column,
        name=located(params.your_pairs).name + " (a generated example)" * is_generated,
        seed=params.data_seed,
        any_order=extra == "orders",
        variables=params.your_variables if extra == "renamings" else "",
        others=others,
        match=match,
        metric="bleu" if _reason(params, "") == "paraphrased" else params.your_metric,
        tokenizer=params.your_tokenizer,
        **{name: getattr(params, f"your_{name}") for name in AS_NAMED},
    )
    columns = dict.fromkeys(
        ["length", "targets"] + [c for p in data.parts.values() for c in p.others]
    )
    if unknown := [by for by in params.your_by if key(by) not in columns]:
        raise InputError(f"your_by: there is no column {unknown[0]!r}, only {', '.join(columns)}")
    metric = data.settings["metric"]
    facts = {
        f"metric_as_{_reason(params, metric)}": 1,
        "unread_columns": len(data.parts["train"].unread),
    }
    log.info("%s: %s", data.name, *kind_and_metric(data.settings, facts), extra=TICK)
    later = () if data.by_rule or metric == "bleu" else LATER
    return data.replacing(
        prefix="your_",
        settings=data.settings | {"extra": extra},
        facts=data.facts | facts,
        metrics=[*data.metrics, *map(data.metric, later)],
    )


def _paraphrases(params: Params, data: Data) -> dict[Pair, list[str]]:
    """They are no references: they would reward imitating the paraphraser."""
    pairs, count = list(dict.fromkeys(data.train)), params.your_factor - 1
    targets = [pair.target for pair in pairs]
    trips = Paraphraser(params).paraphrase(targets, count, params.mt_paraphrase_beam)
    return {pair: found.distinct for pair, found in zip(pairs, trips, strict=True)}


def load(params: Params) -> Data:
    """Made once, and again if a file or a function has changed: a kernel outlives an edit."""
    paths = (located(name) for part in FILES if (name := getattr(params, f"your_{part}")))
    stats = ((path.resolve(), path.stat()) for path in paths if path.exists())
    stamps = tuple((path, s.st_mtime_ns, s.st_size) for path, s in stats)
    names = {"your_extra": params.your_extra, "your_match": params.your_match}
    others, match = (
        UserFunction.named(*named) if ":" in named[1] else None for named in names.items()
    )
    return _data(params, others, match, stamps)


@lru_cache(1)
def _lister(params: Params) -> Lister | None:
    return partial(_paraphrases, params) if params.your_kind == "paraphrases" else None


def one_and_many(params: Params) -> tuple[Augmentation | None, Augmentation]:
    """What the two arms do to the pairs: one target for each source, and many."""
    one = first_target() if params.your_kind == "rows" else None
    return one, many_targets(params.your_factor, _lister(params))


def further_arms(params: Params) -> list[Arm]:
    """Those of the parameter. One that is named like a rival, and says no more, is that rival."""
    usual = dict(zip((PLAIN, EXTRA), one_and_many(params), strict=True))
    both, arms = [Arm(*named) for named in usual.items()], []
    for name, fields in json.loads(params.your_arms).items():
        asked = fields.pop("targets", name if name in RIVALS else PLAIN)
        if asked in RIVALS:
            built_in = rival(asked, both, params.recipe("your"))
            arms.append(Arm(name, built_in.targets, **built_in.recipe | fields))
        else:
            targets: Any = (
                usual[asked] if asked in usual else UserFunction.named("your_arms", asked)
            )
            arms.append(Arm(name, targets, **fields))
    return arms


def further_metrics(params: Params) -> list[str | Metric]:
    return [
        Metric(UserFunction.named("your_metrics", name)) if ":" in name else name
        for name in params.your_metrics
    ]


def is_edited(params: Params) -> bool:
    """Whether the stored results are of other pairs than the files now give, if those are here."""
    if not (params.your_pairs and (records := read_records(params.records_dir, "yours"))):
        return False
    try:
        with quietly():
            data = load(params)
    except InputError:
        return False
    now = data.digest, references_digest(data.splits)
    return any((record.data_digest, record.references_digest) != now for record in records)


def reports_folder(params: Params) -> Path:
    return params.runs_dir / "items" / params.figures_dir.name


def where_arms_differ(results: Results, params: Params) -> dict[str, pd.DataFrame]:
    """Write the reports on both splits, and give those on validation.

    They hold the data's text, so they go under runs/ and not beside the records.
    """
    if not all(run.training.is_done for run in results.runs):
        log.info("Some runs were made elsewhere, and their records hold no outputs to compare")
        return {}
    for split in ("test", "validation"):
        items = results.items(split)
        has = {str(name).casefold() for name in items}
        columns = ["length", "targets", *(by for by in params.your_by if by.casefold() in has)]
        found = {"errors": results.errors(split)}
        found |= {f"by_{slug(by)}": results.breakdown(by, split).round(1) for by in columns}
        files = {name: table.round(1).reset_index() for name, table in found.items()} | {
            "items": items
        }
        if len(results.arms) > 1:
            found["differences"] = results.differences(split=split, most=2)
            files["differences"] = results.differences(split=split, most=0).reset_index()
        for name, frame in files.items():
            write(frame, reports_folder(params) / f"{split}_{name.replace('.', '-')}")
    log.info(
        "Each item's outputs, and these tables, are in %s",
        os.path.relpath(reports_folder(params), home()),
    )
    return found

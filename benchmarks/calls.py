"""The seconds that each public call and command takes, on a small and a large input."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import simor_lib as simor
from simor_lib.base.pairs import Pair
from simor_lib.base.project import shipped

ROOT = Path(__file__).parent.parent
TINY = {"layers": 1, "width": 32, "steps": 40, "validate_every": 20, "max_length": 60}
DECODED = 100  # of so many pairs, a model is given one


class Input(NamedTuple):
    texts: Sequence[Pair]  # sources with several targets in free text
    queries: Sequence[Pair]
    stored: str  # a committed study
    parameters: str  # its file


def inputs(data_dir: Path) -> list[Input]:
    texts = simor.read_pairs(data_dir / "e2e/trainset.csv.gz", source="mr", target="ref")
    queries = simor.read_pairs(data_dir / "cfq/mcd2-partial.test.tsv.gz")
    return [
        Input(texts[:1000], queries[:100], "laptop-long", "long.yaml"),
        Input(texts, queries, "laptop-targets", "targets.yaml"),
    ]


class Timer(dict[str, float]):
    def __call__(self, name: str, call: Callable[..., Any], *given: Any, **named: Any) -> Any:
        started = time.perf_counter()
        result = call(*given, **named)
        self[name] = time.perf_counter() - started
        return result


def _texts(timed: Timer, given: Input, file: Path) -> None:
    sides = [file.with_suffix(suffix) for suffix in (".src", ".tgt")]
    for path, texts in zip(sides, zip(*given.texts, strict=True), strict=True):
        path.write_text("".join(" ".join(text.split()) + "\n" for text in texts), "utf-8")
    timed("read_pairs", simor.read_pairs, file)
    timed("read_parallel", simor.read_parallel, *sides)
    source, target = given.texts[0]
    concepts = [simor.Concept(source, ["wug", "dax"], "[x]", target)]
    for link in (simor.link_inductively, simor.link_deductively):
        timed(link.__name__, link, given.texts, concepts)
    outputs = [pair.target for pair in given.texts[: len(given.texts) // 20]]
    scores = simor.score_translations(outputs[1:], [[text] for text in outputs[:-1]])
    for name in ("bleu", "ter"):
        timed(f"score_translations(…).{name}", getattr, scores, name)
    queries = [pair.target for pair in given.queries]
    timed("permute_clauses", list, (simor.permute_clauses(query, 10) for query in queries))
    renamed = timed("rename_variables", list, (simor.rename_variables(q, 2)[-1] for q in queries))
    timed(
        "queries_match", all, map(partial(simor.queries_match, up_to="renaming"), renamed, queries)
    )


def _study(timed: Timer, file: Path) -> simor.Results:
    data = timed("Data", simor.Data, file)
    timed("Data.frame", data.frame)
    timed("Data.from_splits", simor.Data.from_splits, "s", data.train, data.splits, ["exact"])
    first = [texts[0] for texts in data.splits["test"].references]
    timed("score_systems", simor.score_systems, data, {"a": first, "b": first[::-1]})
    options = {"recipe": simor.Recipe(**TINY), "seeds": [1, 2], "out_dir": str(file.parent)}
    study = partial(simor.Study, "s", rivals=[], **options)
    timed("Study.runs", list, study(data).runs())
    timed("Study.time_left", study(data).time_left)
    timed("Study.run", study(data).run)
    return timed("Study.run, again", study(simor.Data(file)).run)


def _outputs(timed: Timer, results: simor.Results, pairs: Sequence[Pair]) -> None:
    timed("Results.outputs", results.outputs, "extra")
    for name in ("items", "differences", "breakdown", "errors"):
        timed(f"Results.{name}", getattr(results, name))
    results.model("plain")  # which imports torch
    model = timed("Results.model, load_run", results.model, "extra")
    sources, targets = zip(*pairs[::DECODED], strict=True)
    for name in ("predict", "sample", "n_best"):
        timed(name, getattr(model, name), sources)
    timed("log_probability", model.log_probability, sources, targets)


def _records(timed: Timer, stored: str) -> None:
    results = timed("load_results", simor.load_results, shipped("figures") / stored)
    for name in ("scores", "curves", "overview"):
        timed(f"Results.{name}", getattr, results, name)
    timed("Results.summary", results.summary)
    arms: dict[tuple[int, str], list[str]] = {}  # by their test items
    for name, (run, *_) in results.by_arm.items():
        arms.setdefault((run.scores[0].items, run.references_digest), []).append(name)
    results = results.only(*arms[max(items for items in arms if len(arms[items]) > 1)])
    baseline, arm = results.arms[:2]
    timed("Results.compare", results.compare, arm, baseline)
    timed("Results.table", lambda: results.table().latex())
    timed("Results.answer", lambda: results.answer().text)
    timed("Results.judge", results.judge, simor.Claim(arm, baseline))
    timed("Results.plot_curves", results.plot_curves)


def command(arguments: list[str]) -> int:
    """Run `simor` in a new process, as a user does."""
    code = "from simor_lib.cli import main; raise SystemExit(main())"
    return subprocess.call(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL
    )


def _commands(timed: Timer, given: Input, file: Path) -> None:
    folder, exported = file.parent, file.parent / "exported"
    yours = [
        "laptop",
        "-p",
        "your_pairs",
        file,
        "-p",
        "your_extra",
        "rows",
        "-p",
        "out_dir",
        folder,
    ]
    stored = [ROOT / "params" / given.parameters, "-p", "out_dir", folder / "merged"]
    for name, arguments in {
        "init": [folder / "project"],
        "preview": yours,
        "export": [*yours, exported],
        "score": [*yours, exported / "test.tgt"],
        "merge": [*stored, shipped("figures") / given.stored],
        "figures": stored,
        "status": stored,
    }.items():
        if timed(f"simor {name}", command, [name, *map(str, arguments)]):
            raise SystemExit(f"simor {name} failed")


def measure(given: Input, folder: Path) -> Timer:
    timed, file = Timer(), folder / "pairs.csv"
    folder.mkdir()
    pd.DataFrame(given.texts).to_csv(file, index=False)
    _texts(timed, given, file)
    _outputs(timed, _study(timed, file), given.texts)
    _records(timed, given.stored)
    _commands(timed, given, file)
    return timed


def table(sizes: Sequence[Input], folder: Path) -> Iterator[str]:
    """Give a row for each call, with its seconds on each input."""
    columns = [measure(given, folder / f"size{place}") for place, given in enumerate(sizes)]
    yield "| Call |" + "".join(f" {len(given.texts):,} pairs, s |" for given in sizes)
    yield "|---|" + "--:|" * len(sizes)
    for name in columns[0]:
        yield f"| `{name}` |" + "".join(f" {column[name]:.2f} |" for column in columns)

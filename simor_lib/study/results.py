"""`Results`: a study's records as tidy frames, and the questions that can be put to them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simor_lib.base.checks import Count, Norm, checked, hint
from simor_lib.base.errors import InputError
from simor_lib.base.project import shipped
from simor_lib.data.dataset import Data
from simor_lib.engines.trained import TrainedRun, load_run
from simor_lib.metrics.built_in import headline
from simor_lib.models.recipe import Device, Hardware
from simor_lib.running.setup import Setup
from simor_lib.show.formats import Table, listed
from simor_lib.show.plots import curves_figure
from simor_lib.show.texts import Texts
from simor_lib.study.answer import Answer
from simor_lib.study.choices import Choices, read_choices
from simor_lib.study.claims import Claim, Family
from simor_lib.study.effects import effect_of, estimate, full_name, main_metric
from simor_lib.study.errors import ErrorAnalysis
from simor_lib.study.folder import folder_name, read_records
from simor_lib.study.frames import arms_frame, by_condition, curves_frame, results_frame
from simor_lib.study.records import Record
from simor_lib.study.runs import Run
from simor_lib.study.training import model_folders
from simor_lib.study.verdicts import Verdicts

MOST_LISTED = 12


def _one_of(what: str, name: Any, known: Iterable[Any]) -> Any:
    if name not in (names := list(dict.fromkeys(known))):
        some = ", ".join(map(str, names[:MOST_LISTED])) or "none"
        more = f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)
        near = hint(str(name), list(map(str, names))) if more else ""
        raise InputError(f"There is no {what} {name!r}.{near} These results have {some}{more}.")
    return name


def _have_same_items(one: Record, other: Record) -> bool:
    """Whether two runs had the same test items. One may be scored on fewer splits."""
    ours, theirs = ({s.split: s.items for s in r.scores}.items() for r in (one, other))
    is_part = (ours < theirs or theirs < ours) and one.data_digest == other.data_digest
    return one.references_digest == other.references_digest or is_part


def _told_apart(records: Sequence[Record]) -> list[Record]:
    """If a study shares an arm's name with another in its folder, all its arms get its name."""
    homes = [full_name(record, "") for record in records]
    both = list(zip(records, homes, strict=True))
    counts = Counter(arm for arm, _ in {(r.condition, home) for r, home in both})
    clashing = {home for r, home in both if counts[r.condition] > 1}
    return [replace(r, condition=f"{h}/{r.condition}") if h in clashing else r for r, h in both]


class Results:
    """What `Study.run` and `load_results` give. Only the first has the items' text.

    Where a folder's studies share an arm's name, their arms are called `<study>/<arm>`.
    """

    def __init__(
        self,
        records: Sequence[Record],
        runs_dir: Path,
        runs: Sequence[Run] = (),
        data: Data | None = None,
        chosen: Mapping[str, Choices | None] | None = None,
        asked: Sequence[int] = (),
    ) -> None:
        """`chosen` is by each study's name. An answer says which `asked` seeds have not run."""
        self._asked = asked
        self.by_arm = by_condition(_told_apart(records))
        self.records = [record for runs in self.by_arm.values() for record in runs]
        self._runs_dir, self.runs, self._data, self._chosen = runs_dir, runs, data, chosen or {}

    def __repr__(self) -> str:
        data = listed(record.data for record in self.records)
        return f"<Results on {data}: {len(self.records)} runs of {len(self.by_arm)} arms>"

    @property
    def arms(self) -> list[str]:
        """The arms' names."""
        return list(self.by_arm)

    @property
    def choices(self) -> Choices | None:
        """The study's choices. It is None for several studies, until `only` picks one."""
        return self._choices_of({record.experiment for record in self.records})

    def _choices_of(self, studies: set[str]) -> Choices | None:
        return self._chosen.get(min(studies)) if len(studies) == 1 else None

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each arm, seed, split and metric, with its value."""
        frame = results_frame(self.records).rename(columns={"condition": "arm"})
        return frame[["arm", "seed", "split", "metric", "value"]]

    @property
    def curves(self) -> pd.DataFrame:
        """As `scores`, for each validation step. The split `train` has the loss."""
        frame = curves_frame(self.records).rename(columns={"condition": "arm"})
        return frame[["arm", "seed", "step", "split", "metric", "value"]]

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each arm, with its levels and each score's mean and standard deviation."""
        return arms_frame(self.by_arm)

    def only(self, *patterns: str) -> "Results":
        """Keep the arms that are named, or that fit a pattern such as "mcd1/order/*"."""
        if not patterns or not all(isinstance(pattern, str) for pattern in patterns):
            raise InputError('Give one name or more, each by itself: only("a", "b")')
        arms = []
        for pattern in patterns:
            found = [arm for arm in self.by_arm if arm == pattern or fnmatchcase(arm, pattern)]
            arms += found or [_one_of("arm", pattern, self.by_arm)]
        records = [record for arm in dict.fromkeys(arms) for record in self.by_arm[arm]]
        return Results(records, self._runs_dir, self.runs, self._data, self._chosen)

    def of_study(self, name: str) -> "Results":
        """Keep one of a folder's studies, with its arms under their own names."""
        _one_of("study", name, (record.experiment for record in self.records))
        found = (record for record in self.records if record.experiment == name)
        records = [replace(r, condition=r.condition.removeprefix(f"{name}/")) for r in found]
        return Results(records, self._runs_dir, self.runs, self._data, self._chosen)

    def summary(self, split: str = "test") -> pd.DataFrame:
        """The mean over seeds, with a row for each arm and a column for each metric."""
        scores = self.scores
        scores = scores[scores["split"] == _one_of("split", split, scores["split"])]
        return scores.pivot_table("value", "arm", "metric", sort=False)

    def _record(self, arm: str, seed: int | None = None) -> Record:
        seeds = {record.seed: record for record in self.by_arm[_one_of("arm", arm, self.by_arm)]}
        return seeds[next(iter(seeds)) if seed is None else _one_of("seed", seed, seeds)]

    def _comparable(self, arm: str, other: str, split: str = "", metric: str = "") -> Record:
        """The arm's first record. It must have the other's items, and the split and the metric."""
        record = self._record(arm)
        if not _have_same_items(record, self._record(other)):
            raise InputError(f"{arm} and {other} were not scored on the same items")
        if split:
            _one_of("split", split, (score.split for score in record.scores))
        if metric:
            _one_of("metric", metric, (s.metric for s in record.scores if split in ("", s.split)))
        return record

    @checked
    def compare(self, arm: str, baseline: str, metric: str = "", split: str = "") -> pd.DataFrame:
        """For each split and metric, give the arm's mean less the baseline's, as `effect`.

        `low` and `high` are its [95% interval](method.md#confidence-intervals). `verdict` is
        better, worse, not distinguishable, or no verdict.
        """
        scores = self._comparable(arm, baseline, split, metric).scores
        new, old = self.by_arm[arm], self.by_arm[baseline]
        rows = [
            {"split": s.split, "metric": s.metric} | estimate(new, old, s.split, s.metric).row()
            for s in scores
            if metric in ("", s.metric) and split in ("", s.split)
            if all(record.has(s.split, s.metric) for record in (*new, *old))
        ]
        frame = pd.DataFrame(rows, columns=["split", "metric", "effect", "low", "high", "verdict"])
        return frame.rename_axis(columns=f"{arm} less {baseline}")

    @checked
    def table(self, baseline: str = "", metric: str = "", split: str = "test") -> Table:
        """A row for each arm: its mean and interval, and its difference from the baseline.

        By default the baseline is the first arm. `.latex()` gives the table for a paper.
        """
        first = self._record(baseline := baseline or next(iter(self.arms), ""))
        metric, rows, data = metric or main_metric(first), [], []
        for arm in self.arms:
            self._comparable(arm, baseline, split, metric)
        for arm, runs in self.by_arm.items():
            level = estimate(runs, [], split, metric)
            mean = f"{level.number(level.mean)} ({level.span()})"
            rows.append({"Arm": arm, "Seeds": len(runs), "Mean (95% interval)": mean})
            ends = dict(zip(("mean", "mean_low", "mean_high"), level.interval(), strict=True))
            data.append({"arm": arm, "seeds": len(runs)} | ends)
            if arm != baseline:
                found = estimate(runs, self.by_arm[baseline], split, metric)
                rows[-1] |= found.cells()
                data[-1] |= found.row()
        blocks = {f"{metric} on {split}": pd.DataFrame(rows).fillna("")}
        notes = ["Each interval covers both seeds and test items, and stands by itself."]
        title = f"{first.data}: each arm against {baseline}"
        return Table(title, blocks, notes, pd.DataFrame(data))

    def _pair(self, arm: str, baseline: str) -> tuple[str, str]:
        """The two arms to compare: by default the second and the first."""
        arm, baseline = arm or [*self.arms, ""][1], baseline or self.arms[0]
        if arm in ("", baseline):
            raise InputError(f"Name two different arms. These results have {listed(self.arms)}.")
        self._comparable(arm, baseline)
        return arm, baseline

    @checked
    def answer(
        self,
        arm: str = "",
        baseline: str = "",
        *,
        metric: str = "auto",
        split: str = "test",
        smallest: Norm | None = None,
    ) -> Answer:
        """Whether the arm beats its baseline and the other arms, and what to ask for next.

        `smallest` is the least difference that matters. The answer has `text`, `table`, `rivals`
        and `figure`.
        """
        arm, baseline = self._pair(arm, baseline)
        first, other = (self._comparable(name, arm, split) for name in (arm, baseline))
        studies = {first.experiment, other.experiment}
        alike = [r for r in self.records if r.experiment in studies and _have_same_items(r, first)]
        choices = self._choices_of(studies)
        return Answer(alike, self._asked, metric, arm, baseline, smallest, choices, split)

    def judge(self, *claims: Claim, smoothing: int = 3) -> pd.DataFrame:
        """Whether each claim holds, fails or is undecided. Their intervals hold together at 95%."""
        if not claims or not all(isinstance(claim, Claim) for claim in claims):
            raise InputError('Give one claim or more: judge(Claim("b", "a", metric="valid"), …)')
        for claim in claims:
            arm = claim.ahead[0].condition
            named = claim.with_metric(main_metric(self._record(arm)))
            for name, split, metric, _ in (*named.ahead, *named.behind):
                record = self._comparable(name, arm, split, metric)
                if claim.threshold is not None:
                    _one_of("curve", (split, metric), (point[1:3] for point in record.curve))
                    if record.score(split, metric).scale.lower_is_better:
                        raise InputError(f"A threshold needs a metric that rises, not {metric}")
        return self.verdicts(Family("Claims", None, claims), smoothing=smoothing).table

    def verdicts(self, *families: Family, smoothing: int = 3) -> Verdicts:
        """Judge families of claims. The result has `table`, `plot()` and `summary()`.

        Index it by a claim's text for that claim's `value`, `low`, `high` and `verdict`.
        """
        judged = (
            (family, [effect_of(claim, family, self.records, smoothing) for claim in family.claims])
            for family in families
        )
        return Verdicts([both for both in judged if any(effect.records for effect in both[1])])

    def plot_curves(self, metric: str = "", split: str = "") -> Figure:
        """Each arm's mean over seeds, in a band from the lowest seed to the highest.

        Each data set has a panel for each split, and by default its own metric.
        """
        curves, panels = self.curves, dict[str, pd.DataFrame]()
        for column, name in (("metric", metric), ("split", split)):
            if name:
                curves = curves[curves[column] == _one_of(column, name, curves[column])]
        sets = {arm: (runs[0].experiment, runs[0].data) for arm, runs in self.by_arm.items()}
        is_one = len({*sets.values()}) == 1
        for _, rows in curves.groupby(curves["arm"].map(sets), sort=False):
            first = self._record(rows["arm"].iloc[0])
            shown = rows[rows["metric"] == headline(first.parameters, {*rows["metric"]})]
            shown = shown.assign(arm=shown["arm"].str.removeprefix(f"{first.experiment}/"))
            where = "" if is_one else f"{first.data} ({first.experiment}): "
            panels |= {f"{where}{name}": one for name, one in shown.groupby("split", sort=False)}
        title = f"{self.records[0].data if is_one else 'Each data set'}: the seeds' mean and range"
        return curves_figure(title, panels)

    @checked
    def model(self, arm: str, seed: int | None = None, device: Device = "cpu") -> TrainedRun:
        """The model that a run kept; by default the first seed's."""
        record = self._record(arm, seed)
        if record.model_id:
            folders = model_folders(self._runs_dir, record.model_id)
        else:
            folders = [p.parent for p in self._runs_dir.glob(f"*/predictions-{record.run_id}.json")]
        if not folders:
            raise InputError(f"{record.name}: only its record is here, and not its model")
        return load_run(folders[0], device=device)

    @checked
    def outputs(self, arm: str, seed: int | None = None, split: str = "validation") -> pd.DataFrame:
        """A row for each source of a split: its first reference, the run's output, its scores."""
        record = self._record(arm, seed)
        run = next((run for run in self.runs if run.id == record.run_id), None)
        if not run or not run.training.is_done:
            raise InputError(f"{record.name}: records hold no text. Outputs come from Study.run().")
        items = run.tests[_one_of("split", split, run.tests)]
        frame = pd.DataFrame({"source": items.sources, "target": [r[0] for r in items.references]})
        frame["output"] = list(map(run.scorer.read_back, run.predictions(Hardware())[split]))
        for score in (score for score in record.scores if score.split == split):
            values = [score.scale.total(row, 1) for row in score.summands()]
            frame.insert(frame.shape[1], score.metric, values, allow_duplicates=True)
        return Texts(frame)

    def _items(
        self, arms: Sequence[str], split: str, metric: str, seed: int | None
    ) -> ErrorAnalysis:
        """The items of a split, with the runs of one seed or else of all."""
        if not self._data:
            raise InputError("Records hold no text, so the items come only from Study.run()")
        runs, first = {run.id: run for run in self.runs}, self._record(arms[0], seed)
        _one_of("split", split, self._data.splits)
        held = [score.metric for score in first.scores if score.split == split]
        metric = _one_of("metric", metric or headline(first.parameters, held), held)
        asked = {a: self.by_arm[a] if seed is None else [self._record(a, seed)] for a in arms}
        finished = {a: [(r, runs[r.run_id]) for r in asked[a] if r.run_id in runs] for a in arms}
        return ErrorAnalysis(self._data, split, metric, finished)

    @checked
    def items(self, split: str = "validation", seed: int | None = None, metric: str = "") -> Texts:
        """A row for each source, with its columns, and each arm's output, score and outcome."""
        return self._items(self.arms, split, metric, seed).frame()

    @checked
    def differences(
        self,
        arm: str = "",
        baseline: str = "",
        *,
        split: str = "validation",
        seed: int | None = None,
        metric: str = "",
        most: Count = 3,
    ) -> Texts:
        """The items on which each arm is furthest ahead, with the differing words marked."""
        return self._items(self._pair(arm, baseline), split, metric, seed).differences(most)

    @checked
    def breakdown(
        self, by: str = "length", split: str = "validation", metric: str = ""
    ) -> pd.DataFrame:
        """Scores by `length`, by the number of valid `targets`, or by a column of the data.

        `effect`, from `low` to `high`, is the second arm's less the first's.
        """
        pair = self._pair("", "") if len(self.arms) > 1 else ()
        return self._items(self.arms, split, metric, None).breakdown(by, pair)

    @checked
    def errors(self, split: str = "validation") -> pd.DataFrame:
        """The percentage of each arm's outputs that are valid, and that have each kind of error."""
        return self._items(self.arms, split, "", None).errors()


@checked
def load_results(name: str | Path, out_dir: str | Path = "") -> Results:
    """A stored study, by its name under `out_dir` or by its folder. It needs no data.

    "laptop", "laptop-targets" and "laptop-estimator" are ours, unless `out_dir` has such a one.
    """
    figures = Setup(out_dir=os.fspath(out_dir)).out_path / "figures"
    stored = figures / folder_name(os.fspath(name))
    folders = [stored, Path(name).expanduser().resolve(), shipped("figures") / stored.name]
    for folder in folders:
        if records := read_records(folder):
            chosen = {one: read_choices(folder, one) for one in {r.experiment for r in records}}
            return Results(records, folder.parent.parent / "runs", chosen=chosen)
    yours, ours = (
        listed(sorted(path.parent.name for path in place.glob("*/records")))
        for place in (figures, shipped("figures"))
    )
    raise InputError(
        f"There is no study {os.fspath(name)!r}. {figures} has {yours or 'none'}. "
        f"The project's own are {ours}."
    )

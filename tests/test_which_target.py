"""The study of which target to train on: its notebook, its plan, its data and its pictures."""

import gzip
import io
import zipfile
from dataclasses import replace
from functools import cache

import pandas as pd
import pytest
from helpers import ROOT, drawn_from, simor, tiny

from simor_lib import (
    Arm,
    Data,
    InputError,
    Recipe,
    Study,
    load_results,
    many_targets,
)
from simor_lib.batch import declared, drawn
from simor_lib.data.download import DataFolder
from simor_lib.datasets import extra
from simor_lib.datasets.extra import SOURCES, file_of, paraphrased, translations
from simor_lib.datasets.paraphrase import Paraphraser, Paraphrases
from simor_lib.parameters.folders import settled
from simor_lib.parameters.params import Params, load_params
from simor_lib.study.folder import read_records
from simor_lib.study.records import Score

COMMITTED = ROOT / "figures" / "laptop-targets"
STUDIES = {study.name: study for study in declared(tiny(), "10_which_target")}
REAL = list(STUDIES.values())[:8]


def laptop(out, **given):
    usual = {"profile": "laptop", "target_data": "cfq-1000", "out_dir": out}
    return load_params(usual | given, Params)


@cache
def planned():
    """The notebook's table of each data set's sizes."""
    params = load_params({"profile": "laptop", "target_data": "svamp"}, Params)
    return drawn("10_which_target", settled(params, "run"))["plan"]


def made_up(case, right):
    """Five seeds of each arm, which gets the first so many of each split's items right."""
    record = replace(read_records(COMMITTED, "cogs")[0], declared="", changed=[], method="")

    def score(split, items, count):
        rows = [[int(place < count)] for place in range(items)]
        return Score.of(split, "valid", 100 * count / items, "", rows)

    sizes = {"validation": 100, "test": 1000, "lexical": 3600, "structural": 600}
    return [
        replace(
            record,
            experiment=case,
            condition=arm,
            seed=seed,
            scores=[
                score(split, items, min(count + seed, items)) for split, items in sizes.items()
            ],
        )
        for arm, count in right.items()
        for seed in range(5)
    ]


def test_the_command_runs_the_notebook_and_names_arms_and_data_plainly(tmp_path, capsys):
    given = {"target_data": "queries,sentences,translations", "out_dir": tmp_path}
    assert simor("run", "tiny", **given) == 0
    folder = tmp_path / "figures" / "tiny-targets"
    results = pd.read_csv(folder / "results.csv")
    assert results.groupby("experiment")["condition"].agg(set).to_dict() == {
        name: {*STUDIES[name].arm_names} for name in given["target_data"].split(",")
    }
    trials = pd.read_csv(folder / "trials.csv")
    assert set(trials.groupby(["data", "arm"]).size()) == {3}
    best = trials.loc[trials.groupby(["data", "arm"], sort=False)["score"].idxmax()]
    ran = pd.read_csv(folder / "scores.csv")
    assert sorted(zip(best.arm, best.dropout, strict=True)) == sorted(
        zip(ran.condition, ran.dropout, strict=True)
    )
    assert (folder / "study.html").read_text("utf-8").count("<img") == 1
    capsys.readouterr()
    assert simor("status", "tiny", **given) == 0
    assert capsys.readouterr().out.startswith("tiny-targets: 12 done\n")


def test_each_claim_is_of_the_arms_that_it_names(tmp_path):
    records = made_up("cogs", {"one": 200, "dropout": 400, "aligned": 500, "many": 400})
    page = drawn_from(records, "10_which_target", tmp_path, target_data="cogs")
    ((family, effects),) = page["verdicts"].families
    assert family.title == "COGS"
    assert {e.claim.text: (round(e.value, 6), e.verdict) for e in effects} == {
        "Many targets beat the given one": (20, "holds"),
        "The aligned target beats the given one": (30, "holds"),
        "Many targets beat the aligned one": (-10, "fails"),
        "Many targets beat more dropout": (0, "fails"),
    }
    assert "COGS, test: dropout +20.0; " in page["saved"]["which_target"].alt
    assert (
        "train on **aligned**, which gains most: 30.0 ("
        in page["saved"]["which_target_answer"].text
    )


def test_what_has_not_run_is_named_down_to_its_arms(tmp_path):
    records = made_up("cogs", {"one": 200, "dropout": 400, "many": 400})
    found = drawn_from(records, "10_which_target", tmp_path, target_data="cogs")["saved"]
    assert "tatoeba/many, cogs/aligned, svamp/one" in found["which_target_missing"].text


def test_the_controls_keep_the_teacher_or_the_many_targets_and_never_both(tmp_path, monkeypatch):
    def marked(self, texts, count, beam):
        """Each paraphrase says what its paraphraser's two translators learnt from."""
        there, back = ({*one.pairs} for one in self.trainings)
        assert {pair.source for pair in there} == {pair.target for pair in back}
        mark = "subset" if {pair.source for pair in there} == {*texts} else "teacher"
        return [Paraphrases(text, [f"{mark} {n}" for n in range(3)], 0, 0) for text in texts]

    monkeypatch.setattr(Paraphraser, "paraphrase", marked)
    params = tiny(tmp_path)
    arms = [
        Arm("one"),
        Arm("replaced", paraphrased(params, in_place=True)),
        Arm("untaught", paraphrased(params, teacher=False)),
        Arm("many", paraphrased(params)),
    ]
    settings = {"recipe": STUDIES["translations"].recipe, "train_size": 300, "seeds": [1, 2]}
    runs = list(
        Study("t", translations(params, "generated"), arms, **settings, setup=params).runs()
    )
    for one, replaced, untaught, many in (runs[:4], runs[4:]):
        given = list(one.training.pairs)
        assert list(replaced.training.pairs) == [(source, "teacher 0") for source, _ in given]
        for run, mark in ((untaught, "subset"), (many, "teacher")):
            added = [(s, f"{mark} {n}") for s, _ in given for n in range(3)]
            assert sorted(run.training.pairs) == sorted(given * 2 + added)
            assert run.facts["copies_share"] == 0.25
    assert list(runs[0].training.pairs) != list(runs[4].training.pairs)


def test_a_corpus_gets_the_paraphraser_of_its_own_profile(real_data, tmp_path):
    found = translations(tiny(tmp_path, data_dir=real_data), "multi30k")
    assert (len(found.train), len(found.splits["test"].sources)) == (29_000, 1000)
    assert found.settings["paraphraser_steps"] == laptop(tmp_path).paraphraser_steps


def test_cogs_is_broken_down_by_the_order_of_its_items(tmp_path):
    records = made_up("cogs", {"one": 298})
    table = drawn_from(records, "10_which_target", tmp_path, target_data="cogs")["saved"][
        "cogs_kinds"
    ]
    lexical = table[table["split"] == "lexical"]
    assert list(lexical["kind"]) == list(extra.COGS_KINDS["lexical"])
    assert list(lexical["valid"]) == [100, 50] + [0] * 16


def test_cogss_items_are_in_that_order(real_data, tmp_path):
    cogs = extra.cogs(laptop(tmp_path, data_dir=real_data))
    for split, kinds in extra.COGS_KINDS.items():
        rows = cogs.frame(split)
        assert list(rows["source"]) == cogs.splits[split].sources
        assert list(rows["kind"]) == [kind for kind in kinds for _ in range(extra.OF_EACH_KIND)]


def test_the_plan_states_the_sizes_that_run_and_has_the_seeds_for_its_claims():
    plan = (ROOT / "docs" / "plan.md").read_text("utf-8").partition("## The estimator")[0]
    for case in REAL:
        (row,) = (line for line in plan.splitlines() if line.startswith(f"| `{case.name}`"))
        _, _, steps, count, smallest, found = row.strip("| ").split(" | ")
        ours = planned().loc[case.name]
        assert (steps.split()[0], int(count)) == (f"{ours['steps']:,}", ours["seeds"])
        assert ours["seeds"] >= 5
        assert max(map(float, found.split(" and "))) <= ours["smallest"] == float(smallest)


@pytest.mark.parametrize("name", [case.name for case in REAL])
def test_the_committed_runs_keep_their_ids(real_data, name):
    params = laptop(ROOT, data_dir=real_data, study_name=COMMITTED.name, target_data=name)
    (study,) = (study for study in declared(params) if study.name == name)
    if name == "multi30k":  # the other arms would train a paraphraser
        study.arms = study.arms[:2]
    kept = {r.run_id for r in read_records(COMMITTED, name) if r.condition in study.arm_names}
    assert {run.id for run in study.runs()} == kept


def test_each_committed_record_names_a_clean_commit_and_its_processor():
    records = read_records(COMMITTED)
    assert {(len(r.commit), bool(r.processor)) for r in records} == {(40, True)}


def test_the_arms_of_a_data_set_share_one_device_and_precision():
    known = ({"cpu"}, {"cpu, bf16"}, {"cuda (NVIDIA H200)"})
    for case in REAL:
        assert {record.device for record in read_records(COMMITTED, case.name)} in known


def test_each_committed_data_set_loads_with_all_its_arms_and_its_own_choices():
    results = load_results(COMMITTED)
    assert results.choices is None
    for case in REAL:
        own = results.only(f"{case.name}/*")
        assert {*own.arms} == {f"{case.name}/{arm}" for arm in case.arm_names}
        assert len(own.records) == planned()["seeds"][case.name] * len(own.arms)
        for record in own.records:
            tuned = own.choices.tuned[record.condition.split("/")[1]]
            assert tuned == {"dropout": record.parameters["dropout"]}


def test_an_answer_leaves_out_another_studys_arms_though_they_share_its_test_set():
    text = load_results(COMMITTED).answer("cfq-1000/fresh", "cfq-1000/sorted").text
    assert "cfq-1000/aligned" in text
    assert not any(other in text for other in ("cfq-10000", "cfq-all", "Not run"))


def test_a_file_is_downloaded_or_unpacked_once_and_the_users_copy_comes_first(mirror, tmp_path):
    folder, packed = DataFolder(tmp_path / "data", mirror.url), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("e2e-dataset/devset.csv", "mr,ref\n")
    mirror.serve(SOURCES["e2e"], packed.getvalue())
    mirror.serve(f"{SOURCES['cogs']}/dev.tsv", b"a\tb\n")
    for _ in range(2):
        assert file_of("e2e", "devset.csv", folder).read_text() == "mr,ref\n"
        assert file_of("cogs", "dev.tsv", folder).read_text() == "a\tb\n"
    (own := folder.path / "cogs" / "gen.tsv.gz").write_bytes(gzip.compress(b""))
    assert file_of("cogs", "gen.tsv", folder) == own
    assert len(mirror.requests) == 2
    with pytest.raises(InputError, match=r"lacks trainset\.csv"):
        file_of("e2e", "trainset.csv", folder)


def test_what_a_subset_lacks_is_said_once(tmp_path, said):
    pairs = [(f"say {n}", f"{word} {n}") for n in range(200) for word in ("a", "b")[: 1 + n % 2]]
    arms = [Arm("many", many_targets(2))]
    recipe = Recipe(vocabulary="word", steps=2)
    study = Study("subsets", Data(pairs), arms, recipe=recipe, train_size=50, out_dir=tmp_path)
    assert len([*study.runs(), *study.runs()]) == 6
    lines = [line for line in said if "only one form" in line]
    assert len(lines) == len(set(lines)) > 1

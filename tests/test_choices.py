"""What a study chooses by itself: sizes, steps and a rival. And what it shows before and after."""

import json
import shutil
from dataclasses import replace
from itertools import permutations
from math import log2

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from simor_lib import Arm, Data, InputError, Recipe, Study, load_results
from simor_lib.study import sizing, tuning
from simor_lib.study.curves import is_rising
from simor_lib.study.errors import fault, marked
from simor_lib.study.records import read_record
from simor_lib.targets.forms import Text
from simor_lib.targets.json_values import Json
from simor_lib.targets.lists import Items

pytestmark = pytest.mark.xdist_group("choices")
HERDS = [*permutations(["ant", "bee", "cat", "dog", "eel", "fox"], 3), *permutations("abcdefg", 2)]
FRAME = pd.DataFrame(
    {
        "source": [" and ".join(herd) for herd in HERDS],
        "target": [f"[{', '.join(herd[1:] + herd[:1])}]" for herd in HERDS],
        "Kind": ["<b>animals" if len(herd) == 3 else "=letters" for herd in HERDS],
    }
)
DATA = Data(FRAME, any_order=True, held_out_percent=20)
SMALL = {"width": 32, "layers": 1, "warmup_steps": 10, "learning_rate": 0.01, "validate_every": 10}


def study(out, **given):
    usual = {"recipe": Recipe(**SMALL), "seeds": [1, 2], "rivals": ["aligned"], "most_steps": 100}
    return Study("herds", DATA, out_dir=out, device="cpu", **usual | given)


def trained(out):
    return {path.parent.name for path in out.glob("runs/*/training.json")}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The first try has 50 steps, which leaves the curves rising."""
    out, real = tmp_path_factory.mktemp("herds"), sizing._steps
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizing, "_steps", lambda *own: (50, real(*own)[1]))
        return out, study(out).run()


def test_steps_double_up_to_the_cap_and_every_arm_gets_them(done):
    _, results = done
    assert results.choices.tried == [50, 100]
    assert {record.parameters["steps"] for record in results.records} == {100}


def test_the_best_on_validation_meets_many_targets_on_fresh_seeds(done):
    out, results = done
    choices = results.choices
    assert max(choices.scores, key=choices.scores.get) == choices.best == "aligned"
    assert results.arms == ["plain", "extra", "aligned"]
    assert {record.seed for record in results.records} == {1, 2}
    every = map(read_record, out.glob("runs/records/*.json"))
    pilots = [record for record in every if record.seed == choices.seed]
    assert len(pilots) == 3 + 2
    assert {score.split for record in pilots for score in record.scores} == {"validation"}
    assert not list(out.glob(f"figures/*/records/*seed{choices.seed}*"))


def test_a_stored_choice_outlives_the_pilots_and_the_rule_that_made_it(done, tmp_path):
    shutil.copytree(done[0] / "figures", tmp_path / "figures")
    more = study(tmp_path, seeds=[1, 2, 3])
    assert more.is_settled
    assert more.choose() == done[1].choices == load_results("herds", tmp_path).choices
    assert {run.id for run in more.runs()} > {record.run_id for record in done[1].records}
    assert not trained(tmp_path)


def test_other_rivals_keep_the_steps_and_another_cap_does_not(done):
    other = study(done[0], rivals=["dropout"]).choices
    assert (other.tried, other.best) == ([50, 100], "")
    assert study(done[0], most_steps=5000).choices.tried == []
    assert study(done[0], seeds=[1, tuning.SEED]).choices.best == ""


def test_an_arm_that_cannot_be_made_is_refused_before_the_screening(tmp_path):
    data = Data([(f"s {i}", "its only target") for i in range(30)])
    with pytest.raises(InputError, match="no target has another form"):
        Study("s", data, recipe=Recipe(steps=20), out_dir=tmp_path).run()
    assert not trained(tmp_path)


def test_a_damaged_choice_is_named(done, tmp_path):
    path = shutil.copytree(done[0] / "figures", tmp_path / "figures") / "herds/choices/herds.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tried": "many"}))
    with pytest.raises(InputError, match=r"herds\.json: damaged"):
        study(tmp_path).run()


def test_steps_that_went_on_from_a_checkpoint_equal_an_unbroken_run(done, tmp_path):
    (continued,) = done[0].glob(f"runs/*aligned-seed{tuning.SEED}-*/validation-100.json")
    unbroken = study(tmp_path, recipe=Recipe(**SMALL, steps=100), seeds=[tuning.SEED])
    training = unbroken.first_runs()[-1].training
    training.train(unbroken.setup.hardware)
    folders = (training.folder, continued.parent)
    np.testing.assert_equal(*(load_file(own / "model.safetensors") for own in folders))


def recipes(rows, arms=(Arm("a"),), **fields):  # noqa: B008
    data = Data([(f"say {i} to {i % 7} people", f"a text of some words {i}") for i in range(rows)])
    own = Study("s", data, list(arms), recipe=Recipe(vocabulary="word", **fields), seeds=[1])
    return [run.training.recipe for run in own.runs()]


def test_the_model_follows_the_data_and_named_settings_are_kept():
    (small,), (large,) = recipes(200), recipes(20_000)
    assert (small.width, large.width) == (64, 128)
    assert small.steps < large.steps
    (named,) = recipes(200, steps=777, width=48, batch_size=5, learning_rate=0.1)
    assert (named.steps, named.width, named.batch_size, named.learning_rate) == (777, 48, 5, 0.1)
    assert replace(recipes(200, steps=9000)[0], steps=small.steps) == small  # so it can go on


def test_an_arm_with_another_model_gets_its_sizes_and_the_same_effort():
    usual, wide, odd = recipes(200, [Arm("a"), Arm("wide", width=256), Arm("odd", heads=3)])
    assert (wide.feed_forward, odd.width % 3) == (512, 0)
    assert wide.learning_rate < usual.learning_rate
    assert len({(own.steps, own.batch_size) for own in (usual, wide, odd)}) == 1


@pytest.mark.parametrize(
    ("score", "loss", "rising"),
    [
        (lambda step: 10 * log2(step / 10), lambda _: 1, True),
        (lambda step: 60 + (step % 200) / 50, lambda _: 1, False),
        (lambda step: min(step / 6, 100), lambda _: 1, False),
        (lambda step: 80 - step / 100, lambda _: 1, False),
        (lambda _: 0, lambda step: 900 / step, True),
        (lambda _: 0, lambda step: 9 / step, False),
    ],
)
def test_which_curves_still_rise(done, score, loss, rising):
    steps, record = range(100, 1001, 100), done[1].records[0]
    curve = [(s, "validation", "valid", score(s)) for s in steps]
    curve += [(s, "train", "loss", loss(s)) for s in steps]
    own = replace(record, curve=curve, parameters=record.parameters | {"steps": 1000})
    assert is_rising([own], "validation", "valid") is rising
    assert is_rising([replace(own, curve=curve[4::5])], "validation", "valid") is None


def test_the_answer_names_the_rival_and_shows_its_screening(done):
    found = done[1].answer()
    assert "The best rival on validation, aligned, scores" in found.text
    rivals = found.rivals.set_index("arm")
    assert rivals["screening"].dropna().to_dict() == done[1].choices.scores
    compared = done[1].compare("extra", "aligned", "valid", "test").iloc[0]
    assert rivals.loc["aligned", ["low", "high"]].tolist() == pytest.approx(
        [compared.low, compared.high], abs=1e-3
    )
    assert "the arm aligned is" in done[1].answer("aligned", "extra").text


def test_a_preview_trains_nothing_and_shows_each_arms_targets(tmp_path):
    rows = [*FRAME.to_dict("records"), {"source": "", "target": "[x]"}]
    test = [("ant and bee and cat", "[x]"), ("ANT and bee and dog", "[x]")]
    data = Data([{"Kind": ""} | row for row in rows], [("v", "[x]")], test, any_order=True)
    found = Study("s", data, out_dir=tmp_path, device="cpu", rivals=["aligned"]).preview()
    assert found.facts["Columns"].endswith("Not trained on: 'kind'.")
    assert found.facts["Overlap"].startswith("1 rows are dropped")
    assert "0 validation and 1 test sources" in found.facts["Overlap"]
    assert found.facts["Also dropped"].startswith("1 rows with an empty side")
    assert found.facts["Time left here"].startswith("about ")
    for (source, arm), target in found.examples["target"].items():
        assert sorted(target[1:-1].split(", ")) == sorted(source.split(" and "))
        assert arm != "aligned" or target == f"[{source.replace(' and', ',')}]"
    assert set(found.examples.index.get_level_values("arm")) == {"plain", "extra", "aligned"}
    assert "\x1b" not in repr(replace(found, facts={"Columns": "\x1b[2J"}))
    assert not list(tmp_path.iterdir())


def test_a_preview_shows_the_sources_that_an_arm_adds_beside_their_originals(tmp_path):
    def shouted(pairs, seed):
        return [*pairs, *((source.upper(), target) for source, target in reversed(pairs))]

    data = Data([(f"word {n}", f"mot {n}") for n in range(60)])
    arms = [Arm("plain"), Arm("loud", pairs=shouted)]
    found = Study("s", data, arms, out_dir=tmp_path, cluster="slurm").preview()
    assert found.facts["New sources"].startswith(f"{len(data.train)} pairs of loud have")
    plain, loud = (dict(found.examples["target"].xs(arm.name, level="arm")) for arm in arms)
    assert {source.upper(): target for source, target in plain.items()}.items() <= loud.items()
    assert len(plain) == 3
    assert "      source  WORD" in repr(found)
    assert "        loud  mot" in repr(found)


def test_items_breakdowns_and_errors_add_up_to_the_scores(done):
    _, results = done
    means, items = results.summary("validation")["valid"], results.items()
    assert items["targets"].tolist() == [6 if "animals" in kind else 2 for kind in items["Kind"]]
    assert items["extra_output"].tolist() == results.outputs("extra")["output"].tolist()
    assert ((items["extra_outcome"] == "valid") == (items["extra_valid"] == 100)).all()
    assert results.errors().loc["valid"].to_dict() == pytest.approx(means.to_dict(), abs=1e-3)
    for by in ("length", "targets", "kind", "source"):
        groups = results.breakdown(by)
        assert len(groups) == (min(len(items), 31) if by == "source" else 2)
        whole = np.average(groups[results.arms], 0, groups["items"])
        assert whole == pytest.approx(means[results.arms].to_numpy(), abs=1e-3)
        assert groups["effect"].tolist() == pytest.approx(groups["extra"] - groups["plain"])
    with pytest.raises(InputError, match="no column 'kinds' in validation"):
        results.breakdown("kinds")
    with pytest.raises(InputError, match="Records hold no text"):
        load_results("herds", done[0]).items()


def test_differences_are_the_items_that_one_arm_alone_gets_right(done):
    items, found = done[1].items(), done[1].differences("aligned", "extra", most=0)
    differing = items.index[items["aligned_valid"] != items["extra_valid"]]
    assert sorted(set(found.index.get_level_values("item"))) == differing.tolist() != []
    for (heading, item), own in found.groupby(level=["ahead", "item"]):
        texts, ahead = own["text"].droplevel([0, 1]), heading.split()[0]
        behind = {"aligned": "extra", "extra": "aligned"}[ahead]
        assert texts[ahead] == items.loc[item, f"{ahead}_output"]
        assert "⟦" in texts[behind] + texts["target"]
    assert "<mark>⟦" in found._repr_html_()
    assert marked("the big, red cat sat", "the cat stood") == "the ⟦big, red⟧ cat ⟦sat⟧"


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("[tea, jam", "cut off"),
        ("[jam, te", "cut off"),
        ("tea] jam", "malformed"),
        ("[egg, tea]", "a part missing"),
        ("[egg, jam, tea, nut]", "a part too many"),
        ("[egg, jam, tea, tea]", "a part too many"),
        ("[egg, jam, nut]", "another difference"),
        ("[egg jam, tea]", "another difference"),
    ],
)
def test_kinds_of_error(output, kind):
    assert fault(Items(",", ("[", "]")), output, ["[x]", "[tea, jam, egg]"]) == kind


@pytest.mark.parametrize(
    ("inner", "kind"),
    [
        ('{"b": 2}', "a part missing"),
        ("{}", "a part missing"),
        ('{"c":3,"b":2,"a":1}', "a part too many"),
        ('{"b": 1}', "another difference"),
    ],
)
def test_a_part_may_be_missing_at_any_depth(inner, kind):
    target = '{"name": "f", "arguments": {"a": 1, "b": 2}}'
    assert fault(Json(), f'{{"arguments": {inner}, "name": "f"}}', [target]) == kind


def test_in_free_text_the_words_are_the_parts():
    outputs = ["A big", "A cat sat.", "A big red cat sat.", "A dog ran."]
    assert [fault(Text(), output, ["A big cat sat."]) for output in outputs] == [
        "cut off",
        "a part missing",
        "a part too many",
        "another difference",
    ]
    assert fault(Text(), "A a a a", ["A big cat sat."], is_at_limit=True) == "cut off"

"""A run's identity, its record, and studies that are made in pieces."""

import json
import shutil
from dataclasses import replace

import pytest
from helpers import run_grid, tiny

from simor_lib import InputError
from simor_lib.cli import main
from simor_lib.datasets import cfq
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.experiments import one_run, run_one
from simor_lib.parameters.params import RunParams
from simor_lib.study import runner
from simor_lib.study.folder import add_record, merge, read_records
from simor_lib.study.records import read_record


def first_run(out_dir="", **changes):
    return one_run(tiny(out_dir, RunParams, **changes))


def piece(folder, records):
    for record in records:
        record.write(folder / "records" / record.file_name)
    return folder


@pytest.mark.parametrize(
    "change",
    [
        {"cfq_steps": 121},
        {"cfq_learning_rate": 0.011},
        {"cfq_train_size": 499},
        {"cfq_test_size": 29},
        {"cfq_beam": 2},
        {"cfq_augmentation": "renaming"},
        {"seed": 2},
        {"data_seed": 1},
    ],
)
def test_a_changed_parameter_is_another_run(change):
    assert first_run(**change).id != first_run().id


def test_what_cannot_change_a_result_is_no_part_of_the_identity(tmp_path):
    elsewhere = first_run(tmp_path, workers=7, mt_steps=5, cfq_thresholds=[1], study_name="b")
    assert elsewhere.id == first_run().id
    assert first_run(cfq_beam=2).training.id == first_run().training.id


@pytest.mark.parametrize("part", ["train", "dev", "test"])
def test_changed_data_is_another_run(monkeypatch, part):
    whole = {"cfq_train_size": 0, "cfq_test_size": 0}
    before, data = first_run(**whole).id, generate_queries()
    pairs = getattr(data, part)
    pairs[-1] = pairs[-1]._replace(source="Who did something else")
    monkeypatch.setattr(cfq, "official", lambda *_: data)
    cfq.load.cache_clear()
    after = first_run(**whole).id
    cfq.load.cache_clear()
    assert after != before


def test_an_unknown_condition_lists_the_known_ones():
    with pytest.raises(InputError, match="cfq has generated/order/x1, "):
        first_run(condition="x7")


def test_a_run_alone_equals_the_same_run_in_the_grid(tiny_study, tmp_path):
    (alone,) = run_one(tiny(tmp_path, RunParams, condition="generated/order/x10")).records
    in_grid = read_record(tiny_study.figures / "records" / alone.file_name)
    assert (alone.run_id, alone.curve, alone.scores) == (
        in_grid.run_id,
        in_grid.curve,
        in_grid.scores,
    )
    assert (alone.engine, alone.device) == ("torch", "cpu")
    assert {"torch", "sacrebleu", "simor"} <= alone.versions.keys()


@pytest.mark.parametrize("kept", ["runs", "figures"])
def test_a_finished_run_is_not_repeated(tiny_study, tmp_path, monkeypatch, kept):
    def no_work(label, tasks, params):
        assert not tasks
        yield from ()

    shutil.copytree(tiny_study.out / kept, tmp_path / kept)
    monkeypatch.setattr(runner, "each_done", no_work)
    run_grid(tiny(tmp_path), "cfq")
    assert read_records(tmp_path / "figures" / "tiny", "cfq") == read_records(
        tiny_study.figures, "cfq"
    )


def test_translation_keeps_its_best_validation_step_and_cfq_its_last(tiny_study):
    for record in read_records(tiny_study.figures):
        bleu = {step: value for step, _, metric, value in record.curve if metric == "bleu_best"}
        assert record.kept_step == (
            max(reversed(bleu), key=bleu.get) if bleu else record.parameters["steps"]
        )


def test_records_hold_none_of_the_datas_text(tiny_study):
    stored = "".join(path.read_text() for path in (tiny_study.figures / "records").iterdir())
    assert "match_order" in stored
    assert "SELECT" not in stored
    assert "in the " not in stored


def test_pieces_merge_into_the_whole_study(tiny_study, tmp_path):
    records = read_records(tiny_study.figures)
    pieces = [piece(tmp_path / "a", records[:10]), piece(tmp_path / "b", records[8:])]
    shutil.copy(tiny_study.figures / "query-shapes.json", pieces[1])
    assert main(["merge", "tiny", *map(str, pieces), "-p", "out_dir", str(tmp_path)]) == 0
    for path in filter(lambda path: path.is_file(), tiny_study.figures.iterdir()):
        if path.suffix not in (".png", ".pdf"):
            assert (tmp_path / "figures" / "tiny" / path.name).read_bytes() == path.read_bytes()
    assert merge(pieces, tmp_path / "figures" / "tiny") == 0


@pytest.mark.parametrize(
    "change", [{"references_digest": "other"}, {"engine_revision": 0}, {"data_digest": "other"}]
)
def test_runs_that_were_made_differently_are_not_merged(tiny_study, tmp_path, change):
    first, second, third, *_ = read_records(tiny_study.figures, "mt")
    ours = piece(tmp_path / "ours", [first])
    pieces = [piece(tmp_path / "a", [second]), piece(tmp_path / "b", [replace(third, **change)])]
    with pytest.raises(InputError, match=f"differ in {next(iter(change))}"):
        merge(pieces, ours)
    assert read_records(ours) == [first]


def test_an_outdated_record_leaves_the_study_but_is_kept(tiny_study, tmp_path):
    first, second, _ = read_records(tiny_study.figures, "cfq")
    folder = piece(tmp_path / "study", [first, second])
    longer = replace(first, run_id="new", parameters=first.parameters | {"steps": 999})
    add_record(longer, folder, tmp_path / "runs")
    assert read_records(folder) == [longer]
    assert read_record(tmp_path / "runs" / "records" / f"{second.run_id}.json") == second


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade SIMOR"),
        ({"seed": "x"}, "damaged"),
        ({"format": "x"}, "not a SIMOR"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(tiny_study, tmp_path, change, message):
    fields = json.loads(next((tiny_study.figures / "records").iterdir()).read_text())
    (tmp_path / "record.json").write_text(json.dumps(fields | change))
    with pytest.raises(InputError, match=message):
        read_record(tmp_path / "record.json")

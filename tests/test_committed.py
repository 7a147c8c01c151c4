"""The committed runs are still the runs that `laptop` asks for, down to their training pairs."""

from pathlib import Path

import pytest
from helpers import ROOT, planned_runs, runs_of, tiny

from scripts import make_records
from simor_lib.base.storage import digest
from simor_lib.datasets.paraphrase import Paraphraser, Paraphrases
from simor_lib.experiments import plan
from simor_lib.parameters.params import Params, load_params, read_parameter_file
from simor_lib.study.folder import is_committed, read_records
from simor_lib.study.records import run_name

EVERY_CONDITION = read_parameter_file(ROOT / "params" / "committed.yaml")
# CFQ's pairs are made on demand, so a run's id does not show a change in how they are drawn.
SAMPLED_PAIRS = {"cfq": "f5468a6d1e72a886", "linking": "e03c14df66f99d6d"}


@pytest.mark.parametrize("experiment", SAMPLED_PAIRS)
def test_each_committed_run_keeps_its_id_and_its_pairs(real_data, tmp_path, experiment):
    params = load_params(EVERY_CONDITION | {"data_dir": real_data, "out_dir": tmp_path}, Params)
    records = read_records(ROOT / "figures" / "laptop", experiment)
    runs = runs_of(params, experiment, [(r.condition, r.seed) for r in records])
    assert {run.name: run.id for run in runs} == {r.name: r.run_id for r in records}
    every = (run.training.pairs for run in sorted(runs, key=lambda run: run.name))
    sampled = (pairs[i] for pairs in every for i in range(0, len(pairs), len(pairs) // 300 + 1))
    assert digest(sampled) == SAMPLED_PAIRS[experiment]


def test_translation_runs_keep_their_ids(tmp_path, monkeypatch):
    """Round trips differ between processors, so fixed ones stand in for them."""

    def turned(_, texts, count, beam):
        return [Paraphrases(text, [text[::-1], text.upper()][:count], 0, 0) for text in texts]

    monkeypatch.setattr(Paraphraser, "paraphrase", turned)
    params = tiny(
        tmp_path,
        only="mt",
        mt_controls="duplicates",
        mt_validation_references=2,
        mt_batching="sorted",
    )
    assert digest(sorted(run.id for run in planned_runs(params))) == "651f26f5e639d6f1"
    assert [leg.id for leg in Paraphraser(params).legs] == ["efdd2b64e8eaea45", "a29d4914d7b5abdc"]


def test_one_command_asks_for_every_committed_run(monkeypatch, tmp_path):
    asked = {}

    def note(arguments):
        _, path, *flags = arguments
        given = read_parameter_file(Path(path)) | dict(zip(flags[1::3], flags[2::3], strict=True))
        params = load_params(given, Params)
        asked[params.study_name] = {run_name(s.name, arm, seed) for s, arm, seed in plan(params)}
        assert (params.precision, params.out_path) == ("fp32", tmp_path)

    monkeypatch.setattr(make_records, "simor", note)
    monkeypatch.setattr(make_records, "file_of", lambda *parts: Path(*parts[:2]))
    monkeypatch.setattr("sys.argv", ["", *make_records.STUDIES, "--out-dir", str(tmp_path)])
    make_records.main()
    committed = {name: {r.name for r in read_records(ROOT / "figures" / name)} for name in asked}
    assert asked == committed
    folders = (path.parent for path in (ROOT / "figures").glob("*/records"))
    assert {folder.name for folder in folders if is_committed(folder)} == committed.keys()

import json
import re
import subprocess
import sys

import pytest
import yaml
from helpers import ROOT, selected, tiny

from scripts.execute_notebooks import OF_RECORDS
from scripts.list_parameters import MANUAL, with_tables
from simor_lib import InputError
from simor_lib.base.project import init
from simor_lib.engines import require_supported
from simor_lib.models.recipe import Recipe
from simor_lib.parameters.params import (
    PROFILES,
    Params,
    RunParams,
    changed_from_profile,
    load_params,
    read_parameter_file,
)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profiles_name_and_its_file_agree(profile):
    by_name = load_params({"profile": profile}, Params)
    assert load_params(read_parameter_file(ROOT / "params" / f"{profile}.yaml"), Params) == by_name
    assert len(selected(by_name)["mt"]) == 15


def test_strings_from_papermill_are_converted():
    params = tiny(seeds="[1, 2]", cfq_factors=10, mt_learning_rate="1e-4", cfq_splits="mcd2")
    assert (params.seeds, params.cfq_factors, params.cfq_splits) == ((1, 2), (10,), ("mcd2",))
    assert params.recipe("mt").learning_rate == 1e-4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sed": 9}, "Unknown parameter 'sed'. Did you mean seeds"),
        ({"cfq_steps": 0}, "cfq_steps cannot be 0"),
        ({"cfq_steps": True}, "cfq_steps cannot be True"),
        ({"mt_dropout": "nan"}, "mt_dropout"),
        ({"seeds": "[1, 1]"}, "seeds.*twice"),
        ({"seeds": []}, "seeds"),
        ({"profile": "huge"}, "profile cannot be 'huge'"),
        ({"study_name": "../up"}, "study_name"),
        ({"cfq_heads": 5}, "multiple of cfq_heads"),
        ({"engine": "opennmt", "precision": "bf16"}, "OpenNMT-py has fp32"),
        ({"engine": "opennmt", "mt_width": 33, "mt_heads": 3}, "mt_width .33. must be even"),
        ({"engine": "opennmt", "cfq_model": "cnn"}, "cfq_model: 'cnn' needs the torch engine"),
        ({"engine": "opennmt", "linking_models": "rnn, cnn"}, "linking_models: 'cnn' needs"),
        ({"cfq_model": "rnn", "cfq_width": 33}, "must be even for an RNN"),
        ({"beyond_heads": 5}, "beyond_width .128. must be a multiple of beyond_heads"),
        ({"beyond_width": 24}, "beyond_positions 'relative' needs an even beyond_width / beyond_h"),
        ({"your_pairs": "a.tsv", "your_heads": 5}, "multiple of your_heads"),
        ({"linking_engine": "opennmt", "precision": "bf16"}, "OpenNMT-py has fp32"),
        ({"cfq_max_length": 0}, "cfq_max_length cannot be 0"),
        ({"mt_max_length": "auto"}, "mt_max_length cannot be 'auto'"),
        ({"your_max_length": 0}, "your_max_length cannot be 0.*or 'auto'"),
        ({"linking_steps": 5}, "Unknown parameter 'linking_steps'"),
        ({"cfq_positions": "relative"}, "Unknown parameter 'cfq_positions'"),
        ({"linking_ablations": "contexts100"}, "linking_ablations.*contexts0 to contexts99"),
        ({"mt_percents": [1, 50]}, "cannot grow 1% to 50%"),
        ({"mt_references": 30}, "mt_references can be at most"),
        ({"workers": 0}, "workers cannot be 0.*or 'auto'"),
        ({"slurm_partition": "a\nb"}, "slurm_partition"),
        ({"your_factor": 10_001}, "your_factor cannot be 10001"),
        ({"your_extra": "shuffle"}, "expected orders, renamings"),
        ({"your_brackets": "{"}, "your_brackets.*two characters"),
        ({"your_variables": "("}, "not a regular expression"),
        ({"your_example": "rows", "your_pairs": "a.tsv"}, "not both"),
        ({"your_pairs": "a.tsv", "your_extra": "paraphrases"}, "knows only generated"),
        ({"mt_data": "wmt16"}, "paraphraser must be 'pretrained'"),
    ],
)
def test_a_bad_parameter_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        tiny(**changes)


def test_only_picks_conditions():
    picked = selected(tiny(only="cfq/*/x10, mt/*/80to*"))
    assert picked == {
        "cfq": ["generated/order/x10"],
        "mt": ["generated/80to80", "generated/80to100"],
    }
    with pytest.raises(InputError, match="only: 'cogs' matches none"):
        selected(tiny(only="cogs"))


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(InputError, match="runs are more than the 10,000"):
        selected(tiny(seeds=list(range(500))))


def test_where_data_and_output_go(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setenv("SIMOR_DATA", str(tmp_path / "from the environment"))
    assert tiny().data_folder.path == tmp_path / "from the environment"
    assert tiny(data_dir=tmp_path).data_folder.path == tmp_path
    for folder in (tmp_path, tmp_path / "notebooks"):
        monkeypatch.chdir(folder)
        assert tiny().figures_dir == tmp_path / "figures" / "tiny"


def test_a_recipe_comes_from_the_parameters_with_its_prefix():
    params = load_params({"mt_width": 48}, Params)
    assert params.recipe("your") == Recipe() == Recipe(max_length="auto")
    assert (params.your_max_length, Recipe().max_length) == ("auto", 0)
    assert [params.recipe(prefix).width for prefix in ("cfq", "mt")] == [64, 48]
    assert [params.recipe(prefix).steps for prefix in ("cfq", "mt")] == [1000, 400]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"width": 30}, "^width .30. must be a multiple of heads .4.$"),
        ({"model": "rnn", "width": 33}, "^width .33. must be even for an RNN$"),
        ({"positions": "relative", "width": 12}, "needs an even width / heads$"),
        ({"positions": "relative", "model": "cnn"}, "needs a transformer, not 'cnn'$"),
        ({"max_length": "long"}, "max_length cannot be 'long'"),
        ({"max_length": True}, "max_length cannot be True"),
        ({"step": 3}, "^Unknown parameter 'step'. Did you mean steps"),
    ],
)
def test_a_recipe_refuses_what_cannot_be_built(fields, message):
    with pytest.raises(InputError, match=message):
        Recipe(**fields)


def test_a_recipe_takes_no_positional_argument():
    with pytest.raises(InputError, match="by name"):
        Recipe(300)


@pytest.mark.parametrize(
    ("fields", "precision", "message"),
    [
        ({"model": "cnn", "heads": 5}, "auto", "^model: 'cnn' needs the torch engine"),
        ({"width": 33, "heads": 3}, "auto", "^width .33. must be even for OpenNMT-py"),
        ({"positions": "relative"}, "auto", "^positions 'relative' needs the torch engine"),
        ({}, "bf16", "^precision cannot be 'bf16'"),
    ],
)
def test_what_only_the_torch_engine_can_do(fields, precision, message):
    require_supported(Recipe(**fields), "torch", precision)
    require_supported(Recipe(), "opennmt", "fp16")
    with pytest.raises(InputError, match=message):
        require_supported(Recipe(**fields), "opennmt", precision)


def test_reproduce_is_no_part_of_a_result():
    assert (tiny().reproduce, tiny(reproduce="true").reproduce) == (False, True)
    assert changed_from_profile(tiny(reproduce=True, cfq_beam=2)) == {"cfq_beam": 2}


def test_a_users_demo_file_that_lists_every_default_is_under_each_profile(tmp_path, monkeypatch):
    usual = {name: load_params({"profile": name}, Params).model_dump() for name in PROFILES}
    init(tmp_path)
    edited = usual["demo"] | {"cfq_steps": 7, "cfq_beam": 3}
    (tmp_path / "params" / "demo.yaml").write_text(yaml.safe_dump(edited))
    monkeypatch.chdir(tmp_path)
    assert load_params({}, Params).model_dump() == edited
    assert load_params({"profile": "tiny"}, Params).model_dump() == usual["tiny"] | {"cfq_beam": 3}


def test_the_library_reads_only_parameters_that_exist():
    """mypy cannot tell, as the recipes' parameters are made at import."""
    code = "".join(path.read_text("utf-8") for path in (ROOT / "simor_lib").rglob("*.py"))
    code += "".join(path.read_text("utf-8") for path in (ROOT / "notebooks").glob("*.ipynb"))
    read = set(re.findall(r"\bparams\.((?:cfq|mt|linking|your|beyond)_\w+)", code))
    assert "cfq_splits" in read
    assert read - {*Params.model_fields, *dir(Params)} == set()


def test_the_manual_is_current():
    text = MANUAL.read_text("utf-8")
    assert text == with_tables(text), "run scripts/list_parameters.py"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (
            "| `slurm_minutes` | `240` | Each job's time",
            "| `slurm_minutes` | `24` | Each job's time",
        ),
        ("Batches in a step.", "Steps in a batch."),
        ("| `width` | `64` |", "| `width` | `32` |"),
    ],
)
def test_a_wrong_default_or_help_in_the_manual_is_put_right(right, wrong):
    text = with_tables(MANUAL.read_text("utf-8"))
    assert right in text
    assert with_tables(text.replace(right, wrong)) == text


def test_the_manual_gives_each_parameter_the_value_that_it_has():
    listed, header = {}, []
    for row in re.findall(r"^\| (.*) \|$", MANUAL.read_text("utf-8"), re.MULTILINE):
        name, *cells = (cell.strip("`") for cell in row.split(" | "))
        if name == "Name":
            header = cells
        elif header and row.startswith("`"):
            for column, cell in zip(header[:-1], cells[:-1], strict=True):
                if cell != "–":
                    listed[column.replace("Default", "") + name] = yaml.safe_load(cell)
    assert listed == load_params({}, RunParams).model_dump(mode="json")


def test_each_parameters_cell_is_short_and_leaves_its_parameters_to_the_profile():
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        cells = json.loads(path.read_bytes())["cells"]
        (cell,) = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
        exec("".join(cell["source"]), {}, values := {})
        assert values.pop("profile") == ("laptop" if path.stem in OF_RECORDS else "demo")
        assert set(values.values()) == {None}
        assert values.keys() <= RunParams.model_fields.keys()
        assert len(values) < (40 if path.stem == "09_your_data" else 20)


def test_reading_scoring_and_drawing_do_not_import_torch():
    code = "import sys, simor_lib, simor_lib.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

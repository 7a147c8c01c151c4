"""The data sets, each with a validation set to tune on and test sets that only final runs see."""

from functools import lru_cache, partial
from typing import Any

import pandas as pd

from simor_lib.base.pairs import by_source
from simor_lib.base.project import located
from simor_lib.data.cfq import load_cfq
from simor_lib.data.columns import ColumnSpec
from simor_lib.data.dataset import Data
from simor_lib.data.download import DataFolder
from simor_lib.data.frames import pairs_of
from simor_lib.data.further import file_of
from simor_lib.data.generated_queries import generate_queries
from simor_lib.data.tabular import read_pairs
from simor_lib.parameters.params import Params

CURVE_SIZE = 1000  # a smaller sample picks checkpoints by luck
CFQ_HELD_OUT = 3000  # for validation, and as many for the test in distribution
OF_EACH_KIND = 200  # of the 1,000 sentences that COGS has for each kind of generalisation
# In the order of the test items, which is how a record's items are told apart.
COGS_KINDS = {
    "lexical": (
        *("active_to_passive", "passive_to_active", "unacc_to_transitive"),
        *("obj_omitted_transitive_to_transitive", "do_dative_to_pp_dative"),
        *("pp_dative_to_do_dative", "obj_to_subj_common", "obj_to_subj_proper"),
        *("subj_to_obj_common", "subj_to_obj_proper", "prim_to_inf_arg", "prim_to_obj_common"),
        *("prim_to_obj_proper", "prim_to_subj_common", "prim_to_subj_proper"),
        "only_seen_as_transitive_subj_as_unacc_subj",
        "only_seen_as_unacc_subj_as_obj_omitted_transitive_subj",
        "only_seen_as_unacc_subj_as_unerg_subj",
    ),
    "structural": ("obj_pp_to_subj_pp", "pp_recursion", "cp_recursion"),
}


@lru_cache(1)
def _mcd1(folder: DataFolder) -> Data:
    given = load_cfq("mcd1", folder)
    sizes: dict[str, Any] = {"held_out_size": CFQ_HELD_OUT, "curve_size": CURVE_SIZE}
    sizes["split_by"] = "position"
    tests = {"generalisation": given.test}
    return Data(given.train, more_tests=tests, name=given.label, any_order=True, **sizes)


def cfq(params: Params) -> Data:
    return _mcd1(params.data_folder)


def e2e(params: Params) -> Data:
    names = ("trainset.csv", "devset.csv", "testset_w_refs.csv")
    train, validation, test = (file_of("e2e", name, params.data_folder) for name in names)
    return Data(train, validation, test, name="E2E", metric="bleu", curve_size=CURVE_SIZE)


def tatoeba(params: Params) -> Data:
    """Only the sentences that have several translations: on the others the arms cannot differ."""
    rows = read_pairs(file_of("tatoeba", "fra.txt", params.data_folder), source=1, target=2)
    answers = by_source(rows)
    several = [pair for pair in rows if len(answers[pair.source]) > 1]
    return Data(several, name="Tatoeba", metric="bleu", split_by="position", curve_size=CURVE_SIZE)


def cogs(params: Params) -> Data:
    def read(name: str) -> pd.DataFrame:
        rows = pairs_of(
            name, file_of("cogs", f"{name}.tsv", params.data_folder), ColumnSpec("1", "2")
        )
        (kinds,) = rows.others.values()
        return pd.DataFrame(rows).assign(kind=list(map(str, kinds)))

    new = read("gen").drop_duplicates("source").groupby("kind")
    tests = {
        name: pd.concat(new.get_group(kind).head(OF_EACH_KIND) for kind in kinds)
        for name, kinds in COGS_KINDS.items()
    }
    made = partial(Data, more_tests=tests, name="COGS", any_order=True, curve_size=CURVE_SIZE)
    return made(read("train"), read("dev"), read("test"))


def svamp(params: Params) -> Data:
    """SVAMP itself is the file dev.csv. The training problems are MAWPS's and ASDiv-A's."""
    train, test = (file_of("svamp", f"{name}.csv", params.data_folder) for name in ("train", "dev"))
    columns: dict[str, Any] = {"source": "Question", "target": "Equation", "split_by": "position"}
    return Data(
        train, test=test, name="SVAMP", forms="arithmetic", curve_size=CURVE_SIZE, **columns
    )


def generated_queries(params: Params) -> Data:
    given = generate_queries()
    sizes: dict[str, Any] = {
        "held_out_size": params.cfq_held_out_size,
        "curve_size": params.cfq_curve_size,
    }
    tests = {"generalisation": given.test[: params.cfq_test_size or None]}
    return Data(given.train, more_tests=tests, name=given.label, any_order=True, **sizes)


def generated_wordings(params: Params) -> Data:
    sizes: dict[str, Any] = {
        "held_out_size": params.your_held_out_size,
        "curve_size": params.your_curve_size,
    }
    path = located("example:wordings.jsonl")
    return Data(path, name="generated sentences", metric="bleu", **sizes)

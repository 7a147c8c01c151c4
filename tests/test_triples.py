"""The model that predicts a set of triples, and CFQ's queries as such sets."""

import pytest
import torch
from helpers import examples, runs_of, tiny

from simor_lib import Arm, Data, InputError, Recipe, Study, load_run, queries_match
from simor_lib.base.pairs import Pair
from simor_lib.data.download import DataFolder
from simor_lib.datasets.cfq_files import load_cfq
from simor_lib.engines.torch_engine import build_model
from simor_lib.models.packing import padded
from simor_lib.models.triples import SURE
from simor_lib.models.vocabulary import END, SPECIALS
from simor_lib.targets.cfq import as_query, as_triples
from simor_lib.targets.lists import TripleSet

RECIPE = {"model": "triples", "vocabulary": "word", "width": 32, "layers": 1, "dropout": 0}
SOURCES = [[4, 5, 6, 7, END], [6, END]]
TARGETS = [[4, 5, 6, 7, 5, 4, END], [6, 6, 7, END]]


@pytest.fixture
def model():
    """It is sure enough of some triples to predict them."""
    torch.manual_seed(0)
    model = build_model(Recipe(**RECIPE), 8)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    model.output.bias.data.view(-1, 8)[:, SPECIALS] -= 3
    for pointer in (model.subject, model.object):
        pointer.query.bias.data += 0.5
        pointer.key.bias.data += 0.5
    return model


def chances(model):
    rates = SURE * torch.einsum("bks,bkr,bko->bsro", *model(padded(SOURCES))).double()
    return -torch.expm1(-rates)


def test_the_loss_is_the_cross_entropy_of_every_triple(model):
    wanted = torch.zeros(2, 8, 8, 8, dtype=torch.bool)
    wanted[0, 4, 5, 6] = wanted[0, 7, 5, 4] = wanted[1, 6, 6, 7] = True
    given = chances(model)
    expected = -torch.where(wanted, given + 1e-12, 1 - given).log().sum()
    found = model.summed_loss(padded(SOURCES), padded(TARGETS))
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)


def test_order_repeats_and_padding_do_not_change_the_loss(model):
    again = [[7, 5, 4, 4, 5, 6, 7, 5, 4, END], TARGETS[1]]
    apart = sum(
        model.summed_loss(padded([s]), padded([t])) for s, t in zip(SOURCES, again, strict=True)
    )
    together = model.summed_loss(padded(SOURCES), padded(TARGETS))
    assert together.item() == pytest.approx(apart.item(), rel=1e-4)


def test_the_output_is_every_triple_that_is_more_likely_than_not(model):
    first = len(SPECIALS)
    likely = chances(model)[:, first:, first:, first:] > 0.5
    expected = [(own.nonzero() + first).flatten().tolist() for own in likely]
    assert 3 < len(expected[0]) < 3 * 4**3
    assert model.likely(padded(SOURCES), 1000) == expected
    assert model.likely(padded(SOURCES), 5)[0] == expected[0][:3]


def test_the_manuals_example_learns_its_triples_and_its_model_predicts_later(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = examples("docs/models.md", "python")["Sets of triples"]
    exec(example, names := {})
    results, pairs, recipe = names["study"].run(), names["pairs"], names["recipe"]
    (output,) = load_run(results.runs[0].training.folder).predict(["Ed knows Bo and Cy"])
    assert output in ("Ed knows Bo Ed knows Cy", "Ed knows Cy Ed knows Bo")
    assert results.records[0].score("test", "valid").value == 100
    assert results.records[0].score("test", "exact").value < 100
    with pytest.raises(InputError, match="Set forms to 'triples'"):
        Study("s", Data(pairs), [Arm("a")], recipe=recipe, out_dir=tmp_path).run()


def test_only_whole_triples_move():
    forms, target = TripleSet(), "a p b c q d"
    ways = forms.ways(Pair("", target))
    assert [ways.nth(n) for n in range(ways.size)] == [target, "c q d a p b"]
    assert forms.same("", "c q d a p b c q d", target)
    assert not any(
        forms.same("", own, target) for own in ("b p a c q d", "a p b", f"{target} e", "")
    )


def test_what_it_cannot_learn_is_refused(model):
    with pytest.raises(InputError, match=r"in threes\. One has 2 words"):
        model.summed_loss(padded(SOURCES), padded([TARGETS[0], [4, 5, END]]))
    with pytest.raises(InputError, match="needs vocabulary 'word'"):
        Recipe(model="triples")
    with pytest.raises(InputError, match="up to 2,000 words, and the data has 2,001"):
        build_model(Recipe(**RECIPE), 2001 + len(SPECIALS))
    with pytest.raises(InputError, match="needs the torch engine"):
        Study(
            "s",
            Data([(f"s {n}", "a b c") for n in range(20)]),
            recipe=Recipe(**RECIPE),
            engine="opennmt",
        ).preview()


def test_a_query_is_its_head_and_clauses_as_triples():
    query = "SELECT DISTINCT ?x0 WHERE { ?x0 wed M1 . FILTER ( ?x0 != M1 ) }"
    assert as_triples(query) == "SELECT ?x0 WHERE ?x0 wed M1 ?x0 != M1"
    assert as_query("?x0 != M1 SELECT ?x0 WHERE ?x0 wed M1") == query
    for wrong in ("", "?x0 wed M1", f"SELECT count(*) WHERE {as_triples(query)}"):
        assert not queries_match(as_query(wrong), query)


def test_mcd1s_queries_come_back_from_their_triples(real_data):
    for target in {pair.target for pair in load_cfq("mcd1", DataFolder(real_data, "")).dev}:
        assert as_query(as_triples(target)) == target


def test_the_condition_needs_no_other_run_beyond_and_has_no_curve_on_test(tmp_path):
    params = tiny(tmp_path, beyond_triples_steps=2)
    (run,) = runs_of(params, "cfq", [("generated/triples", 1)])
    assert set(run.tests) - set(run.training.monitors) == {"test"}
    assert run.finish(params.hardware).parameters["model"] == "triples"

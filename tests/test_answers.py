"""What `simor export` writes and `simor score` accepts, for each kind of target."""

import json

import pytest
import sacrebleu
from helpers import planned_runs, simor, tiny, write_jsonl

from simor_lib import Data, InputError, read_pairs, score_systems
from simor_lib.base.pairs import by_source
from simor_lib.models.vocabulary import learn_vocabulary

CODE = 'def f(a):\n    if a:\n\treturn "x  y\\n"\n\n    return 0'
LOGIC = "* cat ( x _ 1 ) ; * mat ( x _ 4 ) ; sit . agent ( x _ 2 , x _ 1 ) AND on ( x _ 2 , x _ 4 )"
BY_AND = {"your_extra": "orders", "your_separator": "AND"}


@pytest.fixture
def study(tmp_path, capsys):
    """Thirty training sources with these targets in turn, and a test file."""

    class Study:
        def __init__(self, targets, test=None, train=None, **given):
            train = train or [(f"s {i}", targets[i % len(targets)]) for i in range(30)]
            test = test or [(f"t {i}", target) for i, target in enumerate(targets)]
            self.given = given | {
                "your_pairs": write_jsonl(tmp_path / "train.jsonl", train),
                "your_test": write_jsonl(tmp_path / "test.jsonl", test),
                "your_validation": write_jsonl(tmp_path / "dev.jsonl", [("v", targets[0])]),
            }

        def exported(self, name="train-extra"):
            if not (tmp_path / "out").exists():
                assert simor("export", "tiny", tmp_path / "out", **self.given) == 0
            return read_pairs(tmp_path / "out" / f"{name}.jsonl")

        def scores(self, outputs, name="outputs.txt"):
            (tmp_path / name).write_text("".join(f"{line}\n" for line in outputs), "utf-8")
            capsys.readouterr()
            assert simor("score", "tiny", tmp_path / name, **self.given) == 0
            rows = map(str.split, capsys.readouterr().out.splitlines()[1:])
            return {metric: float(value) for metric, value, *_ in rows}

        def runs(self):
            return planned_runs(tiny(tmp_path, **self.given))[:2]

    return Study


@pytest.mark.parametrize("brackets", [{}, {"your_brackets": ""}, {"your_brackets": "WHERE ;"}])
def test_sql_is_found_whatever_the_brackets(study, brackets):
    query = "SELECT a FROM t WHERE {} ORDER BY a ;".format
    gold, other = query("a BETWEEN 1 AND 4 AND b = 2"), query("b = 2 AND a BETWEEN 1 AND 4")
    own = study([gold, gold], **BY_AND, **brackets)
    assert {pair.target for pair in own.exported()} == {gold, other}
    assert own.scores([other, query("a BETWEEN 1 AND b = 2 AND 4")])["valid"] == 50


@pytest.mark.parametrize(
    "given", [BY_AND, BY_AND | {"your_brackets": ""}, {"your_extra": "orders"}]
)
def test_a_logical_forms_prefix_stays_a_prefix(study, given):
    bound = "LAMBDA a . LAMBDA e . {} AND {}".format
    verb, theme = "eat . agent ( e , a )", "eat . theme ( e , b )"
    cat, mat, body = LOGIC.split(" ; ")
    turned = " AND ".join(body.split(" AND ")[::-1])
    own = study([LOGIC, bound(verb, theme)], **given)
    right = [f"{cat} ; {mat} ; {turned}", bound(theme, verb)]
    assert {pair.target for pair in own.exported()} == {LOGIC, bound(verb, theme), *right}
    assert own.scores(right) == {"valid": 100, "exact": 0}
    assert own.scores([f"{mat} ; {cat} ; {turned}", bound(verb, theme)])["valid"] == 100
    wrong = [" AND ".join(t.split(" AND ")[::-1]) for t in (LOGIC, bound(verb, theme))]
    assert own.scores(wrong)["valid"] == 0


def test_what_is_not_known_to_be_safe_stays_and_is_counted(study, said):
    own = study(["p(a) AND q(a)", "p(b) AND q(b)", "p(a) OR q(a) AND r(a)"], **BY_AND)
    assert len({pair.target for pair in own.exported()}) == 5
    assert "train.jsonl: 10 of 30 training targets have only one form" in said
    assert any("The targets are read as logic" in line for line in said)
    assert any(line.endswith("and were left alone: 10.") for line in said)


def test_a_list_is_in_free_order_only_if_the_user_says_so(study):
    assert study(["[1, 2]"]).scores(["[2, 1]"])["valid"] == 0
    assert study(["[1, 2]"], your_forms="list").scores(["[2, 1]"])["valid"] == 100
    assert study(["[1, 2]"], your_extra="orders").scores(["[2, 1]"])["valid"] == 100


@pytest.mark.parametrize("shape", ['SELECT {0} {{ {0} u "a?id=1" }}', "f({0}, 'a?id=1')"])
def test_renaming_spares_literals(study, shape):
    golds = [shape.format("?x"), shape.format("?y")]
    own = study(golds, your_extra="renamings")
    assert {pair.target for pair in own.exported()} == set(golds)
    assert own.scores([shape.format("?z"), golds[1].replace("?id", "?no")])["valid"] == 50


def test_data_with_one_variable_name_gets_others(study):
    found = {pair.target for pair in study(["ASK { ?s u 1 }"], your_extra="renamings").exported()}
    assert found == {f"ASK {{ ?{name} u 1 }}" for name in ["s", *(f"x{n}" for n in range(6))]}


def test_line_breaks_and_indentation_are_kept_learnt_and_scored(study, tmp_path):
    rows = [(f"s {i}", target) for i in range(30) for target in (CODE, "pass")]
    own = study([CODE, CODE], train=rows)
    assert {pair.target for pair in own.exported()} == {CODE, "pass"}
    escaped = (tmp_path / "out" / "test.tgt").read_text().splitlines()
    assert own.scores(escaped) == {"valid": 100, "exact": 100}
    lines = [json.dumps(CODE), json.dumps({"output": CODE.replace("    return 0", "return 0")})]
    assert own.scores(lines, "outputs.jsonl") == {"valid": 50, "exact": 50}
    assert own.runs()[0].facts["unwritable"] == 0


SENTENCES = [f"The {a} {b} opens at noon." for a in ("old", "new", "red") for b in ("inn", "pub")]


@pytest.mark.parametrize(
    ("targets", "metric"),
    [
        (SENTENCES, "bleu_pooled"),
        (["我明天去上海。", "他今天在家看书。"], "bleu_pooled"),
        (["I_JUMP I_LEFT I_JUMP I_RUN", "I_RUN I_RUN I_LEFT I_LOOK"], "valid"),
        (["jump left jump run", "run run left look"], "valid"),
        (["+ number0 * number1 number2", "- number0 number1"], "valid"),
        ([*SENTENCES, "With " + "tea and " * 300 + "jam."], "bleu_pooled"),
        (["Paris", "New York"], "valid"),
        ([CODE, "return sum(xs)"], "valid"),
    ],
)
def test_the_data_chooses_the_metric_that_picks_the_checkpoint(study, targets, metric):
    rows = [(f"s {i}", target) for i in range(5) for target in targets]
    run = study(targets, train=rows).runs()[0]
    assert run.training.keep_best == ("validation", metric)


def test_free_text_gets_the_usual_bleu_and_a_line_for_each_row_will_do(study):
    test = [("a", SENTENCES[0]), ("a", SENTENCES[3]), ("gap", ""), ("b", SENTENCES[4])]
    outputs = ["The old pub opens at noon.", "The red inn opens at ten."]
    streams = [[SENTENCES[0], SENTENCES[4]], [SENTENCES[3], None]]
    own, wanted = study(SENTENCES, test), sacrebleu.corpus_bleu(outputs, streams).score
    for lines in (outputs, [outputs[0], *outputs], [outputs[0], outputs[0], "x", outputs[1]]):
        assert own.scores(lines)["bleu_pooled"] == pytest.approx(wanted, abs=0.01)


def test_outputs_that_name_their_sources_may_come_in_any_order(study):
    lines = [json.dumps({"source": f"t {i}", "prediction": "ab"[i]}) for i in (1, 0)]
    assert study(["a", "b"]).scores(lines, "outputs.jsonl")["exact"] == 100


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        ("0.01", {"valid": 1}),
        ("output == 'x'", {"valid": 50}),
        ("__import__('re').match('y', output)", {"valid": 50}),
        ("40 + 5 * (output == 'x')", {"valid": 0, "score": 42.5}),
    ],
)
def test_a_number_from_your_match_is_averaged(study, tmp_path, answer, wanted):
    (tmp_path / "rule.py").write_text(f"def f(source, output, target): return {answer}")
    own = study(["a", "b"], your_match=f"{tmp_path / 'rule.py'}:f")
    assert own.scores(["x", "y"]) == wanted | {"exact": 0}


def test_every_reference_counts_however_many_a_source_has():
    references = [f"The inn number {n} opens at {n * n} sharp." for n in range(25)]
    test = [(source, text) for source in "ab" for text in references]
    data = Data([(f"s {i}", SENTENCES[i % 6]) for i in range(30)], test=test)
    outputs, streams = (
        [references[24], "The inn number 17 opens at 9."],
        [[r, r] for r in references],
    )
    found = score_systems(data, {"mine": outputs}, metrics="ter").set_index("metric")["value"]
    peers = {
        "bleu_pooled": sacrebleu.corpus_bleu,
        "chrf": sacrebleu.corpus_chrf,
        "ter": sacrebleu.corpus_ter,
    }
    for name, peer in peers.items():
        assert found[name] == pytest.approx(peer(outputs, streams).score)
    assert found["valid"] == 50
    with pytest.raises(InputError, match="System mine: give a file, a list of 2 strings"):
        score_systems(data, {"mine": outputs[:1]})


def test_systems_are_compared_in_pairs_and_files_can_be_seeds(study, tmp_path, capsys):
    own = study(["yes"] * 200)
    for name, right in {
        "a": 100,
        "b": 101,
        "c1": 190,
        "c2": 180,
        "c3": 185,
        "d1": 200,
        "d2": 60,
    }.items():
        (tmp_path / name).write_text("yes\n" * right + "no\n" * (200 - right))
    flags = [part for name, value in own.given.items() for part in ("-p", name, value)]
    seeds = [["--system", n, *sorted(tmp_path.glob(f"{n}?"))] for n in "cd"]
    assert simor("score", "tiny", *flags, tmp_path / "a", tmp_path / "b", *seeds[0], *seeds[1]) == 0
    rows = [
        " ".join(line.split())
        for line in capsys.readouterr().out.replace(f"{tmp_path}/", "").splitlines()
    ]
    assert "c 3 92.5 ± 2.5 92.5 ± 2.5" in rows
    for start, end in {
        "b a valid +0.5": "not distinguishable",
        "c a valid +42.5": "better",
        "d a valid +15.0": "not distinguishable",
    }.items():
        assert any(row.startswith(start) and row.endswith(end) for row in rows), start
    assert "With one seed of a and b, it cannot cover" in " ".join(rows)
    for wrong in ([], [tmp_path / "a"] * 2, ["--system", "a"]):
        assert simor("score", "tiny", *wrong, **own.given) == 1


def two_each(count=30):
    return [(f"s {i}", target) for i in range(count) for target in ("[tea, jam]", "[jam, tea]")]


HARD = ["[Éclair, 茶]", "<s>tea</s> <unk> <pad>", "[" + ", ".join(["tea"] * 400) + "]"]


def test_by_default_the_model_can_write_every_target(study):
    run = study(HARD, train=two_each()).runs()[0]
    recipe, texts = run.training.recipe, [t for pair in run.training.vocabulary_pairs for t in pair]
    vocabulary = learn_vocabulary(texts, recipe.vocabulary, recipe.vocabulary_size, recipe.lossless)
    assert [vocabulary.decode(vocabulary.encode(text)) for text in HARD] == HARD
    assert len(vocabulary.encode(HARD[-1])) <= recipe.max_length
    assert run.facts["unwritable"] == 0


def test_more_characters_than_pieces_are_spelt_in_bytes():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 3000))) * 2
    vocabulary = learn_vocabulary([text], "sentencepiece", 100, lossless=True)
    assert vocabulary.decode(vocabulary.encode(text)) == text


@pytest.mark.parametrize(
    ("limit", "count"), [({"your_max_length": 50}, 1), ({"your_vocabulary": "word"}, 3)]
)
def test_what_the_users_limit_rules_out_is_counted(study, said, limit, count):
    assert study(HARD, train=two_each(), **limit).runs()[0].facts["unwritable"] == count
    assert any("the model can write" in line and line.endswith(f": {count}.") for line in said)


def test_both_arms_have_the_same_sources_under_a_length_limit(study):
    rows = [("first", HARD[-1]), ("first", "[tea]"), ("only", HARD[-1]), *two_each(3)]
    own = study(["[tea]"], train=rows, your_max_length=50)
    plain, extra = (by_source(own.exported(f"train-{arm}")) for arm in ("plain", "extra"))
    assert list(plain) == list(extra) == ["first", "s 0", "s 1", "s 2"]
    assert plain["first"] == extra["first"] == ["[tea]"]
    assert own.runs()[0].facts["dropped_long"] == 2


def test_a_repeated_source_keeps_its_weight(study):
    own = study(["HOP"], train=[*[("hop", "HOP")] * 12, *two_each(4)])
    for arm in ("plain", "extra"):
        sources = [pair.source for pair in own.exported(f"train-{arm}")]
        assert sources.count("hop") / len(sources) == 12 / 16


def test_spellings_of_one_source_stay_together_or_are_counted(study, tmp_path):
    rows = [(own, t) for s, t in two_each() for own in (f"é {s}", f"E\u0301 {s.upper()}.")]
    path = write_jsonl(tmp_path / "all.jsonl", rows)
    assert simor("export", "tiny", tmp_path / "split", your_pairs=path) == 0
    parts = (
        read_pairs(tmp_path / "split" / f"{n}.jsonl") for n in ("train-plain", "validation", "test")
    )
    numbers = [{pair.source.split()[-1].rstrip(".") for pair in part} for part in parts]
    assert list(map(len, numbers)) == [24, 3, 3]
    run = study(["[tea]"], [("S 1", "[tea]"), ("new", "[tea]")], two_each()).runs()[0]
    assert run.facts["alike_test"] == 1


def test_cogs_gold_in_reverse_is_right_only_if_its_prefix_stays(real_data, study):
    pairs = read_pairs(real_data / "cogs" / "dev.tsv.gz")
    test = [pair for pair in pairs[:600] if " ; " in pair.target and " AND " in pair.target]
    own = study([pairs[0].target], test, pairs[600:], **BY_AND)
    parts = [pair.target.rpartition(" ; ") for pair in test]
    right = [f"{a}{b}{' AND '.join(body.split(' AND ')[::-1])}" for a, b, body in parts]
    assert own.scores(right) == {"valid": 100, "exact": 0}
    assert own.scores([" AND ".join(t.split(" AND ")[::-1]) for _, t in test])["valid"] == 0

"""SCAN, GEO and ADV, and what each linking condition is trained and tested on."""

import gzip
import json
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from helpers import tiny

from simor_lib import InputError
from simor_lib.datasets import linking, text2sql
from simor_lib.datasets.linking import load_templates
from simor_lib.datasets.templates import slot
from simor_lib.datasets.variants import PRIMITIVES, generate_scan, scan_templates

LINKS = ["none", "inductive", "deductive", "deductive_variants"]
SCAN = tiny(linking_test_size=500, linking_link_percent=0)
QUESTIONS = {
    "how many people in city_name0": "city_name0",
    "how long is the river_name0 river": "river_name0",
    "where is state_name0": "state_name0",
    "what states capital is capital0": "capital0",
}


def geography():
    """A file of the real one's shape, in which Ohio is a river and a state."""
    values = {"city_name0": "Reno", "river_name0": "ohio", "state_name0": "ohio"}
    values |= {"capital0": "salem"}
    return [
        {
            "sql": [f'SELECT {name.upper()[:-1]}_ID WHERE NAME = "{name}" AND SIZE > size0 ;', "X"],
            "variables": [{"name": name, "example": "x"}, {"name": "size0", "example": "15"}],
            "sentences": [
                {"text": f"{text}{end}", "variables": {name: values[name]}, "question-split": part}
                for end, part in {"": "train", " ?": "dev", " now": "test", " !": "train"}.items()
            ],
        }
        for text, name in QUESTIONS.items()
    ]


def task_of(params, name, link, ablation=""):
    data = linking.load(params, name, ablation)
    made = linking.linked(params, link, name, ablation).make(data, None, 1)
    links = linking.links(params, link, name, ablation)
    return SimpleNamespace(
        data=data, links=links, pairs=made.pairs, repeats=made.facts["link_repeats"]
    )


@pytest.fixture
def served(mirror, tmp_path):
    mirror.serve(f"{text2sql.URL}/geography.json", json.dumps(geography()).encode())
    return tiny(data_dir=tmp_path / "data", mirror=mirror.url)


@pytest.fixture(params=["scan", "geo", "adv"])
def data(request):
    """A data set's name, and parameters that ask for its whole test set, or much of SCAN's."""
    if request.param == "scan":
        return "scan", tiny(linking_test_size=20_000)
    return request.param, tiny(data_dir=request.getfixturevalue("real_data"), linking_test_size=0)


def test_the_grammar_gives_the_published_scan(real_data):
    with gzip.open(real_data / "scan" / "tasks.txt.gz", "rt", encoding="utf-8") as lines:
        published = Counter(line.strip() for line in lines)
    assert Counter(f"IN: {source} OUT: {target}" for source, target in generate_scan()) == published


def test_scan_has_the_papers_sizes():
    data = scan_templates()
    assert (len(data.templates), len(data.questions(data.templates))) == (20_906, 308_240)
    turned = "I_TURN_LEFT I_TURN_LEFT I_RUN I_JUMP I_JUMP"
    assert dict(generate_scan())["jump twice after run opposite left"] == turned


def fillers(data, pairs):
    """Each (concept, phrase) in a slot, when the pairs are read against the templates."""
    by_target, found = {}, set()
    for source, target in data.templates:
        by_target.setdefault(target, []).append(source)
    for pair in pairs:
        for source in by_target.get(pair.target, []):
            pattern = re.escape(source)
            for number, concept in enumerate(data.concepts):
                phrases = "|".join(map(re.escape, [concept.primitive, *concept.variants]))
                pattern = pattern.replace(slot(number), f"({phrases})")
            numbers = list(map(int, re.findall("\0(\\d)\0", source)))
            if match := re.fullmatch(pattern, pair.source):
                found |= set(zip(numbers, match.groups(), strict=True))
    return found


def test_a_variant_fills_its_slot_in_training_only_in_its_links(data):
    name, params = data
    templates, task = load_templates(params, name), task_of(params, name, "inductive")
    concepts = list(enumerate(templates.concepts))
    if name == "scan":  # its words have one use each, and it has too many templates to try them all
        in_base, in_links = (
            {(n, w) for n, c in concepts for w in words if w in (c.primitive, *c.variants)}
            for words in (
                set(" ".join(p.source for p in s).split()) for s in (task.data.train, task.links)
            )
        )
    else:
        in_base, in_links = (fillers(templates, side) for side in (task.data.train, task.links))
    assert in_base == {(number, concept.primitive) for number, concept in concepts}
    assert in_links == {(number, v) for number, concept in concepts for v in concept.variants}
    assert len(task.links) == len(in_links)
    assert set(task.pairs) == {*task.data.train, *task.links}


def test_no_test_sample_is_in_training_and_every_link_has_the_same_tests(data):
    name, params = data
    tasks = [task_of(params, name, link) for link in LINKS]
    for task in tasks:
        assert (task.data.train, task.data.splits) == (tasks[0].data.train, tasks[0].data.splits)
        trained = {pair.source for pair in task.pairs}
        dev, test, held_out = (
            set(task.data.splits[s].sources) for s in ("dev", "test", "held_out")
        )
        assert trained.isdisjoint(dev | test | held_out)
        assert dev.isdisjoint(test)
        assert trained >= set(task.data.splits["primitives"].sources)
    variants = tasks[0].data.facts["variants"]
    assert [len(task.links) for task in tasks] == [0, variants, variants + 4, variants]


def test_further_samples_are_taken_out_of_the_tests():
    for params in (SCAN, tiny(linking_test_size=0)):
        task = task_of(params, "scan", "inductive", "samples5")
        words = (set(pair.source.split()) for pair in set(task.links))
        assert set(Counter(w for own in words for w in own if "_" in w).values()) == {5}
        asked = task.data.splits["test"].sources + task.data.splits["dev"].sources
        assert {pair.source for pair in task.pairs}.isdisjoint(asked)
    assert len(task.data.splits["test"].sources) == task.data.facts["whole_test"]


def test_prior_knowledge_is_taken_away_by_primitives_by_contexts_or_with_the_prompt():
    whole, one, tenth, unprompted = (
        task_of(SCAN, "scan", "inductive", name)
        for name in ("", "primitives1", "contexts10", "unprompted")
    )
    texts = [pair.source for pair in one.pairs] + one.data.splits["test"].sources
    assert {verb for verb in PRIMITIVES if verb in " ".join(texts)} == {"jump"}
    assert len(tenth.data.train) == pytest.approx(len(whole.data.train) / 10, abs=4)
    assert set(tenth.data.train) < set(whole.data.train)
    taken = {pair.source for pair in set(whole.data.train) - set(unprompted.data.train)}
    assert taken == {f"{verb} twice" for verb in PRIMITIVES}
    for task in (tenth, unprompted):
        assert (task.links, task.data.splits) == (whole.links, whole.data.splits)


def test_links_are_repeated_to_their_share_of_the_pairs():
    assert task_of(SCAN, "scan", "inductive").repeats == 1
    task = task_of(tiny(linking_link_percent=5), "scan", "inductive")
    assert len(task.pairs) / len(task.data.train) == pytest.approx(1.05, abs=0.002)


def test_geo_is_downloaded_and_has_a_primitive_in_every_slot(served):
    geo = load_templates(served, "geo")
    base = dict(map(geo.base, geo.templates))
    sql = "SELECT CITY_NAME_ID WHERE NAME = CITY_NAME AND SIZE > 15 ;"
    assert base["how many people in new york city"] == sql
    assert "how long is the mississippi river now" in base
    assert [c.variants for c in geo.concepts] == [
        ("reno city",),
        ("ohio river",),
        ("ohio",),
        ("salem",),
    ]
    assert geo.shared_words() == {"ohio": ["RIVER_NAME", "STATE_NAME"]}


def test_entity_rules_name_each_entitys_type(served):
    plain, linked = (task_of(served, "geography", link) for link in ("none", "rules"))
    assert (plain.pairs, plain.data.splits) == (linked.data.train, linked.data.splits)
    assert plain.data.splits["test"].sources[0] == "how many people in reno now"
    assert linked.links == [
        ("ohio", "RIVER_NAME"),
        ("ohio", "STATE_NAME"),
        ("reno", "CITY_NAME"),
        ("salem", "CAPITAL_NAME"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [("<html>", "not a text2sql file"), ('[{"sql": []}]', "at 0.sentences"), ("[]", "no question")],
)
def test_a_file_that_is_not_text2sql_is_named(tmp_path, content, message):
    (tmp_path / "text2sql").mkdir()
    (tmp_path / "text2sql" / "geography.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load_templates(tiny(data_dir=tmp_path), "geo")


def test_a_dictionary_is_derived_from_the_training_pairs_or_read_from_a_file(tmp_path):
    derived = task_of(tiny(), "translation", "dictionary")
    assert len(derived.links) > 10
    for word, translation in derived.links:
        assert any(
            word in source and translation in target for source, target in derived.data.train
        )
    (tmp_path / "words.csv").write_text("\ufeffSource;Target\r\nHund;dog\r\nHund;dog\r\n", "utf-8")
    own = task_of(tiny(linking_dictionary=str(tmp_path / "words.csv")), "translation", "dictionary")
    assert own.pairs == [*task_of(tiny(), "translation", "none").pairs, ("Hund", "dog")]

"""The link functions, the derived dictionary, and the scores that links are judged by."""

import pytest
from helpers import scored
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import Concept, InputError, link_deductively, link_inductively
from simor_lib.base.pairs import Pair, Split
from simor_lib.metrics.built_in import ACCURACIES
from simor_lib.targets.alignment import derive_dictionary

PAIRS = [("go to new york", "GO CITY"), ("leave new york", "LEAVE CITY")]
CITY = Concept("new york", ["rome", "são paulo"], prompt="go to [x]", target="CITY")


def test_an_inductive_link_is_the_prompt_with_the_primitives_target():
    linked = link_inductively(PAIRS, [CITY])
    assert linked == [*PAIRS, ("go to rome", "GO CITY"), ("go to são paulo", "GO CITY")]
    assert linked[-1].source == "go to são paulo"


def test_a_prompt_with_several_targets_passes_each_on():
    linked = link_inductively([*PAIRS, ("go  to new york", "MOVE CITY")], [CITY])
    assert [target for source, target in linked if "rome" in source] == ["GO CITY", "MOVE CITY"]


def test_a_deductive_link_is_a_rule_with_or_without_the_primitives_own():
    rules = [("rome", "CITY"), ("são paulo", "CITY")]
    assert link_deductively(PAIRS, [CITY]) == [*PAIRS, ("new york", "CITY"), *rules]
    assert link_deductively(PAIRS, [CITY], primitive_rules=False) == [*PAIRS, *rules]


@pytest.mark.parametrize("link", [link_inductively, link_deductively])
@given(st.lists(st.text("ab\\1[x] ", min_size=1).filter(str.strip), unique=True, max_size=5))
def test_links_keep_the_pairs_and_linking_twice_adds_nothing(link, variants):
    concept, pairs = Concept("new york", variants, "go to [x]", "CITY"), PAIRS * 2
    once = link(iter(pairs), iter([concept]))
    assert once[:4] == pairs == PAIRS * 2
    assert all(any(source.endswith(variant) for source, _ in once[4:]) for variant in variants)
    assert link(once, [concept]) == once


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Concept("a", "bcd"), "variants of 'a' must be a list"),
        (lambda: Concept("a", ["b", "b"]), "'b' is given twice"),
        (lambda: Concept("a", [" "]), "a variant of 'a' must be text"),
        (lambda: Concept("a", ["b"], prompt="a twice"), r"needs \[x\]"),
        (lambda: link_inductively(PAIRS, [Concept("a", ["b"])]), "needs a prompt for 'a'"),
        (lambda: link_deductively(PAIRS, [Concept("a", ["b"])]), "needs a target for 'a'"),
        (lambda: link_inductively(PAIRS[1:], [CITY]), "no pair has the source 'go to new york'"),
        (lambda: link_inductively(["ab"], [CITY]), r"pairs\[0\] must be a source and a target"),
        (lambda: link_deductively(PAIRS, {"a": ["b"]}), "must hold Concept objects"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_derived_dictionary_has_the_words_that_go_together_and_no_rare_one():
    nouns = {"Hund": "dog", "Bär": "bear", "Kind": "child"}
    verbs = {"läuft": "runs", "isst": "eats", "spielt": "plays"}
    pairs = [Pair(f"{n} {v}.", f"{nouns[n]} {verbs[v]}.") for n in nouns for v in verbs]
    assert dict(derive_dictionary([*pairs, Pair("Igel", "hedgehog")])) == nouns | verbs
    assert derive_dictionary(pairs[:1]) == []


def test_token_accuracy_is_over_the_longer_side_and_averaged_over_sentences():
    golds = Split.of([Pair("", "a b"), Pair("", "a b"), Pair("", "a b c d"), Pair("", "a")])
    scores = scored(ACCURACIES, ["a  b", "a b c d", "a x c", ""], golds)
    assert scores.values == {"sequence_accuracy": 25, "token_accuracy": 50}

"""The built-in augmentations: their keys, and the draws and digests that committed runs rest on."""

import json

import pytest

from simor_lib import Arm, Data, Recipe
from simor_lib.base.storage import digest
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.engines.encoding import EncodedOrders, encoded
from simor_lib.models.vocabulary import Words
from simor_lib.study import augment
from simor_lib.study.augment import augmentation_of

DATA = Data(generate_queries().train[:60], any_order=True)
PINNED = {
    ("first_target",): "e6aaa8a4075b5e7f",
    ("orders", 3): "7ba7d7b26309b79d",
    ("renamings", 3): "75bdde065bf8d5f5",
    ("many_targets", 3): "e39e0a710208be53",
    ("fresh_targets",): "3e8f2fe73ce6c7c8",
    ("canonical_target",): "9e12fa468f116504",
    ("random_target",): "dac4e088158cd761",
    ("aligned_target",): "661a8387bd910425",
    ("arbitrary_order",): "686ee00be0fd7a02",
    ("fresh", "fresh"): "982f41db3791a6c7",
    ("fresh", "variables"): "1303440095fda325",
    ("fresh", "entities"): "2feef6fe2efaac55",
    ("beyond", True, True): "3a1d4996b7b92a98",
    ("beyond", True, False): "949518f44d46ebc4",
    ("triples",): "d992c2dce50c27c9",
}


@pytest.mark.parametrize("key", PINNED, ids=str)
def test_an_augmentation_is_known_by_its_call_and_keeps_its_draws(key):
    augmentation = getattr(augment, key[0])(*key[1:])
    assert augmentation.key == key == tuple(json.loads(json.dumps(augmentation.key)))
    made = augmentation.make(DATA, Recipe(steps=9, batch_size=32), 1)
    drawn = [made.pairs[i] for i in range(0, len(made.pairs), len(made.pairs) // 200 + 1)]
    assert digest([made.digest, made.method, made.vocabulary, drawn]) == PINNED[key]
    assert isinstance(encoded(made.pairs, Words(["a"])), EncodedOrders) == (key[0] == "orders")


def test_a_key_is_plain_and_follows_a_users_function():
    def listed(data):
        return {}

    arms = [
        Arm("a"),
        Arm("a", augment.many_targets(3, listed)),
        Arm("a", lambda source, target: [target.upper()]),
        Arm("a", lambda source, target: [target.lower()]),
        Arm("a", pairs=lambda pairs, seed: pairs[:5]),
        Arm("a", pairs=lambda pairs, seed: pairs[:6]),
    ]
    keys = [json.dumps(augmentation_of(arm).key) for arm in arms]
    assert keys[:2] == ['["as_given"]', '["many_targets", 3, "listed"]']
    assert len(set(keys)) == len(arms)
    assert keys == [json.dumps(augmentation_of(arm).key) for arm in arms]

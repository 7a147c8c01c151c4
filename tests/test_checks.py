"""A public function checks its arguments, and its help stays readable."""

import inspect

import pytest

from simor_lib import Claim, Data, Results, Study, load_results, many_targets, score_systems

CHECKED = [Data, Data.from_splits, Study, Claim, Results.compare, load_results, many_targets]


@pytest.mark.parametrize("function", [*CHECKED, score_systems])
def test_a_signature_is_only_names_and_defaults(function):
    signature = inspect.signature(function)
    assert signature.parameters
    assert all(one.annotation is one.empty for one in signature.parameters.values())
    assert "FieldInfo" not in str(signature)
    assert len(str(signature)) < 500


def test_a_signature_keeps_its_defaults_and_their_order():
    assert str(inspect.signature(Data)).startswith("(train, validation=None, test=None, *, ")
    assert inspect.signature(Data).parameters["curve_size"].default == 200

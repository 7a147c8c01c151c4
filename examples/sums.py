"""An example of a function that gives extra targets."""

from collections.abc import Iterator
from itertools import permutations, product


def commuted(source: str, target: str) -> Iterator[str]:
    """A sum of products, with its terms and each term's factors in every order."""
    terms = [term.split(" * ") for term in target.split(" + ")]
    for factors in product(*map(permutations, terms)):
        for order in permutations(factors):
            yield " + ".join(" * ".join(term) for term in order)

"""Imports run one way, and the folders show it."""

import ast
from graphlib import TopologicalSorter

from helpers import ROOT

LAYERS = ["base", "targets", "metrics", "data", "models", "engines", "show", "running", "study"]
LAYERS += ["parameters", "datasets", "batch", "experiments", "exchange", "page", "notebook"]
LAYERS += ["commands", "cli"]


def imports():
    """For each module, those of the library that it imports, wherever in the file."""
    paths = (ROOT / "simor_lib").rglob("*.py")
    trees = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }
    found = {}
    for name, path in trees.items():
        nodes = (n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom))
        both = ((f"{node.module}.{one.name}", node.module) for node in nodes for one in node.names)
        found[name] = {next((own for own in pair if own in trees), "") for pair in both} - {""}
    del found["simor_lib"]  # it only names what is public
    return found


def test_no_module_imports_from_a_higher_folder():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    pairs = [(name, other) for name, own in imports().items() for other in own]
    assert len(pairs) > 300
    assert [pair for pair in pairs if layer(pair[0]) < layer(pair[1])] == []


def test_there_is_no_cycle():
    graph = imports()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)

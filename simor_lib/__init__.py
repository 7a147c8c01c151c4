"""One-to-many training: studies that compare ways to train, with readers, extra targets and scores.

These names are the library's public surface. Its submodules are internal. Each name is imported
when it is first used, so that a reader or a worker does not wait for what it does not need.
"""

import importlib
from typing import Any

_MODULES = {
    "base.errors": ["InputError"],
    "data.dataset": ["Data"],
    "data.lines": ["read_parallel"],
    "data.tabular": ["read_pairs"],
    "engines.trained": ["load_run"],
    "metrics.metric": ["Metric"],
    "metrics.queries": ["queries_match"],
    "metrics.translations": ["score_translations"],
    "models.recipe": ["Recipe"],
    "study.arms": ["Arm"],
    "study.augment": [
        "aligned_target",
        "canonical_target",
        "first_target",
        "fresh_targets",
        "many_targets",
        "orders",
        "random_target",
        "renamings",
    ],
    "study.claims": ["Claim"],
    "study.results": ["Results", "load_results"],
    "study.study": ["Study"],
    "study.systems": ["score_systems"],
    "targets.custom": ["Forms"],
    "targets.draws": ["permute_clauses", "rename_variables"],
    "targets.links": ["Concept", "link_deductively", "link_inductively"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simor_lib' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simor_lib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__]

"""Fail unless OpenNMT-py made a record for each experiment, on environment.yml's torch."""

import sys
from pathlib import Path

import torch

from simor_lib.study.records import read_record

records = [read_record(path) for path in Path(sys.argv[1]).glob("*.json")]
assert sorted(record.experiment for record in records) == ["cfq", "mt"]
for record in records:
    losses = [value for _, _, metric, value in record.curve if metric == "loss"]
    print(record.name, record.engine, record.versions, losses)
    assert (record.engine, record.versions["OpenNMT-py"]) == ("opennmt", "3.5.1")
    assert record.versions["torch"].startswith("2.1.2")
    assert losses[-1] < losses[0]
assert torch.version.cuda, "built without a GPU, it must still be able to use one"

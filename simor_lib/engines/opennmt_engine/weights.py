"""The weights in OpenNMT-py's checkpoint, read so that nothing in the file can run.

The file is a zip of tensors' bytes and one pickle. `torch.load` calls what that pickle names, and
before torch 2.6 its `weights_only` mode could be got round. Here each name gets a stand-in.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor


class _Ignored:
    """For the stored options. They can name files for OpenNMT-py to unpickle, so none is used."""


class _Reader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        super().__init__(archive.open(name))
        self.archive, self.top = archive, name.removesuffix("/data.pkl")

    def find_class(self, module: str, name: str) -> Any:
        def tensor(numbers: Tensor, offset: int, size: Any, stride: Any, *_: object) -> Tensor:
            return torch.as_strided(numbers, size, stride, offset)

        stand_ins = {
            "argparse.Namespace": _Ignored,
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": torch.float32,
            "torch.HalfStorage": torch.float16,
            "torch._utils._rebuild_tensor_v2": tensor,
        }
        if f"{module}.{name}" not in stand_ins:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return stand_ins[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Tensor:
        _, kind, key, *_ = pid
        return torch.frombuffer(bytearray(self.archive.read(f"{self.top}/data/{key}")), dtype=kind)


def read_checkpoint(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return _Reader(archive).load()

"""What several test files build."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from simor_lib.params import Params, load_params

ROOT = Path(__file__).parent.parent


def tiny(out_dir="", kind=Params, **changes):
    return load_params({"profile": "tiny", "out_dir": out_dir, "device": "cpu", **changes}, kind)


def small_recipe(**changes):
    return replace(tiny().recipe("cfq"), **changes)


def run_papermill(name, out_dir, *arguments, cwd=ROOT):
    """Execute a notebook into `out_dir`/out.ipynb, as a user would from a shell."""
    notebook = os.path.relpath(ROOT / "notebooks" / f"{name}.ipynb", cwd)
    command = [sys.executable, "-m", "papermill", notebook, out_dir / "out.ipynb"]
    command += ["-p", "out_dir", out_dir, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)

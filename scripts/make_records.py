"""Make the committed records again. What is finished is not repeated, and a stopped run goes on."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

from simor_lib.cli import main as simor
from simor_lib.datasets.extra import file_of
from simor_lib.parameters.params import Params, load_params, read_parameter_file

ROOT = Path(__file__).resolve().parents[1]
T5 = {"your_model": "google-t5/t5-small", "your_steps": 150, "your_warmup_steps": 15}
T5 |= {"your_rivals": "[]", "your_curve_size": 50, "seeds": "1,2"}
# For each folder under figures/: its file in params/, and what `simor run` changes in that.
STUDIES: dict[str, tuple[str, dict[str, Any]]] = {
    "laptop-targets": ("targets", {}),
    "laptop-cogs-mixed": ("cogs-mixed", {}),
    "laptop-long": ("long", {}),
    "laptop-splits": ("splits", {}),
    "laptop": ("committed", {}),
    **{name: (name, {}) for name in ("e2e", "tatoeba", "cogs", "svamp")},
    "e2e-t5": ("e2e", T5),
}
AGREEMENT = "agreement"  # of the two engines; it has three folders


def _files(params: Path, data_dir: str) -> dict[str, Path]:
    """Those that a study of `your_` data names, as they are found under `data_dir`."""
    folder, named = (
        load_params({"data_dir": data_dir}, Params).data_folder,
        read_parameter_file(params),
    )
    paths = {
        n: Path(named[n]) for n in ("your_pairs", "your_validation", "your_test") if n in named
    }
    return {
        name: file_of(path.parent.name, path.name.removesuffix(".gz"), folder)
        for name, path in paths.items()
    }


def main() -> None:
    known = [*STUDIES, AGREEMENT]
    parser = argparse.ArgumentParser("python scripts/make_records.py", description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"of {', '.join(known)}; by default all")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default="runs/again", help="'.' adds to the committed studies")
    options = parser.parse_args()
    for unknown in sorted({*options.studies} - {*known}):
        parser.error(f"there is no study {unknown!r}")
    places = {"data_dir": options.data_dir, "out_dir": options.out_dir}
    for name in options.studies or known:
        if name == AGREEMENT:
            flags = [
                "--data-dir",
                options.data_dir,
                "--out-dir",
                str(Path(options.out_dir).resolve()),
            ]
            command = [sys.executable, "-m", "benchmarks.agreement", *flags]
            subprocess.run(command, cwd=ROOT, check=True)
            continue
        path = ROOT / "params" / f"{STUDIES[name][0]}.yaml"
        usual = places | {"study_name": name, "precision": "fp32"} | _files(path, options.data_dir)
        given = (usual | STUDIES[name][1]).items()
        flags = [part for parameter, value in given for part in ("-p", parameter, str(value))]
        if status := simor(["run", str(path), *flags]):
            raise SystemExit(status)


if __name__ == "__main__":
    main()

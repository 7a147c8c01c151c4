"""Make the committed records again. What is finished is not repeated, and a stopped run goes on."""

import argparse
from pathlib import Path

from simor_lib.cli import main as simor
from simor_lib.datasets.extra import SOURCES, file_of
from simor_lib.parameters.params import Params, load_params, read_parameter_file

ROOT = Path(__file__).resolve().parents[1]
# For each folder under figures/, its file in params/.
STUDIES = {
    "laptop-targets": "targets",
    "laptop-estimator": "estimator",
    "laptop-cogs-mixed": "cogs-mixed",
    "laptop-long": "long",
    "laptop-splits": "splits",
    "laptop": "committed",
    "e2e-example": "e2e",
    "snips-lora": "snips",  # last, as its files are not downloaded
}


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
        if path.parent.name in SOURCES
        else folder.path / path
        for name, path in paths.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python scripts/make_records.py", description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default="runs/again", help="'.' adds to the committed studies")
    options = parser.parse_args()
    for unknown in sorted({*options.studies} - {*STUDIES}):
        parser.error(f"there is no study {unknown!r}")
    places = {"data_dir": options.data_dir, "out_dir": options.out_dir}
    for name in options.studies or STUDIES:
        path = ROOT / "params" / f"{STUDIES[name]}.yaml"
        given = places | {"study_name": name, "precision": "fp32"} | _files(path, options.data_dir)
        flags = [part for key, value in given.items() for part in ("-p", key, str(value))]
        if status := simor(["run", str(path), *flags]):
            raise SystemExit(status)


if __name__ == "__main__":
    main()

"""Peak memory of a `laptop` CFQ run on all of MCD1: factor 100 as a ratio to factor 1.

Usage: python benchmarks/factor_memory.py [DATA_DIR]
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from simor_lib.grid import one_run
from simor_lib.params import RunParams, load_params

STEPS = 200  # several pools of batches; memory does not depend on the step


def peak_memory(factor: int, data_dir: str) -> int:
    """Load, augment, train and validate. The unit is the system's: kilobytes on Linux."""
    with tempfile.TemporaryDirectory() as out_dir:
        given = {"profile": "laptop", "data_dir": data_dir, "out_dir": out_dir, "device": "cpu"}
        params = load_params(
            given | {"condition": f"mcd1/order/x{factor}", "cfq_steps": STEPS}, RunParams
        )
        one_run(params).training.train(params.hardware)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(data_dir: str = "") -> None:
    peaks = {}
    for factor in (1, 100):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peaks[factor] = fresh.submit(peak_memory, factor, data_dir).result()
        print(f"factor {factor}: peak {peaks[factor]:,}")
    print(f"ratio: {peaks[100] / peaks[1]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

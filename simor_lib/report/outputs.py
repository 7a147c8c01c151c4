"""Everything that a study's folder shows, drawn from the records in it."""

import pandas as pd
from matplotlib.figure import Figure

from simor_lib.params import Experiment, Params
from simor_lib.report import tables
from simor_lib.report.figure2 import figure2
from simor_lib.report.figure3 import Reading, figure3, scores_table, thresholds_table
from simor_lib.report.formats import Table, write
from simor_lib.report.results import curves_frame, results_frame
from simor_lib.study import read_records, read_shapes

Outputs = dict[str, Figure | Table | pd.DataFrame]  # by the name of their files


def draw(params: Params, experiment: Experiment | None = None) -> Outputs:
    """Write an experiment's figures and tables, or all. What has no record yet is left out."""
    folder, records = params.figures_dir, read_records(params.figures_dir)
    cfq, mt = (
        [r for r in records if r.experiment == name and experiment in (None, name)]
        for name in ("cfq", "mt")
    )
    outputs: Outputs = {}
    if experiment != "mt" and (shapes := read_shapes(folder)):
        outputs["figure2"] = figure2(shapes)
    if cfq:
        reading = Reading(params.cfq_match, params.cfq_smoothing, params.cfq_thresholds)
        outputs["figure3"] = figure3(cfq, reading)
        outputs["figure3_thresholds"] = thresholds_table(cfq, reading)
        outputs["figure3_scores"] = scores_table(cfq)
    for number in tables.TABLES if mt else ():
        outputs[f"table{number}"] = tables.table(number, mt)
        outputs[f"table{number}_heatmap"] = tables.heat_map(number, mt)
    if records:
        outputs |= {"results": results_frame(records), "curves": curves_frame(records)}
    for name, item in outputs.items():
        write(item, folder / name)
    return outputs

"""Everything that a study's folder shows, drawn from the records in it."""

from collections.abc import Sequence
from dataclasses import replace

from simor_lib.experiments import cfq, linking
from simor_lib.params import Experiment, Params
from simor_lib.records import Record
from simor_lib.report import linking_ablations, linking_tables, tables, yours
from simor_lib.report.figure2 import figure2
from simor_lib.report.figure3 import Reading, figure3, scores_table, thresholds_table
from simor_lib.report.formats import Output, write
from simor_lib.report.linking_cells import gather
from simor_lib.report.results import curves_frame, results_frame
from simor_lib.study import read_records, read_shapes

Outputs = dict[str, Output]  # by the name of their files


def _figure3(params: Params, records: Sequence[Record]) -> Outputs:
    reading = Reading(params.cfq_match, params.cfq_smoothing, params.cfq_thresholds)
    absent = [c for c in cfq.conditions(params) if all(r.condition != c for r in records)]
    notes = [f"Not run: {', '.join(absent)}."] if absent else []
    own = {"thresholds": thresholds_table(records, reading), "scores": scores_table(records)}
    return {
        "figure3": figure3(records, reading),
        **{f"figure3_{name}": replace(t, notes=[*t.notes, *notes]) for name, t in own.items()},
    }


def _yours(params: Params, records: Sequence[Record]) -> Outputs:
    comparison = yours.Comparison(records, params.seeds)
    return {
        "your_data_answer": yours.sentence(comparison),
        "your_data_figure": yours.figure(comparison),
        "your_data": yours.table(comparison),
    }


def _linking(params: Params, records: Sequence[Record]) -> Outputs:
    cells = gather(records, linking.conditions(params).values())
    whole = [cell for cell in cells if not cell.condition.ablation]
    variants = [cell for cell in whole if cell.condition.data in linking.VARIANT_DATA]
    real = [cell for cell in whole if cell.condition.data not in linking.VARIANT_DATA]
    ablated = linking_ablations.ablated(cells)
    outputs: Outputs = {}
    if any(cell.records for cell in variants):
        outputs["linking_variants"] = linking_tables.variants_table(variants)
        outputs["linking_variants_heatmap"] = linking_tables.variants_heat_map(variants)
    if any(cell.records for cell in ablated if cell.condition.ablation):
        outputs["linking_ablations_curves"] = linking_ablations.curves(ablated)
        outputs["linking_ablations"] = linking_ablations.table(ablated)
    if any(cell.records for cell in real):
        outputs["linking_real"] = linking_tables.real_table(real)
    return outputs


def draw(params: Params, experiment: Experiment | None = None) -> Outputs:
    """Write an experiment's figures and tables, or all. What has no record yet is left out."""
    folder, records = params.figures_dir, read_records(params.figures_dir)
    queries, mt, linked, own = (
        [r for r in records if r.experiment == name and experiment in (None, name)]
        for name in ("cfq", "mt", "linking", "yours")
    )
    outputs: Outputs = {}
    if experiment in (None, "cfq") and (shapes := read_shapes(folder)):
        outputs["figure2"] = figure2(shapes)
    if queries:
        outputs |= _figure3(params, queries)
    if own:
        outputs |= _yours(params, own)
    for number in tables.TABLES if mt else ():
        outputs[f"table{number}"] = tables.table(number, mt)
        outputs[f"table{number}_heatmap"] = tables.heat_map(number, mt)
    outputs |= _linking(params, linked)
    if records:
        outputs |= {"results": results_frame(records), "curves": curves_frame(records)}
    for name, item in outputs.items():
        write(item, folder / name)
    return outputs

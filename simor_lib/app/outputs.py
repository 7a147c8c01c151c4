"""Everything that a study's folder shows, drawn from the records in it."""

from collections.abc import Sequence
from dataclasses import replace

from simor_lib.app import which
from simor_lib.app.looking import looks, records_of
from simor_lib.app.yours import study as yours
from simor_lib.papers import planned
from simor_lib.papers.cfq import controls as cfq_controls
from simor_lib.papers.cfq import study as cfq
from simor_lib.papers.cfq import tenfold
from simor_lib.papers.cfq.figure2 import figure2
from simor_lib.papers.cfq.figure3 import Reading, figure3, is_shown, scores_table, thresholds_table
from simor_lib.papers.linking import ablations as linking_ablations
from simor_lib.papers.linking import study as linking
from simor_lib.papers.linking import tables as linking_tables
from simor_lib.papers.linking.cells import gather
from simor_lib.papers.mt import controls as mt_controls
from simor_lib.papers.mt import tables
from simor_lib.parameters.params import Experiment, Params
from simor_lib.show.formats import Output, Sentence, write
from simor_lib.study.answer import Answer
from simor_lib.study.choices import read_choices
from simor_lib.study.comparison import EXTRA, PLAIN
from simor_lib.study.folder import is_committed, read_records, read_shapes
from simor_lib.study.frames import curves_frame, results_frame
from simor_lib.study.records import Record
from simor_lib.study.results import Results

Outputs = dict[str, Output]  # by the name of their files


def named(outputs: Outputs, *prefixes: str) -> list[Output]:
    return [item for name, item in outputs.items() if name.startswith(prefixes)]


def _figure3(params: Params, records: Sequence[Record]) -> Outputs:
    reading = Reading(params.cfq_match, params.cfq_smoothing, params.cfq_thresholds)
    absent = [c for c in cfq.conditions(params) if all(r.condition != c for r in records)]
    notes = [f"Not run: {', '.join(absent)}."] if absent else []
    outputs: Outputs = {}
    if shown := list(filter(is_shown, records)):
        outputs["figure3"] = figure3(shown, reading)
        own = {"thresholds": thresholds_table(shown, reading), "scores": scores_table(shown)}
        outputs |= {f"figure3_{n}": replace(t, notes=[*t.notes, *notes]) for n, t in own.items()}
    return outputs


def _translation(records: Sequence[Record]) -> Outputs:
    outputs: Outputs = {}
    cells = [record for record in records if "control" not in record.levels]
    for number in tables.TABLES if cells else ():
        outputs[f"table{number}"] = tables.table(number, cells)
        outputs[f"table{number}_heatmap"] = tables.heat_map(number, cells)
    return outputs | {"translation_controls": mt_controls.table(records)}


def _verdicts(params: Params, records: Sequence[Record]) -> Outputs:
    families = planned.families(records, params.linking_pilot_seeds)
    judged = Results(records, params.figures_dir).verdicts(*families, smoothing=planned.SMOOTHING)
    if not judged:
        return {}
    return {"findings": judged.summary(), "effects": judged.plot(), "verdicts": judged.table}


def _yours(params: Params, records: Sequence[Record]) -> Outputs:
    choices = read_choices(records_of(params), yours.NAME)
    asked = records, params.seeds, params.your_metric
    found = Answer(*asked, matters=params.your_smallest, choices=choices)
    outputs: Outputs = {
        "your_data_answer": Sentence(found.text),
        "your_data_figure": found.figure,
        "your_data": found.table,
    }
    if found.rivals is None:
        for outdated in params.figures_dir.glob("your_data_rivals.*"):
            outdated.unlink()
        return outputs
    return outputs | {"your_data_rivals": found.rivals}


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
    records = read_records(records_of(params))
    queries, mt, linked, own = (
        [r for r in records if r.experiment == name and experiment in (None, name)]
        for name in ("cfq", "mt", "linking", "yours")
    )
    outputs = _verdicts(params, records) if experiment is None else {}
    if experiment in (None, "cfq") and (shapes := read_shapes(records_of(params))):
        outputs["figure2"] = figure2(shapes)
    if queries:
        outputs |= _figure3(params, queries)
    if stopped := [r for r in queries if r.levels["augmentation"] == "tenfold"]:
        outputs["figure3_tenfold"] = tenfold.figure(stopped, planned.SMOOTHING)
    if not all(map(is_shown, ended := [r for r in queries if r not in stopped])):
        outputs["cfq_controls"] = cfq_controls.table(ended)
    if any(record.condition in (PLAIN, EXTRA) for record in own):
        outputs |= _yours(params, own)
    if mt:
        outputs |= _translation(mt)
    outputs |= _linking(params, linked)
    if params.target_data and records:
        outputs |= which.outputs(params, records)
    if records:
        outputs |= {"results": results_frame(records), "curves": curves_frame(records)}
    if not (looks(params) and is_committed(params.figures_dir)):
        for name, item in outputs.items():
            write(item, params.figures_dir / name)
    return outputs

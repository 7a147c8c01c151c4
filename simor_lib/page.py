"""An executed study as one HTML page, which needs no other file and no network."""

import logging
from pathlib import Path

import nbconvert
import nbformat

from simor_lib.storage import replacing

WORK = "work"  # the tag of cells that run the study, as against showing it
HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>One-to-many training: the whole study</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 72rem; margin: auto; }
body { padding: 0 1rem 3rem; }
p, ul { max-width: 50rem; overflow-wrap: anywhere; }
h2 { margin-top: 3rem; border-bottom: 1px solid #ccc; }
img { max-width: 100%; height: auto; margin: 1rem 0; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 0.875rem; }
th, td { padding: 0.25rem 0.6rem; border-bottom: 1px solid #ddd; }
td + td { white-space: nowrap; font-variant-numeric: tabular-nums; }
td:first-child { min-width: 8rem; }
</style>
"""


def write_page(executed: Path, page: Path) -> None:
    """The prose, figures and tables. Code and logs are left out, and with them any local path."""
    notebook = nbformat.read(executed, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if WORK not in cell.metadata.get("tags", [])]
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # papermill's are random
        if cell.cell_type == "code":
            cell.outputs = [one for one in cell.outputs if one.output_type != "stream"]
    quiet = logging.getLogger("simor_page")
    quiet.setLevel(logging.ERROR)  # it warns of each figure that has no alternative text
    left_out = {"exclude_input": True, "exclude_output_prompt": True, "exclude_anchor_links": True}
    exporter = nbconvert.HTMLExporter(template_name="basic", log=quiet, **left_out)
    with replacing(page) as scratch:
        scratch.write_bytes((HEAD + exporter.from_notebook_node(notebook)[0]).encode())

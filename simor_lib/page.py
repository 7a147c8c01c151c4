"""An executed study as one HTML page, which needs no other file, no script and no network."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import nbformat
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from simor_lib.base.storage import replacing

WORK = "work"  # the tag of cells that run the study, as against showing it
MOST_ROWS = 6  # of a table that is not folded
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
<main>
{body}
</main>
"""


def _html(markdown: str) -> str:
    renderer = IPythonRenderer(escape=False, exclude_anchor_links=True)
    return MarkdownWithMath(renderer=renderer).render(markdown)


def _text(markdown: str) -> str:
    html = _html(markdown)
    if html.count("<tr>") > MOST_ROWS and (titled := re.fullmatch(r"(?s)<h3>(.*?)</h3>(.*)", html)):
        return f"<details><summary>{titled[1]}</summary>{titled[2]}</details>"
    return html


def _figure(output: NotebookNode) -> str:
    about = output.get("metadata", {}).get("image/png", {})
    alt = escape(about.get("alt") or output.data.get("text/plain", ""))
    width = f' style="--width: {int(about["width"])}px"' if "width" in about else ""
    source = f"data:image/png;base64,{output.data['image/png'].strip()}"
    return f'<figure tabindex="0"><img alt="{alt}"{width} src="{source}"></figure>'


def _parts(cell: NotebookNode) -> Iterator[str]:
    if cell.cell_type == "markdown":
        yield _html(cell.source)
    for output in cell.get("outputs", []):
        data = output.get("data", {})  # a log has none
        if "image/png" in data:
            yield _figure(output)
        elif "text/markdown" in data:
            yield _text(data["text/markdown"])


def _shown(cells: Sequence[NotebookNode]) -> list[NotebookNode]:
    """Without the work, and without a section whose code, in a partial study, showed nothing."""
    sections: list[list[NotebookNode]] = [[]]
    for cell in (cell for cell in cells if WORK not in cell.metadata.get("tags", [])):
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            sections.append([])
        sections[-1].append(cell)
    shown = sections[0]
    for section in sections[1:]:
        code = [cell for cell in section if cell.cell_type == "code"]
        if not code or any(cell.outputs for cell in code):
            shown += section
    return shown


def write_page(executed: Path, page: Path) -> None:
    """The prose, figures and tables. Code and logs are left out, and with them any local path."""
    cells = _shown(nbformat.read(executed, as_version=4).cells)
    body = "\n".join(part for cell in cells for part in _parts(cell))
    title = re.search("<h1>(.*?)</h1>", body)
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    html = PAGE.format(title=title[1] if title else "Study", style=style, body=body)
    with replacing(page) as scratch:
        scratch.write_bytes(html.encode())

"""Writing figures and tables to files. Text in a table stays text in every format."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import ClassVar

import pandas as pd
from matplotlib.figure import Figure

from simor_lib.base.storage import replacing
from simor_lib.base.text import single_spaced

_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "→": r"$\rightarrow$",
        "±": r"$\pm$",
        "×": r"$\times$",
    }
)


def markdown_text(text: str) -> str:
    """Escape text, so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", single_spaced(text))


def latex_text(text: str) -> str:
    return single_spaced(text).translate(_LATEX)


def extent(values: Iterable[float], form: str) -> str:
    """Such as '3 to 8', or '3' if the least and the greatest read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(end, form) for end in (ordered[0], ordered[-1])))


def millions(counts: Iterable[int]) -> str:
    """Such as '0.73 to 140 million', with two significant digits."""
    return extent((float(f"{count / 1e6:.2g}") for count in counts), ",g") + " million"


def listed(words: Iterable[str]) -> str:
    """Such as 'a, b and c', without repeats."""
    distinct = list(dict.fromkeys(words))
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))


def spreadsheet_text(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _csv(frame: pd.DataFrame) -> str:
    safe = frame.rename(columns=spreadsheet_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(spreadsheet_text)
    return safe.to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True, repr=False)
class Prose:
    """Markdown. Whoever writes it escapes the text in it, with `markdown_text`."""

    text: str

    def _repr_markdown_(self) -> str:
        return self.text + "\n"

    def __repr__(self) -> str:
        return self.text


class Sentence(Prose):
    """Plain text, for display."""

    def _repr_markdown_(self) -> str:
        return markdown_text(self.text) + "\n"


@dataclass(eq=False, repr=False)
class Table(pd.DataFrame):
    """A frame of numbers that shows as people read it, in captioned blocks of text.

    What is derived from it is a plain frame, as the blocks would no longer be true of it.
    """

    title: str
    blocks: dict[str, pd.DataFrame]
    notes: Sequence[str]
    _frame: pd.DataFrame

    # pandas would take other attributes for columns.
    _metadata: ClassVar = ["title", "blocks", "notes", "_frame"]

    def __post_init__(self) -> None:
        super().__init__(self._frame)  # type: ignore[call-arg]

    def markdown(self) -> str:
        parts = [f"### {markdown_text(self.title)}"]
        for caption, block in self.blocks.items():
            sides = [{"l": "left", "r": "right"}[side] for side in _sides(block)]
            cells = _escaped(block, markdown_text)
            table = cells.to_markdown(index=False, colalign=sides, disable_numparse=True)
            parts += [f"**{markdown_text(caption)}**", table]
        return "\n\n".join([*parts, *map(markdown_text, self.notes)]) + "\n"

    def latex(self) -> str:
        """A `table` environment that needs no package."""
        lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{latex_text(self.title)}}}"]
        for caption, block in self.blocks.items():
            table = _escaped(block, latex_text).to_latex(index=False, column_format=_sides(block))
            table = re.sub(r"(?m)^\\(top|mid|bottom)rule$", r"\\hline", table)
            lines += [rf"\medskip {latex_text(caption)}\par\smallskip", table.rstrip() + r"\par"]
        lines += [r"\medskip\raggedright\footnotesize"]
        lines += [rf"{latex_text(note)}\par" for note in self.notes]
        return "\n".join([*lines, r"\end{table}"]) + "\n"

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def _repr_html_(self) -> None:
        """None, as Jupyter would prefer it to the Markdown."""

    def __repr__(self) -> str:
        blocks = (f"{name}\n{part.to_string(index=False)}" for name, part in self.blocks.items())
        return "\n\n".join([self.title, *blocks, *self.notes])


def _sides(block: pd.DataFrame) -> str:
    """The first column is set left, and so are claims."""
    return "".join("r" if place and name != "Claim" else "l" for place, name in enumerate(block))


def _escaped(block: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    return block.map(str).map(escape).set_axis([escape(str(name)) for name in block], axis=1)


Output = Figure | Prose | pd.DataFrame


def _write_figure(figure: Figure, stem: Path) -> None:
    """The PNG is written last, so where it is up to date the PDF is too."""
    png, pdf, drawn = stem.with_suffix(".png"), stem.with_suffix(".pdf"), BytesIO()
    dpi = max(130, 800 / figure.get_figwidth())  # a narrow one is enlarged on a phone
    figure.savefig(drawn, format="png", dpi=dpi, metadata={"Software": None})
    if not (pdf.exists() and png.exists() and png.read_bytes() == drawn.getvalue()):
        with replacing(pdf) as scratch:
            figure.savefig(scratch, dpi=dpi, metadata={"CreationDate": None})
        with replacing(png) as scratch:
            scratch.write_bytes(drawn.getvalue())


def write(item: Output, stem: Path) -> None:
    """Write each of the item's formats. The same item always gives the same bytes."""
    if isinstance(item, Figure):
        _write_figure(item, stem)
        return
    if isinstance(item, Table):
        texts = {".csv": _csv(item), ".md": item.markdown(), ".tex": item.latex()}
    elif isinstance(item, pd.DataFrame):
        texts = {".csv": _csv(item)}
    else:
        texts = {".md": item._repr_markdown_()}
    for suffix, text in texts.items():
        with replacing(stem.with_suffix(suffix)) as scratch:
            scratch.write_bytes(text.encode())

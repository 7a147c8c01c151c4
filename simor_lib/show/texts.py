"""A table whose cells are sentences or queries."""

import re

import pandas as pd

# Jupyter aligns cells right, and one of CFQ's relation names can be wider than the page.
STYLE = """<style>
table.simor-texts th, table.simor-texts td { text-align: left !important; vertical-align: top }
table.simor-texts td { overflow-wrap: anywhere; min-width: 16em; white-space: pre-wrap }
</style>"""
_MARKS, _MEANT = str.maketrans("\n\t", "\uf8f0\uf8f1"), str.maketrans("\uf8f0\uf8f1", "\n\t")
CLASSES = "simor-texts tex2jax_ignore mathjax_ignore"  # text between two $ is no formula
MARKED = "⟦{}⟧"  # words that differ
MOST_ROWS, MOST_CHARACTERS = 40, 800


def _cut(cell: object) -> object:
    if (more := len(str(cell)) - MOST_CHARACTERS) <= 0:
        return cell
    return f"{str(cell)[:MOST_CHARACTERS]}… ({more:,} more character{'s' * (more > 1)})"


class Texts(pd.DataFrame):
    """A DataFrame that shows the start of each long text. What is derived is a plain frame."""

    def _shown(self) -> tuple[pd.DataFrame, str]:
        """The part that is shown, and a line on the rest."""
        more = len(self) - MOST_ROWS
        rest = f"… and {more:,} more row{'s' * (more > 1)}" if more > 0 else ""
        return pd.DataFrame(self).head(MOST_ROWS).map(_cut).rename(index=_cut), rest

    def __repr__(self) -> str:
        shown, rest = self._shown()
        return f"{shown.to_string()}\n{rest}".rstrip("\n")

    def _repr_html_(self) -> str:
        shown, rest = self._shown()
        # pandas would write a line break as \n.
        marked = shown.map(lambda c: c.translate(_MARKS) if isinstance(c, str) else c)
        table = marked.to_html(classes=CLASSES, border=0).translate(_MEANT)
        table = re.sub(MARKED.format("[^⟦⟧<]*"), r"<mark>\g<0></mark>", table)
        # Until a saved notebook is trusted, Jupyter keeps only the styles of single elements.
        table = table.replace("<td>", '<td style="text-align: left">')
        return STYLE + table + f"<p>{rest}</p>" * bool(rest)

"""General plots of curves and of intervals."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from simor_lib.show.style import Plot, panels


def plain(text: str) -> str:
    """Escape a label that matplotlib would read as a formula, or would hide from a legend."""
    return ("\u200b" * text.startswith("_") + text).replace("$", r"\$")


def draw_intervals(
    ax: Axes, labels: Sequence[str], ends: ArrayLike, zero: float | None, colours: Sequence[str]
) -> None:
    """Draw a row for each label. `ends` has each one's value, and its interval's low and high."""
    for row, ((value, *span), colour) in enumerate(zip(np.array(ends), colours, strict=True)):
        ax.errorbar(value, row, xerr=np.abs(np.array(span) - value)[:, None], fmt="o", color=colour)
    if zero is not None:
        ax.axvline(zero, color="0.6", linestyle=":", linewidth=0.8)
    ax.set_yticks(range(len(labels)), map(plain, labels))
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)


def draw_curves(ax: Axes, curves: pd.DataFrame) -> None:
    """Draw each arm's mean and its range over seeds, from the columns arm, step and value."""
    import seaborn as sns  # noqa: PLC0415  # it takes seconds, and workers draw nothing

    arms = curves["arm"].map(plain)
    palette = "colorblind" if arms.nunique() <= 10 else "husl"  # the first has ten colours
    style = {"errorbar": ("pi", 100), "palette": palette, "marker": ".", "markeredgewidth": 0}
    sns.lineplot(curves, x="step", y="value", hue=arms, ax=ax, **style)
    ax.legend(frameon=False, fontsize="small", ncols=ceil(arms.nunique() / 10))
    lowest = 0 if (curves["value"] >= 0).all() else None
    ax.set(xlabel="Training steps", xlim=(0, None), ylim=(lowest, None))


def curves_figure(title: str, curves: Mapping[str, pd.DataFrame]) -> Plot:
    """Draw a panel for each heading. Each frame is of one metric."""
    columns = min(len(curves), 3 if len(curves) > 4 else 2)
    figure, _ = panels(title, ceil(len(curves) / columns), columns, (4.2 + 2 * (columns == 1), 3))
    for ax, (heading, frame) in zip(figure.axes, curves.items(), strict=False):
        draw_curves(ax, frame)
        ax.set_title(plain(heading), fontsize="medium")
        ax.set_ylabel(plain(metric := frame["metric"].iloc[0]))
        last = frame[frame["step"] == frame.groupby("arm")["step"].transform("max")]
        ends = last.groupby("arm", sort=False)["value"].mean().items()
        figure.alt += f". On {heading}, {metric} ends at "
        figure.alt += ", ".join(f"{value:.1f} for {arm}" for arm, value in ends)
    for ax in figure.axes[len(curves) :]:
        ax.remove()
    return figure

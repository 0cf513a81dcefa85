"""Charts as SVG images."""

import io
import warnings

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator

from nidsmith.report.document import Bars, Chart, HeatMap, Lines
from nidsmith.report.wording import printable

# Okabe and Ito's colours stay apart for colour-blind readers; dashes keep lines apart in grey print.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#9A8B00"]
_STYLE = {
    "axes.prop_cycle": cycler(color=_COLOURS, linestyle=["-", "--", "-.", ":"] * 2),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "font.size": 9,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nidsmith",
}
_MAX_LABEL = 32


def to_svg(chart: Chart) -> bytes:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.8, 3.2), layout="constrained")
        axes = figure.add_subplot()
        if isinstance(chart, HeatMap):
            _heat_map(figure, axes, chart)
        else:
            marks = _lines(axes, chart) if isinstance(chart, Lines) else _bars(figure, axes, chart)
            if len(marks) > 1 or isinstance(chart, Lines):
                names = [_label(name) for name in chart.series]
                columns = 3 if max(map(len, names), default=0) < 16 else 2
                figure.legend(marks, names, loc="outside lower center", ncols=columns)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _label(text: str, most: int = _MAX_LABEL) -> str:
    text = printable(text)
    # A bare dollar sign would start matplotlib's formula mode.
    return (text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}").replace("$", r"\$")


def _lines(axes: Axes, chart: Lines) -> list:
    marks = [
        axes.plot(x, y, marker="o" if len(x) <= 12 else "", markersize=3)[0] for x, y in chart.series.values()
    ]
    if chart.log_x and any(value > 0 for x, _ in chart.series.values() for value in x):
        axes.set_xscale("log")
        # Powers of ten would be typeset as formulas, which takes longer than the rest of the chart.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    if all(not (value < 0 or value > 1) for _, y in chart.series.values() for value in y):
        axes.set_ylim(-0.03, 1.03)
    axes.set(xlabel=_label(chart.x_label, 70), ylabel=_label(chart.y_label, 50))
    axes.grid()
    return marks


def _bars(figure: Figure, axes: Axes, chart: Bars) -> list:
    indices, count = np.arange(len(chart.groups)), max(len(chart.series), 1)
    figure.set_figheight(min(12.0, max(2.0, 1 + len(indices) * (0.1 + 0.11 * count))))
    marks = [
        axes.barh(indices + 0.8 * (number + 0.5) / count - 0.4, values, 0.8 / count)
        for number, values in enumerate(chart.series.values())
    ]
    axes.set_yticks(indices, [_label(group) for group in chart.groups])
    axes.invert_yaxis()
    axes.set_xlim(right=chart.most)
    axes.set_xlabel(_label(chart.value_label, 60))
    axes.grid(axis="x")
    return marks


def _heat_map(figure: Figure, axes: Axes, chart: HeatMap) -> None:
    figure.set_size_inches((7.5, 6.8) if chart.is_wide else (4.8, 4.2))
    names = [_label(name) for name in chart.names]
    figure.colorbar(axes.imshow(chart.values, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.7)
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    axes.set_yticks(range(len(names)), names, fontsize=7)

"""The speed-ups as one picture: a bar for each section's mean, and a dot for each case."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from bench.results import Results, Table
from bench.sections import batch, cluster, estimators, optimum, sgd, sweep

BAR, DOT, INK, MUTED, GRID = "#a9cdf0", "#15579b", "#1f2328", "#656d76", "#e4e8ec"
NUMPY, SKLEARN, PEERS = "the NumPy loop", "scikit-learn", "the fastest peer on each data set"

# Which columns of the full report are drawn, in order, with a label and what they are against.
HEADLINES = [
    (batch.LINEAR, "gradient_descent", "Linear descent, Gram shortcut", NUMPY),
    (batch.LINEAR, "streaming passes", "Linear, one gradient call a step", NUMPY),
    (batch.LOGISTIC, "gradient_descent", "Logistic descent", NUMPY),
    (sgd.DENSE, "function", "SGD, dense", SKLEARN),
    (sgd.SPARSE, "function", "SGD, sparse", SKLEARN),
    (sgd.DEFAULTS, "estimator", "Default SGD on raw data", "a scaler and scikit-learn"),
    (optimum.DENSE, "LogisticRegression", "Logistic fit, dense", PEERS),
    (optimum.MULTICLASS, "LogisticRegression", "Logistic fit, multiclass", PEERS),
    (optimum.SPARSE, "LogisticRegression", "Logistic fit, sparse", PEERS),
    (optimum.L1, "LogisticRegression", "Logistic fit, L1", PEERS),
    (estimators.FITS, "fit", "Least squares and logistic CV", SKLEARN),
    (cluster.SECTION, "on Dask", "Logistic fit on Dask", "dask-ml's fastest solver"),
    (sweep.SECTION, "gdfast", "Every other call", "NumPy or scikit-learn"),
]


@dataclass(frozen=True)
class Bar:
    label: str
    against: str
    ratios: list[float]
    mean: float


def _bars(tables: list[Table]) -> list[Bar]:
    return [
        Bar(label, against, table.ratios(column), table.mean(column))
        for section, column, label, against in HEADLINES
        for table in tables
        if table.title == section.title and table.ratios(column)
    ]


def draw(results: Results, path: Path) -> None:
    bars = _bars(results.tables)
    if not bars:
        raise SystemExit("None of these results belongs in the chart.")
    header, footer = 0.95, 0.7  # inches
    height = header + footer + 0.46 * len(bars)
    figure = Figure(figsize=(9, height), facecolor="white")
    axes = figure.add_axes((0.37, footer / height, 0.6, 1 - (header + footer) / height))
    for position, bar in enumerate(bars):
        _draw_bar(axes, position, bar)
    _style(axes, bars)

    def caption(inches_from_top: float, text: str, **style: object) -> None:
        figure.text(0.025, 1 - inches_from_top / height, text, va="center", **style)

    caption(0.32, "How many times faster gdfast is", size=15, weight="bold", color=INK)
    legend = "Bars and figures are geometric means; each dot is one data set or shape."
    caption(0.62, legend, size=9.5, color=MUTED)
    facts = results.environment
    threads = facts["Threads"].split(",")[0]
    footnote = f"{facts['Machine']}. Threads: {threads}. Every timed result is checked."
    caption(height - 0.18, footnote, size=8, color=MUTED)
    figure.savefig(path, dpi=160)


def _draw_bar(axes: Axes, position: int, bar: Bar) -> None:
    axes.barh(position, bar.mean - 1, left=1, height=0.6, color=BAR, zorder=2)
    crowded = len(bar.ratios) > 30
    # Dots are staggered so that close ones stay apart.
    stagger = 0.4 * (np.arange(len(bar.ratios)) * 0.618 % 1 - 0.5) * (1 if crowded else 0.5)
    size, opacity = (5, 0.45) if crowded else (16, 0.9)
    axes.scatter(bar.ratios, position + stagger, size, DOT, alpha=opacity, linewidths=0, zorder=3)
    beside = {"transform": axes.get_yaxis_transform(), "va": "center"}
    axes.text(-0.575, position - 0.17, bar.label, size=10, color=INK, **beside)
    axes.text(-0.575, position + 0.2, f"against {bar.against}", size=8, color=MUTED, **beside)
    mean = f"{bar.mean:,.0f}" if bar.mean >= 10 else f"{bar.mean:.1f}"
    mean += "\N{MULTIPLICATION SIGN}"
    axes.text(-0.02, position, mean, size=12, weight="bold", color=DOT, ha="right", **beside)


def _style(axes: Axes, bars: list[Bar]) -> None:
    ratios = [ratio for bar in bars for ratio in bar.ratios]
    axes.set_xscale("log")
    low, high = min(0.9, min(ratios) / 1.15), max(10, max(ratios) * 1.3)
    ticks = [step * 10.0**power for power in range(-2, 6) for step in (1, 3)]
    axes.set_xticks([tick for tick in ticks if low <= tick <= high])
    axes.set(xlim=(low, high), ylim=(len(bars) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,g}\N{MULTIPLICATION SIGN}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(length=0, labelsize=9, labelcolor=MUTED, pad=6)
    axes.grid(axis="x", color=GRID, zorder=0)
    axes.axvline(1, color=MUTED, linewidth=1, zorder=4)
    axes.spines[:].set_visible(False)

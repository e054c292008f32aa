"""The figures about a study's accounts and graphs."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import sparse

from wassprop.arrays import FloatArray
from wassprop.report.study import style
from wassprop.report.study.layout import drawable_part, spring_layout
from wassprop.study.records import StudyCandidate, by_configuration
from wassprop.study.results import Study
from wassprop.study.sampling import StudySample, busiest
from wassprop.threads import in_parallel
from wassprop.transport.quantiles import GRID, to_shares

_BUSIEST = 20
_MOST_LABELS = 8


def profiles(study: Study) -> Figure:
    sample, names = study.samples[0], study.class_names
    nodes = busiest(sample.counts, _BUSIEST)
    shares = sample.shares[nodes]
    colors = mpl.colormaps["cividis"](np.linspace(0.92, 0.08, len(names)))
    labels = [f"{style.plain(sample.accounts[node].as_py(), 24)}  ({sample.counts[node]:,})" for node in nodes]
    with style.new_figure(size=(7.2, 4.2)) as (figure, axes):
        starts = np.cumsum(shares, axis=1) - shares
        for k, name in enumerate(names):
            label = style.plain(name, 16) if k % -(-len(names) // _MOST_LABELS) == 0 else None
            axes.barh(range(len(nodes)), shares[:, k], left=starts[:, k], height=0.8, color=colors[k], label=label)
        axes.set_yticks(range(len(nodes)), labels)
        axes.set(xlim=(0, 1), ylim=(len(nodes) - 0.5, -0.5), xlabel="Share of payments", ylabel="Account (payments)")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False)
        figure.legend(loc="outside upper right", ncols=_MOST_LABELS)
    return figure


def networks(study: Study) -> Figure:
    parts = {name: drawable_part(edges) for name, edges in study.drawn_graphs.items()}
    layouts = in_parallel(spring_layout, [part for part, _ in parts.values()])
    with style.new_figure(1, len(parts), size=(7.2, 3.8), squeeze=False) as (figure, panels):
        for axes, (name, (part, size)), points in zip(panels[0], parts.items(), layouts, strict=True):
            pairs = sparse.triu(part, format="coo")
            # One line with gaps is far quicker to draw and to store than thousands of lines.
            line = np.stack([points[pairs.row], points[pairs.col], np.full((pairs.nnz, 2), np.nan)], axis=1)
            axes.plot(*line.reshape(-1, 2).T, color=style.GRAY, linewidth=0.2 if name == "knn" else 0.5, alpha=0.5)
            axes.scatter(*points.T, s=2 * np.sqrt(np.diff(part.indptr)), color=style.BLUE, linewidths=0, zorder=3)
            shown = f"{size:,}" if size == len(points) else f"{len(points):,} of {size:,}"
            axes.set_title(f"{name}{', largest component' if name == 'knn' else ''}: {shown} accounts")
            axes.set_aspect("equal", adjustable="datalim")
            axes.set_axis_off()
    return figure


def cases(study: Study, candidate: StudyCandidate) -> Figure:
    """The best, median and worst account of the replication whose mean W1 is nearest the median one."""
    trials = by_configuration(study.trials)[candidate, study.protocol.focus]
    means = np.array([trial.errors["w1"].mean() for trial in trials])
    # Of an even number, the middle two are equally near, and rounding must not choose between them.
    trial = trials[int(np.abs(means - np.median(means)).round(12).argmin())]
    sample, draw = study.samples[trial.mask.sample - 1], _draw_amounts if study.protocol.log else _draw_shares
    with style.new_figure(1, 3, size=(7.2, 2.7), sharey=True) as (figure, panels):
        ranks = ("Best", "Median", "Worst")
        for axes, rank, case, predicted in zip(panels, ranks, trial.cases, trial.case_quantiles, strict=True):
            node = trial.nodes[case]
            draw(axes, study, sample, node, predicted)
            account = style.plain(sample.accounts[node].as_py(), 24)
            axes.set_title(f"{rank}: W1 = {trial.errors['w1'][case]:.3f}\n{account}")
        panels[0].set(ylabel="Amount" if sample.log else "Share of payments")
        title = f"{candidate.label}, {candidate.regime}, replication {trial.mask.replication}"
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, title=title)
        warn(figure, candidate.caution)
    return figure


def warn(figure: Figure, caution: str | None) -> None:
    """Put the caution on the figure itself, which travels without its caption."""
    if caution:
        figure.supxlabel(f"Caution: {caution}.", color=style.RED, fontsize=8.5)


def _draw_amounts(axes: Any, study: Study, sample: StudySample, node: int, predicted: FloatArray) -> None:
    axes.plot(GRID, np.exp(sample.quantiles[node]), color=style.INK, label="True")
    axes.plot(GRID, np.exp(predicted), color=style.SKY, label="Reconstructed")
    axes.set(yscale="log", xlim=(0, 1), xlabel="Percentile")
    axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    axes.yaxis.set_major_formatter("{x:,.12g}")


def _draw_shares(axes: Any, study: Study, sample: StudySample, node: int, predicted: FloatArray) -> None:
    names = study.class_names
    (shares,) = to_shares(predicted[None], len(names), tolerance=study.protocol.boundary_tolerance)
    places = np.arange(1, len(names) + 1)
    axes.bar(places - 0.19, sample.shares[node], 0.38, color=style.INK, label="True")
    axes.bar(places + 0.19, shares, 0.38, color=style.SKY, label="Reconstructed")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(False, axis="x")
    if len(names) <= _MOST_LABELS:
        axes.set_xticks(range(1, len(names) + 1), [style.plain(name, 8) for name in names], fontsize=8)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))

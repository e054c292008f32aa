"""The figures about a study's errors. Each draws the noise floor beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wassprop.report.study import style
from wassprop.report.study.figures import warn
from wassprop.study.protocol import LEARNED_GRAPHS, METRICS, PAYMENT_GRAPHS, SIMILARITY_GRAPHS
from wassprop.study.records import by_configuration
from wassprop.study.results import Study
from wassprop.study.summaries import Row, candidate_of

_GRAPHS = (*SIMILARITY_GRAPHS, LEARNED_GRAPHS[0], *PAYMENT_GRAPHS, LEARNED_GRAPHS[1])
FLOOR = {"color": style.INK, "linestyle": ":", "linewidth": 1.1, "label": "noise floor"}
_CONTROL = {"color": style.GRAY, "linestyle": "--", "linewidth": 1.1, "label": "no graph (control)"}
_MOST_MASKS = 25


def error_by_rate(study: Study, regime: str) -> Figure:
    rates = study.protocol.rates
    contenders = study.contenders(regime)
    with style.new_figure(1, 2, sharey=True) as (figure, panels):
        for axes, metric in zip(panels, METRICS, strict=True):
            for candidate in contenders:
                rows = [row for row in study.summary if candidate_of(row) == candidate]
                look = look_of(candidate.graph) | {"label": candidate.graph}
                axes.errorbar(rates, column(rows, metric), _whiskers(rows, metric), capsize=2, elinewidth=0.9, **look)
            control = [study.control(rate) for rate in rates]
            axes.plot(rates, column(control, metric), **_CONTROL)
            axes.plot(rates, column(control, f"{metric}_floor"), **FLOOR)
            axes.set(xticks=rates, xlabel="Accounts hidden", title=f"Mean {metric.upper()}")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panels[0].set(ylim=(0, None), ylabel=f"Error, in {study.protocol.unit}")
        _legend(figure, panels[0], f"{study.protocol.main_method}, {regime}")
        warn(figure, _caution(contenders))
    return figure


def methods(study: Study) -> Figure:
    rows = study.distinct(study.protocol.regimes[0])
    control = study.control(study.protocol.focus)
    with style.new_figure(1, 2, size=(7.2, 1.4 + 0.21 * len(rows)), sharey=True, sharex=True) as (figure, panels):
        for axes, metric in zip(panels, METRICS, strict=True):
            for place, row in enumerate(rows):
                look = look_of(row["graph"]) if candidate_of(row).uses_graph else {"color": style.GRAY, "marker": "o"}
                axes.errorbar([row[metric]], [place], xerr=_whiskers([row], metric), capsize=3, elinewidth=1, **look)
            axes.axvline(control[metric], **_CONTROL)
            axes.axvline(control[f"{metric}_floor"], **FLOOR)
            axes.set(xlabel=f"Mean {metric.upper()}, in {study.protocol.unit}")
        panels[0].set_yticks(range(len(rows)), [candidate_of(row).label for row in rows])
        panels[0].set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, None))
        _legend(figure, panels[0], _setting(study))
        warn(figure, _caution([candidate_of(row) for row in rows]))
    return figure


def error_boxes(study: Study) -> Figure:
    protocol, grouped = study.protocol, by_configuration(study.trials)
    control = study.control(protocol.focus)
    candidates = [*study.contenders(protocol.regimes[0]), candidate_of(control)]
    errors = [np.concatenate([trial.errors["w1"] for trial in grouped[each, protocol.focus]]) for each in candidates]
    with style.new_figure(size=(7.2, 3.2)) as (figure, axes):
        outliers = {"marker": ".", "markersize": 2.5, "markeredgewidth": 0, "markerfacecolor": style.GRAY}
        labels = [each.graph if each.uses_graph else "no graph" for each in candidates]
        drawn = axes.boxplot(
            errors, tick_labels=labels, patch_artist=True, flierprops=outliers, medianprops={"color": style.INK}
        )
        for box, flier, each in zip(drawn["boxes"], drawn["fliers"], candidates, strict=True):
            box.set_facecolor((look_of(each.graph)["color"] if each.uses_graph else style.GRAY, 0.55))
            # Outliers that coincide are drawn once, or a large study would store a million dots.
            heights = np.unique(np.round(flier.get_ydata(), 3))
            flier.set_data(np.resize(flier.get_xdata(), len(heights)), heights)
        axes.axhline(control["w1_floor"], **FLOOR)
        axes.set(ylabel=f"W1 of one hidden account, in {protocol.unit}")
        axes.grid(False, axis="x")
        _legend(figure, axes, f"{protocol.main_method}, {_setting(study)}")
        warn(figure, _caution(candidates))
    return figure


def hidden_groups(study: Study) -> Figure:
    """Error and coverage for each mask of whole groups."""
    protocol = study.protocol
    contenders, control = study.contenders(protocol.regimes[0]), candidate_of(study.control(protocol.focus))
    rows = {each: study.focus_replications(each)[:_MOST_MASKS] for each in [*contenders, control]}
    places = range(len(rows[control]))
    scores = [protocol.metric, "coverage"] if protocol.bounds else [protocol.metric]
    size = (7.2, 1.6 + 0.24 * len(places))
    with style.new_figure(1, len(scores), size=size, sharey=True, squeeze=False) as (figure, (panels,)):
        for axes, score in zip(panels, scores, strict=True):
            for each in contenders:
                axes.plot(column(rows[each], score), places, linestyle="", label=each.graph, **look_of(each.graph))
        for score, look, marker in ((protocol.metric, _CONTROL, "x"), (f"{protocol.metric}_floor", FLOOR, "|")):
            panels[0].plot(column(rows[control], score), places, **look | {"linestyle": "", "marker": marker})
        labels = [f"{style.plain(row['groups'], 34)}  ({row['hidden']:,})" for row in rows[control]]
        panels[0].set_yticks(places, labels, fontsize=7.5)
        panels[0].set(
            ylim=(len(places) - 0.4, -0.6), xlim=(0, None), xlabel=f"Mean {protocol.metric.upper()}, in {protocol.unit}"
        )
        for axes in panels[1:]:
            axes.axvline(protocol.model.confidence, color=style.INK, linewidth=0.8)
            axes.set(xlabel=f"Bound held (aim: {protocol.model.confidence:.0%})")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        _legend(figure, panels[0], f"{protocol.main_method}, {protocol.regimes[0]}")
        warn(figure, _caution(contenders))
    return figure


def look_of(graph: str) -> dict[str, Any]:
    """Each graph keeps its color and shape from figure to figure."""
    place = _GRAPHS.index(graph)
    return {"color": style.PALETTE[place], "marker": style.MARKERS[place]}


def column(rows: Sequence[Row], name: str) -> list[Any]:
    return [row[name] for row in rows]


def _whiskers(rows: Sequence[Row], metric: str) -> list[float]:
    return [0 if row[f"{metric}_high"] is None else row[f"{metric}_high"] - row[metric] for row in rows]


def _caution(candidates: Sequence[Any]) -> str | None:
    return next((candidate.caution for candidate in candidates if candidate.caution), None)


def _setting(study: Study) -> str:
    return f"{study.protocol.regimes[0]}, {study.hidden_share:.0%} hidden"


def _legend(figure: Figure, axes: Any, title: str) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, title=title)

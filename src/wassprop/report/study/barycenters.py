"""The entropic barycenter against the exact one: the figure, the table and the verdict."""

from collections import defaultdict

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from wassprop.report.page import Table
from wassprop.report.study import style
from wassprop.report.study.cells import Columns, interval_of, number_of, table_of, text_of
from wassprop.report.study.error_figures import look_of
from wassprop.report.study.figures import warn
from wassprop.study.joint import OURS, SAME_PEERS
from wassprop.study.protocol import METRICS
from wassprop.study.results import Study
from wassprop.study.summaries import Row


def by_strength(study: Study) -> Figure:
    strengths = study.protocol.strengths
    with style.new_figure(1, 3, size=(7.2, 3.0), sharex=True) as (figure, panels):
        for graph in dict.fromkeys(row["graph"] for row in study.barycenters):
            exact, _, *entropic = (row for row in study.barycenters if row["graph"] == graph)
            look = look_of(graph)
            for axes, name in zip(panels, (*METRICS, "seconds"), strict=True):
                axes.plot(strengths, [row[name] for row in entropic], label=f"sinkhorn on {graph}", **look)
                axes.axhline(exact[name], color=look["color"], linestyle="--", linewidth=1.1, label=f"exact on {graph}")
        for axes, title in zip(panels, ("Mean W1, in classes", "Mean W2, in classes", "CPU seconds"), strict=True):
            axes.set(title=title, xscale="log", xlabel="Regularization")
            axes.set_xticks(strengths, [f"{strength:g}" for strength in strengths])
            axes.xaxis.set_minor_locator(NullLocator())
        panels[2].set_yscale("log")
        panels[2].yaxis.set_major_formatter("{x:g}")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        warn(figure, next(filter(None, (row["caution"] for row in study.barycenters)), None))
    return figure


def _regularization(row: Row) -> str:
    return f"{row['regularization']:g}" if row["regularization"] else ""


def barycenter_table(study: Study) -> Table:
    columns: Columns = {"Graph": text_of("graph"), "Barycenter": text_of("barycenter"), "Strength": _regularization}
    for metric in METRICS:
        columns[metric.upper()] = number_of(metric, 3)
        columns[f"{metric.upper()} less exact"] = interval_of(f"{metric}_excess")
    columns |= {"Unconverged": number_of("unconverged"), "Seconds": number_of("seconds", 3)}
    return table_of(study.barycenters, columns, "Barycenters on one mask, with intervals over its accounts.")


def barycenter_verdict(study: Study) -> str:
    """Where an interval lies wholly below the exact barycenter's error."""

    def outcome(key: str, rival: str) -> str:
        wins = defaultdict(list)
        for row in study.barycenters:
            if row["regularization"] and (row[f"{key}_high"] or 0) < 0:
                wins[row["graph"]].append(_regularization(row))
        where = ", ".join(f"{graph} (at {', '.join(strengths)})" for graph, strengths in wins.items())
        return f"beats {rival} on {where}" if wins else f"nowhere beats {rival}"

    sentences = []
    for metric in METRICS:
        found = outcome(f"{metric}_excess", "the exact barycenter")
        sentences.append(f"In {metric.upper()}, Sinkhorn {found}.")
        if found.startswith("beats"):
            sentences.append(f"With that rounded to whole classes, Sinkhorn {outcome(f'{metric}_excess_whole', 'it')}.")
    return " ".join(sentences)


def joint_table(study: Study) -> Table:
    columns: Columns = {
        "Method": text_of("method"),
        "Graph": text_of("graph"),
        "Strength": _regularization,
        "W2": number_of("w2", 3),
        f"Less {OURS}": interval_of("w2_excess"),
        f"Less {SAME_PEERS}": interval_of("w2_excess_exact"),
    }
    caption = f"Joint histograms of class and {study.joint[0]['groups']} groups, on one mask."
    return table_of(study.joint, columns, caption)


def joint_verdict(study: Study) -> str:
    ours, best = study.joint[0], min((row for row in study.joint if row["regularization"]), key=lambda row: row["w2"])

    def against(key: str) -> str:
        return "beats" if (best[f"{key}_high"] or 0) < 0 else "loses to" if (best[f"{key}_low"] or 0) > 0 else "ties"

    return (
        f"On joint histograms, Sinkhorn at its best (W2 {best['w2']:.3f}) {against('w2_excess')} wassprop's joint "
        f"profile ({ours['w2']:.3f}), and {against('w2_excess_exact')} the exact margins from the same peers."
    )

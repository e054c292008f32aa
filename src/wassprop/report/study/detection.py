"""The figure and the tables of a detection study."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wassprop.report.page import Table
from wassprop.report.study import style
from wassprop.report.study.cells import Columns, interval_of, number_of, percent_of, text_of
from wassprop.study.detection import Detection
from wassprop.study.detection_rankings import RIVALS
from wassprop.study.detection_scores import ALERT_RATES

_COLORS = (style.BLUE, style.BLUE, style.RED, style.RED)
_POINTS = 300


def cases_found(detection: Detection) -> Figure:
    ranked, cases = detection.rows[0]["ranked"], detection.rows[0]["cases"]
    raised = np.geomspace(max(1, ranked / 20_000), ranked, _POINTS)
    with style.new_figure(size=(7.2, 3.8)) as (figure, axes):
        for (method, ranking), color in zip(detection.rankings.items(), _COLORS, strict=True):
            found = np.interp(raised, *ranking.curve(np.ones(ranked)))
            axes.plot(raised, found / cases, "-" if method in RIVALS else "--", color=color, label=method)
        axes.plot(raised, raised / ranked, ":", color=style.INK, linewidth=1.1, label="random order")
        for line, marker in zip(detection.lines, style.MARKERS, strict=False):
            look = {"color": style.BLUE, "markerfacecolor": "white", "label": f"--alert-rate {line['alert_rate']:g}"}
            axes.plot(line["alerts"], line["recall"], marker, **look)
        axes.set(xscale="log", xlim=(raised[0], ranked), ylim=(-0.05, 1.06), ylabel=f"Cases found, of {cases:,}")
        axes.set(xlabel=f"Alerts raised, among {ranked:,} {detection.unit}s")
        axes.xaxis.set_major_formatter(style.short_numbers())
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(loc="outside upper center", ncols=5, columnspacing=1.2)
    return figure


_PRECISION: Columns = {
    "Ranking": text_of("method"),
    "Average precision": number_of("average_precision", 3),
    "Interval": interval_of("average_precision"),
}


def ranking_table(detection: Detection) -> Table:
    recalls = {f"Top {100 * rate:g}%": percent_of(f"recall_at_{rate:g}", 0) for rate in ALERT_RATES[1::3]}
    caption = (
        f"Detection, with the share of the cases found among the top {detection.unit}s. "
        f"A random order has an average precision of {detection.rows[0]['random']:.3f}."
    )
    return Table.of(detection.rows, _PRECISION | recalls, caption)


def masked_table(detection: Detection) -> Table:
    gain = {"Gain from wassprop": number_of("gain", 3), "Its interval": interval_of("gain")}
    cases = detection.masked[0]["cases"] if detection.masked else 0
    caption = f"The accounts of the mask alone, which have {cases:,} of the cases."
    return Table.of(detection.masked, {"Their amounts": text_of("amounts")} | _PRECISION | gain, caption)


def line_table(detection: Detection) -> Table:
    columns: Columns = {
        "--alert-rate": lambda row: f"{row['alert_rate']:g}",
        "Alerts": number_of("alerts"),
        "Expected": number_of("expected"),
        "Cases above the line": number_of("found"),
        "Cases below it": number_of("missed"),
        "Precision": percent_of("precision"),
        "Recall": percent_of("recall"),
    }
    return Table.of(detection.lines, columns, "What predict would have raised among the labeled payments.")

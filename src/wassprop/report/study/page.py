"""A study's figures as files, and its report as one page."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from wassprop.report.page import render
from wassprop.report.study import backtest, barycenters, detection, error_figures, figures, style, tables
from wassprop.study.checks import Check
from wassprop.study.detection_verdict import verdict
from wassprop.study.findings import cautions, headline
from wassprop.study.results import Study
from wassprop.study.summaries import sample_description


@dataclass(frozen=True)
class SavedFigure:
    name: str
    caption: str
    files: dict[str, bytes]

    @property
    def source(self) -> str:
        """The `src` of an image. The PNG is drawn already, and a third format would cost half as much again."""
        return "data:image/png;base64," + base64.b64encode(self.files[f"{self.name}.png"]).decode("ascii")


def draw_charts(study: Study) -> list[SavedFigure]:
    charts = []
    for name, figure, caption in _figures(study):
        # Text is measured at the figure's own resolution, and long labels would be clipped at a higher one.
        figure.set_dpi(style.DPI)
        charts.append(
            SavedFigure(name, caption, {f"{name}.{kind}": style.to_bytes(figure, kind) for kind in ("png", "pdf")})
        )
    return charts


def study_page(
    study: Study, charts: Sequence[SavedFigure], checks: Sequence[Check], notes: Sequence[str], data: dict[str, Any]
) -> str:
    return render(
        "study.html",
        study=study,
        protocol=study.protocol,
        settings=study.protocol.record(),
        tables=tables,
        backtest=backtest,
        barycenters=barycenters,
        detection=detection,
        verdict=verdict(study.detection) if study.detection else [],
        charts={chart.name: chart for chart in charts},
        checks=checks,
        cautions=cautions(study, checks),
        headline=headline(study),
        sample=sample_description(study.samples[0]),
        notes=notes,
        data=data,
    )


def _figures(study: Study) -> Iterator[tuple[str, Figure, str]]:
    protocol, first = study.protocol, study.protocol.regimes[0]
    intervals = f"{1 - protocol.alpha:.0%} intervals"
    yield "profiles", figures.profiles(study), "Profiles of the busiest accounts in the sample."
    if study.drawn_graphs:
        caption = f"Graphs of the {first} regime. The layout is force-directed; size follows the square root of degree."
        yield "networks", figures.networks(study), caption
    yield "methods", error_figures.methods(study), f"Mean error of each method, with {intervals}."
    for regime in protocol.regimes if len(protocol.rates) > 1 else ():
        caption = f"Mean error against the share of accounts hidden, regime {regime}, with {intervals}."
        yield f"error_by_rate_{regime}", error_figures.error_by_rate(study, regime), caption
    yield "error_boxes", error_figures.error_boxes(study), "Errors of single accounts, pooled over the masks."
    for candidate in study.contenders(first):
        best = ", the best graph" if candidate.graph == study.best(first, protocol.focus)["graph"] else ""
        caption = f"Three accounts on {candidate.graph}{best}, from the replication nearest the median W1."
        yield f"cases_{candidate.graph}", figures.cases(study, candidate), caption
    if study.masks[0].label is not None:
        yield "hidden_groups", error_figures.hidden_groups(study), "Each mask, with the accounts that it hides."
    if study.barycenters:
        yield "sinkhorn", barycenters.by_strength(study), "Both barycenters, from the same weights on one mask."
    if study.detection:
        yield "detection", detection.cases_found(study.detection), "Cases found against alerts raised."
    if study.backtest:
        caption = "Each point is the period that follows its date."
        yield "backtest", backtest.profiles(study.backtest, protocol), caption
        yield "backtest_payments", backtest.forecasts(study.backtest.payments, "payments", protocol), caption
        if study.backtest.totals:
            yield "backtest_totals", backtest.forecasts(study.backtest.totals, "totals", protocol), caption

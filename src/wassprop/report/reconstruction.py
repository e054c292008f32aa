"""report.html of `reconstruct`, as a function of the content of run.json alone."""

from dataclasses import replace

from wassprop.report import figures
from wassprop.report.forecasts import MoneyFindings
from wassprop.report.page import Bar, Table, render
from wassprop.report.summary import Findings, Record, ValidationTrial, error_bar
from wassprop.spelling import money, number, percent


def reconstruction_page(record: Record) -> str:
    findings = Findings(record)
    main, relevant = next(iter(findings.trials), None), findings.relevant
    calibrated = {trial.label: trial.score["calibration"] for trial in relevant if trial.score["calibration"]}
    return render(
        "reconstruction.html",
        record=record,
        findings=findings,
        main=main,
        money=MoneyFindings(record),
        headlines=_headlines(findings),
        examples=main and figures.examples(main.score["examples"], log=record["settings"]["scale"] == "log"),
        percentiles=_percentiles(relevant, findings.currency),
        candidates=_candidates(relevant),
        signal=_signal(record["validation"]["signal"]),
        calibration=calibrated and figures.calibration(calibrated),
        by_activity=_slices(relevant, "by_activity", "Activity"),
        by_segment=_slices(relevant, "by_segment", "Segment"),
        kinds=_kinds(findings.trials),
        deviations=_deviations(record["deviations"], main),
        reconciliation=_reconciliation(record["reconciliation"]),
        cuts=_cuts(record["cuts"]),
        settings=[(name, _spelled(value)) for name, value in _options(record).items()],
    )


def _headlines(findings: Findings) -> list[tuple[str, str]]:
    headlines = [(number(findings.filled), f"of {findings.total:,} profiles filled in from peers")]
    for trial in findings.trials[:1]:
        baseline = number(trial.overall["baseline_error"], 2)
        beside = "with no graph" if trial.score["graph"] == "none" else f"against {baseline} with no graph"
        headlines.append((number(trial.overall["error"], 2), f"mean error in {findings.unit}, {beside}"))
        if trial.limit:
            factor = number(trial.limit["typical_factor"], 1)
            headlines.append((f"\N{MULTIPLICATION SIGN}{factor}", f"typical miss of a {trial.limit['name']} in money"))
    return [*headlines, (number(sum(findings.record["not_reliable"].values())), "marked as not reliable")]


def _grouped(trials: list[ValidationTrial], part: str) -> tuple[list[Record], dict[int, str]]:
    """One list of each trial's score, joined, and the heading that goes above the first row of each."""
    rows: list[Record] = []
    headings = {}
    for trial in trials:
        headings[len(rows)] = f"Accounts with {trial.label}"
        rows += trial.score[part]
    return rows, headings


def _percentiles(trials: list[ValidationTrial], currency: str) -> Table:
    columns = {
        "Level": lambda row: row["name"],
        "Typical forecast": lambda row: money(row["typical_amount"]),
        "Typical miss": lambda row: money(row["typical_miss"]),
        "As a factor": lambda row: number(row["typical_factor"], 1),
        "Payments above": lambda row: percent(row["above"], 1),
        "Interval held": lambda row: percent(row["interval_held"]),
    }
    caption = "Typical is the median over the accounts tried. A p95 should have 5% of payments above it."
    caption += f" Amounts are in {currency}." if currency else ""
    rows, headings = _grouped(trials, "percentiles")
    return replace(Table.of(rows, columns, caption), headings=headings)


def _candidates(trials: list[ValidationTrial]) -> Table:
    rows, headings = _grouped([trial for trial in trials if len(trial.score["candidates"]) > 1], "candidates")
    longest = max((row["error"] for row in rows), default=0) or 1
    columns = {
        "Graph": lambda row: row["label"] + (" (chosen)" if row["chosen"] else ""),
        "Mean W2": lambda row: Bar(number(row["error"], 3), row["error"] / longest, muted=not row["chosen"]),
        "Clearly beat none": lambda row: "" if row["label"] == "none" else "yes" if row["found"] else "no",
    }
    chosen = tuple(index for index, row in enumerate(rows) if row["chosen"])
    return replace(Table.of(rows, columns), highlight=chosen, headings=headings)


def _signal(signal: dict[str, float]) -> Table:
    longest = max([*signal.values(), 1e-9])
    rows = [[group, Bar(percent(share), share / longest)] for group, share in signal.items()]
    caption = "The share of the variance between profiles that each group explains alone."
    caption += " Groups overlap, so the shares do not add up."
    # A lone group has nothing to be compared with.
    return Table(["Group of features", "Explains alone"], rows if len(rows) > 1 else [], caption)


def _slices(trials: list[ValidationTrial], part: str, title: str) -> Table:
    rows, headings = _grouped(trials, part)
    longest = max((max(row["error"], row["baseline_error"]) for row in rows), default=0)
    columns = {
        title: lambda row: row["label"],
        "Tried": lambda row: number(row["accounts"]),
        "Error": lambda row: error_bar(row["error"], longest),
        "No graph": lambda row: error_bar(row["baseline_error"], longest, muted=True),
        "Bound held": lambda row: percent(row["bound_held"]),
    }
    return replace(Table.of(rows, columns), headings=headings)


def _kinds(trials: list[ValidationTrial]) -> Table:
    def resemblance(trial: ValidationTrial) -> str:
        if trial.score["resemblance_auc"] is None:
            return "too few to tell" if trial.profiles else "none in this input"
        return "yes, so the error is weighted" if trial.score["weighted"] else "not clearly"

    columns = {
        "Accounts with": lambda trial: trial.label,
        "Unlike the observed?": resemblance,
        "AUC": lambda trial: number(trial.score["resemblance_auc"], 2),
        "Error": lambda trial: number(trial.overall["error"], 3),
        "95% margin": lambda trial: number(trial.score["error_margin"], 3),
        "No graph": lambda trial: number(trial.overall["baseline_error"], 3),
    }
    return Table.of(trials, columns)


def _deviations(rows: list[Record], main: ValidationTrial | None) -> Table:
    longest = max((row["deviation"] for row in rows), default=0)
    names = dict.fromkeys([main.score["percentiles"][0]["name"], main.limit["name"]] if main and main.limit else [])
    columns = {
        "Account": lambda row: row["account"],
        "Deviation": lambda row: error_bar(row["deviation"], longest),
        "Pays": lambda row: row["deviation_direction"],
        "Currency": lambda row: row.get("currency", ""),
        "Amounts": lambda row: number(row["n_amounts"]),
        **{name: lambda row, name=name: money(row[name]) for name in names},
    }
    return Table.of(rows, columns)


def _reconciliation(counts: Record) -> Table:
    rows = {"Rows read": counts["read"], "Used": counts["used"], "With a hidden amount": counts["hidden"]}
    rows |= {f"Excluded: {reason}": count for reason, count in counts["excluded"].items()} or {"Excluded": 0}
    return Table(["", "Rows"], [list(row) for row in rows.items()] if counts["read"] else [], highlight=(0,))


def _cuts(cuts: dict[str, list[float]]) -> list[tuple[str, str]]:
    return [(currency or "All amounts", " | ".join(map(money, ends))) for currency, ends in cuts.items()]


def _options(record: Record) -> Record:
    options = record["settings"] | record["reading"]
    return {f"--{name.replace('_', '-')}": value for name, value in options.items() if value not in (None, [], ())}


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={_spelled(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelled, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

"""A study's tables as text, for the report and the terminal."""

from wassprop.report.page import Table
from wassprop.report.study.cells import Columns, interval_of, number_of, percent_of, table_of, text_of
from wassprop.spelling import number
from wassprop.study.protocol import METRICS
from wassprop.study.results import Study
from wassprop.study.summaries import Row, candidate_of

_MOST_ROWS = 40


def _label(row: Row) -> str:
    return candidate_of(row).label


def _error_columns(study: Study) -> Columns:
    metric, other = sorted(METRICS, key=lambda name: name != study.protocol.metric)
    interval = f"{1 - study.protocol.alpha:.0%} interval"
    return {metric.upper(): number_of(metric, 3), interval: interval_of(metric), other.upper(): number_of(other, 3)}


def result_table(study: Study, regime: str) -> Table:
    protocol, metric = study.protocol, study.protocol.metric
    columns = {
        "Method": _label,
        **_error_columns(study),
        "Gain": percent_of(f"{metric}_gain"),
        "Fallbacks": number_of("fallbacks"),
        "Bound held": percent_of("coverage"),
        "Reliable": percent_of("reliable"),
        "Held if reliable": percent_of("reliable_coverage"),
    }
    floor = study.control(protocol.focus)[f"{metric}_floor"]
    caption = f"Regime {regime}, rate {protocol.focus * 100:g}%, errors in {protocol.unit}. "
    caption += f"Gain is over no graph; the noise floor is {floor:.3f}."
    return table_of(study.distinct(regime), columns, caption)


def rate_table(study: Study, regime: str) -> Table:
    protocol, contenders = study.protocol, study.contenders(regime)
    columns = {
        "Rate": percent_of("rate", 0),
        "Graph": lambda row: row["graph"] + (" (best)" if row is study.best(regime, row["rate"]) else ""),
        **_error_columns(study),
        "Median": number_of("w1_median", 3),
        "75%": number_of("w1_q75", 3),
        "95%": number_of("w1_p95", 3),
        "Max": number_of("w1_max", 3),
        "Sweeps": number_of("sweeps", 1),
    }
    rows = sorted((row for row in study.summary if candidate_of(row) in contenders), key=lambda row: row["rate"])
    caption = f"{protocol.main_method}, regime {regime}. From the median on, the columns are W1 of single accounts."
    return table_of(rows, columns, caption)


def gain_table(study: Study) -> Table:
    protocol = study.protocol
    columns = {
        "Regime": text_of("regime"),
        "Graph": text_of("graph"),
        "From the geometry": percent_of("from_geometry"),
        "From the graph": percent_of("from_graph"),
        "Together": percent_of("total"),
        "Over the control": percent_of("over_control"),
        "Over euclidean-harmonic": percent_of("over_euclidean"),
        f"Over {protocol.regimes[0]}": percent_of("over_first_regime"),
    }
    rows = [row for row in study.gains if (row["rate"], row["metric"]) == (protocol.focus, protocol.metric)]
    return table_of(
        rows, columns, f"Reductions of mean {protocol.metric.upper()} at the rate {protocol.focus * 100:g}%."
    )


def comparison_tables(study: Study) -> list[Table]:
    protocol = study.protocol
    captions = {
        "learned": "Learned graphs against every other candidate.",
        "graphs": f"Graphs, with {protocol.main_method}.",
        "control": "Each method against the control.",
        "methods": "Methods, on each graph.",
    }
    columns: Columns = {
        "Regime": text_of("regime_b"),
        "Graph": lambda row: row["graph_a"] if row["family"] in ("methods", "control") else "",
        "A": lambda row: row["graph_a" if row["family"] == "graphs" else "method_a"],
        "B": _rival,
        "A \N{MINUS SIGN} B": number_of("difference", 4),
        "Interval": interval_of("difference", 4),
        "Holm p": lambda row: "<0.001" if row["p_holm"] < 0.001 else number(row["p_holm"], 3),
    }
    rows = [row for row in study.comparisons if (row["rate"], row["metric"]) == (protocol.focus, protocol.metric)]
    families = {family: [row for row in rows if row["family"] == family] for family in captions}
    return [table_of(found, columns, captions[family]) for family, found in families.items() if found]


def _rival(row: Row) -> str:
    if row["family"] == "learned":
        return _label({key: row[f"{key}_b"] for key in ("regime", "graph", "method")})
    return row["graph_b" if row["family"] == "graphs" else "method_b"]


def group_table(study: Study) -> Table:
    protocol = study.protocol
    candidate = study.contenders(protocol.regimes[0])[0]
    control = study.focus_replications(candidate_of(study.control(protocol.focus)))
    rows = [
        row | {"control": without[protocol.metric]}
        for row, without in zip(study.focus_replications(candidate), control, strict=True)
    ]
    columns = {
        "Hidden": text_of("groups"),
        "Accounts": number_of("hidden"),
        protocol.metric.upper(): number_of(protocol.metric, 3),
        "No graph": number_of("control", 3),
        "Noise floor": number_of(f"{protocol.metric}_floor", 3),
        "Fallbacks": number_of("fallbacks"),
        "Bound held": percent_of("coverage", 0),
        "Reliable": percent_of("reliable", 0),
        "Held if reliable": percent_of("reliable_coverage", 0),
    }
    return table_of(rows[:_MOST_ROWS], columns, f"{candidate.label}, mask by mask; replications.csv has them all.")


def graph_table(study: Study) -> Table:
    columns = {
        "Regime": text_of("regime"),
        "Graph": text_of("graph"),
        "Edges": number_of("edges"),
        "Density": number_of("density", 4),
        "Components": number_of("components"),
        "Largest": number_of("largest_component"),
        "Mean degree": number_of("mean_degree", 1),
        "Weighted": number_of("mean_weighted_degree", 1),
        "Clustering": number_of("clustering", 3),
        "Diameter": number_of("diameter"),
        "Mean path": number_of("mean_path_length", 1),
    }
    rows = [row for row in study.graphs if row["sample"] == 1]
    return table_of(rows, columns, "The graphs of the first sample." if len(study.samples) > 1 else "")


def audit_table(study: Study) -> Table:
    columns = {
        "Regime": text_of("regime"),
        "Method": _label,
        "Predictions changed": lambda row: f"{row['changed']:,} of {row['hidden']:,}",
        "Mean W2 moved": number_of("w2_moved", 3),
        "Verdict": lambda row: (row["caution"] or "LEAK") if row["changed"] else "unchanged",
    }
    contenders = [each for regime in study.protocol.regimes for each in study.contenders(regime)]
    rows = [row for row in study.audit if candidate_of(row) in contenders]
    return table_of(rows, columns, "The rerun; audit.csv has every method.")

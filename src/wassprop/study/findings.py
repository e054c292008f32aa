"""What a study found, in the sentences that the report and the terminal share."""

from collections.abc import Sequence

from wassprop.study.checks import Check
from wassprop.study.coverage import falls_short
from wassprop.study.regimes import REGIMES, Origin
from wassprop.study.results import Study
from wassprop.study.summaries import candidate_of

_MASK_WORDING = {
    "random": "at random",
    "nested": "at random, each rate containing the last",
    "group": "a whole group at a time",
    "activity": "the quietest first",
    "component": "a whole graph component at a time",
    "amount": "large payers more often",
}


def headline(study: Study) -> str:
    """The best graph of the first regime at the focus rate, against the control."""
    protocol, metric = study.protocol, study.protocol.metric
    best, control = study.best(protocol.regimes[0], protocol.focus), study.control(protocol.focus)
    gain = best[f"{metric}_gain"] or 0.0
    against = f"{abs(gain):.0%} {'below' if gain > 0 else 'above'}" if abs(gain) > 0.005 else "level with"
    regime = "" if candidate_of(best).learned else f" ({best['regime']})"
    unit = f" in {protocol.unit}" if protocol.log else ""
    return (
        f"With {study.hidden_share:.0%} of {len(study.samples[0]):,} accounts hidden, "
        f"{_MASK_WORDING[protocol.mask_kind]}, the best graph is {best['graph']}{regime}: "
        f"mean {metric.upper()} {best[metric]:.3f}{unit}, {against} "
        f"the {control[metric]:.3f} of no graph. The noise floor is {best[f'{metric}_floor']:.3f}."
    )


def cautions(study: Study, checks: Sequence[Check]) -> list[str]:
    """What a reader must know before any error: failed checks, leaks, and bounds that did not hold."""
    protocol = study.protocol
    found = [f"The check {check.check} failed: {check.detail}." for check in checks if not check.passed]
    found += [
        f"Leak: scrambling the hidden amounts changed {row['changed']:,} predictions of {candidate_of(row).label}."
        for row in study.audit
        if row["changed"] and not row["caution"]
    ]
    for regime in protocol.regimes:
        if REGIMES[regime] is Origin.TARGET:
            found.append(
                f"The {regime} graphs are built from the target: a hidden account's own class shares choose its "
                "peers. Their errors are optimistic, and say nothing about accounts whose amounts are unknown."
            )
        elif REGIMES[regime] is Origin.OWN_AMOUNTS:
            found.append(
                f"The {regime} graphs read the total, mean, median and spread of a hidden account's own amounts. "
                "Their errors hold only where those summaries really are known."
            )
    found += [
        f'The attribute "{row["attribute"]}" alone removes {row["gain"]:.0%} of the error, where the '
        f"account's own mean amount removes {row['gain_of_mean_amount']:.0%}. "
        "Check that it is not made from the amounts."
        for row in study.attributes
        if row["suspicious"]
    ]
    return found + _short_coverage(study)


def _short_coverage(study: Study) -> list[str]:
    """Where the bound held too rarely: over all masks, and for the first contender in each hidden group."""
    protocol, short = study.protocol, []
    contenders = study.contenders(protocol.regimes[0])
    rows = [row for row in study.distinct(protocol.regimes[0]) if candidate_of(row) in contenders]
    rows += [row for row in study.focus_replications(contenders[0]) if row["groups"]]
    for row in rows:
        marked = row["reliable"] is not None
        held = row["reliable_coverage"] if marked else row["coverage"]
        count = round(row["hidden"] * row["reliable"]) if marked else row["hidden"]
        if falls_short(held, count, protocol.model.confidence, looks=len(rows)):
            where = f" with {row['groups']} hidden" if row.get("groups") else ""
            short.append(f"{held:.0%} of {count:,} {'reliable ' if marked else ''}accounts on {row['graph']}{where}")
    return (
        [f"The error bound aims at {protocol.model.confidence:.0%}, but held for {'; '.join(short)}."] if short else []
    )

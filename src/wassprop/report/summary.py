"""A run in plain words, from the content of run.json. The terminal and the report share these sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wassprop.report.page import Bar, Table
from wassprop.spelling import counted, money, number, percent
from wassprop.study.coverage import falls_short

Record = dict[str, Any]

_KINDS = {"blank": "withheld amounts", "short": "a short history", "new": "no transactions"}
_EMPTY = "empty"
_MOST_NOTES = 4
_NAMED_ATTRIBUTES = 12
_FEW_ACCOUNTS = 30
TOO_OFTEN = 1.5
"""A percentile is too low if it is exceeded this many times as often as it should be."""


@dataclass(frozen=True)
class ValidationTrial:
    """One kind of account: how many profiles of the input are of that kind, and its score on held-out accounts."""

    label: str
    profiles: int
    score: Record

    @property
    def overall(self) -> Record:
        return self.score["overall"]

    @property
    def gain(self) -> float:
        """The share of no graph's error that the graph removed."""
        return 1 - self.overall["error"] / self.overall["baseline_error"] if self.overall["baseline_error"] else 0.0

    @property
    def limit(self) -> Record | None:
        """The score of the percentile nearest to p95, which is the one that limits are usually set at."""
        measured = [score for score in self.score["percentiles"] if score["typical_factor"] is not None]
        return min(measured, key=lambda score: abs(score["expected_above"] - 0.05), default=None)


@dataclass(frozen=True)
class Summary:
    """What can be said of any run. `predict` has no more; `Findings` adds what validation found."""

    record: Record

    @property
    def settings(self) -> Record:
        return self.record["settings"]

    @property
    def total(self) -> int:
        return sum(self.record["profiles"].values())

    @property
    def filled(self) -> int:
        return self.total - self.record["profiles"]["observed"]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each role and the columns that were read for it."""
        roles = self.record["roles"].items()
        pairs = [(role, (", " if role == "context" else " + ").join(names)) for role, names in roles]
        lists = {"shares": self.settings["shares"], "attributes": self.record["attributes"]}
        lists["attributes"] = [name for name in lists["attributes"] if name not in lists["shares"]]
        if (more := len(lists["attributes"]) - _NAMED_ATTRIBUTES) > 1:
            lists["attributes"][_NAMED_ATTRIBUTES:] = [f"and {more:,} more"]
        return pairs + [(label, ", ".join(names)) for label, names in lists.items() if names]

    @property
    def rows(self) -> str:
        counts = self.record["reconciliation"]
        if not counts["read"]:
            return f"Read {counted(self.total, 'account')} and no transactions."
        excluded = counts["excluded"]
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items())
        return (
            f"Read {counted(counts['read'], 'row')} = {counts['used']:,} used + {counts['hidden']:,} with a hidden "
            f"amount + {sum(excluded.values()):,} excluded{f' ({reasons})' if reasons else ''}."
        )

    @property
    def unused(self) -> list[str]:
        """One sentence, or none: the columns that play no part and whose few values may mark rows to leave out."""
        columns = [
            f"{name} ({', '.join(f'{value or _EMPTY}: {count:,}' for value, count in values.items())})"
            for name, values in self.record["unused"].items()
        ]
        advice = "If a value marks rows that are not payments, leave them out with --where COLUMN!=VALUE."
        return [f"Unused columns with few values: {'; '.join(columns)}. {advice}"] if columns else []

    @property
    def notes(self) -> list[str]:
        return [*self.record["notes"], *self.unused]

    @property
    def unlisted(self) -> list[str]:
        """One sentence, or none unless the accounts file leaves out accounts that pay."""
        count = self.record["reconciliation"]["accounts_without_attributes"]
        if not count:
            return []
        return [f"The accounts file lacks {counted(count, 'account')} with transactions, so those have no attributes."]

    @property
    def profiles(self) -> str:
        least = counted(self.settings["min_amounts"], "amount")
        meanings = {
            "observed": "with their own histogram" if self.settings["shares"] else f"from at least {least}",
            "blended": "from fewer amounts and their peers",
            "reconstructed": "from peers alone",
            "fallback": "with no peer in reach",
        }
        sources = [f"{n:,} {source} {meanings[source]}" for source, n in self.record["profiles"].items() if n]
        each = ", one for each account and currency" if len(self.record["cuts"]) > 1 else ""
        return f"Made {counted(self.total, 'profile')}{each}: {', '.join(sources)}."

    @property
    def unreliable(self) -> list[str]:
        """One sentence, or none where every profile is reliable."""
        reasons = self.record["not_reliable"]
        if not reasons:
            return []
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        count = sum(reasons.values())
        verb = "is" if count == 1 else "are"
        return [f"{count:,} of {counted(self.total, 'profile')} {verb} marked as not reliable ({listed})."]


@dataclass(frozen=True)
class Findings(Summary):
    """How wrong a reconstruction is likely to be, and what not to trust."""

    @cached_property
    def trials(self) -> list[ValidationTrial]:
        """Every kind that was tried, the commonest in the input first."""
        counts, scores = self.record["estimated"], self.record["validation"]["kinds"]
        labels = _KINDS | ({"new": "no histogram"} if self.settings["shares"] else {})
        trials = [ValidationTrial(labels[kind], counts.get(kind, 0), score) for kind, score in scores.items()]
        return sorted(trials, key=lambda trial: -trial.profiles)

    @property
    def relevant(self) -> list[ValidationTrial]:
        """The kinds that the input holds. Where it holds none, the first stands for what a gap would cost."""
        return [trial for trial in self.trials if trial.profiles] or self.trials[:1]

    @property
    def unit(self) -> str:
        return "log amounts" if self.settings["scale"] == "log" else "classes"

    @property
    def currency(self) -> str:
        """The currency with the most amounts, in which errors in money are given."""
        return next(iter(self.record["cuts"]), "")

    @property
    def verdict(self) -> str:
        """Whether the graph beat no graph, for the commonest kind."""
        if not self.trials:
            return "The error could not be measured, because there are too few observed accounts to try."
        trial, asked = self.trials[0], self.settings["graph"]
        graph, accounts = trial.score["graph_name"], f"accounts with {trial.label}"
        error, baseline = (number(trial.overall[name], 2) for name in ("error", "baseline_error"))
        if graph == "none":
            cause = (
                "No graph was used, as asked"
                if asked == "none"
                else f"No graph could be tried for {accounts}"
                if len(trial.score["candidates"]) < 2
                else f"Nothing was found for {accounts}: no graph clearly beat using none"
            )
            return f"{cause}. All peers lend alike, and the mean error (W2) is {error} in {self.unit}."
        errors = f"the mean error (W2) is {error} in {self.unit}, against {baseline} with no graph"
        clear = any(candidate["found"] for candidate in trial.score["candidates"] if candidate["chosen"])
        if clear and trial.gain >= 0.005:
            return f"The {graph} graph beat no graph by {percent(trial.gain)}: for {accounts} {errors}."
        nothing = "" if trial.score["found"] or not trial.score["candidates"] else "Nothing was found. "
        return f"{nothing}The {graph} graph did not clearly beat no graph: for {accounts} {errors}."

    @property
    def yardstick(self) -> str:
        """What an error of a given size means."""
        if self.settings["scale"] == "log":
            return "An error of 0.7 would typically put a payment at twice or half its size."
        return "Payments are sorted by size into classes, and an error of 1 would typically put one a whole class off."

    @property
    def in_money(self) -> str:
        """Each relevant kind's error as an amount. Empty where there are no amounts."""
        return " ".join(self._in_money(trial, trial.limit) for trial in self.relevant if trial.limit)

    def _in_money(self, trial: ValidationTrial, score: Record) -> str:
        tried = trial.overall["accounts"]
        few = f", judged by only {tried}" if tried < _FEW_ACCOUNTS else ""
        name, miss = score["name"], f"within a factor of {number(score['typical_factor'], 1)} of the truth"
        if score["typical_amount"] is not None:
            amount = f"{money(score['typical_amount'])} {self.currency}".strip()
            miss += f" (a typical {name} of {amount}, a typical miss of {money(score['typical_miss'])})"
        return (
            f"In money, for accounts with {trial.label}{few}, half of the {name} forecasts were {miss}, and "
            f"{percent(score['above'], 1)} of an account's payments exceeded its {name} on average, where "
            f"{percent(score['expected_above'], 1)} should."
        )

    @property
    def errors(self) -> Table:
        """The error of each kind that the input holds, beside that of no graph."""
        longest = max((max(t.overall["error"], t.overall["baseline_error"]) for t in self.relevant), default=0)
        columns = {
            "Accounts with": lambda trial: trial.label,
            "Profiles": lambda trial: number(trial.profiles),
            "Error": lambda trial: error_bar(trial.overall["error"], longest),
            "No graph": lambda trial: error_bar(trial.overall["baseline_error"], longest, muted=True),
            "Bound held": lambda trial: percent(trial.overall["bound_held"]),
        }
        tried = counted(self.trials[0].overall["accounts"] if self.trials else 0, "observed account")
        caption = f"Mean W2 in {self.unit}, measured by hiding {tried} and comparing the estimates with the truth."
        widened = [
            f"For accounts with {trial.label} the bound held too seldom, and was made at least "
            f"{number(max(factor, 1.01), 2)} times as wide."
            for trial in self.relevant
            if (factor := trial.score["widened"]) > 1
        ]
        return Table.of(self.relevant, columns, " ".join([caption, *widened]))

    @property
    def cautions(self) -> list[str]:
        notes = self.record["validation"]["notes"]
        cautions = [*self.record["cautions"], *self.unreliable, *self.unlisted, *notes[:_MOST_NOTES]]
        if len(notes) > _MOST_NOTES:
            cautions.append(f"See the end of the report for {counted(len(notes) - _MOST_NOTES, 'more such note')}.")
        if self.trials and (tried := self.trials[0].overall["accounts"]) < _FEW_ACCOUNTS:
            cautions.append(f"The error was measured on only {counted(tried, 'account')}, so it is rough.")
        if unlike := [trial.label for trial in self.relevant if trial.score["weighted"]]:
            cautions.append(
                f"Accounts with {' or '.join(unlike)} differ from the observed ones. Their error is weighted toward "
                "the observed accounts most like them, and may still be too low."
            )
        failures = (check(trial) for trial in self.relevant for check in (self._short_bound, _low_limit))
        return cautions + list(filter(None, failures))

    def _short_bound(self, trial: ValidationTrial) -> str:
        """Where a bound held clearly less often than it should in a segment. One that failed overall was widened."""
        aim, segments = self.settings["confidence"], trial.score["by_segment"]
        # Unequal weights leave about as much noise as half as many accounts would.
        worth = 0.5 if trial.score["weighted"] else 1
        held = ", ".join(
            f'{percent(part["bound_held"])} in segment "{part["label"]}"'
            for part in segments
            if falls_short(part["bound_held"], worth * part["accounts"], aim, looks=len(segments))
        )
        promise = f"The error bound should hold for {percent(aim)} of accounts with {trial.label}"
        return f"{promise}, but held for {held}." if held else ""


def _low_limit(trial: ValidationTrial) -> str:
    """Where enough accounts were tried, and their limit was exceeded half as often again as it should be."""
    score = trial.limit
    if not score or trial.overall["accounts"] < _FEW_ACCOUNTS or score["above"] < TOO_OFTEN * score["expected_above"]:
        return ""
    above = percent(score["above"], 1)
    return f"For accounts with {trial.label}, {score['name']} is too low: {above} of payments exceeded it."


def error_bar(error: float, longest: float, *, muted: bool = False) -> Bar:
    return Bar(number(error, 2), error / (longest or 1), muted)

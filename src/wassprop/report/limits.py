"""The limits of a reconstruction for the person who owns them: how high they are, and how they held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from wassprop.limits.inputs import ESTABLISHED
from wassprop.report.cautions import Caution, in_order
from wassprop.report.page import Beside, Cell, Table
from wassprop.report.summary import Record, Summary
from wassprop.spelling import ABSENT, counted, money, number, percent

TOO_OFTEN = 1.5
"""A percentile is too low if it is exceeded this many times as often as it should be."""

FEW_ACCOUNTS = 30

_KINDS = {
    "established": f"{ESTABLISHED} amounts or more",
    "short": f"1 to {ESTABLISHED - 1} amounts",
    "blank": "hidden amounts only",
    "new": "no payments",
}


@dataclass(frozen=True)
class LimitTrial:
    """One kind of account: its limits in this input, and how such limits held on accounts that were held out."""

    label: str
    accounts: int
    median: float | None
    score: Record  # empty if none could be tried

    @property
    def rough(self) -> bool:
        return self.score.get("accounts", 0) < FEW_ACCOUNTS

    def at(self, name: str) -> Record:
        """The score of one percentile, which is empty if none was measured."""
        return next((each for each in self.score.get("percentiles", []) if each["name"] == name), {})


@dataclass(frozen=True)
class LimitFindings(Summary):
    @property
    def limits(self) -> Record:
        return self.record["limits"]

    @cached_property
    def trials(self) -> list[LimitTrial]:
        """Of the kinds that the input holds."""
        scores = self.record["forecasts"]["limits"]
        kinds = ((kind, found) for kind, found in self.limits["kinds"].items() if found["accounts"])
        return [
            LimitTrial(_KINDS[kind], found["accounts"], found["median"], scores.get(kind, {})) for kind, found in kinds
        ]

    @property
    def count(self) -> int:
        return sum(trial.accounts for trial in self.trials)

    @property
    def covered(self) -> str:
        """How many accounts have limits, and how many need a second look."""
        some = "" if self.count == self.total else f"{self.count:,} of "
        have, need = "has" if self.count == 1 else "have", "needs" if self.doubted <= 1 else "need"
        look = f"{self.doubted:,}" if self.doubted else "none"
        return f"{some}{counted(self.total, 'account')} {have} limits, and {look} {need} a second look."

    @property
    def exceeded(self) -> Record | None:
        """The mean share `above` the limit and `own_above` it, if most accounts are of a kind that was well tried."""
        tried = [(trial.accounts, trial.at(self.limit)) for trial in self.trials if not trial.rough]
        if 2 * (accounts := sum(count for count, _ in tried)) <= self.count:
            return None
        return {name: sum(count * score[name] for count, score in tried) / accounts for name in ("above", "own_above")}

    @property
    def spread(self) -> Table:
        totals = self.limits["totals"]
        rows = list(self.limits["spread"].items())
        rows += [(name, found) for name, found in (totals["spread"] if totals else {}).items()]
        ends = {"Lowest": "lowest", "A tenth under": "low", "Median": "median", "A tenth over": "high"}
        columns: dict[str, Callable[[tuple[str, Record]], Cell]] = {"Limit": lambda row: row[0]}
        columns |= {title: _amount_of(key) for title, key in (ends | {"Highest": "highest"}).items()}
        caption = f"Across accounts{self._unit}."
        if totals:
            caption += (
                f" The last row is for an account's total in the {self.settings['period']} from {totals['period']}."
            )
        if totals and totals["dormant"]:
            caption += (
                f" It leaves out {counted(totals['dormant'], 'dormant account')}, whose total_{self.limit} is 0: any"
                " payment exceeds that, but only an unusual total is an alert."
            )
        return replace(Table.of(rows, columns, caption), highlight=(list(self.limits["spread"]).index(self.limit),))

    @property
    def highest(self) -> Table:
        caption = f"Low and high hold the account's true {self.limit} at {self.confidence}."
        caption = caption if any(row[f"{self.limit}_low"] for row in self.limits["highest"]) else ""
        marked = {"Second look": lambda row: "yes" if row["reason"] else ""}
        return Table.of(self.limits["highest"], {"Account": lambda row: row["account"]} | self._facts | marked, caption)

    @property
    def highest_totals(self) -> Table:
        name = f"total_{self.limit}"
        columns: dict[str, Callable[[Record], Cell]] = {
            "Account": lambda row: row["account"],
            name: lambda row: money(row[name]),
            "Expected total": lambda row: money(row["expected_total"]),
            "Reliable": lambda row: "yes" if row["reliable"] else "no",
        }
        rows = self.limits["totals"]["highest"] if self.limits["totals"] else []
        return Table.of(rows, columns, f"The highest limits for a {self.settings['period']}'s total{self._unit}.")

    @property
    def second_look(self) -> Table:
        """Under the heading of each reason."""
        rows = sorted(self.limits["doubted"], key=lambda row: list(self.record["not_reliable"]).index(row["reason"]))
        caption = f"The {len(rows)} with the most payments, of {self.doubted:,}." if self.doubted > len(rows) else ""
        keys = {"Account": lambda row: row["account"], "Currency": lambda row: row.get("currency", "")}
        reasons = [row["reason"] for row in rows]
        headings = {reasons.index(reason): reason.capitalize() for reason in reasons}
        return replace(Table.of(rows, keys | self._facts, caption), headings=headings)

    @property
    def _facts(self) -> dict[str, Callable[[Record], Cell]]:
        name = self.limit
        return {
            name: lambda row: money(row[name]),
            "Low": lambda row: money(row[f"{name}_low"]),
            "High": lambda row: money(row[f"{name}_high"]),
            "Amounts": lambda row: number(row["n_amounts"]),
            "Last paid": lambda row: (row.get("last_seen") or "")[:10],
        }

    @property
    def currencies(self) -> Table:
        read = {part["currency"]: part for part in self.volume["currencies"]}
        rows = [{**read[name], **found} for name, found in self.limits["currencies"].items()]
        columns = {
            "Currency": lambda row: row["currency"],
            "Accounts": lambda row: number(row["accounts"]),
            "Payments": lambda row: number(row["payments"]),
            "Visible money": lambda row: money(row["money"]),
            f"Median {self.limit}": lambda row: money(row["median"]),
            f"Highest {self.limit}": lambda row: money(row["highest"]),
        }
        some = f"The {len(rows)} with the most amounts, of {len(read)}. " if len(read) > len(rows) else ""
        return Table.of(rows, columns, f"{some}An account has limits, and is counted, in each of its currencies.")

    def held(self, *, brief: bool = False) -> Table:
        """How the limits held, each figure beside that of the accounts' own percentiles."""
        names = [f"p{level:g}" for level in self.settings["percentiles"]]
        columns: dict[str, Callable[[LimitTrial], Cell]] = {
            "Accounts with": lambda trial: trial.label,
            "Accounts": lambda trial: number(trial.accounts),
            f"Median {self.limit}": lambda trial: money(trial.median),
            **{f"Above {name}": _above(name) for name in dict.fromkeys([self.limit, names[-1]])},
            "Typical miss": lambda trial: _beside(trial.at(self.limit), "typical_factor", _factor),
        }
        if not brief:
            columns["Tried on"] = lambda trial: number(trial.score.get("accounts"))
        caption = "In brackets: limits from own history"
        caption = f"On held-out payments. {caption}." if brief else f"{caption}, or everyone's for under five amounts."
        if not any(trial.score for trial in self.trials):
            caption = "There were too few payments to test the limits."
        return Table.of(self.trials, columns, caption + (f" Medians are{self._unit[1:]}." if self._unit else ""))

    @property
    def losses(self) -> Table:
        columns: dict[str, Callable[[LimitTrial], Cell]] = {
            "Limits of accounts with": lambda trial: trial.label,
            "Loss": lambda trial: number(trial.score["loss"], 3),
            "Own history": lambda trial: number(trial.score["own_history_loss"], 3),
            f"Typical miss of {self.limit}, in money": lambda trial: money(trial.at(self.limit).get("typical_miss")),
            "Interval held": lambda trial: percent(trial.at(self.limit).get("interval_held")),
        }
        return Table.of([trial for trial in self.trials if trial.score], columns)

    @property
    def cautions(self) -> list[Caution]:
        # What the fit noted of its peers and of the hiding holds for every account that borrows.
        borrowing = max(1 - self.record["profiles"]["observed"] / self.total, self.doubted / self.total)
        notes = [Caution(note, borrowing) for note in self.record["validation"]["notes"]]
        return in_order(self, [*notes, *(self._weak_trials() if self.limits else ())])

    def _weak_trials(self) -> Iterator[Caution]:
        if few := [trial for trial in self.trials if trial.rough]:
            kinds, share = " or ".join(trial.label for trial in few), sum(trial.accounts for trial in few) / self.total
            which = "The limits" if few == self.trials else f"The limits of accounts with {kinds}"
            text = f"were tried on under {FEW_ACCOUNTS} accounts, so how well they hold is hardly known."
            yield Caution(f"{which} {text}", share)
        scores = [(trial, trial.at(self.limit)) for trial in self.trials if not trial.rough]
        if low := [(trial, score) for trial, score in scores if score["above"] >= TOO_OFTEN * score["expected_above"]]:
            kinds = " or ".join(f"{trial.label} ({percent(score['above'], 1)} above it)" for trial, score in low)
            share = sum(trial.accounts for trial, _ in low) / self.total
            yield Caution(f"{self.limit} is too low for accounts with {kinds}.", share)

    @property
    def _unit(self) -> str:
        return f", in {self.limits['currency']}" if self.limits["currency"] else ""


def _amount_of(key: str) -> Callable[[tuple[str, Record]], Cell]:
    return lambda row: money(row[1][key])


def _above(name: str) -> Callable[[LimitTrial], Cell]:
    return lambda trial: _beside(trial.at(name), "above", lambda share: percent(share, 1))


def _beside(score: Record, name: str, spell: Callable[[float], str]) -> Cell:
    return ABSENT if score.get(name) is None else Beside(spell(score[name]), spell(score[f"own_{name}"]))


def _factor(value: float) -> str:
    return f"\N{MULTIPLICATION SIGN}{number(value, 2 if value < 10 else 0)}"

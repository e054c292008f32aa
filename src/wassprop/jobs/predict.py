"""`predict`: score a later file with a saved model."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import pyarrow.compute as pc

from wassprop.access import Access
from wassprop.engines.duck import DuckDBEngine
from wassprop.engines.output import Output, query_name
from wassprop.errors import WasspropError
from wassprop.jobs.explain import Explanation
from wassprop.jobs.record import READING, repeatable
from wassprop.jobs.result import Result
from wassprop.model.explanation import derive
from wassprop.model.known import Rescorer
from wassprop.modelfile.stored import Stored, read_model
from wassprop.reading.opening import open_ledger
from wassprop.reading.roles import Rereading

# These belong to one file or one date, and the next file is read without them unless they are given again.
_NOT_INHERITED = {"as_of", "sheet", "rates", "segment"}
_MOST_SENT = 2 * 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Result):
    """The profiles also say whether the model knew each account, and count its payments above each percentile."""

    model_file = "explanations.wassprop"

    def record(self) -> dict[str, Any]:
        return super().record() | self._counts

    @cached_property
    def _counts(self) -> dict[str, Any]:
        """How many profiles the model knew, and how many payments lie above each percentile."""
        settings = self.model.settings
        levels = (
            dict(zip(settings.percentile_names, settings.percentiles, strict=True)) if self.model.scale.money else {}
        )
        terms = {"known": nw.col("known").cast(nw.Int64)}
        for name in map(query_name, levels):
            above = nw.col(f"above_{name}")
            terms |= {name: above, f"of_{name}": nw.when(~above.is_null()).then("n_amounts")}
        totals = self.answers.query(lambda frame: frame.select(**{name: term.sum() for name, term in terms.items()}))
        sums = {name: total or 0 for name, total in totals.to_pylist()[0].items()}
        return {
            "known": sums["known"],
            "above": {
                name: {"payments": (n := sums[f"of_{name}"]), "above": sums[name], "expected": n * (100 - level) / 100}
                for name, level in levels.items()
            },
        }

    def _repr_html_(self) -> str:
        from wassprop.report.page import framed
        from wassprop.report.prediction import prediction_page

        return framed(prediction_page(self.record()))


FILES = ("profiles.parquet", "profiles.csv", "run.json", Prediction.model_file)


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    stored: Stored
    access: Access = field(default_factory=Access)

    def predict(self, transactions: Any = None, *, accounts: Any = None, **options: Any) -> Prediction:
        """Answers for the accounts of these inputs. They are read as the model's were, unless `options` differ."""
        model, earlier = self.stored.model, self.stored.reading
        if unknown := set(options) - READING:
            raise WasspropError(f'predict has no option "{min(unknown)}".', f"It has: {', '.join(sorted(READING))}.")
        options = {key: value for key, value in options.items() if value is not None}
        given = {key: value for key, value in earlier.items() if key not in _NOT_INHERITED} | options
        if "rates" in earlier and "rates" not in given and transactions is not None:
            raise WasspropError("the model was fitted on converted amounts.", "Give the exchange rates with --rates.")
        reading = Rereading(**given, earlier=model.layout.roles, inherited=frozenset(given.keys() - options.keys()))
        texts = [name for name, kind in model.layout.attributes.items() if kind == "text"]
        with open_ledger(transactions, accounts, reading, text_attributes=texts) as ledger:
            ledger = model.layout.align(ledger, model.scale.currencies)
            if not isinstance(ledger.engine, DuckDBEngine) and self.stored.known.nbytes > _MOST_SENT:
                raise WasspropError(
                    f"the model's known profiles take over {_MOST_SENT / 1e9:g} GB, too much to send to each executor.",
                    "Score files with DuckDB, or run reconstruct on Spark with the later rows included.",
                )
            rescorer = self._rescorer
            answers = ledger.blocks().map(lambda block: {"work": rescorer.work(block)}, {"work": rescorer.schema})[
                "work"
            ]
            used = repeatable({key: getattr(reading, key) for key in given})
            data = ledger.record()
            data["notes"] += self._overlap(answers)
            return Prediction(model, answers, used, data, ledger.excluded(), ledger.native, ledger.access & self.access)

    def explain(self, account: str, currency: str | None = None) -> Explanation:
        """The peers and weights behind the stored profile of an account that the model knows."""
        if not len(self.stored.known):
            raise WasspropError("this result was too large for its accounts to be stored.", "Explain them in Python.")
        derivation = derive(self.stored.model, self.stored.known, str(account), currency)
        return Explanation(derivation, lambda table: table, self.access)

    def _overlap(self, answers: Output) -> list[str]:
        """A note where known accounts' payments go back into the model's own period, which flatters the counts."""
        if (last := self._last_seen) is None:
            return []
        earliest = nw.when(nw.col("known")).then("first_seen").min()
        first = answers.query(lambda frame: frame.select(earliest))[0][0].as_py()
        if first is None or first.date() >= last.date():
            return []
        return [
            f"Payments of known accounts start on {first.date()}, and the model learned from payments up to "
            f"{last.date()}. Any that it has seen are no test of its percentiles."
        ]

    @cached_property
    def _last_seen(self) -> datetime | None:
        known = self.stored.known
        return pc.max(known["last_seen"]).as_py() if "last_seen" in known.column_names else None

    @cached_property
    def _rescorer(self) -> Rescorer:
        return Rescorer(self.stored.model, self.stored.known)

    def __repr__(self) -> str:
        return f"<SavedModel: knows {len(self.stored.known):,} profiles>"


def load(path: str | PathLike[str]) -> SavedModel:
    """Open a model.wassprop."""
    return SavedModel(read_model(path), Access.of([Path(path)]))

"""`predict`: score a later file with a saved model."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from threadpoolctl import threadpool_limits

from wassprop.errors import WasspropError
from wassprop.jobs.explain import Explanation
from wassprop.jobs.record import READING, repeatable
from wassprop.jobs.result import Result, gathered, ranked
from wassprop.models.explanation import derive
from wassprop.models.known import Rescorer
from wassprop.models.storage import Stored, read_model
from wassprop.tables.ledger import open_ledger
from wassprop.tables.reading import Reading

# These belong to one file or one date, and the next file is read without them unless they are given again.
_NOT_INHERITED = {"as_of", "sheet", "rates", "segment"}


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Result):
    """The profiles also say whether the model knew each account, and count its payments above each percentile."""

    model_file = "explanations.wassprop"


FILES = ("profiles.parquet", "profiles.csv", "run.json", Prediction.model_file)


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    stored: Stored

    def predict(self, transactions: Any = None, *, accounts: Any = None, **options: Any) -> Prediction:
        """Answers for the accounts of these inputs. They are read as the model's were, unless `options` differ."""
        model, earlier = self.stored.model, self.stored.reading
        if unknown := set(options) - READING:
            raise WasspropError(f'predict has no option "{min(unknown)}".', f"It has: {', '.join(sorted(READING))}.")
        given = {key: value for key, value in earlier.items() if key not in _NOT_INHERITED}
        given |= {key: value for key, value in options.items() if value is not None}
        if "rates" in earlier and "rates" not in given and transactions is not None:
            raise WasspropError("the model was fitted on converted amounts.", "Give the exchange rates with --rates.")
        reading, texts = Reading(**given), [name for name, kind in model.layout.attributes.items() if kind == "text"]
        limits = threadpool_limits(reading.threads) if reading.threads else nullcontext()
        with limits, open_ledger(transactions, accounts, reading, text_attributes=texts) as ledger:
            ledger, schema = model.layout.align(ledger, model.scale.currencies), self._rescorer.schema
            work = ranked(gathered(ledger.map_blocks(self._rescorer.work, schema), schema), self.stored.known)
            return Prediction(model, work, repeatable(given), ledger.record(), ledger.excluded(), ledger.native)

    def explain(self, account: str, currency: str | None = None) -> Explanation:
        """The peers and weights behind the stored profile of an account that the model knows."""
        return Explanation(derive(self.stored.model, self.stored.known, str(account), currency), lambda table: table)

    @cached_property
    def _rescorer(self) -> Rescorer:
        return Rescorer(self.stored.model, self.stored.known)

    def __repr__(self) -> str:
        return f"<SavedModel: knows {len(self.stored.known):,} profiles>"


def load(path: str | PathLike[str]) -> SavedModel:
    """Open a model.wassprop."""
    return SavedModel(read_model(path))

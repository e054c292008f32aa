"""Where a later input does not describe its payments as the model's did, so that they are forecast as strange ones."""

from dataclasses import dataclass, field, replace

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Ledger
from wassprop.history.codes import Index, text_codes
from wassprop.history.market import Market
from wassprop.jobs.record import Record
from wassprop.lazy import lazy, once
from wassprop.model.model import Model
from wassprop.reading.matching import loose_keys

_NAMES = ("counterparty", "channel")
_ROLES = (*_NAMES, "time")
_COMMONEST = 10_000
_MANY_RESPELLED = 0.1


@dataclass(frozen=True)
class Vocabulary:
    """What a model has seen of each role, worked out once for all the inputs that it scores."""

    model: Model
    market: Market
    _known: dict[str, Index] = field(default_factory=dict)  # the codes of each role's values
    _loose: dict[str, Index] = field(default_factory=dict)  # and those of their `loose_keys`

    @lazy
    def unlearned(self) -> list[str]:
        """The roles of which the model has seen no value. Given one, it would take every payment for a strange one."""
        model = self.model
        earlier = self.market.sample if model.forecaster else None
        empty = [role for role in _NAMES if earlier and earlier[role].null_count == len(earlier)]
        return [role for role in _ROLES if role not in model.layout.roles or role in empty]

    def as_learned(self, ledger: Ledger) -> Ledger:
        """The ledger with the `unlearned` roles empty."""
        if not (roles := [role for role in self.unlearned if role in ledger.roles]):
            return ledger
        types = ledger.rows.collect_schema()
        return replace(ledger, rows=ledger.rows.with_columns(**{role: nw.lit(None, types[role]) for role in roles}))

    def mismatches(self, ledger: Ledger) -> Record:
        """Of the roles that the forecasts read, those that no row fills, and those that are spelled another way."""
        roles = [role for role in _ROLES if role not in self.unlearned]
        if not (roles and self.model.forecaster and ledger.reconciliation.read):
            return {"lacking": [], "respelled": {}}
        earlier, common = self.market.sample, _commonest(ledger, roles)
        # Where the model has met such gaps, as with cash, an empty column says something.
        expected = [role for role in roles if earlier[role].null_count < (1 if role in ledger.roles else len(earlier))]
        found = {role: self._respelled(role, common[role]) for role in roles if role in _NAMES}
        payments = ledger.reconciliation.used + ledger.reconciliation.hidden
        return {
            "lacking": [role for role in expected if not len(common[role])],
            "respelled": {role: each | {"share": each["payments"] / payments} for role, each in found.items() if each},
        }

    def _codes(self, role: str) -> Index:
        return once(self._known, role, lambda: Index(text_codes(self.market.sample[role].combine_chunks().dictionary)))

    def _respelled(self, role: str, common: pa.Table) -> Record | None:
        """How many payments have a value that the model knows only in another spelling, and the commonest of them."""
        known = self.market.sample[role].combine_chunks().dictionary
        new = common.filter(self._codes(role).find(text_codes(common["value"])) < 0)
        if not (len(new) and len(known)):
            return None
        loose = once(self._loose, role, lambda: Index(text_codes(loose_keys(known))))
        at = loose.find(text_codes(loose_keys(new["value"].combine_chunks())))
        if not (alike := new.append_column("model", known.take(pa.array(at, mask=at < 0))).drop_null().to_pylist()):
            return None
        return {"payments": sum(row["count"] for row in alike), "input": alike[0]["value"], "model": alike[0]["model"]}


def comparable(data: Record) -> bool:
    """Whether a gap between amounts and forecasts is the accounts' doing, by a record with the `mismatches`."""
    respelled = [role for role, found in data["respelled"].items() if found["share"] > _MANY_RESPELLED]
    return set(_NAMES).isdisjoint([*data["lacking"], *respelled])


def _commonest(ledger: Ledger, roles: list[str]) -> dict[str, pa.Table]:
    """The commonest values of each role and their counts, in one query. Times all count as one value."""

    def counts(role: str) -> Frame:
        values = ledger.rows.select(role).drop_nulls()
        values = values.with_columns(value=nw.col(role).cast(nw.String) if role in _NAMES else nw.lit(""))
        found = values.group_by("value").agg(count=nw.len()).sort("count", "value", descending=[True, False])
        return found.head(_COMMONEST).with_columns(role=nw.lit(role))

    found = ledger.collect(nw.concat(map(counts, roles))).sort_by([("count", "descending"), ("value", "ascending")])
    return {role: found.filter(pc.field("role") == role) for role in roles}

"""What a saved model knows of the accounts that it was fitted on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.output import LocalOutput
from wassprop.features.codes import names_of
from wassprop.model.by_account import ByAccount
from wassprop.model.ranking import DEVIATION, Ranking


@dataclass(frozen=True)
class Known:
    """Their answers with the workings, and the payments that are kept of each. Either may be empty."""

    profiles: ByAccount
    history: ByAccount
    groups: ByAccount | None = None  # their profiles by group

    @property
    def nbytes(self) -> int:
        return self.profiles.nbytes + self.history.nbytes + (self.groups.nbytes if self.groups else 0)

    def groups_of(self, profiles: pa.Table) -> pa.Table:
        assert self.groups is not None
        rows = self.groups.of(profiles["account"].unique())
        if "currency" not in rows.column_names:
            return rows
        return rows.filter(pc.is_in(names_of(rows), names_of(profiles)))

    @cached_property
    def deviations(self) -> Ranking:
        return Ranking.among(LocalOutput(self.profiles.read(["deviation", "_key_hash"]), pa.table), *DEVIATION)

    @cached_property
    def last_seen(self) -> datetime | None:
        dated = "last_seen" in self.profiles.schema.names
        return pc.max(self.profiles.read(["last_seen"])[0]).as_py() if dated else None

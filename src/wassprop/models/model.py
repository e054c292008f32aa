"""A fitted model, and the table of answers that it gives for a block of accounts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, IntArray
from wassprop.engines.blocks import Block
from wassprop.features.accounts import Accounts
from wassprop.features.folds import NO_FOLD, fold_of
from wassprop.features.traits import traits_of
from wassprop.model.settings import Settings
from wassprop.models.answers import WORKINGS, Sheet, answer_schema
from wassprop.models.cases import Cases, Kind
from wassprop.models.describer import TEACHING_AMOUNTS, Describer
from wassprop.models.layout import Layout
from wassprop.models.peers import Roster
from wassprop.models.plan import Plan
from wassprop.threads import in_parallel
from wassprop.transport.scale import Scale

_ROWS_PER_TASK = 170_000


@dataclass(frozen=True)
class Model:
    settings: Settings
    layout: Layout
    roster: Roster
    describer: Describer
    plans: dict[Kind, Plan]

    @property
    def scale(self) -> Scale:
        return self.roster.scale

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns of `answer`."""
        return answer_schema(self.settings, self.scale, self.layout)

    @cached_property
    def work_schema(self) -> pa.Schema:
        """The columns of `work`."""
        return pa.unify_schemas([self.schema, WORKINGS])

    def answer(self, block: Block) -> pa.Table:
        """One row for each account and currency of a block."""
        return self.table(Accounts.of(block, self.scale, self.layout.shares), workings=False)

    def work(self, block: Block) -> pa.Table:
        """The answers, with the workings from which each can be explained later."""
        return self.table(Accounts.of(block, self.scale, self.layout.shares), workings=True)

    def table(self, accounts: Accounts, *, workings: bool) -> pa.Table:
        schema = self.work_schema if workings else self.schema
        if not len(accounts):
            return schema.empty_table()

        def answers(part: Accounts) -> pa.Table:
            sheet = self._sheet(part)
            columns = sheet.columns()
            if workings:
                columns |= sheet.workings() | {"_traits": traits_of(part, self.layout.labels)}
            return pa.table([columns[name] for name in schema.names], names=schema.names).cast(schema)

        parts = self.describer.encoder.payments.located(accounts).parts(_ROWS_PER_TASK)
        return pa.concat_tables(in_parallel(answers, parts))

    def _sheet(self, accounts: Accounts) -> Sheet:
        sheet = Sheet(accounts, self.settings, self.roster, self.describer.peer_amounts)
        for kind, at, cases, blank in self._cases(accounts, sheet.observed):
            plan = self.plans[kind]
            sheet.enter(at, kind, plan, cases, plan.method.estimate(cases))
            if blank is not None and len(blank):
                sheet.compare(at[sheet.observed[at]], self.plans[Kind.BLANK].method.borrow(blank))
        return sheet

    def _cases(self, accounts: Accounts, observed: BoolArray) -> Iterator[tuple[Kind, IntArray, Cases, Cases | None]]:
        """Each kind's accounts, their cases, and for the observed ones also their cases without amounts."""
        describer, kinds = self.describer, self.describer.kinds(accounts)
        own_fold = fold_of(accounts.draw, self.settings.seed)
        fold = np.where(accounts.has_profile(1), own_fold, NO_FOLD)
        taught = np.where(accounts.has_profile(min(TEACHING_AMOUNTS, describer.peer_amounts)), own_fold, NO_FOLD)
        if len(at := np.flatnonzero(kinds == Kind.NEW)):
            yield Kind.NEW, at, describer.placed(Kind.NEW, describer.new(accounts[at], fold[at]), taught[at]), None
        if len(active := np.flatnonzero(kinds != Kind.NEW)):
            accounts = accounts if len(active) == len(accounts) else accounts[active]
            histories = describer.encoder.histories(accounts, fold[active])
            blank, is_short = describer.blank(accounts, histories, fold[active]), kinds[active] == Kind.SHORT
            if not is_short.all():
                yield Kind.BLANK, active[~is_short], blank[~is_short], None
            if is_short.any():
                short = describer.placed(
                    Kind.SHORT, describer.short(histories, blank, accounts.amounts)[is_short], taught[active[is_short]]
                )
                yield Kind.SHORT, active[is_short], short, blank[observed[active]]

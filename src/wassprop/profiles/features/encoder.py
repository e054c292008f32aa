"""From accounts to features, given whose amounts are visible."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, IntArray
from wassprop.engines.ledger import Ledger
from wassprop.history.accounts import Accounts
from wassprop.history.clock import SECOND
from wassprop.history.codes import commonest, text_codes
from wassprop.learning.cross_fitting import HELD_OUT, fold_of
from wassprop.profiles.features.attributes import (
    FEWEST_AMOUNTS,
    Attribute,
    CategoryEncoder,
    encode_attributes,
    fit_attributes,
)
from wassprop.profiles.features.columns import Columns
from wassprop.profiles.features.histories import Histories
from wassprop.profiles.features.incoming import accounts_are_paid
from wassprop.profiles.features.payments import PaymentEncoder, overall_means
from wassprop.profiles.features.sums import N_SUMS
from wassprop.profiles.features.target_encoding import Categories, gather
from wassprop.threads import in_parallel
from wassprop.transport.scale import N_MIDDLE


@dataclass(frozen=True)
class Encoder:
    """Each account is encoded without the amounts of its `fold`."""

    payments: PaymentEncoder
    attributes: tuple[Attribute, ...]

    def listing(self, accounts: Accounts, fold: IntArray) -> Columns:
        """All that is known of an account without rows."""
        return encode_attributes(self.attributes, accounts, fold)

    def listed_traits(self, accounts: Accounts) -> IntArray:
        """The key of each account's value of each categorical attribute, or -1."""
        categories, table = [item for item in self.attributes if isinstance(item, CategoryEncoder)], accounts.table
        traits = np.full((len(accounts), len(categories)), -1, dtype=np.int32)
        for index, item in enumerate(categories):
            if item.column in table.column_names:
                values = table[item.column]
                traits[:, index] = np.where(values.is_valid(), item.encoding.keys.find(text_codes(values)), -1)
        return traits

    def histories(self, accounts: Accounts, fold: IntArray) -> Histories:
        """For accounts that all have rows."""
        known = self.listing(accounts, fold) + Columns.of(len(accounts), self.payments.incoming(accounts, fold))
        return Histories(self.payments, *self.payments.encode(accounts, fold), accounts.n_rows, known)


def fit_encoders(
    ledger: Ledger, sample: Accounts, peers: BoolArray, seed: int, *, rich: bool
) -> tuple[Encoder, Encoder]:
    """Two encoders: one to fit with, which knows no amount of the held-out fold, and one to answer with."""
    fold = fold_of(sample.key_hash, seed)
    middle = sample.cdf[:, sample.scale.anchors[:N_MIDDLE]]
    lends, teaches = (among & (fold != HELD_OUT) for among in (peers, peers | sample.has_profile(FEWEST_AMOUNTS)))
    attributes = fit_attributes(sample, fold, lends, teaches, middle) if rich else ()
    if not (rich and len(sample.payments)):
        plain = PaymentEncoder(Categories((), (), False), (), None, np.full(N_SUMS, 0.5, dtype=np.float32), None)
        return Encoder(plain, attributes), Encoder(plain, attributes)
    categories, times = Categories.of(sample.payments), sample.payments.time[sample.payments.timed]
    common = tuple(commonest(sample.payments.codes(name), least=10) for name in categories.columns)
    period = (float(times.min() / SECOND), float(times.max() / SECOND)) if len(times) else None
    sums = gather(ledger, sample.scale, categories, seed)
    fitting, answering = in_parallel(lambda held_out: sums.encoding(held_out=held_out), [True, False])
    paid = categories.counterparty and accounts_are_paid(sample, fitting, lends)
    payments = PaymentEncoder(categories, common, period, overall_means(fitting), fitting, paid)
    return Encoder(payments, attributes), Encoder(replace(payments, encoding=answering), attributes)

"""Whether counterparties are accounts of the same table, or only numbered alike."""

import numpy as np

from wassprop.arrays import BoolArray
from wassprop.history.accounts import Accounts
from wassprop.history.codes import Index, numbered, text_codes
from wassprop.learning.cross_fitting import fold_of
from wassprop.profiles.features import sums
from wassprop.profiles.features.target_encoding import TargetEncoding
from wassprop.runs import representatives

# In standard errors. Chance passes it in about one file of a thousand.
_BEYOND_CHANCE = 3.3


def accounts_are_paid(sample: Accounts, encoding: TargetEncoding, lends: BoolArray) -> bool:
    """Whether accounts pay themselves more often than chance allows, or pay sizes like those that they receive."""
    return _pay_themselves(sample) or _pay_as_they_receive(sample, encoding, lends)


def _pay_themselves(sample: Accounts) -> bool:
    """Counted in pairs of account and counterparty, since one chance match can repeat in many rows."""
    payer, payee = text_codes(sample.table["account"]).take(sample.owner), sample.payments.counterparty
    pairs = representatives(numbered(payer, payee))
    payer, payee, names = payer[pairs], payee[pairs], Index(np.unique(payer))
    paying, paid = (np.bincount(names.find(side) + 1, minlength=len(names) + 1)[1:] for side in (payer, payee))
    by_chance = float(np.minimum(paying * paid / len(pairs), 1).sum())
    return bool(np.sum(payer == payee) > 2 * by_chance + _BEYOND_CHANCE * (by_chance + 1) ** 0.5)


def _pay_as_they_receive(sample: Accounts, encoding: TargetEncoding, lends: BoolArray) -> bool:
    table = encoding.tables["counterparty"]
    received = table(table.keys.find(text_codes(sample.table["account"])), fold_of(sample.key_hash, encoding.seed))
    both = np.flatnonzero(lends & (received[:, sums.WEIGHT] > 0))
    sizes = np.array([received[both, sums.SCORE] / received[both, sums.WEIGHT], -sample.cdf[both].mean(axis=1)])
    if len(both) < 2 or not np.ptp(sizes, axis=1).all():
        return False
    return bool(abs(np.corrcoef(sizes)[0, 1]) * np.sqrt(len(both)) > _BEYOND_CHANCE)

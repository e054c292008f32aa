"""Whether counterparties are accounts of the same table, or only numbered alike."""

import numpy as np
import pyarrow.compute as pc

from wassprop.arrays import BoolArray
from wassprop.features import sums
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_text
from wassprop.features.cross_fitting import fold_of
from wassprop.features.target_encoding import TargetEncoding

# In standard errors. Chance passes it in about one file of a thousand.
_BEYOND_CHANCE = 3.3


def accounts_are_paid(sample: Accounts, encoding: TargetEncoding, lends: BoolArray) -> bool:
    """Whether accounts pay themselves more often than chance allows, or pay sizes like those that they receive."""
    return _pay_themselves(sample) or _pay_as_they_receive(sample, encoding, lends)


def _pay_themselves(sample: Accounts) -> bool:
    """Counted in pairs of account and counterparty, since one chance match can repeat in many rows."""
    pairs = sample.rows.select(["account", "counterparty"]).group_by(["account", "counterparty"]).aggregate([])
    payer, payee = as_text(pairs["account"]), as_text(pairs["counterparty"])
    names = payer.unique()
    paying, paid = (
        np.bincount(pc.index_in(side, names).drop_null().to_numpy(), minlength=len(names)) for side in (payer, payee)
    )
    by_chance = float(np.minimum(paying * paid / len(pairs), 1).sum())
    return pc.sum(pc.equal(payer, payee)).as_py() > 2 * by_chance + _BEYOND_CHANCE * (by_chance + 1) ** 0.5


def _pay_as_they_receive(sample: Accounts, encoding: TargetEncoding, lends: BoolArray) -> bool:
    table = encoding.tables["counterparty"]
    received = table(table.find(as_text(sample.table["account"])), fold_of(sample.key_hash, encoding.seed))
    both = np.flatnonzero(lends & (received[:, sums.WEIGHT] > 0))
    sizes = np.array([received[both, sums.SCORE] / received[both, sums.WEIGHT], -sample.cdf[both].mean(axis=1)])
    if len(both) < 2 or not np.ptp(sizes, axis=1).all():
        return False
    return bool(abs(np.corrcoef(sizes)[0, 1]) * np.sqrt(len(both)) > _BEYOND_CHANCE)

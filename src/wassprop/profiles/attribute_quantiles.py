"""What an account's attributes say about its payments, as a few numbers that every forecast reads."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.history.accounts import Accounts
from wassprop.learning.cross_fitting import NO_FOLD, fold_of
from wassprop.learning.fold_networks import MEMBERS, Network, train_network
from wassprop.learning.training import Recipe
from wassprop.profiles.features.attributes import FEWEST_AMOUNTS, Attribute, encode_attributes, fit_attributes

NAMES = ("attributes_low", "attributes_median", "attributes_high", "attributes_top")

_LEVELS = np.array([0.15, 0.5, 0.85, 0.97])
_FEWEST_ACCOUNTS = 30
# In log amounts, from the median account. It keeps one huge account from steering the fit.
_FARTHEST = 7


@dataclass(frozen=True)
class AttributeQuantiles:
    """Predicts an account's log quantiles, relative to those of its currency's median account.

    It is cross-fitted, so no account's own amounts reach its prediction.
    """

    encoders: tuple[Attribute, ...]
    inputs: tuple[str, ...]
    network: Network
    seed: int

    @classmethod
    def fit(cls, sample: Accounts, seed: int) -> "AttributeQuantiles | None":
        """None without attributes, or without enough accounts to learn what they mean."""
        counts, fold = sample.amounts.counts, fold_of(sample.key_hash, seed) % MEMBERS
        if np.count_nonzero(teaches := counts >= FEWEST_AMOUNTS) < _FEWEST_ACCOUNTS:
            return None
        logs = np.nan_to_num(np.log(sample.amounts.quantiles(_LEVELS)))
        for currency in np.unique(sample.currency[teaches]):
            logs[sample.currency == currency] -= np.median(logs[teaches & (sample.currency == currency)], axis=0)
        logs = logs.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        if not (encoders := fit_attributes(sample, fold, teaches, teaches, logs[:, 1:3])):
            return None
        columns = encode_attributes(encoders, sample, fold)[teaches]
        recipe = Recipe((32, 16), steps=int(np.clip(teaches.sum() / 6, 80, 300)), batch=192, decay=1.0, noise=0.3)
        weight, targets = counts[teaches] / (counts[teaches] + 10), logs[teaches]
        rng, offset = np.random.default_rng(seed), np.zeros_like(targets)
        network = train_network(
            columns.values, offset, targets, fold[teaches], weight, binary=0, recipe=recipe, rng=rng
        )
        return cls(encoders, columns.names, network, seed)

    def predict(self, accounts: Accounts, pooled: BoolArray | None = None) -> FloatArray:
        """(accounts, NAMES). The `pooled` ones taught nothing, and get the mean of all folds, which is steadier."""
        fold = fold_of(accounts.key_hash, self.seed) % MEMBERS
        fold = fold if pooled is None else np.where(pooled, NO_FOLD, fold)
        values = encode_attributes(self.encoders, accounts, fold).named(self.inputs)
        return self.network.predict([values], np.zeros((len(accounts), len(NAMES)), dtype=np.float32), fold)

"""All that a fit learns: the weights of every answer. What it knows of past payments is its `State`, and kept apart."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray
from wassprop.engines.blocks import Block
from wassprop.errors import WasspropError
from wassprop.history.accounts import Accounts
from wassprop.history.layout import Layout
from wassprop.lazy import lazy
from wassprop.limits.model import LimitModel
from wassprop.payments.model import PaymentModel
from wassprop.profiles.attribute_quantiles import AttributeQuantiles
from wassprop.profiles.model import ProfileModel
from wassprop.profiles.table import answer_schema, doubts_amounts
from wassprop.settings import Settings
from wassprop.totals.model import TotalModel
from wassprop.transport.scale import Scale

DETAILS = pa.schema(
    {
        # Where an account lies in its graph.
        "_cohort": pa.string(),
        "_key_hash": pa.int64(),
        "_position": pa.list_(pa.float32()),
        # What explains its answers. These are empty where the state has all of its rows, and each with its amount.
        "_amounts": pa.list_(pa.float64()),
        "_traits": pa.list_(pa.string()),
        "_limit_terms": pa.binary(),
        # What the weights made of its attributes and of its past totals, which later forecasts read.
        "_attributes": pa.list_(pa.float32()),
        "_total_summary": pa.binary(),
    }
)
"""The columns that a model stores beside each account's answers."""


@dataclass(frozen=True)
class Forecaster:
    """The weights that forecast money."""

    attributes: AttributeQuantiles | None
    payments: PaymentModel
    limits: LimitModel
    totals: TotalModel | None = None


@dataclass(frozen=True)
class Model:
    settings: Settings
    layout: Layout
    profiles: ProfileModel
    forecaster: Forecaster | None = None

    @property
    def scale(self) -> Scale:
        return self.profiles.scale

    @lazy
    def schema(self) -> pa.Schema:
        """The columns of the profiles."""
        return answer_schema(self.settings, self.scale, self.layout)

    @lazy
    def detailed_schema(self) -> pa.Schema:
        return pa.unify_schemas([self.schema, DETAILS])

    @property
    def why_no_forecasts(self) -> str:
        """Why the model has no forecaster, and the remedy."""
        if not self.scale.money:
            return "This model was fitted on histograms, which say nothing of single payments."
        return (
            "This model is from before forecasts of payments. "
            "Run reconstruct again to add them, with alerts, changes and the totals of hidden amounts."
        )

    def require_forecaster(self) -> Forecaster:
        if self.forecaster is None:
            raise WasspropError("there are no forecasts of payments.", self.why_no_forecasts)
        return self.forecaster

    def accounts(self, block: Block) -> Accounts:
        return Accounts.of(block, self.scale, self.layout.shares)

    def attributes(self, accounts: Accounts, *, pooled: BoolArray | None = None) -> FloatArray:
        """What each account's attributes say to the forecasts. It has no columns if they read none."""
        if not (self.forecaster and self.forecaster.attributes):
            return np.empty((len(accounts), 0), dtype=np.float32)
        return self.forecaster.attributes.predict(accounts, pooled)

    def trusted(self, accounts: Accounts, reasons: pa.Array | pa.ChunkedArray) -> BoolArray:
        """Where neither an account's currency nor its profile's `reason` casts doubt on forecasts of money."""
        return ~self.scale.thin[accounts.currency] & ~doubts_amounts(reasons)

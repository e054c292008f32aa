"""The other payers of an account's counterparties, whose amounts enter its limits."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.history.codes import text_codes
from wassprop.history.market import Market
from wassprop.history.state import History

COUNTERPARTIES = pa.schema(
    {"counterparty": pa.string(), "share": pa.float64(), "median": pa.float64(), "payers": pa.list_(pa.string())}
)


def other_payers(market: Market, history: History, account: str, currency: str, usual: Iterable[str]) -> pa.Table:
    """For each counterparty of the visible payments, commonest first: its share, and who else pays it how much.

    Any other of the account's `usual` counterparties comes last, without a share.
    """
    own = history.exact("counterparty").filter((pc.field("currency") == currency) & (pc.field("amounts") > 0))
    own, amounts = (
        own.sort_by([("amounts", "descending"), ("counterparty", "ascending")]),
        pc.sum(own["amounts"]).as_py(),
    )
    shares = {row["counterparty"]: row["amounts"] / amounts for row in own.to_pylist() if row["counterparty"]}
    shares |= {name: None for name in usual if name not in shares}

    theirs = market.payments.where(np.isin(market.payments.counterparty, text_codes(pa.array(shares, pa.string()))))
    rows = pa.table({name: theirs.column(name).cast(pa.string()) for name in ("account", "currency", "counterparty")})
    rows = rows.append_column("amount", pa.array(theirs.amount))
    rows = rows.filter((pc.field("currency") == currency) & (pc.field("account") != account))
    paid = rows.group_by("counterparty").aggregate([("account", "distinct"), ("amount", "list")]).to_pylist()
    found = {
        row["counterparty"]: {"median": np.median(row["amount_list"]), "payers": sorted(row["account_distinct"])}
        for row in paid
    }
    unpaid: dict[str, list[str]] = {"payers": []}
    listed = [{"counterparty": name, "share": share, **found.get(name, unpaid)} for name, share in shares.items()]
    return pa.Table.from_pylist(listed, COUNTERPARTIES)

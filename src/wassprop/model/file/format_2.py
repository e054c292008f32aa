"""The upgrade from format 2, whose keys were text and whose weights held the market.

Its weights read the same inputs as today's, so they stay. Its state has no hidden rows, ids or attributes, and no sums
of the payments that it dropped.
"""

import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import IntArray
from wassprop.history.codes import joint, text_codes
from wassprop.model.file.archive import Tree

_SEPARATOR = "\x1f"
_STORED_AS = {"_cohort": "_kind", "_total_summary": "_total_state"}
_SCALER = ("names", "mean", "deviation")


def upgrade_format_2(old: Tree) -> Tree:
    describer, forecaster, known = old["describer"], old["forecaster"], old["known"] or {}
    profiles = {
        "scale": old["scale"],
        "peer_list": old["roster"],
        "describer": describer | {"encoder": _encoder(describer["encoder"])},
        "plans": {name: _plan(plan) for name, plan in old["plans"].items()},
        "hiding": old["hiding"],
    }
    files = {"profiles": ("answers", "workings"), "profiles_by": ("groups",), "history": ("history",)}
    return old | {
        "profiles": profiles,
        "forecaster": forecaster and _forecaster(forecaster),
        "market": forecaster and {"sample": _market(forecaster["market"]["rows"])},
        "accounts": {table: [known[name] for name in names if known.get(name)] for table, names in files.items()},
        "stored_as": _STORED_AS | {name: column for name, column in known.get("stored_as", {}).items() if column},
    }


def _codes(texts: pa.Table, parts: int = 1) -> IntArray:
    """Of keys that join so many columns."""
    if parts == 1:
        return text_codes(texts[0])
    split = pc.split_pattern(texts[0], _SEPARATOR, max_splits=parts - 1, reverse=True)
    return joint(*(text_codes(pc.list_element(split, at)) for at in range(parts)))


def _sums(old: Tree, parts: int = 1) -> Tree:
    return old | {"keys": _codes(old["keys"], parts)}


def _encoder(old: Tree) -> Tree:
    payments, encoding = old["payments"], old["payments"]["encoding"]
    if encoding is not None:
        coarse, payee = len(payments["categories"]["coarse"]), payments["categories"]["counterparty"]
        parts = {"combination": max(coarse, 1), "pair": max(payee + coarse, 1)}
        tables = {name: _sums(table, parts.get(name, 1)) for name, table in encoding["tables"].items()}
        encoding = encoding | {"tables": tables, "graded": encoding["graded"] | {"keys": tables["pair"]["keys"]}}
    payments = payments | {"common": list(map(_codes, payments["common"])), "encoding": encoding}
    return {"payments": payments, "attributes": list(map(_attribute, old["attributes"]))}


def _attribute(old: Tree) -> Tree:
    if old["kind"] == "category":
        return old | {"common": _codes(old["common"]), "encoding": _sums(old["encoding"])}
    return old | {"members": list(map(_attribute, old["members"]))} if old["kind"] == "pool" else old


def _plan(old: Tree) -> Tree:
    peers = old["blend"]["peers"]
    if peers["kind"] != "harmonic":
        return old
    return old | {"blend": old["blend"] | {"peers": peers | {"accounts": _codes(peers["names"], 2)}}}


def _forecaster(old: Tree) -> Tree:
    attributes, limits, totals = old["attributes"], old["limits"], old["totals"]
    return {
        "attributes": attributes and attributes | {"encoders": list(map(_attribute, attributes["encoders"]))},
        "payments": old | {"network": _with_scaler(old["network"])},
        "limits": limits | {"blend": _with_scaler(limits["blend"])},
        "totals": totals and totals | _with_scaler(totals["network"]),
    }


def _with_scaler(network: Tree) -> Tree:
    return network | {"scaler": {name: network[name] for name in _SCALER}}


def _market(old: Tree) -> Tree:
    return old | {"rows": old["rows"].drop_columns("key_hash")}

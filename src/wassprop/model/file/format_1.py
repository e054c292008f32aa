"""The upgrade to format 2 from format 1, which wrote out the fields of the records of its time.

Its constants were part of the code, and are spelled out here. Its networks read every feature in order.
"""

import json
from typing import Any

import numpy as np

from wassprop.model.file.archive import DOCUMENT, Archive, Tree

_CONSTANTS = {"folds": 6, "quantiles": 128, "anchors": [0.25, 0.5, 0.75, 0.1, 0.9, 0.97], "score_limit": 4.0}
_STORED_AS = {"_key_hash": "_draw", "_position": "_point"}
_SUMMARY = ("score", "spread", "lender_score", "weight", "rarity")
_ACTIVITY = ["repeats", "repeats_share", "alike", "alike_share", "no_counterparty", "to_itself"]
_TIMING = ["rows_at_moment", "rows_on_day", "gap_before", "gap_after", "age", "is_first"]
_TIMING += [f"{wave}_{cycle}" for wave in ("sin", "cos") for cycle in ("day", "week", "month", "year")] + ["in_period"]


def upgrade_format_1(archive: Archive) -> Tree:
    document = json.loads(archive.content(DOCUMENT))
    old = _resolved(document["model"], archive, {})
    roster, describer, seed = old["roster"], old["describer"], old["settings"]["seed"]
    names = _FeatureNames(describer["encoder"])
    known = None
    if archive.names() & {"answers.parquet", "workings.parquet"}:
        files = {name: archive.file(f"{name}.parquet") for name in ("answers", "workings")}
        known = files | {"history": None, "stored_as": _STORED_AS}
    learner = describer["payments"]
    return {
        "constants": _CONSTANTS,
        "reading": document["reading"],
        "settings": {name: value for name, value in old["settings"].items() if name != "record"},
        "layout": old["layout"] | {"attributes": list(old["layout"]["attributes"].items())},
        "scale": roster["scale"],
        "roster": roster | {"key_hash": roster["draw"]},
        "describer": describer
        | {
            "encoder": _encoder(describer["encoder"], seed),
            "teaching_amounts": 6,
            "with_traits": False,
            "payments": learner
            and learner | {"cell_inputs": names.cell, "row_inputs": names.row, "account_inputs": names.of("blank")},
            "profiles": {kind: found | {"inputs": names.of(kind)} for kind, found in describer["profiles"].items()},
        },
        "plans": {kind: _plan(plan, names.of(kind), names.compared(kind)) for kind, plan in old["plans"].items()},
        "hiding": {"unshown": {}, "by_chance": None, "tainted": []},
        "forecaster": None,
        "known": known,
    }


def _resolved(node: Any, archive: Archive, shared: dict[int, Any]) -> Any:
    """The document with its members read, and each record as a dictionary of its fields and its `record`."""
    match node:
        case list():
            return [_resolved(item, archive, shared) for item in node]
        case {"same": number}:
            return shared[number]
        case {"kind": name}:
            return name
        case {"items": items}:
            return dict(_resolved(items, archive, shared))
        case {"record": name, "fields": fields}:
            shared[node["id"]] = {key: _resolved(item, archive, shared) for key, item in fields.items()} | {
                "record": name
            }
        case {"array": name} | {"texts": name} | {"table": name}:
            shared[node["id"]] = archive.member(name)
        case _:
            return node
    return shared[node["id"]]


def _encoder(old: Tree, seed: int) -> Tree:
    payments, encoding = old["payments"], old["payments"]["evidence"]
    if encoding is not None:
        # It had one count of payers for all folds.
        encoding = encoding | {"payers": np.repeat(encoding["payers"][:, None], 6, axis=1), "seed": seed}
    paid = payments["categories"]["counterparty"]
    return {
        "payments": payments | {"encoding": encoding, "accounts_are_paid": paid, "prior_weight": 1.5},
        "attributes": [
            item
            | {
                "kind": {"Number": "number", "Category": "category"}[item["record"]],
                "encoding": item.get("evidence"),
                "prior_weight": 3,
            }
            for item in old["attributes"]
        ],
    }


def _plan(old: Tree, features: list[str], compared: list[str]) -> Tree:
    blend = old["method"] | {"peers": _peers(old["method"]["peers"], features)}
    novelty = old["resemblance"] | {"inputs": compared, "limited": [], "limits": np.empty((2, 0))}
    bounds = {name: old[name] and _bounds(old[name]) for name in ("bounds", "long_bounds")}
    return old | {"blend": blend, "novelty": novelty, **bounds}


def _bounds(old: Tree) -> Tree:
    """Its first column bounded the profile's error, and the others those of the percentiles."""
    return old | {"coefficients": old["coefficients"][:, 0], "factor": float(old["factors"][1, 0])}


def _peers(old: Tree, features: list[str]) -> Tree:
    match old["record"]:
        case "NoGraph":
            return old | {"kind": "none"}
        case "LearnedGraph":
            adjustment = {"strength": old["adjustment"], "kept_error": 0.4}
            median = {"median_rounds": 2, "median_smoothing": 0.01}
            nodes = {"predicted": old["points"], "preference": None}
            return old | {"kind": "nearest", "adjustment": adjustment, **nodes, **median}
        case "HubGraph":
            landmarks = {"kind": "landmarks", "seed": old["seed"], "landmarks": 512, "links": 4, "quantiles": 16}
            return _peers(old["graph"], features) | landmarks
    if old["record"] != "FixedGraph":
        raise ValueError(old["record"])
    nodes = {"inputs": [features[column] for column in old["columns"]], "positions": old["points"]}
    return old | {"kind": "harmonic", "topology": old["name"], **nodes, "neighbors": 10, "ridge": 1e-10}


class _FeatureNames:
    """The names of format 1's features, in the order in which its networks read them."""

    def __init__(self, encoder: Tree) -> None:
        payments = encoder["payments"]
        columns, payee = payments["categories"]["columns"], payments["categories"]["counterparty"]
        self.cell: list[str] = []
        self.row = _TIMING if payments["period"] else []
        self._shape, self._incoming = ["rows", "counterparties", "channels"], []
        self._own = 10
        if payments["evidence"] is not None:
            self.cell += _summaries(*columns, "combination")
            if payee:
                self.cell += [*_numbered("combination_lender_cdf", 3), *_summaries("counterparty", "pair"), "payers"]
                self._incoming = [*_summaries("incoming"), "incoming_payers"]
            self.cell += _numbered("cdf", 6) + _numbered("lender_cdf", 3) + _ACTIVITY
            for name, common in zip(columns, payments["common"], strict=True):
                self._shape += _numbered(f"{name}_mix", len(common))
            self._own += 4
        self._spans = ["days", "moments", "span", "first", "last"] if self.row else []
        self._attributes, self._dates = [], []
        for item in encoder["attributes"]:
            if item["record"] == "Number":
                self._attributes += (names := [f"{item['column']}_{name}" for name in ("rank", "size", "gap")])
                self._dates += names * item["date"]
            else:
                self._attributes += _numbered(item["column"], len(item["common"]) + 4)

    def of(self, kind: str) -> list[str]:
        if kind == "new":
            return self._attributes
        means = [f"mean_{name}" for name in self.cell + self.row]
        blank = self._shape + self._spans + means + self._attributes + self._incoming
        own = [
            *_numbered("own", self._own),
            *_numbered("own_trusted", self._own),
            "amounts",
            "visible_share",
            "no_amounts",
        ]
        return blank if kind == "blank" else blank + own

    def compared(self, kind: str) -> list[str]:
        """Those in which an account can be unlike the peers."""
        history = [] if kind == "new" else self._shape + [f"mean_{name}" for name in self.cell]
        return history + [name for name in self._attributes if name not in self._dates]


def _summaries(*keys: str) -> list[str]:
    return [f"{key}_{name}" for key in keys for name in _SUMMARY]


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{index}" for index in range(count)]

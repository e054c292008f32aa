"""`explain`: the peers and weights behind one profile."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop import __version__
from wassprop.access import Access
from wassprop.arrays import FloatArray
from wassprop.jobs.folder import StrPath, publish_file
from wassprop.model.explanation import Derivation
from wassprop.peers.weights import GraphChoice
from wassprop.report.explanation import Reasons
from wassprop.report.page import framed


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why one account has its answers. `derivation` has every number, and the formulas that join them."""

    derivation: Derivation
    native: Callable[[pa.Table], Any]
    access: Access

    @property
    def answer(self) -> dict[str, Any]:
        """The account's row of the profiles."""
        return self.derivation.answer

    @property
    def peers(self) -> Any:
        """The peers, heaviest first, as the kind of frame that went in."""
        return self.native(self.derivation.peers)

    @property
    def effective_peers(self) -> float:
        """How many peers of equal weight would be as concentrated."""
        return self.derivation.effective_peers

    @property
    def adjustment(self) -> FloatArray:
        """What is added to the peers' weighted mean, at each quantile, for how the account differs from them."""
        return self.derivation.adjustment

    @property
    def own_weight(self) -> float:
        """The weight of the account's own history in its profile."""
        return self.derivation.own_weight

    def record(self) -> dict[str, Any]:
        """All that it takes to rebuild the answers, ready for JSON. A limit that does not exist is None."""
        numbers = {field.name: _plain(getattr(self.derivation, field.name)) for field in fields(Derivation)}
        return {"wassprop": __version__, "effective_peers": self.effective_peers, **numbers}

    def save(self, directory: StrPath) -> tuple[Path, Path]:
        """Write a page and a JSON file, named after the account, and return their paths. Other files are left alone."""
        path = Path(directory) / f"{_file_name(self.answer['account'], self.answer.get('currency', ''))}.html"
        page, numbers = Reasons(self.derivation).page(), json.dumps(self.record(), allow_nan=False)
        with publish_file(path, self.access) as staged:
            staged.write_text(page, encoding="utf-8")
            staged.with_suffix(".json").write_text(numbers + "\n", encoding="utf-8")
        return path, path.with_suffix(".json")

    def __repr__(self) -> str:
        reasons = Reasons(self.derivation)
        return "\n".join([f"<Explanation: {reasons.title!r}>", *reasons.sentences, *reasons.cautions])

    def _repr_html_(self) -> str:
        return framed(Reasons(self.derivation).page())


def _file_name(account: str, currency: str) -> str:
    """A name that any file system takes. The hash keeps apart the keys that differ only in case or punctuation."""
    words = re.findall(r"[A-Za-z0-9]+", f"{account} {currency}")
    digest = hashlib.sha256(json.dumps([account, currency]).encode()).hexdigest()
    return f"{'-'.join(words)[:48] or 'account'}-{digest[:8]}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, GraphChoice):
        return str(value)
    if isinstance(value, pa.Table):
        return value.to_pylist()
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else value

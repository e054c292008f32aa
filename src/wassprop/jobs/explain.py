"""`explain`: the peers and weights behind one profile, or the comparable payments behind one forecast."""

import hashlib
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from wassprop import __version__
from wassprop.access import Access
from wassprop.arrays import FloatArray
from wassprop.jobs.folder import StrPath, publish_file
from wassprop.model.explanation import Derivation
from wassprop.payments.explanation import PaymentDerivation
from wassprop.profiles.peers.weights import GraphChoice
from wassprop.report.comparables import PaymentReasons
from wassprop.report.explanation import Reasons
from wassprop.report.page import framed
from wassprop.spelling import printable

Derived = TypeVar("Derived", Derivation, PaymentDerivation)


@dataclass(frozen=True, eq=False, repr=False)
class Explained(ABC, Generic[Derived]):
    """`derivation` has every number, and the formulas that join them."""

    derivation: Derived
    native: Callable[[pa.Table], Any]
    access: Access

    @property
    @abstractmethod
    def reasons(self) -> Reasons | PaymentReasons:
        """The derivation in plain words."""

    @property
    def answer(self) -> dict[str, Any]:
        """The row that is explained."""
        return self.derivation.answer

    def record(self) -> dict[str, Any]:
        """All that it takes to rebuild the answers, ready for JSON. A number that does not exist is None."""
        return {"wassprop": __version__} | {name: _plain(value) for name, value in vars(self.derivation).items()}

    def save(self, directory: StrPath) -> tuple[Path, Path]:
        """Write a page and a JSON file, named after the account, and return their paths. Other files are left alone."""
        place = [str(self.answer[name]) for name in ("row", "file") if name in self.answer]
        path = Path(directory) / f"{_file_name(self.answer['account'], self.answer.get('currency', ''), *place)}.html"
        page, numbers = self.reasons.page(), json.dumps(self.record(), allow_nan=False)
        with publish_file(path, self.access) as staged:
            staged.write_text(page, encoding="utf-8")
            staged.with_suffix(".json").write_text(numbers + "\n", encoding="utf-8")
        return path, path.with_suffix(".json")

    def __repr__(self) -> str:
        reasons: Reasons | PaymentReasons = self.reasons
        title = f"<{type(self).__name__}: {reasons.title!r}>"
        return "\n".join(map(printable, [title, *reasons.sentences, *reasons.cautions]))

    def _repr_html_(self) -> str:
        return framed(self.reasons.page())


class Explanation(Explained[Derivation]):
    """Why one account has its answers."""

    @property
    def reasons(self) -> Reasons:
        return Reasons(self.derivation)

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
        return super().record() | {"effective_peers": self.effective_peers}


class PaymentExplanation(Explained[PaymentDerivation]):
    """Why one payment has its forecast."""

    @property
    def reasons(self) -> PaymentReasons:
        return PaymentReasons(self.derivation)

    @property
    def comparables(self) -> Any:
        """The comparable payments, heaviest first, as the kind of frame that went in."""
        return self.native(self.derivation.comparables)


def _file_name(*parts: str) -> str:
    """A name that any file system takes. The hash keeps apart the keys that differ only in case or punctuation."""
    words = re.findall(r"[A-Za-z0-9]+", " ".join(parts))
    digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    return f"{'-'.join(words)[:48] or 'account'}-{digest[:8]}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, GraphChoice):
        return str(value)
    if isinstance(value, pa.Table):
        return _plain(value.to_pylist())
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else value

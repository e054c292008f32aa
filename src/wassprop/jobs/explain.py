"""`explain`: the peers and weights behind one profile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wassprop.models.explanation import Derivation


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    derivation: Derivation
    native: Callable[[pa.Table], Any]

    @property
    def peers(self) -> Any:
        """The peers, heaviest first, as the kind of frame that went in."""
        return self.native(self.derivation.peers)

    @property
    def effective_peers(self) -> float:
        return self.derivation.effective_peers

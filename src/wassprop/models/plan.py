"""All that fitting decides for one kind of account."""

from dataclasses import dataclass

from wassprop.models.conformal import Bounds
from wassprop.models.method import Method
from wassprop.models.resemblance import Resemblance


@dataclass(frozen=True)
class Plan:
    """How one kind of account is answered. `long_bounds` serve observed accounts; either may be too thin to exist."""

    method: Method
    resemblance: Resemblance
    bounds: Bounds | None
    long_bounds: Bounds | None

"""All that fitting decides for one cohort."""

from dataclasses import dataclass

from wassprop.profiles.blend import Blend
from wassprop.profiles.bounds import Bounds
from wassprop.profiles.novelty import Novelty


@dataclass(frozen=True)
class Plan:
    """`long_bounds` serve observed accounts. Bounds are absent where too few accounts could calibrate them."""

    blend: Blend
    novelty: Novelty
    bounds: Bounds | None
    long_bounds: Bounds | None

"""Problems are gathered, so that one run reports all that it can see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wassprop.errors import WasspropError

_MOST = 12


@dataclass(frozen=True)
class Problems:
    found: list[WasspropError] = field(default_factory=list)

    def add(self, problem: WasspropError) -> None:
        if str(problem) not in map(str, self.found):
            self.found.append(problem)
        if len(self.found) >= _MOST:
            self.stop()

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """A step after whose failure the others can still run."""
        try:
            yield
        except WasspropError as problem:
            self.add(problem)

    def stop(self) -> None:
        """Raise all the problems so far as one error, if there are any."""
        if len(self.found) == 1:
            raise self.found[0]
        if self.found:
            count = f"at least {_MOST}" if len(self.found) >= _MOST else len(self.found)
            listed = (f"{n}. {problem}".replace("\n", "\n   ") for n, problem in enumerate(self.found[:_MOST], 1))
            raise WasspropError(f"The input has {count} problems.", "\n".join(listed))

"""Which engine does the work, and how much of the machine it may take."""

import re
from dataclasses import dataclass
from numbers import Integral

from wassprop.errors import WasspropError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([KMGT])(i?)B", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Resources:
    engine: str | None = None
    master: str | None = None
    memory: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.engine not in (None, "duckdb", "spark"):
            raise WasspropError(f'--engine cannot be "{self.engine}".', "Choose one of: duckdb  spark")
        if self.threads is not None:
            if not isinstance(self.threads, int | Integral) or self.threads < 1:
                raise WasspropError(f"--threads must be at least 1, and a whole number, not {self.threads!r}.")
            object.__setattr__(self, "threads", int(self.threads))
        self.memory_bytes()
        if self.master and self.engine == "duckdb":
            raise WasspropError("--master names a Spark cluster, and the engine is DuckDB.", "Use --engine spark.")

    def memory_bytes(self) -> int:
        """The limit on memory, or 0 if there is none."""
        if self.memory is None:
            return 0
        if not (size := _SIZE.fullmatch(str(self.memory))):
            raise WasspropError(f'--memory cannot be "{self.memory}".', "Give a size such as 8GB or 500MB.")
        return int(float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2].upper()))

"""Which engine does the work, and how much of the machine it may take."""

import re
from dataclasses import dataclass
from functools import partial

from wassprop.errors import WasspropError
from wassprop.options import TEXT, Options, Rule, one_of, option, whole

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([KMGT])(i?)B", re.IGNORECASE)
_MEMORY = Rule("a size such as 8GB or 500MB", _SIZE.fullmatch)

_engine = partial(option, "Engine")


@dataclass(frozen=True, kw_only=True)
class Resources(Options):
    engine: str | None = _engine(None, one_of("duckdb", "spark"), "ENGINE", "duckdb (the default) or spark.")
    master: str | None = _engine(None, TEXT, "URL", "The Spark master. Without one, Spark runs on this machine.")
    memory: str | None = _engine(None, _MEMORY, "SIZE", "Memory to stay within, such as 8GB. The rest spills to disk.")
    threads: int | None = _engine(None, whole(1), "N", "How many cores to use. The default is all of them.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.master and self.engine == "duckdb":
            raise WasspropError("--master names a Spark cluster, and the engine is DuckDB.", "Use --engine spark.")

    def memory_bytes(self) -> int:
        """The limit on memory, or 0 if there is none."""
        if not (size := _SIZE.fullmatch(self.memory or "")):
            return 0
        return int(float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2].upper()))

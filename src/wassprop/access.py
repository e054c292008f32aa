"""Who may read a result: nobody who could not read every one of its inputs."""

import logging
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    """The most that a file may grant. The default sets no limit, which leaves the choice to the umask."""

    limits: frozenset[tuple[int, int]] = frozenset()
    """Permission bits, each with the group that its group bits speak of."""

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Access":
        """Shuts out whoever cannot read one of these files, or enter one of these folders."""
        limits = set()
        for status in map(Path.stat, paths):
            needed = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
            allowed = sum(0o7 << shift for shift in (0, 3) if status.st_mode >> shift & needed)
            limits.add((stat.S_IRWXU | allowed, status.st_gid))
        return cls(frozenset(limits))

    @classmethod
    def exactly(cls, path: Path) -> "Access":
        """Grants nothing that this file does not."""
        status = path.stat()
        return cls(frozenset({(stat.S_IMODE(status.st_mode), status.st_gid)}))

    def __and__(self, other: "Access") -> "Access":
        return Access(self.limits | other.limits)

    def restrict(self, path: Path) -> None:
        """Take away from a file the permissions that go beyond the limits."""
        status = path.stat()
        mode = stat.S_IMODE(status.st_mode)
        for allowed, group in self.limits:
            # The members of another group are, to that limit, just anyone.
            mode &= allowed if group == status.st_gid else allowed & ~stat.S_IRWXG | (allowed & stat.S_IRWXO) << 3
        if mode != stat.S_IMODE(status.st_mode):
            try:
                path.chmod(mode)
            except OSError as error:
                logging.getLogger(__name__).warning("%s cannot be made private here: %s", path.name, error.strerror)

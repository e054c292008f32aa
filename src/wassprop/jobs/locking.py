"""Runs into one folder take turns."""

import errno
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from wassprop.errors import WasspropError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
_LONGEST_WAIT_SECONDS = 600


def take_turn(folder: Path) -> AbstractContextManager[object]:
    """Wait for the other runs that use this folder."""
    # A first run that fails takes its folder away again, from under any run that waits for it.
    for _ in range(10):
        with suppress(FileNotFoundError, FileExistsError):
            return _acquire(folder)
    return _acquire(folder)


def _acquire(folder: Path) -> AbstractContextManager[object]:
    try:
        # The operating system releases this lock when its holder dies, so a kill blocks nobody.
        return FileLock(folder / "lock", fallback_to_soft=False).acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    # Some network volumes have no locks. There a file marks the turn, which a run killed on another host leaves behind.
    try:
        return SoftFileLock(folder / "turn").acquire(timeout=_LONGEST_WAIT_SECONDS)
    except Timeout as error:
        raise WasspropError(
            f'another run is still writing to "{folder.parent}".', f'If none is, delete "{error.lock_file}".'
        ) from None

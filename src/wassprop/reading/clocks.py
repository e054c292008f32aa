"""Days and months are the payer's own, so a time keeps the clock that it is written in, unless a zone is given."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def is_zone(name: str) -> bool:
    try:
        # The machine's own zone is a file among the others, called "localtime".
        return bool(ZoneInfo(name)) and name[0].isupper()
    except (ZoneInfoNotFoundError, OSError):
        return False


def local_clock(moment: datetime, zone: str | None) -> datetime:
    """One payment's time, as it is read from a file. Midnight without a zone is a date, and is the same anywhere."""
    if zone and (moment.tzinfo or moment.time() != time.min):
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(zone))
    return moment.replace(tzinfo=None)

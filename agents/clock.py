"""Times as people write them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from retinue.ipc.wire import RetinueError


def parse(text: str, zone: ZoneInfo | None) -> datetime:
    """An ISO 8601 time. One with no offset is in `zone`, or else in the machine's."""
    try:
        time = datetime.fromisoformat(text.strip())
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone) if zone else time.astimezone()
        time.astimezone(UTC)  # refuses the few times that cannot be stored
    except (ValueError, OverflowError):
        raise RetinueError(
            "invalid", f"{text[:80]!r} is not a time. Write it like 2027-03-14T09:30."
        ) from None
    return time

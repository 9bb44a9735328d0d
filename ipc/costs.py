"""What model calls took, in words."""

from retinue.ipc.wire import Json


def tokens(spent: Json) -> str:
    return f"{_input(spent['usage']) + spent['usage']['output_tokens']:,}"


def cache_share(spent: Json) -> str | None:
    """How much of the input was read from the cache."""
    usage = spent["usage"]
    return f"{usage['cache_read_tokens'] / _input(usage):.0%}" if _input(usage) else None


def cost(spent: Json) -> str:
    """The cost with four decimals, since one cheap call costs less than a cent."""
    return "unknown" if spent["cost"] is None else f"{spent['cost']:,.4f}"


def _input(usage: dict[str, int]) -> int:
    return usage["input_tokens"] + usage["cache_read_tokens"] + usage["cache_write_tokens"]

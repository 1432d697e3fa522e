"""Formats counts, sizes and lists for messages."""

from collections.abc import Sequence


def plural(noun: str) -> str:
    return f"{noun[:-1]}ies" if noun.endswith("y") and noun[-2:-1] not in "aeiou" else f"{noun}s"


def counted(number: int, noun: str, irregular: str = "") -> str:
    return f"{number:,} {noun if number == 1 else irregular or plural(noun)}"


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.0f} kB"


def listed(lines: Sequence[str], most: int = 15) -> str:
    """Format the first `most` items as indented lines that can follow a colon."""
    shown = list(lines[:most])
    if len(lines) > most:
        shown.append(f"… and {len(lines) - most:,} more")
    return "".join(f"\n  {line}" for line in shown)

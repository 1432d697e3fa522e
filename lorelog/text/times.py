"""Times as events hold them (microseconds since 1970) and as people and files write them."""

import re
from datetime import UTC, date, datetime, timedelta

from ledger.errors import LorelogError
from ledger.event import now

SECOND = 1_000_000
DAY = 86_400 * SECOND
MONTHS = """january february march april may june july august september october november
    december""".split()  # noqa: SIM905

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST = 253_402_214_400 * SECOND  # The last day that `datetime` can show in every zone.
_UNITS = {"m": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY}
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]+(\d\d?)(:.*))?")
_MONTH_NAMED = re.compile(
    r"(?:[A-Z]{3,9}, )?(?:(?P<before>\d\d?)(?:ST|ND|RD|TH|\.)?[- ])?(?P<month>[A-Z]{3,9})\.?"
    r"(?(before)|(?: (?P<after>\d\d?)(?:ST|ND|RD|TH)?)),?[- ](?P<year>\d{4}),?"
)
_NUMBERS = {name[:end].upper(): n for n, name in enumerate(MONTHS, 1) for end in (3, 4, 9)}


def parse(value: str | float, *, local: bool = False) -> int | None:
    """Parse ISO 8601, a looser year-first date, a date with a month's name, or Unix time.

    A time without a zone is UTC unless `local`. Anything else gives None, `01/02/2024` too, since
    it has two readings.
    """
    if not isinstance(value, str):
        return _in_range(value * (SECOND if abs(value) < 1e11 else 1000))
    try:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = datetime.fromisoformat(_tidy(value))
        if moment.tzinfo is None:
            moment = moment.astimezone() if local else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return _in_range((moment - _EPOCH) // _MICROSECOND)


def parse_option(text: str | None) -> int | None:
    """Parse a command's time option: a date or time in the user's zone, or an age such as `7d`."""
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,5}) ?([mhdw])", text.strip().lower()):
        return now() - int(age[1]) * _UNITS[age[2]]
    if (at := parse(text, local=True)) is None:
        hint = "Write a date such as 2026-10-01, with a time if you like, or an age such as 7d."
        raise LorelogError("invalid_time", f"`{text}` is not a time.", hint)
    return at


def end_of(text: str) -> int:
    """Parse a time option as an exclusive upper bound. A bare date includes that whole day."""
    is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", day := _tidy(text))
    last = parse(f"{day} 23:59:59.999999", local=True) if is_day else None
    return (last or parse_option(text) or 0) + 1


def iso(at: int) -> str:
    return _moment(at).isoformat().replace("+00:00", "Z")


def shown(time: str, *, clock: bool = False) -> str:
    """Format an ISO time in the user's zone, as a date and, with `clock`, hours and minutes."""
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M" if clock else "%F")


def day_of(at: int) -> date:
    """Return the date of an event's time in the user's zone."""
    return _moment(at).astimezone().date()


def _moment(at: int) -> datetime:
    return _EPOCH + min(max(at, -_LATEST // 8), _LATEST) * _MICROSECOND


def _in_range(at: float) -> int | None:
    return int(at) if -_LATEST // 8 <= at <= _LATEST else None


def _tidy(text: str) -> str:
    text = re.sub(r" ?(UTC|GMT)$", "Z", text.strip().upper())
    if (named := _MONTH_NAMED.match(text)) and (number := _NUMBERS.get(named["month"])):
        day = named["before"] or named["after"]
        text = f"{named['year']}-{number}-{day}{text[named.end() :]}"
    if parts := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = parts.groups()
        clock = f"T{hour:0>2}{rest.replace(' ', '')}" if hour else ""
        return f"{year}-{month:0>2}-{day:0>2}{clock}"
    return text

"""Parses the range of dates that a question names, such as "in March" or "yesterday"."""

import re
from datetime import date, timedelta

import msgspec

from lorelog.text.times import MONTHS

_DAY = r"[0-3]?\d(?=st|nd|rd|th|\b)"
_NAMED = re.compile(
    rf"""\b (?: (?P<before>{_DAY}) [a-z]{{0,2}} \ (?:of\ )? | (?P<lead>in|on|of|during)\ )?
         (?P<month>{"|".join(MONTHS)}) \b
         (?: \ (?P<after>{_DAY}) [a-z]{{0,2}} \b )? (?: ,?\ (?P<year>\d{{4}}) \b )?""",
    re.VERBOSE,
)
_ISO = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_DAYS_AGO = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (7, 0),
    "last week": (14, 1),
    "last month": (62, 1),
}
_TOLD_WITHIN = 7  # Days. People go on mentioning an event for a while after it.


class Period(msgspec.Struct, frozen=True):
    first: date
    last: date
    any_year: bool = False

    def holds(self, day: date) -> bool:
        if not self.any_year:
            return self.first <= day <= self.last
        years = (self.first.year, self.first.year + 1)
        days = (date(year, day.month, 1) + timedelta(day.day - 1) for year in years)
        return any(self.first <= moved <= self.last for moved in days)


def named_in(text: str, today: date) -> Period | None:
    text = text.lower()
    for parts in _NAMED.finditer(text):
        day = parts["before"] or parts["after"]
        if day or parts["year"] or parts["lead"]:  # "may" and "march" are verbs too.
            return _period(parts["year"], MONTHS.index(parts["month"]) + 1, day)
    if iso := _ISO.search(text):
        return _period(iso[1], int(iso[2]), iso[3])
    for words, (first, last) in _DAYS_AGO.items():
        if re.search(rf"\b{words}\b", text):
            return Period(today - timedelta(first), today - timedelta(last))
    return None


def _period(year: str | None, month: int, day: str | None) -> Period | None:
    try:
        first = date(int(year or 2000), month, int(day or 1))
        return Period(first, first + timedelta(_TOLD_WITHIN + (0 if day else 30)), year is None)
    except (ValueError, OverflowError):
        return None

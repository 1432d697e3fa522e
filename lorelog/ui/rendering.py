"""Renders the templates, with every value escaped, and defines the filters that they share."""

import re
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ledger.event import now
from lorelog.text import times
from lorelog.text.amounts import counted, size
from lorelog.ui import markdown, tool_inputs

_CODE = re.compile(r"`([^`\n]{1,400})`")
_TICKS = Markup('<code><span class="tick">`</span>{}<span class="tick">`</span></code>')
_HIDING = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_AGES = ((86_400, "day"), (3_600, "hour"), (60, "minute"))


def render(template: str, values: Mapping[str, Any]) -> bytes:
    """Render a template to UTF-8. Characters that hide or reorder text become a visible mark."""
    page = _templates.get_template(template).render(values)
    return _HIDING.sub("\ufffd", page).encode(errors="replace")


def prose(text: str, words: Sequence[str] = ()) -> Markup:
    """Stored text as HTML, with its `code` set apart and a query's words marked. Nothing is cut."""
    parts = enumerate(_CODE.split(text))
    return Markup().join(
        _TICKS.format(_marked(part, words)) if number % 2 else _marked(part, words)
        for number, part in parts
    )


def ago(time: str | int) -> Markup:
    """An ISO time or an event's time as HTML, such as "3 days ago". Beyond a week, the date."""
    at = time if isinstance(time, int) else times.parse(time) or 0
    seconds = (now() - at) // times.SECOND
    text = "just now"
    if abs(seconds) >= 7 * 86_400:
        return _time(at, _day(at), "day")
    if age := next((counted(abs(seconds) // n, u) for n, u in _AGES if abs(seconds) >= n), ""):
        text = f"{age} ago" if seconds > 0 else f"in {age}"
    return _time(at, text)


def clock(time: str | int) -> Markup:
    at = time if isinstance(time, int) else times.parse(time) or 0
    return _time(at, f"{_local(at):%H:%M %Z}", "clock")


def moment(time: str) -> Markup:
    at = times.parse(time) or 0
    return _time(at, _in_full(at), "full")


def _in_full(at: int) -> str:
    return f"{_day(at)}, {_local(at):%H:%M %Z}"


def _day(at: int) -> str:
    moment = _local(at)
    year = "" if moment.year == _local(now()).year else f" {moment.year}"
    return f"{moment.day} {moment:%b}{year}"


def _time(at: int, text: str, style: str = "") -> Markup:
    """A `time` element. The site's script writes one with a `style` anew in the browser's zone."""
    stamp = _local(at).isoformat(timespec="seconds")
    element = Markup('<time datetime="{}" title="{}" data-style="{}">{}</time>')
    return element.format(stamp, _in_full(at), style, text)


def _local(at: int) -> datetime:
    return datetime.fromisoformat(times.iso(at)).astimezone()


def excerpt(text: str, words: Sequence[str], length: int = 280) -> Markup:
    """The passage of a text that holds most of a query's words, as one line of marked HTML."""
    text = " ".join(text.split())
    found = list(_finder(words).finditer(text)) if words else []

    def variety(first: re.Match[str]) -> int:
        near = (each for each in found if 0 <= each.start() - first.start() < length // 2)
        return len({each[0].lower() for each in near})

    best = max(found, key=variety).start() if found else 0
    start = text.rfind(" ", max(0, best - length // 2), max(0, best - length // 4)) + 1
    start = start if best - start <= length // 2 else best
    end = max(text.rfind(" ", start, start + length + 1), start + length - 30)
    shown = text[start:] if len(text) <= start + length else f"{text[start:end]}…"
    return _marked(f"…{shown}" if start else shown, words)


def _finder(words: Sequence[str]) -> re.Pattern[str]:
    """A pattern for the words. Search goes by stems, so a word's last letters need not match."""
    stems = "|".join(re.escape(word[: max(4, len(word) - 3)]) for word in words)
    return re.compile(rf"(?<![^\W_])((?:{stems})[^\W_]*)", re.IGNORECASE)


def _marked(text: str, words: Sequence[str]) -> Markup:
    if not words:
        return escape(text)
    parts = _finder(words).split(text)
    mark = Markup("<mark>{}</mark>")
    return Markup().join(mark.format(p) if n % 2 else p for n, p in enumerate(parts))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("lorelog.ui"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.tests["starting_with"] = str.startswith
_templates.filters |= {
    "prose": prose,
    "marked": _marked,
    "excerpt": excerpt,
    "ago": ago,
    "clock": clock,
    "moment": moment,
    "markdown": markdown.rendered,
    "laid_out": tool_inputs.laid_out,
    "counted": counted,
    "size": size,
    "quoted": shlex.quote,
    "number": "{:,}".format,
    "labelled": lambda names: [(name, name.capitalize()) for name in names],
}

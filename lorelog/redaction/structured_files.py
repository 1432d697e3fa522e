"""Finds the secrets that only their place in a file or a table gives away."""

import re
from itertools import islice

from lorelog.redaction.lines import LINE_BREAK, line_start, lines_from
from lorelog.redaction.secret_names import NameEvidence, evidence_of
from lorelog.redaction.secret_values import PLACEHOLDER, Span, is_password, is_random
from lorelog.redaction.value_readers import argument_at, secret_group

_LONGEST_DOCUMENT = 16_384
_KIND = r"kind\": \"secret"  # At its longest.
_DOCUMENT_EDGE = re.compile(r"""---\s|kind\\?"?: """)
_DATA = re.compile(r"""(?<![a-z])(?:string)?data\\?"?: ?(?P<brace>\{|(?=[\r\n]))""")
_ENTRY = re.compile(r"""[\w.-]{1,100}+\\?"?: ?""")
_YAML_ENTRY = re.compile(r"""(?P<indent>[+-]? *+)(?P<name>["']?[\w.-]++["']?: ++)?""")


def kubernetes_secret(text: str, lead: re.Match[str]) -> list[Span]:
    """Find each value in the `data` and `stringData` of a Kubernetes Secret, in YAML or JSON."""
    lowered = lead.string
    start = max(0, lead.start() - _LONGEST_DOCUMENT)
    for edge in ("---\n", "---\r", "apiversion"):
        start = max(start, lowered.rfind(edge, start, lead.start()))
    start = max(start, lowered.rfind("kind", start, max(0, lead.start() - len(_KIND))))
    next_edge = _DOCUMENT_EDGE.search(lowered, lead.end(), lead.end() + _LONGEST_DOCUMENT)
    end = next_edge.start() if next_edge else lead.end() + _LONGEST_DOCUMENT
    if (next_object := lowered.find("apiversion", lead.end() + 40, end)) >= 0:
        end = next_object
    spans: list[Span] = []
    for data in islice(_DATA.finditer(lowered, start, end), 4):
        spans += (_braced_values if data["brace"] else _indented_values)(text, data, end)
    return [span for span in spans if not PLACEHOLDER.fullmatch(text[slice(*span)][:120])]


def _braced_values(text: str, data: re.Match[str], end: int) -> list[Span]:
    spans = []
    position = data.end()
    while entry := _ENTRY.search(data.string, position, end):
        if "}" in data.string[position : entry.start()]:
            break
        position = entry.end()
        if not entry[0].rstrip(": ").isdigit() and (span := argument_at(text, position)):
            spans.append(span)
            position = span[1]
    return spans


def _indented_values(text: str, data: re.Match[str], end: int) -> list[Span]:
    lowered = data.string
    data_indent = data.start() - line_start(lowered, data.start())
    spans = []
    for start, stop in lines_from(lowered, data.end(), end):
        entry = _YAML_ENTRY.match(lowered, start, stop)
        if not entry or len(entry["indent"]) <= data_indent:
            break
        if lowered.startswith("#", entry.end()):
            continue
        if span := argument_at(text, entry.end()) if entry["name"] else (entry.end(), stop):
            spans.append(span)
    return spans


_SEPARATORS = [re.compile(pattern) for pattern in (r"[|│]", r"\t+", ",", ";", r"  +")]
_HEADING = re.compile(r"""[\w #*`"\\/-]{0,40}""")
_MOST_ROWS = 200
_MOST_COLUMNS = 20


def table_column(text: str, lead: re.Match[str]) -> list[Span]:
    """Find the cells below a heading such as `password`, in a drawn, aligned or CSV table."""
    lowered = lead.string
    start = line_start(lowered, lead.start())
    header = lowered[start : lead.end()]
    separator = next((each for each in _SEPARATORS if each.search(header.strip())), None)
    if not separator or len(separator.findall(header)) > _MOST_COLUMNS:
        return []
    headings = _cells(lowered, separator, start, lead.end())
    if sum(begin < end for begin, end in headings) < 2:
        return []
    column = sum(begin < lead.start() for begin, _ in headings) - 1
    evidence = evidence_of(text[slice(*headings[column])])
    if evidence not in (NameEvidence.PASSWORD, NameEvidence.TOKEN):
        return []
    # A list of names in code ends its lines with a comma.
    is_list = separator.pattern == "," and header.rstrip().endswith(",")
    if is_list or not all(_HEADING.fullmatch(lowered, *cell) for cell in headings):
        return []
    looks_secret = is_password if evidence is NameEvidence.PASSWORD else is_random
    spans = []
    rows = lines_from(lowered, lead.end(), lead.end() + _LONGEST_DOCUMENT)
    for row in islice(rows, _MOST_ROWS):
        content = lowered[slice(*row)]
        if not any(map(str.isalnum, content)):
            continue
        cells = _cells(lowered, separator, *row)
        if len(cells) != len(headings) or content == header:
            break
        if looks_secret(text[slice(*cells[column])]):
            spans.append(cells[column])
    return spans


def _cells(lowered: str, separator: re.Pattern[str], start: int, end: int) -> list[Span]:
    """Split a row into the spans of its cells, without their padding and quotes."""
    cells = []
    end = start + len(lowered[start:end].rstrip())
    start = end - len(lowered[start:end].lstrip())
    for stop, resume in [
        *(gap.span() for gap in separator.finditer(lowered, start, end)),
        (end, 0),
    ]:
        cell = lowered[start:stop].rstrip(' `"\\')
        cells.append((start + len(cell) - len(cell.lstrip(' `"\\')), start + len(cell)))
        start = resume
    return cells


_POSTGRES_PORT = re.compile(r":(?:\*|\d?[56]43\d|6543|2506\d|26257):")
_FILE_BEFORE_PORT = re.compile(r"(?:/\S*|\.(?:py|[jt]sx?|go|rs|rb|java|c|h|md|txt|log|ya?ml)):\d")


def pgpass_entry(text: str, lead: re.Match[str]) -> Span | None:
    """Find the last field of `host:port:database:user:password`, which grep's lines resemble."""
    entry = re.split(r"\s", lead.string[max(0, lead.start() - 200) : lead.start()])[-1]
    entry = ":".join(entry.split(":")[-5:])
    if not re.search(r"[g-z.*]", entry):  # An IPv6 address or a fingerprint.
        return None
    unusual = not _POSTGRES_PORT.search(entry)
    if unusual and (_FILE_BEFORE_PORT.search(entry) or not is_password(lead["secret"])):
        return None
    return secret_group(text, lead)


_NETRC_LOGIN = re.compile(
    rf"(?:\bmachine\s+\S+|\bdefault|\blogin\s+\S+(?=\s*[\r\n]))(?:{LINE_BREAK}|\s)+"
    rf"(?:login\s+\S+(?:{LINE_BREAK}|\s)+)?password$"
)


def netrc_entry(text: str, lead: re.Match[str]) -> Span | None:
    before = lead.string[max(0, lead.start() - 300) : lead.start()]
    match = ("machine" in before or "default" in before) and _NETRC_LOGIN.search(before)
    is_entry = match and ("login" in match[0] or "." in match[0])
    return argument_at(text, lead.end()) if is_entry else None

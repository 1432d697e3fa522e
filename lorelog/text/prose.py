"""Reading a prompt or a reply as sentences, and only where a rule's cue word occurs."""

import re
import string
from collections.abc import Iterator, Set
from functools import cached_property

import msgspec

from lorelog.text.pasted import GAP, own_lines
from lorelog.text.patterns import pattern

LONGEST_SENTENCE = 1000
"""A longer sentence is cut to this many characters before any rule sees it."""

_MARKER = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +(?:\[ \] +)?")
_QUOTED = r""" `[^`]{1,200}` | "[^"]{1,400}" | “[^“”]{1,400}” | (?<!\w)'[^']{1,200}'(?!\w) """
_QUOTATION = re.compile(_QUOTED, re.VERBOSE)
_SENTENCE_END = re.compile(
    rf"""
    (?= [`"“'.!?。！？] )
    (?: {_QUOTED}
      | (?P<end> [.!?] (?<!e\.g\.) (?<!i\.e\.) (?<!\bvs\.) (?<!\betc\.) (?<!\ \.) (?=\ )
               | [。！？] ) )
    """,
    re.VERBOSE,
)
_EMPHASIS = re.compile(r"`[^`]{1,200}`|(?<![\w/*])\*\*(?![/*\s])|(?<![/*\s])\*\*(?![\w/*])")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,400}\)")
_SHORT_FENCE = re.compile(r"\s*```\w*\r?\n((?:[^\n`]{0,200}\n){1,10})```")
_UNFINISHED = pattern(r"(?: , | \b (?:the|an?|to|of|and|or|but|that|is|are|not|because) ) $")
_CONTINUATION = re.compile(r"(?:unless|except|because|but|or|until|otherwise|instead|than)\b")


_FOLDING = bytes(
    ord(letter.lower()) if letter in string.ascii_letters + "\n" else ord(" ")
    for letter in map(chr, range(256))
)


def unquoted(text: str) -> str:
    """The text with each quotation and code span blanked out, character for character."""
    if "`" not in text and '"' not in text and "“" not in text and text.count("'") < 2:
        return text
    return _QUOTATION.sub(lambda found: "_" * len(found[0]), text)


class Cues:
    """The keywords that a rule's sentences must have: one of `alone`, or both halves of a pair."""

    def __init__(self, alone: str, *pairs: tuple[str, str]) -> None:
        self._alone = _words(alone)
        self._pairs = [(_words(first), _words(second)) for first, second in pairs]
        self._leading = self._alone.union(*(first for first, _ in self._pairs))

    def among(self, words: Set[bytes]) -> list[bytes]:
        """Return the cues that are among these words. A pair is named by its first half."""
        if self._leading.isdisjoint(words):
            return []
        found = list(self._alone & words)
        for first, second in self._pairs:
            if not first.isdisjoint(words) and not second.isdisjoint(words):
                found += first & words
        return found


class Prose:
    """The writer's own words in one capture. Lines and sentences are worked out on demand."""

    def __init__(self, text: str, *, typed: bool) -> None:
        self.text = text
        self._typed = typed
        self._folded = folded(text)
        self._words = frozenset(self._folded.split())
        self._split: dict[int, list[str]] = {}

    @cached_property
    def lines(self) -> list[str]:
        lines = own_lines(self.text.replace("’", "'").lstrip("\ufeff"), typed=self._typed)
        return _unwrapped(lines) if self._typed else lines

    def cued(self, cues: Cues) -> list["Sentence"]:
        """Return the sentences that contain a rule's keywords."""
        present = cues.among(self._words)
        if not present or not (self._typed or self._has_cued_line(cues, present)):
            return []
        names = [cue.decode() for cue in present]
        found = []
        for number, line in enumerate(self.lines):
            if line and any(map(line.lower().__contains__, names)):
                for place, text in enumerate(self.split(number)):
                    if cues.among(frozenset(folded(text).split())):
                        found.append(Sentence(text, self, number, place))
        return found

    def _has_cued_line(self, cues: Cues, present: list[bytes]) -> bool:
        """Whether a single line has a cue. Checking that is cheaper than parsing the text."""
        lines = self._folded.split(b"\n")
        candidates = (line for cue in present for line in lines if cue in line)
        return any(cues.among(frozenset(line.split())) for line in candidates)

    def sentences(self) -> Iterator["Sentence"]:
        for number in range(len(self.lines)):
            for place, text in enumerate(self.split(number)):
                yield Sentence(text, self, number, place)

    def split(self, number: int) -> list[str]:
        """Return the sentences of the line with this number, without Markdown markup."""
        if number not in self._split:
            self._split[number] = _sentences(self.lines[number])
        return self._split[number]


class Sentence(msgspec.Struct, frozen=True):
    text: str
    prose: Prose
    line: int
    place: int

    @property
    def is_item(self) -> bool:
        return bool(_MARKER.match(self.prose.lines[self.line]))

    @property
    def is_heading(self) -> bool:
        line = self.prose.lines[self.line]
        bold = line.startswith("**") and line.endswith("**") and not line.endswith(".**")
        return bold or line.startswith("#")

    def before(self) -> str:
        """The previous sentence, if it is on this line or the one above."""
        if self.place:
            return self.prose.split(self.line)[self.place - 1]
        above = self.prose.split(self.line - 1) if self.line and not self.is_item else []
        return above[-1] if above else ""

    def after(self) -> list[str]:
        """The next two sentences, as far as they are on this line."""
        return self.prose.split(self.line)[self.place + 1 : self.place + 3]

    def below(self) -> list[str]:
        """Return what this sentence introduces: the items of a list, or else the next paragraph."""
        lines = self.prose.lines
        items: list[str] = []
        listed = False
        for number in range(self.line + 1, min(len(lines), self.line + 60)):
            line = lines[number]
            if line.endswith(":") and not _MARKER.match(line):
                break
            if not line and (listed or not items):
                continue
            marked = bool(_MARKER.match(line))
            if not line or line[0] in (GAP, "#") or (listed and not marked):
                break
            listed = marked
            items.append(" ".join(self.prose.split(number)).strip())
        return [_bounded(item) for item in items if item]

    def fenced(self) -> list[str]:
        """Return the short code block right below the sentence, if any, as inline code spans."""
        line, text = self.prose.lines[self.line], self.prose.text
        if GAP not in self.prose.lines[self.line + 1 : self.line + 3] or line not in text:
            return []
        end = text.index(line) + len(line)
        fence = _SHORT_FENCE.match(text[end : end + LONGEST_SENTENCE])
        code = [line.strip() for line in fence[1].splitlines() if line.strip()] if fence else []
        return [" ".join(f"`{line}`" for line in code)] if code else []


def folded(text: str) -> bytes:
    """The text in lower case, with a space for all but ASCII letters and line breaks."""
    return text.encode("utf-8", "replace").translate(_FOLDING)


def _unwrapped(lines: list[str]) -> list[str]:
    """Join the lines of a sentence that was wrapped by hand."""
    joined: list[str] = []
    for line in lines:
        if joined and line[:1].islower() and _runs_on(joined[-1], line):
            joined[-1] += " " + line
        else:
            joined.append(line)
    return joined


def _runs_on(above: str, line: str) -> bool:
    if not 1 < len(above) < LONGEST_SENTENCE or above[-1] in ".!?:":
        return False
    wrapped = len(above) >= 70 and above[0].isupper()
    return wrapped or bool(_UNFINISHED.search(above[-12:]) or _CONTINUATION.match(line))


def _sentences(line: str) -> list[str]:
    if not line or line == GAP:
        return []
    if marker := _MARKER.match(line):
        line = line[marker.end() :]
    line = " ".join(line.lstrip("#").split())
    if "**" in line:
        line = _EMPHASIS.sub(lambda found: "" if found[0] == "**" else found[0], line)
    if "](" in line:
        line = _LINK.sub(r"\1", line)
    ends = [found.end() for found in _SENTENCE_END.finditer(line) if found["end"]]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [_bounded(part) for part in parts if part]


def _bounded(text: str) -> str:
    if len(text) <= LONGEST_SENTENCE:
        return text
    return text[:LONGEST_SENTENCE].rsplit(" ", 1)[0] + "…"


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())

"""Edits JSON in place: new values take the file's layout, and removing them undoes it exactly."""

import json
import re
from typing import NamedTuple, NoReturn, TypeVar, cast

from ledger.errors import LorelogError
from lorelog.fileedit.drafts import LINE_END, FileDraft, has_stray_bytes
from lorelog.text.json_errors import cause_of

Keys = tuple[str | int, ...]
T = TypeVar("T")

_SPACE = re.compile(r"[ \t\r\n]*")
_PUNCTUATION = re.compile(r"[ \t\r\n]*[,:]?[ \t\r\n]*")
# A string or comment that never ends takes the rest, so that no later start is tried.
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*+"?|(//[^\r\n]*|/\*.*?\*/)|/\*.*', re.DOTALL)
_KINDS: dict[object, str] = {dict: "an object", list: "a list"}
_OPENERS: dict[object, str] = {dict: "{", list: "["}


class JsonMember(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class ParsedJson(NamedTuple):
    text: str
    root: JsonMember
    members: dict[int, list[JsonMember]]
    """The members of each object or list that was looked into, by its offset."""


class JsonText:
    """A view of a draft that holds one JSON object. A missing or blank file is an empty object.

    Where comments are allowed they are read as white space, and no edit removes one that stands
    outside the value which it is about.
    """

    def __init__(self, draft: FileDraft) -> None:
        self._draft = draft
        # It checks values and finds their ends, but keeps no objects, since a file may be large.
        self._decoder = json.JSONDecoder(
            parse_constant=self._refuse_constant, object_pairs_hook=lambda _: None
        )
        self._load("{}" + draft.line_end if _SPACE.fullmatch(draft.text) else draft.text)
        self._require(self._root, (), dict)

    def get(self, keys: Keys, kind: type[T]) -> T | None:
        """The value, or None if there is none. One of another kind is refused."""
        member = self._find(keys)
        if member is None:
            return None
        self._require(member, keys, kind)
        return cast(T, self._value(member))

    def peek(self, keys: Keys) -> object:
        member = self._find(keys)
        return self._value(member) if member else None

    def set(self, keys: Keys, value: object) -> None:
        """Replace a value where it stands, or add it last, with whatever must enclose it."""
        member = self._find(keys)
        if member is not None:
            if self._value(member) != value:
                self._splice(member.value_start, member.end, self._render(value, None))
        elif self._find(keys[:-1]) is not None:
            self._add(keys[:-1], keys[-1], value)
        else:
            self.set(keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value])

    def append(self, keys: Keys, value: object) -> None:
        self.set((*keys, len(self.get(keys, list) or [])), value)

    def remove(self, keys: Keys) -> None:
        """Remove a value, and what enclosed only it unless that was there before us."""
        outer, member = self._find(keys[:-1]), self._find(keys)
        if outer is None or member is None:
            return
        members = self._members(outer)
        index = members.index(member)
        receipt = self._draft.receipt
        if index > 0:
            self._cut(members[index - 1].end, member, member.end, "")
        elif len(members) > 1:
            self._cut(member.start, member, members[1].start, "")
        elif self._comments(outer.value_start, member, outer.end):
            space = receipt.empty.pop(_name(keys[:-1]), self._space_before(outer.end - 1))
            self._cut(outer.value_start + 1, member, outer.end - 1, space)
        elif len(keys) > 1 and _name(keys[:-1]) not in receipt.empty:
            self.remove(keys[:-1])
        else:
            self._splice(
                outer.value_start + 1, outer.end - 1, receipt.empty.pop(_name(keys[:-1]), "")
            )
            if len(keys) == 1 and (receipt.created or receipt.blank is not None):
                self._draft.text = receipt.blank or ""

    def refusal(self, keys: Keys, cause: str) -> LorelogError:
        member = self._find(keys)
        line = self._draft.line_at(member.start) if member else None
        return self._draft.refusal(f"has an unexpected shape: {_name(keys)} {cause}", line)

    def _value(self, member: JsonMember) -> object:
        return json.loads(self._text[member.value_start : member.end])

    def _require(self, member: JsonMember, keys: Keys, kind: type) -> None:
        if self._text[member.value_start] != _OPENERS[kind]:
            raise self.refusal(keys, f"should be {_KINDS[kind]}")

    def _load(self, text: str) -> None:
        self._source = text
        if self._draft.allows_comments and "/" in text:
            text = _STRING_OR_COMMENT.sub(_blanked, text)
        self._text = text
        reading = self._draft.parsed
        if not (isinstance(reading, ParsedJson) and reading.text == text):
            reading = self._draft.parsed = ParsedJson(text, self._parse(), {})
        _, self._root, self._known_members = reading

    def _parse(self) -> JsonMember:
        text = self._text
        try:
            self._decoder.decode(text)
        except json.JSONDecodeError as error:
            line = self._draft.line_at(error.pos)
            raise self._draft.refusal(f"is not valid JSON: {cause_of(error)}", line) from None
        except (ValueError, RecursionError) as error:
            raise self._draft.refusal(f"is not valid JSON: {error}", None) from None
        start = _skip(_SPACE, text, 0)
        return JsonMember("", start, start, text.rfind("}") + 1)

    def _refuse_constant(self, name: str) -> NoReturn:
        """Refuse NaN and Infinity, which Python reads but the agents do not."""
        tokens = re.finditer(rf'"(?:\\.|[^"\\])*"|{name}', self._text)
        offset = next(token.start() for token in tokens if token[0] == name)
        raise json.JSONDecodeError(f"the value {name} is not allowed", self._text, offset)

    def _splice(self, start: int, end: int, new: str) -> None:
        if not self._draft.text.strip() and self._draft.before is not None:
            self._draft.receipt.blank = self._draft.text
        self._load(self._source[:start] + new + self._source[end:])
        self._draft.text = self._source

    def _cut(self, start: int, member: JsonMember, end: int, new: str) -> None:
        """Replace a member and the punctuation around it, but not the comments there."""
        kept = self._comments(start, member, end)
        following = new + self._source[end : end + 1]
        last = ["", *_STRING_OR_COMMENT.findall(kept)][-1]
        ends_line = last.startswith("//") and not LINE_END.match(following)
        self._splice(start, end, kept + self._draft.line_end * ends_line + new)

    def _comments(self, start: int, member: JsonMember, end: int) -> str:
        """The comments in a span and outside the member, each with the space before it."""
        spans = ((start, member.start), (member.end, end))
        found = (
            each for span in spans for each in _STRING_OR_COMMENT.finditer(self._source, *span)
        )
        return "".join(self._space_before(each.start()) + each[0] for each in found)

    def _space_before(self, offset: int) -> str:
        return self._source[len(self._source[:offset].rstrip(" \t\r\n")) : offset]

    def _find(self, keys: Keys) -> JsonMember | None:
        if not keys:
            return self._root
        outer = self._find(keys[:-1])
        if outer is None:
            return None
        self._require(outer, keys[:-1], dict if isinstance(keys[-1], str) else list)
        found = [member for member in self._members(outer) if member.key == keys[-1]]
        if len(found) > 1:
            line = self._draft.line_at(found[1].start)
            raise self._draft.refusal(f"has {_name(keys)} for the second time", line)
        return found[0] if found else None

    def _members(self, outer: JsonMember) -> list[JsonMember]:
        if outer.start not in self._known_members:
            members: list[JsonMember] = []
            start = _skip(_SPACE, self._text, outer.value_start + 1)
            while start < outer.end - 1:
                key, value_start = len(members), start
                if self._text[outer.value_start] == "{":
                    key, key_end = self._decoder.raw_decode(self._text, start)
                    value_start = _skip(_PUNCTUATION, self._text, key_end)
                _, end = self._decoder.raw_decode(self._text, value_start)
                members.append(JsonMember(key, start, value_start, end))
                start = _skip(_PUNCTUATION, self._text, end)
            self._known_members[outer.start] = members
        return self._known_members[outer.start]

    def _add(self, outer_keys: Keys, key: str | int, value: object) -> None:
        outer = self._find(outer_keys)
        assert outer is not None
        members = self._members(outer)
        label = self._render(key, None) + self._colon if isinstance(key, str) else ""
        if members:
            last = members[-1]
            indent = self._indent_before(last.start)
            gap = self._colon[1:] if indent is None else self._draft.line_end + indent
            self._splice(last.end, last.end, f",{gap}{label}{self._render(value, indent)}")
            return
        inside = self._space_before(outer.end - 1)
        start = outer.end - 1 - len(inside)
        self._draft.receipt.empty[_name(outer_keys)] = inside
        outer_indent = self._indent_before(outer.start) if outer_keys else ""
        if outer_indent is None:
            after_comment = inside if start > outer.value_start + 1 else ""
            new = after_comment + label + self._render(value, None) + after_comment
        else:
            line_end, indent = self._draft.line_end, outer_indent + self._indent_step
            new = f"{line_end}{indent}{label}{self._render(value, indent)}{line_end}{outer_indent}"
        self._splice(start, outer.end - 1, new)

    def _render(self, value: object, indent: str | None) -> str:
        """A value as JSON in the file's layout, on one line if `indent` is None.

        Escapes keep a file in a legacy encoding unmixed.
        """
        text = json.dumps(
            value,
            ensure_ascii=has_stray_bytes(self._text),
            indent=None if indent is None else self._indent_step,
            separators=("," + self._colon[1:] if indent is None else ",", self._colon),
        )
        return text.replace("\n", self._draft.line_end + (indent or ""))

    def _indent_before(self, offset: int) -> str | None:
        """The indent before an offset, or None if other text stands before it on its line."""
        start = offset
        while start and self._source[start - 1] in " \t":
            start -= 1
        return self._text[start:offset] if start and LINE_END.match(self._text, start - 1) else None

    @property
    def _indent_step(self) -> str:
        members = self._members(self._root)
        step = self._indent_before(members[0].start) if members else None
        return "  " if step is None else step

    @property
    def _colon(self) -> str:
        members = self._members(self._root)
        return ":" if members and self._text[members[0].value_start - 1] == ":" else ": "


def _blanked(token: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", token[0]) if token[1] else token[0]


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _name(keys: Keys) -> str:
    name = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in keys)
    return name.removeprefix(".") or "the top level"

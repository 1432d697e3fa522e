"""Fingerprints of files, called sketches, which show later whether a memory's files have changed.

A sketch holds hashes of runs of three tokens. Layout, quotes, commas and brackets are not tokens,
so a formatter changes none of them.
"""

import os
import re
import stat
import struct
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from typing import Literal

from ledger.kinds import FileSketch

MOST_SKETCHES = 20
LARGEST_FILE = 256 * 1024
"""The sketch of a larger or a binary file records only that the file exists."""

Change = Literal["changed", "gone"]

_SAMPLE = 48
_MOST_PASSAGES = 4
_PASSAGE_LINES = 40
_MOST_LOST_SHARE = 0.4
_TOKEN = re.compile(r"\w+|[^\w\s,;'\"`()\[\]{}\\]")
_WORD = re.compile(r"\w+")
_NAME = re.compile(r"`(\w{3,})(?:\(\))?`|\b(\w+)\(\)|\b(\w*(?:[^\W_]_[^\W_]|[a-z][A-Z])\w*)")
_SETTING = re.compile(r"\W*(\w{3,})\W*?[:=]\W*(\d+)\b")
_KEYWORDS = re.compile(r"\s*(?:(?!return|await|raise|if|not)\w+ ){0,4}")
_MERE_MENTION = re.compile(r"\s*(?:import |from |use |#|//|/?\*|--|.*\brequire\()")


def sketch_of(root: str, path: str, claim: str, redact: Callable[[str], str]) -> FileSketch | None:
    """Fingerprint a file and the passages that `claim` names. Return None for a missing file."""
    try:
        file, status = _locate(root, path)
    except OSError:
        return None
    text = "\n".join(_text_of(file, status).splitlines())
    # A hash of a short secret could be guessed, so only what redaction leaves is hashed.
    safe = _hashes(text) & _hashes(redact(text))
    passages = list(_passages(text.splitlines(), claim))[:_MOST_PASSAGES]
    # What stands elsewhere in the file too would outlive the passage.
    unique = (_hashes(one) - _hashes(text.replace(one, "", 1)) for one in passages)
    return FileSketch(
        path=path,
        parts=tuple(filter(None, (_sample(part & safe) for part in (safe, *unique)))),
        lines=_sample(safe & {h for p in passages for h in _hashes(p.partition("\n")[0])}),
    )


def change_since(root: str, sketch: FileSketch) -> Change | None:
    """Say whether a file has changed or gone since its sketch. None is neither, or unreadable."""
    try:
        file, status = _locate(root, sketch.path)
    except (FileNotFoundError, NotADirectoryError):
        return "gone"
    except OSError:
        return None
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    is_comparable = _is_readable(status) and (sketch.parts or sketch.lines)
    return "changed" if is_comparable and _differs(file, stamp, sketch) else None


@lru_cache(maxsize=2048)
def _differs(file: str, stamp: object, sketch: FileSketch) -> bool:
    """Whether the file has lost what the sketch recorded. `stamp` only keys the cache."""
    try:
        present = _hashes(_read(file))
    except OSError:
        return False
    return not present.issuperset(_unpacked(sketch.lines)) or any(
        sum(hash not in present for hash in part) > _MOST_LOST_SHARE * len(part)
        for part in map(_unpacked, sketch.parts)
    )


def _passages(lines: list[str], claim: str) -> Iterator[str]:
    """Yield each block of the file that defines a name or a setting which the claim mentions."""
    said = set(_WORD.findall(claim.lower()))
    starts = [
        number
        for number, line in enumerate(lines)
        if (setting := _SETTING.match(line[:200])) and {setting[1].lower(), setting[2]} <= said
    ]
    names = dict.fromkeys("".join(groups) for groups in _NAME.findall(claim))
    for name in list(names)[:20]:
        mentions = [
            number
            for number, line in enumerate(lines)
            if name in line and name in _WORD.findall(line) and not _MERE_MENTION.match(line)
        ]
        if mentions:
            starts.append(min(mentions, key=lambda number: _definition_rank(lines[number], name)))
    for start in dict.fromkeys(starts):
        block = [lines[start]]
        for line in lines[start + 1 : start + _PASSAGE_LINES]:
            is_closing = line.lstrip()[:1] in ")]}"  # Or blank.
            if not is_closing and _indent(line) <= _indent(lines[start]):
                break
            block.append(line)
        yield "\n".join(block)


def _definition_rank(line: str, name: str) -> tuple[bool, int]:
    """Return a sort key that is lowest for the line which most likely defines the name."""
    before, _, after = line[:200].partition(name)
    return not (_KEYWORDS.fullmatch(before) and after.lstrip()[:1] in "(=:{<"), _indent(line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _hashes(text: str) -> set[int]:
    tokens = _TOKEN.findall(text)
    runs = zip(tokens, tokens[1:], tokens[2:], strict=False)
    return {zlib.crc32(run.encode()) for run in map(" ".join, runs)}


def _sample(hashes: Iterable[int]) -> bytes:
    """Pack the lowest hashes, which are as good as a random sample and the same each time."""
    chosen = sorted(hashes)[:_SAMPLE]
    return struct.pack(f">{len(chosen)}I", *chosen)


def _unpacked(sample: bytes) -> Collection[int]:
    return struct.unpack_from(f">{min(len(sample) // 4, _SAMPLE)}I", sample)


def _locate(root: str, path: str) -> tuple[str, os.stat_result]:
    """Resolve and stat a path. It may be a teammate's, so it is not followed out of the root."""
    file = os.path.realpath(os.path.join(root, path.replace("\0", "")))
    if not f"{file}/".startswith(f"{os.path.realpath(root).rstrip('/')}/"):
        raise PermissionError(path)
    return file, os.stat(file)


def _is_readable(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE


def _text_of(file: str, status: os.stat_result) -> str:
    try:
        return _read(file) if _is_readable(status) else ""
    except OSError:
        return ""


def _read(file: str) -> str:
    with open(file, "rb") as stream:
        content = stream.read(LARGEST_FILE)
    if content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return content.decode("utf-16", "replace")
    return "" if b"\0" in content else content.decode("utf-8-sig", "replace")

"""Reads one of a source's many Markdown files. One that cannot be read is counted and left."""

from pathlib import Path

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.capture.counts import Tally
from lorelog.text import textfile, times
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import split_front_matter
from lorelog.text.private_tags import without_private

LARGEST_FILE = 1 << 20

_TIME_FIELDS = ("updated", "updated_at", "modified", "date", "created")


class MarkdownFile(msgspec.Struct, frozen=True):
    file: str
    fields: dict[str, str]
    text: str
    """The file's text without its front matter, with line numbers unchanged."""
    at: int
    state: str
    """A stamp of path, size and time, which changes whenever the file does."""


def read_markdown(path: Path, limit: int = LARGEST_FILE) -> MarkdownFile:
    textfile.require_regular_file(path)
    text, status = textfile.read_text(path, limit, textfile.decode_prose), path.stat()
    if "\0" in text:
        raise LorelogError("not_text", f"{path} is not text.", "Check that it is the right file.")
    # Here, since a passage may span the sections that become separate memories.
    fields, text = split_front_matter(without_private(text, to_the_end=False))
    stated = (times.parse(fields[name], local=True) for name in _TIME_FIELDS if name in fields)
    at = next(filter(None, stated), status.st_mtime_ns // 1000)
    state = f"{path.resolve()!r}:{status.st_size}:{status.st_mtime_ns}"
    return MarkdownFile(well_formed(str(path)), fields, text, at, state)


def try_read_markdown(path: Path, tally: Tally) -> MarkdownFile | None:
    """Read a Markdown file, or count the failure and return None. Links are not followed."""
    name = well_formed(str(path))
    if path.is_symlink():
        tally.fail(name, 0, "a link")
        return None
    try:
        return read_markdown(path)
    except (LorelogError, OSError) as error:
        tally.fail(name, 0, well_formed(explained(error).message.replace(str(path), "the file")))
        return None


def require_folder(path: Path, owner: str, hint: str) -> None:
    if not path.is_dir():
        raise LorelogError("not_found", f"{path}, where {owner} would be, is not a folder.", hint)

"""A file's text as it is and as it will be, with what is needed to undo an edit."""

import json
import re
from pathlib import Path
from typing import Annotated

import msgspec

from ledger.errors import LorelogError
from lorelog.text.textfile import require_regular_file

LARGEST_FILE = 256 << 20  # Claude Code's state file can reach tens of megabytes.
UTF8, MARKED_UTF8 = "UTF-8", "UTF-8 with a byte-order mark"
LINE_END = re.compile(r"\r\n|\r|\n")


WhiteSpace = Annotated[str, msgspec.Meta(pattern=r"^[ \t\r\n]*$")]


class FileReceipt(msgspec.Struct, omit_defaults=True):
    """What an install changed in a file, so that uninstalling can restore the file exactly."""

    created: bool = False
    blank: WhiteSpace | None = None
    """All that the file held, if that was only white space."""
    empty: dict[str, WhiteSpace] = {}
    """The objects and lists that stood empty until we filled them, and the space inside each."""
    approvals: list[str] | None = None
    """The permission entries that we added. None means that we do not know."""


class FileDraft:
    """A file being edited in memory. What editors leave alone in `text` is stored byte for byte."""

    def __init__(
        self, path: Path, receipt: FileReceipt | None = None, new_mode: int = 0o600
    ) -> None:
        self.path = path
        self.new_mode = new_mode
        self.before = read(path)
        receipt = receipt or FileReceipt()
        self.receipt = FileReceipt(created=True) if self.before is None else receipt
        self.details: list[str] = []
        """What was done to the text, in words for the plan."""
        self.allows_comments = False
        self.parsed: object = None
        """An editor's last reading of the text, since a large file is slow to parse."""
        content = self.before or b""
        self._encoding = json.detect_encoding(content)
        try:
            self.text = content.decode(self._encoding, "surrogateescape")
        except UnicodeDecodeError as error:
            line = content[: error.start].count(b"\n") + 1
            raise self.refusal(f"is not valid {self._encoding.upper()}", line) from None
        self.original = self.text
        first_line_end = LINE_END.search(self.text)
        self.line_end = first_line_end[0] if first_line_end else "\n"

    @property
    def changed(self) -> bool:
        return self.text != self.original

    @property
    def after(self) -> bytes | None:
        """The bytes to store, or None if there is to be no file."""
        if self.receipt.created and not self.text.strip():
            return None
        return self.text.encode(self._encoding, "surrogateescape")

    @property
    def encoding(self) -> str:
        if not self._encoding.startswith("utf-8"):
            return self._encoding.upper()
        if has_stray_bytes(self.original):
            return "a legacy encoding"
        return UTF8 if self._encoding == "utf-8" else MARKED_UTF8

    def line_at(self, offset: int) -> int:
        return len(LINE_END.findall(self.text, 0, offset)) + 1

    def refusal(self, cause: str, line: int | None) -> LorelogError:
        where = f"{self.path}, line {line}," if line else self.path
        return LorelogError(
            "invalid_agent_settings",
            f"{where} {cause}.",
            "Nothing was changed. Mend the file, or move it away, and run the command again.",
        )


def has_stray_bytes(text: str) -> bool:
    """Whether `text` was decoded from bytes that are not UTF-8."""
    return not text.isascii() and re.search("[\udc80-\udcff]", text) is not None


def read(path: Path) -> bytes | None:
    try:
        require_regular_file(path)
    except FileNotFoundError:
        return None
    if path.stat().st_size > LARGEST_FILE:
        raise LorelogError(
            "too_large",
            f"{path} is larger than {LARGEST_FILE >> 20} MiB.",
            "Nothing was changed. Check that it is the right file.",
        )
    return path.read_bytes()

"""Gets a passphrase from a file or from the person at the terminal."""

import getpass
import re
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from identity.passphrase import normalised, require_strong
from ledger.errors import LorelogError, explained
from lorelog.text.textfile import read_text, require_regular_file

MOST_BYTES = 16 << 10
ATTEMPTS = 3

_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")
_ONE_LINE = "Put the passphrase in it as text, alone on one line."


def from_file(path: Path, *, allow_pipe: bool = False) -> str:
    """Read a one-line passphrase file. A pipe can block for ever, so the service allows none."""
    try:
        if not allow_pipe:
            require_regular_file(path)
        text = read_text(path, MOST_BYTES)
    except OSError as error:
        raise explained(error) from error
    # Editors leave these behind: a second byte-order mark, or DOS's end-of-file mark.
    text = text.lstrip("\ufeff").rstrip().removesuffix("\x1a")
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if not lines:
        problem = "is empty"
    elif any(map(_NOT_TEXT.search, lines)):
        problem = "is not plain text"
    elif len(lines) > 1:
        problem = f"has {len(lines)} lines of text"
    else:
        return lines[0]
    raise LorelogError("bad_passphrase_file", f"The passphrase file {path} {problem}.", _ONE_LINE)


def others_can_read(path: Path) -> bool:
    """Whether a file's mode lets others read it. Callers only warn, as containers often do this."""
    try:
        return bool(path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH))
    except OSError:
        return False


def ask(new: bool, user_inputs: Sequence[str] = ()) -> str:
    """Ask for a passphrase on the terminal, unechoed. A new one must be strong and typed twice."""
    if sys.stdin is None or not sys.stdin.isatty():
        raise LorelogError(
            "passphrase_required",
            "A passphrase is needed, and there is no terminal to ask on.",
            "Put it in a file, and name that file in LORELOG_KEY_PASSPHRASE_FILE.",
        )
    if not new:
        return _typed("Passphrase: ")
    for _ in range(ATTEMPTS - 1):
        try:
            return _new_passphrase(user_inputs)
        except LorelogError as error:
            if error.code == "interrupted":
                raise
            print(error.message, error.hint, sep="\n", file=sys.stderr)
    return _new_passphrase(user_inputs)


def _new_passphrase(user_inputs: Sequence[str]) -> str:
    passphrase = _typed("New passphrase: ")
    require_strong(passphrase, user_inputs)
    require_same(passphrase, _typed("The same again: "))
    return passphrase


def require_same(passphrase: str, again: str) -> None:
    if normalised(again) != normalised(passphrase):
        raise LorelogError(
            "passphrase_mismatch", "The two passphrases differ.", "Type the same one twice."
        )


def _typed(prompt: str) -> str:
    try:
        return getpass.getpass(prompt).strip()
    except EOFError as error:
        raise LorelogError("interrupted", "No passphrase was given.") from error
    except UnicodeError as error:
        raise LorelogError(
            "bad_passphrase",
            "What was typed is not text in this terminal's encoding.",
            "Set the terminal and LANG to UTF-8.",
        ) from error

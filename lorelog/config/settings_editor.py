"""Reads, checks and saves the settings that a browser may edit. No message names a path."""

import hashlib
import os
import re
import threading
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Literal, cast

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.config import browser_settings, loading
from lorelog.config.browser_settings import Value, shown
from lorelog.config.key_aliases import OTHER_SPELLINGS, Key
from lorelog.config.settings import Settings
from lorelog.fileedit import commit
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText
from lorelog.text.textfile import decode_leniently

Edits = Mapping[str, str | None]
"""What was typed for each setting. None takes it out of the file."""

_FILE = "The settings file"
_saving = threading.Lock()


class SettingEntry(msgspec.Struct, frozen=True, kw_only=True):
    """One editable setting, with its values as text that is safe to show."""

    name: str
    value: str
    in_file: str | None
    default: str
    variable: str | None
    """The environment variable that sets it, if any."""
    is_remote: bool

    @property
    def origin(self) -> Literal["environment", "file", "default"]:
        return "environment" if self.variable else "default" if self.in_file is None else "file"

    @property
    def lock(self) -> str:
        if self.variable:
            return f"`{self.variable}` sets this in the service's environment."
        return "It is on another machine, so only the file can change it." if self.is_remote else ""


class SettingChange(msgspec.Struct, frozen=True):
    entry: SettingEntry
    value: Value | None
    """The new value, or None to take the setting out of the file."""

    @property
    def after(self) -> str:
        return self.entry.default if self.value is None else shown(self.entry.name, self.value)


class ProposedSettings(msgspec.Struct, frozen=True):
    changes: list[SettingChange]
    errors: dict[str, str]


class EditableSettings:
    """A snapshot of the settings file, to which edits can be saved. Raises if it does not load."""

    def __init__(self, file: Path, environment: Mapping[str, str]) -> None:
        self._file, self._environment = file, environment
        self._target = Path(os.path.realpath(file))
        try:
            self._draft = FileDraft(self._target)
            from_file = self._loaded(self._draft.before)
            self._text = JsonText(self._draft)
        except (LorelogError, OSError) as error:
            raise _without_private_details(error) from error
        self.settings = loading.overridden(from_file, environment)
        variables = loading.set_by(environment)
        self.entries = {
            name: self._entry(name, from_file, variables) for name in browser_settings.NAMES
        }
        content = os.fsencode(self._target) + b"\0" + (self._draft.before or b"")
        self.revision = hashlib.sha256(content).hexdigest()

    def refusal(self, restart_to_apply: Sequence[str] = ()) -> LorelogError | None:
        """Why nothing can be saved now."""
        if restart_to_apply:
            names = ", ".join(f"`{name}`" for name in restart_to_apply)
            message = f"{_FILE} changes {names}, which needs a restart."
            hint = "Run `lorelog serve stop` and then `lorelog ui`, or take the change back."
            return LorelogError("restart_required", message, hint)
        if self._draft.before is None and self._file.is_symlink():
            message = f"{_FILE} is a link to a file that is not there."
            return LorelogError("not_found", message, "Mend the link, or remove it.")
        if self._draft.before is not None and not _is_writable(self._target):
            return LorelogError("read_only", f"{_FILE} is read-only.", "Make it writable.")
        return None

    def require_revision(self, revision: str) -> None:
        if revision != self.revision:
            raise _changed_meanwhile()

    def propose(self, edits: Edits) -> ProposedSettings:
        """Check typed edits, and return the changes and errors. Unchanged values are left out."""
        browser_settings.require_listed(edits)
        proposal = ProposedSettings([], {})
        for entry in (entry for name, entry in self.entries.items() if name in edits):
            try:
                proposal.changes.extend(_changes(entry, edits[entry.name]))
            except ValueError as error:
                proposal.errors[entry.name] = str(error)
        return proposal

    def save(self, changes: Sequence[SettingChange]) -> Settings:
        """Write changes to the file, and return the new settings.

        All else stays byte for byte, and nothing is written over a change made since the reading.
        """
        try:
            for change in changes:
                key = tuple(change.entry.name.split("."))
                if key in OTHER_SPELLINGS:
                    self._text.remove(OTHER_SPELLINGS[key].written)
                if change.value is None:
                    self._text.remove(key)
                else:
                    self._text.set(key, change.value)
            saved = loading.overridden(self._loaded(self._draft.after), self._environment)
            with _saving:
                if Path(os.path.realpath(self._file)) != self._target:
                    raise _changed_meanwhile()
                commit.store_one(self._draft)
        except (LorelogError, OSError) as error:
            raise _without_private_details(error) from error
        return saved

    def _entry(self, name: str, from_file: Settings, variables: Mapping[Key, str]) -> SettingEntry:
        key = tuple(name.split("."))
        value, stored, default = (
            cast(Value, reduce(getattr, key, settings))
            for settings in (self.settings, from_file, Settings())
        )
        spellings = [key, OTHER_SPELLINGS[key].written] if key in OTHER_SPELLINGS else [key]
        is_in_file = any(self._text.peek(written) is not None for written in spellings)
        return SettingEntry(
            name=name,
            value=shown(name, value),
            in_file=shown(name, stored) if is_in_file else None,
            default=shown(name, default),
            variable=variables.get(key),
            is_remote=name == browser_settings.ENDPOINT and browser_settings.is_remote(str(value)),
        )

    def _loaded(self, content: bytes | None) -> Settings:
        if len(content or b"") > loading.MOST_BYTES:
            message = f"{_FILE} may hold {loading.MOST_BYTES:,} bytes at most."
            raise LorelogError("too_large", message, "Check that it is the right file.")
        return loading.convert(loading.parse_json(decode_leniently(content or b""), _FILE), _FILE)


def _without_private_details(failure: Exception) -> LorelogError:
    """An error for a browser, which names the line or the key but no path and no value."""
    error = explained(failure)
    if error.code == "changed_meanwhile":
        return _changed_meanwhile()
    if isinstance(failure, OSError):
        return LorelogError(error.code, f"{_FILE} cannot be used: {failure.strerror}.", error.hint)
    message = f"{_FILE} cannot be edited here."
    if error.message.startswith(_FILE):
        message = re.sub(r"(?s)(?<= is wrong\.) .*", "", error.message)
        message = re.sub(r"(?s)in (`redaction\.patterns`), .*", r"\1 is wrong.", message)
    return LorelogError(error.code, message, "`lorelog config validate` says more.")


def _changes(entry: SettingEntry, typed: str | None) -> list[SettingChange]:
    if entry.lock:
        raise ValueError(entry.lock)
    if typed is None:
        return [] if entry.in_file is None else [SettingChange(entry, None)]
    change = SettingChange(entry, browser_settings.parse(entry.name, typed))
    return [] if change.after == entry.value else [change]


def _is_writable(file: Path) -> bool:
    """Whether a file may be written. A read-only mode counts even for root."""
    return os.access(file, os.W_OK) and bool(file.stat().st_mode & 0o222)


def _changed_meanwhile() -> LorelogError:
    return LorelogError(
        "changed_meanwhile",
        f"{_FILE} has changed since this page read it, so nothing was saved.",
        "The page now shows its values, with your edits on top. Review them again.",
    )

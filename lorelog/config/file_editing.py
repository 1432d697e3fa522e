"""Changes one setting in the user's file, and leaves the rest of it byte for byte."""

from collections.abc import Callable
from pathlib import Path

from ledger.errors import LorelogError
from lorelog.config import browser_settings, loading
from lorelog.config.key_aliases import OTHER_SPELLINGS, Key
from lorelog.config.settings import Settings
from lorelog.fileedit import commit
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText


def change(file: Path, key: Key, new_value: Callable[[Settings], object]) -> None:
    """Set one key in the settings file. `new_value` gets the file's settings, not variables'."""
    draft = FileDraft(file.resolve())
    value = new_value(loading.load(file, {}))
    JsonText(draft).set(key, value)
    commit.store_one(draft)


def set_typed(file: Path, key: Key, typed: str) -> object:
    """Set one key from typed text, and return its value. The result must be valid as a whole.

    The file need not be valid before, so this can mend a wrong value.
    """
    draft = FileDraft(file.resolve())
    text = JsonText(draft)
    if key in OTHER_SPELLINGS:
        text.remove(OTHER_SPELLINGS[key].written)
    if typed.strip() == "default":
        text.remove(key)
    else:
        text.set(key, _value_of(key, typed.strip()))
    try:
        settings = loading.convert(loading.parse_json(draft.text, str(file)), str(file))
    except LorelogError as error:
        raise LorelogError(error.code, error.message, "Nothing was changed.") from error
    commit.store_one(draft)
    return dict(loading.keys(settings))[key]


def _value_of(key: Key, typed: str) -> object:
    name, default = ".".join(key), dict(loading.keys(Settings()))[key]
    if isinstance(default, int | float) and not isinstance(default, bool):
        try:
            return browser_settings.parse(name, typed)
        except ValueError as error:
            message = f"`{name}` cannot be that. {error}"
            raise LorelogError("invalid_config", message, "Nothing was changed.") from error
    return loading.parse_text(typed, key[-1], default)


def set_injected(file: Path, pool: bytes, injected: bool) -> None:
    """Add a pool to those whose memories agents are told, or remove it, in the settings file."""

    def others(settings: Settings) -> list[str]:
        context = settings.prompt_context
        pairs = zip(context.shared_pools, context.trusted, strict=True)
        return [written for written, start in pairs if not pool.hex().startswith(start)]

    if loading.load(file, {}).prompt_context.trusts(pool) != injected:
        added = [pool.hex()] if injected else []
        change(file, ("prompt_context", "shared_pools"), lambda old: others(old) + added)

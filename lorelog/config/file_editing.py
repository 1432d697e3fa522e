"""Changes one setting in the user's file, and leaves the rest of it byte for byte."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lorelog.config import key_aliases, loading
from lorelog.config.settings import Settings
from lorelog.fileedit import commit
from lorelog.fileedit.drafts import FileDraft, FileReceipt
from lorelog.fileedit.json_editor import JsonText


def change(file: Path, key: key_aliases.Key, new_value: Callable[[Settings], object]) -> None:
    """Set one key in the settings file. `new_value` gets the file's settings, not variables'."""
    draft = FileDraft(file.resolve(), FileReceipt(), 0o600)
    value = new_value(loading.load(file, {}))
    JsonText(draft).set(key, value)
    with ExitStack() as undo:
        commit.store([draft], undo)
        undo.pop_all()


def set_injected(file: Path, pool: bytes, injected: bool) -> None:
    """Add a pool to those whose memories agents are told, or remove it, in the settings file."""

    def others(settings: Settings) -> list[str]:
        context = settings.prompt_context
        pairs = zip(context.shared_pools, context.trusted, strict=True)
        return [written for written, start in pairs if not pool.hex().startswith(start)]

    if loading.load(file, {}).prompt_context.trusts(pool) != injected:
        added = [pool.hex()] if injected else []
        change(file, ("prompt_context", "shared_pools"), lambda old: others(old) + added)

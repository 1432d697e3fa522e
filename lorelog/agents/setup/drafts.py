"""The files of one install, as they are and as they will be. Nothing here writes."""

import copy
from pathlib import Path

from lorelog.agents.setup.receipts import Receipts
from lorelog.fileedit.drafts import FileDraft, FileReceipt
from lorelog.fileedit.locations import FileLocation


class Drafts:
    """The files of one plan, each read once however many parts or links lead to it."""

    def __init__(self, receipts: Receipts) -> None:
        self.by_path: dict[Path, FileDraft] = {}
        self.notes: list[str] = []
        self._receipts = receipts

    def __getitem__(self, place: FileLocation) -> FileDraft:
        path = place.target()
        if path not in self.by_path:
            receipt = copy.deepcopy(self._receipts.files.get(str(path), FileReceipt()))
            self.by_path[path] = FileDraft(path, receipt, 0o644 if place.project else 0o600)
            self.by_path[path].allows_comments = place.comments
        return self.by_path[path]

    def as_found(self) -> "Drafts":
        """The same files before any edit."""
        found = Drafts(self._receipts)
        for path, draft in self.by_path.items():
            found.by_path[path] = copy.copy(draft)
            found.by_path[path].text = draft.original
        return found

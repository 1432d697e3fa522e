"""Records what each install changed, so that an uninstall can reverse it.

An agent's files may hold API keys, so a receipt copies nothing from them but white space.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec

from ledger.files import FileLock, make_private_directory, write_atomically
from lorelog.agents.setup.options import InstallOptions
from lorelog.fileedit.drafts import FileReceipt


class Install(msgspec.Struct, frozen=True):
    agent: str
    options: InstallOptions
    files: Annotated[list[str], msgspec.Meta(min_length=1)]
    """The install's files. The first holds the hooks, and identifies the install."""
    claims: list[str]
    """The `claim` of each part. A part that two installs claim stays until both are gone."""


class Receipts(msgspec.Struct, omit_defaults=True):
    installs: list[Install] = []
    files: dict[str, FileReceipt] = {}
    folders: set[str] = set()
    """The folders that lorelog created."""

    def others(self, install: Install) -> list[Install]:
        return [other for other in self.installs if other.files[0] != install.files[0]]

    def forget_unused(self) -> None:
        used = {file for install in self.installs for file in install.files}
        self.files = {file: receipt for file, receipt in self.files.items() if file in used}
        self.folders &= {str(folder) for file in used for folder in Path(file).parents}


def load(data: Path) -> Receipts:
    """Read the receipts. Damaged ones count as empty, as entries are recognisable without them."""
    try:
        content = _file(data).read_bytes() if _file(data).is_file() else b"{}"
        return msgspec.json.decode(content, type=Receipts, dec_hook=lambda _, text: Path(text))
    except (OSError, msgspec.DecodeError):
        return Receipts()


@contextmanager
def editing(data: Path) -> Iterator[Receipts]:
    """Yield the receipts as they are now, with other installers held off, and then store them."""
    make_private_directory(data)
    with FileLock(data / "installs.lock"):
        receipts = load(data)
        yield receipts
        receipts.forget_unused()
        if not receipts.installs:
            _file(data).unlink(missing_ok=True)
        elif receipts != load(data):
            content = msgspec.json.encode(receipts, enc_hook=str, order="deterministic")
            write_atomically(_file(data), msgspec.json.format(content))


def _file(data: Path) -> Path:
    return data / "installs.json"

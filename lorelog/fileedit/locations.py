"""Resolves the path of an agent's file, and refuses links that lead out of a project."""

import os
import stat
from pathlib import Path

import msgspec

from ledger.errors import LorelogError

MOST_LINKS = 40


class FileLocation(msgspec.Struct, frozen=True):
    path: Path
    project: Path | None = None
    """Set for a file in a repository, which a stranger may have filled with links."""
    comments: bool = False
    """Whether the agent allows comments in this JSON."""

    def target(self) -> Path:
        """The file to edit. The user's own links are followed, so that they stay links."""
        if self.project is None:
            return real(self.path)
        file = self._folder_inside(self.project) / self.path.name
        if os.path.lexists(file):
            status = file.lstat()
            if stat.S_ISLNK(status.st_mode):
                raise self._refusal("is a symbolic link")
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                raise self._refusal("is a hard link")
        return file

    def _folder_inside(self, project: Path) -> Path:
        folder = project
        ahead = list(self.path.parent.relative_to(project).parts)
        links = 0
        while ahead:
            name = ahead.pop(0)
            if name == "..":
                if folder == project:
                    raise self._refusal("lies behind a link that leaves the project")
                folder = folder.parent
            elif (folder / name).is_symlink():
                link, links = (folder / name).readlink(), links + 1
                if link.is_absolute():
                    raise self._refusal("lies behind an absolute link")
                if links > MOST_LINKS:
                    raise self._refusal("lies behind a loop of links")
                ahead[:0] = link.parts
            else:
                folder /= name
        return folder

    def _refusal(self, cause: str) -> LorelogError:
        return LorelogError(
            "unsafe_link",
            f"{self.path} {cause}, and a project's install stays inside the project.",
            "Nothing was changed. Replace the link, or use --scope user. A linked skill can be "
            "left out with --no-skill, and Claude Code's settings named with --settings.",
        )


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))

"""Installs each shipped `skills/NAME/SKILL.md` into an agent's skills folder."""

import hashlib
import re
from pathlib import Path

from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.fileedit.drafts import LINE_END
from lorelog.fileedit.locations import FileLocation

SHIPPED = Path(__file__).parents[1] / "skills"
_CHECKSUM_LINE = re.compile(r"\n<!-- Written by lorelog \(\w+\)[^\n]*\n?\Z")


class Skill(InstallPart):
    """One installed skill file. It ends in a checksum, so a copy that the user edited is kept."""

    name = "skill"

    def __init__(self, request: InstallRequest, folder: FileLocation, skill: str) -> None:
        super().__init__(request, FileLocation(folder.path / skill / "SKILL.md", folder.project))
        self._skill = skill

    def add(self, drafts: Drafts) -> None:
        draft, state = drafts[self.place], self.state(drafts)
        if state == "unmanaged":
            drafts.notes.append(f"{draft.path} is your own, so it is left as it is.")
        elif state != "installed":
            draft.text = current_text(self._skill)
            draft.details.append(f"{'add' if state == 'missing' else 'update'} the skill")

    def remove(self, drafts: Drafts) -> None:
        if self.state(drafts) in ("installed", "outdated"):
            draft = drafts[self.place]
            draft.text, draft.receipt.created = "", True
            draft.details.append("remove the skill")

    def state(self, drafts: Drafts) -> State:
        draft = drafts[self.place]
        if draft.before is None:
            return "missing"
        text = LINE_END.sub("\n", draft.text)
        if text == current_text(self._skill):
            return "installed"
        return "outdated" if text == with_checksum(_CHECKSUM_LINE.sub("", text)) else "unmanaged"


def skills_of(request: InstallRequest, *, shared: bool) -> list[Skill]:
    """Return an install's skills. The `shared` ones stay until no installed agent reads them."""
    project = request.options.project_dir
    if request.options.skills_dir:
        folder = FileLocation(request.options.skills_dir)
    elif shared:
        folder = FileLocation((project or Path.home()) / ".agents" / "skills", project)
    else:
        folder = request.location("skills")
    return [Skill(request, folder, file.parent.name) for file in sorted(SHIPPED.glob("*/SKILL.md"))]


def current_text(skill: str) -> str:
    return with_checksum((SHIPPED / skill / "SKILL.md").read_text("utf-8"))


def with_checksum(text: str) -> str:
    checksum = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return f"{text}\n<!-- Written by lorelog ({checksum}). If you edit it, it is yours. -->\n"

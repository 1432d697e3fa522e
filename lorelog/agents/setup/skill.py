"""Our skills in an agent's folder of them: one for each `skills/NAME/SKILL.md` that we ship."""

import hashlib
import re
from pathlib import Path

from lorelog.agents.setup.drafts import Drafts
from lorelog.agents.setup.inspection import State
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import InstallPart
from lorelog.fileedit.drafts import LINE_END
from lorelog.fileedit.locations import FileLocation

SHIPPED = Path(__file__).parents[1] / "skills"
_SEAL = re.compile(r"\n<!-- Written by lorelog \(\w+\)[^\n]*\n?\Z")


class Skill(InstallPart):
    """Its last line holds a checksum of the rest, so a copy that the user edited is theirs."""

    name = "skill"

    def __init__(self, folder: FileLocation, skill: str) -> None:
        self.place = FileLocation(folder.path / skill / "SKILL.md", folder.project)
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
        return "outdated" if text == sealed(_SEAL.sub("", text)) else "unmanaged"


def skills_in(usual_folder: FileLocation, options: InstallOptions) -> list[Skill]:
    folder = FileLocation(options.skills_dir) if options.skills_dir else usual_folder
    return [Skill(folder, file.parent.name) for file in sorted(SHIPPED.glob("*/SKILL.md"))]


def shared_skills(options: InstallOptions) -> list[Skill]:
    """In the folder that several agents read. It keeps them until the last of those has gone."""
    project = options.project_dir
    return skills_in(
        FileLocation((project or Path.home()) / ".agents" / "skills", project), options
    )


def current_text(skill: str) -> str:
    return sealed((SHIPPED / skill / "SKILL.md").read_text("utf-8"))


def sealed(text: str) -> str:
    checksum = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return f"{text}\n<!-- Written by lorelog ({checksum}). If you edit it, it is yours. -->\n"

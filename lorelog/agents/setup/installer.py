"""Plans and inspects installs. An agent's own module says only what goes into which file."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.agents import launchers
from lorelog.agents.homes import HOMES, home_of, moved_home
from lorelog.agents.setup import receipts
from lorelog.agents.setup.inspection import InstallCheck
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.agents.setup.plan import InstallPlan
from lorelog.agents.setup.receipts import Install, Receipts
from lorelog.agents.setup.skill import Skill, skills_of
from lorelog.config.paths import Paths
from lorelog.fileedit.locations import real

DEFAULTS = InstallOptions()


class Layout(NamedTuple):
    hooks: InstallPart
    skills: list[Skill]
    parts: list[InstallPart]
    """Every part of the install: its hooks first, and its skills last."""


class Installer(msgspec.Struct):
    agent: str
    parts: Callable[[InstallRequest], list[InstallPart]]
    """Lists the parts of an install other than its skills, with the hooks first."""
    program: str = ""
    """The agent's executable, if that differs from the agent's name."""
    home_option: str = ""
    takes_settings: bool = False
    shares_skills: bool = True
    """False if the agent reads skills from its own folder, and not from `.agents/skills`."""
    scopes: tuple[str, ...] = ("user", "project")
    afterwards: str = ""
    """Tells the user what to do before newly installed hooks will run."""

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        request = InstallRequest(self.agent, paths, options)
        parts = self.parts(request)
        skills = skills_of(request, shared=self.shares_skills) if options.skill else []
        return Layout(parts[0], skills, [*parts, *skills])

    def subagent_advice(self, options: InstallOptions = DEFAULTS) -> str:
        """Return advice on the subagents that cannot use lorelog's tools, or "" if none."""
        return ""

    def detected(self, environment: Mapping[str, str]) -> bool:
        program = shutil.which(self.program or self.agent, path=environment.get("PATH", ""))
        return program is not None or os.path.isdir(home_of(self.agent, environment))

    def plan_install(self, paths: Paths, options: InstallOptions = DEFAULTS) -> InstallPlan:
        options = self._settle(options)
        _require_usable(paths, options)
        layout = self.layout(paths, options)
        known = _receipts_for(paths, layout)
        drafts = Drafts(known)
        for part in layout.parts:
            part.add(drafts)
        if self.afterwards and drafts[layout.hooks.place].changed:
            drafts.notes.append(self.afterwards)
        if advice := self.subagent_advice(options):
            drafts.notes.append(advice)
        if options.scope == "project":
            drafts.notes.append(
                "These files name paths on this machine. If you commit them, the hooks do nothing "
                "on other machines, and the MCP server fails to start there."
            )
        install = self._install(layout, options, known)
        return InstallPlan(paths, install, drafts, drafts.folders_made(), adding=True)

    def plan_uninstall(
        self, paths: Paths, options: InstallOptions = DEFAULTS, staying: list[Install] | None = None
    ) -> InstallPlan:
        """Plan a removal that spares the parts used by `staying` (default: all other installs)."""
        options = self._as_installed(paths, self._settle(options))
        layout = self.layout(paths, options)
        known = _receipts_for(paths, layout)
        drafts = Drafts(known)
        install = self._install(layout, options, known)
        staying = known.others(install) if staying is None else staying
        others = [other for other in staying if os.path.exists(other.files[0])]
        users = {claim: other for other in others for claim in other.claims}
        for part in reversed(layout.parts):
            if part.claim not in users:
                part.remove(drafts)
            elif part.state(drafts) != "missing":
                other = users[part.claim].files[0]
                drafts.notes.append(f"{part.place.path} still serves the install in {other}.")
        removed = [skill for skill in layout.skills if drafts[skill.place].changed]
        folders = drafts.folders_made() | {skill.place.target().parent for skill in removed}
        return InstallPlan(paths, install, drafts, folders, adding=False)

    def plan_update(
        self, paths: Paths, options: InstallOptions, *, asked: bool
    ) -> InstallPlan | None:
        """Plan to update an install's outdated parts. None if another installation owns it.

        Nothing that is missing is added, since the user may have taken it out. Unless they have
        `asked`, hooks that work are not changed where that would cost the agent's trust in them.
        """
        layout, known = self.layout(paths, options), receipts.load(paths.data)
        drafts, parts = Drafts(known), list(layout.parts)
        launcher = layout.hooks.launcher(drafts)
        if not (launcher and _is_ours(launcher, paths)):
            return None
        trust = [part for part in parts if part.name == "trust" and part.state(drafts)]
        is_trusted = any(part.state(drafts) == "installed" for part in trust)
        if is_trusted and not asked and os.path.exists(launcher.python):
            parts.remove(layout.hooks)
        for part in parts:
            is_outdated = part.state(drafts) == "outdated"
            if is_outdated and _is_ours(part.launcher(drafts) or launcher, paths):
                part.add(drafts)
        for part in trust:
            part.add(drafts)  # It only says what is now wanting.
        install = self._install(layout, options, known)
        return InstallPlan(paths, install, drafts, drafts.folders_made(), adding=True)

    def data_served(self, paths: Paths, options: InstallOptions) -> Path | None:
        """Return the data directory named by the lorelog commands installed here, if any."""
        drafts = Drafts(Receipts())
        parts = self.layout(paths, self._settle(options)).parts
        found = next(filter(None, (part.launcher(drafts) for part in parts)), None)
        return found.paths.data if found else None

    def inspect(self, paths: Paths) -> list[InstallCheck]:
        """Check each recorded install that is still there, or else the agent's usual place."""
        installs = receipts.load(paths.data).installs
        choices = [install.options for install in installs if install.agent == self.agent]
        usual = self._settle(DEFAULTS)
        by_file: dict[Path, list[InstallCheck]] = {}
        for options in (*choices, usual):
            file = real(self.layout(paths, options).hooks.place.path)
            by_file[file] = by_file.get(file) or self._checks(paths, options)
        present = [checks for checks in by_file.values() if checks[0].state != "missing"]
        found = present or [by_file[real(self.layout(paths, usual).hooks.place.path)]]
        return [check for checks in found for check in checks]

    def _checks(self, paths: Paths, options: InstallOptions) -> list[InstallCheck]:
        """Return one check for each kind of part, which shows its first fault if it has one."""
        checks: dict[str, InstallCheck] = {}
        drafts = Drafts(Receipts())
        for part in self.layout(paths, options).parts:
            state: State | None
            cause, launcher = "", None
            try:
                state, launcher = part.state(drafts), part.launcher(drafts)
            except (LorelogError, OSError) as error:
                state, cause = "unreadable", str(error)
            earlier = checks.get(part.name)
            if state is not None and (earlier is None or earlier.state == "installed"):
                fix = part.fix(state, self._install_command(options), cause)
                runs = state != "disabled" and bool(launcher and os.path.exists(launcher.python))
                serves = runs and launcher is not None and _is_ours(launcher, paths)
                checks[part.name] = InstallCheck(part.name, state, fix, options.scope, runs, serves)
        return list(checks.values())

    def _install_command(self, options: InstallOptions) -> str:
        words = ["lorelog", self.agent, "install"]
        for flag, value in (
            ("--scope", options.scope != "user" and options.scope),
            ("--project-dir", options.project_dir),
            ("--settings", options.settings),
            ("--skills-dir", options.skills_dir),
        ):
            words += [flag, str(value)] if value else []
        words += [] if options.skill else ["--no-skill"]
        words += [] if options.trust_tools else ["--no-trust-tools"]
        if options.agent_home in (None, self._settle(DEFAULTS).agent_home):
            return shlex.join(words)
        if self.home_option:
            return shlex.join([*words, self.home_option, str(options.agent_home)])
        variable = HOMES[self.agent].variable
        return f"{variable}={shlex.quote(str(options.agent_home))} {shlex.join(words)}"

    def _settle(self, options: InstallOptions) -> InstallOptions:
        """Validate the options, and make them independent of the directory and environment."""
        if options.scope not in self.scopes:
            hint = f"Choose one of: {', '.join(self.scopes)}."
            raise LorelogError("bad_scope", f"There is no scope {options.scope!r}.", hint)
        project = None
        if options.scope != "user":
            project = real(expanded(options.project_dir or Path.cwd()))
        elif options.project_dir:
            message = "--project-dir has no meaning in the user scope."
            raise LorelogError("bad_scope", message, "Add --scope project, or leave it out.")
        return msgspec.structs.replace(
            options,
            project_dir=project,
            settings=_absolute(options.settings),
            agent_home=_absolute(options.agent_home or moved_home(self.agent, os.environ)),
            skills_dir=_absolute(options.skills_dir),
        )

    def _as_installed(self, paths: Paths, options: InstallOptions) -> InstallOptions:
        """Fill in the skills folder that the install used, so that an uninstall finds it."""
        file = str(self.layout(paths, options).hooks.place.target())
        for install in receipts.load(paths.data).installs:
            if install.files[0] == file and options.skills_dir is None:
                return msgspec.structs.replace(options, skills_dir=install.options.skills_dir)
        return options

    def _install(self, layout: Layout, options: InstallOptions, known: Receipts) -> Install:
        """Build an install's receipt. It keeps the files of the install that it replaces."""
        files = [str(part.place.target()) for part in layout.parts]
        for earlier in known.installs:
            files += earlier.files if earlier.files[0] == files[0] else []
        claims = [part.claim for part in layout.parts]
        return Install(self.agent, options, list(dict.fromkeys(files)), claims)


def _receipts_for(paths: Paths, layout: Layout) -> Receipts:
    """Load the receipts, plus those of another data directory that the present hooks serve."""
    known = receipts.load(paths.data)
    if (launcher := layout.hooks.launcher(Drafts(known))) and launcher.paths.data != paths.data:
        earlier = receipts.load(launcher.paths.data)
        known.files |= earlier.files
        known.folders |= earlier.folders
    return known


def _is_ours(launcher: launchers.Launcher, paths: Paths) -> bool:
    """Whether a command serves this data directory, with this interpreter or a missing one."""
    if launcher.paths != paths:
        return False
    is_this_python = launchers.same_command([launcher.python], [sys.executable])
    return is_this_python or not os.path.exists(launcher.python)


def _require_usable(paths: Paths, options: InstallOptions) -> None:
    if options.project_dir:
        os.scandir(options.project_dir).close()
    chosen = (Path.home(), *msgspec.structs.astuple(options), *launchers.mcp_command(paths))
    for path in map(str, chosen):
        if os.fsencode(path) != path.encode("utf-8", "replace"):
            raise LorelogError(
                "bad_path",
                f"The path {path} was not read as UTF-8, so an agent's settings cannot name it.",
                "Run the command with PYTHONUTF8=1. If that does not help, rename the folder.",
            )


def _absolute(path: Path | str | None) -> Path | None:
    return expanded(path).absolute() if path else None

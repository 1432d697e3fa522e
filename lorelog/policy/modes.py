"""Works out from the rules whether a project's mode is `off`, `local` or `normal`."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from ledger.kinds import Mode, ProjectRuled
from lorelog.git.checkout import checkout_of, worktrees_of
from lorelog.store import Store
from projections import projects
from projections.index import Index
from projections.projects import Project, ProjectRule

PROVIDER_FOLDER = "lorelog-provider-"
PROVIDER_VARIABLE = "LORELOG_PROVIDER_CALL"
"""These mark an agent that runs as a provider. Recording it would cause endless extraction."""

_OBSERVER_FOLDER = "/.claude-mem/observer-sessions"
"""Where claude-mem has a model read other sessions, whatever their projects' rules."""
_STRICTEST_FIRST: tuple[Mode, ...] = ("off", "local", "normal")


def mode_of(
    project: Project, paths: Sequence[str], rules: Sequence[ProjectRule], *, opt_in: bool
) -> Mode:
    """The mode that the rules give a project at these paths.

    A rule for the project itself decides. Otherwise each of its paths and remotes takes its longest
    matching pattern, and the strictest of those decides.
    """
    if any(f"/{PROVIDER_FOLDER}" in path or _OBSERVER_FOLDER in path for path in paths):
        return "off"
    own = [r.mode for r in rules if r.subject == "project" and r.pattern in project.members]
    modes = own or [
        *_deciding([rule for rule in rules if rule.subject == "path"], paths),
        *_deciding([rule for rule in rules if rule.subject == "remote"], project.remotes),
    ]
    return min(modes, key=_STRICTEST_FIRST.index, default="off" if opt_in else "normal")


def mode_of_whole(
    index: Index, project: Project, rules: Sequence[ProjectRule], *, opt_in: bool
) -> Mode:
    """The mode of a whole project, regardless of any one directory.

    What was learned in a `local` part cannot be told from the rest, so one such part makes the
    whole project `local`.
    """
    paths = [location.path for location in projects.locations(index, project.members)]
    mode = mode_of(project, paths, rules, opt_in=opt_in)
    return "local" if mode == "normal" and _has_a_local_part(project, paths, rules) else mode


def held_in(index: Index) -> set[str]:
    """The IDs of the projects that a rule keeps on this device, whenever it was made."""
    rules, held = projects.rules(index), set[str]()
    for project in projects.every(index) if rules else ():
        if mode_of_whole(index, project, rules, opt_in=False) != "normal":
            held.update(project.members)
    return held


def rules_after(changes: Iterable[ProjectRuled]) -> list[ProjectRule]:
    """The rules in force after these changes, which are given oldest first."""
    latest = {(change.subject, change.pattern): change.mode for change in changes}
    return [
        ProjectRule(subject, pattern, mode) for (subject, pattern), mode in latest.items() if mode
    ]


def covers(pattern: str, name: str) -> bool:
    """Whether the pattern names this path or remote, or a folder above it."""
    pattern = pattern.removesuffix("/**").rstrip("/")
    literally = f"{name}/".startswith(f"{pattern}/")
    return literally or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


def held_projects(store: Store) -> set[str]:
    store.index.refresh()
    return held_in(store.index)


def _has_a_local_part(project: Project, paths: Sequence[str], rules: Sequence[ProjectRule]) -> bool:
    """Whether a `local` rule covers a worktree, subfolder or remote that the ledger omits."""
    local = [rule for rule in rules if rule.mode == "local" and rule.subject != "project"]
    if not local:
        return False
    checkouts = [checkout_of(path) for path in paths]
    named = [rule.pattern for rule in local if rule.subject == "path"]
    parts = [*paths, *(folder for folder in named if checkout_of(folder).main in paths)]
    for checkout in checkouts:
        parts += worktrees_of(checkout)
    remotes = (remote for each in checkouts for remote in (each.remote, each.resolved_remote))
    ruled = replace(project, remotes=(*project.remotes, *remotes))
    return any(mode_of(ruled, [part], rules, opt_in=False) == "local" for part in parts)


def _deciding(rules: Sequence[ProjectRule], names: Iterable[str]) -> Iterable[Mode]:
    for name in names:
        if matching := [rule for rule in rules if covers(rule.pattern, name)]:
            yield max(matching, key=lambda rule: len(rule.pattern)).mode

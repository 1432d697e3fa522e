"""`lorelog project`: which folders are one project, and what may be recorded of each."""

from pathlib import Path
from typing import cast

import click
from msgspec.structs import asdict

from ledger.kinds import Mode, Subject
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Group, Invocation, flag
from lorelog.cli.output import fields, note, say, table
from lorelog.config.providers import MODEL_KINDS
from lorelog.git.checkout import shared_folders
from lorelog.memory import project_merge
from lorelog.policy import rule_changes
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import projects as project_views
from lorelog.recall.projects import ProjectView, cause_of
from projections import projects
from projections.projects import Project

_COVERS_NOTHING = {
    "path": "No folder matches that pattern now. Check it, unless the folder is yet to be made.",
    "remote": "No project that lorelog has recorded has such a remote.",
}


@click.group(cls=Group)
def project() -> None:
    """See projects, join them, and keep some out.

    Example: lorelog project list
    """


@project.command()
@click.argument("name", metavar="[PROJECT]", required=False)
@scope.project_option
def show(cli: Invocation, name: str | None, project: str | None) -> None:
    """Show this directory's project, or another.

    Example: lorelog project show ~/code/shop
    """
    context = scope.context(cli, name or project)
    view = project_views.view_of(cli.store, context)
    aliases = project_views.aliases_of(cli.store, context.project)
    fields(
        ("Name", view.name),
        ("ID", view.id),
        ("Mode", _mode_of(view) + (view.cause and f", since {view.cause}")),
        ("Provider", view.provider + (view.objection and f", since {view.objection}")),
        ("Forbids", ", ".join(view.forbidden)),
        ("Memories", view.memories),
        ("Sessions", view.sessions),
        *(("Remote", remote) for remote in view.remotes),
        *(("Folder", path) for path in view.paths),
        *(("Related to", id) for id in view.related),
    )
    if hint := project_views.former_project_hint(cli.store.index, context):
        note(hint)
    cli.emit(asdict(view) | {"aliases": aliases})


@project.command("list")
def list_projects(cli: Invocation) -> None:
    """List the projects, and the rules for paths and remotes.

    Example: lorelog project list
    """
    found = project_views.every_project(cli.store)
    rules = [rule for rule in projects.rules(cli.store.index) if rule.subject != "project"]

    rows = [(p.id, p.name, _mode_of(p), p.memories, p.sessions, p.place) for p in found]
    table(("ID", "Name", "Mode", "Memories", "Sessions", "Where"), rows, "No projects yet.")
    for rule in rules:
        say(f"Rule: {rule.subject} {rule.pattern} is {rule.mode}")
    cli.emit({"projects": found, "rules": rules})


@project.command("set")
@click.argument("mode", type=click.Choice(["off", "local", "normal", "default"], False))
@scope.project_option
@click.option("--path", metavar="PATTERN", help="Folders, and all below them: '~/clients/*'.")
@click.option("--remote", metavar="PATTERN", help="Remotes: 'git.example.com/acme/*'.")
def set_mode(
    cli: Invocation, mode: str, project: str | None, path: str | None, remote: str | None
) -> None:
    """Say what may be recorded of a project, or of all that match a pattern.

    \b
    off      nothing is recorded, and agents are told nothing
    local    recorded, but it never leaves this device
    normal   recorded
    default  removes the rule

    Example: lorelog project set off --path '~/clients/*'
    """
    if sum(option is not None for option in (project, path, remote)) > 1:
        raise click.UsageError("Give only one of --project, --path and --remote.")
    chosen = None if mode == "default" else cast(Mode, mode)
    subject: Subject = "project" if path is remote is None else "remote" if path is None else "path"
    before = rule_changes.modes(cli.store)
    if subject == "project":
        context = scope.context(cli, project)
        before.pop(context.project, None)
        rule_changes.set_project_mode(cli.store, context, chosen)
        pattern, name = context.project.id, context.project.name
        remark = _what_still_holds(scope.context(cli, project), chosen)
    else:
        name = pattern = rule_changes.set_pattern_mode(
            cli.store, subject, path or remote or "", chosen
        )
        is_empty = chosen and not rule_changes.covered_by(cli.store, subject, pattern)
        remark = _COVERS_NOTHING[subject] if is_empty else ""
        if chosen and (apart := rule_changes.exceptions_to(cli.store, subject, pattern, chosen)):
            remark = f"A rule of their own decides for these: {_names_of(apart)}."
    after = rule_changes.modes(cli.store)
    if changed := [each for each in before if after.get(each, before[each]) != before[each]]:
        remark = f"{remark} That changes the mode of {_names_of(changed)}.".strip()

    say(f"The {subject} {name} " + (f"is now {mode}." if chosen else "has no rule now."))
    if remark:
        note(remark)
    if chosen == "off":
        note("What was recorded before stays. `lorelog erase --project` destroys it.")
    cli.emit({"subject": subject, "pattern": pattern, "mode": chosen, "note": remark})


@project.command()
@click.argument("name", metavar="PROJECT")
@click.argument("url")
def alias(cli: Invocation, name: str, url: str) -> None:
    """Make another remote name the same project, as after a rename or for a fork.

    Example: lorelog project alias shop git@example.com:acme/storefront.git
    """
    context = scope.context(cli, name)
    remote = rule_changes.alias(cli.store, context, url)
    result = {"id": context.project.id, "remote": remote}
    cli.emit(result, f"Clones of {remote} are now the project {context.project.name}.")


@project.command()
@click.argument("name", metavar="PROJECT")
@click.argument("directory", type=FILE)
def link(cli: Invocation, name: str, directory: Path) -> None:
    """Make a folder part of a project from now on, whatever its remote.

    Example: lorelog project link shop ~/scratch/shop-experiment
    """
    context = scope.context(cli, name)
    path = rule_changes.link(cli.store, context, directory)
    result = {"id": context.project.id, "path": path}
    cli.emit(result, f"{path} is now part of the project {context.project.name}.")


@project.command()
@click.argument("names", metavar="[PROJECT] OTHER", nargs=-1, required=True)
@flag("--undo", help="Part them again.")
@scope.project_option
def relate(cli: Invocation, names: tuple[str, ...], undo: bool, project: str | None) -> None:
    """Let two projects recall from each other. Given one, the other is this directory's.

    Example: lorelog project relate ../shop-api
    """
    if len(names) + bool(project) > 2:
        raise click.UsageError("Name two projects at most.")
    context = scope.context(cli, names[0] if len(names) == 2 else project)
    other = scope.context(cli, names[-1])
    changed = rule_changes.relate(cli.store, context, other, related=not undo)
    result = {"id": context.project.id, "other": other.project.id, "related": not undo}
    verb = "no longer recall" if undo else "now recall"
    text = f"{context.project.name} and {other.project.name} {verb} from each other."
    cli.emit(result | {"changed": changed}, text)


@project.command()
@click.argument("name", metavar="PROJECT")
@click.argument("target", metavar="[INTO]", required=False)
@click.option("--into", metavar="PROJECT", hidden=True)
@flag("--undo", help="Make it a project of its own again.")
def merge(cli: Invocation, name: str, target: str | None, into: str | None, undo: bool) -> None:
    """Make a project part of another, or of this directory's. Nothing is copied.

    Example: lorelog project merge "claude-mem:shop" ~/code/shop
    """
    if undo:
        outcome = project_merge.part(cli.store, name)
        text = f"{outcome.name} is no longer part of {outcome.into_name}."
    else:
        merged, receiving = scope.context(cli, name), scope.context(cli, target or into)
        outcome = project_merge.merge(cli.store, merged, receiving)
        text = (
            f"{outcome.name} is now part of {outcome.into_name}. "
            f"`lorelog project merge --undo {outcome.id}` parts them."
        )
    cli.emit(outcome, text)


@project.command()
@click.argument(
    "kinds",
    metavar="PROVIDER...",
    nargs=-1,
    required=True,
    type=click.Choice([*MODEL_KINDS, "all"], False),
)
@flag("--undo", help="Allow them again.")
@scope.project_option
def forbid(cli: Invocation, kinds: tuple[str, ...], undo: bool, project: str | None) -> None:
    """Keep all of this project from a model provider. The built-in rules then distil it.

    Example: lorelog project forbid claudecli codexcli
    """
    context = scope.context(cli, project)
    named = set(MODEL_KINDS if "all" in kinds else kinds)
    rule_changes.forbid(cli.store, context, named, undo=undo)
    after = scope.context(cli, project)
    forbidden = sorted(after.forbidden)
    done = f"{context.project.name} forbids {', '.join(forbidden) or 'no provider'}."
    if undo and named & after.forbidden:
        holders = filter(None, map(after.policy.holders.get, sorted(after.restrictions.holders)))
        ids = " and ".join(holder.id for holder in holders if holder.forbidden & named)
        done += f" It has that from {ids}, which --project can name."
    cli.emit({"id": context.project.id, "forbidden": forbidden}, done)


def _what_still_holds(context: ProjectContext, chosen: Mode | None) -> str:
    """Say where a change of a project's mode has less effect than the user may expect."""
    if chosen is None and context.mode != "normal" and (cause := cause_of(context)):
        return f"It is still {context.mode}, since {cause}. `lorelog project set normal` wins."
    checkout = context.checkout
    if chosen in ("off", "local") and checkout and checkout.main in shared_folders():
        return "That covers this folder alone. --path makes a rule for all that is below it."
    return ""


def _names_of(some: list[Project]) -> str:
    return ", ".join(sorted(each.name for each in some))


def _mode_of(view: ProjectView) -> str:
    return f"{view.mode}, paused" if view.paused else view.mode

"""`lorelog pool`: the commands that choose what a pool gets, and take it back."""

import re
from collections.abc import Sequence
from functools import partial

import click

from ledger.errors import LorelogError
from ledger.kinds import MEMORY_KINDS, MemorySaved
from lorelog.app import team_sharing
from lorelog.cli import keys, scope, teams
from lorelog.cli.invocation import Command, Invocation, confirming, flag
from lorelog.cli.output import announce, note, say
from lorelog.memory import memberships, pool_bindings, publishing
from lorelog.memory.memberships import Team
from lorelog.memory.team_copy import facts_of
from lorelog.policy import gate
from lorelog.recall.memory_search import find
from lorelog.recall.pools import is_id_prefix, label_of
from lorelog.store import identity_file
from lorelog.text.amounts import counted, listed
from projections.memory_queries import Memory

memories_argument = click.argument("ids", metavar="[MEMORY]...", nargs=-1)


def _parse_kinds(_: click.Context, __: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    words = {word for text in given for word in re.findall(r"[^\s,]+", text.lower())}
    kinds = {re.sub("ies$", "y", word).removesuffix("s") for word in words}
    if (given and not kinds) or not kinds.issubset(MEMORY_KINDS):
        raise click.BadParameter(f"Choose from {', '.join(MEMORY_KINDS)}.")
    return tuple(kind for kind in MEMORY_KINDS if kind in kinds)


kinds_option = click.option(
    "--kinds", multiple=True, callback=_parse_kinds, metavar="KIND,…", help="Only these kinds."
)


@click.command(cls=Command)
@teams.pool_argument
@kinds_option
@flag("--review", help="Hold each one until you approve it.")
@scope.project_option
@confirming
def bind(
    cli: Invocation, pool: str | None, kinds: tuple[str, ...], review: bool, project: str | None
) -> None:
    """Share this project's future decisions and lessons with a team.

    Example: lorelog pool bind shop-team --kinds decision,lesson,attempt --review
    """
    team, context = teams.chosen(cli, pool), scope.context(cli, project)
    kinds, id = kinds or pool_bindings.DEFAULT_KINDS, team.membership.pool
    memberships.require_writer(cli.store, team)
    pool_bindings.require_bindable(context)
    plan = teams.binding_plan(context, teams.label(cli, team), kinds, review=review)
    if (before := pool_bindings.binding_of(cli.store, context.project.id)) and before.pool != id:
        plan += f"\nThey will no longer go to {label_of(cli.store.index, before.pool)}."
    cli.confirm(plan, "Bind it?")
    pool_bindings.bind(cli.store, context, id, kinds, review=review)
    result = {"pool": id.hex(), "project": context.project.id, "kinds": kinds, "review": review}
    done = f"Bound {context.project.name}. `lorelog pool publish` shares older memories."
    cli.emit(result, done)


@click.command(cls=Command)
@teams.pool_argument
@scope.project_option
def unbind(cli: Invocation, pool: str | None, project: str | None) -> None:
    """Stop sharing this project's new memories. `unpublish` takes back those that have gone.

    Example: lorelog pool unbind shop-team
    """
    context = scope.context(cli, project)
    binding = pool_bindings.binding_of(cli.store, context.project.id)
    if binding and pool and teams.chosen(cli, pool).membership.pool != binding.pool:
        other = label_of(cli.store.index, binding.pool)
        message = f"{context.project.name} is bound to another pool, {other}."
        raise LorelogError("not_bound", message, "Nothing was changed.")
    pool_bindings.unbind(cli.store, context.project)
    done = f"New memories of {context.project.name} stay yours."
    if not binding:
        done += " They did already."
    result = {"project": context.project.id, "unbound": binding.pool.hex() if binding else None}
    cli.emit(result, done)


@click.command(cls=Command)
@memories_argument
@click.option("--pool", metavar="POOL", help=f"`personal`, or a team's. {teams.POOL_HELP}")
@flag("--all", "everything", help="All of this project's that it lacks.")
@kinds_option
@scope.projects_options
@flag("--dry-run", help="Only show what would leave.")
@confirming
def publish(
    cli: Invocation,
    ids: tuple[str, ...],
    pool: str | None,
    everything: bool,
    kinds: tuple[str, ...],
    where: scope.Projects,
    dry_run: bool,
) -> None:
    """Share older memories with a team, after seeing exactly what will leave.

    --all leaves out private and global memories, preferences that were quoted from your prompts,
    and summaries and todos unless --kinds names them.
    With `--pool personal`, imported memories go to your own other devices.

    Example: lorelog pool publish --pool shop-team mem_3kq7
    """
    _require_one(ids, everything)
    named = None if everything else team_sharing.publishable(cli.store, ids)
    projects = where._replace(all_projects=where.all_projects or bool(ids)).visible(cli)
    if _is_personal(cli, pool):
        chosen = team_sharing.for_devices(cli.store, named, projects, kinds)
        _publish_to_devices(cli, chosen, dry_run=dry_run)
    else:
        team = teams.chosen(cli, pool)
        copies = team_sharing.for_team(cli.store, team, named, projects, kinds)
        _publish_to_team(cli, team, copies, dry_run=dry_run)


@click.command(cls=Command)
@teams.pool_option
@click.option("--approve", multiple=True, metavar="MEMORY", help="Share it; `all` for each one.")
@click.option("--decline", multiple=True, metavar="MEMORY", help="Keep it; `all` for each one.")
@confirming
def review(
    cli: Invocation, pool: str | None, approve: tuple[str, ...], decline: tuple[str, ...]
) -> None:
    """Go through the memories that await your approval. Without a terminal, list them.

    Example: lorelog pool review --approve mem_3kq7 --decline mem_9xw2
    """
    team = teams.chosen(cli, pool)
    id = team.membership.pool
    waiting = publishing.awaiting_review(cli.store, id)
    waiting = [memory for memory in waiting if publishing.may_go(cli.store, memory, gate.TEAM)]
    copies = dict(zip(waiting, publishing.preview(cli.store, waiting, id), strict=True))
    declined = _among(cli, waiting, decline, spared=approve)
    approved = _without(_among(cli, waiting, approve, spared=decline), declined)
    if approved:
        memberships.require_writer(cli.store, team)
        cli.confirm(_sharing_plan(cli, team, [copies[memory] for memory in approved]), "Share?")
    publishing.decline(cli.store, declined, id)
    publishing.share(cli.store, [copies[memory] for memory in approved], id)
    asks = cli.can_ask and not (approve or decline or cli.yes or cli.as_json)
    if asks and waiting:
        memberships.require_writer(cli.store, team)
        approved, declined = _ask_about_each(cli, copies, id)
    left = [copies[memory] for memory in _without(waiting, [*approved, *declined])]
    awaiting = f"Awaiting approval: {len(left):,}."

    if approved or declined:
        say(f"Shared {len(approved):,} and kept {len(declined):,}. {awaiting}")
    elif asks:
        say(awaiting)
    else:
        say("\n\n".join([*map(_in_full, left), awaiting]))
    ids = {"approved": [m.id for m in approved], "declined": [m.id for m in declined]}
    cli.emit(ids | {"memories": left})


@click.command(cls=Command)
@memories_argument
@teams.pool_option
@flag("--all", "everything", help="All that you shared from this project.")
@scope.projects_options
@keys.offline_option
@confirming
def unpublish(
    cli: Invocation,
    ids: tuple[str, ...],
    pool: str | None,
    everything: bool,
    where: scope.Projects,
    offline: bool,
) -> None:
    """Take your memories back: the team's copies are erased, and yours stay.

    Example: lorelog pool unpublish --pool shop-team mem_3kq7
    """
    _require_one(ids, everything)
    team = teams.chosen(cli, pool)
    id, label = team.membership.pool, teams.label(cli, team)
    unlock = None if offline else partial(keys.unlocked, cli)
    named, projects = (None, where.visible(cli)) if everything else (ids, None)

    def approve(copies: Sequence[Memory], count: int) -> None:
        plan = f"{counted(count, 'memory')}, earlier versions included, will be erased from {label}"
        cli.confirm(f"{plan}:{_listed(copies)}", "Take them back?")

    result = team_sharing.unpublish(cli.store, id, named, projects, unlock, approve)
    amount = counted(result.memories, "memory")
    say(f"Took back {amount}." if result.copies else f"None of them is in {label}.")
    for line in result.notes:
        note(line)
    cli.emit({"unpublished": result.memories, "pools": result.pools})


COMMANDS = [bind, unbind, publish, review, unpublish]


def _require_one(ids: Sequence[str], everything: bool) -> None:
    if everything == bool(ids):
        raise click.UsageError("Name memories, or give --all.")


def _is_personal(cli: Invocation, pool: str | None) -> bool:
    identity, typed = identity_file.load(cli.paths), (pool or "").strip().lower()
    return typed == "personal" or bool(identity and is_id_prefix(typed, identity.pool.hex()))


def _without(memories: Sequence[Memory], others: Sequence[Memory]) -> list[Memory]:
    ids = {memory.id for memory in others}
    return [memory for memory in memories if memory.id not in ids]


def _among(
    cli: Invocation, waiting: list[Memory], ids: Sequence[str], spared: Sequence[str]
) -> list[Memory]:
    """Return the waiting memories that `ids` name. `all` names every one that is not `spared`."""
    if "all" in ids:
        others = {find(cli.store.index, id).id for id in spared if id != "all"}
        return [memory for memory in waiting if memory.id not in others]
    named = list(dict.fromkeys(find(cli.store.index, id) for id in ids))
    for memory in named:
        if memory not in waiting:
            message = f"{memory.id} does not await approval."
            raise LorelogError("not_found", message, "Nothing was changed.")
    return named


def _ask_about_each(
    cli: Invocation, copies: dict[Memory, MemorySaved], pool: bytes
) -> tuple[list[Memory], list[Memory]]:
    """Ask whether to share each memory, and act at once. Return the approved and the declined."""
    approved, declined = [], []
    answers = click.Choice(["yes", "no", "later", "y", "n", "l"], case_sensitive=False)
    question = "Share it? yes, no or later"
    for memory, copy in copies.items():
        announce(f"\n{_in_full(copy)}")
        answer = click.prompt(question, "later", type=answers, show_choices=False, err=True)[0]
        if answer == "y":
            publishing.share(cli.store, [copy], pool)
            approved.append(memory)
        elif answer == "n":
            publishing.decline(cli.store, [memory], pool)
            declined.append(memory)
    return approved, declined


def _publish_to_devices(cli: Invocation, chosen: list[Memory], *, dry_run: bool) -> None:
    amount = counted(len(chosen), "memory")
    plan = f"{amount} will go to your other devices:{_listed(chosen)}"
    if dry_run:
        cli.emit({"published": 0, "would_publish": len(chosen)}, plan)
        return
    if chosen:
        cli.confirm(plan, "Publish?")
        publishing.publish(cli.store, chosen)
    cli.emit({"published": len(chosen)}, f"Published {amount}.")


def _publish_to_team(
    cli: Invocation, team: Team, copies: list[MemorySaved], *, dry_run: bool
) -> None:
    if dry_run:
        result = {"published": 0, "would_publish": len(copies), "memories": copies}
        cli.emit(result, _sharing_plan(cli, team, copies))
        return
    if copies:
        cli.confirm(_sharing_plan(cli, team, copies), "Publish?")
        publishing.share(cli.store, copies, team.membership.pool)
    done = f"Published {counted(len(copies), 'memory')}, for the next sync to send."
    result = {"published": len(copies), "memories": copies}
    cli.emit(result, done if copies else "There is nothing to publish.")


def _sharing_plan(cli: Invocation, team: Team, copies: Sequence[MemorySaved]) -> str:
    amount, members = counted(len(copies), "memory"), len(team.roster.members)
    audience = f"{teams.label(cli, team)}, which has {counted(members, 'member')}"
    return "\n\n".join([*map(_in_full, copies), f"{amount} will go to {audience}, as shown."])


def _in_full(copy: MemorySaved) -> str:
    """Show every field of a team's copy. Stored text is indented, so it cannot pass for a field."""
    text = "".join(f"\n  | {line}" for line in f"{copy.title}\n{copy.body}".strip().splitlines())
    where = "; ".join(
        f"{name}: {' '.join(value.split())}" for name, value in facts_of(copy).items()
    )
    return f"{copy.id} ({copy.kind}){text}\n  {where}"


def _listed(memories: Sequence[Memory]) -> str:
    return listed([f"{memory.id}  {memory.title[:80]}" for memory in memories])

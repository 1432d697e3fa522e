"""Copies a project's restrictions to the IDs that it would get if it were discovered again.

Only its records keep a project's ID through a rename or a first remote. One that is off from the
start has none, and `erase` destroys them.
"""

from collections.abc import Iterator

from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import Mode, Paused, ProjectRuled, ProvidersForbidden, Resumed
from lorelog.git.checkout import Checkout, checkout_of
from lorelog.policy.project_context import ProjectContext, folder_ids, id_for
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import extraction, projects


def inherited_rules(store: Store, context: ProjectContext, mode: Mode | None) -> Iterator[Draft]:
    """Draft the rules that give the project's mode to its possible future IDs too."""
    strict = None if mode == "normal" else mode
    wanted = {id_for("", "", remote): (strict, PERSONAL) for remote in context.project.remotes}
    for checkout in _checkouts(store, context):
        wanted[_by_path(checkout)] = (strict, DEVICE)
        wanted[folder_ids(checkout)[0]] = ("off" if mode == "off" else None, DEVICE)
    rules = projects.rules(store.index)
    current_modes = {rule.pattern: rule.mode for rule in rules if rule.subject == "project"}
    for id, (its_mode, scope) in wanted.items():
        if id not in context.project.members and current_modes.get(id) != its_mode:
            revision = projects.rule_revision(store.index, "project", id) + 1
            rule = ProjectRuled(subject="project", pattern=id, mode=its_mode, revision=revision)
            yield Draft(rule, scope)


def inherited_restrictions(store: Store, context: ProjectContext) -> Iterator[Draft]:
    """Draft an erased project's pauses and provider bans again, for its possible future IDs."""
    index, project, joins = store.index, context.project, store.settings.projects.join_by_remote
    future_ids = {id_for("", "", remote): PERSONAL for remote in project.remotes if joins}
    checkouts = _checkouts(store, context)
    future_ids |= {_by_path(each): DEVICE for each in checkouts if not (joins and each.remote)}
    pauses = [pause for pause in projects.pauses(index) if pause.project in project.members]
    kinds = tuple(sorted(extraction.forbidden_in(index, project.members)))
    revision = extraction.forbidding_revision(index) + 1
    for id in sorted(future_ids.keys() - set(project.members)):
        if kinds:
            ban = ProvidersForbidden(project=id, kinds=kinds, revision=revision)
            yield Draft(ban, future_ids[id])
        for pause in pauses:
            yield Draft(Paused(project=id), at=pause.start)
            if pause.end is not None:
                yield Draft(Resumed(project=id), at=pause.end)


def _checkouts(store: Store, context: ProjectContext) -> Iterator[Checkout]:
    if context.checkout:
        yield context.checkout
    for seen in projects.locations(store.index, context.project.members):
        checkout = checkout_of(seen.path)
        if (checkout.main, checkout.fingerprint) == (seen.path, seen.fingerprint):
            yield checkout


def _by_path(checkout: Checkout) -> str:
    return id_for(well_formed(checkout.main), checkout.fingerprint, "")
